//! CuPy's pool, through its public `MemoryHook`.
//!
//! That is a Python class, and a driver call can't take the interpreter's lock without risking a deadlock. So the
//! interpreter is asked to run `hook.py` itself, between two of the main thread's instructions.

use crate::listener::Listener;
use offtrace_api::{Handle, guard};
use offtrace_core::framework::{Notice, Pool, PoolKind};
use offtrace_core::library::Library;
use offtrace_core::message;
use offtrace_core::site::Caller;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;

/// `Py_file_input`.
const STATEMENTS: c_int = 257;

static ARRAYS: Pool = Pool {
    noun: "array",
    order_remedy: Some("order the streams first: `this.wait_event(other.record())`"),
    keep_remedy: "keep the array until the other stream has finished, or make this stream wait for that one",
    kind: PoolKind::Learnt,
};

type Object = *mut c_void;

/// Whether `path` is the module that has CuPy's pool.
pub fn is_library(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("cupy/cuda"))
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"memory."))
}

/// Asks the interpreter to put the hook in.
pub fn attach() {
    type AddPendingCall = unsafe extern "C" fn(extern "C" fn(Object) -> c_int, Object) -> c_int;
    // SAFETY: this is the function's type, and any thread may call it at any time.
    let status = unsafe {
        let add = Library::GLOBAL.function::<AddPendingCall>(c"Py_AddPendingCall");
        add.map(|add| add(install, std::ptr::null_mut()))
    };
    if status != Some(0) {
        give_up("the interpreter takes no call from us");
    }
}

fn give_up(why: &str) {
    message::say(format!("CuPy's arrays are not followed, only its pool as a whole: {why}"));
}

/// Runs with the interpreter's lock. Anything but zero would raise an exception in the program.
extern "C" fn install(_: Object) -> c_int {
    // SAFETY: the interpreter calls this with its lock held.
    match guard("hook for CuPy", None, || unsafe { run_hook() }) {
        Some(Ok(())) => {}
        Some(Err(exception)) => {
            give_up(&format!("this release has no `MemoryHook` that we know ({exception})"))
        }
        None => give_up("the interpreter can't run our hook"),
    }
    0
}

/// The error is the exception that `hook.py` has raised. `None` if the interpreter lacks a function.
///
/// # Safety
/// The calling thread must hold the interpreter's lock.
unsafe fn run_hook() -> Option<Result<(), String>> {
    let addresses = [allocated as *const (), freed as *const ()].map(<*const ()>::expose_provenance);
    let source = format!("{}\ninstall({}, {})\n", include_str!("hook.py"), addresses[0], addresses[1]);
    let (source, python) = (CString::new(source).ok()?, Library::GLOBAL);
    // SAFETY: each function gets the type that CPython declares, and the caller holds the lock.
    unsafe {
        let compile: unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> Object =
            python.function(c"Py_CompileString")?;
        let run: unsafe extern "C" fn(*const c_char, Object) -> Object =
            python.function(c"PyImport_ExecCodeModule")?;
        let release: unsafe extern "C" fn(Object) = python.function(c"Py_DecRef")?;
        let clear_error: unsafe extern "C" fn() = python.function(c"PyErr_Clear")?;
        let code = compile(source.as_ptr(), c"<offtrace>".as_ptr(), STATEMENTS);
        let module = if code.is_null() { code } else { run(c"_offtrace_cupy".as_ptr(), code) };
        let exception = module.is_null().then(|| take_exception().unwrap_or("an unknown exception".into()));
        [code, module].into_iter().for_each(|object| release(object));
        clear_error();
        Some(exception.map_or(Ok(()), Err))
    }
}

/// Takes the thread's pending exception, and returns its `repr`. A failure may leave another exception pending.
///
/// # Safety
/// The calling thread must hold the interpreter's lock.
unsafe fn take_exception() -> Option<String> {
    type OnException = unsafe extern "C" fn(&mut Object, &mut Object, &mut Object);
    let python = Library::GLOBAL;
    // SAFETY: each function gets the type that CPython declares, and the caller holds the lock. The text is copied
    // before its object is released.
    unsafe {
        let fetch: OnException = python.function(c"PyErr_Fetch")?;
        let normalize: OnException = python.function(c"PyErr_NormalizeException")?;
        let repr: unsafe extern "C" fn(Object) -> Object = python.function(c"PyObject_Repr")?;
        let utf8: unsafe extern "C" fn(Object) -> *const c_char = python.function(c"PyUnicode_AsUTF8")?;
        let release: unsafe extern "C" fn(Object) = python.function(c"Py_DecRef")?;
        let [mut class, mut value, mut traceback] = [std::ptr::null_mut(); 3];
        fetch(&mut class, &mut value, &mut traceback);
        normalize(&mut class, &mut value, &mut traceback);
        let shown = if value.is_null() { value } else { repr(value) };
        let start = if shown.is_null() { std::ptr::null() } else { utf8(shown) };
        let text = (!start.is_null()).then(|| CStr::from_ptr(start).to_string_lossy().into_owned());
        [class, value, traceback, shown].into_iter().for_each(|object| release(object));
        text
    }
}

extern "C" fn allocated(address: u64, size: u64, queue: Handle) {
    Caller::with_framework(|caller| {
        Listener::notify("hook for CuPy", Notice::Allocated { pool: &ARRAYS, address, size, queue, caller });
    });
}

extern "C" fn freed(address: u64) {
    Caller::with_framework(|caller| Listener::notify("hook for CuPy", Notice::Freed { address, caller }));
}
