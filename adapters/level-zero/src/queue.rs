//! Queues. Each command signals an event, and waits for those of the commands that it must follow.

use crate::appender::{Appender, Held};
use crate::device::Device;
use crate::event::{Event, Mark};
use crate::kernel::Kernel;
use crate::scope::Scope;
use crate::transfer;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Command, Error, Object, Ownership, Result, Submission, defer, downcast, ur};
use parking_lot::Mutex;
use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

/// A submission looks for finished commands once this many are pending.
const LOOK_AT: usize = 64;

pub struct Queue(pub Arc<Lane>);

pub struct Lane {
    context: Arc<Scope>,
    device: Arc<Device>,
    list: Handle,
    flags: ur::ur_queue_flags_t,
    ownership: Ownership,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each command's event, and all that the command uses.
    pending: VecDeque<(Arc<Mark>, Held)>,
    /// The command that every later one follows.
    barrier: Option<Arc<Mark>>,
}

/// # Safety
/// As for `hal::Queue::submit`.
unsafe fn append(appender: &mut Appender, command: Command) -> Result<()> {
    // SAFETY: the caller's promise; a mapping lies in its buffer.
    unsafe {
        match command {
            Command::Launch(launch) => downcast::<Kernel>(launch.kernel)?.launch(appender, &launch),
            Command::Copy { from, to, extent } => transfer::copy(appender, from, to, extent),
            Command::Fill { to, extent, pattern } => transfer::fill(appender, to, extent, pattern),
            Command::Marker | Command::Barrier | Command::Prefetch { .. } | Command::Advise { .. } => {
                appender.barrier()
            }
            Command::Map { buffer, offset, size, flags, address } => {
                let mapping = appender.hold(buffer)?.map(offset, size, flags)?;
                address.set(mapping.host);
                if mapping.host == mapping.own {
                    appender.barrier()
                } else {
                    transfer::runs(appender, &[(mapping.host, mapping.own, size)])
                }
            }
            Command::Unmap { buffer, address } => match appender.hold(buffer)?.unmap(address)? {
                it if it.is_written && it.host != it.own => {
                    transfer::runs(appender, &[(it.own, it.host, it.size)])
                }
                _ => appender.barrier(),
            },
            _ => Err(Error::unsupported("images")),
        }
    }
}

impl Queue {
    pub fn new(context: &Arc<Scope>, device: &Device, flags: ur::ur_queue_flags_t) -> Result<Queue> {
        let (stype, mode) = (ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        let description = ze_command_queue_desc_t {
            stype,
            mode,
            ordinal: device.ordinal,
            ..ze_command_queue_desc_t::zeroed()
        };
        // SAFETY: the description outlives the call.
        let list = unsafe {
            let (hContext, hDevice, altdesc) = (context.handle, device.handle, Ptr::new(&description));
            context.driver.get(|phCommandList| zeCommandListCreateImmediate {
                hContext,
                hDevice,
                altdesc,
                phCommandList,
            })
        }?;
        Ok(Queue::of_list(context, device, flags, list, Ownership::Owned))
    }

    /// The queue of an immediate list.
    pub fn of_list(
        context: &Arc<Scope>,
        device: &Device,
        flags: ur::ur_queue_flags_t,
        list: Handle,
        ownership: Ownership,
    ) -> Queue {
        let lane = Arc::new(Lane {
            context: context.clone(),
            device: Arc::new(device.clone()),
            list,
            flags,
            ownership,
            state: Mutex::default(),
        });
        Queue(lane)
    }
}

impl Lane {
    pub fn finish(&self) -> Result<()> {
        let marks = Vec::from_iter(self.state.lock().pending.iter().map(|(mark, _)| mark.clone()));
        marks.iter().try_for_each(|mark| mark.wait())?;
        self.state.lock().retire()
    }
}

impl State {
    /// Lets go of what the finished commands at the front have used.
    fn retire(&mut self) -> Result<()> {
        while self.pending.front().map_or(Ok(false), |(mark, _)| mark.has_ended())? {
            self.pending.pop_front();
        }
        Ok(())
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        defer(self.finish());
        // SAFETY: the list is idle.
        unsafe {
            self.context.driver.destroy(self.ownership, zeCommandListDestroy { hCommandList: self.list })
        }
    }
}

impl Object for Queue {
    fn native(&self) -> Result<usize> {
        Ok(self.0.list.0)
    }
}

impl hal::Queue for Queue {
    fn flags(&self) -> ur::ur_queue_flags_t {
        self.0.flags
    }

    unsafe fn submit(&self, submission: &Submission) -> Result<Option<Box<dyn hal::Event>>> {
        let (lane, command) = (&self.0, submission.command);
        let mut waits = submission
            .wait
            .iter()
            .map(|&event| Ok(downcast::<Event>(event)?.mark.clone()))
            .collect::<Result<Vec<_>>>()?;
        let profiles = submission.wants_event && lane.flags & ur::UR_QUEUE_FLAG_PROFILING_ENABLE != 0;
        let submitted =
            profiles.then(|| lane.device.now().map(|(ticks, _)| (lane.device.clone(), ticks))).transpose()?;
        let (mark, mut state) = (Mark::new(&lane.context)?, lane.state.lock());
        if state.pending.len() >= LOOK_AT {
            state.retire()?;
        }
        let follows_all = waits.is_empty() && matches!(command, Command::Marker | Command::Barrier);
        waits.extend(state.barrier.clone().filter(|_| !follows_all));
        let (handles, held) =
            waits.into_iter().map(|mark| (mark.handle, mark as Arc<dyn Any + Send + Sync>)).unzip();
        let mut appender = Appender {
            driver: lane.context.driver,
            device: &lane.device,
            list: lane.list,
            signal: mark.handle,
            waits: handles,
            held,
        };
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { append(&mut appender, command) } {
            // Some parts of the command may be running, so what they use is kept until a barrier has passed them.
            appender.waits.clear();
            defer(appender.barrier().map(|()| state.pending.push_back((mark, appender.held))));
            return Err(error);
        }
        state.pending.push_back((mark.clone(), appender.held));
        if lane.flags & ur::UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
            || matches!(command, Command::Barrier)
        {
            state.barrier = Some(mark.clone());
        }
        drop(state);
        if submission.blocking {
            mark.wait()?;
        }
        Ok(submission.wants_event.then(|| Box::new(Event { mark, submitted }) as _))
    }

    fn finish(&self) -> Result<()> {
        self.0.finish()
    }

    fn is_idle(&self) -> Result<bool> {
        let mut state = self.0.state.lock();
        state.retire().map(|()| state.pending.is_empty())
    }
}
