//! Which command precedes which, as vector clocks over the pending commands only.
//!
//! Commands are cut into *lanes*, each a chain in which every command follows the one before. An in-order
//! queue needs one lane, and an out-of-order queue as many as it has commands side by side. A command's
//! clock holds its latest predecessor in each other lane. A command that the host has seen finish precedes
//! everything submitted later, so it leaves the clocks, and an empty lane is used again.
//!
//! A wide graph in which every command waits for several others would need a wide clock for each. So clocks
//! have an allowance, and past it a clock keeps only its newest entries. The commands that it loses are
//! quietened, so that no rule takes them for unordered.

use crate::model::class::Name;
use crate::model::point::Stamp;
use crate::model::{Point, QueueOrder, Submitted};
use std::collections::VecDeque;
use std::sync::Arc;

/// With more commands side by side than this, the oldest are taken to have finished.
const MAX_LANES: usize = 2048;
/// A lane remembers this many of its oldest pending commands, and as many of its newest.
pub(super) const REMEMBERED: usize = 8;
/// A clock may always have this many entries, and each command adds as many to the allowance for wider clocks.
const NARROW_CLOCK: usize = 32;
/// The most entries that the allowance saves up: 8 MB.
const MAX_ALLOWANCE: usize = 1 << 19;

/// The queue whose commands a lane holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Owner {
    pub queue: Name,
    pub context: Option<Name>,
    pub order: QueueOrder,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Holds {
    #[default]
    Nothing,
    Commands(Owner),
    /// One user event that is not set yet.
    Gate,
}

#[derive(Default)]
struct Lane {
    holds: Holds,
    tip: Point,
    /// Commands up to this number have been seen to finish.
    done: u64,
    /// The host may know, by means that we can't see, that commands up to this number have finished. Never
    /// less than `done`.
    quiet: u64,
    pending: Pending,
}

/// A lane's oldest pending commands and its newest, with their numbers.
#[derive(Default)]
struct Pending {
    oldest: VecDeque<(u64, Submitted)>,
    /// Empty unless `oldest` is full.
    newest: VecDeque<(u64, Submitted)>,
}

impl Pending {
    #[inline]
    fn push(&mut self, serial: u64, command: Submitted) {
        let part = if self.oldest.len() < REMEMBERED { &mut self.oldest } else { &mut self.newest };
        if part.len() == REMEMBERED {
            part.pop_front();
        }
        part.push_back((serial, command));
    }

    /// Drops the commands up to the number `last`.
    fn retire(&mut self, last: u64) {
        while self.oldest.pop_front_if(|(serial, _)| *serial <= last).is_some() {
            self.oldest.extend(self.newest.pop_front());
        }
    }

    fn clear(&mut self) {
        self.oldest.clear();
        self.newest.clear();
    }
}

#[derive(Default)]
pub(super) struct Graph {
    lanes: Vec<Lane>,
    free: Vec<u32>,
    serial: u64,
    open_gates: usize,
    /// The lane to give up next, when there are too many lanes.
    victim: usize,
    /// A command that several new lanes follow, such as a barrier, and the clock that those lanes share.
    fanned: Option<(Stamp, Option<Arc<[Stamp]>>)>,
    latest: Stamp,
    /// The latest predecessor by lane, while clocks are merged; otherwise zeros.
    scratch: Vec<u64>,
    /// Room for the clock that is being merged; otherwise empty.
    merged: Vec<Stamp>,
    /// How much of the allowance for wide clocks is used up.
    spent: usize,
}

impl Graph {
    fn lane(&self, stamp: Stamp) -> Option<&Lane> {
        self.lanes.get(stamp.lane as usize)
    }

    /// Whether the host has not yet been seen to learn that the command has finished.
    pub fn is_pending(&self, stamp: Stamp) -> bool {
        self.lane(stamp).is_some_and(|lane| stamp.serial > lane.done)
    }

    /// Whether the host is sure not to know that the command has finished. Only such commands can be at
    /// fault.
    pub fn is_live(&self, stamp: Stamp) -> bool {
        self.lane(stamp).is_some_and(|lane| stamp.serial > lane.quiet)
    }

    /// The number of the last command or user event.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Leaves out the numbers up to `serial`, for commands that the graph wouldn't remember.
    pub fn skip_to(&mut self, serial: u64) {
        self.serial = serial;
    }

    /// The last command added.
    pub fn latest(&self) -> Stamp {
        self.latest
    }

