//! The native events of a context.

use crate::driver::Driver;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{Ownership, Result};

const POOL_SIZE: usize = 256;

/// A context's native events.
#[derive(Default)]
pub struct Events {
    pools: Vec<Handle>,
    made: usize,
    pub spare: Vec<Handle>,
}

impl Events {
    pub fn take(&mut self, driver: Driver, hContext: Handle) -> Result<Handle> {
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

    /// Destroys the events and their pools. No command holds an event any more, so `spare` lists them all.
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
