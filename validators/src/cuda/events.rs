//! Events. Each stands for its latest record, and carries a capture from one stream to another.

use super::capture::Membership;
use super::{caller, capture, contexts, streams};
use crate::layer::Table;
use crate::model::{Checked, Class, Command, Cx, Leak, New, Object, Point, Wait};
use offtrace_api::{Handle, cuda, cuda::id};
use offtrace_core::Outcome;
use std::sync::atomic::{AtomicBool, Ordering};

/// An event that the program made.
pub static EVENT: Class =
    Class::new("event", "CUevent", cuda::CUDA_ERROR_INVALID_HANDLE, "cuEventDestroy", Leak::Repeated);

/// What an event's object carries.
pub struct Event {
    /// The flags that it was made with.
    pub flags: u32,
    /// Whether it has ever been recorded.
    pub is_recorded: AtomicBool,
    capture: Membership,
}

pub fn register(table: &mut Table) {
    table.class(&EVENT);
    table.on(create);
    table.releases(id::cuEventDestroy, &EVENT);
    table.releases(id::cuEventDestroy_v2, &EVENT);
    table.on(|cx, args: cuda::cuEventRecord| record(cx, args.hEvent, args.hStream, 0));
    table.on(|cx, args: cuda::cuEventRecordWithFlags| record(cx, args.hEvent, args.hStream, args.flags));
    table.on(stream_wait);
    table.on(synchronize);
    table.on(|cx, args: cuda::cuEventQuery| query(cx, &[args.hEvent]));
    table.on(|cx, args: cuda::cuEventElapsedTime| query(cx, &[args.hStart, args.hEnd]));
    table.on(|cx, args: cuda::cuEventElapsedTime_v2| query(cx, &[args.hStart, args.hEnd]));
    table.on(share);
}

/// `event` stands for `point` from now on.
pub fn set(cx: &Cx, event: &Object, point: Point) {
    cx.record(event, point);
    if let Some(data) = event.data::<Event>() {
        data.is_recorded.store(true, Ordering::Relaxed);
        data.capture.set(None);
    }
}

fn create(cx: &Cx, args: cuda::cuEventCreate) -> Checked {
    if cx.succeeds()
        && let Some(handle) = args.phEvent.read()
    {
        let data =
            Event { flags: args.Flags, is_recorded: AtomicBool::new(false), capture: Membership::default() };
        let event = New::object(&EVENT, handle).event(Point::default()).data(data);
        cx.create(event.context(contexts::current(cx).as_ref()).leak(caller::leak(cx)));
    }
    Ok(())
}

fn record(cx: &Cx, event: Handle, stream: Handle, flags: u32) -> Checked {
    let (event, stream) = (cx.get(event, &EVENT)?, streams::resolve(cx, stream)?);
    if let Some(capture) = capture::of(cx, stream.as_ref()) {
        if flags & cuda::CU_EVENT_RECORD_EXTERNAL != 0 {
            capture.contents.lock().has_hidden_order = true;
        } else if let (Some(data), true) =
            (event.as_ref().and_then(|event| event.data::<Event>()), cx.succeeds())
        {
            data.capture.set(Some(capture));
        }
    } else if let Some(point) = cx.submit(Command::new(stream.as_ref(), "event record")) {
        event.iter().for_each(|event| set(cx, event, point.clone()));
        // A wait for this event then stands for work that the model has not followed.
        if stream.is_none() || event.is_none() {
            cx.assume_idle();
        }
    }
    Ok(())
}

fn stream_wait(cx: &Cx, args: cuda::cuStreamWaitEvent) -> Checked {
    let (event, stream) = (cx.get(args.hEvent, &EVENT)?, streams::resolve(cx, args.hStream)?);
    if let Some(capture) = event.as_ref().and_then(|event| event.data::<Event>()?.capture.get(cx)) {
        if cx.succeeds() {
            capture::join(stream.as_ref(), capture);
        }
    } else if let Some(capture) = capture::of(cx, stream.as_ref()) {
        capture.contents.lock().has_hidden_order = true;
    } else {
        let mut command = Command::new(stream.as_ref(), "wait for an event");
        command.after_event(event.as_ref());
        cx.submit(command);
    }
    Ok(())
}

fn synchronize(cx: &Cx, args: cuda::cuEventSynchronize) -> Checked {
    cx.wait(Wait::Events(&[args.hEvent]));
    Ok(())
}

fn query(cx: &Cx, events: &[Handle]) -> Checked {
    cx.poll(Wait::Events(events), Outcome::is_success);
    Ok(())
}

fn share(cx: &Cx, args: cuda::cuIpcGetEventHandle) -> Checked {
    cx.get(args.event, &EVENT)?.iter().for_each(|event| cx.expose(event));
    Ok(())
}
