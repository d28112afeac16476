//! Unified shared memory. A context remembers its allocations, so pointer queries need no driver.

use super::answer::{answer, required};
use super::context::{Context, Known};
use super::handles::{Handled, find, find_optional};
use super::hardware::Device;
use super::pool_state::Pool;
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Allocation, Command, Error, Info, Memory, Place, Result, Submission, UsmKind};
use offtrace_hal::{defer, take_deferred};
use std::ffi::c_void;
use std::sync::{Arc, Weak};

/// A row of pitched memory starts at a multiple of this, which suits every device's transactions.
const PITCH_ALIGNMENT: usize = 128;
/// Pitched memory starts at a multiple of this, so that an image can lie in it.
const IMAGE_ALIGNMENT: usize = 512;

pub struct Request {
    pub kind: UsmKind,
    pub device: Option<Arc<Device>>,
    pub pool: Option<Arc<Pool>>,
    pub size: usize,
    pub align: usize,
}

/// Allocates, or reuses a free block of the pool. Returns the address.
pub fn obtain(context: &Context, Request { kind, device, pool, size, align }: Request) -> Result<usize> {
    if align != 0 && !align.is_power_of_two() {
        let message = format!("the alignment {align} is not a power of two");
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, message));
    }
    if size == 0 {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_USM_SIZE, "the size is zero"));
    }
    let hal_device = device.as_ref().map(|device| &*device.hal);
    let native_device = hal_device.and_then(|device| device.native().ok());
    if let Some(pool) = &pool {
        let mut books = pool.books.lock();
        if let Some(block) = books.reuse(kind, native_device, size, align) {
            return Ok(block.base);
        }
        if pool.limit != 0
            && books.size(ur::UR_USM_POOL_INFO_USED_CURRENT_EXP)?.saturating_add(size) > pool.limit
        {
            let message = format!("{size} more bytes don't fit a pool of at most {}", pool.limit);
            return Err(Error::new(ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, message));
        }
    }
    let base = context.hal.allocate(kind, hal_device, size, align)?;
    let allocation = Allocation { base, size, kind, native_device };
    if pool.as_ref().is_some_and(|pool| pool.flags & ur::UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK != 0) {
        defer(clear(context, device.as_ref().unwrap_or(&context.devices[0]), allocation));
    }
    if let Some(error) = take_deferred() {
        // SAFETY: the allocation was just made, and the call fails, so the program never gets its address.
        defer(unsafe { context.hal.free(&allocation) });
        return Err(error);
    }
    pool.iter().for_each(|pool| pool.books.lock().lend(size));
    let pool = pool.as_ref().map_or_else(Weak::new, Arc::downgrade);
    context.allocations.lock().insert(base, Known { allocation, device, pool });
    Ok(base)
}

/// Fills a new allocation with zeros.
fn clear(context: &Context, device: &Device, Allocation { base, size, .. }: Allocation) -> Result<()> {
    let to = Place { memory: Memory::Pointer(base), offset: 0, row_pitch: size, slice_pitch: size };
    let command = Command::Fill { to, extent: [size, 1, 1], pattern: &[0] };
    let submission = Submission { command, wait: &[], blocking: true, wants_event: false };
    // SAFETY: the fill covers the allocation, and has ended when the call returns.
    unsafe { context.hal.create_queue(&*device.hal, 0)?.submit(&submission) }.map(drop)
}

/// Gives an allocation back to its pool, or else frees it.
pub fn give_back(context: &Context, base: usize) -> Result<()> {
    let known = context.allocations.lock().get(&base).map(|known| (known.allocation, known.pool.upgrade()));
    match known {
        Some((block, Some(pool)))
            if !pool.is_native_for(block.kind) && pool.books.lock().take_back(block) =>
        {
            Ok(())
        }
        _ => free_block(context, base),
    }
}

/// Gives an allocation back to the driver.
pub fn free_block(context: &Context, base: usize) -> Result<()> {
    // Remove the record before the free, since another thread can be given the same address at once.
    let known = context.allocations.lock().remove(&base);
    let allocation = match &known {
        Some(known) => known.allocation,
        None => context.hal.find_allocation(base)?.filter(|found| found.base == base).ok_or_else(|| {
            let message = format!("{base:#x} is not the start of an allocation of this context");
            Error::explained(ur::UR_RESULT_ERROR_INVALID_VALUE, message)
        })?,
    };
    // SAFETY: the allocation is live, and the program has finished with it.
    unsafe { context.hal.free(&allocation) }.inspect_err(|_| {
        context.allocations.lock().extend(known.map(|known| (base, known)));
    })
}

/// The arguments that all of the allocating functions have.
struct Call {
    context: Handle,
    device: Handle,
    desc: Ptr<ur::ur_usm_desc_t>,
    pool: Handle,
    out: Ptr<Ptr<c_void>>,
}

