//! Reads one process's journal once, and gives each record to the totals and to the search for advice.

use super::activity::{Activities, Activity};
use super::advice::Watch;
use super::course::{self, Course, Follower};
use super::devices::Devices;
use super::launches::Shapes;
use super::ledger::{Ledger, Step};
use super::memory::Memory;
use super::naming::Naming;
use super::operators::{Operators, is_operator};
use super::places::{At, CallPlace, SitePlaces};
use super::ranges::{MAX_RANGES, Ranges};
use super::totals::{ByPlace, Timed, Totals, sum};
use super::units::duration;
use super::{Observer, model};
use crate::window::Window;
use offtrace_core::{CallId, WorkKind};
use offtrace_journal::read::{Call, Process, Record, State, Summary, Work};
use rustc_hash::FxHashMap;

/// How many of a process's unfinished calls are named.
const MAX_UNFINISHED: usize = 3;

/// The state of the pass over one process.
pub struct Pass<'a> {
    index: usize,
    process: &'a Process,
    window: Window,
    totals: &'a mut Totals,
    follower: Follower<'a>,
    own: Own,
}

/// What is gathered of one process alone.
#[derive(Default)]
struct Own {
    activities: Activities,
    /// Each function's number in the totals.
    functions: FxHashMap<u16, u32>,
    blocked: FxHashMap<At, Timed>,
    builds: FxHashMap<At, Timed>,
    ledger: Ledger,
    watch: Watch,
    shapes: Shapes,
    devices: Devices,
    ranges: Ranges,
    operators: Operators,
    memory: Memory,
    call_ns: u64,
    launches: u64,
    /// The time of the device work whose call isn't known.
    unjoined_ns: u64,
    /// The calls that never returned: each one's id, its time so far, and a sentence.
    unfinished: Vec<(CallId, u64, String)>,
}

/// What a pass leaves besides the totals.
pub struct Outcome {
    pub course: Course,
    /// How long each call that never returned has lasted.
    pub unfinished: FxHashMap<CallId, u64>,
}

