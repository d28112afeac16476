//! What the model has to be told about an API, where APIs differ.

use super::{ContentAccess, GuardAccess, KernelName, Obj, Object, RecordingRules, Submitted, WatchSupport};
use offtrace_api::Status;
use std::any::Any;

/// One API's answers. The defaults suit an API with plain queues and events, and no guards.
pub struct Conventions {
    /// Whether a driver may hold a queue's commands back until the queue is flushed: `missing-flush`.
    pub needs_flush: bool,
    /// Whether commands are followed for the `errors` layer alone, so that a failure can name the
    /// pending ones.
    pub failures_name_pending_commands: bool,
    /// The help line that says how to order the `later` command after the `earlier` one.
    pub remedy: fn(earlier: &Submitted, later: &Submitted) -> String,
    /// How guard bytes are filled and read.
    pub guard_access: Option<&'static dyn GuardAccess>,
    /// How the host's own accesses are watched; with `None` they aren't.
    pub watch_support: Option<&'static dyn WatchSupport>,
    /// How the contents of read-only buffers are reached.
    pub content_access: Option<&'static dyn ContentAccess>,
    /// Runs at exit while the driver still works, with the API's state: a last chance to collect from the driver.
    pub at_exit: fn(&'static dyn Any),
    /// Runs with the API's state after a wait of a runtime above it, which the `memory` layer may have made unseen.
    pub after_runtime_wait: fn(&'static dyn Any),
    /// How graphs and command buffers are kept and replayed.
    pub recordings: RecordingRules,
    /// Whether any queue is recording its commands, by the API's state.
    pub is_recording: fn(&dyn Any) -> bool,
    /// The status that refuses a transfer which is larger than the host's memory.
    pub wrong_size: Status,
    /// The name of an object that is a kernel, in an API whose drivers may run kernels in the process.
    pub kernel_name: fn(&Object) -> Option<KernelName>,
    /// The memory that such a kernel's arguments are set to, each with words for the argument.
    pub kernel_memory: fn(&Object) -> Vec<(String, Obj)>,
    /// Asks a driver for CPUs where a buffer's bytes are. Only a dying process asks, so nothing need be undone.
    pub storage: fn(&Object) -> Option<u64>,
}

impl Default for Conventions {
    fn default() -> Conventions {
        Conventions {
            needs_flush: false,
            failures_name_pending_commands: false,
            remedy: |earlier, _| {
                let (what, queue) = (earlier.what, earlier.queue());
                format!("make this command depend on the {what}'s event, or wait for {queue} first")
            },
            guard_access: None,
            content_access: None,
            watch_support: None,
            at_exit: |_| {},
            after_runtime_wait: |_| {},
            recordings: RecordingRules::PLAIN,
            is_recording: |_| false,
            wrong_size: Status(-1),
            kernel_name: |_| None,
            kernel_memory: |_| Vec::new(),
            storage: |_| None,
        }
    }
}
