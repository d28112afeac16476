//! The rules of streams, for any API that has a legacy default stream, a default stream for each thread,
//! events that are recorded on streams, capture and graphs.
//!
//! An API describes itself in one static [`Streams`]. Its handlers pick the handles and flags out of a
//! call's arguments, and give them to the methods here.

mod capture;
mod events;
mod failures;
mod graphs;
pub mod parameters;

pub use capture::{Capture, Captures};
pub use events::Event;
pub use failures::Breach;
pub use graphs::{Graphs, NodeEdits, RECORDINGS};

use crate::model::{
    Checked, Class, Command, Cx, Leak, Mode, New, Obj, Point, QueueOrder, Recording, Submitted, Wait,
};
use capture::Membership;
use offtrace_api::{Handle, Ptr};
use offtrace_core::Outcome;
use offtrace_core::sync::BriefMutex;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

/// What the stream rules need to know about an API.
pub struct Streams {
    /// The class of the streams that the program makes.
    pub stream: &'static Class,
    /// The class of a context's legacy stream.
    pub legacy_stream: &'static Class,
    /// The class of a thread's own default stream.
    pub per_thread_stream: &'static Class,
    /// The class of the stream that stands in for all the streams which the model didn't see made.
    pub unknown_stream: &'static Class,
    /// The class of events.
    pub event: &'static Class,
    /// The default stream that a handle stands for in this call; `None` for a stream that the program made.
    pub default_meant: fn(&Cx, Handle) -> Option<DefaultStream>,
    /// The calling thread's context, if the model saw it made.
    pub current_context: fn(&Cx) -> Option<Obj>,
    /// Where a context's object keeps its default streams.
    pub default_streams: fn(&Obj) -> Option<&DefaultStreams>,
    /// Where the API's state keeps the captures in progress.
    pub captures: fn(&Cx) -> &'static Captures,
    /// Where the API's state keeps the stream of the class `unknown_stream`.
    pub stand_in: fn(&Cx) -> &'static OnceLock<Obj>,
    /// How to judge a stream or event that this call makes, if it is still alive at exit.
    pub leak: fn(&Cx) -> Leak,
}

/// A stream that exists without being made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultStream {
    /// The context's one stream that synchronises with all its blocking streams.
    Legacy,
    /// The calling thread's own blocking stream.
    PerThread,
}

/// The default streams of one context that have been used.
#[derive(Default)]
pub struct DefaultStreams {
    legacy: OnceLock<Obj>,
    by_thread: BriefMutex<FxHashMap<u32, Obj>>,
}

/// What a command does that orders work by means that the model can't follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HiddenOrder {
    /// The command waits for a value in memory or for an outside signal.
    Waits,
    /// The command only writes such a value or sends such a signal.
    Signals,
    /// The command may do either.
    WaitsOrSignals,
}

impl Streams {
    /// The stream that `handle` means in this call, if that stream is known.
    #[inline]
    pub fn resolve(&self, cx: &Cx, handle: Handle) -> Checked<Option<Obj>> {
        match (self.default_meant)(cx, handle) {
            Some(default) => Ok(self.default_stream(cx, default)),
            None => cx.get(handle, self.stream),
        }
    }

    /// Forwards a call that gives `stream` a command, which a capture may record instead. Returns the
    /// command's end if the command is to run now.
    pub fn enqueue(&self, cx: &Cx, stream: Option<&Obj>, mut command: Command) -> Option<Point> {
        self.enqueue_in_place(cx, stream, &mut command)
    }

    /// [`Streams::enqueue`] for a caller that has no use for the command's end. Says whether the command is to run now.
    #[inline(always)]
    pub fn enqueue_unawaited(&self, cx: &Cx, stream: Option<&Obj>, command: &mut Command) -> bool {
        match stream.is_some() && !(self.captures)(cx).any() {
            true => cx.submit_unawaited(command),
            false => self.enqueue_in_place(cx, stream, command).is_some(),
        }
    }

    #[inline(never)]
    fn enqueue_in_place(&self, cx: &Cx, stream: Option<&Obj>, command: &mut Command) -> Option<Point> {
        if stream.is_none() {
            return self.enqueue_unfollowed(cx, command);
        }
        let Some(capture) = self.capture_of(cx, stream) else { return cx.submit_in_place(command) };
        if cx.succeeds() {
            capture.recording.lock().add(cx, command);
        }
        None
    }

