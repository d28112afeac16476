//! Stream capture: which streams are recording a graph instead of running their commands.

use super::Streams;
use crate::model::{Checked, Cx, Obj, Recording};
use offtrace_api::Handle;
use offtrace_core::finding::Origin;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// One capture, from its beginning to its end.
pub struct Capture {
    /// The call that began the capture.
    pub origin: Origin,
    /// The name of the stream that the capture began on.
    pub stream: String,
    /// The commands that the capture has recorded.
    pub recording: Mutex<Recording>,
    /// Whether the call that spoilt the capture has been reported. Later calls in the capture fail too.
    pub is_spoilt: AtomicBool,
    is_open: AtomicBool,
}

/// The captures in progress.
#[derive(Default)]
pub struct Captures {
    open: Mutex<Vec<Arc<Capture>>>,
    /// Whether `open` has any capture, so that commands outside captures take no lock.
    any: AtomicBool,
}

impl Captures {
    /// Whether any stream is capturing.
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    /// The newest capture that `thread` began, or else the newest capture of any thread.
    pub fn nearest(&self, thread: u32) -> Option<Arc<Capture>> {
        let open = self.open.lock();
        open.iter().rfind(|capture| capture.origin.thread == thread).or(open.last()).cloned()
    }

    /// Every capture in progress has recorded a command that the model knows nothing about.
    pub fn add_unknown_command(&self) {
        let open = self.open.lock().clone();
        open.iter().for_each(|capture| capture.recording.lock().extend(Recording::unknown()));
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Capture>>)) {
        let mut open = self.open.lock();
        change(&mut open);
        self.any.store(!open.is_empty(), Ordering::Relaxed);
    }
}

/// The capture that a stream has joined, or that an event was recorded in.
#[derive(Default)]
pub(super) struct Membership(Mutex<Option<Arc<Capture>>>);

impl Membership {
    /// The capture, unless it has ended.
    pub fn get(&self, captures: &Captures) -> Option<Arc<Capture>> {
        if !captures.any() {
            return None;
        }
        self.0.lock().clone().filter(|capture| capture.is_open.load(Ordering::Relaxed))
    }

    /// Joins or leaves a capture.
    pub fn set(&self, capture: Option<Arc<Capture>>) {
        *self.0.lock() = capture;
    }
}

impl Streams {
    /// The capture that records `stream`'s commands, if any.
    #[inline]
    pub fn capture_of(&self, cx: &Cx, stream: Option<&Obj>) -> Option<Arc<Capture>> {
        stream?.data::<Membership>()?.get((self.captures)(cx))
    }

    /// Forwards a call that begins a capture on a stream.
    pub fn begin_capture(&self, cx: &Cx, stream: Handle) -> Checked {
        if let (Some(stream), true) = (self.resolve(cx, stream)?, cx.succeeds()) {
            let capture = Arc::new(Capture {
                origin: cx.origin(),
                stream: stream.to_string(),
                recording: Mutex::default(),
                is_spoilt: AtomicBool::new(false),
                is_open: AtomicBool::new(true),
            });
            join(Some(&stream), capture.clone());
            (self.captures)(cx).change(|open| open.push(capture));
        }
        Ok(())
    }

    /// The call has ended `capture`, with or without success. Returns what was recorded.
    pub fn end_capture(&self, cx: &Cx, capture: &Arc<Capture>) -> Recording {
        capture.is_open.store(false, Ordering::Relaxed);
        (self.captures)(cx).change(|open| open.retain(|other| !Arc::ptr_eq(other, capture)));
        std::mem::take(&mut *capture.recording.lock())
    }
}

/// `capture` records `stream`'s commands from now on.
pub(super) fn join(stream: Option<&Obj>, capture: Arc<Capture>) {
    if let Some(membership) = stream.and_then(|stream| stream.data::<Membership>()) {
        membership.set(Some(capture));
    }
}
