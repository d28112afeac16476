//! What the model keeps about a block that a pool has cut from an allocation.

use super::{Obj, Object};
use offtrace_api::Handle;
use offtrace_core::framework::{Pool, Shape};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering};

/// A block's pool, and what commands have done with the block.
pub struct Block {
    pub pool: &'static Pool,
    /// The allocation in which the block starts.
    pub allocation: Obj,
    /// The queue that the block was given out for.
    pub queue: Handle,
    /// How many commands with hidden pointers had been submitted when the block was given out.
    pub epoch: u64,
    /// Whether any command has used the block.
    pub is_used: AtomicBool,
    /// Stands for the kernel's parameter that was the first to get the block; zero if none was.
    pub first_parameter: AtomicUsize,
    /// How many separate ranges of the block's addresses no later block has had.
    pieces: AtomicIsize,
}

impl Block {
    pub fn new(pool: &'static Pool, allocation: Obj, queue: Handle, epoch: u64) -> Block {
        Block {
            pool,
            allocation,
            queue,
            epoch,
            is_used: false.into(),
            first_parameter: 0.into(),
            pieces: 1.into(),
        }
    }

    /// Changes the number of the block's pieces, and returns the new number.
    pub fn add_pieces(&self, change: isize) -> isize {
        self.pieces.fetch_add(change, Ordering::Relaxed) + change
    }

    /// Whether the block lies in a pool of graphs, which go on using their blocks after those are freed.
    pub fn is_of_graphs(&self) -> bool {
        self.allocation.memory.as_ref().is_some_and(|memory| memory.serves_graphs.load(Ordering::Relaxed))
    }
}

impl Object {
    #[inline]
    pub(in crate::model) fn block(&self) -> Option<&Block> {
        self.memory.as_ref()?.block.as_ref()
    }

    /// Whether the object is a block of a pool.
    pub fn is_block(&self) -> bool {
        self.block().is_some()
    }

    /// The addresses of an allocation or a block. One of no size has one address.
    #[inline]
    pub fn addresses(&self) -> Range<u64> {
        let start = self.handle.0 as u64;
        start..start.saturating_add(self.size().unwrap_or(0).max(1))
    }

    /// The shape of the tensor that the memory holds, where a framework has shown it.
    pub(in crate::model) fn shape(&self) -> Option<&Shape> {
        self.memory.as_ref()?.shape.get()
    }
}
