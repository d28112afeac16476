//! What no call shows, and an allocator or a framework knows: the blocks of a pool, and the operator behind a launch.

pub mod operators;
mod tensor;

pub use tensor::{Element, Shape, Tensor};

use crate::site::{Caller, Site};
use offtrace_api::Handle;
use operators::{Operand, Operator};
use std::ops::Range;

/// An allocator that cuts blocks from a driver's allocations. Declare each as a `static`.
#[derive(Debug)]
pub struct Pool {
    /// What messages call a block, such as `tensor`.
    pub noun: &'static str,
    /// How the pool's users make one queue wait for another; `None` for the API's own words.
    pub order_remedy: Option<&'static str>,
    /// How the pool's users keep a block from being given out while another queue uses it.
    pub keep_remedy: &'static str,
    /// What the blocks are good for.
    pub kind: PoolKind,
}

/// Any pool that tells of its blocks itself.
pub static DECLARED: Pool = Pool {
    noun: "block",
    order_remedy: None,
    keep_remedy: "give a block out again only after its last commands, or make its new user's queue wait for them",
    kind: PoolKind::Declared,
};

/// How far a pool's notices can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    /// The program tells of its blocks, and so vouches that nothing uses the bytes around them.
    Declared,
    /// We learn the blocks from a framework, whose own code may go on using a block that it has freed.
    Learnt,
    /// We learn of allocations and not of frees, so a block only says where some memory was last given out.
    Labels,
}

/// Something that an allocator or a framework has done, on the calling thread.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// A block is given out. It ends any block that it overlaps.
    Allocated {
        /// The allocator.
        pool: &'static Pool,
        /// The block's first byte.
        address: u64,
        /// The block's size.
        size: u64,
        /// The queue whose later commands may use the block at once; null for the default one.
        queue: Handle,
        /// Who asked for the block.
        caller: &'a Caller,
    },
    /// The block at `address` is about to go back to its pool.
    Freed {
        /// The block's first byte.
        address: u64,
        /// Who gave the block back.
        caller: &'a Caller,
    },
    /// Every block that starts in some addresses is about to go back to its pool.
    Emptied(&'a Range<u64>, &'a Caller),
    /// The block at `address` has a new size, and keeps its contents.
    Resized {
        /// The block's first byte.
        address: u64,
        /// The new size.
        size: u64,
    },
    /// A pool has no room for a block of this size, and can get none.
    Exhausted(&'static Pool, u64, &'a Caller),
    /// An operator has returned this tensor.
    Returned(&'a Tensor),
    /// An operator is about to use this operand on the host, itself.
    UsedOnHost(&'static Operator, &'a Operand, &'a Caller),
    /// An operator has made the graph that records work for a backward pass deeper than any before.
    GraphDeepened {
        /// The operator's place.
        site: &'static Site,
        /// The longest path in the graph.
        depth: u64,
        /// How many nodes were made between the operator's deepest operand and the operator.
        age: u64,
    },
    /// The rules have use for operators' tensors from now on, or have none.
    NeedsTensors(bool),
}
