//! Queues, and the commands that are one OpenCL call each.

use crate::device::device_handle;
use crate::driver::{Driver, address, ptr};
use crate::event::{self, Event};
use crate::kernel::Kernel;
use crate::memory::{buffer_handle, image_handle};
use crate::native::{Native, QUEUE, object, raw};
use crate::status::attempt;
use crate::step::{Step, enqueue, finish, with_event};
use crate::transfer;
use crate::usm::Usm;
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{
    self as hal, Command, Error, Launch, Ownership, Result, Submission, Version, defer, downcast,
};
use opencl3::command_queue::{create_command_queue, create_command_queue_with_properties, flush};
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The flags that UR and OpenCL share. UR's other queue flags are hints.
const SHARED_FLAGS: u32 = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE;
/// How long a driver may take to complete a marker on an idle queue.
const MARKER_LATENCY: Duration = Duration::from_millis(10);

pub struct Queue {
    native: Arc<Native>,
    driver: &'static Driver,
    device: Handle,
    flags: u32,
    usm: Arc<Usm>,
}
object!(Queue);

fn marker(step: Step) -> Result<()> {
    // SAFETY: the queue and the events are live.
    unsafe { step.driver.call(enqueue!(step, clEnqueueMarkerWithWaitList {})) }
}

impl Queue {
    fn new(driver: &'static Driver, usm: &Arc<Usm>, native: Native, device: Handle, flags: u32) -> Queue {
        let native = Arc::new(native);
        if let Usm::Svm(svm) = &**usm {
            let queues = &mut svm.lock().queues;
            queues.retain(|queue| queue.strong_count() > 0);
            queues.push(Arc::downgrade(&native));
        }
        Queue { native, driver, device, flags, usm: usm.clone() }
    }

    pub fn create(
        driver: &'static Driver,
        context: &Native,
        usm: &Arc<Usm>,
        device: &dyn hal::Device,
        flags: u32,
    ) -> Result<Queue> {
        // A device that can't reorder commands may run an out-of-order queue's commands in order.
        let supported: u32 = device.info(UR_DEVICE_INFO_QUEUE_PROPERTIES)?.to_value();
        let (context, device) = (context.raw(), device_handle(device)?);
        let bits = u64::from(flags & SHARED_FLAGS & supported);
        let queue = if driver.version >= Version(2, 0) {
            let properties = [CL_QUEUE_PROPERTIES.into(), bits, 0];
            // SAFETY: the device is the context's. The properties end with zero, and outlive the call.
            attempt(cl::id::clCreateCommandQueueWithProperties, || unsafe {
                create_command_queue_with_properties(context, raw(device), properties.as_ptr())
            })
        } else {
            // SAFETY: the device is the context's.
            attempt(cl::id::clCreateCommandQueue, || unsafe {
                create_command_queue(context, raw(device), bits)
            })
        }?;
        Ok(Queue::new(driver, usm, Native::owned(QUEUE, queue), device, flags))
    }

    pub fn import(
        driver: &'static Driver,
        usm: &Arc<Usm>,
        native: Native,
        ownership: Ownership,
    ) -> Result<Queue> {
        let (device, bits) = (native.related(CL_QUEUE_DEVICE)?, native.number(CL_QUEUE_PROPERTIES)?);
        Ok(Queue::new(driver, usm, native.with(ownership), device, bits as u32 & SHARED_FLAGS))
    }

    #[inline]
    fn step<'a>(&'a self, wait: &'a [Handle], blocking: bool) -> Step<'a> {
        Step { driver: self.driver, queue: &self.native, wait, event: Ptr::NULL, blocking: blocking.into() }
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
            Some(kernel.required_group(&mut state, self.device)?).filter(|size| size[0] != 0)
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
        unsafe { step.driver.call(args) }
    }

    /// Enqueues a command that is neither a copy nor a fill.
    #[inline]
    unsafe fn enqueue(&self, step: Step, command: &Command) -> Result<()> {
        let driver = step.driver;
        // SAFETY: the caller answers for the command's memory; origins and extents outlive the calls.
        unsafe {
            match *command {
                Command::Launch(ref launch) => self.launch(step, launch),
                Command::Barrier => driver.call(enqueue!(step, clEnqueueBarrierWithWaitList {})),
                Command::Map { buffer, offset, size, flags, address } => {
                    let (buffer, blocking_map, map_flags) =
                        (buffer_handle(buffer)?, step.blocking, flags.into());
                    let args = |errcode_ret| {
                        enqueue!(
                            step,
                            clEnqueueMapBuffer { buffer, blocking_map, map_flags, offset, size, errcode_ret }
                        )
                    };
                    address.set(driver.create(args)?.address());
                    Ok(())
                }
                Command::Unmap { buffer, address: mapped } => {
                    let (memobj, mapped_ptr) = (buffer_handle(buffer)?, address(mapped));
                    driver.call(enqueue!(step, clEnqueueUnmapMemObject { memobj, mapped_ptr }))
                }
                Command::ReadImage { image, origin, extent, host, pitches } => driver.call(enqueue!(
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
                Command::WriteImage { image, origin, extent, host, pitches } => driver.call(enqueue!(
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
                Command::CopyImage { from, to, extent } => driver.call(enqueue!(
                    step,
                    clEnqueueCopyImage {
                        src_image: image_handle(from.0)?,
                        dst_image: image_handle(to.0)?,
                        src_origin: ptr(&from.1),
                        dst_origin: ptr(&to.1),
                        region: ptr(&extent),
                    }
                )),
                // The drivers migrate memory on demand, so a prefetch or advice is only a marker.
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
        let step = self.step(&wait, submission.blocking);
        let must_wait =
            submission.blocking && matches!(submission.command, Command::Marker | Command::Fill { .. });
        let wants_event = submission.wants_event || must_wait;
        // SAFETY: the caller's promise.
        let event = unsafe {
            match submission.command {
                Command::Copy { from, to, extent } => {
                    transfer::copy(&self.usm, step, wants_event, from, to, extent)
                }
                Command::Fill { to, extent, pattern } => {
                    transfer::fill(&self.usm, step, wants_event, to, extent, pattern)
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

    unsafe fn submit_work(
        &self,
        work: &hal::Work,
        wait: &[&dyn hal::Event],
        wants_event: bool,
    ) -> Result<Option<Box<dyn hal::Event>>> {
        let hal::Work::Native(enqueue) = work else {
            return Err(hal::Error::unsupported("this kind of command"));
        };
        // SAFETY: neither command has memory or a kernel.
        unsafe {
            if !wait.is_empty() {
                self.submit(&Submission {
                    command: Command::Barrier,
                    wait,
                    blocking: false,
                    wants_event: false,
                })?;
            }
            enqueue();
            self.submit(&Submission { command: Command::Marker, wait: &[], blocking: false, wants_event })
        }
    }

    fn flush(&self) -> Result<()> {
        attempt(cl::id::clFlush, || flush(self.native.raw()))
    }

    fn finish(&self) -> Result<()> {
        finish(&self.native)
    }

    /// Watches a marker. OpenCL has no query for an idle queue, and keeping every command's event would
    /// slow each launch.
    fn is_idle(&self) -> Result<bool> {
        let step = self.step(&[], false);
        let Some(marker) = with_event(step, true, marker)? else { return Ok(false) };
        self.flush()?;
        let start = Instant::now();
        while event::execution_status(&marker)? > CL_COMPLETE {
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
