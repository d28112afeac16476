//! Contexts.

use super::adapter::Adapter;
use super::answer::{answer, ownership, required};
use super::handles::{Handled, Id, find, find_all, handled, publish};
use super::hardware::{Device, Platform, device_handles, hal_devices};
use super::pool_state::{DevicePools, Pool};
use offtrace_api::{Callback, Ptr, ur};
use offtrace_hal::{self as hal, Allocation, Backend, Error, Info, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

/// An allocation that the runtime made.
#[derive(Clone)]
pub struct Known {
    pub allocation: Allocation,
    pub device: Option<Arc<Device>>,
    pub pool: Weak<Pool>,
}

pub struct Context {
    id: Id,
    /// The pools of its devices. They come before `hal`, which must outlive them.
    pub pools: Mutex<Vec<DevicePools>>,
    pub hal: Box<dyn hal::Context>,
    /// Never empty.
    pub devices: Vec<Arc<Device>>,
    /// By base address.
    pub allocations: Mutex<BTreeMap<usize, Known>>,
    /// Whether the program has the native context too, so that allocations may outlive this object.
    is_shared: AtomicBool,
    deleters: Mutex<Vec<(Callback, Ptr<c_void>)>>,
}
handled!(Context, "context", ur::UR_RESULT_ERROR_INVALID_CONTEXT);

impl Context {
    fn new(hal: Box<dyn hal::Context>, devices: Vec<Arc<Device>>, is_shared: bool) -> Context {
        let (pools, allocations, deleters) = Default::default();
        Context { id: Id::new(), pools, hal, devices, allocations, is_shared: is_shared.into(), deleters }
    }

    pub fn platform(&self) -> &Arc<Platform> {
        &self.devices[0].platform
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for (deleter, data) in self.deleters.get_mut().drain(..) {
            // SAFETY: the program gave a `ur_context_extended_deleter_t`, which is not null, for this data.
            unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(Ptr<c_void>)>(deleter.0)(data) };
        }
        if !*self.is_shared.get_mut() {
            for Known { allocation, .. } in self.allocations.get_mut().values() {
                // SAFETY: the allocation is live, and nothing can use it without the context.
                hal::defer(unsafe { self.hal.free(allocation) });
            }
        }
    }
}

/// The one platform of a context's devices.
fn platform_of(devices: &[Arc<Device>]) -> Result<Arc<Platform>> {
    let none = || Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, "a context needs a device");
    let platform = &devices.first().ok_or_else(none)?.platform;
    if devices.iter().any(|device| !Arc::ptr_eq(&device.platform, platform)) {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_DEVICE, "the devices are of different platforms"));
    }
    Ok(platform.clone())
}

pub fn create(args: ur::urContextCreate) -> Result<()> {
    let out = required(args.phContext, "phContext")?;
    let devices = find_all::<Device>(args.phDevices, args.DeviceCount)?;
    let hal = platform_of(&devices)?.hal.create_context(&hal_devices(&devices))?;
    publish(out, Context::new(hal, devices, false))
}

pub fn get_info(args: ur::urContextGetInfo) -> Result<()> {
    let context = find::<Context>(args.hContext)?;
    let info = match args.propName {
        ur::UR_CONTEXT_INFO_NUM_DEVICES => Info::of(context.devices.len() as u32),
        ur::UR_CONTEXT_INFO_DEVICES => Info::list(&device_handles(&context.devices)),
        ur::UR_CONTEXT_INFO_REFERENCE_COUNT => Info::of(context.count()),
        ur::UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT => Info::flag(true),
        // The function works, but SYCL would give it a width and a pitch in elements, where UR has bytes.
        ur::UR_CONTEXT_INFO_USM_FILL2D_SUPPORT => Info::flag(false),
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn set_deleter(args: ur::urContextSetExtendedDeleter) -> Result<()> {
    if args.pfnDeleter.is_null() {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_NULL_POINTER, "pfnDeleter is null"));
    }
    find::<Context>(args.hContext)?.deleters.lock().push((args.pfnDeleter, args.pUserData));
    Ok(())
}

pub fn get_native(args: ur::urContextGetNativeHandle) -> Result<()> {
    let context = find::<Context>(args.hContext)?;
    required(args.phNativeContext, "phNativeContext")?.write(context.hal.native()?);
    context.is_shared.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn import(args: ur::urContextCreateWithNativeHandle) -> Result<()> {
    let (out, native) = (required(args.phContext, "phContext")?, args.hNativeContext);
    let mut devices = find_all::<Device>(args.phDevices, args.numDevices)?;
    if devices.is_empty() {
        // SYCL omits the devices only when it imports an OpenCL context.
        let platforms = find::<Adapter>(args.hAdapter)?.platforms()?;
        for platform in platforms.iter().filter(|platform| platform.backend == Backend::OpenCl) {
            // SAFETY: UR requires a live native context.
            for device in unsafe { platform.hal.devices_of_context(native) }? {
                devices.push(Device::named_by_driver(platform, device)?);
            }
        }
    }
    let (platform, ownership) = (platform_of(&devices)?, ownership(args.pProperties));
    // SAFETY: UR requires a live native context of these devices.
    let hal = unsafe { platform.hal.import_context(native, &hal_devices(&devices), ownership) }?;
    publish(out, Context::new(hal, devices, true))
}
