//! Times the kernels, copies and fills of OpenCL queues, and of UR queues with no door beneath them.
//!
//! Queues get profiling and commands an event, all hidden from the program. The program's own calls
//! collect the finished events as the run goes: there is no thread, no callback and no wait.

mod command;
mod events;
mod hiding;
mod queue;

use super::memory::Memory;
use super::pointer;
use crate::signature::Activity;
use command::Command;
use dashmap::DashMap;
use events::Events;
use hiding::Profiling;
use offtrace_api::{Api, FunctionId, Handle, Word, cl, ur};
use offtrace_core::query::ur::{Subject, Ur};
use offtrace_core::{Call, DeviceWork, Next, Outcome};
use parking_lot::Mutex;
use queue::{Depth, Device, Pending, Queue};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Queues that the program no longer touches are looked at this often.
const SWEEP_NS: u64 = 50_000_000;

/// Records finished work, with the number of its name.
pub type RecordWork<'a> = &'a dyn Fn(&DeviceWork, u32);

/// What a function has to do with timing.
#[derive(Clone, Copy)]
pub enum Role {
    /// It gives UR devices: an array in its fourth word, whose capacity is the third.
    ListsDevices,
    CreatesQueue,
    Enqueues(Command),
    /// It waits for, or lets go of, the queue in its first word.
    DrainsQueue,
    /// It waits for the events in its first two words.
    WaitsForEvents,
    /// It may end a context, which our events must not keep alive.
    ReleasesContext,
    /// It starts or ends the capture of a UR queue, whose commands meanwhile don't run.
    Captures(bool),
    QueueInfo,
    EventInfo,
    ProfilingInfo,
    /// It is a query in which this name asks for a reference count that our events add to.
    CountInfo(u32),
}

impl Role {
    pub fn of(function: FunctionId, activity: Activity) -> Option<Role> {
        Some(match function.name() {
            _ if function.api() == Api::Cuda => return None,
            "urDeviceGet" | "urDeviceGetSelected" | "urDevicePartition" => Role::ListsDevices,
            "clCreateCommandQueue"
            | "clCreateCommandQueueWithProperties"
            | "clCreateCommandQueueWithPropertiesKHR"
            | "urQueueCreate"
            | "urQueueCreateWithNativeHandle" => Role::CreatesQueue,
            "clFinish" | "clReleaseCommandQueue" | "urQueueFinish" | "urQueueRelease" => Role::DrainsQueue,
            "clWaitForEvents" | "urEventWait" => Role::WaitsForEvents,
            "clReleaseContext" | "urContextRelease" | "urAdapterRelease" | "urLoaderTearDown" => {
                Role::ReleasesContext
            }
            "urQueueBeginGraphCaptureExp" | "urQueueBeginCaptureIntoGraphExp" => Role::Captures(true),
            "urQueueEndGraphCaptureExp" => Role::Captures(false),
            "clGetCommandQueueInfo" | "urQueueGetInfo" => Role::QueueInfo,
            "clGetEventInfo" | "urEventGetInfo" => Role::EventInfo,
            "clGetEventProfilingInfo" | "urEventGetProfilingInfo" => Role::ProfilingInfo,
            "clGetContextInfo" => Role::CountInfo(cl::CL_CONTEXT_REFERENCE_COUNT),
            "urContextGetInfo" => Role::CountInfo(ur::UR_CONTEXT_INFO_REFERENCE_COUNT),
            _ => Role::Enqueues(Command::of(function, activity)?),
        })
    }
}

/// A command that was enqueued, with an event that we hold.
pub struct Timed {
    queue: Arc<Queue>,
    command: Command,
    event: Handle,
}

/// The call that enqueued a command.
#[derive(Clone, Copy)]
pub struct Submitted {
    /// The number of its kernel's name.
    pub name: u32,
    pub start_ns: u64,
    pub end_ns: u64,
}

pub struct Devices {
    /// A queue stays until its handle is used again: its events may outlive it.
    queues: DashMap<(Api, Word), Arc<Queue>, FxBuildHasher>,
    devices: Mutex<FxHashMap<(Api, Word), Arc<Device>>>,
    /// The UR devices that the program was given.
    ur_devices: Mutex<FxHashSet<Word>>,
    capturing: Mutex<FxHashSet<Word>>,
    has_captured: AtomicBool,
    has_queues: [AtomicBool; 3],
    queue_count: AtomicU64,
    swept_ns: AtomicU64,
    lost: AtomicU64,
}

