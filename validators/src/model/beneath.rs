//! What the rules find in an adapter's native calls, kept for the runtime's call above them.

use super::{Cx, Fault};
use offtrace_core::{CallId, Native};

/// What the rules found in the native calls that an adapter made for one runtime call, kept in case the
/// runtime call fails.
pub(super) struct Beneath {
    call: CallId,
    fault: Option<Fault>,
    failure: Option<Native>,
}

const MAX_BENEATH: usize = 128;

impl Cx<'_> {
    /// The last native call that failed while an adapter served this call.
    pub fn native_failure(&self) -> Option<Native> {
        self.found_beneath(|beneath| beneath.failure.clone())
    }

    /// The first error that a rule found in the native calls that an adapter made for this call.
    pub(crate) fn native_fault(&self) -> Option<Fault> {
        self.found_beneath(|beneath| beneath.fault.take())
    }

    /// Keeps the failure of this native call for the runtime call above it.
    pub(crate) fn keep_failure(&self, failure: Native) {
        self.with_beneath(|beneath| beneath.failure = Some(failure));
    }

    /// Keeps an error of this native call for the runtime call above it, unless an earlier one is kept.
    pub(super) fn keep_fault(&self, fault: Fault) {
        self.with_beneath(|beneath| beneath.fault = beneath.fault.take().or(Some(fault)));
    }

    fn found_beneath<T>(&self, get: impl FnOnce(&mut Beneath) -> Option<T>) -> Option<T> {
        if !self.call.api().has_adapters() {
            return None;
        }
        self.model
            .shared
            .beneath
            .lock()
            .iter_mut()
            .rfind(|beneath| beneath.call == self.call.id())
            .and_then(get)
    }

    fn with_beneath(&self, change: impl FnOnce(&mut Beneath)) {
        let call = self.call.outermost().id();
        let mut all = self.model.shared.beneath.lock();
        if let Some(beneath) = all.iter_mut().rfind(|beneath| beneath.call == call) {
            return change(beneath);
        }
        let mut beneath = Beneath { call, fault: None, failure: None };
        change(&mut beneath);
        if all.len() == MAX_BENEATH {
            all.pop_front();
        }
        all.push_back(beneath);
    }
}
