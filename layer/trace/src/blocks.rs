//! Counts the bytes that pools have given out, of those that they hold from a driver.

use offtrace_core::Event;
use offtrace_core::framework::{Notice, PoolKind};
use offtrace_journal::POOL_COUNTER;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// The sizes of the live blocks by their addresses, and the sum of those sizes.
#[derive(Default)]
pub struct Blocks(Mutex<(FxHashMap<u64, u64>, u64)>);

impl Blocks {
    /// Takes in `notice`, and gives the counter if that has changed.
    pub fn note(&self, notice: &Notice) -> Option<Event<'static>> {
        match *notice {
            Notice::Allocated { pool, address, size, .. } if pool.kind != PoolKind::Labels => {
                self.change(size, |sizes| sizes.insert(address, size).or(Some(0)))
            }
            Notice::Resized { address, size } => {
                self.change(size, |sizes| sizes.get_mut(&address).map(|old| std::mem::replace(old, size)))
            }
            Notice::Freed { address, .. } => self.change(0, |sizes| sizes.remove(&address)),
            Notice::Emptied(addresses, _) => self.change(0, |sizes| {
                let freed = sizes.extract_if(|address, _| addresses.contains(address));
                freed.map(|(_, size)| size).reduce(u64::wrapping_add)
            }),
            _ => None,
        }
    }

    /// `edit` returns the bytes that it has taken out, or `None` if it has changed nothing.
    fn change(
        &self,
        added: u64,
        edit: impl FnOnce(&mut FxHashMap<u64, u64>) -> Option<u64>,
    ) -> Option<Event<'static>> {
        let (sizes, total) = &mut *self.0.lock();
        *total = total.wrapping_sub(edit(sizes)?).wrapping_add(added);
        Some(Event::Counter { name: POOL_COUNTER, value: *total as i64 })
    }
}
