//! The embedded libraries, and their unpacking into a cache folder that no other user can change.

use anyhow::{Context, Result, anyhow};
use offtrace_core::output::create_private_folder;
use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SHIM_FILE: &str = "libofftrace.so";
static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libofftrace.so"));
const SIGNALS_FILE: &str = "libofftrace-signals.so";
static SIGNALS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libofftrace-signals.so"));
const SYSTEM_CALLS_FILE: &str = "libofftrace-memory.so";
static SYSTEM_CALLS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libofftrace-memory.so"));
/// Starts the name of each folder that we unpack, so that a search for a real library can skip those folders.
const MARK: &str = "offtrace-lib-";
/// The variables that carry our paths are split or expanded at these characters, and have no quoting.
const SEPARATORS: &[u8] = b" \t\n:;,$\"'";

/// A library that takes the place of a loader or driver, and sends its calls to the shim.
#[derive(Clone, Copy)]
pub struct StandIn {
    pub soname: &'static str,
    pub bytes: &'static [u8],
}

/// A link to the real driver, under the name by which a stand-in depends on the driver.
#[derive(Clone, Copy, Hash)]
pub struct DriverLink<'a> {
    pub name: &'static str,
    pub target: &'a Path,
}

/// The folder of this build's libraries.
pub struct Library {
    folder: PathBuf,
}

impl Library {
    /// Unpacks the shim, unless it is there already.
    pub fn unpack() -> Result<Library> {
        let shim = shim_bytes()?;
        let name = format!("{MARK}{:016x}", hash((&shim, SIGNALS, SYSTEM_CALLS)));
        let mut reasons = Vec::new();
        for cache in cache_folders() {
            let library = Library { folder: cache.join(&name) };
            match prepare(&library.folder).and_then(|()| place(&library.shim(), &shim)) {
                Ok(()) => return Ok(library),
                Err(error) => reasons.push(format!("{}: {error:#}", cache.display())),
            }
        }
        Err(anyhow!("no folder to unpack the library into ({}); set XDG_CACHE_HOME", reasons.join("; ")))
    }

    /// The path of the shim.
    pub fn shim(&self) -> PathBuf {
        self.folder.join(SHIM_FILE)
    }

    /// Unpacks the library that keeps the shim's signal handler in place, and returns its path.
    pub fn signals(&self) -> Result<PathBuf> {
        let path = self.folder.join(SIGNALS_FILE);
        place(&path, SIGNALS)?;
        Ok(path)
    }

    /// Unpacks the library that shows the `memory` layer the buffers of system calls, and returns its path.
    pub fn system_calls(&self) -> Result<PathBuf> {
        let path = self.folder.join(SYSTEM_CALLS_FILE);
        place(&path, SYSTEM_CALLS)?;
        Ok(path)
    }

    /// Unpacks a stand-in into a folder of its own, and returns the stand-in's path.
    pub fn stand_in(&self, stand_in: StandIn, driver: Option<DriverLink>) -> Result<PathBuf> {
        let folder = self.folder.join(format!("{:016x}", hash((stand_in.bytes, driver))));
        create_private_folder(&folder)?;
        if let Some(DriverLink { name, target }) = driver {
            link(target, &folder.join(name))?;
        }
        let path = folder.join(stand_in.soname);
        place(&path, stand_in.bytes)?;
        // Some programs open a library by its name without the version.
        link(Path::new(stand_in.soname), &path.with_extension(""))?;
        Ok(path)
    }
}

/// Whether `path` lies in a folder that some build of offtrace unpacked.
pub fn is_ours(path: &Path) -> bool {
    path.iter().any(|part| part.to_string_lossy().starts_with(MARK))
}

fn shim_bytes() -> Result<Cow<'static, [u8]>> {
    if !SHIM.is_empty() {
        return Ok(SHIM.into());
    }
    let beside = std::env::current_exe()?.with_file_name(SHIM_FILE);
    Ok(std::fs::read(&beside).with_context(|| format!("this build needs {}", beside.display()))?.into())
}

fn hash(value: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}

fn user() -> u32 {
    // SAFETY: `geteuid` takes no argument and cannot fail.
    unsafe { libc::geteuid() }
}

fn cache_folders() -> impl Iterator<Item = PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(|folder| Path::new(&folder).join("offtrace"));
    let home = std::env::var_os("HOME").map(|folder| Path::new(&folder).join(".cache/offtrace"));
    let temporary =
        [std::env::temp_dir(), "/tmp".into()].map(|folder| folder.join(format!("offtrace-{}", user())));
    cache.into_iter().chain(home).chain(temporary).filter(|folder| folder.is_absolute())
}

/// Makes the folder, and checks that only this user could put another library there.
fn prepare(folder: &Path) -> Result<()> {
    if folder.as_os_str().as_encoded_bytes().iter().any(|byte| SEPARATORS.contains(byte)) {
        return Err(anyhow!("the dynamic linker can't take a path with spaces or punctuation"));
    }
    create_private_folder(folder)?;
    for (depth, path) in folder.ancestors().enumerate() {
        let (link, target) = (path.symlink_metadata()?, path.metadata()?);
        let owned = [link.uid(), target.uid()].iter().all(|&owner| owner == user() || owner == 0);
        let sticky = target.mode() & libc::S_ISVTX != 0;
        let forbidden = if depth == 0 {
            0o077
        } else if sticky {
            0
        } else {
            0o002
        };
        if !owned || target.mode() & forbidden != 0 {
            return Err(anyhow!("other users can change {}", path.display()));
        }
    }
    Ok(())
}

/// Makes `path` hold `bytes`. Other runs may be using or writing the file, so it is replaced atomically.
fn place(path: &Path, bytes: &[u8]) -> Result<()> {
    if holds(path, bytes).is_ok_and(|is_same| is_same) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("no folder")?)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Whether the file at `path` is `bytes`. Every run asks this of the shim, and reading it whole would take most of a run's start.
fn holds(path: &Path, bytes: &[u8]) -> std::io::Result<bool> {
    let (mut file, mut room) = (std::fs::File::open(path)?, vec![0; 128 << 10]);
    for chunk in bytes.chunks(room.len()) {
        file.read_exact(&mut room[..chunk.len()])?;
        if room[..chunk.len()] != *chunk {
            return Ok(false);
        }
    }
    Ok(file.read(&mut room)? == 0)
}

fn link(target: &Path, path: &Path) -> std::io::Result<()> {
    match std::os::unix::fs::symlink(target, path) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}
