//! Queues.

use super::answer::{answer, ownership, required};
use super::context::Context;
use super::handles::{self, Handled, Id, find, find_optional, handled, publish};
use super::hardware::Device;
use offtrace_api::ur;
use offtrace_hal::{self as hal, Error, Info, Ownership, Result};
use std::sync::Arc;

pub struct Queue {
    id: Id,
    pub hal: Box<dyn hal::Queue>,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
}
handled!(Queue, "queue", ur::UR_RESULT_ERROR_INVALID_QUEUE);

impl Queue {
    /// Wraps a native queue.
    ///
    /// # Safety
    /// `native` must be a live queue of `context`.
    pub unsafe fn from_native(
        context: Arc<Context>,
        native: usize,
        device: Option<Arc<Device>>,
        ownership: Ownership,
    ) -> Result<Queue> {
        // SAFETY: the caller's promise.
        let hal = unsafe { context.hal.import_queue(native, device.as_ref().map(|it| &*it.hal), ownership) }?;
        let device = match (device, hal.native_device()?) {
            (Some(device), _) => device,
            (None, Some(native)) => Device::named_by_driver(context.platform(), native)?,
            (None, None) => context.devices[0].clone(),
        };
        Ok(Queue { id: Id::new(), hal, context, device })
    }
}

pub fn create(args: ur::urQueueCreate) -> Result<()> {
    let out = required(args.phQueue, "phQueue")?;
    let (context, device) = (find::<Context>(args.hContext)?, find::<Device>(args.hDevice)?);
    let hal = context.hal.create_queue(&*device.hal, args.pProperties.read().map_or(0, |it| it.flags))?;
    publish(out, Queue { id: Id::new(), hal, context, device })
}

pub fn release(args: ur::urQueueRelease) -> Result<()> {
    let queue = find::<Queue>(args.hQueue)?;
    handles::release::<Queue>(args.hQueue)?;
    // Releasing a native queue flushes it. If events keep the queue alive, flush it here instead.
    if Arc::strong_count(&queue) > 1 && queue.count() == 0 { queue.hal.flush() } else { Ok(()) }
}

pub fn get_info(args: ur::urQueueGetInfo) -> Result<()> {
    let queue = find::<Queue>(args.hQueue)?;
    let info = match args.propName {
        ur::UR_QUEUE_INFO_CONTEXT => Info::of(queue.context.handle()),
        ur::UR_QUEUE_INFO_DEVICE => Info::of(queue.device.handle()),
        ur::UR_QUEUE_INFO_FLAGS => Info::of(queue.hal.flags()),
        ur::UR_QUEUE_INFO_REFERENCE_COUNT => Info::of(queue.count()),
        ur::UR_QUEUE_INFO_EMPTY => Info::flag(queue.hal.is_idle()?),
        query => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn get_native(args: ur::urQueueGetNativeHandle) -> Result<()> {
    let queue = find::<Queue>(args.hQueue)?;
    required(args.phNativeQueue, "phNativeQueue")?.write(queue.hal.native()?);
    // On Level Zero the description's data says whether the handle is an immediate list, as ours always is.
    if let Some(description) =
        args.pDesc.read().filter(|_| queue.device.platform.backend == offtrace_level_zero::BACKEND)
    {
        // SAFETY: UR requires null or the address of an `int32_t` there.
        unsafe { description.pNativeData.cast::<i32>().trusted() }.write(1);
    }
    Ok(())
}

pub fn import(args: ur::urQueueCreateWithNativeHandle) -> Result<()> {
    let (out, context) = (required(args.phQueue, "phQueue")?, find::<Context>(args.hContext)?);
    let device = find_optional::<Device>(args.hDevice)?;
    // SAFETY: UR requires a live native queue of this context.
    publish(out, unsafe {
        Queue::from_native(context, args.hNativeQueue, device, ownership(args.pProperties))
    }?)
}
