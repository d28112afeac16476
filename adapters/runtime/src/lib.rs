//! The offload runtime.

pub mod ur;

pub use offtrace_hal::{self as hal, Backend};
