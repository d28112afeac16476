//! CUPTI's numbers for streams. Asking takes CUPTI's locks, so each thread keeps its latest answer.

use super::cupti::Cupti;
use offtrace_api::Handle;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

/// A context, a stream, and whether a null stream is the thread's own. One of the two handles is null.
type Stream = (Handle, Handle, bool);

/// Counts the calls after which a handle may mean another stream.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LATEST: Cell<Option<(Stream, u64, u32)>> = const { Cell::new(None) };
}

/// A stream or a context has been made or destroyed.
pub fn forget() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

/// The number that the records of `stream` have.
///
/// # Safety
/// The handles must be alive.
#[inline]
pub unsafe fn of(cupti: &Cupti, stream: Stream) -> Option<u32> {
    let epoch = EPOCH.load(Ordering::Relaxed);
    if let Some((.., id)) = LATEST.get().filter(|&(known, then, _)| (known, then) == (stream, epoch)) {
        return Some(id);
    }
    // SAFETY: the caller's promise.
    unsafe { cupti.stream_id(stream.0, stream.1, stream.2) }
        .inspect(|&id| LATEST.set(Some((stream, epoch, id))))
}