impl Devices {
    pub fn new() -> Devices {
        let (devices, ur_devices, capturing, has_captured, has_queues, queue_count, swept_ns, lost) =
            Default::default();
        let queues = DashMap::with_hasher_and_shard_amount(FxBuildHasher, 32);
        Devices {
            queues,
            devices,
            ur_devices,
            capturing,
            has_captured,
            has_queues,
            queue_count,
            swept_ns,
            lost,
        }
    }

    /// Forwards a call. A command is timed only if its call `is_recorded`.
    pub fn forward(
        &self,
        role: Role,
        call: &Call,
        next: Next,
        is_recorded: bool,
        record: RecordWork,
    ) -> (Outcome, Option<Timed>) {
        let (api, first) = (call.api(), call.words().first().copied().unwrap_or(0));
        let outcome = match role {
            Role::Enqueues(command) if is_recorded => return self.enqueue(command, call, next),
            Role::CreatesQueue => self.create_queue(call, next),
            Role::ProfilingInfo => hiding::profiling_info(call, next, |queue| {
                self.queue(api, queue.0 as Word).is_some_and(|queue| queue.hidden.is_some())
            }),
            Role::QueueInfo => {
                let count = if api == Api::Ur {
                    ur::UR_QUEUE_INFO_REFERENCE_COUNT
                } else {
                    cl::CL_QUEUE_REFERENCE_COUNT
                };
                if hiding::is_reference_count(call, count) {
                    self.collect(api, first, record);
                }
                match self.queue(api, first).as_ref().and_then(|queue| queue.hidden.as_ref()) {
                    Some(given) => hiding::queue_info(call, next, given),
                    None => next.run(),
                }
            }
            Role::DrainsQueue if call.function().name().contains("Release") => {
                self.collect(api, first, record);
                next.run()
            }
            Role::CountInfo(name) if !hiding::is_reference_count(call, name) => next.run(),
            Role::CountInfo(_) | Role::ReleasesContext => {
                self.collect_all(Depth::Front, record);
                next.run()
            }
            _ => next.run(),
        };
        (outcome, None)
    }

    /// Takes a command that [`Devices::forward`] has enqueued.
    pub fn submitted(
        &self,
        timed: Timed,
        call: &Call,
        submitted: Submitted,
        memory: &Memory,
        record: RecordWork,
    ) {
        let Timed { queue, command, event } = timed;
        let (kind, bytes) = command.work(call, memory);
        if queue.push(Pending { event, call: call.id(), kind, bytes, submitted }) || command.blocks(call) {
            queue.collect(Depth::Front, record, &self.lost);
        }
        if submitted.end_ns > self.swept_ns.load(Ordering::Relaxed) + SWEEP_NS {
            self.swept_ns.store(submitted.end_ns, Ordering::Relaxed);
            self.collect_all(Depth::Front, record);
        }
    }

    /// Takes in any other call that has succeeded.
    pub fn returned(&self, role: Role, call: &Call, record: RecordWork) {
        let (api, first, events) = (call.api(), call.words().first().copied().unwrap_or(0), Events::of(call));
        match role {
            Role::ListsDevices => self.learn_ur_devices(call),
            Role::DrainsQueue => self.collect(api, first, record),
            Role::WaitsForEvents if !self.times_any(api) => {}
            Role::WaitsForEvents => {
                let mut last = Handle::NULL;
                for queue in pointer::<Handle>(call, 1).iter(first as usize).map(|event| events.queue(event))
                {
                    if std::mem::replace(&mut last, queue) != queue {
                        self.collect(api, queue.0 as Word, record);
                    }
                }
            }
            Role::EventInfo => {
                let count = if api == Api::Ur {
                    ur::UR_EVENT_INFO_REFERENCE_COUNT
                } else {
                    cl::CL_EVENT_REFERENCE_COUNT
                };
                if hiding::is_reference_count(call, count)
                    && let Some(queue) = self.queue(api, events.queue(Handle(first as usize)).0 as Word)
                {
                    hiding::discount_reference(call, &queue);
                }
            }
            Role::Captures(true) => {
                self.capturing.lock().insert(first);
                self.has_captured.store(true, Ordering::Relaxed);
            }
            Role::Captures(false) => _ = self.capturing.lock().remove(&first),
            _ => {}
        }
    }

    /// Records all that has finished, while the drivers still work.
    pub fn collect_at_exit(&self, record: RecordWork) {
        self.collect_all(Depth::AtExit, record);
    }

    /// Sentences on the commands that have no times.
    pub fn gaps(&self) -> Vec<String> {
        let pending = self.queues.iter().map(|queue| queue.pending() as u64).sum();
        let counts = [
            (pending, "had not finished at exit"),
            (self.lost.load(Ordering::Relaxed), "failed, or got no times from the driver"),
        ];
        let sentence = |(count, why)| {
            (count > 0).then(|| format!("{count} command(s) are not on its device tracks: they {why}"))
        };
        counts.into_iter().filter_map(sentence).collect()
    }

