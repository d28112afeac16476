//! The calls that layers make for themselves. None of them changes the thread's last error.

use crate::last_error::aside;
use crate::runtime::RUNTIME;
use offtrace_api::{Api, Handle, Ptr, Status, Word, hip};
use offtrace_core::query::poll;
use parking_lot::Mutex;
use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::time::Duration;

/// The handle of the stream that synchronises with a device's blocking streams.
pub const LEGACY_STREAM: Handle = Handle(1);
/// The handle of the calling thread's own default stream.
pub const PER_THREAD_STREAM: Handle = Handle(2);

/// Our own non-blocking stream on each device.
static STREAMS: Mutex<Vec<(i32, Handle)>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT_DEVICE: Cell<Option<i32>> = const { Cell::new(None) };
}

fn pointer(address: u64) -> Ptr<c_void> {
    // SAFETY: the address only goes to the runtime, which checks it.
    unsafe { Ptr::new(std::ptr::with_exposed_provenance(address as usize)) }
}

/// The runtime's words for `status`, if it has any beyond the status's name.
pub(crate) fn description(status: Status) -> Option<String> {
    let name = Api::Hip.statuses().name(status.0.into())?;
    // SAFETY: the runtime gives a static C string for any status that it knows.
    let text = unsafe { RUNTIME.call(hip::hipGetErrorString { hipError: status })?.trusted() }.text();
    text.filter(|text| text != name)
}

/// The calling thread's device.
pub fn current_device() -> Option<i32> {
    // SAFETY: the call takes only its output.
    let ask = || aside(|| unsafe { RUNTIME.get(|out| hip::hipGetDevice { deviceId: out }) }).ok();
    CURRENT_DEVICE.set(CURRENT_DEVICE.get().or_else(ask));
    CURRENT_DEVICE.get()
}

pub(crate) fn forget_current_device() {
    CURRENT_DEVICE.set(None);
}

/// The device that a reset with these arguments acts on: its one argument, or else the calling thread's device.
pub(crate) fn device_of_reset(arguments: &[Word]) -> Option<i32> {
    arguments.first().map_or_else(current_device, |&device| Some(device as i32))
}

/// Forgets our stream on the device that a reset with these arguments has acted on. The reset has destroyed the stream.
pub(crate) fn forget_streams(arguments: &[Word]) {
    let reset = device_of_reset(arguments);
    STREAMS.lock().retain(|(device, _)| Some(*device) != reset);
}

/// A property of the calling thread's device.
pub fn device_attribute(attr: hip::hipDeviceAttribute_t) -> Option<u32> {
    let device = current_device()?;
    // SAFETY: the call takes only numbers and its output.
    let value = aside(|| unsafe {
        RUNTIME.get(|out| hip::hipDeviceGetAttribute { pi: out, attr, deviceId: device })
    });
    value.ok().map(|value| value as u32)
}

/// The addresses of the allocation that has `address`; `None` if the runtime knows no such allocation.
pub fn range(address: u64) -> Option<Range<u64>> {
    let mut size = 0;
    // SAFETY: both outputs outlive the call.
    let start = aside(|| unsafe {
        let psize = Ptr::new(&raw mut size);
        RUNTIME.get(|out: Ptr<u64>| hip::hipMemGetAddressRange {
            pbase: out.cast(),
            psize,
            dptr: pointer(address),
        })
    });
    start.ok().map(|start| start..start + size as u64)
}

/// Waits for the commands of the calling thread's device.
pub fn synchronize() -> Result<(), Status> {
    // SAFETY: the call has no argument.
    aside(|| unsafe { RUNTIME.try_call(hip::hipDeviceSynchronize {}) })
}

/// Waits until the live `stream` is idle. Returns false if that takes longer than `patience`.
pub fn drain(stream: Handle, patience: Duration) -> Result<bool, Status> {
    // SAFETY: the call takes only the stream.
    let is_idle = || match unsafe { RUNTIME.try_call(hip::hipStreamQuery { stream }) } {
        Err(hip::hipErrorNotReady) => Ok(false),
        other => other.map(|()| true),
    };
    aside(|| poll::until(patience, is_idle))
}

/// Sets `size` bytes of device memory to `byte`, without waiting for the program's commands.
pub fn fill(device: i32, address: u64, size: usize, byte: u8) -> Result<(), Status> {
    let (dst, value) = (pointer(address), byte.into());
    // SAFETY: the runtime checks the range.
    on_own_stream(device, |stream| unsafe {
        RUNTIME.try_call(hip::hipMemsetAsync { dst, value, sizeBytes: size, stream })
    })
}

/// Reads `size` bytes of device memory, without waiting for the program's commands.
pub fn download(device: i32, address: u64, size: usize) -> Result<Vec<u8>, Status> {
    let mut bytes = vec![0u8; size];
    // SAFETY: the runtime checks the source, and the copy has ended before `bytes` is used.
    on_own_stream(device, |stream| unsafe {
        let (dst, src) = (Ptr::new(bytes.as_mut_ptr()).cast(), pointer(address));
        RUNTIME.try_call(hip::hipMemcpyAsync {
            dst,
            src,
            sizeBytes: size,
            kind: hip::hipMemcpyDefault,
            stream,
        })
    })?;
    Ok(bytes)
}

/// Has `submit` give a command to our stream on `device`, and waits for that command.
fn on_own_stream(device: i32, submit: impl FnOnce(Handle) -> Result<(), Status>) -> Result<(), Status> {
    let current = current_device().ok_or(hip::hipErrorInvalidDevice)?;
    let known = STREAMS.lock().iter().find(|(own, _)| *own == device).map(|&(_, stream)| stream);
    // SAFETY: the calls take only numbers, our stream and their outputs.
    aside(|| unsafe {
        RUNTIME.try_call(hip::hipSetDevice { deviceId: device })?;
        let make = || {
            RUNTIME
                .get(|out| hip::hipStreamCreateWithFlags { stream: out, flags: hip::hipStreamNonBlocking })
                .inspect(|&stream| STREAMS.lock().push((device, stream)))
        };
        let run =
            |stream| submit(stream).and_then(|()| RUNTIME.try_call(hip::hipStreamSynchronize { stream }));
        known
            .map_or_else(make, Ok)
            .and_then(run)
            .and(RUNTIME.try_call(hip::hipSetDevice { deviceId: current }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_of_another_device_leaves_the_current_devices_stream() {
        CURRENT_DEVICE.set(Some(0));
        STREAMS.lock().extend([(0, Handle(10)), (1, Handle(11))]);
        forget_streams(&[1]);
        assert_eq!(*STREAMS.lock(), [(0, Handle(10))]);
        forget_streams(&[]);
        assert!(STREAMS.lock().is_empty());
    }
}
