//! Lifts the watches that a command would fault on, waits for the command, and starts its own watches.

use super::in_flight::{Before, is_watchable};
use super::list::Run;
use super::{Cause, WatchSupport};
use crate::model::object::{HostView, Memory};
use crate::model::{Access, Command, Cx, Fence, Group, Mode, Model, Obj, Object, Point};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::message;
use offtrace_core::watch::Extent;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// How long we wait for a command. It may be waiting for the host in a way that we can't see.
const PATIENCE: Duration = Duration::from_secs(5);
/// What a wait of ours counts as against the budget, at most. The program would have spent the rest in its own wait.
const MAX_WAIT_COST_NS: u64 = 100_000;
/// Past this many runs, the runs of one queue are merged into one.
const MAX_RUNS: usize = 32;

/// A command between [`Cx::before_command`] and [`Cx::after_command`].
pub(in crate::model) struct Begun {
    ticket: u64,
    /// Whether the command's memory is to be watched.
    is_admitted: bool,
    /// The memory of a kernel, as it was before.
    before: Vec<Before>,
}

/// The host addresses that `access` may touch.
fn reach(access: &Access) -> Option<Range<u64>> {
    match access.span.located() {
        (None, region) => Some(region.start()..region.end()),
        (Some(object), region) if access.is_certain && object.is_allocation() => {
            let region = region.shifted(object.window()?.start);
            Some(region.start()..region.end())
        }
        (Some(object), _) => object.window_with_guard(),
    }
}

/// Whether the command may be a kernel, or may do anything else that its accesses don't tell.
fn is_opaque(command: &Command) -> bool {
    let is_told = !command.accesses.is_empty() && command.accesses.iter().all(|access| access.is_certain);
    let is_fence = command.fence != Fence::None;
    !(is_told || is_fence) || command.is_mapping || command.runs_host_code || command.has_hidden_pointers
}

/// Whether the host and the command may talk to each other through memory.
fn talks_to_host(command: &Command) -> bool {
    let is_flag = |object: &Obj| object.is_exposed() && object.window().is_some();
    let uses_flag = |access: &Access| !access.is_certain && access.span.located().0.is_some_and(is_flag);
    command.talks_to_host || command.accesses.iter().any(uses_flag)
}

fn is_pinned(access: &Access) -> bool {
    access.span.object.as_ref().is_some_and(|object| object.host_view() == HostView::Pinned)
}

impl Model {
    /// Ends the watches of `object`, a whole one.
    pub(in crate::model) fn end_watches_of(&self, object: &Object) {
        if self.shared.watches.is_in_use() {
            self.shared.watches.lock().end(|watch| watch.is_of(object));
        }
    }
}

