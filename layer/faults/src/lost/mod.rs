//! `lost-native-error`: a native call failed beneath a call of an adapter, and the adapter dropped or blurred it.

mod category;
mod last_error;
mod recovery;

use last_error::LastErrors;
use offtrace_api::{Api, FunctionId, Kind, Status};
use offtrace_core::apis::Meaning;
use offtrace_core::finding::Origin;
use offtrace_core::{Call, CallId, Layer, Native, Next, Outcome, Process, Report, Rule, Severity};
use recovery::Attempt;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

/// More failures than this beneath one call add nothing, and must not add up in memory.
const MAX_FAILURES: usize = 32;

/// A native failure that nothing has made good so far.
struct Failure {
    /// The adapter's call above it.
    above: CallId,
    attempt: Attempt,
    status: (Api, Status),
    origin: Origin,
    native: Native,
    /// Whether the call was a question, to which failing is an answer.
    probe: bool,
}

thread_local! {
    /// Without a destructor, so that it works in exit handlers. It is empty between an adapter's calls.
    static FAILURES: ManuallyDrop<RefCell<Vec<Failure>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

struct Lost {
    process: &'static Process,
    last_errors: LastErrors,
}

/// The layer. It must lie outside `inject`, to see the injected failures.
pub fn layer(process: &'static Process) -> Box<dyn Layer> {
    Box::new(Lost { process, last_errors: LastErrors::default() })
}

impl Layer for Lost {
    fn name(&self) -> &str {
        "errors"
    }

    fn wants_outermost(&self, function: FunctionId) -> bool {
        function.api().has_adapters()
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        let outcome = next.run();
        if call.api().has_adapters() {
            self.last_errors.note_adapters(call, outcome.status);
            if !outcome.is_success() || has_failures() {
                self.adapter_returned(call, outcome.status);
            }
        } else if (!outcome.is_success() || has_failures())
            && let Some(above) = call.parent().filter(|parent| parent.api().has_adapters())
        {
            native_call_returned(call, above, outcome.status);
        }
        outcome
    }
}

/// Whether this thread has a failure that its adapter's call has yet to answer for.
#[inline]
fn has_failures() -> bool {
    FAILURES.with(|failures| !failures.borrow().is_empty())
}

#[cold]
fn native_call_returned(call: &Call, above: &Call, status: Status) {
    let meaning = (!status.is_success()).then(|| call.native().meaning(call.function(), status));
    FAILURES.with(|failures| {
        let mut failures = failures.borrow_mut();
        if meaning.is_none_or(|meaning| meaning == Meaning::NotYet) {
            failures.retain(|failure| failure.above != above.id() || !failure.attempt.is_made_good_by(call));
        // Beneath a call that takes a callback, the native call may be the program's own.
        } else if failures.len() < MAX_FAILURES
            && above.function().info().params.iter().all(|param| param.kind != Kind::Callback)
        {
            failures.push(Failure {
                above: above.id(),
                attempt: Attempt::of(call),
                status: (call.api(), status),
                origin: Origin::exactly(call),
                native: Native::of(call, status),
                probe: meaning == Some(Meaning::Answer),
            });
        }
    });
}

impl Lost {
    #[cold]
    fn adapter_returned(&self, call: &Call, status: Status) {
        let failures: Vec<Failure> = FAILURES.with(|failures| {
            let mut failures = failures.borrow_mut();
            let (ours, others) =
                std::mem::take(&mut *failures).into_iter().partition(|failure| failure.above == call.id());
            *failures = others;
            ours
        });
        let real = || failures.iter().filter(|failure| !failure.probe);
        if status.is_success() {
            for failure in real() {
                self.report(
                    call,
                    failure,
                    Severity::Error,
                    "reported success",
                    "return a status for the failure",
                );
            }
            return;
        }
        // One status can carry one failure: the first, or that of a fallback tried after it.
        let (api, Some(adapters)) = (call.api(), call.native().adapters()) else { return };
        let (specific, is_unknown) = (adapters.specific_status(), category::is_unknown((api, status)));
        let message = (status == specific).then(|| self.last_errors.read(adapters, call.driver()));
        let is_kept = |failure: &&Failure| match &message {
            Some(message) => message.is_about(&failure.native),
            None => category::is_faithful(failure.status, (api, status)),
        };
        let returned = format!("returned {}", status.name(api));
        if let Some(failure) = real().chain(&failures).find(is_kept) {
            self.report(call, failure, Severity::Note, &returned, "");
        } else if let Some(failure) = real().next().or(failures.last().filter(|_| is_unknown)) {
            let (returned, help) = if status == specific {
                let function = adapters.last_error_function().name();
                (
                    format!("{returned} with no fresh message"),
                    format!("set the code and message that {function} gives"),
                )
            } else if is_unknown {
                (returned, format!("map the status, or return {} with its name", specific.name(api)))
            } else {
                let help = "return a status of the same kind as the driver's";
                (format!("{returned}, a different kind of failure,"), help.into())
            };
            self.report(call, failure, Severity::Warning, &returned, &help);
        }
    }

    fn report(&self, call: &Call, failure: &Failure, severity: Severity, what_it_did: &str, help: &str) {
        let Native { call: function, name, .. } = &failure.native;
        let message = format!("{what_it_did} after {function} failed with {name}");
        let help = if help.is_empty() { String::new() } else { format!("in the adapter, {help}") };
        // Not `Report::new`: the adapter's fault doesn't explain away a fault of the program's.
        let report = Report::at(Rule::LostNativeError, severity, Origin::exactly(call), message);
        self.process.report(
            report.related("the native call", failure.origin).native(failure.native.clone()).help(help),
        );
    }
}
