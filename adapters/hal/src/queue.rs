//! Queues, and the events of their commands.

use crate::{Command, Error, Object, Result, Work, ur};

/// A command, the events that it waits for, and what the caller needs back.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    /// The command.
    pub command: Command<'a>,
    /// Events, of any queue of the context, that must end first.
    pub wait: &'a [&'a dyn Event],
    /// Whether to return only when the command has ended.
    pub blocking: bool,
    /// Whether the caller needs an event.
    pub wants_event: bool,
}

/// A queue. Work that is pending when it is dropped still runs.
pub trait Queue: Object {
    /// The `UR_QUEUE_FLAG_*` that it was made with.
    fn flags(&self) -> ur::ur_queue_flags_t;

    /// Submits one command. If [`Submission::wants_event`], it returns one event for the whole command.
    ///
    /// # Safety
    /// The addresses in the command must stay valid until the command has ended, and a kernel must be sound
    /// with these arguments.
    unsafe fn submit(&self, submission: &Submission) -> Result<Option<Box<dyn Event>>>;

    /// Submits optional work, as [`Queue::submit`] does a command that doesn't block.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn submit_work(
        &self,
        _work: &Work,
        _wait: &[&dyn Event],
        _wants_event: bool,
    ) -> Result<Option<Box<dyn Event>>> {
        Err(Error::unsupported("this kind of command"))
    }

    /// Makes sure that the commands so far will start.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for the commands so far.
    fn finish(&self) -> Result<()>;

    /// Whether no command is pending.
    fn is_idle(&self) -> Result<bool> {
        Err(Error::unknown_query(ur::UR_QUEUE_INFO_EMPTY))
    }

    /// The native handle of an imported queue's device, where the adapter can tell.
    fn native_device(&self) -> Result<Option<usize>> {
        Ok(None)
    }
}

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventState {
    /// It has not started.
    Submitted,
    /// It is running.
    Running,
    /// It has ended.
    Complete,
    /// It has failed; [`Event::wait`] returns the error.
    Failed,
}

/// The progress of one command.
pub trait Event: Object {
    /// How far the command has come.
    fn state(&self) -> Result<EventState>;

    /// Waits for the command to end. Fails if the command failed.
    fn wait(&self) -> Result<()>;

    /// The time of a `UR_PROFILING_INFO_*` on the device's clock, in nanoseconds.
    fn profile(&self, moment: ur::ur_profiling_info_t) -> Result<u64>;

    /// Has `callback` run once, on any thread, when the command has ended; also if the event is
    /// dropped before. Where this is unsupported, the runtime waits on a thread of its own.
    fn on_end(&self, _callback: Box<dyn FnOnce() + Send>) -> Result<()> {
        Err(Error::unsupported("event callbacks"))
    }

    /// The native handle of an imported event's queue, if the event has a queue and the adapter can tell.
    fn native_queue(&self) -> Result<Option<usize>> {
        Ok(None)
    }
}
