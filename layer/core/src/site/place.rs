//! Whose code a frame is, and so which frame of a stack a user wants to see.
//!
//! Only the frames' own text decides, so a stored finding has the same place on every machine.

use super::Frame;
use offtrace_api::Api;

/// Source in these folders belongs to a language or a library, not to the program. Each API adds its headers.
const FOREIGN_FOLDERS: &[&str] = &[
    "/usr/include/",
    "/usr/local/include/",
    "/include/c++/",
    "/libstdc++-v3/",
    "/rustc/",
    "/.cargo/registry/",
    "/adapters/runtime/src/",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    // Where `torch.compile` keeps the code that it generates.
    "/torchinductor_",
    "/sysdeps/",
    "/csu/",
    "/nptl/",
    // Where package managers build, and so what the debug information of their libraries names.
    "/conda-bld/",
    "/usr/local/src/conda/",
    "/usr/src/debug/",
    "/spack-stage/",
    "/.conan2/",
];
const PACKAGE_FOLDERS: [&str; 2] = ["/site-packages/", "/dist-packages/"];

/// The modules that run a language, by their names up to the version. They may have lines, from any folder.
const RUNTIMES: &[&str] = &[
    "libc",
    "libpthread",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libgcc_s",
    "ld",
    "libgomp",
    "libomp",
    "libiomp5",
    "libtbb",
    "libffi",
    "libasan",
    "libtsan",
    "libpython3",
    "libjvm",
];

/// The C++ libraries that are compiled into programs, wherever their headers were copied to. Each API adds the
/// namespace that is named like its headers' folder.
const NAMESPACES: &[&str] = &["std", "__gnu_cxx", "boost", "thrust", "pybind11", "nanobind"];

/// The most libraries that are named between a user's frame and a call.
const MAX_BETWEEN: usize = 3;

impl Frame {
    /// Whether the frame has a line in source that isn't a system's or a library's.
    pub fn is_users(&self) -> bool {
        self.line.is_some() && self.file.is_some() && !self.is_foreign()
    }

    /// The frame of `stack` to show a user. In a Python program that is a Python frame, even where
    /// the interpreter's own source lines are known.
    pub fn users(stack: &[Frame]) -> Option<&Frame> {
        in_script(stack)
            .or_else(|| stack.iter().find(|frame| frame.is_users()))
            .or_else(|| in_executable(stack))
            .or_else(|| stack.iter().find(|frame| !frame.is_in_runtime()))
            .or(stack.first())
    }

    /// The libraries that lie between the user's frame of `stack` and the call, outermost first: Python packages,
    /// shared libraries, and the header that the user's code called into.
    pub fn libraries_between(stack: &[Frame]) -> Vec<String> {
        let Some(place) = Frame::users(stack) else { return Vec::new() };
        let mut names: Vec<String> = Vec::new();
        let mut has_header = false;
        for frame in stack[..stack.element_offset(place).unwrap_or(0)].iter().rev() {
            let name = if frame.is_python() {
                frame.package()
            } else if frame.module != place.module {
                frame.module.as_deref().filter(|_| !frame.is_in_runtime())
            } else {
                let header = frame.file.as_deref().and_then(|file| file.rsplit('/').next());
                header.or(frame.namespace()).filter(|_| !std::mem::replace(&mut has_header, true))
            };
            names.extend(name.filter(|name| !names.iter().any(|known| known == name)).map(String::from));
        }
        names.truncate(MAX_BETWEEN);
        names
    }

    /// In a Python program, the installed library's function that the user's frame of `stack` has called, such as
    /// `torch.nn.functional.relu`. Decorators and private helpers on the way to it are passed over.
    pub fn called_by_user(stack: &[Frame]) -> Option<String> {
        let inside = stack[..stack.element_offset(in_script(stack)?)?]
            .iter()
            .rev()
            .take_while(|frame| frame.is_python());
        let mut called = inside.filter_map(|frame| Some((frame.in_package()?, frame.function.as_deref()?)));
        let is_plumbing = |name: &str| {
            name.starts_with('_') && !name.ends_with("__")
                || ["wrap", "decorat"].iter().any(|word| name.contains(word))
        };
        let (file, function) =
            called.clone().find(|(_, function)| !is_plumbing(function)).or(called.next())?;
        Some(format!(
            "{}.{function}",
            file.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
        ))
    }

