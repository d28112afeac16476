//! The finding for a call that the driver has failed.

use super::{Cx, Fault, Group, Obj};
use offtrace_api::Status;
use offtrace_core::apis::Action;
use offtrace_core::{Native, Rule, Severity};

/// How many pending launches a finding lists.
const MAX_SUSPECTS: usize = 8;

impl Cx<'_> {
    /// Reports `fault` as the reason why the call has failed, with the driver's own status and words.
    pub fn explain(&self, fault: Fault) {
        self.report(fault.native(Native::of(self.call, self.forward().status)));
    }

    /// As [`Cx::explain`]. Where `fault` isn't raised, returns its severity, for a `call-failed` in its place.
    pub fn explain_or_severity(&self, fault: Fault) -> Option<Severity> {
        let (severity, is_raised) =
            (fault.severity, self.checks(Group::of(fault.rule)) && !self.is_beneath());
        self.explain(fault);
        (!is_raised).then_some(severity)
    }

    /// The `device-fault` for a call that has failed with `status`, with the pending launches of `context` as suspects.
    /// `cause` says what the kernel did.
    pub fn device_fault(&self, context: Option<&Obj>, status: Status, cause: &str) -> Fault {
        let mut suspects = self.pending(context);
        suspects.retain(|command| command.name.is_some() || command.what == "graph launch");
        let mut seen = rustc_hash::FxHashSet::default();
        suspects.retain(|command| seen.insert((command.origin.site.id(), command.name)));
        let is_launch = self.call.effect().action == Action::Launches;
        let who = match (suspects.as_slice(), is_launch) {
            ([], false) => "a kernel".into(),
            ([], true) => "this launch".into(),
            ([only], false) => only.to_string(),
            ([.., oldest], _) => format!("a launch since {oldest}"),
        };
        let fault = Fault::error(
            Rule::DeviceFault,
            format!("fails with {}: {who} {cause}", status.name(self.call.api())),
        );
        let suspects = suspects.iter().take(MAX_SUSPECTS);
        suspects.fold(fault, |fault, suspect| {
            fault.related(format!("{suspect} was not seen to finish"), suspect.origin)
        })
    }
}
