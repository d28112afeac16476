//! What a failed call means: a fault that a rule names, a plain `call-failed`, or a probe.

use super::{is_library, state};
use crate::model::{Cx, Fault};
use offtrace_api::Status;
use offtrace_api::ze::*;
use offtrace_core::apis::{Action, Meaning};
use offtrace_core::{Rule, Severity};
use std::sync::atomic::Ordering;

/// The severity of the call's `call-failed`, unless a rule names the fault or there is none.
pub fn judge(cx: &Cx, status: Status) -> Option<Severity> {
    let (effect, name) = (cx.call.effect(), status.name(cx.call.api()));
    let fault = match (cx.call.native().meaning(cx.call.function(), status), status) {
        (Meaning::NotYet, _) => return None,
        (Meaning::Answer, _) => return Some(Severity::Note),
        // Every later call fails in the same way.
        (_, ZE_RESULT_ERROR_DEVICE_LOST)
            if state(cx).has_faulted.swap(true, Ordering::Relaxed) && !cx.is_beneath() =>
        {
            return None;
        }
        (_, ZE_RESULT_ERROR_DEVICE_LOST) => cx.device_fault(
            None,
            status,
            "hung or faulted, and the device was reset",
        )
        .help(
            "a synchronous list narrows the fault to one launch, and `dmesg` tells a hang from a page fault",
        ),
        (_, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE | ZE_RESULT_ERROR_MODULE_LINK_FAILURE) => {
            let first = cx.call.message().and_then(|log| log.lines().next()).map(|line| format!(": {line}"));
            let message = format!("cannot build the module ({name}){}", first.unwrap_or_default());
            Fault::error(Rule::BuildFailed, message).help("fix what the compiler's log says")
        }
        // A program may try a stored binary first, and a name in several modules.
        (_, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY | ZE_RESULT_ERROR_INVALID_KERNEL_NAME) => {
            return Some(if is_library(cx) { Severity::Note } else { Severity::Warning });
        }
        _ => {
            let may_recover =
                effect.action == Action::Allocates && status != ZE_RESULT_ERROR_INVALID_NULL_POINTER;
            return Some(match (may_recover, is_library(cx)) {
                (true, true) => Severity::Note,
                (false, false) => Severity::Error,
                _ => Severity::Warning,
            });
        }
    };
    cx.explain_or_severity(fault)
}