impl<'a> Pass<'a> {
    /// Begins the process with this index in the run.
    pub fn new(index: usize, process: &'a Process, window: Window, totals: &'a mut Totals) -> Pass<'a> {
        let follower = Follower::new(window.clamp(process.start_ns), process.samples());
        Pass { index, process, window, totals, follower, own: Own::default() }
    }

    /// Takes the process's next record, and shows it to the observer.
    pub fn take(&mut self, mut record: Record, observer: &mut Option<&mut dyn Observer>) {
        let (observers, window) = (observer.iter_mut(), self.window);
        match &mut record {
            Record::Call(call) => {
                let activity = self.own.activities.of(call);
                if call.depth == 0 && activity.submits() {
                    self.own.operators.call(call);
                }
                let is_late = window.to_ns.is_some_and(|to_ns| call.start_ns > to_ns);
                let is_in_window = window.clip(&mut call.start_ns, &mut call.end_ns);
                // The work of an earlier call may lie in the window.
                if let Some(step) =
                    (!is_late).then(|| self.own.ledger.enter(call, activity, is_in_window)).flatten()
                {
                    self.step(&step);
                }
                if is_in_window {
                    self.call(call, activity);
                    observers.for_each(|observer| observer.call(call, activity));
                }
            }
            Record::Work(work) => {
                if window.clip(&mut work.start_ns, &mut work.end_ns) {
                    self.work(work);
                    observers.for_each(|observer| observer.work(work));
                }
            }
            Record::Range(range) if is_operator(range) => {
                self.own.operators.range(range, &mut self.totals.operators);
                if window.clip(&mut range.start_ns, &mut range.end_ns) {
                    observers.for_each(|observer| observer.range(range));
                }
            }
            Record::Range(range) => {
                let whole = *range;
                if window.clip(&mut range.start_ns, &mut range.end_ns) {
                    let name = self.totals.ranges.number(range.name);
                    self.totals.ranges[name].times.add(range.end_ns - range.start_ns);
                    self.own.ranges.add(&whole, name);
                    observers.for_each(|observer| observer.range(range));
                }
            }
            Record::Counter { time_ns, .. } if window.clamp(*time_ns) < *time_ns => {}
            Record::Counter { name, time_ns, value } => {
                if *time_ns < window.from_ns {
                    (self.own.memory.peak, self.own.memory.peak_in_use) = (0, None);
                }
                if let Some(bytes) = self.own.memory.update(name, *value) {
                    observers.for_each(|observer| observer.memory(window.clamp(*time_ns), bytes));
                }
            }
            Record::Thread { id, name } => observers.for_each(|observer| observer.thread(*id, name)),
            Record::Instant(_) => {}
        }
    }

    /// Takes a call that has left the ledger, with its device work.
    fn step(&mut self, step: &Step) {
        let is_first = self.own.shapes.see(step);
        let kernel = step.work.filter(|work| work.kind == WorkKind::Kernel);
        self.follower.see(
            step,
            is_first,
            kernel.is_some_and(|kernel| self.totals.kernels[kernel.name].is_collective),
        );
        if step.counts {
            self.own.watch.see(step);
        }
    }

    fn call(&mut self, call: &Call, activity: Activity) {
        let (function, ns, own) = (call.function, call.end_ns - call.start_ns, &mut self.own);
        let number =
            *own.functions.entry(function.number).or_insert_with(|| self.totals.calls.number(&function.name));
        let total = &mut self.totals.calls[number][usize::from(call.depth > 0)];
        total.times.add(ns);
        total.failed += u64::from(!call.status.is_success());
        if call.depth > 0 {
            return;
        }
        own.call_ns = own.call_ns.saturating_add(ns);
        own.launches += u64::from(activity == Activity::Launch && call.status.is_success());
        if activity.blocks() {
            own.blocked.entry(At::of(call)).or_default().add(ns, self.index, Some(call.id));
        } else if activity == Activity::Build {
            own.builds.entry(At::of(call)).or_default().add(ns, self.index, Some(call.id));
        }
        if call.unfinished && own.unfinished.len() < MAX_UNFINISHED {
            let (thread, name) = (call.thread, &function.name);
            let sentence =
                format!("thread {thread}'s {name} has not returned; it counts as {}", duration(ns));
            own.unfinished.push((call.id, ns, sentence));
        }
    }

    fn work(&mut self, work: &Work) {
        let (number, ns) = (self.totals.work_number(work), work.end_ns - work.start_ns);
        let is_kernel = work.kind == WorkKind::Kernel;
        let total =
            if is_kernel { &mut self.totals.kernels[number] } else { &mut self.totals.copies[number] };
        if total.timed.times.count() == 0 {
            (total.is_fill, total.is_collective) =
                (work.kind == WorkKind::Fill, course::is_collective(work.name));
        }
        total.timed.add(ns, self.index, work.call);
        total.bytes = total.bytes.saturating_add(work.bytes);
        if let Some(call) = work.submission.filter(|_| is_kernel) {
            self.totals.queue_delay.add(work.start_ns.saturating_sub(call.start_ns));
        }
        self.own.operators.work(work, ns);
        let step = self.own.ledger.settle(work, number);
        self.own.unjoined_ns = self.own.unjoined_ns.saturating_add(if step.is_none() { ns } else { 0 });
        self.own.devices.add(work, step);
    }

    /// Whether [`Pass::finish`] will read the process again.
    pub fn needs_second_reading(&self) -> bool {
        self.own.ranges.count > 0
    }

    /// Adds to the totals the figures that are known only after the process's last record.
    pub fn finish(mut self, summary: &Summary, places: &mut SitePlaces) -> Outcome {
        while let Some(step) = self.own.ledger.leave() {
            self.step(&step);
        }
        let Pass { index, process, window, totals, follower, mut own } = self;
        let sizes = std::mem::take(&mut own.ledger).sizes;
        let devices = std::mem::take(&mut own.devices).finish();
        let rows = Vec::from_iter(devices.iter().map(|device| device.row(index)));
        let (busy_ns, work_end_ns) =
            (sum(&rows, |device| device.busy_ns), devices.iter().map(|device| device.end_ns()).max());
        for problem in own.problems(summary, busy_ns, window) {
            totals.problems.entry(problem).or_default().push(index);
        }

        let end_ns = window.clamp(summary.end_ns.max(work_end_ns.unwrap_or(0)));
        totals.processes.push(model::Process {
            start_ns: window.clamp(process.start_ns),
            end_ns,
            work_end_ns,
            busy_ns,
            call_ns: own.call_ns,
            blocked_ns: sum(own.blocked.values(), |timed| timed.times.total()),
            peak_memory_bytes: own.memory.peak,
            peak_in_use_bytes: own.memory.peak_in_use,
            ..identify(process)
        });
        let shapes = own.shapes.finish(&sizes, &summary.kernels, |name| totals.kernels.find(name));
        own.watch.see_shapes(&shapes, &rows);
        shapes.iter().for_each(|shape| totals.kernels[shape.kernel].add_launches(shape.row()));
        let mut sites = Vec::from_iter(own.shapes.sites);
        sites.sort_unstable();
        sites
            .into_iter()
            .for_each(|(kernel, site)| totals.kernels[kernel].add_site(|| places.get(Some(site))));
        for (device, row) in devices.into_iter().zip(rows) {
            totals.launch_latency.merge(&device.launch_latency);
            own.watch.see_device(device.turns, &row);
            totals.devices.push(row);
        }
        // These calls have no times, so no window can choose among them.
        for (function, count) in summary.counted.iter().filter(|_| window.is_whole()) {
            let total = totals.counted_calls.entry(function.name.clone()).or_default();
            *total = total.saturating_add(*count);
        }

        own.operators.finish(&mut totals.operators, places);
        own.ranges.close();
        let Totals { kernels, copies, calls, ranges: range_names, blocked, builds, advice, .. } =
            &mut *totals;
        let naming =
            Naming { kernels, copies, calls, range_names, functions: &own.functions, ranges: &own.ranges };
        let course = follower.finish(index, end_ns, &naming, places);
        let mut locate = |at: At| naming.call(at, places);
        add_by_place(own.blocked, &mut locate, blocked);
        add_by_place(own.builds, &mut locate, builds);
        advice.add(index, own.watch, locate);
        own.ranges.attribute(process, window, totals);
        Outcome { course, unfinished: own.unfinished.into_iter().map(|(id, ns, _)| (id, ns)).collect() }
    }
}

