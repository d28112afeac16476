//! Queues, and the commands that are one OpenCL call each.

use crate::context::Context;
use crate::device::device_handle;
use crate::event::{self, Event};
use crate::kernel::Kernel;
use crate::library::{EVENT, Native, QUEUE, address, list, object, out, ptr};
use crate::memory::{buffer_handle, image_handle};
use crate::transfer;
use crate::usm::Usm;
use offtrace_api::cl::*;
use offtrace_api::ur::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{
    self as hal, Command, Error, Launch, Ownership, Result, Submission, Version, defer, downcast,
};
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The flags that UR and OpenCL share. UR's others are hints.
const SHARED_FLAGS: u32 = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE;
/// How long a driver may take over a marker on an idle queue.
const MARKER_LATENCY: Duration = Duration::from_millis(10);

pub struct Queue {
    pub native: Arc<Native>,
    device: Handle,
    flags: u32,
    pub usm: Arc<Usm>,
}
object!(Queue);

/// The arguments that all of OpenCL's enqueue functions have.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub queue: &'a Native,
    pub wait: &'a [Handle],
    pub event: Ptr<Handle>,
    pub blocking: cl_bool,
}

/// An enqueue function's arguments: those of a [`Step`], and these.
macro_rules! enqueue {
    ($step:ident, $function:ident { $($fields:tt)* }) => {
        $function {
            command_queue: $step.queue.handle,
            num_events_in_wait_list: $step.wait.len() as u32,
            event_wait_list: list($step.wait),
            event: $step.event,
            $($fields)*
        }
    };
}
pub(crate) use enqueue;

/// Runs `enqueue` on a step, and returns its event if one is wanted.
#[inline]
pub fn with_event(
    step: Step,
    is_wanted: bool,
    enqueue: impl FnOnce(Step) -> Result<()>,
) -> Result<Option<Native>> {
    let mut handle = Handle::NULL;
    enqueue(Step { event: if is_wanted { out(&mut handle) } else { Ptr::NULL }, ..step })?;
    Ok(is_wanted.then(|| Native::owned(step.queue.cl, EVENT, handle)))
}

pub fn finish(queue: &Native) -> Result<()> {
    // SAFETY: the queue is live.
    unsafe { queue.cl.call(clFinish { command_queue: queue.handle }) }
}

fn marker(step: Step) -> Result<()> {
    // SAFETY: the queue and the events are live.
    unsafe { step.queue.cl.call(enqueue!(step, clEnqueueMarkerWithWaitList {})) }
}

impl Queue {
    fn new(context: &Context, native: Native, device: Handle, flags: u32) -> Queue {
        let native = Arc::new(native);
        if let Usm::Svm(svm) = &*context.usm {
            let queues = &mut svm.lock().queues;
            queues.retain(|queue| queue.strong_count() > 0);
            queues.push(Arc::downgrade(&native));
        }
        Queue { native, device, flags, usm: context.usm.clone() }
    }

    pub fn create(owner: &Context, device: &dyn hal::Device, flags: u32) -> Result<Queue> {
        // A device that can't reorder commands may still run them in order.
        let supported: u32 = device.info(UR_DEVICE_INFO_QUEUE_PROPERTIES)?.to_value();
        let (cl, context, device) = (owner.native.cl, owner.native.handle, device_handle(device)?);
        let bits = u64::from(flags & SHARED_FLAGS & supported);
        let list = [CL_QUEUE_PROPERTIES.into(), bits, 0];
        // SAFETY: the list ends with zero, and outlives the call.
        let handle = unsafe {
            if owner.driver.version >= Version(2, 0) {
                cl.create(|errcode_ret| clCreateCommandQueueWithProperties {
                    context,
                    device,
                    properties: ptr(&list),
                    errcode_ret,
                })
            } else {
                cl.create(|errcode_ret| clCreateCommandQueue {
                    context,
                    device,
                    properties: bits,
                    errcode_ret,
                })
            }
        }?;
        Ok(Queue::new(owner, Native::owned(cl, QUEUE, handle), device, flags))
    }

    pub fn import(context: &Context, native: Native, ownership: Ownership) -> Result<Queue> {
        let (device, bits) = (native.value(CL_QUEUE_DEVICE)?, native.value::<u64>(CL_QUEUE_PROPERTIES)?);
        Ok(Queue::new(context, native.with(ownership), device, bits as u32 & SHARED_FLAGS))
    }

    #[inline]
    unsafe fn launch(&self, step: Step, launch: &Launch) -> Result<()> {
        if launch.cooperative || launch.extra_local_memory != 0 {
            return Err(Error::unsupported("cooperative launches and work-group scratch memory"));
        }
        let kernel = downcast::<Kernel>(launch.kernel)?;
        let mut state = kernel.prepare(launch.args)?;
        let local = if launch.local.is_some() {
            launch.local
        } else {
            kernel.required_group(&mut state, self.device)?
        };
        let args = enqueue!(
            step,
            clEnqueueNDRangeKernel {
                kernel: kernel.native.handle,
                work_dim: launch.dimensions,
                global_work_offset: if launch.offset == [0; 3] { Ptr::NULL } else { ptr(&launch.offset) },
                global_work_size: ptr(&launch.global),
                local_work_size: local.as_ref().map_or(Ptr::NULL, |local| ptr(local)),
            }
        );
        // SAFETY: the sizes outlive the call; the caller answers for the kernel.
        unsafe { step.queue.cl.call(args) }
    }

