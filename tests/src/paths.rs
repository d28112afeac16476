//! Where the repository, the command under test and the installed tools are.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests lie in the repository")
}

/// Cargo's build folder.
pub fn target() -> PathBuf {
    target_named(std::env::var_os("CARGO_TARGET_DIR"))
}

/// A relative path counts from the repository, where cargo is run, and not from a test's working folder.
fn target_named(path: Option<OsString>) -> PathBuf {
    root().join(path.unwrap_or("target".into()))
}

/// The `offtrace` command: the binary that `TEST_OFFTRACE` names, or else a fresh release build.
pub fn offtrace() -> &'static Path {
    static COMMAND: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("TEST_OFFTRACE").map(PathBuf::from).unwrap_or_else(|| {
            let built = Command::new(env!("CARGO"))
                .args(["build", "--release", "--quiet"])
                .current_dir(root())
                .status();
            assert!(built.is_ok_and(|status| status.success()), "cannot build offtrace");
            target().join("release/offtrace")
        })
    });
    &COMMAND
}

/// The folder that `cargo xtask tools` installs into: `TEST_TOOLS`, or `tools` in the build folder.
pub fn tools() -> PathBuf {
    std::env::var_os("TEST_TOOLS").map_or_else(|| target().join("tools"), PathBuf::from)
}

/// A path among the tools: `dpcpp` (SYCL 2025.3), `dpctl` and `py` (virtual environments),
/// `pytorch-{2.8,2.13}`, `pyopencl-2026.1.5` (its source), `level-zero` and `hdr/{ur-2025,ur-2026,cuda,nvtx,hip}`.
/// A missing tool fails the test.
#[track_caller]
pub fn tool(path: &str) -> PathBuf {
    let path = tools().join(path);
    assert!(path.exists(), "{} is missing: run `cargo xtask tools`", path.display());
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_build_folder_lies_in_the_repository() {
        assert_eq!(target_named(Some("build".into())), root().join("build"));
        assert_eq!(target_named(Some("/build".into())), Path::new("/build"));
    }
}
