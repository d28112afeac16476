//! The watches of all APIs, and the commands that keep watches lifted.

use super::budget::Budget;
use super::words::Words;
use super::{Cause, Changes, Claim, Watch};
use crate::model::object::HostView;
use crate::model::{Model, Point, Shared};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::watch::{self, Coverage, Extent, Tripwire, Watchpoint, Wire};
use parking_lot::{Mutex, MutexGuard};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most watches of commands. Further commands are not watched until some finish.
const MAX_IN_FLIGHT: usize = 96;
/// The most other watches. A new one takes the place of the oldest.
const MAX_IDLE: usize = Tripwire::MAX - MAX_IN_FLIGHT;
/// The most watches of commands on the same bytes. A new one takes the place of the oldest.
const MAX_STACKED: usize = 3;

/// A command that may be running, or our own copy.
pub(super) struct Run {
    pub model: &'static Model,
    /// Tells apart the runs that have no point yet.
    pub ticket: u64,
    /// The command's end; `None` while its call is in progress.
    pub point: Option<Point>,
    /// The host addresses that the command is known to use.
    pub addresses: Vec<Range<u64>>,
    /// Whether the command runs on another device than the CPU, and may use further addresses.
    pub may_roam: bool,
    /// Whether the command may wait for the host, so that we must not wait for it.
    pub may_stall: bool,
}

impl Run {
    /// Whether the command's device would fault on the pages of `watch`.
    pub fn clashes(&self, watch: &Watch) -> bool {
        // A device reaches pinned memory whatever its protection. The driver's own copies are over when it returns.
        let is_pinned = watch.claim.object.as_ref().is_some_and(|own| own.host_view() == HostView::Pinned);
        !(is_pinned && self.point.is_some())
            && (self.may_roam && watch.is_fragile || self.addresses.iter().any(|own| watch.meets(own)))
    }
}

/// What all APIs share. Its lock is taken before the lock of an API's order, never after.
#[derive(Default)]
pub(in crate::model) struct Watches {
    list: Mutex<List>,
    /// Whether there is any watch or run, as a flag that every call can read without a lock.
    is_in_use: AtomicBool,
    /// The counts, and whether accesses can be caught at all; unset until there is something to watch.
    started: OnceLock<(Coverage, bool)>,
}

#[derive(Default)]
pub(super) struct List {
    /// Oldest first.
    pub watches: Vec<Watch>,
    pub runs: Vec<Run>,
    pub budget: Budget,
    /// Numbers the runs and the watches.
    pub serial: u64,
    /// Whether a lifted watch may be ready to be armed.
    pub has_lifted: bool,
    pub has_told_of_failure: bool,
    words: Words,
    has_exited: bool,
}

impl Watches {
    #[inline]
    pub(super) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Ordering::Relaxed)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, List> {
        let list = self.list.lock();
        self.is_in_use.store(true, Ordering::Relaxed);
        list
    }

    /// For a thread that may have been interrupted while it held the lock.
    pub(super) fn lock_soon(&self) -> Option<MutexGuard<'_, List>> {
        self.list.try_lock_for(std::time::Duration::from_secs(2))
    }
}

impl List {
    /// Ends the watches that `ends` picks.
    pub fn end(&mut self, mut ends: impl FnMut(&mut Watch) -> bool) {
        let before = self.watches.len();
        self.watches.retain_mut(|watch| !ends(watch));
        self.words.is_stale |= self.watches.len() < before;
    }

    /// Lifts the watches that `run` would fault on, until the run has ended. Returns whether there are any.
    pub fn begin(&mut self, run: Run) -> bool {
        let clashing = self.watches.iter().filter(|watch| run.clashes(watch));
        let count = clashing.inspect(|watch| watch.tripwire.lift()).count();
        self.runs.push(run);
        count > 0
    }

    /// Ends the runs that `ends` picks.
    pub fn end_runs(&mut self, ends: impl Fn(&Run) -> bool) {
        let before = self.runs.len();
        self.runs.retain(|run| !ends(run));
        self.has_lifted |= self.runs.len() < before;
    }

    /// Whether a command may be waiting for the host.
    pub fn may_stall(&self) -> bool {
        self.runs.iter().any(|run| run.may_stall)
    }

    /// Makes room for `new`. Returns false if there is none.
    fn make_room(&mut self, new: &Claim) -> bool {
        let is_in_flight = matches!(new.cause, Cause::InFlight { .. });
        let is_alike = |watch: &Watch| watch.is_in_flight() == is_in_flight;
        let is_stacked = |watch: &Watch| is_alike(watch) && watch::overlap(&watch.claim.bytes, &new.bytes);
        let count = |counts: &dyn Fn(&Watch) -> bool| self.watches.iter().filter(|own| counts(own)).count();
        let oldest = if count(&is_stacked) >= if is_in_flight { MAX_STACKED } else { 1 } {
            self.watches.iter().position(is_stacked)
        } else if count(&is_alike) < if is_in_flight { MAX_IN_FLIGHT } else { MAX_IDLE } {
            return true;
        } else {
            self.watches.iter().position(is_alike).filter(|_| !is_in_flight)
        };
        oldest.map(|index| self.watches.remove(index)).is_some()
    }