    fn queue(&self, api: Api, handle: Word) -> Option<Arc<Queue>> {
        self.queues.get(&(api, handle)).map(|queue| Arc::clone(&queue))
    }

    fn times_any(&self, api: Api) -> bool {
        self.has_queues[api as usize].load(Ordering::Relaxed)
    }

    fn collect(&self, api: Api, handle: Word, record: RecordWork) {
        if let Some(queue) = self.queue(api, handle) {
            queue.collect(Depth::Front, record, &self.lost);
        }
    }

    fn collect_all(&self, depth: Depth, record: RecordWork) {
        let busy: Vec<Arc<Queue>> =
            self.queues.iter().filter(|queue| queue.pending() > 0).map(|queue| Arc::clone(&queue)).collect();
        busy.iter().for_each(|queue| queue.collect(depth, record, &self.lost));
    }

    fn enqueue(&self, command: Command, call: &Call, next: Next) -> (Outcome, Option<Timed>) {
        let (handle, events, at) = (call.words()[0], Events::of(call), usize::from(command.event));
        let is_captured =
            || self.has_captured.load(Ordering::Relaxed) && self.capturing.lock().contains(&handle);
        let Some(queue) = self.queue(call.api(), handle).filter(|_| !is_captured()) else {
            return (next.run(), None);
        };
        let mut event = Handle::NULL;
        let outcome = if next.words()[at] == 0 {
            // SAFETY: the word is where the driver stores the event, and `event` outlives the call.
            unsafe { hiding::run_replacing(next, at, (&raw mut event).expose_provenance() as Word) }
        } else {
            // SAFETY: the word is the pointer through which the driver stores the event.
            let given: offtrace_api::Ptr<Handle> =
                unsafe { offtrace_api::Passed::from_word(next.words()[at]) };
            let outcome = next.run();
            let made = outcome.is_success().then(|| given.read()).flatten();
            event = made.filter(|&made| !made.is_null() && events.retain(made)).unwrap_or_default();
            outcome
        };
        (outcome, (outcome.is_success() && !event.is_null()).then_some(Timed { queue, command, event }))
    }

    fn create_queue(&self, call: &Call, next: Next) -> Outcome {
        let (api, device) = (call.api(), call.words()[1]);
        let is_ours = api == Api::OpenCl
            || call.function() == ur::id::urQueueCreate && self.is_only_seen_by_ur(call, device);
        let (outcome, profiling) =
            if is_ours { hiding::create_queue(call, next) } else { (next.run(), Profiling::Off) };
        if !outcome.is_success() {
            return outcome;
        }
        let handle = if api == Api::Ur {
            pointer(call, call.words().len() - 1).read().unwrap_or(0)
        } else {
            outcome.value
        };
        let hidden = match profiling {
            Profiling::Asked => None,
            Profiling::Forced(given) => Some(given),
            Profiling::Off => {
                self.queues.remove(&(api, handle));
                return outcome;
            }
        };
        let device = {
            let mut devices = self.devices.lock();
            let number = devices.keys().filter(|key| key.0 == api).count() as u32;
            Arc::clone(devices.entry((api, device)).or_insert_with(|| Arc::new(Device::new(number))))
        };
        let number = self.queue_count.fetch_add(1, Ordering::Relaxed) + 1;
        self.has_queues[api as usize].store(true, Ordering::Relaxed);
        self.queues.insert((api, handle), Arc::new(Queue::new(Events::of(call), number, device, hidden)));
        outcome
    }

    /// Notes the entries of the list, unread: the driver may have filled only some of them.
    fn learn_ur_devices(&self, call: &Call) {
        let listed = pointer::<Word>(call, 3).iter(call.words()[2] as usize);
        let mut devices = self.ur_devices.lock();
        devices.extend(listed);
    }

    /// Whether a UR device's commands pass no other door. Those of OpenCL and CUDA are timed there.
    fn is_only_seen_by_ur(&self, call: &Call, device: Word) -> bool {
        // Any other handle may be a wild one, which a validator further in has yet to refuse.
        if device == 0 || !self.ur_devices.lock().contains(&device) {
            return false;
        }
        let driver = Ur(call.driver());
        let platform = driver.value(Subject::Device(Handle(device as usize)), ur::UR_DEVICE_INFO_PLATFORM);
        let backend = platform
            .and_then(|platform| driver.value(Subject::Platform(platform), ur::UR_PLATFORM_INFO_BACKEND));
        backend.is_ok_and(|backend: u32| !matches!(backend, ur::UR_BACKEND_OPENCL | ur::UR_BACKEND_CUDA))
    }
}
