//! The words for a call that a capture forbids, which drivers tell only by a status.

use super::Capture;
use crate::model::Fault;
use offtrace_core::{Rule, thread_id};
use std::sync::atomic::Ordering;

/// Why a driver has rejected a call during a capture.
#[derive(Clone, Copy)]
pub enum Breach {
    /// An earlier failure has spoilt the capture.
    Spoilt,
    /// The call uses the legacy stream.
    LegacyStream,
    /// The call asks about an event that was only captured.
    CapturedEvent,
    /// The capture ends before another stream has come back to it.
    Unjoined,
    /// The call waits for work outside the capture. This is the API's flag that allows it.
    Outside(&'static str),
    /// The call ends the capture from another stream or thread.
    Unmatched,
    /// No capture allows the call.
    Forbidden,
}

impl Capture {
    /// The `illegal-in-capture` for the call, unless an earlier call is to blame.
    pub fn fault(&self, breach: Breach) -> Option<Fault> {
        let was_spoilt = self.is_spoilt.swap(true, Ordering::Relaxed);
        let external;
        let (problem, help) = match breach {
            Breach::Spoilt if was_spoilt => return None,
            Breach::Spoilt => (
                "follows a failure that spoilt the graph",
                "check the status of each call during the capture",
            ),
            Breach::LegacyStream => (
                "uses the legacy stream, which would have to wait,",
                "give the work to the capturing stream, or make that stream non-blocking",
            ),
            Breach::CapturedEvent => (
                "asks about an event that was only captured",
                "wait for the event after a launch of the graph",
            ),
            Breach::Unjoined => (
                "ends the capture with another stream's work not joined",
                "make the stream that began the capture wait for every stream that joined it",
            ),
            Breach::Outside(flag) => {
                external = format!("wait before the capture begins, or use {flag}");
                ("waits for work outside the capture", &*external)
            }
            Breach::Unmatched => (
                "ends the capture from another stream or thread",
                "end the capture on the stream and thread that began it",
            ),
            Breach::Forbidden => (
                "is not allowed",
                "move the call before or after the capture, or use its stream-ordered form",
            ),
        };
        let whose = if self.origin.thread == thread_id() { "" } else { " for another thread" };
        let message = format!("{problem} while {} is capturing{whose}", self.stream);
        Some(
            Fault::error(Rule::IllegalInCapture, message)
                .help(help)
                .related("the capture began", self.origin),
        )
    }
}
