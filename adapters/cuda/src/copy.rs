//! Copies. Host and devices share one address space, so the driver finds their direction, between GPUs too.

use crate::driver::Driver;
use crate::place::address;
use offtrace_api::cuda::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{Place, Result};

/// Copies from the first address to the second. Both must stay valid until the live stream has run the copy.
pub unsafe fn of_bytes(driver: &Driver, [src, dst]: [u64; 2], size: usize, stream: Handle) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { driver.call(cuMemcpyAsync { dst, src, ByteCount: size, hStream: stream }) }
}

/// The same for a box.
pub unsafe fn of_box(
    driver: &Driver,
    [from, to]: [Place; 2],
    extent: [usize; 3],
    stream: Handle,
) -> Result<()> {
    let ([width, height, depth], source, destination) = (extent, address(from)?, address(to)?);
    if from.is_packed(extent) && to.is_packed(extent) {
        // SAFETY: the caller's promise.
        return unsafe { of_bytes(driver, [source, destination], width * height * depth, stream) };
    }
    // The driver gives a slice pitch in whole rows. With any other pitch, each slice is its own copy.
    let whole = [from, to].iter().all(|place| place.slice_pitch.is_multiple_of(place.row_pitch));
    let slices = if whole { depth } else { 1 };
    (0..depth).step_by(slices).try_for_each(|z| {
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcDevice: source + (z * from.slice_pitch) as u64,
            srcPitch: from.row_pitch,
            srcHeight: (from.slice_pitch / from.row_pitch).max(height),
            dstMemoryType: CU_MEMORYTYPE_UNIFIED,
            dstDevice: destination + (z * to.slice_pitch) as u64,
            dstPitch: to.row_pitch,
            dstHeight: (to.slice_pitch / to.row_pitch).max(height),
            WidthInBytes: width,
            Height: height,
            Depth: slices,
            ..CUDA_MEMCPY3D::zeroed()
        };
        // SAFETY: the caller's promise; the description outlives the call.
        unsafe { driver.call(cuMemcpy3DAsync_v2 { pCopy: Ptr::new(&copy), hStream: stream }) }
    })
}
