//! Contexts.

use super::Device;
use super::call::{Reference, call, native_properties, output, ptr};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Ownership, Result};
use std::sync::Arc;

/// The owner of memory, programs and queues on one device. Those keep it alive.
#[derive(Clone)]
pub struct Context(Arc<(Reference, Device)>);

impl Context {
    /// A new context.
    pub fn new(device: &Device) -> Result<Context> {
        let handle = device.handle();
        // SAFETY: the list of one device outlives the call.
        let reference = Reference::create(ur::id::urContextRelease, |phContext| unsafe {
            call!(urContextCreate {
                DeviceCount: 1,
                phDevices: ptr(&handle),
                pProperties: Ptr::NULL,
                phContext
            })
        })?;
        Ok(Context(Arc::new((reference, device.clone()))))
    }

    /// The context of a native handle.
    ///
    /// # Safety
    /// `native` must be a live context of `device`, and stay so as [`Ownership`] says.
    pub unsafe fn import(device: &Device, native: usize, ownership: Ownership) -> Result<Context> {
        let (handle, properties) =
            (device.handle(), native_properties(ur::UR_STRUCTURE_TYPE_CONTEXT_NATIVE_PROPERTIES, ownership));
        // SAFETY: the caller's promise.
        let reference = Reference::create(ur::id::urContextRelease, |phContext| unsafe {
            call!(urContextCreateWithNativeHandle {
                hNativeContext: native,
                hAdapter: device.runtime.handle(),
                numDevices: 1,
                phDevices: ptr(&handle),
                pProperties: ptr(&properties),
                phContext,
            })
        })?;
        Ok(Context(Arc::new((reference, device.clone()))))
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.0.1
    }

    /// Its UR handle.
    pub fn handle(&self) -> Handle {
        self.0.0.handle
    }

    /// Its native handle, which it keeps.
    pub fn native(&self) -> Result<usize> {
        // SAFETY: the place is valid.
        output(|phNativeContext| unsafe {
            call!(urContextGetNativeHandle { hContext: self.handle(), phNativeContext })
        })
    }

    /// Makes an object of this context, which `release` gives back.
    #[inline(always)]
    pub(crate) fn child(
        &self,
        release: offtrace_api::FunctionId,
        create: impl FnOnce(Ptr<Handle>) -> Result<()>,
    ) -> Result<Arc<Child>> {
        Ok(Arc::new(Child { reference: Reference::create(release, create)?, context: self.clone() }))
    }
}

/// An object that is released before its context.
pub struct Child {
    pub reference: Reference,
    pub context: Context,
}
