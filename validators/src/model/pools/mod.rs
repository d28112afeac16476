//! The blocks that pools cut from allocations, and the tensors of a framework's operators.
//!
//! Pointers, guards and watches go by the driver's allocations. Races, growth, recorded graphs and the bounds of
//! checked kernels go by blocks, where there are any.
//!
//! | File | Job |
//! | --- | --- |
//! | `blocks`, `pieces` | Blocks' lives, and which block has or last had each address |
//! | `narrow` | From an access to an allocation to the blocks that it touches |
//! | `operands` | What an operator's kernel touches |
//! | `host` | Operators that use pinned memory on the host |
//! | `attention` | When operators' tensors are worth their cost |

mod attention;
mod blocks;
mod host;
mod narrow;
mod operands;
mod pieces;

pub use narrow::Novelty;

use super::{Class, Model};
use blocks::Birth;
use offtrace_core::framework::{Notice, Pool};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// One API's blocks.
#[derive(Default)]
pub(super) struct Pools {
    /// Whether there has been any block, as a flag that every command can read without a lock.
    has_blocks: AtomicBool,
    /// Whether any block was declared by the program.
    has_declared: AtomicBool,
    pieces: Mutex<pieces::Pieces>,
    classes: Mutex<Vec<(&'static Pool, &'static Class)>>,
    /// How many commands with hidden pointers have been submitted.
    epoch: AtomicU64,
    attention: attention::Attention,
}

impl Pools {
    #[inline]
    pub fn has_blocks(&self) -> bool {
        self.has_blocks.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn has_declared(&self) -> bool {
        self.has_declared.load(Ordering::Relaxed)
    }

    /// Whether commands' accesses are followed by blocks now.
    #[inline]
    fn follows_blocks(&self) -> bool {
        self.has_blocks() && self.attention.is_paid()
    }
}

impl Model {
    /// Takes in `notice`, and says whether it was about this API's memory.
    pub fn notice(&self, notice: &Notice) -> bool {
        match *notice {
            Notice::Allocated { pool, address, size, queue, caller } => {
                self.has_allocations()
                    && self.note_birth(address, Birth { pool, size, queue, site: caller.site() })
            }
            Notice::Freed { address, caller } => {
                self.forget_birth(address) || self.free_block(address, caller)
            }
            Notice::Emptied(addresses, caller) => self.free_blocks(addresses, caller),
            Notice::Resized { address, size } => self.resize_block(address, size),
            Notice::Exhausted(pool, size, caller) => {
                self.pay_attention();
                self.note_exhaustion(pool, size, caller.site())
            }
            Notice::Returned(tensor) => self.holder_of(tensor).is_some(),
            Notice::UsedOnHost(operator, operand, caller) => {
                self.check_host_operand(operator, operand, caller)
            }
            Notice::GraphDeepened { site, depth, age } => {
                self.growth.note_deeper_graph(site, depth, age);
                false
            }
            Notice::NeedsTensors(_) => true,
        }
    }
}
