//! Leaves CUPTI to a profiler that the program starts, such as `torch.profiler`.
//!
//! CUPTI has one set of buffer callbacks and one clock. The stand-in exports the two functions that
//! replace them, so that we can take our records and our half-filled buffer out first. Otherwise the
//! profiler's first records would be written there, and lost to it.

use super::cupti::Code;
use super::session::{self, Session};
use offtrace_api::guard;
use offtrace_core::library::{self, Library};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

const NOT_INITIALIZED: Code = 15;

static CLAIMED: AtomicBool = AtomicBool::new(false);

/// What the stand-in's export of a CUPTI function jumps to.
pub fn resolve(name: &str) -> Option<usize> {
    match name {
        "cuptiActivityRegisterCallbacks" => Some(register_buffers as *const () as usize),
        "cuptiActivityRegisterTimestampCallback" => Some(register_clock as *const () as usize),
        _ => None,
    }
}

/// Whether the program has begun to use CUPTI itself.
pub fn is_claimed() -> bool {
    CLAIMED.load(Ordering::Relaxed)
}

unsafe extern "C" fn register_buffers(requested: usize, completed: usize) -> Code {
    // SAFETY: this is the function's type, and these are the program's own arguments.
    unsafe {
        let real = hand_over::<unsafe extern "C" fn(usize, usize) -> Code>(c"cuptiActivityRegisterCallbacks");
        real.map_or(NOT_INITIALIZED, |real| real(requested, completed))
    }
}

unsafe extern "C" fn register_clock(clock: usize) -> Code {
    // SAFETY: as above.
    unsafe {
        let real =
            hand_over::<unsafe extern "C" fn(usize) -> Code>(c"cuptiActivityRegisterTimestampCallback");
        real.map_or(NOT_INITIALIZED, |real| real(clock))
    }
}

/// Ends our session, and finds the function that the program would have called without us.
unsafe fn hand_over<F: Copy>(name: &CStr) -> Option<F> {
    CLAIMED.store(true, Ordering::Relaxed);
    if let Some(session) = Session::recording() {
        guard("handover of CUPTI", (), || {
            session.end();
            session::explain_absence(session.process, session::TAKEN);
        });
    }
    // The stand-in has only these two of CUPTI's functions, and a library's dependencies are searched too.
    let holder =
        |path: &std::path::PathBuf| library::path_of(Library::loaded(path)?.address(c"cuptiActivityEnable")?);
    let cupti = guard("handover of CUPTI", None, || library::loaded_paths().iter().find_map(holder))?;
    // SAFETY: the caller names the function's type.
    unsafe { Library::loaded(cupti)?.function(name) }
}
