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
use std::ffi::{CString, c_char, c_int, c_void};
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
    if guard("hook for CuPy", None, || unsafe { run_hook() }).is_none() {
        give_up("this release has no `MemoryHook` that we know");
    }
    0
}

/// # Safety
/// The calling thread must hold the interpreter's lock.
unsafe fn run_hook() -> Option<()> {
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
        [code, module].into_iter().for_each(|object| release(object));
        clear_error();
        (!module.is_null()).then_some(())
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