    /// The queue of a pending command.
    pub fn owner(&self, stamp: Stamp) -> Option<Owner> {
        match self.lane(stamp)?.holds {
            Holds::Commands(owner) if self.is_pending(stamp) => Some(owner),
            _ => None,
        }
    }

    /// The last pending command of each lane that `wanted` accepts.
    pub fn tips(&self, wanted: impl Fn(&Owner) -> bool) -> impl Iterator<Item = Point> {
        let is_wanted = move |lane: &&Lane| matches!(&lane.holds, Holds::Commands(owner) if wanted(owner));
        self.lanes.iter().filter(is_wanted).map(|lane| lane.tip.clone())
    }

    /// The remembered pending commands of `stamp`'s lane up to `stamp`, oldest first, with their numbers.
    pub fn commands(&self, stamp: Stamp) -> impl DoubleEndedIterator<Item = &(u64, Submitted)> {
        let pending = self
            .lane(stamp)
            .into_iter()
            .flat_map(|lane| lane.pending.oldest.iter().chain(&lane.pending.newest));
        pending.filter(move |(serial, _)| *serial <= stamp.serial)
    }

    /// Adds a command that follows `after`.
    pub fn add(&mut self, owner: Owner, after: &[Point], command: Submitted) -> Point {
        self.spent = self.spent.saturating_sub(NARROW_CLOCK);
        let (lane, clock) = match after {
            // Most commands follow only the one before them on their queue.
            [only] if self.is_tip_of(owner, only.stamp) => (only.stamp.lane, only.clock.clone()),
            _ => self.place(owner, after),
        };
        let point = self.extend(lane, Holds::Commands(owner), clock);
        self.lanes[lane as usize].pending.push(point.stamp.serial, command);
        self.latest = point.stamp;
        point
    }

    /// Whether `stamp` is the last command of a lane of `owner`, and so is pending.
    fn is_tip_of(&self, owner: Owner, stamp: Stamp) -> bool {
        self.lane(stamp).is_some_and(|lane| lane.tip.stamp == stamp && lane.holds == Holds::Commands(owner))
    }

    /// The lane and the clock for a command of `owner` that follows `after`.
    #[inline(never)]
    fn place(&mut self, owner: Owner, after: &[Point]) -> (u32, Option<Arc<[Stamp]>>) {
        let mut after: smallvec::SmallVec<[&Point; 4]> =
            after.iter().filter(|point| self.is_pending(point.stamp) || self.is_gated(point)).collect();
        if let Some(&last) = after.iter().max_by_key(|point| point.stamp.serial) {
            after.retain(|point| !last.follows(point.stamp));
            after.push(last);
        }
        let extended = after.iter().map(|point| point.stamp).rfind(|stamp| self.is_tip_of(owner, *stamp));
        let clock = match (&after[..], &self.fanned) {
            ([], _) => None,
            ([only], _) if extended.is_some() => only.clock.clone(),
            ([only], Some((stamp, clock))) if *stamp == only.stamp => clock.clone(),
            ([only], _) => {
                let clock = self.merge(&after);
                self.fanned = Some((only.stamp, clock.clone()));
                clock
            }
            _ => self.merge(&after),
        };
        // The command can extend any lane of its queue whose last command it follows, which keeps lanes
        // few.
        let passed = || clock.as_deref()?.iter().copied().find(|stamp| self.is_tip_of(owner, *stamp));
        (extended.or_else(passed).map_or_else(|| self.new_lane(), |stamp| stamp.lane), clock)
    }

    /// The host has seen `point` finish, and so every command that precedes `point`.
    pub fn finish(&mut self, point: &Point) {
        point.stamps().for_each(|stamp| self.retire(stamp));
    }

    /// The host may learn that `point` has finished, in a way that we can't see.
    pub fn quieten(&mut self, point: &Point) {
        for stamp in point.stamps() {
            let lane = &mut self.lanes[stamp.lane as usize];
            lane.quiet = lane.quiet.max(stamp.serial);
        }
    }

