//! The trait that every layer implements.

mod stack;

pub use stack::Next;
pub(crate) use stack::Stack;

use crate::framework::Notice;
use crate::{Call, Event, Finding, Outcome};
use offtrace_api::{FunctionId, Status};

/// What [`Layer::enter`] decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Go on towards the driver.
    Proceed,
    /// Return this status to the caller; the driver never sees the call.
    Refuse(Status),
}

/// Code that runs around the calls of a process.
///
/// Implement [`enter`](Layer::enter) and [`exit`](Layer::exit), or [`around`](Layer::around) to keep
/// state between the two or to change what the driver gets. Hold no lock while the call goes on.
/// A layer that panics is switched off, with one message, and the call is still forwarded once.
pub trait Layer: Send + Sync + 'static {
    /// The name in messages.
    fn name(&self) -> &str;

    /// Whether the layer wants the calls of `function`. Asked once.
    fn wants(&self, _function: FunctionId) -> bool {
        true
    }

    /// Whether the layer also wants the calls of `function` that have no [`Call::parent`]. Asked once.
    fn wants_outermost(&self, _function: FunctionId) -> bool {
        true
    }

    /// Runs before the call, outermost layer first.
    fn enter(&self, _call: &Call) -> Verdict {
        Verdict::Proceed
    }

    /// Runs after the call, innermost layer first; also after this layer or an inner one refused it.
    fn exit(&self, _call: &Call, _outcome: Outcome) {}

    /// Runs the whole call. To refuse it, return an outcome without running `next`.
    #[inline]
    fn around(&self, call: &Call, next: Next) -> Outcome {
        let outcome = match self.enter(call) {
            Verdict::Proceed => next.run(),
            Verdict::Refuse(status) => Outcome::of(status),
        };
        self.exit(call, outcome);
        outcome
    }

    /// The driver has failed `call`, which no layer has yet seen return. A layer that needs only this is cheaper than one
    /// that [wants](Layer::wants) the calls, but hears only of the functions that some layer wants.
    fn driver_failed(&self, _call: &Call, _status: Status) {}

    /// Some layer raised a finding, for the first time at its call site.
    fn finding(&self, _finding: &Finding) {}

    /// Some layer added to the timeline. Any thread may call this, inside a call or not.
    fn event(&self, _event: &Event) {}

    /// An allocator or a framework has told of something that no call shows. It may hold locks of its own meanwhile,
    /// so call no driver.
    fn notice(&self, _notice: &Notice) {}

    /// The process has begun to exit. Drivers still work, and the program may make more calls.
    fn exiting(&self) {}

    /// The program's exit handlers and every library's destructor have run. Call no driver.
    fn finished(&self) {}

    /// Every layer has finished, and all findings are on disk. The last thing that a process does.
    fn closed(&self) {}

    /// Runs in a forked child, on its only thread: reset thread-locals, and take no lock.
    /// The child never uses this value again; it gets new layers if it makes a call.
    fn forked(&self) {}
}
