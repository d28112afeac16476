//! The entry points of USM pools, and allocation in a queue's order.

use super::answer::{answer, chained, read, required};
use super::context::{Context, Known};
use super::handles::{self, Handled, Id, find, find_optional, publish};
use super::hardware::Device;
use super::pool_state::{Books, DevicePools, Pool};
use super::queue::Queue;
use super::submit::{Order, order, submit_to, submit_work};
use super::usm::{self, Request};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{self as hal, Allocation, Command, Error, Info, Result, UsmKind, Work};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;

/// The free bytes that a pool of `urUSMPoolCreate` keeps.
const KEPT_BYTES: usize = 256 << 20;

impl Pool {
    fn new(context: &Arc<Context>, native: Option<Box<dyn hal::Pool>>, flags: u32, limit: usize) -> Pool {
        let books = Books::default().into();
        Pool {
            id: Id::new(),
            native,
            flags,
            limit,
            books,
            context: context.handle(),
            _owner: Some(context.clone()),
        }
    }

    fn of_device(context: &Arc<Context>, device: &Device, flags: u32, limit: usize) -> Result<Pool> {
        let native = match context.hal.create_pool(&*device.hal, limit) {
            Err(error) if error.is_unsupported() => None,
            result => Some(result?),
        };
        Ok(Pool::new(context, native, flags, limit))
    }

    fn set_size(&self, query: ur::ur_usm_pool_info_t, bytes: usize) -> Result<()> {
        match &self.native {
            Some(native) => native.set_size(query, bytes),
            None => self.books.lock().set_size(query, bytes),
        }
    }

    fn trim(&self, context: &Context, keep: usize) -> Result<()> {
        let excess = self.books.lock().trim(keep);
        for block in excess {
            hal::defer(usm::free_block(context, block.base));
        }
        self.native.as_ref().map_or(Ok(()), |native| native.trim(keep))
    }
}

/// Gives `work` the pools of `device`, which are made at their first use.
fn with_pools<T>(
    context: &Arc<Context>,
    device: &Device,
    work: impl FnOnce(&mut DevicePools) -> T,
) -> Result<T> {
    // The lock is held while the driver makes the pool, which neither blocks nor calls back.
    let mut all = context.pools.lock();
    if let Some(pools) = all.iter_mut().find(|pools| pools.device == device.handle()) {
        return Ok(work(pools));
    }
    let default = handles::register(Pool { _owner: None, ..Pool::of_device(context, device, 0, 0)? });
    Ok(work(all.push_mut(DevicePools { device: device.handle(), default, current: Default::default() })))
}

fn current(context: &Arc<Context>, device: &Device) -> Result<Arc<Pool>> {
    with_pools(context, device, |pools| pools.current.upgrade().unwrap_or_else(|| pools.default.clone()))
}

pub fn create(args: ur::urUSMPoolCreate) -> Result<()> {
    let (context, desc) = (find::<Context>(args.hContext)?, read(args.pPoolDesc, "pPoolDesc")?);
    let pool = Pool::new(&context, None, desc.flags, 0);
    pool.books.lock().threshold = KEPT_BYTES;
    publish(required(args.ppPool, "ppPool")?, pool)
}

pub fn create_on_device(args: ur::urUSMPoolCreateExp) -> Result<()> {
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    let (out, desc) = (required(args.pPool, "pPool")?, read(args.pPoolDesc, "pPoolDesc")?);
    let limits =
        chained::<ur::ur_usm_pool_limits_desc_t>(desc.pNext, ur::UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC);
    // SYCL gives a pool's maximum size and its release threshold in these two fields.
    let (limit, threshold) = limits.map_or((0, 0), |it| (it.maxPoolableSize, it.minDriverAllocSize));
    let pool = Pool::of_device(&context, &device, desc.flags, limit)?;
    pool.set_size(ur::UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP, threshold)?;
    publish(out, pool)
}

pub fn release(handle: Handle) -> Result<()> {
    let pool = find::<Pool>(handle)?;
    let context = find::<Context>(pool.context)?;
    handles::release::<Pool>(handle)?;
    if pool.count() == 0 && pool.native.is_none() { pool.trim(&context, 0) } else { Ok(()) }
}

pub fn trim(args: ur::urUSMPoolTrimToExp) -> Result<()> {
    find::<Pool>(args.hPool)?.trim(&*find::<Context>(args.hContext)?, args.minBytesToKeep)
}

pub fn get_default(args: ur::urUSMPoolGetDefaultDevicePoolExp) -> Result<()> {
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    required(args.pPool, "pPool")?.write(with_pools(&context, &device, |pools| pools.default.handle())?);
    Ok(())
}

pub fn get_current(args: ur::urUSMPoolGetDevicePoolExp) -> Result<()> {
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    required(args.pPool, "pPool")?.write(current(&context, &device)?.handle());
    Ok(())
}

