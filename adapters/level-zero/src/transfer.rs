//! Copies and fills. The addresses of each must stay valid until its command has ended.

use crate::appender::Appender;
use crate::driver::pointer;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{Memory, Place, Result};
use std::sync::Arc;

/// A pattern that the driver can't fill with is copied, from about this many bytes of it.
const TILE_BYTES: usize = 1 << 20;

/// A copy's target, its source and its bytes.
type Run = (usize, usize, usize);

/// The address that `place`'s offsets count from.
fn base(appender: &mut Appender, place: Place) -> Result<usize> {
    match place.memory {
        Memory::Buffer(buffer) => appender.hold(buffer).map(|buffer| buffer.address()),
        Memory::Pointer(address) => Ok(address),
    }
}

pub unsafe fn runs(appender: &mut Appender, runs: &[Run]) -> Result<()> {
    let (hCommandList, (numWaitEvents, phWaitEvents)) = (appender.list, appender.wait_list());
    let hSignalEvent = if runs.len() == 1 { appender.signal } else { Handle::NULL };
    for &(to, from, size) in runs {
        let (dstptr, srcptr) = (pointer(to), pointer(from));
        // SAFETY: the caller's promise.
        unsafe {
            appender.driver.call(zeCommandListAppendMemoryCopy {
                hCommandList,
                dstptr,
                srcptr,
                size,
                hSignalEvent,
                numWaitEvents,
                phWaitEvents,
            })
        }?;
    }
    if runs.len() == 1 {
        return Ok(());
    }
    appender.waits.clear();
    appender.barrier()
}

pub unsafe fn copy(appender: &mut Appender, from: Place, to: Place, extent: [usize; 3]) -> Result<()> {
    let (source, target) = (base(appender, from)?, base(appender, to)?);
    let sizes =
        [extent[0], extent[1], extent[2], to.row_pitch, to.slice_pitch, from.row_pitch, from.slice_pitch];
    // SAFETY: the caller's promise; the region outlives the call.
    unsafe {
        if from.is_packed(extent) && to.is_packed(extent) {
            return runs(appender, &[(target + to.offset, source + from.offset, extent.iter().product())]);
        }
        if sizes.iter().any(|&size| u32::try_from(size).is_err()) {
            let rows = to
                .rows(extent)
                .zip(from.rows(extent))
                .map(|(to, from)| (target + to, source + from, extent[0]));
            return runs(appender, &Vec::from_iter(rows));
        }
        let [width, height, depth, dstPitch, dstSlicePitch, srcPitch, srcSlicePitch] =
            sizes.map(|size| size as u32);
        let (region, (numWaitEvents, phWaitEvents)) =
            (ze_copy_region_t { width, height, depth, ..ze_copy_region_t::zeroed() }, appender.wait_list());
        appender.driver.call(zeCommandListAppendMemoryCopyRegion {
            hCommandList: appender.list,
            dstptr: pointer(target + to.offset),
            dstRegion: Ptr::new(&region),
            dstPitch,
            dstSlicePitch,
            srcptr: pointer(source + from.offset),
            srcRegion: Ptr::new(&region),
            srcPitch,
            srcSlicePitch,
            hSignalEvent: appender.signal,
            numWaitEvents,
            phWaitEvents,
        })
    }
}

pub unsafe fn fill(appender: &mut Appender, to: Place, extent: [usize; 3], pattern: &[u8]) -> Result<()> {
    let (target, size, pattern_size) = (base(appender, to)?, extent.iter().product::<usize>(), pattern.len());
    let extent = if to.is_packed(extent) { [size, 1, 1] } else { extent };
    let is_native = pattern_size.is_power_of_two() && pattern_size <= appender.device.max_pattern;
    if extent[0] == size && is_native && (target + to.offset).is_multiple_of(pattern_size) {
        let (hCommandList, hSignalEvent, (numWaitEvents, phWaitEvents)) =
            (appender.list, appender.signal, appender.wait_list());
        let (ptr, pattern) = (pointer(target + to.offset), pointer(pattern.as_ptr().expose_provenance()));
        let fill = zeCommandListAppendMemoryFill {
            hCommandList,
            ptr,
            pattern,
            pattern_size,
            size,
            hSignalEvent,
            numWaitEvents,
            phWaitEvents,
        };
        // SAFETY: the caller's promise; the driver copies the pattern.
        return unsafe { appender.driver.call(fill) };
    }
    // The pattern runs on from the end of one row to the start of the next.
    let step = extent[0].min(TILE_BYTES);
    let tile = Arc::new(pattern.repeat(step.div_ceil(pattern_size) + 1));
    let source = tile.as_ptr().expose_provenance();
    let of_row = |(index, row): (usize, usize)| {
        let run = move |at: usize| {
            (target + row + at, source + (index * extent[0] + at) % pattern_size, step.min(extent[0] - at))
        };
        (0..extent[0]).step_by(step).map(run)
    };
    appender.held.push(tile);
    // SAFETY: the caller's promise, and the command holds the tile.
    unsafe { runs(appender, &Vec::from_iter(to.rows(extent).enumerate().flat_map(of_row))) }
}
