//! The layer that puts CUDA's kernels, copies and sets on the timeline, from CUPTI's activity records.

mod buffers;
mod cupti;
mod handover;
mod matching;
mod record;
mod session;
mod stream_ids;
mod submission;

pub use handover::resolve;

use cupti::Cupti;
use matching::Submission;
use offtrace_api::{Api, FunctionId};
use offtrace_core::apis::{self, Action, Object};
use offtrace_core::{Call, Layer, Next, Outcome, Process, lifecycle, unseen};
use session::Session;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::time::Duration;
use submission::Submitter;

/// What a function's calls mean for the device records.
enum RecordsStep {
    Starts,
    Submits(Submitter),
    BeginsCapture,
    EndsCapture,
    /// It may destroy a context, and the times of its work with it.
    EndsContext,
    /// It makes or gives up a stream or a context, whose handle may so get another meaning.
    ChangesStreams,
    /// It reports a fault on the device, after which programs tend to abort.
    Waits,
}

impl RecordsStep {
    fn of(function: FunctionId) -> Option<RecordsStep> {
        if function.api() != Api::Cuda {
            return None;
        }
        let effect = apis::effect(function);
        match (effect.action, effect.object) {
            (Action::Starts, _) => Some(RecordsStep::Starts),
            (Action::BeginsCapture, _) => Some(RecordsStep::BeginsCapture),
            (Action::EndsCapture, _) => Some(RecordsStep::EndsCapture),
            (Action::Destroys, Object::Context) => Some(RecordsStep::EndsContext),
            (action, Object::Queue | Object::Context) if action == Action::Creates || action.gives_up() => {
                Some(RecordsStep::ChangesStreams)
            }
            (Action::Waits, _) => Some(RecordsStep::Waits),
            _ => Submitter::of(function).map(RecordsStep::Submits),
        }
    }
}

/// Starts CUPTI, and tells it from which calls its records come.
pub struct DeviceRecords {
    process: &'static Process,
    /// For each function, in order.
    steps: Vec<Option<RecordsStep>>,
    captures: AtomicIsize,
}

impl DeviceRecords {
    pub fn new(process: &'static Process) -> DeviceRecords {
        DeviceRecords {
            process,
            steps: FunctionId::all().map(RecordsStep::of).collect(),
            captures: AtomicIsize::new(0),
        }
    }

    #[inline]
    fn step(&self, function: FunctionId) -> Option<&RecordsStep> {
        self.steps[function.index()].as_ref()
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
                Cupti::load(self.process.settings.cupti.as_deref(), crate::driver::version() / 1000)?,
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
        self.step(function).is_some()
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        let (step, session) = (self.step(call.function()), Session::recording());
        if let (Some(RecordsStep::EndsContext), Some(session)) = (step, session) {
            session.collect(Duration::ZERO);
        }
        let time_ns = call.start_ns();
        let outcome = next.run();
        match (step, session, outcome.is_success()) {
            (Some(RecordsStep::Starts), _, true) => self.start(),
            (Some(RecordsStep::Submits(submitter)), Some(session), true) => {
                let may_capture = self.captures.load(Ordering::Relaxed) != 0;
                if let Some((lane, shape)) = submitter.expect(call, &session.cupti, may_capture) {
                    session.submit(call.stripe(), Submission { lane, call: call.id(), shape, time_ns });
                }
            }
            (Some(RecordsStep::ChangesStreams | RecordsStep::EndsContext), ..) => stream_ids::forget(),
            (Some(RecordsStep::BeginsCapture), _, true) => _ = self.captures.fetch_add(1, Ordering::Relaxed),
            (Some(RecordsStep::EndsCapture), _, true) => _ = self.captures.fetch_sub(1, Ordering::Relaxed),
            (Some(RecordsStep::Waits), Some(session), false) => session.collect(Duration::ZERO),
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
