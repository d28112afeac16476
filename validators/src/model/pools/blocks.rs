//! A block's life, from the notices of its pool.

use super::pieces::Displaced;
use crate::model::lifetime::dead_fault;
use crate::model::object::Block;
use crate::model::{Class, Leak, Model, New, Obj, Object, Pointer};
use offtrace_api::{Handle, Status};
use offtrace_core::finding::Origin;
use offtrace_core::framework::{Pool, PoolKind, Tensor};
use offtrace_core::site::Caller;
use offtrace_core::{Rule, Site};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// A block that a pool has given out, but for its address.
#[derive(Clone, Copy)]
pub struct Birth {
    pub pool: &'static Pool,
    pub size: u64,
    pub queue: Handle,
    pub site: &'static Site,
}

impl Model {
    /// Each pool numbers its own blocks.
    fn class_of(&self, pool: &'static Pool) -> &'static Class {
        let mut classes = self.pools.classes.lock();
        if let Some((_, class)) = classes.iter().find(|(known, _)| std::ptr::eq(*known, pool)) {
            return class;
        }
        // Without its frees, a pool's blocks would seem to pile up.
        let leak = if pool.kind == PoolKind::Labels { Leak::Ignore } else { Leak::Note };
        let class = Box::leak(Box::new(Class::new(pool.noun, "block", Status(-1), "the pool's free", leak)));
        classes.push((pool, class));
        self.pools.has_blocks.store(true, Relaxed);
        self.pools.has_declared.fetch_or(pool.kind == PoolKind::Declared, Relaxed);
        class
    }

    /// Notes a new block, if it lies in an allocation that the program has made through this API.
    pub(super) fn add_block(&self, address: u64, Birth { pool, size, queue, site }: Birth) -> bool {
        let addresses = address..address.saturating_add(size);
        let Pointer::Live(allocation, _) = self.pointer(addresses.start) else { return false };
        if allocation.is_internal || addresses.is_empty() {
            return false;
        }
        if (self.conventions.is_recording)(&*self.state) {
            allocation.memory.iter().for_each(|memory| memory.serves_graphs.store(true, Relaxed));
        }
        let origin = allocation.origin.between_calls(site);
        let new = New::allocation(self.class_of(pool), addresses.start, addresses.end - addresses.start);
        let block = new
            .block(Block::new(pool, allocation, queue, self.pools.epoch.load(Relaxed)))
            .build(origin, false);
        let displaced = self.pools.pieces.lock().assign(addresses, Some(block.clone()));
        self.succeed(displaced, Some(&block));
        self.count_birth(&block);
        true
    }

    /// `heir` has taken addresses from the `displaced` blocks. One that still lives was freed unseen, at some time
    /// that we don't know, so its commands count for nothing.
    fn succeed(&self, displaced: Displaced, heir: Option<&Obj>) {
        for (old, is_gone) in displaced {
            let was_freed = !self.end_block(&old, None);
            self.pass_on_users(&old, heir.filter(|_| was_freed), is_gone);
        }
    }

    /// Marks `block` dead, and says whether it was alive.
    fn end_block(&self, block: &Object, free: Option<Origin>) -> bool {
        let was_alive = !block.is_dead() && !block.dead.swap(true, Relaxed);
        if was_alive {
            block.set_released(&mut block.life.lock(), free);
            self.count_death(block);
        }
        was_alive
    }

    fn block_starting_at(&self, address: u64) -> Option<Obj> {
        let pieces = self.pools.has_blocks().then(|| self.pools.pieces.lock())?;
        pieces.at(address).filter(|block| block.handle.0 as u64 == address).cloned()
    }

    pub(super) fn free_block(&self, address: u64, caller: &Caller) -> bool {
        let Some(block) = self.block_starting_at(address) else { return false };
        let free = block.origin.between_calls(caller.site());
        let is_declared = block.block().is_some_and(|own| own.pool.kind == PoolKind::Declared);
        if !self.end_block(&block, Some(free)) && is_declared {
            let fault = dead_fault(&block, Rule::DoubleRelease).help("give a block back to its pool once");
            self.raise(fault.at(free), None);
        }
        true
    }

    pub(super) fn free_blocks(&self, addresses: &Range<u64>, caller: &Caller) -> bool {
        let (blocks, site) = (self.blocks_within(addresses), caller.site());
        blocks.iter().for_each(|block| _ = self.end_block(block, Some(block.origin.between_calls(site))));
        !blocks.is_empty()
    }

    /// The block gets a successor, which knows nothing of the commands so far.
    pub(super) fn resize_block(&self, address: u64, size: u64) -> bool {
        let Some(old) = self.block_starting_at(address).filter(|old| !old.is_dead()) else { return false };
        let Some(&Block { pool, queue, .. }) = old.block() else { return false };
        let displaced = self.pools.pieces.lock().assign(old.addresses(), None);
        self.succeed(displaced, None);
        if self.add_block(address, Birth { pool, size, queue, site: old.origin.site }) {
            let new = self.block_starting_at(address);
            new.iter().filter_map(|new| new.block()).for_each(|new| new.is_used.store(true, Relaxed));
        }
        true
    }

    /// The blocks, live or freed, that have any of `addresses`.
    pub(in crate::model) fn blocks_within(&self, addresses: &Range<u64>) -> Vec<Obj> {
        match self.pools.has_blocks() {
            true => self.pools.pieces.lock().within(addresses).cloned().collect(),
            false => Vec::new(),
        }
    }

    /// The block, live or freed, that has `address`.
    #[inline]
    pub(super) fn block_at(&self, address: u64) -> Option<Obj> {
        self.pools.has_blocks().then(|| self.pools.pieces.lock().at(address).cloned())?
    }

    /// The driver has taken `allocation` back, and with it all its blocks.
    pub(in crate::model) fn drop_blocks_of(&self, allocation: &Object) {
        if self.pools.has_blocks() {
            let displaced = self.pools.pieces.lock().assign(allocation.addresses(), None);
            self.succeed(displaced, None);
        }
    }

    /// The live block, or else the allocation, that holds all of `tensor`. If that is the tensor's storage, it gets the
    /// tensor's shape.
    #[inline]
    pub(super) fn holder_of(&self, tensor: &Tensor) -> Option<Obj> {
        let holder = match self.block_at(tensor.extent.start) {
            Some(block) => block,
            None => match self.pointer(tensor.extent.start) {
                Pointer::Live(allocation, _) => allocation,
                Pointer::Freed(..) | Pointer::Unknown => return None,
            },
        };
        let (addresses, memory) = (holder.addresses(), holder.memory.as_ref()?);
        if holder.is_dead() || tensor.extent.end > addresses.end {
            return None;
        }
        // Pinned memory is cached, and so holds one tensor after another.
        let is_storage = tensor.storage == addresses && holder.window().is_none()
            || holder.is_block()
                && tensor.storage.start == addresses.start
                && tensor.storage.end < addresses.end;
        if is_storage && memory.shape.get().is_none() && memory.shape.set(tensor.shape_of_storage()).is_ok() {
            memory.padding.store((addresses.end - tensor.storage.end) as usize, Relaxed);
            self.note_shape(&holder);
        }
        Some(holder)
    }
}
