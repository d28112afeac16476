//! The API-neutral model: objects, memory and order. Rules reach all of it through [`Cx`].
//!
//! | To describe | See |
//! | --- | --- |
//! | forwarding, findings, refusal | `cx`, `fault` |
//! | a call that fails, and what was found beneath it | `failure`, `beneath` |
//! | where one API differs from another | `conventions` |
//! | making, finding, retaining and releasing objects | `class`, `object`, `lifetime` |
//! | ranges, pointers, mappings, guards | `region`, `span`, `memory` |
//! | the blocks of pools, and operators' tensors | `pools` |
//! | commands, events, waits | `command`, `routine`, `order`, `lease` |
//! | graphs and command buffers | `recording` |
//! | kernel arguments shared by threads | `kernel` |
//! | inputs that a kernel may leave unread | `reading` |
//! | the host's own accesses | `watch` |
//! | checks inside kernels | `kernels` |
//! | builds that fail | `builds` |
//! | what each call site has alive | `growth` |
//! | a fatal signal | `crash` |
//!
//! Each API has a model of its own. The native calls that an adapter makes for a runtime call keep the
//! native API's model true, but raise nothing. What the model has not seen is unknown, and never a fault.

mod beneath;
mod builds;
mod class;
mod command;
mod conventions;
pub(crate) mod crash;
mod cx;
mod death;
mod failure;
mod fault;
mod growth;
mod kernel;
mod kernel_name;
mod kernels;
mod leaks;
mod lease;
mod lifetime;
mod memory;
mod object;
mod order;
mod point;
mod pools;
mod reading;
mod recording;
mod region;
mod registry;
mod routine;
mod span;
mod watch;
mod written;

pub use class::{Class, Leak};
pub use command::{Access, Command, Fence, Mode, Submitted, Wait};
pub use conventions::Conventions;
pub(crate) use cx::Handler;
pub use cx::{Checked, Cx, Refusal};
pub use death::Death;
pub use fault::{Fault, Group, Groups};
pub use kernel_name::KernelName;
pub use kernels::{BuiltCopies, CheckedLaunch, content_key, stored};
pub use memory::{ContentAccess, Expect, Free, GuardAccess, Pointer};
pub use object::{Guard, HostView, Mapping, New, Obj, Object, PostponedFree, QueueOrder};
pub use order::{Completion, HostRun};
pub use point::Point;
pub use pools::Novelty;
pub use reading::{Reading, Scalars};
pub use recording::{
    Freed, Overflow, RecordedUse, Recording, RecordingRules, Replay, Replayable, StaleWords,
};
pub use region::Region;
pub use routine::{Routine, Run, Touch, Touches};
pub use span::Span;
pub use watch::WatchSupport;

use offtrace_api::Api;
use offtrace_core::Process;
use offtrace_core::sync::ReadMostly;
use parking_lot::Mutex;
use std::any::Any;
use std::sync::atomic::AtomicBool;

/// What the models of all APIs share.
pub(crate) struct Shared {
    /// For tests: where faults go instead of to the process.
    pub diversion: std::sync::OnceLock<fn(Fault)>,
    /// The program's latest call that failed and was no query, for a crash's finding.
    pub last_failure: Mutex<Option<(offtrace_core::finding::Origin, offtrace_api::Status)>>,
    /// The models, once all are made.
    pub models: std::sync::OnceLock<Vec<&'static Model>>,
    watchdog: order::Watchdog,
    /// What was found beneath recent runtime calls. A thread-local would be destroyed before the exit
    /// handlers run, and only faults and failures take this lock.
    beneath: Mutex<std::collections::VecDeque<beneath::Beneath>>,
    quarantine: memory::Quarantine,
    enlargements: memory::Enlargements,
    watches: watch::Watches,
    kernels: kernels::Kernels,
    kernel_names: kernel_name::KernelNames,
}

impl Shared {
    pub fn new() -> Shared {
        Shared {
            diversion: Default::default(),
            last_failure: Mutex::default(),
            models: Default::default(),
            watchdog: order::Watchdog::new(),
            beneath: Mutex::default(),
            quarantine: Default::default(),
            enlargements: Default::default(),
            watches: Default::default(),
            kernels: Default::default(),
            kernel_names: Default::default(),
        }
    }

    /// The models of all APIs.
    pub fn models(&self) -> impl DoubleEndedIterator<Item = &'static Model> {
        self.models.get().into_iter().flatten().copied()
    }
}

/// All that is known about one API's objects and commands.
pub(crate) struct Model {
    pub api: Api,
    pub process: &'static Process,
    pub groups: Groups,
    pub objects: registry::Registry,
    /// Whether `teardown` is in force, as a flag that every call can read without a lock.
    pub torn_down: AtomicBool,
    pub teardown: Mutex<Option<offtrace_core::finding::Origin>>,
    pub shared: &'static Shared,
    state: Box<dyn Any + Send + Sync>,
    addresses: ReadMostly<memory::Addresses>,
    builds: builds::Failures,
    conventions: Conventions,
    growth: growth::Growth,
    guards: memory::Guards,
    held_frees: order::HeldFrees,
    host_sides: memory::HostSides,
    order: order::OrderLock,
    pools: pools::Pools,
    read_only: memory::ReadOnly,
}

impl Model {
    /// The program is exiting, and the driver still works.
    pub fn exiting(&'static self) {
        (self.conventions.at_exit)(&*self.state);
    }

    /// A runtime that may be above this API has waited for commands.
    pub fn runtime_has_waited(&'static self) {
        (self.conventions.after_runtime_wait)(&*self.state);
    }

    pub fn new(
        api: Api,
        process: &'static Process,
        groups: Groups,
        shared: &'static Shared,
        conventions: Conventions,
        state: Box<dyn Any + Send + Sync>,
    ) -> Model {
        Model {
            api,
            process,
            groups,
            shared,
            state,
            objects: registry::Registry::new(),
            torn_down: AtomicBool::new(false),
            teardown: Mutex::default(),
            addresses: ReadMostly::default(),
            builds: builds::Failures::default(),
            conventions,
            growth: growth::Growth::default(),
            guards: memory::Guards::default(),
            held_frees: order::HeldFrees::default(),
            host_sides: memory::HostSides::default(),
            order: Default::default(),
            pools: pools::Pools::default(),
            read_only: memory::ReadOnly::default(),
        }
    }
}