    /// Enqueues a command that is neither a copy nor a fill.
    #[inline]
    unsafe fn enqueue(&self, step: Step, command: &Command) -> Result<()> {
        let cl = step.queue.cl;
        // SAFETY: the caller answers for the command's memory; origins and extents outlive the calls.
        unsafe {
            match *command {
                Command::Launch(ref launch) => self.launch(step, launch),
                Command::Barrier => cl.call(enqueue!(step, clEnqueueBarrierWithWaitList {})),
                Command::Map { buffer, offset, size, flags, address } => {
                    let (buffer, blocking_map, map_flags) =
                        (buffer_handle(buffer)?, step.blocking, flags.into());
                    let args = |errcode_ret| {
                        enqueue!(
                            step,
                            clEnqueueMapBuffer { buffer, blocking_map, map_flags, offset, size, errcode_ret }
                        )
                    };
                    address.set(cl.create(args)?.address());
                    Ok(())
                }
                Command::Unmap { buffer, address: mapped } => {
                    let (memobj, mapped_ptr) = (buffer_handle(buffer)?, address(mapped));
                    cl.call(enqueue!(step, clEnqueueUnmapMemObject { memobj, mapped_ptr }))
                }
                Command::ReadImage { image, origin, extent, host, pitches } => cl.call(enqueue!(
                    step,
                    clEnqueueReadImage {
                        image: image_handle(image)?,
                        blocking_read: step.blocking,
                        origin: ptr(&origin),
                        region: ptr(&extent),
                        row_pitch: pitches[0],
                        slice_pitch: pitches[1],
                        ptr: address(host),
                    }
                )),
                Command::WriteImage { image, origin, extent, host, pitches } => cl.call(enqueue!(
                    step,
                    clEnqueueWriteImage {
                        image: image_handle(image)?,
                        blocking_write: step.blocking,
                        origin: ptr(&origin),
                        region: ptr(&extent),
                        input_row_pitch: pitches[0],
                        input_slice_pitch: pitches[1],
                        ptr: address(host),
                    }
                )),
                Command::CopyImage { from, to, extent } => cl.call(enqueue!(
                    step,
                    clEnqueueCopyImage {
                        src_image: image_handle(from.0)?,
                        dst_image: image_handle(to.0)?,
                        src_origin: ptr(&from.1),
                        dst_origin: ptr(&to.1),
                        region: ptr(&extent),
                    }
                )),
                // The drivers migrate memory on demand, so hints only keep their place in the order.
                _ => marker(step),
            }
        }
    }
}

impl hal::Queue for Queue {
    fn flags(&self) -> u32 {
        self.flags
    }

    unsafe fn submit(&self, submission: &Submission) -> Result<Option<Box<dyn hal::Event>>> {
        let mut wait = SmallVec::<[Handle; 8]>::new();
        for event in submission.wait {
            wait.push(downcast::<Event>(*event)?.native.handle);
        }
        let step =
            Step { queue: &self.native, wait: &wait, event: Ptr::NULL, blocking: submission.blocking.into() };
        let must_wait = submission.blocking && matches!(submission.command, Command::Marker);
        let wants_event = submission.wants_event || must_wait;
        // SAFETY: the caller's promise.
        let event = unsafe {
            match submission.command {
                Command::Copy { from, to, extent } => {
                    transfer::copy(self, step, wants_event, from, to, extent)
                }
                Command::Fill { to, extent, pattern } => {
                    transfer::fill(self, step, wants_event, to, extent, pattern)
                }
                ref command => with_event(step, wants_event, |step| self.enqueue(step, command))
                    .map(|event| event.map(|native| Event { native, first: None })),
            }
        }?;
        let Some(event) = event else { return Ok(None) };
        if must_wait {
            event::wait(&event.native)?;
        }
        Ok(Some(Box::new(event)))
    }

    fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { self.native.cl.call(clFlush { command_queue: self.native.handle }) }
    }

    fn finish(&self) -> Result<()> {
        finish(&self.native)
    }

    /// OpenCL has no such query, and keeping every command's event would cost each launch.
    fn is_idle(&self) -> Result<bool> {
        let step = Step { queue: &self.native, wait: &[], event: Ptr::NULL, blocking: CL_FALSE };
        let Some(marker) = with_event(step, true, marker)? else { return Ok(false) };
        self.flush()?;
        let start = Instant::now();
        while marker.value::<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS)? > CL_COMPLETE {
            if start.elapsed() > MARKER_LATENCY {
                return Ok(false);
            }
            std::thread::sleep(MARKER_LATENCY / 100);
        }
        Ok(true)
    }

    fn native_device(&self) -> Result<Option<usize>> {
        Ok(Some(self.device.0))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A later `clSVMFree` could no longer wait for this queue's commands.
        if matches!(&*self.usm, Usm::Svm(svm) if !svm.lock().allocations.is_empty()) {
            defer(finish(&self.native));
        }
    }
}