    /// Arms the watches that no command can fault on, and moves the watchpoints.
    fn arm(&mut self, is_urgent: bool) {
        let is_due = self.has_lifted || self.words.is_stale;
        if !is_due || !is_urgent && !self.budget.has_time() {
            return;
        }
        let started = monotonic_ns();
        self.end(|watch| watch.tripwire.is_spent());
        for watch in self.watches.iter().filter(|watch| watch.tripwire.is_lifted()) {
            if !self.runs.iter().any(|run| run.clashes(watch)) {
                watch.tripwire.arm();
            }
        }
        self.words.update(&self.watches);
        self.has_lifted = false;
        self.budget.spend(monotonic_ns() - started);
    }
}

impl Model {
    /// Whether accesses can be caught in this process. If not, the range that was to be watched is counted.
    pub(super) fn can_watch(&self) -> bool {
        let watches = &self.shared.watches;
        let &(_, can_watch) =
            watches.started.get_or_init(|| (Coverage::new(self.process), watch::start(watches)));
        if !can_watch {
            self.count(Extent::NoHandler);
        }
        can_watch
    }

    pub(super) fn count(&self, extent: Extent) {
        self.shared.watches.started.get().inspect(|(coverage, _)| coverage.count(extent));
    }

    /// Starts to watch `claim`, on the whole pages of `room`. The watch is armed by [`Model::settle_watches`].
    pub(super) fn watch(&self, claim: Claim, room: Range<u64>, changes: Option<Changes>, is_fragile: bool) {
        let is_programs = claim
            .object
            .as_ref()
            .is_none_or(|object| matches!(object.host_view(), HostView::Plain | HostView::Borrowed));
        let wire = Wire { bytes: claim.bytes.clone(), room, forbidden: claim.forbidden, is_programs };
        let mut list = self.shared.watches.lock();
        let has_room = !list.has_exited && list.make_room(&claim);
        let Some(tripwire) = has_room.then(|| Tripwire::new(&wire)).flatten() else {
            return self.count(Extent::TooCostly);
        };
        let (pages, bytes) = (tripwire.pages(), &claim.bytes);
        let is_one_word = bytes.end - bytes.start == 1 || claim.bytes.start / 8 == (bytes.end - 1) / 8;
        let is_on_pages = pages.start <= bytes.start && bytes.end <= pages.end;
        list.serial += 1;
        let serial = list.serial;
        list.watches.push(Watch { claim, changes, is_fragile, tripwire, passes: 0, serial });
        (list.has_lifted, list.words.is_stale) = (true, true);
        self.count(if is_on_pages || is_one_word && Watchpoint::may_exist() {
            Extent::Whole
        } else if pages.is_empty() && !Watchpoint::may_exist() {
            Extent::NoWatchpoint
        } else {
            Extent::Part
        });
    }

    /// Ends the watches and runs of the commands that the host may know to have finished, and arms what can be
    /// armed. Unless `is_urgent`, the arming waits for the budget.
    #[inline]
    pub(crate) fn settle_watches(&self, is_urgent: bool) {
        if self.shared.watches.is_in_use() {
            self.settle_in_use(is_urgent);
        }
    }

    #[inline(never)]
    fn settle_in_use(&self, is_urgent: bool) {
        let watches = &self.shared.watches;
        let mut list = watches.list.lock();
        let progress = self.progress();
        let is_own = |model: &Model| std::ptr::eq(model, self);
        list.end_runs(|run| {
            is_own(run.model) && run.point.as_ref().is_some_and(|own| progress.has_finished(own))
        });
        let is_over = |watch: &Watch| {
            let Claim { model, cause: Cause::InFlight { stamp, .. }, .. } = watch.claim else { return false };
            is_own(model) && !progress.is_in_flight(stamp)
        };
        let over: Vec<Watch> = list.watches.extract_if(.., |watch| is_over(watch)).collect();
        drop(progress);
        if !over.is_empty() {
            let started = monotonic_ns();
            drop(over);
            list.budget.spend(monotonic_ns() - started);
            list.words.is_stale = true;
        }
        if watch::has_lifted() {
            (list.has_lifted, list.words.is_stale) = (true, true);
        }
        list.arm(is_urgent);
        let is_in_use = !list.watches.is_empty() || !list.runs.is_empty() || list.words.is_stale;
        watches.is_in_use.store(is_in_use, Ordering::Relaxed);
    }
}

impl Shared {
    /// Lifts every watch for good, since drivers free their memory at exit without telling.
    pub(crate) fn close_watches(&self) {
        if let Some(mut list) = self.watches.lock_soon() {
            list.has_exited = true;
            list.watches.clear();
            list.words = Words::default();
        }
    }
}
