//! Times the kernels, copies and fills of the APIs that have an [`EventClock`].
//!
//! Queues get profiling and commands an event, all hidden from the program. The program's own calls
//! collect the finished events as the run goes: there is no thread, no callback and no wait.

mod part;
mod queue;

pub use part::Part;
pub use queue::{RecordWork, Submitted};

use crate::memory::{self, Memory};
use offtrace_api::{Api, Handle, Passed, Ptr, Status, Word};
use offtrace_core::apis::{self, Action, EventClock, InfoQuery, Profiling};
use offtrace_core::sync::ReadMostly;
use offtrace_core::{Call, Direction, Next, Outcome, WorkKind};
use parking_lot::Mutex;
use queue::{BusyQueues, Depth, Device, Events, LONG_BACKLOG, Pending, Queue};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Queues that the program no longer touches are looked at this often.
const SWEEP_NS: u64 = 50_000_000;

/// A command that was enqueued, with an event that we hold.
pub struct Timed {
    queue: Arc<Queue>,
    event: Handle,
}

/// The queues and devices of a process, and the commands on them that await their times.
#[derive(Default)]
pub struct Devices {
    clocks: [Option<&'static dyn EventClock>; Api::CAPACITY],
    /// A queue stays until its handle is used again: its events may outlive it.
    queues: ReadMostly<FxHashMap<(Api, Word), Arc<Queue>>>,
    busy: BusyQueues,
    devices: Mutex<FxHashMap<(Api, Handle), Arc<Device>>>,
    capturing: Mutex<FxHashSet<Word>>,
    has_captured: AtomicBool,
    has_early_callbacks: AtomicBool,
    has_queues: [AtomicBool; Api::CAPACITY],
    queue_count: AtomicU64,
    swept_ns: AtomicU64,
    lost: AtomicU64,
}

/// The queue or other object that a call is about; zero if it names none.
fn target(call: &Call) -> Word {
    let effect = call.effect();
    effect.queue.or(effect.subject).map_or(0, |at| call.words()[at])
}

impl Devices {
    pub fn new() -> Devices {
        let mut devices = Devices::default();
        for native in apis::all() {
            devices.clocks[native.api().index()] = native.clock().map(|clock| &*Box::leak(clock));
        }
        devices
    }

    /// Whether the commands of `api` are timed here.
    pub fn has_clock(&self, api: Api) -> bool {
        self.clocks[api.index()].is_some()
    }

