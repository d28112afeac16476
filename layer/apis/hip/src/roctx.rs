//! ROCTX's ranges and marks. Each call goes on to the real library, whose answer the program gets.

use crate::exports::{MARKERS, ROCTX};
use offtrace_api::{Ptr, guard};
use offtrace_core::library::Library;
use offtrace_core::lifecycle;
use offtrace_core::ranges::{self, OpenRange, StartedRanges};
use offtrace_core::settings::LayerName;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};

const CATEGORY: &str = "roctx";

/// The real library's functions, in the order of [`ROCTX`].
static REAL: [AtomicUsize; ROCTX.len()] = [const { AtomicUsize::new(0) }; _];
static STARTED: StartedRanges = StartedRanges::new();

thread_local! {
    /// The thread's pushed ranges. It has no destructor, so that it works in exit handlers; the pop that empties it
    /// frees its memory.
    static PUSHED: ManuallyDrop<RefCell<Vec<OpenRange>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub fn has(symbol: &str) -> bool {
    ROCTX.contains(&symbol)
}

/// The address that the stand-in's export `symbol` is to jump to.
pub fn resolve(symbol: &str) -> Option<usize> {
    let index = ROCTX.iter().position(|name| *name == symbol)?;
    let real =
        MARKERS.iter().find_map(|(_, link)| Library::loaded(link))?.address(&CString::new(symbol).ok()?)?;
    REAL[index].store(real, Ordering::Release);
    let ours: [*const (); ROCTX.len()] = [mark as _, push as _, pop as _, start as _, stop as _];
    let is_traced = lifecycle::open().is_some_and(|process| process.settings.layers.has(&LayerName::Trace));
    Some(if is_traced { ours[index].expose_provenance() } else { real })
}

/// # Safety
/// `F` must be the type of the function at `index`, which [`resolve`] has found.
unsafe fn real<F>(index: usize) -> F {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&REAL[index].load(Ordering::Acquire)) }
}

/// # Safety
/// `name` must be null or a C string.
unsafe fn text(name: Ptr<c_char>) -> String {
    // SAFETY: the caller's promise.
    unsafe { name.trusted() }.text().unwrap_or_default()
}

fn close(range: Option<OpenRange>) {
    if let Some(range) = range {
        range.close(CATEGORY);
    }
}

unsafe extern "C" fn mark(name: Ptr<c_char>) {
    // SAFETY: the argument is the program's, and this is the real function's type.
    unsafe {
        guard(ROCTX[0], (), || ranges::mark(CATEGORY, &text(name)));
        real::<unsafe extern "C" fn(Ptr<c_char>)>(0)(name)
    }
}

unsafe extern "C" fn push(name: Ptr<c_char>) -> c_int {
    // SAFETY: as in `mark`.
    unsafe {
        guard(ROCTX[1], (), || {
            PUSHED.with(|pushed| ranges::push(&mut pushed.borrow_mut(), OpenRange::new(text(name))))
        });
        real::<unsafe extern "C" fn(Ptr<c_char>) -> c_int>(1)(name)
    }
}

unsafe extern "C" fn pop() -> c_int {
    guard(ROCTX[2], (), || {
        close(PUSHED.with(|pushed| match &mut *pushed.borrow_mut() {
            stack if stack.len() == 1 => std::mem::take(stack).pop(),
            stack => stack.pop(),
        }))
    });
    // SAFETY: this is the real function's type.
    unsafe { real::<unsafe extern "C" fn() -> c_int>(2)() }
}

unsafe extern "C" fn start(name: Ptr<c_char>) -> u64 {
    // SAFETY: as in `mark`.
    unsafe {
        let id = real::<unsafe extern "C" fn(Ptr<c_char>) -> u64>(3)(name);
        guard(ROCTX[3], (), || STARTED.insert(id, OpenRange::new(text(name))));
        id
    }
}

unsafe extern "C" fn stop(id: u64) {
    guard(ROCTX[4], (), || close(STARTED.remove(id)));
    // SAFETY: this is the real function's type.
    unsafe { real::<unsafe extern "C" fn(u64)>(4)(id) }
}
