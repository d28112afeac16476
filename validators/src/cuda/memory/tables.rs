//! Tables of pointers. A kernel that finds addresses in memory can write allocations that it isn't given.

use super::{Allocation, Kind};
use crate::cuda::state;
use crate::model::{Cx, Pointer};
use offtrace_api_cuda::arguments::words_at;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// No address that CUDA hands out is below this value, and most sizes and counts are.
pub const LOWEST_ADDRESS: u64 = 1 << 32;
/// No address is above this value, and most pairs of floating-point numbers are.
pub const HIGHEST_ADDRESS: u64 = 1 << 57;
/// How many words at the start of an upload are searched for addresses.
const SEARCHED_WORDS: usize = 32;

/// What kernels may reach besides their arguments.
#[derive(Default)]
pub struct Tables {
    /// Whether addresses were copied to a module's variable, or to unknown memory, which may be one.
    is_in_variable: AtomicBool,
    /// How many allocations were made.
    allocations: AtomicU64,
    /// How many allocations had been made at the last command with hidden pointers.
    reached: AtomicU64,
}

impl Tables {
    /// The serial number of a new allocation.
    pub fn count_allocation(&self) -> u64 {
        self.allocations.fetch_add(1, Relaxed)
    }

    /// Whether every kernel may find addresses in a variable.
    pub fn is_in_variable(&self) -> bool {
        self.is_in_variable.load(Relaxed)
    }

    /// A command may have written any allocation made so far.
    pub fn note_hidden_writes(&self) {
        let allocations = self.allocations.load(Relaxed);
        if self.reached.load(Relaxed) < allocations {
            self.reached.fetch_max(allocations, Relaxed);
        }
    }

    /// Whether a command may have written `allocation` without being given it.
    pub fn may_have_written(&self, allocation: &Allocation) -> bool {
        allocation.serial < self.reached.load(Relaxed)
    }
}

/// Notes a copy of `size` bytes to `target` from `source`, which is at `address`. Either may be unknown. A
/// pool is never taken for a table, since it holds many unrelated tensors.
pub fn note_copy(cx: &Cx, target: Option<&Allocation>, source: Option<&Allocation>, address: u64, size: u64) {
    let mark = match target {
        Some(target) if target.is_pool && target.kind != Kind::Global => return,
        Some(target) if target.kind != Kind::Global => &target.holds_pointers,
        _ => &state(cx).tables.is_in_variable,
    };
    let has_addresses = || match source {
        Some(source) if !source.is_on_host() => source.holds_pointers.load(Relaxed),
        _ => starts_with_addresses(cx, address, size),
    };
    if size >= 8 && !mark.load(Relaxed) && has_addresses() {
        mark.store(true, Relaxed);
    }
}

fn starts_with_addresses(cx: &Cx, source: u64, size: u64) -> bool {
    let mut words = [0; SEARCHED_WORDS];
    let count = SEARCHED_WORDS.min(size as usize / size_of::<u64>());
    let is_address = |word: &u64| {
        (LOWEST_ADDRESS..HIGHEST_ADDRESS).contains(word) && matches!(cx.pointer(*word), Pointer::Live(..))
    };
    words_at(source, &mut words[..count]).iter().any(is_address)
}
