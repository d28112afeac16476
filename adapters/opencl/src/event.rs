//! Events.

use crate::library::{Native, object, ptr};
use crate::status;
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_api::{Api, Callback, Handle, Passed, Status};
use offtrace_hal::{self as hal, EventState, Result};

type Notify = Box<dyn FnOnce() + Send>;

pub struct Event {
    pub native: Native,
    /// Where one operation took several commands, the first; `native` is then the last.
    pub first: Option<Native>,
}
object!(Event);

pub fn wait(event: &Native) -> Result<()> {
    // SAFETY: the list of one live event outlives the call.
    unsafe { event.cl.call(clWaitForEvents { num_events: 1, event_list: ptr(&event.handle) }) }.map_err(
        |error| {
            let ending =
                event.value::<Status>(CL_EVENT_COMMAND_EXECUTION_STATUS).map(|status| match status {
                    Status(0..) => String::new(),
                    _ => format!("the command ended with {}", status.name(Api::OpenCl)),
                });
            status::with_details(error, ending)
        },
    )
}

/// Has `callback` run when the event's command has ended. On failure the caller gets it back.
pub fn on_end(event: &Native, callback: Notify) -> std::result::Result<(), (hal::Error, Notify)> {
    unsafe extern "C" fn run(_: Handle, _: Status, callback: *mut Notify) {
        // SAFETY: it is the box from below, and OpenCL calls this once.
        (unsafe { Box::from_raw(callback) })();
    }
    let callback = Box::into_raw(Box::new(callback));
    // SAFETY: `run` has the signature that OpenCL gives, and gets the box; after a failure nobody has it.
    unsafe {
        let args = clSetEventCallback {
            event: event.handle,
            command_exec_callback_type: CL_COMPLETE,
            pfn_notify: Callback(run as *const () as usize),
            user_data: ptr(callback),
        };
        event.cl.call(args).map_err(|error| (error, *Box::from_raw(callback)))
    }
}

impl hal::Event for Event {
    fn state(&self) -> Result<EventState> {
        Ok(match self.native.value(CL_EVENT_COMMAND_EXECUTION_STATUS)? {
            CL_COMPLETE => EventState::Complete,
            CL_RUNNING => EventState::Running,
            ..0 => EventState::Failed,
            _ => EventState::Submitted,
        })
    }

    fn wait(&self) -> Result<()> {
        wait(&self.native)
    }

    fn profile(&self, moment: ur_profiling_info_t) -> Result<u64> {
        let first = self.first.as_ref().unwrap_or(&self.native);
        let (event, query) = match moment {
            UR_PROFILING_INFO_COMMAND_QUEUED => (first, CL_PROFILING_COMMAND_QUEUED),
            UR_PROFILING_INFO_COMMAND_SUBMIT => (first, CL_PROFILING_COMMAND_SUBMIT),
            UR_PROFILING_INFO_COMMAND_START => (first, CL_PROFILING_COMMAND_START),
            // "Complete" differs only for kernels that enqueue others, which UR has no queue for.
            _ => (&self.native, CL_PROFILING_COMMAND_END),
        };
        event.cl.value(cl::id::clGetEventProfilingInfo, &[event.handle.word(), query.into()])
    }

    fn on_end(&self, callback: Notify) -> Result<()> {
        on_end(&self.native, callback).map_err(|(error, _)| error)
    }

    fn native_queue(&self) -> Result<Option<usize>> {
        Ok(Some(self.native.value(CL_EVENT_COMMAND_QUEUE)?).filter(|&queue| queue != 0))
    }
}
