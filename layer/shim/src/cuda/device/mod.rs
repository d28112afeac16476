//! The layer that puts CUDA's kernels, copies and sets on the timeline, from CUPTI's activity records.

mod buffers;
mod cupti;
mod handover;
mod matching;
mod record;
mod session;
mod submission;

pub use handover::resolve;

use cupti::Cupti;
use matching::Submission;
use offtrace_api::{Api, FunctionId, cuda};
use offtrace_core::{Call, Layer, Next, Outcome, Process, clock, lifecycle, unseen};
use session::Session;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::time::Duration;
use submission::Submitter;

/// What a function means for the records.
enum Role {
    Starts,
    Submits(Submitter),
    BeginsCapture,
    EndsCapture,
    /// It may destroy a context, and the times of its work with it.
    EndsContext,
    /// It reports a fault on the device, after which programs tend to abort.
    Waits,
}

impl Role {
    fn of(function: FunctionId) -> Option<Role> {
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| function.name().starts_with(prefix));
        match function {
            _ if function.api() != Api::Cuda => None,
            cuda::id::cuInit => Some(Role::Starts),
            _ if is(&["cuStreamBeginCapture", "cuStreamBeginRecapture"]) => Some(Role::BeginsCapture),
            _ if is(&["cuStreamEndCapture"]) => Some(Role::EndsCapture),
            _ if is(&["cuCtxDestroy", "cuDevicePrimaryCtxReset"]) => Some(Role::EndsContext),
            _ if is(&["cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize"]) => Some(Role::Waits),
            _ => Submitter::of(function).map(Role::Submits),
        }
    }
}

/// Starts CUPTI, and tells it from which calls its records come.
pub struct DeviceRecords {
    process: &'static Process,
    /// For each function, in order.
    roles: Vec<Option<Role>>,
    captures: AtomicIsize,
}

impl DeviceRecords {
    pub fn new(process: &'static Process) -> DeviceRecords {
        DeviceRecords {
            process,
            roles: FunctionId::all().map(Role::of).collect(),
            captures: AtomicIsize::new(0),
        }
    }

    #[inline]
    fn role(&self, function: FunctionId) -> Option<&Role> {
        self.roles[function.index()].as_ref()
    }

    #[cold]
    fn start(&self) {
        // A child keeps its parent's answer: it can't use a driver that was started before the fork.
        static TRIED: AtomicBool = AtomicBool::new(false);
        if TRIED.swap(true, Ordering::Relaxed) {
            return;
        }
        let start = || match handover::is_claimed() {
            true => Err(session::TAKEN.into()),
            false => Session::start(
                self.process,
                Cupti::load(self.process.settings.cupti.as_deref(), super::driver_version() / 1000)?,
            ),
        };
        match unseen(start) {
            Ok(()) => lifecycle::exit_before_driver(),
            Err(why) => session::explain_absence(self.process, &why),
        }
    }
}

impl Layer for DeviceRecords {
    fn name(&self) -> &str {
        "CUDA device records"
    }

    fn wants(&self, function: FunctionId) -> bool {
        self.role(function).is_some()
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        let (role, session) = (self.role(call.function()), Session::recording());
        if let (Some(Role::EndsContext), Some(session)) = (role, session) {
            session.collect(Duration::ZERO);
        }
        let time_ns = clock::monotonic_ns();
        let outcome = next.run();
        match (role, session, outcome.is_success()) {
            (Some(Role::Starts), _, true) => self.start(),
            (Some(Role::Submits(submitter)), Some(session), true) => {
                let may_capture = self.captures.load(Ordering::Relaxed) != 0;
                if let Some((lane, shape)) = submitter.expect(call, &session.cupti, may_capture) {
                    session.submit(Submission { lane, call: call.id(), shape, time_ns });
                }
            }
            (Some(Role::BeginsCapture), _, true) => drop(self.captures.fetch_add(1, Ordering::Relaxed)),
            (Some(Role::EndsCapture), _, true) => drop(self.captures.fetch_sub(1, Ordering::Relaxed)),
            (Some(Role::Waits), Some(session), false) => session.collect(Duration::ZERO),
            _ => {}
        }
        outcome
    }

    fn exiting(&self) {
        if let Some(session) = Session::recording() {
            session.end();
        }
    }

    fn forked(&self) {
        Session::abandon();
    }
}
