//! Events. A native event is used again once no pending command signals it or waits for it.

use crate::context::Shared;
use crate::device::Device;
use crate::driver::Driver;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Error, EventState, Object, Ownership, Result, ur};
use std::sync::Arc;

const POOL_SIZE: usize = 256;

/// A context's native events.
#[derive(Default)]
pub struct Events {
    pools: Vec<Handle>,
    made: usize,
    spare: Vec<Handle>,
}

impl Events {
    fn take(&mut self, driver: Driver, hContext: Handle) -> Result<Handle> {
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
        let pool = ze_event_pool_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            pNext: Ptr::NULL,
            flags,
            count: POOL_SIZE as u32,
        };
        let (index, scope) = ((self.made % POOL_SIZE) as u32, ZE_EVENT_SCOPE_FLAG_HOST);
        let event = ze_event_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_DESC,
            pNext: Ptr::NULL,
            index,
            signal: scope,
            wait: scope,
        };
        // SAFETY: the descriptions outlive the calls, and a spare event is not in use.
        unsafe {
            if let Some(&hEvent) = self.spare.last() {
                return driver.call(zeEventHostReset { hEvent }).map(|()| self.spare.pop().unwrap_or(hEvent));
            }
            if self.made == self.pools.len() * POOL_SIZE {
                let desc = Ptr::new(&pool);
                self.pools.push(driver.get(|phEventPool| zeEventPoolCreate {
                    hContext,
                    desc,
                    numDevices: 0,
                    phDevices: Ptr::NULL,
                    phEventPool,
                })?);
            }
            let hEventPool = self.pools[self.made / POOL_SIZE];
            driver
                .get(|phEvent| zeEventCreate { hEventPool, desc: Ptr::new(&event), phEvent })
                .inspect(|_| self.made += 1)
        }
    }

    /// Every event is spare by now.
    pub fn destroy(&mut self, driver: Driver) {
        // SAFETY: they are ours.
        unsafe {
            self.spare
                .drain(..)
                .for_each(|hEvent| driver.destroy(Ownership::Owned, zeEventDestroy { hEvent }));
            self.pools
                .drain(..)
                .for_each(|hEventPool| driver.destroy(Ownership::Owned, zeEventPoolDestroy { hEventPool }));
        }
    }
}

/// A native event.
pub struct Mark {
    context: Arc<Shared>,
    pub handle: Handle,
    /// `None` for one of the context's own.
    imported: Option<Ownership>,
}

impl Mark {
    pub fn new(context: &Arc<Shared>) -> Result<Arc<Mark>> {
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
        unsafe { self.context.driver.call(zeEventHostSynchronize { hEvent: self.handle, timeout: u64::MAX }) }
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
    pub fn imported(context: &Arc<Shared>, handle: Handle, ownership: Ownership) -> Event {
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
