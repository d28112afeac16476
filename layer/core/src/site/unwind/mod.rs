//! Walks the calling thread's stack: with cached unwind rules where we can, else with the system's unwinder.

#[cfg(target_arch = "x86_64")]
mod cached;
#[cfg(target_arch = "x86_64")]
mod step;

#[cfg(target_arch = "x86_64")]
pub use cached::Unwinder;
use std::ops::Range;

/// Other processors have only the system's unwinder.
#[cfg(not(target_arch = "x86_64"))]
pub struct Unwinder;

#[cfg(not(target_arch = "x86_64"))]
impl Unwinder {
    pub fn new(_: &[super::modules::Module]) -> Unwinder {
        Unwinder
    }

    fn walk(&self, _: usize, _: &Range<usize>, _: &mut [usize]) -> Option<usize> {
        None
    }
}

impl Unwinder {
    /// Fills `returns` with the return addresses of the frames above `boundary`, up to the first that
    /// lies in `stop`, and says how many.
    #[inline]
    pub fn return_addresses(&self, boundary: usize, stop: &Range<usize>, returns: &mut [usize]) -> usize {
        self.walk(boundary, stop, returns).unwrap_or_else(|| {
            let count = walk_slowly(boundary, returns);
            returns[..count].iter().take_while(|address| !stop.contains(address)).count()
        })
    }
}

#[cold]
fn walk_slowly(boundary: usize, returns: &mut [usize]) -> usize {
    let mut count = 0;
    // SAFETY: on Linux the system's unwinder needs no lock; the crate's own could be held at a fork.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            if frame.sp().addr() > boundary && !frame.ip().is_null() {
                returns[count] = frame.ip().addr();
                count += 1;
            }
            count < returns.len()
        });
    }
    count
}
