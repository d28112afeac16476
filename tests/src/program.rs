//! Compiles test programs, once for each content and set of options.

use crate::paths::{root, tools};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program or library to compile, with debug information.
pub struct Program {
    compiler: PathBuf,
    source: PathBuf,
    arguments: Vec<OsString>,
    name: OsString,
}

impl Program {
    /// The C file at `source`, relative to the repository.
    pub fn c(source: impl AsRef<Path>) -> Program {
        Program::with("cc", source).args(["-O0", "-pthread", "-ldl"])
    }

    /// A C program that links OpenCL.
    pub fn opencl(source: impl AsRef<Path>) -> Program {
        Program::c(source).args(["-lOpenCL"])
    }

    /// A source for another compiler.
    pub fn with(compiler: impl Into<PathBuf>, source: impl AsRef<Path>) -> Program {
        let source = root().join(source);
        let name = source.file_stem().expect("a source file").into();
        Program { compiler: compiler.into(), source, arguments: vec!["-g".into()], name }
    }

    /// The file at `source`, for a tool that takes no `-g`.
    pub fn translated(tool: &str, source: impl AsRef<Path>) -> Program {
        Program { arguments: Vec::new(), ..Program::with(tool, source) }
    }

    /// Adds arguments, after the source. A change to an argument that is a file causes a rebuild.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Program {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Makes the output a shared library with this file name and soname, alone in its folder.
    pub fn library(mut self, name: &str) -> Program {
        self.name = name.into();
        self.args(["-shared".into(), "-fPIC".into(), format!("-Wl,-soname,{name}")])
    }

    /// The compiled file. It is rebuilt when an input, or a header beside the source, changes.
    #[track_caller]
    pub fn build(&self) -> PathBuf {
        let folder = tools().join("built").join(format!("{:016x}", self.fingerprint()));
        std::fs::create_dir_all(&folder).unwrap();
        // Tests in other threads and processes may want the same program.
        let lock = std::fs::File::create(folder.join(".lock")).unwrap();
        lock.lock().unwrap();
        let output = folder.join(&self.name);
        if !output.exists() {
            let partial = folder.join(".partial");
            let mut compile = Command::new(&self.compiler);
            crate::run::finish(compile.arg(&self.source).args(&self.arguments).arg("-o").arg(&partial))
                .assert_success();
            std::fs::rename(partial, &output).unwrap();
        }
        output
    }

    fn fingerprint(&self) -> u64 {
        let beside =
            std::fs::read_dir(self.source.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
        let mut inputs: Vec<PathBuf> =
            beside.filter(|path| path.extension().is_some_and(|end| end == "h" || end == "hpp")).collect();
        inputs.sort();
        inputs.push(self.source.clone());
        inputs.extend(self.arguments.iter().map(PathBuf::from).filter(|path| path.is_file()));
        let mut hasher = DefaultHasher::new();
        (&self.compiler, &self.source, &self.arguments).hash(&mut hasher);
        for input in inputs {
            std::fs::read(&input)
                .unwrap_or_else(|error| panic!("{}: {error}", input.display()))
                .hash(&mut hasher);
        }
        hasher.finish()
    }
}
