//! The exports through which our own stand-in libraries and Rust programs reach the stack.

use crate::{assembly, cuda, opencl, ur};
use offtrace_api::{FunctionId, Word};
use offtrace_core::{Driver, dispatch, message};
use std::ffi::{CStr, c_char};

/// The address that a stand-in's export `name` is to jump to; zero if there is none.
///
/// # Safety
/// `name` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn offtrace_resolve(name: *const c_char) -> usize {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let resolved = std::panic::catch_unwind(|| match name.get(..2) {
        Some("cl") => opencl::stand_in::resolve(&name),
        Some("cu") => cuda::resolve(&name),
        _ => ur::resolve(&name),
    });
    let report =
        |panic: &_| message::say(format!("cannot bind {name}: {}", message::panic_text(Box::as_ref(panic))));
    resolved.inspect_err(report).ok().flatten().unwrap_or(0)
}

/// [`offtrace_core::ABI`], which a caller of [`offtrace_dispatch`] must share.
#[unsafe(no_mangle)]
extern "C" fn offtrace_abi() -> u64 {
    assembly::start();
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
        return offtrace_api::ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE.0 as Word;
    };
    // SAFETY: the caller's promise.
    unsafe { dispatch(function, std::slice::from_raw_parts(words, count), &*driver) }
}