impl Call {
    fn allocate(self, kind: UsmKind, size: usize, least_alignment: usize) -> Result<()> {
        required(self.out, "ppMem")?.write(Ptr::NULL);
        let context = find::<Context>(self.context)?;
        let device = if kind == UsmKind::Host { None } else { Some(find::<Device>(self.device)?) };
        let align = self.desc.read().map_or(0, |desc| desc.align as usize).max(least_alignment);
        // A driver's pool serves only a queue's allocations.
        let pool = find_optional::<Pool>(self.pool)?.filter(|pool| pool.native.is_none());
        self.out.cast::<usize>().write(obtain(&context, Request { kind, device, pool, size, align })?);
        Ok(())
    }
}

pub fn allocate_host(args: ur::urUSMHostAlloc) -> Result<()> {
    let ur::urUSMHostAlloc { hContext: context, pUSMDesc: desc, pool, ppMem: out, size } = args;
    Call { context, device: Handle::NULL, desc, pool, out }.allocate(UsmKind::Host, size, 0)
}

pub fn allocate_device(args: ur::urUSMDeviceAlloc) -> Result<()> {
    let ur::urUSMDeviceAlloc { hContext: context, hDevice: device, pUSMDesc: desc, pool, ppMem: out, size } =
        args;
    Call { context, device, desc, pool, out }.allocate(UsmKind::Device, size, 0)
}

pub fn allocate_shared(args: ur::urUSMSharedAlloc) -> Result<()> {
    let ur::urUSMSharedAlloc { hContext: context, hDevice: device, pUSMDesc: desc, pool, ppMem: out, size } =
        args;
    Call { context, device, desc, pool, out }.allocate(UsmKind::Shared, size, 0)
}

pub fn allocate_pitched(args: ur::urUSMPitchedAllocExp) -> Result<()> {
    let ur::urUSMPitchedAllocExp {
        hContext: context, hDevice: device, pUSMDesc: desc, pool, ppMem: out, ..
    } = args;
    let too_large = || Error::new(ur::UR_RESULT_ERROR_INVALID_USM_SIZE, "the size overflows");
    let pitch = args.widthInBytes.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or_else(too_large)?;
    let size = pitch.checked_mul(args.height).ok_or_else(too_large)?;
    required(args.pResultPitch, "pResultPitch")?.write(pitch);
    let has_images = find::<Context>(context)?.hal.textures().is_ok();
    Call { context, device, desc, pool, out }.allocate(
        UsmKind::Device,
        size,
        if has_images { IMAGE_ALIGNMENT } else { 0 },
    )
}

pub fn free(args: ur::urUSMFree) -> Result<()> {
    give_back(&*find::<Context>(args.hContext)?, required(args.pMem, "pMem")?.address())
}

fn containing(context: &Context, address: usize) -> Result<Option<Known>> {
    let before = context.allocations.lock().range(..=address).next_back().map(|(_, known)| known.clone());
    if let Some(known) = before.filter(|known| address - known.allocation.base < known.allocation.size) {
        return Ok(Some(known));
    }
    let Some(allocation) = context.hal.find_allocation(address)? else { return Ok(None) };
    let device = allocation.native_device.map(|native| Device::named_by_driver(context.platform(), native));
    Ok(Some(Known { allocation, device: device.transpose()?, pool: Weak::new() }))
}

pub fn get_info(args: ur::urUSMGetMemAllocInfo) -> Result<()> {
    let context = find::<Context>(args.hContext)?;
    let known = containing(&context, required(args.pMem, "pMem")?.address())?;
    let allocation = known.as_ref().map(|known| known.allocation);
    let info = match args.propName {
        ur::UR_USM_ALLOC_INFO_TYPE => Info::of(match allocation.map(|allocation| allocation.kind) {
            Some(UsmKind::Host) => ur::UR_USM_TYPE_HOST,
            Some(UsmKind::Device) => ur::UR_USM_TYPE_DEVICE,
            Some(UsmKind::Shared) => ur::UR_USM_TYPE_SHARED,
            None => ur::UR_USM_TYPE_UNKNOWN,
        }),
        ur::UR_USM_ALLOC_INFO_BASE_PTR => Info::of(allocation.map_or(0, |allocation| allocation.base)),
        ur::UR_USM_ALLOC_INFO_SIZE => Info::of(allocation.map_or(0, |allocation| allocation.size)),
        ur::UR_USM_ALLOC_INFO_DEVICE => {
            Info::of(known.and_then(|known| known.device).map_or(Handle::NULL, |it| it.handle()))
        }
        ur::UR_USM_ALLOC_INFO_POOL => {
            Info::of(known.and_then(|known| known.pool.upgrade()).map_or(Handle::NULL, |it| it.handle()))
        }
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}
