//! Times the commands of UR queues that have no door beneath them: switches a queue's profiling on, and
//! answers the program as if it were off.

use crate::query::{Subject, Ur};
use offtrace_api::{Handle, Ptr, Status, ur};
use offtrace_core::apis::{EventClock, InfoQuery, Profiling, Progress, Times};
use offtrace_core::{Call, Driver, Next, Outcome};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

/// Where the functions that list devices have their array's capacity, and the array.
const CAPACITY: usize = 2;
const DEVICES: usize = 3;

/// The Unified Runtime's clock.
#[derive(Default)]
pub struct Clock {
    /// The devices that the program was given.
    devices: Mutex<FxHashSet<Handle>>,
}

impl Clock {
    /// Whether a device's commands pass no other door. Those of OpenCL and CUDA are timed there.
    fn is_only_seen_here(&self, driver: Ur, device: Handle) -> bool {
        // Any other handle may be a wild one, which a validator further in has yet to refuse.
        if device.is_null() || !self.devices.lock().contains(&device) {
            return false;
        }
        driver
            .backend_of(device)
            .is_ok_and(|backend| !matches!(backend, ur::UR_BACKEND_OPENCL | ur::UR_BACKEND_CUDA))
    }
}

impl EventClock for Clock {
    /// Notes every entry of the array, and follows none: the driver may have filled only some of them.
    fn devices_listed(&self, call: &Call) {
        if matches!(
            call.function(),
            ur::id::urDeviceGet | ur::id::urDeviceGetSelected | ur::id::urDevicePartition
        ) {
            self.devices.lock().extend(call.pointer::<Handle>(DEVICES).iter(call.words()[CAPACITY] as usize));
        }
    }

    fn create_queue(&self, call: &Call, next: Next) -> (Outcome, Profiling) {
        let is_timed = |create: &ur::urQueueCreate| self.is_only_seen_here(Ur(call.driver()), create.hDevice);
        let Some(create) = next.args().filter(is_timed) else { return (next.run(), Profiling::Off) };
        let none = ur::ur_queue_properties_t {
            stype: ur::UR_STRUCTURE_TYPE_QUEUE_PROPERTIES,
            pNext: Ptr::NULL,
            flags: 0,
        };
        let mut properties = create.pProperties.read().unwrap_or(none);
        if properties.flags & (ur::UR_QUEUE_FLAG_ON_DEVICE | ur::UR_QUEUE_FLAG_DISCARD_EVENTS) != 0 {
            return (next.run(), Profiling::Off);
        }
        if properties.flags & ur::UR_QUEUE_FLAG_PROFILING_ENABLE != 0 {
            return (next.run(), Profiling::Asked);
        }
        properties.flags |= ur::UR_QUEUE_FLAG_PROFILING_ENABLE;
        // SAFETY: the properties outlive the call.
        let forced = unsafe { Ptr::new(&properties) };
        (
            next.run_with(&ur::urQueueCreate { pProperties: forced, ..create }),
            Profiling::Forced(Box::default()),
        )
    }

    fn device_of_queue(&self, call: &Call) -> Handle {
        call.args::<ur::urQueueCreate>().map_or(Handle::NULL, |create| create.hDevice)
    }

    fn retain(&self, driver: &'static Driver, event: Handle) -> bool {
        // SAFETY: the event is alive.
        unsafe { driver.call(ur::urEventRetain { hEvent: event }) }.is_some_and(Status::is_success)
    }

    fn release(&self, driver: &'static Driver, event: Handle) -> bool {
        // SAFETY: the trace holds a reference to the event.
        unsafe { driver.call(ur::urEventRelease { hEvent: event }) }.is_some_and(Status::is_success)
    }

    fn queue_of(&self, driver: &'static Driver, event: Handle) -> Handle {
        // A timestamp has its time whether or not its queue profiles, so there is nothing to hide about it.
        match Ur(driver).value(Subject::Event(event), ur::UR_EVENT_INFO_COMMAND_TYPE) {
            Ok(ur::UR_COMMAND_TIMESTAMP_RECORDING_EXP) => Handle::NULL,
            _ => Ur(driver).value(Subject::Event(event), ur::UR_EVENT_INFO_COMMAND_QUEUE).unwrap_or_default(),
        }
    }

    fn progress(&self, driver: &'static Driver, event: Handle) -> Progress {
        match Ur(driver).value(Subject::Event(event), ur::UR_EVENT_INFO_COMMAND_EXECUTION_STATUS) {
            Ok(ur::UR_EVENT_STATUS_QUEUED | ur::UR_EVENT_STATUS_SUBMITTED | ur::UR_EVENT_STATUS_RUNNING) => {
                Progress::Pending
            }
            Ok(ur::UR_EVENT_STATUS_COMPLETE) => {
                times(driver, event).map_or(Progress::Untimed, Progress::Done)
            }
            _ => Progress::Untimed,
        }
    }

    fn calls_back_early(&self, call: &Call) -> bool {
        call.args::<ur::urEventSetCallback>()
            .is_some_and(|args| args.execStatus != ur::UR_EXECUTION_INFO_COMPLETE)
    }

    fn asks_for_references(&self, call: &Call) -> bool {
        let name = match call.function() {
            ur::id::urContextGetInfo => ur::UR_CONTEXT_INFO_REFERENCE_COUNT,
            ur::id::urQueueGetInfo => ur::UR_QUEUE_INFO_REFERENCE_COUNT,
            ur::id::urEventGetInfo => ur::UR_EVENT_INFO_REFERENCE_COUNT,
            _ => return false,
        };
        InfoQuery(call).name() == name
    }

    fn query_queue(&self, call: &Call, next: Next, _given: &[u64]) -> Outcome {
        let (outcome, query) = (next.run(), InfoQuery(call));
        if outcome.is_success()
            && call.function() == ur::id::urQueueGetInfo
            && query.name() == ur::UR_QUEUE_INFO_FLAGS
        {
            query.change(|flags: u32| flags & !ur::UR_QUEUE_FLAG_PROFILING_ENABLE);
        }
        outcome
    }

    fn no_times(&self) -> Status {
        ur::UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE
    }

    fn proves_event_alive(&self, status: Status) -> bool {
        matches!(status, ur::UR_RESULT_SUCCESS | ur::UR_RESULT_ERROR_INVALID_VALUE)
    }
}

fn times(driver: &'static Driver, event: Handle) -> Option<Times> {
    // Adapters give zero for a time that they never took.
    let time = |name| Ur(driver).value(Subject::Times(event), name).ok().filter(|&time: &u64| time != 0);
    let (end, start) = (time(ur::UR_PROFILING_INFO_COMMAND_END)?, time(ur::UR_PROFILING_INFO_COMMAND_START)?);
    Times::checked(time(ur::UR_PROFILING_INFO_COMMAND_QUEUED), start, end)
}
