//! Operators that use pinned memory on the host while a copy does: `host-access-in-flight`, with no page protected.

use crate::model::{Group, Model, Pointer, Region};
use offtrace_core::framework::operators::{Operand, Operator};
use offtrace_core::site::Caller;
use offtrace_core::{Report, Rule, Severity};

impl Model {
    /// Checks `operand`, which `operator` is about to use. Says whether it lies in this API's memory.
    pub(super) fn check_host_operand(&self, operator: &Operator, operand: &Operand, caller: &Caller) -> bool {
        let Operand { tensor, is_written, .. } = operand;
        let Pointer::Live(allocation, offset) = self.pointer(tensor.extent.start) else { return false };
        if allocation.window().is_none() {
            return true;
        }
        let bytes = if tensor.is_dense {
            tensor.extent.end - tensor.extent.start
        } else {
            tensor.shape.element.bytes
        };
        let clash = self
            .groups
            .has(Group::Order)
            .then(|| self.copy_using(&allocation, Region::linear(offset, bytes), *is_written));
        let Some((copy, verb)) = clash.flatten() else { return true };
        // The same access would otherwise be found again, by a protected page or by a changed hash.
        self.end_watches_of(&allocation);
        self.forget_transfers(&tensor.storage);
        let deed = if *is_written { "writes" } else { "reads" };
        let message = format!(
            "`{}` {deed} a pinned {} ({}) on the host before the host has waited for {copy}, which {verb} it",
            operator.name, operator.pool.noun, tensor.shape
        );
        let made = self.block_at(tensor.extent.start).unwrap_or(allocation).origin;
        let report = Report::at_site(Rule::HostAccessInFlight, Severity::Error, Some(self.api), caller.site(), message)
            .help("synchronize with the copy's stream, or with an event recorded after the copy; or make the copy blocking")
            .related(copy.title(), copy.origin);
        self.process.report(report.related("made", made));
        true
    }
}