    /// A native frame of an executable named `python` has an offset.
    fn is_python(&self) -> bool {
        self.module.as_deref() == Some("python") && self.offset.is_none()
    }

    fn is_foreign(&self) -> bool {
        let folders = || FOREIGN_FOLDERS.iter().chain(Api::all().flat_map(|api| api.info().headers));
        let is_foreign = |file: &str| folders().any(|folder| file.contains(folder)) || file.starts_with('<');
        self.file.as_deref().is_some_and(is_foreign) || self.is_in_runtime() || self.is_in_wrapper()
    }

    fn is_in_runtime(&self) -> bool {
        let Some(module) = self.module.as_deref().filter(|_| !self.is_python()) else { return false };
        let name = module.split(['.', '-']).next().unwrap_or(module);
        let is_interpreter = ["python", "python3"].contains(&name) && !module.contains(['-', '_']);
        is_interpreter || self.is_in_library() && RUNTIMES.contains(&name)
    }

    fn is_in_library(&self) -> bool {
        self.module.as_deref().is_none_or(|module| module.ends_with(".so") || module.contains(".so."))
    }

    /// Whether this is a function from the header of a C++ library. A program's source file may reopen a namespace.
    fn is_in_wrapper(&self) -> bool {
        let is_source = |file: &str| [".cpp", ".cc", ".cxx", ".C"].iter().any(|end| file.ends_with(end));
        let is_of_api = |namespace: &str| {
            let mut folders = Api::all().flat_map(|api| api.info().headers);
            folders.any(|folder| {
                let name = folder.strip_suffix('/').and_then(|folder| folder.rsplit('/').next());
                name.is_some_and(|name| name.to_lowercase() == namespace)
            })
        };
        self.namespace().is_some_and(|namespace| NAMESPACES.contains(&namespace) || is_of_api(namespace))
            && !self.file.as_deref().is_some_and(is_source)
    }

    /// The outermost namespace of the function. A template's name starts with its return type, which doesn't count.
    fn namespace(&self) -> Option<&str> {
        let function = self.function.as_deref()?;
        let (mut depth, mut start) = (0, 0);
        for (at, character) in function.char_indices() {
            match character {
                '<' => depth += 1,
                '>' => depth -= 1,
                ' ' if depth == 0 => start = at + 1,
                '(' if depth == 0 => break,
                ':' if depth == 0 && function[at..].starts_with("::operator") => break,
                _ => {}
            }
        }
        let (namespace, _) = function[start..].split_once("::")?;
        namespace.chars().all(|c| c.is_alphanumeric() || c == '_').then_some(namespace)
    }

    /// The path of a Python frame's file among the installed packages.
    fn in_package(&self) -> Option<&str> {
        let file = self.file.as_deref()?;
        PACKAGE_FOLDERS.iter().find_map(|folder| file.rsplit_once(folder)).map(|(_, inside)| inside)
    }

    /// The installed package of a Python frame.
    fn package(&self) -> Option<&str> {
        self.in_package()?.split('/').next().map(|name| name.trim_end_matches(".py"))
    }
}

/// The user's own script; else the code given to the interpreter as text; else an installed application's frame.
fn in_script(stack: &[Frame]) -> Option<&Frame> {
    let frames = || stack.iter().filter(|frame| frame.is_python());
    let outermost = frames().next_back()?.file.as_deref();
    let typed = outermost.filter(|file| file.starts_with('<') && !file.starts_with("<frozen"));
    // A binding is named after its API.
    let is_binding = |package: &str| Api::all().any(|api| package.trim_start_matches("py") == api.name());
    frames()
        .find(|frame| frame.is_users())
        .or_else(|| frames().find(|frame| typed.is_some() && frame.file.as_deref() == typed))
        .or_else(|| frames().find(|frame| frame.package().is_some_and(|package| !is_binding(package))))
        .or_else(|| frames().next())
}

