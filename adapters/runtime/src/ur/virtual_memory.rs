//! Virtual memory, and the physical memory that is mapped into it.

use super::answer::{answer, required};
use super::context::Context;
use super::handles::{Handled, Id, find, find_optional, handled, publish};
use super::hardware::Device;
use offtrace_api::ur;
use offtrace_hal::{self as hal, Error, Info, Result};
use std::sync::Arc;

pub struct Physical {
    id: Id,
    hal: Box<dyn hal::Physical>,
    size: usize,
    device: Arc<Device>,
    context: Arc<Context>,
}
handled!(Physical, "physical memory", ur::UR_RESULT_ERROR_INVALID_ARGUMENT);

pub fn get_granularity(args: ur::urVirtualMemGranularityGetInfo) -> Result<()> {
    let (context, device) = (find::<Context>(args.hContext)?, find_optional::<Device>(args.hDevice)?);
    let memory = context.hal.virtual_memory()?;
    // With no device the answer must suit all of them. Granularities are powers of two.
    let mut largest = 0;
    for device in device.as_ref().map_or(&*context.devices, std::slice::from_ref) {
        largest = largest.max(memory.granularity(&*device.hal, args.propName)?);
    }
    answer(&Info::of(largest), args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn reserve(args: ur::urVirtualMemReserve) -> Result<()> {
    let (out, context) = (required(args.ppStart, "ppStart")?, find::<Context>(args.hContext)?);
    let memory = context.hal.virtual_memory()?;
    let start = memory.reserve(args.pStart.address(), args.size)?;
    if let Some(error) = hal::take_deferred() {
        hal::defer(memory.unreserve(start, args.size));
        return Err(error);
    }
    out.cast::<usize>().write(start);
    Ok(())
}

pub fn unreserve(args: ur::urVirtualMemFree) -> Result<()> {
    let start = required(args.pStart, "pStart")?.address();
    find::<Context>(args.hContext)?.hal.virtual_memory()?.unreserve(start, args.size)
}

pub fn map(args: ur::urVirtualMemMap) -> Result<()> {
    let (context, physical) = (find::<Context>(args.hContext)?, find::<Physical>(args.hPhysicalMem)?);
    let start = required(args.pStart, "pStart")?.address();
    context.hal.virtual_memory()?.map(start, args.size, &*physical.hal, args.offset, args.flags)
}

pub fn unmap(args: ur::urVirtualMemUnmap) -> Result<()> {
    let (context, start) = (find::<Context>(args.hContext)?, required(args.pStart, "pStart")?.address());
    // SAFETY: UR requires that the range's commands have ended.
    unsafe { context.hal.virtual_memory()?.unmap(start, args.size) }
}

pub fn set_access(args: ur::urVirtualMemSetAccess) -> Result<()> {
    let start = required(args.pStart, "pStart")?.address();
    find::<Context>(args.hContext)?.hal.virtual_memory()?.set_access(start, args.size, args.flags)
}

pub fn get_info(args: ur::urVirtualMemGetInfo) -> Result<()> {
    let (context, start) = (find::<Context>(args.hContext)?, required(args.pStart, "pStart")?.address());
    let memory = context.hal.virtual_memory()?;
    if args.propName != ur::UR_VIRTUAL_MEM_INFO_ACCESS_MODE {
        return Err(Error::unknown_query(args.propName));
    }
    answer(&Info::of(memory.access(start)?), args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn create_physical(args: ur::urPhysicalMemCreate) -> Result<()> {
    let out = required(args.phPhysicalMem, "phPhysicalMem")?;
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    let memory = context.hal.virtual_memory()?;
    let (size, unit) =
        (args.size, memory.granularity(&*device.hal, ur::UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM)?);
    if size == 0 || !size.is_multiple_of(unit) {
        let message = format!("{size} bytes are not a multiple of the granularity, {unit}");
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, message));
    }
    let hal = memory.create_physical(&*device.hal, size)?;
    publish(out, Physical { id: Id::new(), hal, size, device, context })
}

pub fn get_physical_info(args: ur::urPhysicalMemGetInfo) -> Result<()> {
    let physical = find::<Physical>(args.hPhysicalMem)?;
    let info = match args.propName {
        ur::UR_PHYSICAL_MEM_INFO_CONTEXT => Info::of(physical.context.handle()),
        ur::UR_PHYSICAL_MEM_INFO_DEVICE => Info::of(physical.device.handle()),
        ur::UR_PHYSICAL_MEM_INFO_SIZE => Info::of(physical.size),
        ur::UR_PHYSICAL_MEM_INFO_REFERENCE_COUNT => Info::of(physical.count()),
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}
