//! SYCL and UR programs, and the two releases of oneAPI that run them.

use crate::{Program, Run, tool};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// An installed release of oneAPI, with Intel's OpenCL driver for CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OneApi {
    /// 2025.3, which comes with the compiler.
    V2025,
    /// 2026, which comes with dpctl.
    V2026,
}

impl OneApi {
    /// Both.
    pub const ALL: [OneApi; 2] = [OneApi::V2025, OneApi::V2026];

    /// The folder of its libraries.
    #[track_caller]
    pub fn libraries(self) -> PathBuf {
        tool(if self == OneApi::V2025 { "dpcpp/lib" } else { "dpctl/lib" })
    }

    /// A run of `program` on this release, with Intel's driver as the only one.
    #[track_caller]
    pub fn run(self, program: impl AsRef<OsStr>) -> Run {
        let run = Run::new(program).env("LD_LIBRARY_PATH", self.libraries());
        match self {
            OneApi::V2025 => run,
            // The wheel's own list of drivers names a path that doesn't exist.
            OneApi::V2026 => run
                .env("OCL_ICD_FILENAMES", self.libraries().join("libintelocl.so"))
                .env("OCL_ICD_VENDORS", tool("dpctl/bin")),
        }
    }

    /// A C source that includes this release's `ur_api.h`. `ONEAPI` is defined as its year.
    #[track_caller]
    pub fn c(self, source: impl AsRef<Path>) -> Program {
        let (year, folders) = match self {
            OneApi::V2025 => ("-DONEAPI=2025", vec!["hdr/ur-2025"]),
            OneApi::V2026 => ("-DONEAPI=2026", vec!["hdr/ur-2026", "hdr/ur-2026/unified-runtime"]),
        };
        Program::c(source).args([year]).args(folders.into_iter().map(|folder| option("-I", &tool(folder))))
    }

    /// Like [`OneApi::c`], linked to the loader. The program has no RPATH, so it finds a loader only on
    /// `LD_LIBRARY_PATH`.
    #[track_caller]
    pub fn c_program(self, source: impl AsRef<Path>) -> Program {
        let libraries = self.libraries();
        self.c(source).args([
            option("-L", &libraries),
            option("-Wl,-rpath-link,", &libraries),
            "-lur_loader".into(),
        ])
    }
}

/// A run of the SYCL program at `source`, relative to the repository.
#[track_caller]
pub fn program(source: &str) -> Run {
    OneApi::V2025.run(compiled(source))
}

/// The executable of the SYCL program at `source`.
#[track_caller]
pub fn compiled(source: &str) -> PathBuf {
    self::source(source).build()
}

/// The SYCL program at `source`, to be given more options.
#[track_caller]
pub fn source(source: &str) -> Program {
    Program::with(tool("dpcpp/bin/icpx"), source).args(["-fsycl", "-O1", "-lOpenCL"])
}

fn option(name: &str, path: &Path) -> OsString {
    [name.as_ref(), path.as_os_str()].into_iter().collect()
}
