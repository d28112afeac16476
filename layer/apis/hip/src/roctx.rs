//! ROCTX's ranges and marks. Each call goes on to the real library, whose answer the program gets.

use crate::exports::{MARKERS, ROCTX};
use offtrace_api::{Ptr, guard};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::library::Library;
use offtrace_core::settings::LayerName;
use offtrace_core::{Event, lifecycle};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};

const CATEGORY: &str = "roctx";
/// A program that never ends its ranges must not fill the memory.
const MAX_OPEN: usize = 1 << 16;

/// A range's name, and when it began.
type Open = (String, u64);

/// The real library's functions, in the order of [`ROCTX`].
static REAL: [AtomicUsize; ROCTX.len()] = [const { AtomicUsize::new(0) }; _];
/// The ranges that any thread may end, by their ids.
static STARTED: Mutex<BTreeMap<u64, Open>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The thread's pushed ranges, and how many more lie above them. It has no destructor, so that it works in exit handlers.
    static PUSHED: ManuallyDrop<RefCell<(Vec<Open>, usize)>> = const { ManuallyDrop::new(RefCell::new((Vec::new(), 0))) };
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
unsafe fn open(name: Ptr<c_char>) -> Open {
    // SAFETY: the caller's promise.
    (unsafe { name.trusted() }.text().unwrap_or_default(), monotonic_ns())
}

fn emit(event: Event) {
    lifecycle::process().into_iter().for_each(|process| process.emit(event));
}

fn close(range: Option<Open>) {
    if let Some((name, start_ns)) = range {
        emit(Event::Range { category: CATEGORY, name: &name, start_ns, end_ns: monotonic_ns() });
    }
}

unsafe extern "C" fn mark(name: Ptr<c_char>) {
    // SAFETY: the argument is the program's, and this is the real function's type.
    unsafe {
        guard(ROCTX[0], (), || emit(Event::Instant { category: CATEGORY, name: &open(name).0 }));
        real::<unsafe extern "C" fn(Ptr<c_char>)>(0)(name)
    }
}

unsafe extern "C" fn push(name: Ptr<c_char>) -> c_int {
    // SAFETY: as in `mark`.
    unsafe {
        guard(ROCTX[1], (), || {
            PUSHED.with(|pushed| match &mut *pushed.borrow_mut() {
                (ranges, _) if ranges.len() < MAX_OPEN => ranges.push(open(name)),
                (_, above) => *above += 1,
            })
        });
        real::<unsafe extern "C" fn(Ptr<c_char>) -> c_int>(1)(name)
    }
}

unsafe extern "C" fn pop() -> c_int {
    guard(ROCTX[2], (), || {
        close(PUSHED.with(|pushed| match &mut *pushed.borrow_mut() {
            (ranges, 0) if ranges.len() == 1 => std::mem::take(ranges).pop(),
            (ranges, 0) => ranges.pop(),
            (_, above) => {
                *above -= 1;
                None
            }
        }))
    });
    // SAFETY: this is the real function's type.
    unsafe { real::<unsafe extern "C" fn() -> c_int>(2)() }
}

unsafe extern "C" fn start(name: Ptr<c_char>) -> u64 {
    // SAFETY: as in `mark`.
    unsafe {
        let id = real::<unsafe extern "C" fn(Ptr<c_char>) -> u64>(3)(name);
        guard(ROCTX[3], (), || {
            let mut started = STARTED.lock();
            if started.len() < MAX_OPEN {
                started.insert(id, open(name));
            }
        });
        id
    }
}

unsafe extern "C" fn stop(id: u64) {
    guard(ROCTX[4], (), || {
        let range = STARTED.lock().remove(&id);
        close(range)
    });
    // SAFETY: this is the real function's type.
    unsafe { real::<unsafe extern "C" fn(u64)>(4)(id) }
}