    /// A command on an unknown stream races with nothing, but it may write host memory that a later copy
    /// reads. So a command on the stand-in stream takes its place as a writer.
    fn enqueue_unfollowed(&self, cx: &Cx, command: &mut Command) -> Option<Point> {
        let runs_host_code = command.runs_host_code;
        let writes = command.has_hidden_pointers || command.accesses.iter().any(|it| it.mode != Mode::Read);
        let point = cx.submit_in_place(command)?;
        if writes || runs_host_code {
            let make = || cx.create(new_stream(self.unknown_stream, Handle::NULL, QueueOrder::InOrder));
            let mut writer = Command::new(Some((self.stand_in)(cx).get_or_init(make)), "command");
            writer.has_hidden_pointers = true;
            cx.submit(writer);
        }
        if runs_host_code {
            cx.assume_idle();
        }
        Some(point)
    }

    /// Forwards a call that makes a stream in the current context. A blocking stream synchronises with the
    /// legacy stream.
    pub fn create(&self, cx: &Cx, result: Ptr<Handle>, is_blocking: bool) -> Checked {
        self.create_in(cx, (self.current_context)(cx), result, is_blocking)
    }

    /// As [`Streams::create`], in `context`, which may be unknown.
    pub fn create_in(
        &self,
        cx: &Cx,
        context: Option<Obj>,
        result: Ptr<Handle>,
        is_blocking: bool,
    ) -> Checked {
        if cx.succeeds()
            && let Some(handle) = result.read()
        {
            let order = if is_blocking { QueueOrder::Blocking } else { QueueOrder::InOrder };
            let new = new_stream(self.stream, handle, order).context(context.as_ref());
            let stream = cx.create(new.leak((self.leak)(cx)));
            // A wait for all the work of an unknown context would not be seen to cover this stream.
            if context.is_none() {
                cx.expose(&stream);
            }
        }
        Ok(())
    }

    /// Forwards a call that waits for all the commands of a stream.
    pub fn synchronize(&self, cx: &Cx, stream: Handle) -> Checked {
        cx.wait(Wait::Queue(self.resolve(cx, stream)?.as_ref()));
        Ok(())
    }

    /// Forwards a call that succeeds only if all the commands of a stream have finished.
    pub fn query(&self, cx: &Cx, stream: Handle) -> Checked {
        cx.poll(Wait::Queue(self.resolve(cx, stream)?.as_ref()), Outcome::is_success);
        Ok(())
    }

    /// Forwards a call that has a stream run one of the program's functions on the host.
    pub fn enqueue_host_function(&self, cx: &Cx, stream: Handle) -> Checked {
        let stream = self.resolve(cx, stream)?;
        let mut command = Command::new(stream.as_ref(), "host function");
        command.runs_host_code = true;
        self.enqueue(cx, stream.as_ref(), command);
        Ok(())
    }

    /// Forwards a call that orders work by means that the model can't follow. A wait for a value may be
    /// submitted before the work that it waits for, so nothing is known about its stream afterwards.
    pub fn enqueue_hidden_order(&self, cx: &Cx, stream: Handle, order: HiddenOrder) -> Checked {
        let stream = self.resolve(cx, stream)?;
        if let Some(capture) = self.capture_of(cx, stream.as_ref()) {
            capture.recording.lock().extend(Recording::unknown());
            return Ok(());
        }
        let waits = order != HiddenOrder::Signals;
        let what = if waits { "wait for a value or signal" } else { "signal" };
        let mut command = Command::new(stream.as_ref(), what);
        // The value is written to memory, and whoever receives a signal may write any memory that it shares.
        command.has_hidden_pointers = order != HiddenOrder::Waits;
        if self.enqueue(cx, stream.as_ref(), command).is_some() {
            cx.assume_idle();
            stream.iter().filter(|_| waits).for_each(|stream| cx.expose(stream));
        }
        Ok(())
    }

    fn default_stream(&self, cx: &Cx, default: DefaultStream) -> Option<Obj> {
        let context = (self.current_context)(cx)?;
        let streams = (self.default_streams)(&context)?;
        let make = |class, order| cx.create(new_stream(class, Handle::NULL, order).context(Some(&context)));
        Some(match default {
            DefaultStream::Legacy => {
                streams.legacy.get_or_init(|| make(self.legacy_stream, QueueOrder::Legacy)).clone()
            }
            DefaultStream::PerThread => {
                let mut all = streams.by_thread.lock();
                let own = all.entry(cx.call.thread_id());
                own.or_insert_with(|| make(self.per_thread_stream, QueueOrder::Blocking)).clone()
            }
        })
    }
}

/// The help line that says how to order the `later` command after the `earlier` one.
pub fn remedy(earlier: &Submitted, later: &Submitted) -> String {
    let (what, stream, waiter) = (earlier.what, earlier.queue(), later.queue());
    format!("record an event on {stream} after the {what}, and make {waiter} wait for it")
}

fn new_stream(class: &'static Class, handle: Handle, order: QueueOrder) -> New {
    New::object(class, handle).queue(order).data(Membership::default())
}
