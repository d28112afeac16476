//! Catches the host's own accesses to chosen bytes, and then lets each access go on.
//!
//! A [`Tripwire`] protects whole pages, for all threads. A [`Watchpoint`] covers one word for one thread, where a page
//! also holds other data. The preloaded library shows the buffers of system calls, which would otherwise just fail on
//! a protected page. Each access goes to the one [`Judge`].

mod access;
mod coverage;
mod handler;
mod machine;
mod pages;
mod system_calls;
mod tripwire;
mod watchpoint;

pub use access::{Access, Shape};
pub use coverage::{Coverage, Extent, read_coverage};
pub use tripwire::{Tripwire, Wire};
pub use watchpoint::Watchpoint;

use crate::query::host;
use crate::{background, signals};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

/// Which of the host's accesses are to be caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Forbidden {
    /// Only writes.
    Writes,
    /// Reads and writes.
    Everything,
}

/// What becomes of the tripwire or watchpoint that has caught an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It stays, and lets this one access pass.
    Stay,
    /// It is lifted.
    Lift,
}

/// Decides about the accesses that are caught outside API calls.
pub trait Judge: Sync {
    /// Runs on the accessing thread, which may allocate and report.
    fn judge(&self, access: &Access) -> Verdict;
}

/// Not a lock, which a forked child might find held.
static JUDGE: AtomicPtr<&'static dyn Judge> = AtomicPtr::new(std::ptr::null_mut());
static HAS_LIFTED: AtomicBool = AtomicBool::new(false);

/// Gives all caught accesses to `judge`. Returns false where an access that we catch could reach the program's own
/// handler or fail a system call: without the preloaded libraries, under another checker, or on another processor.
pub fn start(judge: &'static dyn Judge) -> bool {
    let can_watch = machine::IS_SUPPORTED
        && !background::is_under_valgrind()
        && system_calls::hook()
        && [libc::SIGSEGV, libc::SIGTRAP].into_iter().all(signals::stays_first);
    if can_watch {
        access::find_library_code();
        host::PROTECTS.get_or_init(|| tripwire::protects);
        JUDGE.store(Box::into_raw(Box::new(judge)), Ordering::Release);
        signals::first_chance(handler::handle);
    }
    can_watch
}

/// Whether an access has lifted a tripwire or watchpoint since this was last asked.
#[inline]
pub fn has_lifted() -> bool {
    HAS_LIFTED.load(Ordering::Relaxed) && HAS_LIFTED.swap(false, Ordering::Relaxed)
}

/// Lifts all that a forked child has inherited.
pub fn forked() {
    tripwire::end_all_in_child();
    watchpoint::forget_all_in_child();
}

fn judge() -> Option<&'static dyn Judge> {
    // SAFETY: the pointer is null or a leaked box.
    unsafe { JUDGE.load(Ordering::Acquire).as_ref() }.copied()
}

fn note_lift() {
    HAS_LIFTED.store(true, Ordering::Relaxed);
}

/// Whether two ranges share an address.
#[inline]
pub fn overlap(a: &std::ops::Range<u64>, b: &std::ops::Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
