//! One conformance suite for every adapter. It uses a device only through UR calls, so it runs under
//! the validators, under a sweep, and over an adapter from anywhere.
//!
//! ```
//! use offtrace_runtime::conformance::{CHECKS, Code, Outcome, Suite};
//! use offtrace_runtime::{Runtime, selection::Filters};
//!
//! let adapter = offtrace_mock::Mock::default(); // Any `hal::Adapter`.
//! let device = Runtime::with_adapters(vec![Box::new(adapter)], Filters::default())?.default_device()?;
//! let suite = Suite::new(&device, Code::Closures)?;
//! for check in CHECKS {
//!     assert!(!matches!(suite.run(check), Outcome::Failed(_)), "{}", check.name);
//! }
//! # Ok::<(), offtrace_runtime::Error>(())
//! ```

mod bindless;
mod checks;
mod command_buffers;
mod commands;
mod errors;
mod memory;
mod native;
mod pools;
mod programs;
mod queries;
mod statuses;
mod suite;
mod support;
mod virtual_memory;

pub use checks::{CHECKS, Check, Outcome};
pub use suite::{Code, Suite};
pub use support::support_page;
