//! The adapter and its one platform, which has every GPU.

use crate::context::Context;
use crate::device::{self, Device, Gpu};
use crate::driver::Driver;
use crate::scope::{self, Scope, Scopes};
use offtrace_api::{Handle, cuda};
use offtrace_hal::{self as hal, Backend, Error, Object, Ownership, PlatformProperties, Result, ur};

pub struct Adapter(pub &'static Driver);

impl hal::Adapter for Adapter {
    fn backend(&self) -> Backend {
        self.0.vendor().backend
    }

    fn platforms(&self) -> Result<Vec<Box<dyn hal::Platform>>> {
        let driver = self.0;
        if !driver.start()? {
            return Ok(Vec::new());
        }
        // SAFETY: the call takes only its output.
        let count = unsafe { driver.get(|out| cuda::cuDeviceGetCount { count: out }) }?;
        let devices = (0..count).map(|ordinal| Device::at(driver, ordinal)).collect::<Result<Vec<_>>>()?;
        let Some(first) = devices.first() else { return Ok(Vec::new()) };
        let properties = PlatformProperties {
            name: driver.vendor().platform.into(),
            vendor: first.properties.vendor.clone(),
            version: first.properties.driver_version.clone(),
            extensions: String::new(),
        };
        Ok(vec![Box::new(Platform { driver, devices, properties })])
    }
}

struct Platform {
    driver: &'static Driver,
    devices: Vec<Device>,
    properties: PlatformProperties,
}

impl Object for Platform {
    /// CUDA has no platform handle, so the platform's handle is that of its first device.
    fn native(&self) -> Result<usize> {
        Ok(self.devices.first().map_or(0, |device| device.handle as usize))
    }
}

impl hal::Platform for Platform {
    fn properties(&self) -> &PlatformProperties {
        &self.properties
    }

    fn devices(&self) -> Result<Vec<Box<dyn hal::Device>>> {
        Ok(self.devices.iter().map(|device| Box::new(Gpu(device.clone())) as _).collect())
    }

    fn create_context(&self, devices: &[&dyn hal::Device]) -> Result<Box<dyn hal::Context>> {
        let devices = devices.iter().map(|&device| device::of(device).cloned()).collect::<Result<_>>()?;
        Ok(Box::new(Context::new(Scopes::primary(devices)?)))
    }

    unsafe fn import_context(
        &self,
        native: usize,
        devices: &[&dyn hal::Device],
        ownership: Ownership,
    ) -> Result<Box<dyn hal::Context>> {
        self.driver.require_cuda("native contexts")?;
        let [device] = *devices else {
            let message = format!("a native context has one device, not {}", devices.len());
            return Err(Error::explained(ur::UR_RESULT_ERROR_INVALID_VALUE, message));
        };
        let scope = Scope::imported(Handle(native), device::of(device)?.clone(), ownership);
        Ok(Box::new(Context::new(Scopes::only(scope))))
    }

    unsafe fn devices_of_context(&self, native: usize) -> Result<Vec<usize>> {
        let driver = self.driver;
        driver.require_cuda("native contexts")?;
        // SAFETY: the caller promises a live context.
        let device = unsafe {
            scope::within(driver, Handle(native), || driver.get(|out| cuda::cuCtxGetDevice { device: out }))
        }?;
        Ok(vec![device as usize])
    }
}
