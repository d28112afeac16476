//! Shares out each thread's few watchpoints among the watched bytes that lie on no protected page.

use super::{Cause, Claim, Watch};
use offtrace_core::watch::{Forbidden, Watchpoint, overlap};
use std::ops::Range;

/// A word of a watch. Programs most often touch an array's first element first, and then its last.
#[derive(Clone, Copy)]
enum Spot {
    First,
    Last,
    Middle,
    /// Another word for each watch, so that a loop comes to cover them all.
    Any,
}

/// Which watches a spot is chosen for.
#[derive(Clone, Copy, PartialEq)]
enum Rank {
    Target,
    Source,
    Idle,
}

/// The order in which watchpoints are given out. Within each row, newer watches come first.
const ORDER: [(Rank, Spot); 10] = [
    (Rank::Target, Spot::First),
    (Rank::Source, Spot::First),
    (Rank::Target, Spot::Last),
    (Rank::Idle, Spot::First),
    (Rank::Source, Spot::Last),
    (Rank::Target, Spot::Middle),
    (Rank::Source, Spot::Middle),
    (Rank::Idle, Spot::Last),
    (Rank::Target, Spot::Any),
    (Rank::Source, Spot::Any),
];

#[derive(Clone, PartialEq)]
struct Word {
    thread: u32,
    bytes: Range<u64>,
    forbidden: Forbidden,
}

#[derive(Default)]
pub(super) struct Words {
    set: Vec<(Word, Watchpoint)>,
    /// Whether the watches have changed since the watchpoints were given out.
    pub is_stale: bool,
}

impl Words {
    /// Gives the watchpoints out anew if the watches have changed. Those that stay look at their words again, which a
    /// command may have written.
    pub fn update(&mut self, watches: &[Watch]) {
        let mut new = Vec::new();
        if std::mem::take(&mut self.is_stale) && Watchpoint::may_exist() {
            new = wanted(watches);
            self.set.retain(|(word, watchpoint)| new.contains(word) && !watchpoint.is_lifted());
            new.retain(|word| self.set.iter().all(|(set, _)| set != word));
        }
        self.set.iter().for_each(|(_, watchpoint)| watchpoint.refresh());
        for word in new {
            let watchpoint = Watchpoint::new(word.thread, word.bytes.clone(), word.forbidden);
            self.set.extend(watchpoint.map(|watchpoint| (word, watchpoint)));
        }
    }
}

fn wanted(watches: &[Watch]) -> Vec<Word> {
    let mut wanted: Vec<Word> = Vec::new();
    for (rank, spot) in ORDER {
        for watch in watches.iter().rev().filter(|watch| watch.rank() == rank) {
            let of_thread = wanted.iter().filter(|word| word.thread == watch.claim.thread).count();
            if of_thread < Watchpoint::PER_THREAD && wanted.len() < Watchpoint::MAX {
                wanted.extend(watch.word(spot).filter(|word| !wanted.contains(word)));
            }
        }
    }
    wanted
}

impl Watch {
    fn rank(&self) -> Rank {
        match self.claim.forbidden {
            _ if matches!(self.claim.cause, Cause::OnDevice | Cause::Unmapped { .. }) => Rank::Idle,
            Forbidden::Everything => Rank::Target,
            Forbidden::Writes => Rank::Source,
        }
    }

    /// The word at `spot`, which has claimed bytes only; `None` if it is on a protected page.
    fn word(&self, spot: Spot) -> Option<Word> {
        let Range { start, end } = self.claim.bytes;
        let address = match spot {
            Spot::First => start,
            Spot::Last => end - 1,
            Spot::Middle => start.midpoint(end),
            Spot::Any => start + self.serial.wrapping_mul(8) % (end - start),
        };
        let bytes = match &self.changes {
            Some(changes) => changes.first_in(address..end).map(|changed| changed..changed + 1)?,
            None => {
                let around = [8, 4, 2, 1].map(|size| address / size * size..address / size * size + size);
                around.into_iter().find(|word| start <= word.start && word.end <= end)?
            }
        };
        let Claim { thread, forbidden, .. } = self.claim;
        (!overlap(&bytes, &self.tripwire.pages())).then_some(Word { thread, bytes, forbidden })
    }
}
