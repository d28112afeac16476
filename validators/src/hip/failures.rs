//! What a failed call means: a fault that a rule names, a plain `call-failed`, or a probe.

#![allow(non_upper_case_globals, reason = "the constants have the header's names")]

use super::streams::{self, STREAMS};
use super::{devices, is_library, state};
use crate::model::{Cx, Fault};
use crate::streams::Breach;
use offtrace_api::Status;
use offtrace_api::hip::*;
use offtrace_api_hip::query;
use offtrace_core::apis::{Action, Meaning};
use offtrace_core::{Rule, Severity, thread_id};
use std::sync::atomic::Ordering;

/// The severity of the call's `call-failed`, unless a rule names the fault or there is none.
pub fn judge(cx: &Cx, status: Status) -> Option<Severity> {
    let function = cx.call.function();
    // These repeat the failure of an earlier call.
    if [id::hipGetLastError, id::hipPeekAtLastError, id::hipExtGetLastError].contains(&function) {
        return None;
    }
    let fault = match cx.call.native().meaning(function, status) {
        Meaning::NotYet => return None,
        Meaning::Answer => return Some(Severity::Note),
        // With no GPU, release 5 gives this for every call.
        _ if status == hipErrorInvalidDevice && query::current_device().is_none() => {
            return Some(Severity::Note);
        }
        Meaning::Failure => match (cause(status), breach(status)) {
            (Some(cause), _) => kernel_fault(cx, status, cause)?,
            (_, Some(breach)) => capture_fault(cx, breach)?,
            _ if is_about_code(status) && !(status == hipErrorNoBinaryForGpu && is_library(cx)) => {
                build_fault(cx, status)
            }
            _ => return Some(severity(cx, status)),
        },
    };
    cx.explain_or_severity(fault)
}

/// Frameworks recover from a lack of memory, by emptying their caches or by asking for less.
fn severity(cx: &Cx, status: Status) -> Severity {
    match (status == hipErrorOutOfMemory, is_library(cx)) {
        (true, true) => Severity::Note,
        (false, false) => Severity::Error,
        _ => Severity::Warning,
    }
}

fn cause(status: Status) -> Option<&'static str> {
    Some(match status {
        hipErrorIllegalAddress => "used an illegal address",
        hipErrorAssert => "failed an assertion",
        hipErrorLaunchTimeOut => "ran for too long",
        hipErrorLaunchFailure => "failed",
        hipErrorECCNotCorrectable => "met a hardware error",
        _ => return None,
    })
}

/// A device's first fault. Its later calls fail in the same way.
fn kernel_fault(cx: &Cx, status: Status, cause: &str) -> Option<Fault> {
    let stream = streams::of_call(cx).ok().flatten();
    let device = stream.and_then(|stream| stream.context.clone()).or_else(|| devices::current(cx));
    if device
        .as_deref()
        .and_then(devices::data)
        .is_some_and(|it| it.has_faulted.swap(true, Ordering::Relaxed))
    {
        return None;
    }
    let stray =
        (status == hipErrorIllegalAddress).then(|| cx.blame_host_pointer("the device then faults")).flatten();
    let help = "AMD_SERIALIZE_KERNEL=3 narrows the fault to one launch";
    Some(stray.unwrap_or_else(|| cx.device_fault(device.as_ref(), status, cause).help(help)))
}

/// What `status` says of a capture, if anything.
pub fn breach(status: Status) -> Option<Breach> {
    Some(match status {
        hipErrorStreamCaptureUnsupported => Breach::Forbidden,
        hipErrorStreamCaptureInvalidated => Breach::Spoilt,
        hipErrorStreamCaptureImplicit => Breach::LegacyStream,
        hipErrorCapturedEvent => Breach::CapturedEvent,
        hipErrorStreamCaptureUnjoined => Breach::Unjoined,
        hipErrorStreamCaptureIsolation | hipErrorStreamCaptureMerge => {
            Breach::Outside("hipEventWaitExternal")
        }
        hipErrorStreamCaptureUnmatched | hipErrorStreamCaptureWrongThread => Breach::Unmatched,
        _ => return None,
    })
}

fn capture_fault(cx: &Cx, breach: Breach) -> Option<Fault> {
    let own = STREAMS.capture_of(cx, streams::of_call(cx).ok().flatten().as_ref());
    match own.or_else(|| state(cx).captures.nearest(thread_id())) {
        Some(capture) => capture.fault(breach),
        // The call that ends a spoilt capture fails too, and its handler has seen to that.
        None if cx.call.effect().action == Action::EndsCapture => None,
        None if cx.call.effect().action == Action::BeginsCapture => Some(
            Fault::error(Rule::IllegalInCapture, "begins a capture on the null stream")
                .help("capture a stream that you have made"),
        ),
        None => Some(Fault::error(Rule::IllegalInCapture, "is not allowed during a capture")),
    }
}

fn is_about_code(status: Status) -> bool {
    matches!(
        status,
        hipErrorInvalidImage
            | hipErrorNoBinaryForGpu
            | hipErrorInvalidKernelFile
            | hipErrorInvalidSource
            | hipErrorSharedObjectInitFailed
    )
}

fn build_fault(cx: &Cx, status: Status) -> Fault {
    let message = format!("cannot load the code ({})", status.name(cx.call.api()));
    Fault::error(Rule::BuildFailed, message)
        .help("pass a code object for this GPU: `--offload-arch` takes what rocminfo calls it")
}
