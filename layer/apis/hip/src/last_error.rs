//! Keeps `hipGetLastError` true. The runtime remembers a status for each thread, and that is the only way in which a
//! program learns that a `<<<>>>` launch has failed. Our own calls would overwrite it, and a call that a layer fails
//! would never set it.

use crate::runtime::{self, RUNTIME};
use offtrace_api::{FunctionId, Status, hip};
use std::cell::Cell;

/// From this release on, a call that succeeds leaves an earlier error in place.
const KEEPS_ERRORS: i32 = 7;

thread_local! {
    /// The error that the runtime would have for this thread, where it has none because of us.
    static OWED: Cell<Status> = const { Cell::new(Status::SUCCESS) };
    /// The status of the thread's latest call, for `hipExtGetLastError`.
    static LATEST: Cell<Status> = const { Cell::new(Status::SUCCESS) };
}

fn take() -> Status {
    // SAFETY: the call has no argument.
    unsafe { RUNTIME.call(hip::hipGetLastError {}) }.unwrap_or(Status::SUCCESS)
}

/// Runs `work`, whose calls of the runtime leave no trace in the thread's last error.
pub fn aside<T>(work: impl FnOnce() -> T) -> T {
    let before = take();
    if !before.is_success() {
        OWED.set(before);
    }
    let result = work();
    take();
    // SAFETY: the call has no argument.
    unsafe { RUNTIME.call(hip::hipExtGetLastError {}) };
    result
}

/// What the program gets from a call of `function`, for which the layers have returned `status`.
#[inline]
pub fn returned(function: FunctionId, status: Status) -> Status {
    let or = |ours: Status| if status.is_success() { ours } else { status };
    match function {
        hip::id::hipGetLastError => return or(OWED.replace(Status::SUCCESS)),
        hip::id::hipPeekAtLastError => return or(OWED.get()),
        hip::id::hipExtGetLastError => return or(LATEST.replace(Status::SUCCESS)),
        _ => LATEST.set(status),
    }
    if !status.is_success() || !OWED.get().is_success() {
        settle(status);
    }
    status
}

#[cold]
fn settle(status: Status) {
    if !status.is_success() && status != hip::hipErrorNotReady {
        // SAFETY: the call has no argument.
        let is_kept = unsafe { RUNTIME.call(hip::hipPeekAtLastError {}) } == Some(status);
        OWED.set(if is_kept { Status::SUCCESS } else { status });
    } else if !OWED.get().is_success() && aside(runtime::release).0 < KEEPS_ERRORS {
        OWED.set(status);
    }
}
