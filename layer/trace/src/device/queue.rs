//! A queue's commands that await their times, and the way from a device's clock to the host's.

use offtrace_api::{Api, Handle};
use offtrace_core::apis::{EventClock, Progress, Times};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::sync::{BriefMutex, BriefMutexGuard};
use offtrace_core::{CallId, DeviceWork, Driver, WorkKind};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

/// An enqueue looks for finished commands after this many others, or after this long.
const LOOK_EVERY: u32 = 64;
const LOOK_AFTER_NS: u64 = 2_000_000;
/// With a longer backlog, pending commands go to the back, so that none holds up the rest for ever.
pub const LONG_BACKLOG: usize = 4096;

/// Records finished work, with the number of its name.
pub type RecordWork<'a> = &'a dyn Fn(&DeviceWork, u32);

/// The call that enqueued a command.
#[derive(Clone, Copy)]
pub struct Submitted {
    /// The number of its kernel's name.
    pub name: u32,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// One driver's events. Every event given must be alive.
#[derive(Clone, Copy)]
pub struct Events {
    pub api: Api,
    pub clock: &'static dyn EventClock,
    pub driver: &'static Driver,
}

impl Events {
    /// Returns whether we now hold a reference to `event`.
    pub fn retain(self, event: Handle) -> bool {
        self.clock.retain(self.driver, event)
    }

    /// The queue of an event's command; null for a user event.
    pub fn queue(self, event: Handle) -> Handle {
        self.clock.queue_of(self.driver, event)
    }
}

/// A device, and how far the host's clock is ahead of its own.
pub struct Device {
    number: u32,
    offset: AtomicI64,
}

impl Device {
    pub fn new(number: u32) -> Device {
        Device { number, offset: AtomicI64::new(0) }
    }

    /// A command's start on the host's clock.
    ///
    /// The command was queued during its call, and had ended by `now_ns`. Each command so bounds the
    /// offset, which moves no more than it must: it settles, and then follows the clocks' drift.
    fn start_ns(&self, times: Times, call: Submitted, now_ns: u64) -> u64 {
        let difference = |host: u64, device: u64| host.wrapping_sub(device) as i64;
        let least = difference(call.start_ns, times.queued.unwrap_or(times.start));
        let by_call = times.queued.map_or(i64::MAX, |queued| difference(call.end_ns, queued));
        let most = by_call.min(difference(now_ns, times.end));
        let known = self.offset.load(Ordering::Relaxed);
        // Far out, as at first, the lower bound is the safer guess: a call can return long after.
        let offset = if known > most.saturating_add(1_000_000) { least } else { known.min(most).max(least) };
        if offset != known {
            self.offset.store(offset, Ordering::Relaxed);
        }
        times.start.wrapping_add_signed(offset)
    }
}

/// A command whose event we hold.
pub struct Pending {
    pub event: Handle,
    pub call: CallId,
    pub kind: WorkKind,
    pub bytes: u64,
    pub submitted: Submitted,
}

/// How far to look for finished commands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Up to the first few that are pending.
    Front,
    /// All, and keep the events: at exit, freeing a context might wait for the driver's threads.
    AtExit,
}

#[derive(Default)]
struct Backlog {
    commands: VecDeque<Pending>,
    since_look: u32,
    looked_ns: u64,
    /// When the last command ended, on the device's clock and on the host's.
    last_end: (u64, u64),
    /// Whether the queue is among the [`BusyQueues`].
    is_listed: bool,
}

/// The queues that have had commands since they were last seen idle. A program may have thousands of others.
#[derive(Default)]
pub struct BusyQueues(Mutex<Vec<Arc<Queue>>>);

impl BusyQueues {
    /// The queues that have pending commands. The others leave the list, until their next command.
    pub fn current(&self) -> Vec<Arc<Queue>> {
        let mut queues = self.0.lock();
        queues.retain(|queue| {
            let mut backlog = queue.backlog.lock();
            backlog.is_listed = !backlog.commands.is_empty();
            backlog.is_listed
        });
        queues.clone()
    }

    /// Drops the queues of `api`, whose events may no longer be used.
    pub fn forget(&self, api: Api) {
        self.0.lock().retain(|queue| {
            queue.backlog.lock().is_listed &= queue.events.api != api;
            queue.events.api != api
        });
    }
}

