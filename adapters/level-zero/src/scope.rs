//! A native context, which every object made in it holds.

use crate::device::Device;
use crate::driver::{Driver, pointer};
use crate::pool::Events;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{Ownership, Result, UsmKind};
use parking_lot::Mutex;

pub struct Scope {
    pub driver: Driver,
    pub handle: Handle,
    pub devices: Vec<Device>,
    pub events: Mutex<Events>,
    pub ownership: Ownership,
}

impl Scope {
    pub fn allocate(&self, kind: UsmKind, hDevice: Handle, size: usize, alignment: usize) -> Result<usize> {
        let (driver, hContext) = (self.driver, self.handle);
        let (mut on_device, mut on_host) =
            (ze_device_mem_alloc_desc_t::zeroed(), ze_host_mem_alloc_desc_t::zeroed());
        (on_device.stype, on_host.stype) =
            (ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        // SAFETY: the descriptions outlive the call.
        let address = unsafe {
            let (device_desc, host_desc) = (Ptr::new(&on_device), Ptr::new(&on_host));
            match kind {
                UsmKind::Device => driver.get(|pptr| zeMemAllocDevice {
                    hContext,
                    device_desc,
                    size,
                    alignment,
                    hDevice,
                    pptr,
                }),
                UsmKind::Shared => driver.get(|pptr| zeMemAllocShared {
                    hContext,
                    device_desc,
                    host_desc,
                    size,
                    alignment,
                    hDevice,
                    pptr,
                }),
                UsmKind::Host => {
                    driver.get(|pptr| zeMemAllocHost { hContext, host_desc, size, alignment, pptr })
                }
            }
        };
        address.map(Ptr::address)
    }

    /// The start and the size of the allocation that has `address`.
    pub fn range(&self, address: usize) -> Result<(usize, usize)> {
        let (hContext, ptr, mut size) = (self.handle, pointer(address), 0);
        // SAFETY: both outputs outlive the call.
        let start = unsafe {
            self.driver.get(|pBase| zeMemGetAddressRange {
                hContext,
                ptr,
                pBase,
                pSize: Ptr::new(&raw mut size),
            })
        }?;
        Ok((start.address(), size))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.events.get_mut().destroy(self.driver);
        // SAFETY: everything that was made in the context has been dropped.
        unsafe { self.driver.destroy(self.ownership, zeContextDestroy { hContext: self.handle }) }
    }
}
