//! Stream capture: which streams are recording a graph instead of running their commands.

use super::graphs::{self, Contents};
use super::{state, streams};
use crate::layer::Table;
use crate::model::{Checked, Cx, Obj};
use offtrace_api::{Handle, cuda};
use offtrace_core::finding::Origin;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// One capture, from its beginning to its end.
pub struct Capture {
    /// The call that began it.
    pub origin: Origin,
    /// The name of the stream that it began on.
    pub stream: String,
    /// What it has recorded.
    pub contents: Mutex<Contents>,
    /// Whether the call that spoilt it is reported. The calls after that one fail too.
    pub is_spoilt: AtomicBool,
    is_open: AtomicBool,
}

/// The captures in progress.
#[derive(Default)]
pub struct Captures {
    open: Mutex<Vec<Arc<Capture>>>,
    /// Whether there is any, so that other commands take no lock.
    any: AtomicBool,
}

impl Captures {
    /// Whether any stream is capturing.
    pub fn any(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    /// The newest capture that `thread` began, or else the newest of all.
    pub fn nearest(&self, thread: u32) -> Option<Arc<Capture>> {
        let open = self.open.lock();
        open.iter().rfind(|capture| capture.origin.thread == thread).or(open.last()).cloned()
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Capture>>)) {
        let mut open = self.open.lock();
        change(&mut open);
        self.any.store(!open.is_empty(), Ordering::Relaxed);
    }
}

/// The capture that a stream has joined, or that an event was recorded in.
#[derive(Default)]
pub struct Membership(Mutex<Option<Arc<Capture>>>);

impl Membership {
    /// The capture, until it ends.
    pub fn get(&self, cx: &Cx) -> Option<Arc<Capture>> {
        if !state(cx).captures.any() {
            return None;
        }
        self.0.lock().clone().filter(|capture| capture.is_open.load(Ordering::Relaxed))
    }

    /// Joins or leaves a capture.
    pub fn set(&self, capture: Option<Arc<Capture>>) {
        *self.0.lock() = capture;
    }
}

pub fn register(table: &mut Table) {
    table.on(|cx, args: cuda::cuStreamBeginCapture| begin(cx, args.hStream));
    table.on(|cx, args: cuda::cuStreamBeginCapture_v2| begin(cx, args.hStream));
    table.on(|cx, args: cuda::cuStreamBeginCaptureToGraph| begin(cx, args.hStream));
    table.on(|cx, args: cuda::cuStreamBeginRecaptureToGraph| begin(cx, args.hStream));
    table.on(end);
}

/// The capture that takes `stream`'s commands, if any.
pub fn of(cx: &Cx, stream: Option<&Obj>) -> Option<Arc<Capture>> {
    stream?.data::<Membership>()?.get(cx)
}

/// `capture` takes `stream`'s commands from now on.
pub fn join(stream: Option<&Obj>, capture: Arc<Capture>) {
    if let Some(membership) = stream.and_then(|stream| stream.data::<Membership>()) {
        membership.set(Some(capture));
    }
}

fn begin(cx: &Cx, handle: Handle) -> Checked {
    if let (Some(stream), true) = (streams::resolve(cx, handle)?, cx.succeeds()) {
        let capture = Arc::new(Capture {
            origin: cx.origin(),
            stream: stream.to_string(),
            contents: Mutex::default(),
            is_spoilt: AtomicBool::new(false),
            is_open: AtomicBool::new(true),
        });
        join(Some(&stream), capture.clone());
        state(cx).captures.change(|open| open.push(capture));
    }
    Ok(())
}

fn end(cx: &Cx, args: cuda::cuStreamEndCapture) -> Checked {
    let Some(capture) = of(cx, streams::resolve(cx, args.hStream)?.as_ref()) else { return Ok(()) };
    let status = cx.forward().status;
    if matches!(
        status,
        cuda::CUDA_ERROR_STREAM_CAPTURE_UNMATCHED | cuda::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD
    ) {
        return Ok(());
    }
    capture.is_open.store(false, Ordering::Relaxed);
    state(cx).captures.change(|open| open.retain(|other| !Arc::ptr_eq(other, &capture)));
    let contents = std::mem::take(&mut *capture.contents.lock());
    match (status.is_success(), args.phGraph.read()) {
        (true, Some(graph)) => graphs::captured(cx, graph, capture.origin, contents),
        (true, None) => {}
        (false, _) => super::failures::capture::explain_end(cx, &capture),
    }
    Ok(())
}
