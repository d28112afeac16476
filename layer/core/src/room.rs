//! Room on the stack. A program may call from a small thread or a coroutine, whose stack has nothing to spare for
//! our frames. Our work, and the driver's beneath it, then moves to a spare stack of our own.

use crate::alternate_stack::give_alternate_stack;
use crate::thread::{Bounds, THREAD, thread_id};
use corosensei::stack::{DefaultStack, Stack};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A call with less room than this moves to a spare stack.
pub const FOR_CALL: usize = 256 << 10;
/// The room for building the layers, loading a driver, and naming and printing a finding's frames.
const FOR_DEEP_WORK: usize = 1 << 20;
/// As large as a thread's usual stack, since a driver's compiler may run there. Untouched pages cost nothing.
const SPARE_BYTES: usize = 8 << 20;

/// The spare stacks that are not in use. They take no lock, and belong to no thread, whose end we may not hear of.
static SPARES: [Spare; 64] = [const { Spare(AtomicPtr::new(std::ptr::null_mut())) }; 64];

#[repr(align(64))]
struct Spare(AtomicPtr<DefaultStack>);

thread_local! {
    static OWN_STACK: Cell<Option<Bounds>> = const { Cell::new(None) };
}

/// Runs `work`, which may need a deep stack, on a spare stack if this one is small or of unknown size.
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    with_bytes(FOR_DEEP_WORK, work)
}

/// Runs `work` on a stack that has `bytes` free.
#[inline(always)]
pub(crate) fn with_bytes<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    run(bytes, &mut || result = work.take().map(|work| work()));
    result.expect("the work has run")
}

/// Not generic and not inlined, so that the work's frame is made after the move.
#[inline(never)]
fn run(bytes: usize, work: &mut dyn FnMut()) {
    if OWN_STACK.get().is_none() {
        on_spare(&mut || OWN_STACK.set(Some(ask_for_own_stack())));
        set_in_use(OWN_STACK.get().unwrap_or(Bounds::UNKNOWN));
        give_alternate_stack();
    }
    let here = (&raw const bytes).addr();
    if THREAD.with(|thread| thread.stack.get()).has_room(here, bytes) {
        work();
    } else {
        on_spare(work);
    }
}

/// The calling thread's own stack, which is not the one in use in a coroutine or on a spare stack.
#[inline(always)]
pub(crate) fn own_stack() -> Range<usize> {
    if OWN_STACK.get().is_none() {
        run(0, &mut || {});
    }
    OWN_STACK.get().map_or(0..0, |stack| stack.floor..stack.floor + stack.size)
}

fn ask_for_own_stack() -> Bounds {
    let (mut floor, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are only read and destroyed once they have been filled.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut floor, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    Bounds { floor: floor.addr(), size }
}

fn set_in_use(stack: Bounds) {
    THREAD.with(|thread| thread.stack.set(stack));
}

fn on_spare(work: &mut dyn FnMut()) {
    // With no memory for a spare stack, the one in use may still be enough.
    let Some(stack) = take_spare() else { return work() };
    let floor = stack.limit().get();
    let bounds = Bounds { floor, size: stack.base().get() - floor };
    let before = THREAD.with(|thread| thread.stack.replace(bounds));
    let mut borrowed = Borrowed { stack: Some(stack), before };
    if let Some(stack) = borrowed.stack.as_deref_mut() {
        corosensei::on_stack(stack, work);
    }
}

/// A spare stack in use. Dropping it gives it back, also when a panic or a cancellation passes.
struct Borrowed {
    stack: Option<Box<DefaultStack>>,
    before: Bounds,
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        set_in_use(self.before);
        let Some(stack) = self.stack.take().map(Box::into_raw) else { return };
        let null = std::ptr::null_mut();
        if !spares()
            .any(|spare| spare.compare_exchange(null, stack, Ordering::Release, Ordering::Relaxed).is_ok())
        {
            // SAFETY: the pointer is the box from above, which no one else has.
            drop(unsafe { Box::from_raw(stack) });
        }
    }
}

fn take_spare() -> Option<Box<DefaultStack>> {
    for spare in spares().filter(|spare| !spare.load(Ordering::Relaxed).is_null()) {
        let stack = spare.swap(std::ptr::null_mut(), Ordering::Acquire);
        if !stack.is_null() {
            // SAFETY: the pointer is a box that was given back, and the swap has made it ours alone.
            return Some(unsafe { Box::from_raw(stack) });
        }
    }
    DefaultStack::new(SPARE_BYTES).ok().map(Box::new)
}

/// The places of the spare stacks, starting at one that other threads rarely start at.
fn spares() -> impl Iterator<Item = &'static AtomicPtr<DefaultStack>> {
    let first = thread_id() as usize;
    (first..first + SPARES.len()).map(|index| &SPARES[index % SPARES.len()].0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_moves_only_from_a_stack_that_is_too_small() {
        let runs_on_own_stack = |size| {
            let local = || std::ptr::from_ref(std::hint::black_box(&thread_id())).addr();
            let thread = std::thread::Builder::new().stack_size(size);
            thread.spawn(move || own_stack().contains(&with_room(local))).unwrap().join().unwrap()
        };
        assert_eq!([64 << 10, 4 << 20].map(runs_on_own_stack), [false, true]);
    }
}
