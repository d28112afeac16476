//! The exports through which our own stand-in libraries and Rust programs reach the stack.

use offtrace_api::{FunctionId, Word, guard};
use offtrace_core::message::without_cancellation;
use offtrace_core::{Driver, apis, dispatch, lifecycle, with_room};
use std::ffi::{CStr, c_char};

/// The address that a stand-in's export `name` is to jump to; zero if there is none.
///
/// # Safety
/// `name` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn offtrace_resolve(name: *const c_char) -> usize {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    let resolve = || {
        let name = name.to_string_lossy();
        match apis::all().find(|native| native.exports(&name)) {
            Some(native) => native.resolve(&name),
            None => offtrace_frameworks::resolve(&name),
        }
    };
    guard("offtrace_resolve", None, || with_room(|| without_cancellation(resolve))).unwrap_or(0)
}

/// [`offtrace_core::ABI`], which a caller of [`offtrace_dispatch`] must share.
#[unsafe(no_mangle)]
extern "C" fn offtrace_abi() -> u64 {
    guard("offtrace_abi", None, lifecycle::open);
    offtrace_core::ABI
}

/// Takes a call of a Rust program's own runtime through this library's stack.
///
/// # Safety
/// As for [`dispatch`]; and `driver` must live as long as the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn offtrace_dispatch(
    function: u32,
    words: *const Word,
    count: usize,
    driver: *const Driver,
) -> Word {
    let Some(function) = FunctionId::from_index(function as usize) else {
        // An unknown index names no API. The runtime, which is the caller, makes UR calls.
        return offtrace_api::ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE.0 as Word;
    };
    // SAFETY: the caller's promise.
    let call = || unsafe { dispatch(function, std::slice::from_raw_parts(words, count), &*driver) };
    guard("offtrace_dispatch", None, || Some(call())).unwrap_or_else(|| function.failure())
}
