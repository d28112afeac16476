//! The adapter, and its platforms: one for each driver.

use crate::context::Context;
use crate::device::{self, Device};
use crate::driver::Driver;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Backend, Object, Ownership, PlatformProperties, Result};

pub struct Adapter;

impl hal::Adapter for Adapter {
    fn backend(&self) -> Backend {
        crate::BACKEND
    }

    fn platforms(&self) -> Result<Vec<Box<dyn hal::Platform>>> {
        let loader = Driver(Handle::NULL);
        // SAFETY: the calls take only flags and their outputs.
        let drivers = unsafe {
            if !loader
                .succeeds_unless(ZE_RESULT_ERROR_UNINITIALIZED, zeInit { flags: ZE_INIT_FLAG_GPU_ONLY })?
            {
                return Ok(Vec::new());
            }
            loader.list(Handle::NULL, |pCount, phDrivers| zeDriverGet { pCount, phDrivers })?
        };
        let platform = |hDriver| {
            // SAFETY: the driver is alive.
            let version =
                unsafe { Driver(hDriver).get(|version| zeDriverGetApiVersion { hDriver, version }) }?;
            let (name, vendor) = ("offtrace over Level-Zero".into(), "Intel(R) Corporation".into());
            let properties = PlatformProperties {
                name,
                vendor,
                version: format!("{}.{}", version >> 16, version & 0xffff),
                ..Default::default()
            };
            Ok(Box::new(Platform { driver: Driver(hDriver), properties }) as _)
        };
        drivers.into_iter().map(platform).collect()
    }
}

struct Platform {
    driver: Driver,
    properties: PlatformProperties,
}

impl Object for Platform {
    fn native(&self) -> Result<usize> {
        Ok(self.driver.0.0)
    }
}

impl hal::Platform for Platform {
    fn properties(&self) -> &PlatformProperties {
        &self.properties
    }

    fn devices(&self) -> Result<Vec<Box<dyn hal::Device>>> {
        let (driver, hDriver) = (self.driver, self.driver.0);
        // SAFETY: the driver is alive.
        let handles = unsafe {
            driver.list(Handle::NULL, |pCount, phDevices| zeDeviceGet { hDriver, pCount, phDevices })
        }?;
        handles
            .into_iter()
            .map(|handle| Ok(Box::new(Device::new(driver, handle, &self.properties.version)?) as _))
            .collect()
    }

    fn create_context(&self, devices: &[&dyn hal::Device]) -> Result<Box<dyn hal::Context>> {
        let description =
            ze_context_desc_t { stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..ze_context_desc_t::zeroed() };
        let devices = devices.iter().map(|&device| device::of(device).cloned()).collect::<Result<_>>()?;
        // SAFETY: the description outlives the call.
        let handle = unsafe {
            self.driver.get(|phContext| zeContextCreate {
                hDriver: self.driver.0,
                desc: Ptr::new(&description),
                phContext,
            })
        }?;
        Ok(Box::new(Context::new(self.driver, handle, devices, Ownership::Owned)))
    }

    unsafe fn import_context(
        &self,
        native: usize,
        devices: &[&dyn hal::Device],
        ownership: Ownership,
    ) -> Result<Box<dyn hal::Context>> {
        let devices = devices.iter().map(|&device| device::of(device).cloned()).collect::<Result<_>>()?;
        Ok(Box::new(Context::new(self.driver, Handle(native), devices, ownership)))
    }
}
