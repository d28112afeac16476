//! The routines of one stripe that the order has yet to take in. A lease has shown each of them to be without fault.
//!
//! The order takes them in two steps. First the graph gets the few that it would remember, which is all that a wait
//! needs. Their accesses are read only when some rule asks about pending memory, and after a wait none does.

use super::Order;
use super::current::Current;
use super::graph::REMEMBERED;
use crate::model::point::Stamp;
use crate::model::{Command, Obj, Point, Routine, Run, Submitted, Touch, Touches};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;

/// A backlog is full when it has this many routines, or four times as many touches.
const MAX_ROUTINES: usize = 1024;
/// A backlog with no more touches than this is not searched for repeats.
const FEW_TOUCHES: usize = 16;

/// One queue's routines.
struct Queue {
    object: Obj,
    count: usize,
    /// How many of the routines [`Backlog::enter`] has passed.
    entered: usize,
    /// The last routine that has entered the graph. No event stands for a routine, so no other work comes between
    /// them, and all have this lane and this clock.
    last: Point,
}

/// What [`Backlog::enter`] and [`Backlog::read`] need of each routine.
#[derive(Clone, Copy)]
struct Entry {
    /// An index of `Backlog::queues`.
    queue: u16,
    has_hidden_pointers: bool,
    /// The index in `Backlog::touches` of the routine's first touch.
    first_touch: u32,
}

/// A [`Touch`] that has outlived its call.
struct Kept {
    /// An index of `Backlog::objects`.
    object: u32,
    run: Run,
}

#[derive(Default)]
pub(super) struct Backlog {
    entries: Vec<Entry>,
    /// One for each of the `entries`.
    submitted: Vec<Submitted>,
    touches: Vec<Kept>,
    queues: Vec<Queue>,
    /// The objects of the touches, nearly each once.
    objects: Vec<Obj>,
    /// By a hash of an object's address, the index in `objects` that it last had.
    hints: Hints,
    /// The graph's number for the command before the first routine, once the routines have entered it.
    base: u64,
}

struct Hints([u16; 128]);

impl Default for Hints {
    fn default() -> Hints {
        Hints([0; _])
    }
}

impl Backlog {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.entries.len() >= MAX_ROUTINES || self.touches.len() >= 4 * MAX_ROUTINES
    }

    #[inline(always)]
    pub fn push<'a>(&mut self, routine: &Routine<'a, impl Touches<'a>>, submitted: Submitted) {
        let known = self.queues.iter().rposition(|queue| Obj::ptr_eq(&queue.object, routine.queue));
        let queue = known.unwrap_or_else(|| self.add_queue(routine.queue));
        self.queues[queue].count += 1;
        let (has_hidden_pointers, first_touch) = (routine.has_hidden_pointers, self.touches.len() as u32);
        self.entries.push(Entry { queue: queue as u16, has_hidden_pointers, first_touch });
        self.submitted.push(submitted);
        for Touch { object, run } in routine.touches.clone() {
            let place = FxBuildHasher.hash_one(Obj::as_ptr(object)) as usize % self.hints.0.len();
            let mut index = usize::from(self.hints.0[place]);
            if !self.objects.get(index).is_some_and(|known| Obj::ptr_eq(known, object)) {
                index = self.add_object(object, place);
            }
            self.touches.push(Kept { object: index as u32, run });
        }
    }

    #[cold]
    fn add_queue(&mut self, queue: &Obj) -> usize {
        self.queues.push(Queue { object: queue.clone(), count: 0, entered: 0, last: Point::default() });
        self.queues.len() - 1
    }

    #[cold]
    fn add_object(&mut self, object: &Obj, place: usize) -> usize {
        self.hints.0[place] = self.objects.len() as u16;
        self.objects.push(object.clone());
        self.objects.len() - 1
    }

    /// Gives the graph a number for each routine, and the oldest and the newest routines of each queue.
    pub fn enter(&mut self, order: &mut Order) {
        self.base = order.graph.serial();
        for (index, entry) in self.entries.iter().enumerate() {
            let queue = &mut self.queues[usize::from(entry.queue)];
            if queue.entered < REMEMBERED || queue.count - queue.entered <= REMEMBERED {
                let submitted = self.submitted[index];
                order.graph.skip_to(self.base + index as u64);
                queue.last = order.enqueue(&queue.object, &Command::new(None, submitted.what), submitted);
            }
            queue.entered += 1;
        }
        let exposed = self.queues.iter().filter(|queue| queue.object.is_exposed());
        exposed.for_each(|queue| order.graph.quieten(&queue.last));
    }

    /// Whether some routine, which has entered the graph, may not have finished.
    pub fn is_pending(&self, order: &Order) -> bool {
        self.queues.iter().any(|queue| order.graph.is_pending(queue.last.stamp))
    }

    /// Tells the rules of pending memory about the routines, which have entered the graph.
    pub fn read(&self, order: &mut Order) {
        let is_latest = (self.touches.len() > FEW_TOUCHES).then(|| self.latest_touches());
        for (index, (entry, submitted)) in self.entries.iter().zip(&self.submitted).enumerate() {
            let Queue { object: queue, last, .. } = &self.queues[usize::from(entry.queue)];
            let stamp = Stamp { serial: self.base + index as u64 + 1, ..last.stamp };
            if !order.graph.is_pending(stamp) {
                continue;
            }
            if entry.has_hidden_pointers {
                order.transfers.note_hidden_writes(&order.graph, stamp, true);
            }
            for at in self.touches_of(index).filter(|&at| is_latest.as_ref().is_none_or(|all| all[at])) {
                let Kept { object, run } = self.touches[at];
                let access = Touch { object: &self.objects[object as usize], run }.access();
                order.transfers.note_accesses(&order.graph, std::slice::from_ref(&access), stamp);
                if !order.gates.is_blind() {
                    let (point, remedy) = (Point { stamp, ..last.clone() }, |_: &_, _: &_| String::new());
                    let current = Current { remedy, point: &point, command: submitted, queue: queue.handle };
                    let noted = order.races.access(&order.graph, &current, &access);
                    debug_assert!(noted.fault.is_none(), "a leased access is at fault");
                }
            }
        }
    }

    /// The indices of the touches of the routine at `index`.
    fn touches_of(&self, index: usize) -> std::ops::Range<usize> {
        let end = self.entries.get(index + 1).map_or(self.touches.len(), |next| next.first_touch as usize);
        self.entries[index].first_touch as usize..end
    }

    /// For each touch, whether no later one repeats it. Only such a touch can matter to a race. An object keeps its
    /// lease, and so its queue, for as long as the backlog has it.
    fn latest_touches(&self) -> Vec<bool> {
        let mut seen = FxHashSet::default();
        let is_new = |kept: &Kept| seen.insert((Obj::as_ptr(&self.objects[kept.object as usize]), kept.run));
        let mut latest = Vec::from_iter(self.touches.iter().rev().map(is_new));
        latest.reverse();
        latest
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.submitted.clear();
        self.touches.clear();
        self.queues.clear();
        self.objects.clear();
    }
}
