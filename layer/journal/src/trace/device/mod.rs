//! Times the kernels, copies and fills of OpenCL queues, and of UR queues with no door beneath them.
//!
//! Queues get profiling and commands an event, all hidden from the program. The program's own calls
//! collect the finished events as the run goes: there is no thread, no callback and no wait.

mod command;
mod events;
mod hiding;
mod queue;
mod role;

pub use role::Role;

use super::memory::Memory;
use super::pointer;
use super::table::Table;
use command::Command;
use events::Events;
use hiding::Profiling;
use offtrace_api::{Api, Handle, Passed, Ptr, Word, ur};
use offtrace_core::query::ur::{Subject, Ur};
use offtrace_core::{Call, DeviceWork, Next, Outcome};
use parking_lot::Mutex;
use queue::{Depth, Device, LONG_BACKLOG, Pending, Queue};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Queues that the program no longer touches are looked at this often.
const SWEEP_NS: u64 = 50_000_000;

/// Records finished work, with the number of its name.
pub type RecordWork<'a> = &'a dyn Fn(&DeviceWork, u32);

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

#[derive(Default)]
pub struct Devices {
    /// A queue stays until its handle is used again: its events may outlive it.
    queues: Table<Arc<Queue>>,
    devices: Mutex<FxHashMap<(Api, Word), Arc<Device>>>,
    /// The UR devices that the program was given.
    ur_devices: Mutex<FxHashSet<Word>>,
    capturing: Mutex<FxHashSet<Word>>,
    has_captured: AtomicBool,
    has_early_callbacks: AtomicBool,
    has_queues: [AtomicBool; 3],
    queue_count: AtomicU64,
    swept_ns: AtomicU64,
    lost: AtomicU64,
}

impl Devices {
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
        match role {
            Role::Enqueues(command) if is_recorded => return self.enqueue(command, call, next),
            Role::CreatesQueue => return (self.create_queue(call, next), None),
            Role::ProfilingInfo if self.times_any(api) => {
                let is_hidden = |queue: Handle| {
                    self.queue(api, queue.0 as Word).is_some_and(|queue| queue.hidden.is_some())
                };
                return (hiding::profiling_info(call, next, is_hidden), None);
            }
            Role::QueueInfo(count) => {
                if hiding::asks_for(call, count) && self.may_look(call) {
                    self.collect(api, first, record);
                }
                if let Some(given) = self.queue(api, first).as_ref().and_then(|queue| queue.hidden.as_ref()) {
                    return (hiding::queue_info(call, next, given), None);
                }
            }
            // In both APIs, zero is the state of a completed command.
            Role::SetsCallback if call.words()[1] != 0 => {
                self.has_early_callbacks.store(true, Ordering::Relaxed)
            }
            Role::ReleasesQueue if self.may_look(call) => self.collect(api, first, record),
            Role::ContextInfo(count) if !hiding::asks_for(call, count) => {}
            Role::ContextInfo(_) | Role::ReleasesContext if self.may_look(call) => {
                self.collect_all(Depth::Front, record)
            }
            Role::TearsDown => {
                self.collect_all(Depth::Front, record);
                self.queues.retain(|key, queue| key.0 != Api::Ur || queue.pending() == 0);
            }
            _ => {}
        }
        (next.run(), None)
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
        let is_due = queue.push(Pending { event, call: call.id(), kind, bytes, submitted });
        // A program that never waits must not make the backlog grow for ever.
        let is_pressing = || call.parent().is_none() && queue.pending() > LONG_BACKLOG;
        if command.blocks(call) || is_due && (self.may_look(call) || is_pressing()) {
            queue.collect(Depth::Front, record, &self.lost);
        }
        if submitted.end_ns > self.swept_ns.load(Ordering::Relaxed) + SWEEP_NS && self.may_look(call) {
            self.swept_ns.store(submitted.end_ns, Ordering::Relaxed);
            self.collect_all(Depth::Front, record);
        }
    }

    /// Takes in any other call that has succeeded.
    pub fn returned(&self, role: Role, call: &Call, record: RecordWork) {
        let (api, first, events) = (call.api(), call.words().first().copied().unwrap_or(0), Events::of(call));
        match role {
            Role::ListsDevices => self.learn_ur_devices(call),
            Role::Finishes => self.collect(api, first, record),
            Role::Maps if self.may_look(call) => self.collect(api, first, record),
            Role::WaitsForEvents | Role::EventInfo(_) if !self.times_any(api) => {}
            Role::WaitsForEvents => {
                let mut last = Handle::NULL;
                for queue in pointer::<Handle>(call, 1).iter(first as usize).map(|event| events.queue(event))
                {
                    if std::mem::replace(&mut last, queue) != queue {
                        self.collect(api, queue.0 as Word, record);
                    }
                }
            }
            Role::EventInfo(count) => {
                if hiding::asks_for(call, count)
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

    /// Whether a call that is not a wait may ask about events. A driver can hold an event's lock
    /// while it calls back, as PoCL does before the event is complete; callbacks may enqueue, but
    /// may not wait.
    fn may_look(&self, call: &Call) -> bool {
        let is_in_callback =
            call.ancestry().skip(1).any(|above| above.api() == call.api() || above.api() == Api::OpenCl);
        !is_in_callback && !self.has_early_callbacks.load(Ordering::Relaxed)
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
            let given: Ptr<Handle> = unsafe { Passed::from_word(next.words()[at]) };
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