    /// [`Graph::quieten`] for every command so far.
    pub fn quieten_all(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.quiet = lane.tip.stamp.serial);
    }

    /// Adds a user event.
    pub fn add_gate(&mut self) -> Point {
        self.open_gates += 1;
        let lane = self.new_lane();
        self.extend(lane, Holds::Gate, None)
    }

    /// Sets a user event.
    pub fn set_gate(&mut self, gate: Stamp) {
        if self.is_open_gate(gate) {
            self.open_gates -= 1;
            self.clear(gate.lane);
        }
    }

    /// The user events, not yet set, that hold `point` back.
    pub fn gates(&self, point: &Point) -> impl Iterator<Item = Stamp> {
        let stamps = (self.open_gates > 0).then(|| point.stamps());
        stamps.into_iter().flatten().filter(|&stamp| self.is_open_gate(stamp))
    }

    /// Whether a user event holds `point` back.
    pub fn is_gated(&self, point: &Point) -> bool {
        self.gates(point).next().is_some()
    }

    fn is_open_gate(&self, stamp: Stamp) -> bool {
        self.lane(stamp).is_some_and(|lane| lane.holds == Holds::Gate && lane.tip.stamp == stamp)
    }

    fn extend(&mut self, lane: u32, holds: Holds, clock: Option<Arc<[Stamp]>>) -> Point {
        self.serial += 1;
        let point = Point { stamp: Stamp { lane, serial: self.serial }, clock };
        let lane = &mut self.lanes[lane as usize];
        (lane.holds, lane.tip) = (holds, point.clone());
        point
    }

    fn merge(&mut self, points: &[&Point]) -> Option<Arc<[Stamp]>> {
        self.scratch.resize(self.lanes.len(), 0);
        let mut clock = std::mem::take(&mut self.merged);
        let mut previous = None;
        for point in points {
            let shared = point.clock.as_ref().map(Arc::as_ptr);
            let fresh = if std::mem::replace(&mut previous, shared) == shared { 1 } else { usize::MAX };
            for stamp in point.stamps().take(fresh) {
                let latest = &mut self.scratch[stamp.lane as usize];
                if stamp.serial > self.lanes[stamp.lane as usize].done.max(*latest) {
                    clock.extend((*latest == 0).then_some(stamp));
                    *latest = stamp.serial;
                }
            }
        }
        for stamp in &mut clock {
            stamp.serial = std::mem::take(&mut self.scratch[stamp.lane as usize]);
        }
        // A clock as wide as the command's own wait list costs no more than the program has spent.
        let free = NARROW_CLOCK.max(points.len());
        if clock.len() > free {
            if self.spent + clock.len() <= MAX_ALLOWANCE {
                self.spent += clock.len();
            } else {
                self.narrow(&mut clock, free);
            }
        }
        clock.sort_by_key(|stamp| stamp.lane);
        let merged = (!clock.is_empty()).then(|| clock[..].into());
        clock.clear();
        self.merged = clock;
        merged
    }

    /// Cuts `clock` down to its user events and its newest `width` entries, and quietens the other commands.
    #[cold]
    fn narrow(&mut self, clock: &mut Vec<Stamp>, width: usize) {
        let (_, first_cut, _) =
            clock.select_nth_unstable_by_key(width, |stamp| std::cmp::Reverse(stamp.serial));
        let cut = first_cut.serial;
        clock.retain(|stamp| {
            let lane = &mut self.lanes[stamp.lane as usize];
            let stays = stamp.serial > cut || lane.holds == Holds::Gate;
            if !stays {
                lane.quiet = lane.quiet.max(stamp.serial);
            }
            stays
        });
    }

    fn new_lane(&mut self) -> u32 {
        while self.free.is_empty() && self.lanes.len() >= MAX_LANES + self.open_gates {
            self.victim = (self.victim + 1) % self.lanes.len();
            let tip = self.lanes[self.victim].tip.clone();
            self.quieten(&tip);
            self.retire(tip.stamp);
        }
        self.free.pop().unwrap_or_else(|| {
            self.lanes.push(Lane::default());
            self.lanes.len() as u32 - 1
        })
    }

    fn retire(&mut self, stamp: Stamp) {
        let lane = &mut self.lanes[stamp.lane as usize];
        if stamp.serial <= lane.done || lane.holds == Holds::Gate {
            return;
        }
        if stamp == lane.tip.stamp {
            return self.clear(stamp.lane);
        }
        (lane.done, lane.quiet) = (stamp.serial, lane.quiet.max(stamp.serial));
        lane.pending.retire(stamp.serial);
    }

    fn clear(&mut self, index: u32) {
        let lane = &mut self.lanes[index as usize];
        (lane.done, lane.quiet) = (lane.tip.stamp.serial, lane.tip.stamp.serial);
        (lane.holds, lane.tip.clock) = (Holds::Nothing, None);
        lane.pending.clear();
        self.free.push(index);
    }
}
