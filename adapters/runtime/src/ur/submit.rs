//! Submits a command to a queue: resolves its wait list, and publishes its event.

use super::event::Event;
use super::handles::{find, publish};
use super::queue::Queue;
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{self as hal, Command, Error, Result, Submission, Work};
use smallvec::SmallVec;
use std::sync::Arc;

/// The arguments that all enqueue functions have.
#[derive(Clone, Copy)]
pub struct Order {
    pub queue: Handle,
    pub wait_count: u32,
    pub wait: Ptr<Handle>,
    pub event: Ptr<Handle>,
    pub blocking: bool,
}

impl Order {
    pub fn blocking(self, blocking: bool) -> Order {
        Order { blocking, ..self }
    }

    /// The events of the wait list.
    #[inline]
    pub fn events(self) -> Result<SmallVec<[Arc<Event>; 4]>> {
        if self.wait_count > 0 && self.wait.is_null() {
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST, "the wait list is null"));
        }
        let mut events = SmallVec::new();
        for handle in self.wait.iter(self.wait_count as usize) {
            events.push(find(handle)?);
        }
        Ok(events)
    }
}

/// The [`Order`] among an enqueue function's arguments.
macro_rules! order {
    ($args:ident) => {
        $crate::ur::submit::Order {
            queue: $args.hQueue,
            wait_count: $args.numEventsInWaitList,
            wait: $args.phEventWaitList,
            event: $args.phEvent,
            blocking: false,
        }
    };
}
pub(super) use order;

pub fn submit(order: Order, kind: ur::ur_command_t, command: Command) -> Result<()> {
    submit_to(find(order.queue)?, order, kind, command)
}

pub fn submit_to(queue: Arc<Queue>, order: Order, kind: ur::ur_command_t, command: Command) -> Result<()> {
    submit_with(queue, order, kind, |queue, wait, wants_event| {
        // SAFETY: UR's requirements on a command's memory and kernel are the adapter's.
        unsafe { queue.submit(&Submission { command, wait, blocking: order.blocking, wants_event }) }
    })
}

pub fn submit_work(queue: Arc<Queue>, order: Order, kind: ur::ur_command_t, work: Work) -> Result<()> {
    submit_with(queue, order, kind, |queue, wait, wants_event| {
        // SAFETY: as in `submit_to`.
        let event = unsafe { queue.submit_work(&work, wait, wants_event || order.blocking) }?;
        event.as_ref().filter(|_| order.blocking).map_or(Ok(()), |event| event.wait())?;
        Ok(event)
    })
}

/// Gives `submit` the adapter's queue, the wait list and whether an event is wanted, and publishes that event.
#[inline]
fn submit_with(
    queue: Arc<Queue>,
    order: Order,
    kind: ur::ur_command_t,
    submit: impl FnOnce(&dyn hal::Queue, &[&dyn hal::Event], bool) -> Result<Option<Box<dyn hal::Event>>>,
) -> Result<()> {
    let (events, wants_event) = (order.events()?, !order.event.is_null());
    let wait: SmallVec<[&dyn hal::Event; 4]> = events.iter().map(|event| &*event.hal).collect();
    let event = submit(&*queue.hal, &wait, wants_event)?.filter(|_| wants_event);
    if let Some(error) = hal::take_deferred() {
        // After a failure the caller may free the command's memory, so wait for the command.
        hal::defer(queue.hal.finish());
        return Err(error);
    }
    event.map_or(Ok(()), |event| publish(order.event, Event::new(event, queue, kind)))
}
