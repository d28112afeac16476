//! What a queue can do besides the [`crate::Command`]s that every adapter has.

use crate::{Graph, Pool, TexelCopy};
use std::cell::Cell;

/// Optional work for [`crate::Queue::submit_work`].
#[allow(missing_docs, reason = "each variant's sentence covers its fields")]
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Work<'a> {
    /// Launches a graph.
    Graph(&'a dyn Graph),
    /// Allocates from a pool, and stores the address before the submission returns.
    Allocate { pool: &'a dyn Pool, size: usize, address: &'a Cell<usize> },
    /// Frees what [`Work::Allocate`] gave.
    Free { address: usize },
    /// Calls the program's function, at once. It puts native commands on the queue's native handle.
    Native(&'a dyn Fn()),
    /// A marker whose event has times, also where the queue doesn't profile.
    Timestamp,
    /// Copies texels to, from or between the memory of [`crate::Textures`].
    CopyTexels(TexelCopy),
}