    /// Forwards a call. A command is timed only if its call `is_recorded`.
    #[inline]
    pub fn forward(
        &self,
        part: Part,
        call: &Call,
        next: Next,
        is_recorded: bool,
        record: RecordWork,
    ) -> (Outcome, Option<Timed>) {
        let Some(events) = self.events(call) else { return (next.run(), None) };
        let Events { api, clock, .. } = events;
        match part {
            Part::Enqueues { queue, event } if is_recorded => {
                return self.enqueue(events, call.words()[queue], event, next);
            }
            Part::CreatesQueue => return (self.create_queue(events, call, next), None),
            Part::QueriesTimes if self.times_any(api) => return (self.query_times(events, call, next), None),
            Part::QueriesQueue => {
                if clock.asks_for_references(call) && self.may_look(call) {
                    self.collect(api, target(call), record);
                }
                if let Some(given) =
                    self.queue(api, target(call)).as_ref().and_then(|queue| queue.hidden.as_ref())
                {
                    return (clock.query_queue(call, next, given), None);
                }
            }
            Part::SetsCallback if clock.calls_back_early(call) => {
                self.has_early_callbacks.store(true, Ordering::Relaxed)
            }
            Part::ReleasesQueue if self.may_look(call) => self.collect(api, target(call), record),
            Part::QueriesContext if !clock.asks_for_references(call) => {}
            Part::QueriesContext | Part::ReleasesContext if self.may_look(call) => {
                self.collect_all(Depth::Front, record)
            }
            Part::TearsDown => {
                self.collect_all(Depth::Front, record);
                self.queues.write().retain(|key, queue| key.0 != api || queue.pending() == 0);
                self.busy.forget(api);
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
        let Timed { queue, event } = timed;
        let (kind, bytes) = work(call, memory);
        let is_due = queue.push(Pending { event, call: call.id(), kind, bytes, submitted }, &self.busy);
        // A program that never waits must not make the backlog grow for ever.
        let is_pressing = || call.parent().is_none() && queue.pending() > LONG_BACKLOG;
        if call.blocks() || is_due && (self.may_look(call) || is_pressing()) {
            queue.collect(Depth::Front, record, &self.lost, &self.busy);
        }
        if submitted.end_ns > self.swept_ns.load(Ordering::Relaxed) + SWEEP_NS && self.may_look(call) {
            self.swept_ns.store(submitted.end_ns, Ordering::Relaxed);
            self.collect_all(Depth::Front, record);
        }
    }

    /// Takes in any other call that has succeeded.
    pub fn returned(&self, part: Part, call: &Call, record: RecordWork) {
        let Some(events) = self.events(call) else { return };
        let Events { api, clock, .. } = events;
        match part {
            Part::ListsDevices => clock.devices_listed(call),
            Part::Finishes => self.collect(api, target(call), record),
            Part::Maps if self.may_look(call) => self.collect(api, target(call), record),
            Part::WaitsForEvents | Part::QueriesEvent if !self.times_any(api) => {}
            Part::WaitsForEvents => {
                let mut last = Handle::NULL;
                for queue in call.wait_list().map(|event| events.queue(event)) {
                    if std::mem::replace(&mut last, queue) != queue {
                        self.collect(api, queue.word(), record);
                    }
                }
            }
            // The program must not see the reference that we hold.
            Part::QueriesEvent if clock.asks_for_references(call) => {
                let event = Handle(target(call) as usize);
                if self.queue(api, events.queue(event).word()).is_some_and(|queue| queue.holds(event)) {
                    InfoQuery(call).change(|count: u32| count.saturating_sub(1));
                }
            }
            Part::BeginsCapture => {
                self.capturing.lock().insert(target(call));
                self.has_captured.store(true, Ordering::Relaxed);
            }
            Part::EndsCapture => _ = self.capturing.lock().remove(&target(call)),
            _ => {}
        }
    }

    /// Records all that has finished, while the drivers still work.
    pub fn collect_at_exit(&self, record: RecordWork) {
        self.collect_all(Depth::AtExit, record);
    }

    /// Sentences on the commands that have no times.
    pub fn gaps(&self) -> Vec<String> {
        let pending = self.queues.read().values().map(|queue| queue.pending() as u64).sum();
        let counts = [
            (pending, "had not finished at exit"),
            (self.lost.load(Ordering::Relaxed), "failed, or got no times from the driver"),
        ];
        let sentence = |(count, why)| {
            (count > 0).then(|| format!("{count} command(s) are not on its device tracks: they {why}"))
        };
        counts.into_iter().filter_map(sentence).collect()
    }

    fn events(&self, call: &Call) -> Option<Events> {
        let api = call.api();
        Some(Events { api, clock: self.clocks[api.index()]?, driver: call.driver() })
    }

    fn queue(&self, api: Api, handle: Word) -> Option<Arc<Queue>> {
        self.queues.read().get(&(api, handle)).cloned()
    }

    /// Whether a call that is not a wait may ask about events. A driver can hold an event's lock
    /// while it calls back, as PoCL does before the event is complete; callbacks may enqueue, but
    /// may not wait.
    fn may_look(&self, call: &Call) -> bool {
        let is_in_callback =
            call.ancestry().skip(1).any(|above| above.api() == call.api() || !above.api().has_adapters());
        !is_in_callback && !self.has_early_callbacks.load(Ordering::Relaxed)
    }

    fn times_any(&self, api: Api) -> bool {
        self.has_queues[api.index()].load(Ordering::Relaxed)
    }

    fn collect(&self, api: Api, handle: Word, record: RecordWork) {
        if let Some(queue) = self.queue(api, handle) {
            queue.collect(Depth::Front, record, &self.lost, &self.busy);
        }
    }

    fn collect_all(&self, depth: Depth, record: RecordWork) {
        self.busy.current().iter().for_each(|queue| queue.collect(depth, record, &self.lost, &self.busy));
    }

    /// Forwards a command for the queue `handle`, and keeps its event, which goes through the word `at`.
    fn enqueue(&self, events: Events, handle: Word, at: usize, next: Next) -> (Outcome, Option<Timed>) {
        let is_captured =
            || self.has_captured.load(Ordering::Relaxed) && self.capturing.lock().contains(&handle);
        let Some(queue) = self.queue(events.api, handle).filter(|_| !is_captured()) else {
            return (next.run(), None);
        };
        let mut event = Handle::NULL;
        let outcome = if next.words()[at] == 0 {
            // SAFETY: the word is where the driver stores the event, and `event` outlives the call.
            unsafe { next.run_replacing(at, (&raw mut event).expose_provenance() as Word) }
        } else {
            // SAFETY: the word is the pointer through which the driver stores the event.
            let given = unsafe { Ptr::<Handle>::from_word(next.words()[at]).trusted() };
            let outcome = next.run();
            let made = outcome.is_success().then(|| given.read()).flatten();
            event = made.filter(|&made| !made.is_null() && events.retain(made)).unwrap_or_default();
            outcome
        };
        (outcome, (outcome.is_success() && !event.is_null()).then_some(Timed { queue, event }))
    }

    fn create_queue(&self, events: Events, call: &Call, next: Next) -> Outcome {
        let (api, (outcome, profiling)) = (events.api, events.clock.create_queue(call, next));
        let Some(handle) = call.made(outcome) else { return outcome };
        let hidden = match profiling {
            Profiling::Asked => None,
            Profiling::Forced(given) => Some(given),
            Profiling::Off => {
                self.queues.write().remove(&(api, handle));
                return outcome;
            }
        };
        let device = {
            let mut devices = self.devices.lock();
            let number = devices.keys().filter(|key| key.0 == api).count() as u32;
            Arc::clone(
                devices
                    .entry((api, events.clock.device_of_queue(call)))
                    .or_insert_with(|| Arc::new(Device::new(number))),
            )
        };
        let number = self.queue_count.fetch_add(1, Ordering::Relaxed) + 1;
        self.has_queues[api.index()].store(true, Ordering::Relaxed);
        self.queues.write().insert((api, handle), Arc::new(Queue::new(events, number, device, hidden)));
        outcome
    }

    /// Forwards a query for an event's times, and takes the answer back if only we asked for profiling.
    fn query_times(&self, events: Events, call: &Call, next: Next) -> Outcome {
        let (value, size) = (InfoQuery(call).value::<u64>(), InfoQuery(call).size_returned());
        let before = (value.read(), size.read());
        let outcome = next.run();
        let is_forced = || {
            let queue = events.queue(Handle(target(call) as usize));
            self.queue(events.api, queue.word()).is_some_and(|queue| queue.hidden.is_some())
        };
        if !events.clock.proves_event_alive(outcome.status) || !is_forced() {
            return outcome;
        }
        value.write(before.0.unwrap_or(0));
        size.write(before.1.unwrap_or(0));
        Outcome::of(events.clock.no_times())
    }
}

/// The work of a call that has succeeded, and its bytes.
fn work(call: &Call, memory: &Memory) -> (WorkKind, u64) {
    let (effect, words) = (call.effect(), call.words());
    let copy = |direction| WorkKind::Copy { direction, pageable: false };
    let kind = match (effect.action, effect.direction, effect.source.zip(effect.target)) {
        (Action::Launches, ..) => return (WorkKind::Kernel, 0),
        (Action::Fills, ..) => WorkKind::Fill,
        (_, Direction::Unknown, Some((from, to))) => {
            copy(memory.direction(call.api(), words[from], words[to]))
        }
        (_, direction, _) => copy(direction),
    };
    (kind, memory::bytes(call, Outcome::of(Status::SUCCESS)).unwrap_or(0))
}
