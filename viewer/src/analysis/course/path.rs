//! The critical path of one process, found in one forward pass.
//!
//! The host and each command carry the path that leads to them. A command continues the path of what held it up: the
//! command before it, or else its call. A call that waits for a command takes over that command's path. All threads
//! share the host's one path, since we can't see how they wait for each other.

use super::split::{Part, Point};
use crate::analysis::Activity;
use crate::analysis::ledger::{Done, Step};
use crate::analysis::sorting::Sorting;
use offtrace_core::WorkKind;
use rustc_hash::FxHashMap;

/// By this much a device's clock may be off.
const SKEW_NS: u64 = 5_000;
/// A kernel's first launch, or a query about a program, that takes this long is compiling or loading.
const COMPILING_NS: u64 = 1_000_000;
/// A call that lasts this long is more than its own overhead.
const LONG_NS: u64 = 200_000;
/// The host was polling for a command if its next call follows the command's end within 1/`PROMPTNESS` of the time
/// for which it had made no call.
const PROMPTNESS: u64 = 20;
const MAX_RUNNING: usize = 1 << 16;
const MAX_QUEUES: usize = 1024;

/// A call in progress. Calls are ordered by their ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Open {
    end_ns: u64,
    start_ns: u64,
    part: Part,
    /// Whether the call returns only once a command has ended.
    waits: bool,
}

#[derive(Default)]
pub struct Path {
    host: Point,
    has_begun: bool,
    /// The host's path at the first command's call.
    pub first_submission: Option<Point>,
    open: Sorting<Open>,
    open_builds: usize,
    /// The ends of the commands that the host has not passed yet, of each queue's last command, and of the last of all.
    running: Sorting<Point>,
    queues: FxHashMap<u64, Point>,
    last: Option<Point>,
}

impl Path {
    pub fn new(start_ns: u64) -> Path {
        Path { host: Point { time_ns: start_ns, ..Point::default() }, ..Path::default() }
    }

    /// Takes the next step. Returns the path to the start of its command, if it has one.
    pub fn see(&mut self, step: &Step, is_first: bool, is_collective: bool) -> Option<Point> {
        // Recording may have begun late, or the oldest calls may be gone.
        if !std::mem::replace(&mut self.has_begun, true) {
            self.host.time_ns = self.host.time_ns.max(step.start_ns.saturating_sub(step.other_calls_ns));
        }
        self.reach(step.start_ns, step.other_calls_ns);
        let part = match step.activity {
            Activity::Build => Part::Build,
            _ if (is_first || step.may_build) && step.ns() >= COMPILING_NS => Part::Build,
            Activity::Transfer | Activity::BlockingTransfer => Part::Transfer,
            _ => Part::Api,
        };
        let waits = step.activity.blocks() || step.work.is_some_and(|work| work.end_ns <= step.end_ns);
        self.open_builds += usize::from(part == Part::Build);
        self.open.push(Open { end_ns: step.end_ns, start_ns: step.start_ns, part, waits });
        step.work.map(|work| self.submit(step, &work, is_first, is_collective))
    }

    /// The path to `end_ns`, which no call or command outlasts.
    pub fn finish(mut self, end_ns: u64) -> Point {
        self.reach(end_ns, 0);
        self.host
    }

    /// Brings the host to `time_ns`. Of the time outside its steps, `other_calls_ns` were in quick calls.
    fn reach(&mut self, time_ns: u64, other_calls_ns: u64) {
        while let Some(call) = self.open.pop_if(|call| call.end_ns <= time_ns) {
            self.close(call);
        }
        let silent_ns = |last: &Point| last.time_ns.saturating_sub(self.host.time_ns);
        let was_polled = |last: &Point| {
            silent_ns(last) > 0
                && time_ns.checked_sub(last.time_ns).is_some_and(|ns| ns <= silent_ns(last) / PROMPTNESS)
        };
        self.host = self.last.filter(was_polled).unwrap_or(self.host);
        let between_calls = if self.open_builds > 0 { Part::Build } else { Part::Program };
        self.host.advance(time_ns.saturating_sub(other_calls_ns), between_calls);
        self.host.advance(time_ns, Part::Api);
    }

    fn close(&mut self, call: Open) {
        let ns = call.end_ns - call.start_ns;
        let until_ns = call.end_ns + if call.waits { SKEW_NS.min(ns) + ns / 100 } else { 0 };
        let ended = std::iter::from_fn(|| self.running.pop_if(|end| end.time_ns <= until_ns)).last();
        let ended = self
            .last
            .filter(|last| last.time_ns <= until_ns)
            .or(ended)
            .filter(|end| end.time_ns > call.start_ns);
        // A free, or a launch into a full queue, may wait without saying so.
        let is_held_up = |end: &Point| call.waits || ns >= LONG_NS && end.time_ns >= call.end_ns - ns / 10;
        match ended.filter(is_held_up) {
            Some(end) if end.time_ns > self.host.time_ns => {
                let own_ns =
                    |point: &Point| point.split[Part::Program] + point.split[Part::Build] + point.hidden_ns;
                let hidden_ns = end.hidden_ns + own_ns(&self.host).saturating_sub(own_ns(&end));
                self.host = Point { hidden_ns, ..end };
            }
            // The call waited for a command with no recorded device times, such as a kernel that never ended.
            None if call.waits && call.part == Part::Api && ns >= LONG_NS => {
                self.host.advance(call.end_ns, Part::Device)
            }
            _ => {}
        }
        self.host.advance(call.end_ns, if self.open_builds > 0 { Part::Build } else { call.part });
        self.open_builds -= usize::from(call.part == Part::Build);
    }

    fn submit(&mut self, step: &Step, work: &Done, is_first: bool, is_collective: bool) -> Point {
        self.first_submission.get_or_insert(self.host);
        let part = match work.kind {
            WorkKind::Kernel if is_collective => Part::Communication,
            WorkKind::Kernel => Part::Device,
            _ => Part::Transfer,
        };
        if self.queues.len() >= MAX_QUEUES {
            self.queues.clear();
        }
        let queue = self.queues.entry(work.queue).or_default();
        let held_it_up = |end: &Point| end.time_ns > step.start_ns && end.time_ns <= work.start_ns + SKEW_NS;
        let mut point = self.last.filter(held_it_up).or(Some(*queue).filter(held_it_up)).unwrap_or(self.host);
        let delay = match part {
            _ if self.last.is_some_and(|last| last.time_ns > work.start_ns + SKEW_NS) => part,
            _ if is_first && work.start_ns >= point.time_ns + COMPILING_NS => Part::Build,
            Part::Transfer => part,
            _ => Part::Api,
        };
        point.advance(work.start_ns, delay);
        let start = point;
        point.advance(work.end_ns, part);

        *queue = point;
        self.last = self.last.filter(|last| last.time_ns > point.time_ns).or(Some(point));
        if self.running.len() < MAX_RUNNING {
            self.running.push(point);
        }
        start
    }
}
