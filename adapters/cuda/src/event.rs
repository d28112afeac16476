//! Events, and the times of commands on the host's clock.

use crate::clock::host_time;
use crate::driver;
use crate::lane::{Lane, Point};
use crate::mark::Mark;
use crate::scope::Scope;
use offtrace_api::{Handle, Status};
use offtrace_hal::{self as hal, Error, EventState, Object, Ownership, Result, ur};
use std::sync::Arc;

/// An event whose host time is known. CUDA gives only the time between two events, so a command's
/// time is measured from this event.
pub struct Epoch {
    mark: Mark,
    host_time: u64,
}

impl Epoch {
    /// Records an event on a stream of its own, which nothing delays. The context must be current.
    pub fn now(scope: &Arc<Scope>) -> Result<Arc<Epoch>> {
        let lane = Lane::new(scope, 0)?;
        let mark = lane.turn()?.mark(true)?;
        mark.wait()?;
        Ok(Arc::new(Epoch { mark, host_time: host_time() }))
    }
}

/// What a profiling queue adds to an event.
pub struct Timing {
    pub epoch: Arc<Epoch>,
    pub submitted: u64,
    /// `None` for a command that takes no time.
    pub start: Option<Mark>,
}

/// The end of a command.
pub enum Event {
    Submitted(Arc<Point>, Option<Timing>),
    Imported(Mark),
}

impl Event {
    pub fn imported(scope: &Arc<Scope>, handle: Handle, ownership: Ownership) -> Event {
        Event::Imported(Mark::imported(scope, handle, ownership))
    }
}

impl Object for Event {
    fn native(&self) -> Result<usize> {
        match self {
            Event::Submitted(point, _) => Ok(point.mark()?.share().0),
            Event::Imported(mark) => Ok(mark.handle.0),
        }
    }
}

impl hal::Event for Event {
    fn state(&self) -> Result<EventState> {
        let has_ended = match self {
            Event::Submitted(point, _) => point.has_ended(),
            Event::Imported(mark) => mark.has_ended(),
        };
        match has_ended {
            Ok(ended) => Ok(if ended { EventState::Complete } else { EventState::Submitted }),
            // A device fault is sticky, so a later wait fails too, and reports the driver's message.
            Err(error) if error.native().is_some_and(|native| driver::is_fault(Status(native.code))) => {
                Ok(EventState::Failed)
            }
            Err(error) => Err(error),
        }
    }

    fn wait(&self) -> Result<()> {
        match self {
            Event::Submitted(point, _) => point.wait(),
            Event::Imported(mark) => mark.wait(),
        }
    }

    fn profile(&self, moment: ur::ur_profiling_info_t) -> Result<u64> {
        let Event::Submitted(point, Some(Timing { epoch, submitted, start })) = self else {
            let message = "the event's queue does not profile";
            return Err(Error::new(ur::UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, message));
        };
        let end = point.mark()?;
        let start = start.as_ref().unwrap_or(end);
        let started = || Ok((epoch.host_time + start.nanoseconds_since(&epoch.mark)?).max(*submitted));
        match moment {
            ur::UR_PROFILING_INFO_COMMAND_QUEUED | ur::UR_PROFILING_INFO_COMMAND_SUBMIT => Ok(*submitted),
            ur::UR_PROFILING_INFO_COMMAND_START => started(),
            // The driver gives a float, so a duration is precise only if it is measured from its own start.
            ur::UR_PROFILING_INFO_COMMAND_END | ur::UR_PROFILING_INFO_COMMAND_COMPLETE => {
                Ok(started()? + end.nanoseconds_since(start)?)
            }
            _ => Err(Error::unknown_query(moment)),
        }
    }
}