pub struct Queue {
    events: Events,
    number: u64,
    device: Arc<Device>,
    /// The properties that the program gave, if we added profiling to them.
    pub hidden: Option<Box<[u64]>>,
    backlog: BriefMutex<Backlog>,
}

impl Queue {
    pub fn new(events: Events, number: u64, device: Arc<Device>, hidden: Option<Box<[u64]>>) -> Queue {
        Queue { events, number, device, hidden, backlog: BriefMutex::default() }
    }

    /// Adds a command. Returns whether it is time to [`collect`](Queue::collect).
    pub fn push(self: &Arc<Queue>, command: Pending, busy: &BusyQueues) -> bool {
        let now_ns = command.submitted.end_ns;
        let mut backlog = self.backlog.lock();
        if backlog.commands.is_empty() {
            (backlog.since_look, backlog.looked_ns) = (0, now_ns);
        }
        backlog.commands.push_back(command);
        backlog.since_look += 1;
        let is_due = backlog.since_look >= LOOK_EVERY || now_ns > backlog.looked_ns + LOOK_AFTER_NS;
        self.keep_listed(backlog, busy);
        is_due
    }

    /// Lists the queue as busy if it has commands. The list's lock is taken only after `backlog` is let go.
    fn keep_listed(self: &Arc<Queue>, mut backlog: BriefMutexGuard<Backlog>, busy: &BusyQueues) {
        if !backlog.is_listed && !backlog.commands.is_empty() {
            backlog.is_listed = true;
            drop(backlog);
            busy.0.lock().push(Arc::clone(self));
        }
    }

    pub fn holds(&self, event: Handle) -> bool {
        self.backlog.lock().commands.iter().rev().any(|command| command.event == event)
    }

    pub fn pending(&self) -> usize {
        self.backlog.lock().commands.len()
    }

    /// Records the commands that have finished and lets their events go. It never waits, and holds
    /// no lock while it calls the driver. `lost` counts the commands that have no times.
    pub fn collect(self: &Arc<Queue>, depth: Depth, record: RecordWork, lost: &AtomicU64, busy: &BusyQueues) {
        let (mut commands, mut last_end) = {
            let mut backlog = self.backlog.lock();
            if backlog.commands.is_empty() {
                return;
            }
            (std::mem::take(&mut backlog.commands), backlog.last_end)
        };
        let mut unfinished = Vec::new();
        let mut now_ns = monotonic_ns();
        while let Some(command) = commands.pop_front_if(|_| depth == Depth::AtExit || unfinished.len() < 4) {
            let is_timed = match self.events.clock.progress(self.events.driver, command.event) {
                Progress::Pending => {
                    unfinished.push(command);
                    continue;
                }
                Progress::Done(times) => {
                    record(&self.work(&command, times, &mut now_ns, &mut last_end), command.submitted.name);
                    true
                }
                Progress::Untimed => false,
            };
            let is_released =
                depth == Depth::AtExit || self.events.clock.release(self.events.driver, command.event);
            if !is_timed || !is_released {
                lost.fetch_add(1, Ordering::Relaxed);
            }
        }
        if commands.len() > LONG_BACKLOG && commands.front().is_some_and(|next| self.is_done(next)) {
            commands.extend(unfinished);
        } else {
            unfinished.into_iter().rev().for_each(|command| commands.push_front(command));
        }
        let mut backlog = self.backlog.lock();
        commands.append(&mut backlog.commands);
        *backlog =
            Backlog { commands, since_look: 0, looked_ns: now_ns, last_end, is_listed: backlog.is_listed };
        // Meanwhile the queue has looked idle to other threads.
        self.keep_listed(backlog, busy);
    }

    fn is_done(&self, command: &Pending) -> bool {
        !matches!(self.events.clock.progress(self.events.driver, command.event), Progress::Pending)
    }

