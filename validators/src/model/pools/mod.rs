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
use offtrace_core::framework::{Notice, Pool};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// One API's blocks.
#[derive(Default)]
pub(super) struct Pools {
    /// Whether there has been any block, as a flag that every command can read without a lock.
    has_blocks: AtomicBool,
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
}

impl Model {
    /// Takes in `notice`, and says whether it was about this API's memory.
    pub fn notice(&self, notice: &Notice) -> bool {
        match *notice {
            Notice::Allocated { pool, address, size, queue, site } => {
                self.add_block(pool, address..address.saturating_add(size), queue, site)
            }
            Notice::Freed { address, site } => self.free_block(address, site),
            Notice::Emptied(addresses, site) => self.free_blocks(addresses, site),
            Notice::Resized { address, size } => self.resize_block(address, size),
            Notice::Exhausted(pool, size, site) => self.note_exhaustion(pool, size, site),
            Notice::Returned(tensor) => self.holder_of(tensor).is_some(),
            Notice::UsedOnHost(operator, operand) => self.check_host_operand(operator, operand),
            Notice::GraphDeepened { site, depth, age } => {
                self.growth.note_deeper_graph(site, depth, age);
                false
            }
            Notice::NeedsTensors(_) => true,
        }
    }
}