pub fn set_current(args: ur::urUSMPoolSetDevicePoolExp) -> Result<()> {
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    let pool = find::<Pool>(args.hPool)?;
    with_pools(&context, &device, |pools| pools.current = Arc::downgrade(&pool))
}

pub fn get_info(pool: Handle, query: u32, room: usize, value: Ptr<c_void>, size: Ptr<usize>) -> Result<()> {
    let pool = find::<Pool>(pool)?;
    let info = match (query, &pool.native) {
        (ur::UR_USM_POOL_INFO_REFERENCE_COUNT, _) => Info::of(pool.count().max(1)),
        (ur::UR_USM_POOL_INFO_CONTEXT, _) => Info::of(pool.context),
        (ur::UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP, _) => Info::of(pool.limit),
        (_, Some(native)) => Info::of(native.size(query)?),
        (_, None) => Info::of(pool.books.lock().size(query)?),
    };
    answer(&info, room, value, size)
}

pub fn set_info(args: ur::urUSMPoolSetInfoExp) -> Result<()> {
    if args.propSize < size_of::<usize>() {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, "a pool's sizes are of the type size_t"));
    }
    find::<Pool>(args.hPool)?.set_size(args.propName, read(args.pPropValue.cast(), "pPropValue")?)
}

pub fn allocate_device(args: ur::urEnqueueUSMDeviceAllocExp) -> Result<()> {
    let kinds = (UsmKind::Device, ur::UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP);
    allocate(order!(args), kinds, args.pPool, args.size, args.ppMem)
}

pub fn allocate_shared(args: ur::urEnqueueUSMSharedAllocExp) -> Result<()> {
    let kinds = (UsmKind::Shared, ur::UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP);
    allocate(order!(args), kinds, args.pPool, args.size, args.ppMem)
}

pub fn allocate_host(args: ur::urEnqueueUSMHostAllocExp) -> Result<()> {
    let kinds = (UsmKind::Host, ur::UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP);
    allocate(order!(args), kinds, args.pPool, args.size, args.ppMem)
}

fn allocate(
    order: Order,
    (kind, command): (UsmKind, ur::ur_command_t),
    pool: Handle,
    size: usize,
    out: Ptr<Ptr<c_void>>,
) -> Result<()> {
    required(out, "ppMem")?.write(Ptr::NULL);
    let queue = find::<Queue>(order.queue)?;
    let (context, device) = (queue.context.clone(), queue.device.clone());
    let pool = find_optional::<Pool>(pool)?.map_or_else(|| current(&context, &device), Ok)?;
    let (address, device) = (&Cell::new(0), (kind != UsmKind::Host).then_some(device));
    let submitted = match pool.native.as_deref().filter(|_| kind == UsmKind::Device && size > 0) {
        Some(native) => {
            let submitted =
                submit_work(queue, order, command, Work::Allocate { pool: native, size, address });
            let native_device = device.as_ref().and_then(|device| device.hal.native().ok());
            let allocation = Allocation { base: address.get(), size, kind, native_device };
            let known = Known { allocation, device, pool: Arc::downgrade(&pool) };
            context.allocations.lock().extend((address.get() != 0).then_some((address.get(), known)));
            submitted
        }
        None => {
            address.set(usm::obtain(&context, Request { kind, device, pool: Some(pool), size, align: 0 })?);
            submit_to(queue, order, command, Command::Marker)
        }
    };
    if submitted.is_ok() {
        out.cast::<usize>().write(address.get());
    } else if address.get() != 0 {
        hal::defer(usm::give_back(&context, address.get()));
    }
    submitted
}

pub fn free(args: ur::urEnqueueUSMFreeExp) -> Result<()> {
    const KIND: ur::ur_command_t = ur::UR_COMMAND_ENQUEUE_USM_FREE_EXP;
    let (queue, address) = (find::<Queue>(args.hQueue)?, required(args.pMem, "pMem")?.address());
    let context = queue.context.clone();
    let is_native =
        |known: &Known| known.pool.upgrade().is_some_and(|pool| pool.is_native_for(known.allocation.kind));
    let known = context.allocations.lock().get(&address).cloned();
    let Some(known) = known.filter(is_native) else {
        submit_to(
            queue.clone(),
            Order { event: Ptr::NULL, blocking: true, ..order!(args) },
            KIND,
            Command::Marker,
        )?;
        usm::give_back(&context, address)?;
        return submit_to(queue, order!(args), KIND, Command::Marker);
    };
    // Remove the record before the free, since another thread can be given the same address at once.
    context.allocations.lock().remove(&address);
    submit_work(queue, order!(args), KIND, Work::Free { address }).inspect_err(|_| {
        // The driver knows whether the free took effect before the failure.
        if context.hal.find_allocation(address).is_ok_and(|found| found.is_some()) {
            context.allocations.lock().insert(address, known);
        }
    })
}
