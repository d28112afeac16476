//! The journal: its format, its writer and reader, and the exports.
//!
//! The `trace` layer uses [`write`](mod@write) to keep a journal in each process's folder. [`read`] streams
//! the journals of a run back, and [`export`] turns them into a file that Perfetto opens.

pub mod catalogue;
pub mod export;
mod format;
pub mod host;
pub mod read;
mod v1;
pub mod write;

pub use format::{POOL_COUNTER, VERSION};
