//! Walks the calling thread's stack: with cached unwind rules where we can, else with the system's unwinder.

#[cfg(target_arch = "x86_64")]
mod cached;
pub mod interrupted;
#[cfg(target_arch = "x86_64")]
mod step;
#[cfg(target_arch = "x86_64")]
mod trail;

use std::ops::Range;
#[cfg(target_arch = "x86_64")]
pub use {cached::Unwinder, trail::Trail};

/// Other processors have only the system's unwinder.
#[cfg(not(target_arch = "x86_64"))]
pub struct Unwinder;

#[cfg(not(target_arch = "x86_64"))]
impl Unwinder {
    pub fn new(_: &super::module::Module) -> Unwinder {
        Unwinder
    }
}

/// The system's unwinder leaves no trail.
#[cfg(not(target_arch = "x86_64"))]
pub enum Trail {}

#[cfg(not(target_arch = "x86_64"))]
impl Trail {
    pub fn of(_: Start, _: &Reach, _: &[usize]) -> Option<Trail> {
        None
    }

    pub fn leads_from(&self, _: Start, _: &Reach) -> bool {
        match *self {}
    }
}

/// Gives the unwind tables of the module that now holds an address. Only a return address that is new needs them.
pub type Tables = fn(usize) -> Option<&'static Unwinder>;

/// Forgets what is known of each return address, since other code may now lie there.
pub fn forget_steps() {
    #[cfg(target_arch = "x86_64")]
    step::Step::forget_all();
}

/// The registers that a walk follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

/// Where a walk ends, if the stack doesn't end before.
pub struct Reach {
    /// After this many frames.
    pub most: usize,
    /// Before the first return address among these.
    pub stop: Range<usize>,
}

impl Reach {
    /// As far as a site goes.
    pub const ALL: Reach = Reach { most: super::MAX_FRAMES, stop: 0..0 };
}

/// Where a walk starts. Taken at a call's entry, it spares the walk the layers' own frames.
#[derive(Clone, Copy)]
pub struct Start {
    #[cfg(target_arch = "x86_64")]
    frame: Registers,
    boundary: usize,
}

impl Start {
    /// A start for the frames above the one that holds the address `boundary`. It holds until the function
    /// that this is inlined into returns.
    #[inline(always)]
    pub fn above(boundary: usize) -> Start {
        Start {
            #[cfg(target_arch = "x86_64")]
            frame: Registers::here(),
            boundary,
        }
    }

    /// Fills `returns` with return addresses, as far as `reach`, and says how many.
    #[inline]
    pub fn return_addresses(self, tables: Tables, reach: &Reach, returns: &mut [usize]) -> usize {
        let (stop, returns) = (&reach.stop, &mut returns[..reach.most]);
        #[cfg(target_arch = "x86_64")]
        if let Some(count) = cached::walk(self, tables, stop, returns) {
            return count;
        }
        let count = walk_slowly(self.boundary, returns);
        returns[..count].iter().take_while(|address| !stop.contains(address)).count()
    }
}

#[cold]
fn walk_slowly(boundary: usize, returns: &mut [usize]) -> usize {
    // The walk may begin on a spare stack, at any address, so only a frame just above the boundary is the first.
    const MAX_ENTRY_FRAME: usize = 64 << 10;
    let mut count = 0;
    // SAFETY: on Linux the system's unwinder needs no lock; the crate's own could be held at a fork.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let is_first = (1..MAX_ENTRY_FRAME).contains(&frame.sp().addr().wrapping_sub(boundary));
            if (count > 0 || is_first) && !frame.ip().is_null() {
                returns[count] = frame.ip().addr();
                count += 1;
            }
            count < returns.len()
        });
    }
    count
}
