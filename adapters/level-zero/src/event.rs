//! Events. A native event is used again once no pending command signals it or waits for it.

use crate::device::Device;
use crate::scope::Scope;
use offtrace_api::Handle;
use offtrace_api::ze::*;
use offtrace_hal::{self as hal, Error, EventState, Object, Ownership, Result, ur};
use std::sync::Arc;

/// A native event.
pub struct Mark {
    context: Arc<Scope>,
    pub handle: Handle,
    /// `None` for one of the context's own.
    imported: Option<Ownership>,
}

impl Mark {
    pub fn new(context: &Arc<Scope>) -> Result<Arc<Mark>> {
        let handle = context.events.lock().take(context.driver, context.handle)?;
        Ok(Arc::new(Mark { context: context.clone(), handle, imported: None }))
    }

    pub fn has_ended(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        unsafe {
            self.context
                .driver
                .succeeds_unless(ZE_RESULT_NOT_READY, zeEventQueryStatus { hEvent: self.handle })
        }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        let wait = || unsafe {
            self.context.driver.call(zeEventHostSynchronize { hEvent: self.handle, timeout: u64::MAX })
        };
        // A caller frees the command's host memory even after a failed wait. So wait once more, lest the command still run.
        wait().inspect_err(|_| hal::defer(wait()))
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        match self.imported {
            None => self.context.events.lock().spare.push(self.handle),
            // SAFETY: no command holds the event.
            Some(ownership) => unsafe {
                self.context.driver.destroy(ownership, zeEventDestroy { hEvent: self.handle })
            },
        }
    }
}

pub struct Event {
    pub mark: Arc<Mark>,
    /// For a queue that profiles: its device, and that device's ticks as the command was submitted.
    pub submitted: Option<(Arc<Device>, u64)>,
}

impl Event {
    pub fn imported(context: &Arc<Scope>, handle: Handle, ownership: Ownership) -> Event {
        Event {
            mark: Arc::new(Mark { context: context.clone(), handle, imported: Some(ownership) }),
            submitted: None,
        }
    }
}

impl Object for Event {
    fn native(&self) -> Result<usize> {
        Ok(self.mark.handle.0)
    }
}

impl hal::Event for Event {
    fn state(&self) -> Result<EventState> {
        Ok(if self.mark.has_ended()? { EventState::Complete } else { EventState::Submitted })
    }

    fn wait(&self) -> Result<()> {
        self.mark.wait()
    }

    fn profile(&self, moment: ur::ur_profiling_info_t) -> Result<u64> {
        let none = || {
            Error::new(ur::UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, "the event's queue doesn't profile")
        };
        let (device, submitted) = self.submitted.as_ref().ok_or_else(none)?;
        if matches!(moment, ur::UR_PROFILING_INFO_COMMAND_QUEUED | ur::UR_PROFILING_INFO_COMMAND_SUBMIT) {
            return Ok(submitted * device.tick_ns);
        }
        self.mark.wait()?;
        // SAFETY: the event is alive.
        let times = unsafe {
            self.mark
                .context
                .driver
                .get(|dstptr| zeEventQueryKernelTimestamp { hEvent: self.mark.handle, dstptr })
        }?;
        let ticks = if moment == ur::UR_PROFILING_INFO_COMMAND_START {
            times.global.kernelStart
        } else {
            times.global.kernelEnd
        };
        // A command's timestamps have fewer bits than the device's clock.
        Ok((submitted + (ticks.wrapping_sub(*submitted) & device.tick_mask)) * device.tick_ns)
    }
}