impl Cx<'_> {
    /// The API's support, if this call's memory is watched. A runtime's rules watch for the calls beneath its own.
    #[inline]
    pub(super) fn watch_support(&self) -> Option<&'static dyn WatchSupport> {
        self.model.conventions.watch_support.filter(|_| self.checks(Group::Memory) && !self.is_beneath())
    }

    /// Call this just before `command` is forwarded.
    #[inline(never)]
    pub(in crate::model) fn before_command(&self, command: &Command) -> Option<Begun> {
        let support = self.watch_support()?;
        command.frees.iter().for_each(|allocation| self.end_watches(allocation));
        let addresses = Vec::from_iter(command.accesses.iter().filter_map(reach));
        if addresses.is_empty() && !is_opaque(command) {
            return None;
        }
        let is_on_cpu = command.queue.is_some_and(|queue| support.is_on_cpu(queue));
        let may_stall = command.runs_host_code || command.waits_for_unknown || talks_to_host(command);
        let has_claims = !command.blocking
            && !command.is_mapping
            && command.accesses.iter().any(is_watchable)
            && self.model.can_watch();
        let is_followed = command.queue.is_some_and(|queue| !queue.is_exposed()) && !may_stall;
        let (site, started) = (self.origin().site, monotonic_ns());

        let mut list = self.model.shared.watches.lock();
        list.serial += 1;
        let (model, ticket, may_roam) = (self.model, list.serial, !is_on_cpu && is_opaque(command));
        let run = Run { model, ticket, point: None, addresses, may_roam, may_stall };
        if command.queue.is_none() {
            list.end(|watch| run.clashes(watch));
        }
        // A buffer that a copy or a map touches has given its results back, or has new contents.
        let is_copied = |object: &Obj| {
            let mut copied = command.accesses.iter().filter(|access| access.is_certain);
            copied.any(|access| access.span.located().0.is_some_and(|own| Obj::ptr_eq(own, object)))
        };
        list.end(|watch| {
            matches!(watch.claim.cause, Cause::Borrowed { .. })
                && watch.claim.object.as_ref().is_some_and(is_copied)
        });
        let has_others = !list.runs.is_empty();
        let has_lifted = list.begin(run);
        let is_wanted = has_claims || has_lifted && !command.blocking;
        let is_admitted = is_wanted && is_followed && list.budget.admits(site);
        if has_lifted {
            list.budget.spend(monotonic_ns() - started);
        }
        drop(list);

        if has_claims && !is_admitted {
            self.model.count(if is_followed { Extent::TooCostly } else { Extent::HeldBack });
        }
        let mut begun = Begun { ticket, is_admitted, before: Vec::new() };
        if let Some(queue) = command.queue.filter(|_| has_claims && is_admitted && Before::is_needed(command))
            && (!has_others || self.drain(queue) && self.runs_alone(ticket))
        {
            begun.before = self.timed(|| self.copy_before(support, command));
        }
        Some(begun)
    }

    /// Call this once the command is in the graph. `point` is `None` if its call has failed.
    #[inline(never)]
    pub(in crate::model) fn after_command(&self, begun: Begun, command: &Command, point: Option<&Point>) {
        let Begun { ticket, is_admitted, mut before } = begun;
        let (Some(queue), Some(point), Some(support)) = (command.queue, point, self.watch_support()) else {
            return self.model.shared.watches.lock().end_runs(|run| run.ticket == ticket);
        };
        let was_alone = !before.is_empty() && self.runs_alone(ticket);
        self.place_run(ticket, point);
        let mut watchable = command.accesses.iter().filter(|access| is_watchable(access)).peekable();
        let has_claims = !command.is_mapping && watchable.peek().is_some();
        // A copy engine doesn't heed the protection of pinned memory, so such a copy needs no wait.
        let needs_wait = !has_claims
            || watchable.any(|access| !access.is_certain || !is_pinned(access))
            || self.model.shared.watches.lock().may_stall();
        let has_run = is_admitted && (!needs_wait || self.drain(queue));
        // Only this command can have changed the memory if no other has begun meanwhile.
        if !(has_run && was_alone && self.model.shared.watches.lock().serial == ticket) {
            before.clear();
        }
        let changed =
            if before.is_empty() { Vec::new() } else { self.timed(|| self.compare(support, before)) };
        // A few changed bytes of pinned memory are most often a flag that the host polls.
        let may_be_flag = |access: &Access| {
            let object = access.span.located().0;
            let of_object =
                changed.iter().find(|(own, _)| object.is_some_and(|object| Obj::ptr_eq(own, object)));
            let is_small = of_object.is_none_or(|(_, runs)| runs.iter().any(|run| run.extent().count() <= 8));
            is_pinned(access) && !access.is_certain && access.mode != Mode::Read && is_small
        };
        if talks_to_host(command) || command.accesses.iter().any(may_be_flag) {
            self.end_watches_before(point);
        } else if has_claims && has_run {
            self.timed(|| self.watch_command(command, point, changed, !support.is_on_cpu(queue)));
        } else if has_claims && is_admitted {
            self.model.count(Extent::HeldBack);
        }
        if has_run {
            self.model.settle_watches(true);
        }
    }

    /// Whether no other command may be running, and none has begun since the one with `ticket`.
    fn runs_alone(&self, ticket: u64) -> bool {
        let list = self.model.shared.watches.lock();
        list.serial == ticket && list.runs.len() == 1
    }

    /// Gives a run its point. It stands for the earlier runs that it makes needless.
    fn place_run(&self, ticket: u64, point: &Point) {
        let mut list = self.model.shared.watches.lock();
        let Some(index) = list.runs.iter().rposition(|run| run.ticket == ticket) else { return };
        let mut new = Run { point: Some(point.clone()), ..list.runs.swap_remove(index) };
        let is_full = list.runs.len() >= MAX_RUNS;
        list.runs.retain(|old| {
            let precedes = std::ptr::eq(old.model, new.model)
                && old.point.as_ref().is_some_and(|old| point.follows(old.stamp));
            let is_alike = (&old.addresses, old.may_roam, old.may_stall)
                == (&new.addresses, new.may_roam, new.may_stall);
            if precedes && !is_alike && is_full {
                let all = || old.addresses.iter().chain(&new.addresses);
                let hull = all().map(|own| own.start).min().zip(all().map(|own| own.end).max());
                new.addresses = Vec::from_iter(hull.map(|(start, end)| start..end));
                (new.may_roam, new.may_stall) = (new.may_roam | old.may_roam, new.may_stall | old.may_stall);
            }
            !(precedes && (is_alike || is_full))
        });
        list.has_lifted |= !new.addresses.is_empty();
        list.runs.push(new);
    }

    /// Waits until the commands of `queue` have run, and returns whether they have. The program's own view of them
    /// doesn't change.
    pub(in crate::model) fn drain(&self, queue: &Object) -> bool {
        let (Some(support), Some(ends)) = (self.watch_support(), self.ungated_ends(queue)) else {
            return false;
        };
        let is_covered = |run: &Run| {
            let point = run.point.as_ref().filter(|_| std::ptr::eq(run.model, self.model));
            point.is_some_and(|point| ends.iter().any(|end| end.follows(point.stamp)))
        };
        // A command that waits for the host may hold up other queues too, where they share a thread or an engine.
        if self.model.shared.watches.lock().may_stall() {
            return false;
        }
        let started = monotonic_ns();
        let drained = support.drain(self, queue, PATIENCE);
        let waited = monotonic_ns() - started;
        let mut list = self.model.shared.watches.lock();
        list.budget.spend(waited.min(MAX_WAIT_COST_NS));
        if drained == Ok(true) {
            list.end_runs(is_covered);
        } else if u128::from(waited) >= PATIENCE.as_nanos() {
            list.runs.iter_mut().filter(|run| is_covered(run)).for_each(|run| run.may_stall = true);
            list.budget.give_up(self.origin().site);
        } else if let Err(status) = drained.as_ref()
            && !std::mem::replace(&mut list.has_told_of_failure, true)
        {
            drop(list);
            let (function, status) = (self.call.function().name(), status.name(self.model.api));
            message::say(format!(
                "cannot wait for {queue} during {function} ({status}): its memory is not watched"
            ));
        }
        drained == Ok(true)
    }

    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = monotonic_ns();
        let result = work();
        self.model.shared.watches.lock().budget.spend(monotonic_ns() - started);
        result
    }

    /// The host may learn through memory that the command at `point` has run, and so every command before it.
    fn end_watches_before(&self, point: &Point) {
        self.model.shared.watches.lock().end(|watch| {
            let Cause::InFlight { stamp, .. } = watch.claim.cause else { return false };
            std::ptr::eq(watch.claim.model, self.model) && point.follows(stamp)
        });
    }

    /// Ends the watches of `object`, which is about to be mapped, freed or shared. For a context, ends the watches
    /// of all its memory.
    #[inline]
    pub fn end_watches(&self, object: &Obj) {
        let is_context = || object.is_context.load(Ordering::Relaxed);
        if self.model.shared.watches.is_in_use() && (object.memory.is_some() || is_context()) {
            let whole = Memory::locate(object, 0).0;
            let is_owned =
                |own: &Obj| own.context.as_ref().is_some_and(|context| Obj::ptr_eq(context, object));
            let mut list = self.model.shared.watches.lock();
            list.end(|watch| watch.is_of(whole) || watch.claim.object.as_ref().is_some_and(is_owned));
        }
    }

    /// Lifts the watches that the call's arguments point into. A driver may pin such memory, which fails on a
    /// protected page and raises no signal.
    #[inline]
    pub(crate) fn lift_for_arguments(&self) {
        if !self.model.shared.watches.is_in_use() || self.call.effect().queue.is_some() {
            return;
        }
        let mut list = self.model.shared.watches.lock();
        let mut has_lifted = false;
        list.end(|watch| {
            let is_given =
                watch.is_fragile && self.call.words().iter().any(|word| watch.claim.bytes.contains(word));
            if is_given {
                watch.tripwire.lift();
                has_lifted = true;
            }
            is_given && watch.claim.object.is_none()
        });
        list.has_lifted |= has_lifted;
    }

    /// Runs `copy`, a command of our own on the guard of `object`, with the watches there lifted.
    pub(in crate::model) fn with_guard_open<T>(&self, object: &Object, copy: impl FnOnce() -> T) -> T {
        let watches = &self.model.shared.watches;
        let (Some(window), Some(whole), true) =
            (object.window(), object.window_with_guard(), watches.is_in_use())
        else {
            return copy();
        };
        let mut list = watches.lock();
        list.serial += 1;
        let (model, ticket, addresses) =
            (self.model, list.serial, Vec::from_iter(Some(window.end..whole.end)));
        list.begin(Run { model, ticket, point: None, addresses, may_roam: false, may_stall: false });
        drop(list);
        let result = copy();
        watches.lock().end_runs(|run| run.ticket == ticket);
        result
    }
}
