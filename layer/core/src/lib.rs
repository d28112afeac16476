//! The interposer stack: what a layer's author depends on.
//!
//! A door turns a native call into a [`Call`] and gives it to [`dispatch`], which runs the
//! process's [`Layer`]s around it and forwards it to a [`Driver`]. Layers raise [`Finding`]s and add
//! [`Event`]s to the timeline through the [`Process`].

mod alternate_stack;
pub mod apis;
pub mod background;
pub mod cache;
mod call;
pub mod clock;
mod counters;
pub mod crash;
mod dispatch;
mod driver;
mod errno;
mod event;
pub mod extent;
pub mod finding;
mod forward;
pub mod framework;
pub mod kernel_log;
mod layer;
pub mod library;
pub mod lifecycle;
pub mod link;
pub mod output;
mod peek;
mod process;
pub mod query;
pub mod ranges;
mod room;
pub mod sampling;
pub mod signals;
pub mod site;
pub mod standing;
pub mod sync;
mod thread;
pub mod trouble;
pub mod watch;

pub use call::{Call, CallId, Outcome, with_current_call};
pub use counters::read_call_counts;
pub use dispatch::dispatch;
pub use driver::Driver;
pub use errno::keeping_errno;
pub use event::{DeviceWork, Direction, Event, WorkKind};
pub use finding::{Finding, Native, Report, Rule, Severity};
pub use forward::call_driver;
pub use layer::{Layer, Next, Verdict};
pub use offtrace_api as api;
pub use offtrace_message as message;
pub use offtrace_settings as settings;
pub use offtrace_settings::{Identity, Settings};
pub use process::Process;
pub use room::with_room;
pub use site::Site;
pub use thread::{count_skipped, count_skipped_with, is_in_layer, thread_id, unseen};

/// Two copies of this crate may hand each other function indices and [`Driver`]s if their `ABI`s are equal.
pub const ABI: u64 = {
    let (version, mut index, mut hash) =
        (env!("CARGO_PKG_VERSION").as_bytes(), 0, api::FunctionId::COUNT as u64);
    while index < version.len() {
        hash = hash.wrapping_mul(257).wrapping_add(version[index] as u64);
        index += 1;
    }
    hash
};
