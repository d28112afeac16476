//! The output folder. Many processes share one folder; each keeps its own files in a `process-PID` folder.
//!
//! No descriptor stays open, since programs close them, and nothing that exists is ever replaced.

use crate::{Identity, Settings, library, message};
use serde::{Deserialize, Serialize};
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// The findings of all processes, in the output folder.
pub const FINDINGS_FILE: &str = "findings.jsonl";
/// The [`Identity`] of `offtrace run` with the program's command line, in the output folder.
/// Not `.json`, because HolisticTraceAnalysis takes every such file for a trace.
pub const RUN_FILE: &str = "run.jsonl";
/// A process's [`Identity`], in its folder.
pub const IDENTITY_FILE: &str = "process.json";
/// A process's [`Component`]s, one a line, in its folder.
pub const COMPONENTS_FILE: &str = "components.jsonl";
const PROCESS_PREFIX: &str = "process-";

/// A driver or loader that a process used, recorded for bug reports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Component {
    /// What kind of component it is: a loader, a driver, a device or an adapter, with its API.
    pub kind: String,
    /// Its name or path.
    pub name: String,
    /// Its version, as it gives it.
    pub version: String,
}

/// Where one process writes.
pub struct Output {
    folder: PathBuf,
    process_folder: Option<PathBuf>,
    failed: AtomicBool,
}

impl Output {
    pub(crate) fn open(settings: &Settings, identity: &Identity) -> Output {
        let folder = match &settings.output {
            Some(pattern) => expand(pattern, identity),
            None => default_folder(&identity.name),
        };
        // Absolute, because the program may change its working folder.
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        let mut output = Output { folder, process_folder: None, failed: AtomicBool::new(false) };
        output.process_folder = output.check(quietly(|| claim_process_folder(&output.folder, identity)));
        output
    }

    /// The output whose process folder is `path`; one with no folder if `path` is empty.
    pub(crate) fn of_process_folder(path: &Path) -> Output {
        let (folder, process_folder) = path.parent().map(|parent| (parent.into(), path.into())).unzip();
        Output { folder: folder.unwrap_or_default(), process_folder, failed: AtomicBool::new(false) }
    }

    /// The folder that all processes of the run share.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// This process's own folder; `None` if it could not be made, which a message has said.
    pub fn process_folder(&self) -> Option<&Path> {
        self.process_folder.as_deref()
    }

    /// Passes on the result of writing output. Only the process's first failure to write gets a message.
    pub fn check<T>(&self, result: io::Result<T>) -> Option<T> {
        if let Err(error) = &result
            && !self.failed.swap(true, Ordering::Relaxed)
        {
            let folder = self.folder.display();
            message::say(format!(
                "cannot write to {folder}: {error}; the program goes on, with results missing"
            ));
        }
        result.ok()
    }

    /// Appends `value` as a line of JSON to the file called `name` in the process's folder.
    pub fn append_json(&self, name: &str, value: &impl Serialize) {
        if let Some(folder) = self.process_folder() {
            let line = serde_json::to_string(value).map_err(io::Error::from);
            self.check(line.and_then(|line| append_line(&folder.join(name), &line)));
        }
    }

    /// Records a driver or loader that the process uses.
    pub fn record(&self, kind: &str, name: &str, version: &str) {
        let component = Component { kind: kind.into(), name: name.into(), version: version.into() };
        self.append_json(COMPONENTS_FILE, &component);
    }

    /// Records the library that has a function at `address`, by its canonical path. The path is empty if unknown.
    pub fn record_library(&self, kind: &str, address: Option<usize>, version: &str) {
        let path = address.and_then(library::canonical_path_of).unwrap_or_default();
        self.record(kind, &path.to_string_lossy(), version);
    }
}

/// The folders of the processes that wrote to `folder`, sorted by name.
pub fn process_folders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(PROCESS_PREFIX) && entry.path().is_dir() {
            folders.push(entry.path());
        }
    }
    folders.sort();
    Ok(folders)
}

