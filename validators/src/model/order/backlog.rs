//! The commands of one stripe that the order has yet to take in. A lease has shown each of them to be without fault.
//!
//! No event stands for any of them, so nothing can come between two commands of one queue here. A command is therefore
//! dropped once later ones have used the same bytes in the same way, and a loop of launches never reaches the order at all.

use super::Order;
use super::graph::REMEMBERED;
use crate::model::{Access, Command, Mode, Obj, Region, Submitted};
use rustc_hash::FxHashSet;

/// A backlog is thinned at this length, which still fits the processor's nearest cache beside a driver's data.
const MAX_COMMANDS: usize = 64;

struct Entry {
    submitted: Submitted,
    /// The index of the command's queue in `Backlog::queues`.
    queue: u32,
    /// How many commands that queue had been given before.
    ordinal: u32,
    /// How many of `Backlog::accesses` are the command's.
    accesses: u32,
    has_hidden_pointers: bool,
    is_needed: bool,
}

/// What a command may do that a later command can stand for.
#[derive(PartialEq, Eq)]
enum Use {
    /// The address of an object, its bytes, and whether the access is certain.
    Memory(usize, Region, Mode, bool),
    /// Any write through pointers in memory, on the queue with this index.
    Hidden(u32),
}

impl std::hash::Hash for Use {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(match self {
            Use::Memory(object, region, ..) => (*object as u64).rotate_left(32) ^ region.start(),
            Use::Hidden(queue) => u64::from(*queue),
        });
    }
}

impl Use {
    #[inline]
    fn of(access: &Access) -> Use {
        let object = access.span.object.as_ref().map_or(0, |object| Obj::as_ptr(object).addr());
        Use::Memory(object, access.span.region, access.mode, access.is_certain)
    }
}

#[derive(Default)]
pub(super) struct Backlog {
    /// Oldest first, as are their `accesses`.
    entries: Vec<Entry>,
    accesses: Vec<Access>,
    /// The commands' queues, each with the number of commands that it has been given.
    queues: Vec<(Obj, u32)>,
    /// Room for thinning; otherwise empty.
    later_uses: FxHashSet<Use>,
}

impl Backlog {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds `command`, and takes its accesses. Returns whether the backlog is now too long.
    #[inline(always)]
    pub fn push(&mut self, queue: &Obj, command: &mut Command, submitted: Submitted) -> bool {
        let index = self.queues.iter().rposition(|(known, _)| Obj::ptr_eq(known, queue));
        let index = index.unwrap_or_else(|| {
            self.queues.push((queue.clone(), 0));
            self.queues.len() - 1
        });
        let ordinal = self.queues[index].1;
        self.queues[index].1 = ordinal.saturating_add(1);
        self.entries.push(Entry {
            submitted,
            queue: index as u32,
            ordinal,
            accesses: command.accesses.len() as u32,
            has_hidden_pointers: command.has_hidden_pointers,
            is_needed: true,
        });
        self.accesses.extend(command.accesses.drain(..));
        self.entries.len() >= MAX_COMMANDS && self.thin() > MAX_COMMANDS / 2 || ordinal == u32::MAX
    }

    /// Drops the commands that the order would keep nothing of, and says how many are left.
    #[inline(never)]
    fn thin(&mut self) -> usize {
        let mut accesses = self.accesses.iter().rev();
        for entry in self.entries.iter_mut().rev() {
            let newer = self.queues[entry.queue as usize].1 - entry.ordinal;
            entry.is_needed = (entry.ordinal as usize) < REMEMBERED || newer as usize <= REMEMBERED;
            entry.is_needed |= entry.has_hidden_pointers && self.later_uses.insert(Use::Hidden(entry.queue));
            for access in accesses.by_ref().take(entry.accesses as usize) {
                entry.is_needed |= self.later_uses.insert(Use::of(access));
            }
        }
        self.later_uses.clear();
        let fates = |entry: &Entry| std::iter::repeat_n(entry.is_needed, entry.accesses as usize);
        let mut is_kept = self.entries.iter().flat_map(fates);
        self.accesses.retain(|_| is_kept.next() == Some(true));
        self.entries.retain(|entry| entry.is_needed);
        self.entries.len()
    }

    /// Gives all the commands to `order`.
    pub fn empty_into(&mut self, order: &mut Order) {
        if self.entries.len() > 2 * REMEMBERED {
            self.thin();
        }
        let mut accesses = self.accesses.drain(..);
        for entry in self.entries.drain(..) {
            let queue = &self.queues[entry.queue as usize].0;
            let mut command = Command::new(Some(queue), entry.submitted.what);
            command.has_hidden_pointers = entry.has_hidden_pointers;
            accesses.by_ref().take(entry.accesses as usize).for_each(|it| command.accesses.push(it));
            order.add_faultless(queue, &command, &entry.submitted);
        }
        self.queues.clear();
    }
}
