//! Commands and waits, read from a function's effect: the queue, the wait list, the event and the
//! blocking flag.

use crate::model::{Checked, Class, Command, Cx, Fence, New, Obj, Point, Wait};
use offtrace_api::Handle;
use smallvec::SmallVec;

/// The classes of one API's queues and events.
#[derive(Clone, Copy)]
pub struct Commands {
    /// The class of queues.
    pub queue: &'static Class,
    /// The class of the events that commands return and wait for.
    pub event: &'static Class,
}

impl Commands {
    /// Forwards the call as a command whose noun is `what`. `describe` is given the queue, and completes
    /// the command. Returns the command's end, unless the call failed.
    pub fn enqueue(
        &self,
        cx: &Cx,
        what: &'static str,
        describe: impl FnOnce(&mut Command, Option<&Obj>) -> Checked,
    ) -> Checked<Option<Point>> {
        let (queue, blocking) = (self.queue_of(cx)?, cx.call.blocks());
        let mut command = Command::new(queue.as_ref(), what);
        command.blocking = blocking;
        for event in cx.call.wait_list() {
            let event = cx.get(event, self.event)?;
            cx.same_context(queue.as_ref(), event.as_ref());
            command.after_event(event.as_ref());
        }
        describe(&mut command, queue.as_ref())?;
        let is_fence = command.fence != Fence::None;
        let Some(point) = cx.submit_in_place(&mut command) else { return Ok(None) };
        if let Some(event) = cx.call.event() {
            // For a barrier that has nothing to do, a driver may retain and return the event of the command before it.
            let is_held = |known: &Obj| known.is(self.event) && known.references() > 0;
            if let Some(known) = is_fence.then(|| cx.find(event)).flatten().filter(is_held) {
                cx.add_reference(&known);
                cx.record(&known, point.clone());
            } else {
                cx.create(New::object(self.event, event).holds(queue.as_ref()).event(point.clone()));
            }
        }
        if blocking {
            cx.check_guards();
        }
        Ok(Some(point))
    }

    /// Forwards a call that waits for its queue or for its wait list. A call that has neither is taken to
    /// wait for every command.
    pub fn wait(&self, cx: &Cx) -> Checked {
        let effect = cx.call.effect();
        let outcome = if effect.queue.is_some() {
            cx.wait(Wait::Queue(self.queue_of(cx)?.as_ref()))
        } else if effect.wait_list.is_some() {
            cx.wait(Wait::Events(&cx.call.wait_list().collect::<SmallVec<[Handle; 4]>>()))
        } else {
            cx.wait(Wait::Context(None))
        };
        if outcome.is_success() {
            cx.check_guards();
        }
        Ok(())
    }

    /// The call's queue, if the call has one that is known.
    pub fn queue_of(&self, cx: &Cx) -> Checked<Option<Obj>> {
        let Some(at) = cx.call.effect().queue else { return Ok(None) };
        cx.get(Handle(cx.call.words()[at] as usize), self.queue)
    }
}
