//! `illegal-in-capture`. The driver knows which calls each capture mode forbids, so its status decides.
//! This rule adds where the capture began, and keeps silent about the failures that follow the first.

use super::Verdict;
use crate::cuda::state;
use crate::cuda::streams::{self, STREAMS};
use crate::model::{Cx, Fault};
use crate::streams::{Breach, Capture};
use offtrace_api::{Status, cuda};
use offtrace_core::apis::Action;
use offtrace_core::{Rule, Severity, thread_id};

pub fn is_about_capture(status: Status) -> bool {
    (cuda::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED..=cuda::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
        .contains(&status)
}

pub(super) fn fault(cx: &Cx, status: Status) -> Verdict {
    let own = STREAMS.capture_of(cx, STREAMS.resolve(cx, streams::argument(cx)).ok().flatten().as_ref());
    match own.or_else(|| state(cx).captures.nearest(thread_id())) {
        Some(capture) => describe(&capture, status).map_or(Verdict::Nothing, Verdict::Named),
        // The call that ends a spoilt capture fails with this status, and `explain_end` has handled that.
        None if status == cuda::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED => Verdict::Nothing,
        None if cx.call.effect().action == Action::BeginsCapture => Verdict::Named(
            Fault::error(Rule::IllegalInCapture, "begins a capture on the legacy stream")
                .help("capture a stream that you have made"),
        ),
        None => Verdict::Plain(Severity::Error),
    }
}

/// Reports why the call that ends `capture` has failed, unless an earlier call is to blame.
pub fn explain_end(cx: &Cx, capture: &Capture) {
    let status = cx.forward().status;
    describe(capture, status)
        .filter(|_| is_about_capture(status))
        .into_iter()
        .for_each(|fault| cx.explain(fault));
}

fn describe(capture: &Capture, status: Status) -> Option<Fault> {
    capture.fault(match status {
        cuda::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED => Breach::Spoilt,
        cuda::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => Breach::LegacyStream,
        cuda::CUDA_ERROR_CAPTURED_EVENT => Breach::CapturedEvent,
        cuda::CUDA_ERROR_STREAM_CAPTURE_UNJOINED => Breach::Unjoined,
        cuda::CUDA_ERROR_STREAM_CAPTURE_ISOLATION | cuda::CUDA_ERROR_STREAM_CAPTURE_MERGE => {
            Breach::Outside("CU_EVENT_WAIT_EXTERNAL")
        }
        cuda::CUDA_ERROR_STREAM_CAPTURE_UNMATCHED | cuda::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD => {
            Breach::Unmatched
        }
        _ => Breach::Forbidden,
    })
}
