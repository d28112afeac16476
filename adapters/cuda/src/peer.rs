//! One GPU's access to another's memory.

use crate::device::Device;
use crate::scope::Scope;
use offtrace_api::cuda::*;
use offtrace_hal::{Error, Result, ur};
use parking_lot::Mutex;

/// The primary contexts of each pair with access, which must last as long as the access is to.
static ENABLED: Mutex<Vec<[Scope; 2]>> = Mutex::new(Vec::new());

pub fn has_atomics(device: &Device, peer: &Device) -> Result<bool> {
    let attrib = CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    let question = |out| cuDeviceGetP2PAttribute {
        value: out,
        attrib,
        srcDevice: device.handle,
        dstDevice: peer.handle,
    };
    // SAFETY: the call takes only numbers and its output.
    unsafe { device.driver.get(question) }.map(|has| has != 0)
}

pub fn enable(device: &Device, peer: &Device) -> Result<()> {
    let pair = [Scope::primary(device.clone())?, Scope::primary(peer.clone())?];
    // SAFETY: both contexts are alive.
    unsafe { pair[0].call(cuCtxEnablePeerAccess { peerContext: pair[1].handle, Flags: 0 }) }?;
    ENABLED.lock().push(pair);
    Ok(())
}

pub fn disable(device: &Device, peer: &Device) -> Result<()> {
    let is_of = |scope: &Scope, device: &Device| {
        std::ptr::eq(scope.driver(), device.driver) && scope.device.handle == device.handle
    };
    let pair = ENABLED.lock().extract_if(.., |[from, to]| is_of(from, device) && is_of(to, peer)).next();
    let [from, to] = pair.ok_or_else(|| {
        let message = format!("device {} has not been given access to device {}", device.handle, peer.handle);
        Error::new(ur::UR_RESULT_ERROR_INVALID_OPERATION, message)
    })?;
    // SAFETY: both contexts are alive.
    unsafe { from.call(cuCtxDisablePeerAccess { peerContext: to.handle }) }
}
