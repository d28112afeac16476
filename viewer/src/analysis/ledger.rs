//! Joins the program's calls to their device work, whose records come much later in the journal and in any
//! order.
//!
//! The ledger keeps each call until [`WINDOW`] more calls have followed, and then hands the call on
//! together with the device work that has arrived for it.

use super::Activity;
use super::places::At;
use offtrace_core::apis::{Action, Object};
use offtrace_core::{CallId, WorkKind};
use offtrace_journal::read::{ByCall, Call, LaunchSizes, Work};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// How many calls the ledger keeps. Work whose call has already left still counts in every total, but not
/// towards advice.
const WINDOW: usize = 1 << 18;

/// A call of [`Activity::Other`] gets a [`Step`] only if it takes this long. A quicker call adds to `other_calls_ns`.
const LONG_NS: u64 = 50_000;
/// Launches with yet other sizes count as having none.
const MAX_SIZES: usize = 1 << 16;

/// A call that the program made.
#[derive(Clone, Copy)]
pub struct Step {
    pub id: CallId,
    pub thread: u32,
    pub activity: Activity,
    pub at: At,
    pub start_ns: u64,
    pub end_ns: u64,
    /// For a submitting call, the wait that its thread made since the thread's previous submission.
    pub after_wait: Option<At>,
    /// The time in the quick calls that have no step, since the thread's previous step.
    pub other_calls_ns: u64,
    /// For a launch, the number of its sizes in [`Ledger::sizes`]. For a build, its digest. Zero for none.
    pub detail: u64,
    /// Whether the call makes or asks about a program or a kernel, and so may compile or load it without saying so.
    pub may_build: bool,
    /// Whether the call succeeded, and lies in the stretch that is analysed.
    pub counts: bool,
    pub work: Option<Done>,
}

/// The device work of a call: the call's first command, with the span, time and bytes of all its commands.
#[derive(Clone, Copy)]
pub struct Done {
    pub kind: WorkKind,
    /// The number of its name in the run, among the kernels or else among the copies.
    pub name: u32,
    pub queue: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub ns: u64,
    pub bytes: u64,
}

/// Whether a command is a kernel, and the number of its name.
pub type CommandKey = (bool, u32);

impl Done {
    pub fn key(&self) -> CommandKey {
        (self.kind == WorkKind::Kernel, self.name)
    }
}

impl Step {
    /// How long the call took.
    pub fn ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

#[derive(Default)]
struct Thread {
    /// The position in the ledger of the thread's submitting call that is in progress.
    submitting: Option<u64>,
    wait: Option<At>,
    other_calls_ns: u64,
}

/// The latest calls, whose device work may still arrive.
#[derive(Default)]
pub struct Ledger {
    steps: VecDeque<Step>,
    /// The position of the oldest step, which is how many steps have left the ledger.
    first: u64,
    /// The positions of the submitting calls.
    positions: ByCall<u64, WINDOW>,
    threads: FxHashMap<u32, Thread>,
    /// The numbers of the launches' sizes, from 1.
    pub sizes: FxHashMap<LaunchSizes, u32>,
}

impl Ledger {
    /// Enters a call. If the ledger is then full, takes out and returns the oldest step.
    pub fn enter(&mut self, call: &Call, activity: Activity, is_in_window: bool) -> Option<Step> {
        if call.depth > 0 && !activity.submits() {
            return None;
        }
        let counts = is_in_window && call.status.is_success();
        let activity =
            if call.status.is_success() || activity == Activity::Build { activity } else { Activity::Other };
        let thread = self.threads.entry(call.thread).or_default();
        if call.depth == 0 {
            thread.submitting = activity.submits().then_some(self.first + self.steps.len() as u64);
        }
        // The work of a nested call belongs to the program's own call above it.
        if let Some(position) = thread.submitting {
            self.positions.insert(call.id, position);
        }
        if call.depth > 0 {
            return None;
        }
        if activity == Activity::Other && call.end_ns - call.start_ns < LONG_NS
            || !is_in_window && !activity.submits()
        {
            thread.other_calls_ns = thread.other_calls_ns.saturating_add(call.end_ns - call.start_ns);
            return None;
        }

        let at = At::of(call);
        let after_wait = thread.wait.take_if(|_| activity.submits());
        thread.wait = if activity.blocks() { Some(at) } else { thread.wait };
        let other_calls_ns = std::mem::take(&mut thread.other_calls_ns);
        let detail = match activity {
            Activity::Launch => call.launch_sizes().map_or(0, |sizes| self.number(sizes).into()),
            Activity::Build => call.argument("digest").and_then(|digest| digest.number()).unwrap_or(0),
            _ => 0,
        };
        let &Call { id, thread, start_ns, end_ns, .. } = call;
        let work = None;
        let may_build = call.function.effect.as_ref().is_some_and(|effect| {
            matches!(effect.object, Object::Program | Object::Kernel)
                && (effect.action.asks() || effect.action == Action::Creates)
        });
        self.steps.push_back(Step {
            id,
            thread,
            activity,
            at,
            start_ns,
            end_ns,
            after_wait,
            other_calls_ns,
            detail,
            may_build,
            counts,
            work,
        });
        if self.steps.len() < WINDOW { None } else { self.leave() }
    }

    fn number(&mut self, sizes: LaunchSizes) -> u32 {
        match self.sizes.len() {
            MAX_SIZES.. => self.sizes.get(&sizes).copied().unwrap_or(0),
            count => *self.sizes.entry(sizes).or_insert(count as u32 + 1),
        }
    }

    /// Adds device work to the step that submitted the work, and returns that step.
    pub fn settle(&mut self, work: &Work, name: u32) -> Option<&Step> {
        let position = self.positions.get(work.call?)?;
        let step = self.steps.get_mut(position.checked_sub(self.first)? as usize)?;
        let &Work { kind, queue, start_ns, end_ns, .. } = work;
        let done = step.work.get_or_insert(Done { kind, name, queue, start_ns, end_ns, ns: 0, bytes: 0 });
        (done.start_ns, done.end_ns) = (done.start_ns.min(start_ns), done.end_ns.max(end_ns));
        done.ns = done.ns.saturating_add(work.end_ns - work.start_ns);
        done.bytes = done.bytes.saturating_add(work.bytes);
        Some(step)
    }

    /// Takes out the oldest step.
    pub fn leave(&mut self) -> Option<Step> {
        self.steps.pop_front().inspect(|_| self.first += 1)
    }
}
