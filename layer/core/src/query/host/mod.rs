//! Looks at the program's host memory, heap and threads, in ways that cannot fault.

mod heap;
mod memory;
mod threads;

pub use heap::{HeapBlock, has_headers, is_cached_block, is_heap_block};
pub use memory::{
    DIGEST_BYTES, DIGEST_PIECES, PAGE, Unreadable, copy_of, digest, is_on_own_stack, is_readable, text_at,
};
pub(crate) use memory::{PROTECTS, read_words, words};
pub(crate) use threads::{has_main_thread_ended, spawn_joinable};
pub use threads::{joined_by, spawn, threads};

use crate::Call;
use offtrace_api::{Handle, Kind, Passed, Ptr};

/// The argument at `position` if it points to handles, and otherwise null.
#[inline]
pub fn handles(call: &Call, position: usize) -> Ptr<Handle> {
    match call.function().info().params[position].kind {
        // SAFETY: the word is such a pointer, of a call in progress.
        Kind::Handles | Kind::HandleOut => unsafe { Ptr::from_word(call.words()[position]) },
        _ => Ptr::NULL,
    }
}
