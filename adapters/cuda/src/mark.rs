//! Native events. Making one costs as much as recording it, so their context keeps them for reuse.

use crate::scope::Scope;
use offtrace_api::{Handle, cuda};
use offtrace_hal::{Ownership, Result, defer};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most unused events of each kind that a context keeps.
const MAX_SPARE: usize = 256;

/// A native event.
pub struct Mark {
    pub scope: Arc<Scope>,
    pub handle: Handle,
    ownership: Ownership,
    is_timed: bool,
    /// Whether the program has the handle, so that it must not stand for other work later.
    is_shared: AtomicBool,
}

impl Mark {
    /// Records an event on a live stream. The context must be current.
    pub unsafe fn record(scope: &Arc<Scope>, stream: Handle, is_timed: bool) -> Result<Mark> {
        let flags = if is_timed { cuda::CU_EVENT_DEFAULT } else { cuda::CU_EVENT_DISABLE_TIMING };
        let (driver, spare) = (scope.driver(), scope.spare_events.lock()[usize::from(is_timed)].pop());
        // SAFETY: the caller's promise.
        unsafe {
            let create = || driver.get(|out| cuda::cuEventCreate { phEvent: out, Flags: flags });
            let (scope, handle) = (scope.clone(), spare.map_or_else(create, Ok)?);
            let mark = Mark { scope, handle, ownership: Ownership::Owned, is_timed, is_shared: false.into() };
            driver.call(cuda::cuEventRecord { hEvent: handle, hStream: stream }).map(|()| mark)
        }
    }

    pub fn imported(scope: &Arc<Scope>, handle: Handle, ownership: Ownership) -> Mark {
        Mark { scope: scope.clone(), handle, ownership, is_timed: false, is_shared: true.into() }
    }

    /// The handle, for the program.
    pub fn share(&self) -> Handle {
        self.is_shared.store(true, Ordering::Relaxed);
        self.handle
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        unsafe { self.scope.call(cuda::cuEventSynchronize { hEvent: self.handle }) }
    }

    pub fn has_ended(&self) -> Result<bool> {
        let query = cuda::cuEventQuery { hEvent: self.handle };
        // SAFETY: the event lives as long as `self`.
        self.scope.enter(|| unsafe { self.scope.driver().succeeds_unless(cuda::CUDA_ERROR_NOT_READY, query) })
    }

    pub fn nanoseconds_since(&self, earlier: &Mark) -> Result<u64> {
        self.wait()?;
        // SAFETY: both events are alive.
        let elapsed = unsafe {
            self.scope.get(|out| cuda::cuEventElapsedTime {
                pMilliseconds: out,
                hStart: earlier.handle,
                hEnd: self.handle,
            })
        }?;
        Ok((f64::from(elapsed) * 1e6) as u64)
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        if !*self.is_shared.get_mut() {
            let spare = &mut self.scope.spare_events.lock()[usize::from(self.is_timed)];
            if spare.len() < MAX_SPARE {
                return spare.push(self.handle);
            }
        }
        if self.ownership == Ownership::Owned {
            let destroy = cuda::cuEventDestroy_v2 { hEvent: self.handle };
            // SAFETY: the event is ours, and CUDA allows a pending event to be destroyed.
            defer(self.scope.release(|| unsafe { self.scope.driver().call(destroy) }));
        }
    }
}
