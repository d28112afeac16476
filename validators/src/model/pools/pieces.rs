//! Which block has each address, or had it last.

use crate::model::Obj;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

/// Some blocks, each with whether it has lost its last piece.
pub type Displaced = SmallVec<[(Obj, bool); 2]>;

/// By first address, the end and the block of each piece. A live block is one piece. A freed block keeps the pieces
/// that have not been given out again, since its commands may still be using them.
#[derive(Default)]
pub struct Pieces(BTreeMap<u64, (u64, Obj)>);

impl Pieces {
    /// The block, live or freed, that has `address`.
    #[inline]
    pub fn at(&self, address: u64) -> Option<&Obj> {
        self.0
            .range(..=address)
            .next_back()
            .filter(|(_, (end, _))| address < *end)
            .map(|(_, (_, block))| block)
    }

    /// The blocks that have any of `addresses`, highest first. A freed block may come more than once.
    pub fn within(&self, addresses: &Range<u64>) -> impl Iterator<Item = &Obj> {
        let below = self.0.range(..addresses.end).rev().map(|(_, piece)| piece);
        below.take_while(|(end, _)| *end > addresses.start).map(|(_, block)| block)
    }

    /// Gives `addresses` to `block`, or to none. Returns the blocks that had any of them.
    pub fn assign(&mut self, addresses: Range<u64>, block: Option<Obj>) -> Displaced {
        let mut displaced = Displaced::new();
        // A pool mostly gives out a block that it has just got back.
        if let (Some((end, old)), Some(new)) = (self.0.get_mut(&addresses.start), &block)
            && *end == addresses.end
            && old.addresses() == addresses
        {
            displaced.push((std::mem::replace(old, new.clone()), true));
            return displaced;
        }
        while let Some((&start, _)) =
            self.0.range(..addresses.end).next_back().filter(|(_, (end, _))| *end > addresses.start)
            && let Some((end, old)) = self.0.remove(&start)
        {
            let mut rests = 0;
            for rest in
                [start..addresses.start, addresses.end..end].into_iter().filter(|rest| !rest.is_empty())
            {
                self.0.insert(rest.start, (rest.end, old.clone()));
                rests += 1;
            }
            let pieces = old.block().map_or(0, |block| block.add_pieces(rests - 1));
            let is_gone = pieces == 0;
            displaced.push((old, is_gone));
        }
        self.0.extend(block.map(|block| (addresses.start, (addresses.end, block))));
        displaced
    }
}