impl Own {
    fn problems(&self, summary: &Summary, busy_ns: u64, window: Window) -> Vec<String> {
        let mut problems = summary.problems.clone();
        problems.extend(self.unfinished.iter().map(|(.., sentence)| sentence.clone()));
        if busy_ns == 0 && self.launches > 0 && window.is_whole() {
            problems.push("it launched kernels, but none has a time on the device".into());
        }
        if self.unjoined_ns > busy_ns / 10 {
            problems.push(
                "some of its device work has no known call, so the verdict and the gaps leave that out"
                    .into(),
            );
        }
        if self.ranges.count > MAX_RANGES {
            problems.push(format!("only its first {MAX_RANGES} ranges are given their device work"));
        }
        problems
    }
}

/// Adds durations by call site to `totals`. An older journal's calls with no recorded site are counted at their
/// function's site, if the function has only one.
fn add_by_place(sites: FxHashMap<At, Timed>, mut locate: impl FnMut(At) -> CallPlace, totals: &mut ByPlace) {
    let located = Vec::from_iter(sites.into_iter().map(|(at, times)| (locate(at), times)));
    for (place @ (function, frame), times) in &located {
        let mut known =
            located.iter().map(|(other, _)| other).filter(|other| other.0 == *function && other.1.is_some());
        let only = frame.is_none().then(|| known.next().filter(|first| known.all(|other| other == *first)));
        totals.entry(only.flatten().unwrap_or(place).clone()).or_default().merge(times);
    }
}

fn identify(process: &Process) -> model::Process {
    model::Process {
        name: process.label(),
        folder: process.folder.file_name().unwrap_or_default().to_string_lossy().into(),
        pid: process.identity.pid,
        host: process.identity.host.clone(),
        rank: process.identity.rank,
        state: match process.state {
            State::Exited => "exited",
            State::Running => "running",
            State::Died => "died",
            State::Untraced => "untraced",
        },
        ..model::Process::default()
    }
}
