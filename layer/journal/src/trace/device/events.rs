//! The driver calls on events that timing needs, alike for OpenCL and UR.

use offtrace_api::{Api, Handle, Ptr, Status, cl, ur};
use offtrace_core::query::opencl;
use offtrace_core::query::ur as ur_query;
use offtrace_core::{Call, Driver};

/// A command's times, on its device's clock.
#[derive(Clone, Copy)]
pub struct Times {
    /// When it was enqueued, where the driver says.
    pub queued: Option<u64>,
    pub start: u64,
    pub end: u64,
}

/// How far a command has come.
pub enum Progress {
    Pending,
    Done(Times),
    /// It failed, or the driver has no times for it.
    Untimed,
}

/// One driver's events. Every handle given must be alive.
#[derive(Clone, Copy)]
pub struct Events {
    pub api: Api,
    driver: &'static Driver,
}

impl Events {
    pub fn of(call: &Call) -> Events {
        Events { api: call.api(), driver: call.driver() }
    }

    /// Returns whether we now hold a reference.
    pub fn retain(self, event: Handle) -> bool {
        // SAFETY: the event is alive.
        let status = unsafe {
            match self.api {
                Api::Ur => self.driver.call(ur::urEventRetain { hEvent: event }),
                _ => self.driver.call(cl::clRetainEvent { event }),
            }
        };
        status.is_some_and(Status::is_success)
    }

    /// Gives up our reference. Returns whether the driver took it.
    pub fn release(self, event: Handle) -> bool {
        // SAFETY: we hold a reference.
        let status = unsafe {
            match self.api {
                Api::Ur => self.driver.call(ur::urEventRelease { hEvent: event }),
                _ => self.driver.call(cl::clReleaseEvent { event }),
            }
        };
        status.is_some_and(Status::is_success)
    }

    /// The queue of an event's command; null for a user's event.
    pub fn queue(self, event: Handle) -> Handle {
        self.info(event, cl::CL_EVENT_COMMAND_QUEUE, ur::UR_EVENT_INFO_COMMAND_QUEUE).unwrap_or_default()
    }

    /// Asks, and never waits.
    pub fn progress(self, event: Handle) -> Progress {
        // OpenCL gives no times until a command is complete, which saves asking for its state.
        if self.api == Api::OpenCl
            && let Some(times) = self.times(event)
        {
            return Progress::Done(times);
        }
        // Both APIs count down to zero through running, submitted and queued; all else is a failure.
        let status = self.info::<i32>(
            event,
            cl::CL_EVENT_COMMAND_EXECUTION_STATUS,
            ur::UR_EVENT_INFO_COMMAND_EXECUTION_STATUS,
        );
        match status {
            Ok(1..=3) => Progress::Pending,
            Ok(0) => self.times(event).map_or(Progress::Untimed, Progress::Done),
            _ => Progress::Untimed,
        }
    }

    fn times(self, event: Handle) -> Option<Times> {
        let end = self.time(event, cl::CL_PROFILING_COMMAND_END, ur::UR_PROFILING_INFO_COMMAND_END)?;
        let start = self.time(event, cl::CL_PROFILING_COMMAND_START, ur::UR_PROFILING_INFO_COMMAND_START)?;
        let queued = self.time(event, cl::CL_PROFILING_COMMAND_QUEUED, ur::UR_PROFILING_INFO_COMMAND_QUEUED);
        (start <= end).then_some(Times { queued: queued.filter(|&queued| queued <= start), start, end })
    }

    fn info<T: offtrace_api::Plain>(
        self,
        event: Handle,
        opencl_name: u32,
        ur_name: u32,
    ) -> Result<T, Status> {
        match self.api {
            Api::Ur => ur_query::Ur(self.driver).value(ur_query::Subject::Event(event), ur_name),
            _ => opencl::OpenCl(self.driver).value(opencl::Subject::Event(event), opencl_name),
        }
    }

    /// `None` also for zero, which drivers give for a time that they never took.
    fn time(self, event: Handle, opencl_name: u32, ur_name: u32) -> Option<u64> {
        let mut time = 0u64;
        // SAFETY: the event is alive, and `time` has the size given and outlives the call.
        let status = unsafe {
            let value = Ptr::new(&raw mut time).cast();
            match self.api {
                Api::Ur => self.driver.call(ur::urEventGetProfilingInfo {
                    hEvent: event,
                    propName: ur_name,
                    propSize: size_of::<u64>(),
                    pPropValue: value,
                    pPropSizeRet: Ptr::NULL,
                }),
                _ => self.driver.call(cl::clGetEventProfilingInfo {
                    event,
                    param_name: opencl_name,
                    param_value_size: size_of::<u64>(),
                    param_value: value,
                    param_value_size_ret: Ptr::NULL,
                }),
            }
        };
        (status?.is_success() && time != 0).then_some(time)
    }
}