/// A new name under `offtrace-out`, for a run of `program`.
pub fn default_folder(program: &str) -> PathBuf {
    let time = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    let time = time.replace(['-', ':', 'Z'], "").replace('T', "-");
    let program: String =
        program.chars().filter(|c| c.is_alphanumeric() || "._-".contains(*c)).take(64).collect();
    Path::new("offtrace-out").join(format!("{program}-{time}-{}", std::process::id()))
}

/// Fills in `%p`, `%r`, `%h` and `%%`.
pub fn expand(pattern: &Path, identity: &Identity) -> PathBuf {
    let mut expanded = Vec::new();
    let mut rest = pattern.as_os_str().as_encoded_bytes();
    loop {
        let (text, length) = match rest {
            [] => return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(expanded).into(),
            [b'%', b'p', ..] => (identity.pid.to_string().into_bytes(), 2),
            [b'%', b'r', ..] => (identity.rank.unwrap_or(0).to_string().into_bytes(), 2),
            [b'%', b'h', ..] => (identity.host.clone().into_bytes(), 2),
            [b'%', b'%', ..] => (vec![b'%'], 2),
            [byte, ..] => (vec![*byte], 1),
        };
        expanded.extend(text);
        rest = &rest[length..];
    }
}

/// Makes a folder and its parents, closed to other users. A folder that exists must not belong to another user.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let owner = std::fs::metadata(path)?.uid();
    // SAFETY: `geteuid` takes no argument and cannot fail.
    if owner != unsafe { libc::geteuid() } && owner != 0 {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the folder belongs to another user"));
    }
    Ok(())
}

/// Creates a file that doesn't exist yet, closed to other users, for reading and writing.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// Appends a line in one write, so that processes don't interleave. Returns the file's new length.
pub fn append_line(path: &Path, line: &str) -> io::Result<u64> {
    let mut file =
        OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?;
    // SAFETY: `geteuid` takes no argument and cannot fail.
    if file.metadata()?.uid() != unsafe { libc::geteuid() } {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "a file there belongs to another user"));
    }
    quietly(|| file.write_all(format!("{line}\n").as_bytes()))?;
    file.stream_position()
}

/// The text of a plain file; nothing if it is absent.
pub fn read_optional(path: &Path) -> String {
    // Opening a pipe in the file's place would block.
    path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
}

/// The values in a file with a line of JSON for each, without any that a kill has cut short. Such files are optional.
pub fn read_lines<T: serde::de::DeserializeOwned>(path: &Path) -> Vec<T> {
    read_optional(path).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Runs a write such that the file size limit gives an error, and not a signal that ends the program.
pub fn quietly<T>(write: impl FnOnce() -> T) -> T {
    message::without_signal(libc::SIGXFSZ, write)
}

fn claim_process_folder(folder: &Path, identity: &Identity) -> io::Result<PathBuf> {
    create_private_folder(folder)?;
    // A pid comes again after an exec, on another host, or in a later run.
    let mut path = folder.join(format!("{PROCESS_PREFIX}{}", identity.pid));
    for attempt in 2.. {
        match DirBuilder::new().mode(0o700).create(&path) {
            Ok(()) => break,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path.set_file_name(format!("{PROCESS_PREFIX}{}-{attempt}", identity.pid));
            }
            Err(error) => return Err(error),
        }
    }
    create_private_file(&path.join(IDENTITY_FILE))?.write_all(&serde_json::to_vec(identity)?)?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_expand_once() {
        let identity = Identity { pid: 7, rank: Some(3), host: "%p".into(), ..Identity::default() };
        assert_eq!(expand(Path::new("o/%h-%r-%p-%%p-%x%"), &identity), Path::new("o/%p-3-7-%p-%x%"));
    }

    #[test]
    fn a_pid_that_comes_again_gets_its_own_folder() {
        let folder = tempfile::tempdir().unwrap();
        let identity = Identity { pid: 7, ..Identity::default() };
        let claimed = [(); 2].map(|()| claim_process_folder(folder.path(), &identity).unwrap());
        assert_ne!(claimed[0], claimed[1]);
        assert_eq!(process_folders(folder.path()).unwrap(), claimed);
    }
}
