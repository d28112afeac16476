//! What all commands share, and the commands that only order others: markers and barriers.

use super::buffer::lookup_exactly;
use super::check::*;
use super::classes::{BUFFER, EVENT, QUEUE};
use super::event::{Untimed, check_may_block};
use super::queue::Queue;
use crate::model::{Class, Command, Cx, Fence, New, Obj, Point};
use offtrace_api::{Handle, Ptr, cl};

/// The [`Enqueue`] of a function whose arguments have the usual names.
macro_rules! enqueue {
    ($cx:expr, $args:expr) => {
        Enqueue::new(
            $cx,
            $args.command_queue,
            $args.num_events_in_wait_list,
            $args.event_wait_list,
            $args.event,
        )
    };
}
pub(super) use enqueue;

/// A call that submits a command: its queue, its wait list, and where its event goes.
pub struct Enqueue<'a, 'call> {
    pub cx: &'a Cx<'call>,
    pub queue: Option<Obj>,
    count: u32,
    waits: Ptr<Handle>,
    event: Ptr<Handle>,
}

impl<'a, 'call> Enqueue<'a, 'call> {
    pub fn new(
        cx: &'a Cx<'call>,
        queue: Handle,
        count: u32,
        waits: Ptr<Handle>,
        event: Ptr<Handle>,
    ) -> Step<Self> {
        let queue = lookup(cx, queue, &QUEUE)?;
        if let (Some(queue), Some(true)) =
            (&queue, Queue::of(queue.as_ref()).map(|data| data.has(cl::CL_QUEUE_ON_DEVICE)))
        {
            return Err(invalid(
                format!("{queue} is a queue on the device"),
                "submit to a host queue: only kernels can submit to a device queue",
            ));
        }
        optional_list("num_events_in_wait_list", count, "event_wait_list", waits)?;
        Ok(Enqueue { cx, queue, count, waits, event })
    }

    /// A command, called `what` in messages, that follows the wait list.
    #[inline(always)]
    pub fn command(&self, what: &'static str) -> Step<Command<'_>> {
        let mut command = Command::new(self.queue.as_ref(), what);
        self.add_waits(&mut command).map(|()| command)
    }

    /// Has `command` follow the wait list.
    pub fn add_waits(&self, command: &mut Command) -> Step {
        for (index, handle) in self.waits.iter(self.count as usize).enumerate() {
            if handle.is_null() {
                return Err(invalid(
                    format!("event_wait_list[{index}] is null"),
                    "list only events that a call has returned",
                ));
            }
            let event = lookup(self.cx, handle, &EVENT)?;
            self.cx.same_context(self.queue.as_ref(), event.as_ref());
            command.after_event(event.as_ref());
        }
        Ok(())
    }

    /// A memory object of exactly `class`, which must be of the queue's context.
    pub fn memory(&self, handle: Handle, class: &Class) -> Step<Option<Obj>> {
        let object = lookup_exactly(self.cx, handle, class)?;
        self.cx.same_context(self.queue.as_ref(), object.as_ref());
        Ok(object)
    }

    /// A memory object of any class, which must be of the queue's context.
    pub fn any_memory(&self, handle: Handle) -> Step<Option<Obj>> {
        let object = lookup(self.cx, handle, &BUFFER)?;
        self.cx.same_context(self.queue.as_ref(), object.as_ref());
        Ok(object)
    }

    /// Forwards the call. If it succeeds, notes the command and its event.
    #[inline(always)]
    pub fn submit(&self, mut command: Command) -> Step {
        self.submit_in_place(&mut command);
        Ok(())
    }

    /// [`Enqueue::submit`], which leaves `command` spent.
    pub fn submit_in_place(&self, command: &mut Command) {
        if !self.event.is_null() || command.blocking {
            self.submit_at(command);
        } else if self.cx.submit_unawaited(command) {
            self.cx.got_past_builds();
        }
    }

    /// As [`Enqueue::submit`], and returns the command's end unless the call failed.
    #[inline]
    pub fn submit_at(&self, command: &mut Command) -> Option<Point> {
        if command.blocking {
            check_may_block(self.cx);
        }
        let point = self.cx.submit_in_place(command)?;
        self.cx.got_past_builds();
        if let Some(event) = self.event.read() {
            let new = New::object(&EVENT, event).holds(self.queue.as_ref()).event(point.clone());
            // `Untimed` has no size, so attaching it costs no allocation.
            let is_untimed =
                Queue::of(self.queue.as_ref()).is_some_and(|queue| !queue.has(cl::CL_QUEUE_PROFILING_ENABLE));
            self.cx.create(if is_untimed { new.data(Untimed) } else { new });
        }
        Some(point)
    }

    /// Submits a command that touches no memory that we follow.
    pub fn submit_plain(&self, what: &'static str, fence: Fence) -> Step {
        let mut command = self.command(what)?;
        command.fence = fence;
        self.submit(command)
    }
}

pub fn register(rules: &mut Rules) {
    rules.on(|cx, args: cl::clEnqueueMarkerWithWaitList| {
        enqueue!(cx, args)?.submit_plain("marker", Fence::Marker)
    });
    rules.on(|cx, args: cl::clEnqueueBarrierWithWaitList| {
        enqueue!(cx, args)?.submit_plain("barrier", Fence::Barrier)
    });
    rules.on(|cx, args: cl::clEnqueueMarker| {
        required("event", args.event)?;
        Enqueue::new(cx, args.command_queue, 0, Ptr::NULL, args.event)?.submit_plain("marker", Fence::Marker)
    });
    rules.on(|cx, args: cl::clEnqueueBarrier| {
        Enqueue::new(cx, args.command_queue, 0, Ptr::NULL, Ptr::NULL)?.submit_plain("barrier", Fence::Barrier)
    });
    rules.on(|cx, args: cl::clEnqueueWaitForEvents| {
        required_list("num_events", args.num_events, "event_list", args.event_list)?;
        Enqueue::new(cx, args.command_queue, args.num_events, args.event_list, Ptr::NULL)?
            .submit_plain("barrier", Fence::Barrier)
    });
    rules.on(|cx, args: cl::clEnqueueAcquireGLObjects| {
        enqueue!(cx, args)?.submit_plain("acquisition", Fence::None)
    });
    rules.on(|cx, args: cl::clEnqueueReleaseGLObjects| {
        enqueue!(cx, args)?.submit_plain("release", Fence::None)?;
        // The program may wait for the release with OpenGL's calls.
        cx.assume_idle();
        Ok(())
    });
}