    fn work(
        &self,
        command: &Pending,
        times: Times,
        now_ns: &mut u64,
        last_end: &mut (u64, u64),
    ) -> DeviceWork<'static> {
        let duration_ns = times.end - times.start;
        // The command may have ended since the clock was last read.
        if times.end.wrapping_add_signed(self.device.offset.load(Ordering::Relaxed)) > *now_ns {
            *now_ns = monotonic_ns();
        }
        let mut start_ns = self.device.start_ns(times, command.submitted, *now_ns);
        // A change of the offset must not make commands overlap that didn't.
        if times.start >= last_end.0 {
            start_ns = start_ns.max(last_end.1);
        }
        let end_ns = start_ns.saturating_add(duration_ns);
        *last_end = (times.end, end_ns);
        DeviceWork {
            api: self.events.api,
            kind: command.kind,
            name: "",
            call: Some(command.call),
            device: self.device.number,
            queue: self.number,
            start_ns,
            end_ns,
            bytes: command.bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use offtrace_api::Status;
    use offtrace_core::apis::Profiling;
    use offtrace_core::{Call, Next, Outcome};

    /// A driver in which the null event never ends, and every other has ended.
    struct Stub;

    impl EventClock for Stub {
        fn progress(&self, _: &'static Driver, event: Handle) -> Progress {
            if event.is_null() { Progress::Pending } else { Progress::Untimed }
        }
        fn release(&self, _: &'static Driver, _: Handle) -> bool {
            true
        }
        fn create_queue(&self, _: &Call, _: Next) -> (Outcome, Profiling) {
            unreachable!()
        }
        fn device_of_queue(&self, _: &Call) -> Handle {
            unreachable!()
        }
        fn retain(&self, _: &'static Driver, _: Handle) -> bool {
            unreachable!()
        }
        fn queue_of(&self, _: &'static Driver, _: Handle) -> Handle {
            unreachable!()
        }
        fn calls_back_early(&self, _: &Call) -> bool {
            unreachable!()
        }
        fn asks_for_references(&self, _: &Call) -> bool {
            unreachable!()
        }
        fn query_queue(&self, _: &Call, _: Next, _: &[u64]) -> Outcome {
            unreachable!()
        }
        fn no_times(&self) -> Status {
            unreachable!()
        }
        fn proves_event_alive(&self, _: Status) -> bool {
            unreachable!()
        }
    }

    #[test]
    fn only_queues_with_pending_commands_stay_listed_and_each_once() {
        static DRIVER: Driver = Driver::new();
        let events = Events { api: Api::all().next().unwrap(), clock: &Stub, driver: &DRIVER };
        let (busy, device, lost) = (BusyQueues::default(), Arc::new(Device::new(0)), AtomicU64::new(0));
        let queues =
            Vec::from_iter((0..100).map(|number| Arc::new(Queue::new(events, number, device.clone(), None))));
        let push = |queue: &Arc<Queue>, event| {
            let submitted = Submitted { name: 0, start_ns: 0, end_ns: 0 };
            queue.push(Pending { event, call: 0, kind: WorkKind::Fill, bytes: 0, submitted }, &busy);
        };
        let listed = || Vec::from_iter(busy.current().iter().map(|queue| queue.number));

        queues.iter().for_each(|queue| push(queue, Handle(1)));
        push(&queues[7], Handle::NULL);
        busy.current().iter().for_each(|queue| queue.collect(Depth::Front, &|_, _| {}, &lost, &busy));
        assert_eq!((listed(), busy.0.lock().len()), (vec![7], 1));
        push(&queues[3], Handle(1));
        assert_eq!(listed(), [7, 3]);
        busy.forget(events.api);
        assert!(listed().is_empty());
    }

    #[test]
    fn a_drifting_device_clock_is_followed_and_no_work_precedes_its_call() {
        for (epoch, drift) in [(7u64, 1.0005), (1 << 62, 0.9995)] {
            let device = Device::new(0);
            for call_ns in (1..2000u64).map(|index| 5_000_000_000 + index * 100_000) {
                let on_device = |host_ns: u64| epoch + (host_ns as f64 * drift) as u64;
                let (queued, start, end) =
                    (call_ns + 1000 + call_ns / 1000 % 700, call_ns + 20_000, call_ns + 30_000);
                let times =
                    Times { queued: Some(on_device(queued)), start: on_device(start), end: on_device(end) };
                let call = Submitted { name: 0, start_ns: call_ns, end_ns: call_ns + 3000 };
                let mapped = device.start_ns(times, call, call_ns + 50_000);
                assert!(mapped > call_ns && mapped.abs_diff(start) < 3000, "{mapped} {start}");
            }
        }
    }
}
