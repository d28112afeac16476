//! The layer that tracks the runtime's start, kernels' names, the current device and device resets for the door. It also
//! gives each failed call the runtime's description of its status.

use crate::last_error::aside;
use crate::runtime::{self, RUNTIME};
use crate::{kernels, query};
use offtrace_api::{Api, FunctionId, Returns, hip};
use offtrace_core::apis::{Action, Meaning, Object};
use offtrace_core::{Call, Layer, Next, Outcome, Process, lifecycle};
use std::sync::atomic::{AtomicU32, Ordering};

/// The process in which the runtime has started. Registering code, as every program does before `main`, doesn't start it.
static STARTED_IN: AtomicU32 = AtomicU32::new(0);

/// Whether this is a forked child of a process in which the runtime had started.
pub fn was_started_by_ancestor() -> bool {
    ![0, std::process::id()].contains(&STARTED_IN.load(Ordering::Relaxed))
}

pub struct Observer(pub &'static Process);

impl Observer {
    #[cold]
    fn started(&self) {
        if STARTED_IN.compare_exchange(0, std::process::id(), Ordering::Relaxed, Ordering::Relaxed).is_err() {
            return;
        }
        let (major, minor) = aside(runtime::release);
        self.0.output.record_library(
            "HIP runtime",
            RUNTIME.address(hip::id::hipMalloc),
            &format!("{major}.{minor}"),
        );
        lifecycle::exit_before_driver();
    }
}

impl Layer for Observer {
    fn name(&self) -> &str {
        "HIP books"
    }

    fn wants(&self, function: FunctionId) -> bool {
        function.api() == Api::Hip
    }

    #[inline]
    fn around(&self, call: &Call, next: Next) -> Outcome {
        let (outcome, effect) = (next.run(), call.effect());
        if !outcome.is_success() {
            if call.native().meaning(call.function(), outcome.status) != Meaning::NotYet {
                query::description(outcome.status).into_iter().for_each(|text| call.set_message(text));
            }
            return outcome;
        }
        kernels::follow(call, outcome);
        match (effect.action, effect.object) {
            (Action::Sets, Object::Context) => query::forget_current_device(),
            (Action::Destroys, Object::Context) => query::forget_streams(call.words()),
            _ => {}
        }
        if STARTED_IN.load(Ordering::Relaxed) == 0
            && call.function().info().returns == Returns::Status
            && effect.object != Object::Other
        {
            self.started();
        }
        outcome
    }
}
