//! Finds the real loaders and drivers, as the dynamic linker would without our stand-ins.

use crate::library;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};

/// The library that `dlopen(soname)` would find, from `LD_LIBRARY_PATH` and the system's cache.
pub fn on_library_path(soname: &str) -> Option<PathBuf> {
    static CACHE: LazyLock<Vec<u8>> = LazyLock::new(|| stdout(Command::new("/sbin/ldconfig").arg("-p")));
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listed = std::env::split_paths(&path).filter(|_| !path.is_empty()).map(|folder| folder.join(soname));
    let cached = std::iter::once(()).flat_map(|()| targets(&CACHE, soname));
    listed.chain(cached).find(|path| is_usable(path)).and_then(|path| std::path::absolute(path).ok())
}

/// The library called `soname` that `program` is linked to, directly or not.
pub fn linked_to(program: &OsStr, soname: &str) -> Option<PathBuf> {
    // Every door asks about the one program of a command.
    static LISTINGS: Mutex<BTreeMap<OsString, Vec<u8>>> = Mutex::new(BTreeMap::new());
    let mut ldd = Command::new("ldd");
    ldd.arg("--").arg(which::which(program).ok()?).env_remove("LD_PRELOAD");
    ldd.env("LD_LIBRARY_PATH", without_ours("LD_LIBRARY_PATH"));
    let mut listings = LISTINGS.lock().ok()?;
    targets(listings.entry(program.into()).or_insert_with(|| stdout(&mut ldd)), soname)
        .find(|path| is_usable(path))
        .and_then(|path| std::path::absolute(path).ok())
}

/// The list of paths in the variable `name`, without the paths that offtrace put there.
pub fn without_ours(name: &str) -> OsString {
    let list = std::env::var_os(name).unwrap_or_default();
    let others = std::env::split_paths(&list).filter(|path| !library::is_ours(Path::new(path)));
    std::env::join_paths(others).unwrap_or(list)
}

fn stdout(command: &mut Command) -> Vec<u8> {
    command.stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default()
}

/// The paths in the `SONAME ... => PATH [(ADDRESS)]` lines that `ldconfig` and `ldd` print.
fn targets<'a>(listing: &'a [u8], soname: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    let position = |line: &[u8], text: &[u8]| line.windows(text.len()).position(|window| window == text);
    listing.split(|&byte| byte == b'\n').filter_map(move |line| {
        let line = line.trim_ascii().strip_prefix(soname.as_bytes()).filter(|rest| rest.starts_with(b" "))?;
        let path = &line[position(line, b"=> ")? + 3..];
        Some(OsStr::from_bytes(&path[..position(path, b" (0x").unwrap_or(path.len())]).into())
    })
}

/// Whether `path` is a 64-bit ELF file that offtrace didn't unpack.
fn is_usable(path: &Path) -> bool {
    let mut magic = [0; 5];
    let read =
        std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic));
    read.is_ok() && magic == *b"\x7fELF\x02" && !library::is_ours(path)
}