/// The executable's frame, in a program that has no debug information.
fn in_executable(stack: &[Frame]) -> Option<&Frame> {
    // With no name at all, the files could not be read, and nothing says which one is the executable.
    stack.iter().find(|frame| frame.function.is_some())?;
    let stack = match stack {
        // The executable's entry point calls the C library, and is on every stack of the main thread.
        [inner @ .., starter, _] if starter.is_in_runtime() => inner,
        _ => stack,
    };
    stack.iter().find(|frame| !frame.is_in_library() && !frame.is_foreign())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frames from `MODULE|FUNCTION|FILE`, innermost first.
    fn stack(frames: &[&str]) -> Vec<Frame> {
        let frame = |text: &&str| {
            let mut parts = text.split('|').map(|part| Some(part.to_owned()).filter(|part| !part.is_empty()));
            let [module, function, file] = [(); 3].map(|()| parts.next().flatten());
            let offset = (module.as_deref() != Some("python")).then_some(16);
            Frame { line: file.is_some().then_some(1), module, function, file, offset }
        };
        frames.iter().map(frame).collect()
    }

    #[track_caller]
    fn check(frames: &[&str], place: usize, between: &[&str]) {
        let stack = stack(frames);
        assert_eq!(Frame::users(&stack), Some(&stack[place]));
        assert_eq!(Frame::libraries_between(&stack), between);
    }

    #[test]
    fn a_wrapper_header_is_passed_wherever_it_lies() {
        let info = "app|int cl::detail::getInfo<int>(int)|/src/vendor/cl2.hpp";
        check(
            &[info, "app|cl::Device::Device()|/src/vendor/cl2.hpp", "app|main|/src/a.cpp"],
            2,
            &["cl2.hpp"],
        );
        check(&["app|cl::Event::operator()(int)", "app|solve()", "app|main"], 1, &["cl"]);
    }

    #[test]
    fn a_users_function_may_return_a_librarys_type_or_reopen_its_namespace() {
        for own in [
            "app|std::vector<int, std::allocator<int> > read<int>(cl::Buffer)|/src/a.h",
            "app|cl::mine()|/src/a.cpp",
        ] {
            check(&[own, "app|main|/src/a.cpp"], 0, &[]);
        }
        check(&["libcalc.so.1|add|/src/calc.c", "python_host|main|/src/a.c"], 0, &[]);
    }

    #[test]
    fn a_runtime_with_lines_is_not_the_program() {
        let thread = "libstdc++.so.6|execute_native_thread_routine|/build/src/c++11/thread.cc";
        check(&["libsycl.so.8|submit", "app|work()", thread, "libc.so.6"], 1, &["libsycl.so.8"]);
        check(&["libblas.so.1|gemm", "app", "libc.so.6", "libc.so.6", "app"], 1, &["libblas.so.1"]);
        check(&["libblas.so.1|unload", "libc.so.6|exit|./stdlib/exit.c", "libc.so.6", "app|_start"], 0, &[]);
        check(&["_cl.cpython-312.so|release", "python3.12|Py_Finalize|/build/Python/pylifecycle.c"], 0, &[]);
    }

    #[test]
    fn a_binding_is_passed_for_a_script_typed_code_or_an_installed_application() {
        let binding = ["_cl.so|wait|src/wrap.hpp", "python|wait|/env/site-packages/pyopencl/__init__.py"];
        for own in ["python|f|/home/a.py", "python|f|<string>", "python|f|/env/site-packages/app/run.py"] {
            check(&[&binding[..], &[own]].concat(), 2, &["pyopencl", "_cl.so"]);
        }
    }
}
