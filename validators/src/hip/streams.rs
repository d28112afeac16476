//! HIP's description for the shared stream rules, and its functions of streams and events.

use super::{devices, state};
use crate::layer::Table;
use crate::model::{Checked, Class, Command, Cx, Death, Leak, Obj, Object};
use crate::streams::{DefaultStream, HiddenOrder, Streams};
use offtrace_api::hip::{self, id};
use offtrace_api::{FunctionId, Handle};
use offtrace_api_hip::launch::stream_of;
use offtrace_api_hip::query::{LEGACY_STREAM, PER_THREAD_STREAM};
use offtrace_core::apis::{self, Action, Object as Subject};

const fn stream(noun: &'static str, release: &'static str, leak: Leak) -> Class {
    Class::new(noun, "hipStream_t", hip::hipErrorInvalidHandle, release, leak)
}

static STREAM: Class = stream("stream", "hipStreamDestroy", Leak::Repeated);
static NULL_STREAM: Class = stream("null stream", "", Leak::Ignore);
static PER_THREAD: Class = stream("per-thread stream", "", Leak::Ignore);
static UNKNOWN: Class = stream("unknown stream", "", Leak::Ignore);
pub static EVENT: Class =
    Class::new("event", "hipEvent_t", hip::hipErrorInvalidHandle, "hipEventDestroy", Leak::Repeated);

/// The stream rules, for HIP.
pub static STREAMS: Streams = Streams {
    stream: &STREAM,
    legacy_stream: &NULL_STREAM,
    per_thread_stream: &PER_THREAD,
    unknown_stream: &UNKNOWN,
    event: &EVENT,
    default_meant,
    current_context: devices::current,
    default_streams: |device| Some(&devices::data(device)?.default_streams),
    captures: |cx| &state(cx).captures,
    stand_in: |cx| &state(cx).unknown_stream,
    leak: super::leak,
};

const HIDDEN_ORDER: [(&[FunctionId], HiddenOrder); 3] = [
    (
        &[id::hipStreamWaitValue32, id::hipStreamWaitValue64, id::hipWaitExternalSemaphoresAsync],
        HiddenOrder::Waits,
    ),
    (
        &[
            id::hipStreamWriteValue32,
            id::hipStreamWriteValue64,
            id::hipSignalExternalSemaphoresAsync,
            id::hipGraphicsMapResources,
            id::hipGraphicsUnmapResources,
        ],
        HiddenOrder::Signals,
    ),
    (&[id::hipStreamBatchMemOp], HiddenOrder::WaitsOrSignals),
];

pub fn register(table: &mut Table) {
    table.counted_class(&STREAM);
    table.counted_class(&EVENT);
    table.deaths(judge_death);
    let is_blocking = |flags| flags & hip::hipStreamNonBlocking == 0;
    table.on(|cx, args: hip::hipStreamCreate| STREAMS.create(cx, args.stream, true));
    table.on(|cx, args: hip::hipExtStreamCreateWithCUMask| STREAMS.create(cx, args.stream, true));
    table.on(move |cx, args: hip::hipStreamCreateWithFlags| {
        STREAMS.create(cx, args.stream, is_blocking(args.flags))
    });
    table.on(move |cx, args: hip::hipStreamCreateWithPriority| {
        STREAMS.create(cx, args.stream, is_blocking(args.flags))
    });
    table.on(|cx, args: hip::hipStreamSynchronize| STREAMS.synchronize(cx, args.stream));
    table.on(|cx, args: hip::hipStreamQuery| STREAMS.query(cx, args.stream));
    // We don't see a host function run, so its stream's commands may be known to have finished from then on.
    table.on_functions(&[id::hipLaunchHostFunc, id::hipStreamAddCallback], |cx| {
        STREAMS.enqueue_host_function(cx, stream_of(cx.call))
    });
    for (functions, order) in HIDDEN_ORDER {
        table.on_functions(functions, move |cx| STREAMS.enqueue_hidden_order(cx, stream_of(cx.call), order));
    }
    table.on_each(|function| {
        let effect = apis::effect(function);
        (effect.action == Action::Migrates && effect.queue.is_some()).then_some(migrate)
    });

    table.on(|cx, args: hip::hipEventCreate| STREAMS.create_event(cx, args.event, hip::hipEventDefault));
    table.on(|cx, args: hip::hipEventCreateWithFlags| STREAMS.create_event(cx, args.event, args.flags));
    table.on(|cx, args: hip::hipEventRecord| STREAMS.record_event(cx, args.event, args.stream, false));
    table.on(|cx, args: hip::hipEventRecordWithFlags| {
        STREAMS.record_event(cx, args.event, args.stream, args.flags & hip::hipEventRecordExternal != 0)
    });
    table.on(|cx, args: hip::hipStreamWaitEvent| STREAMS.wait_for_event(cx, args.stream, args.event));
    table.on(|cx, args: hip::hipEventSynchronize| STREAMS.synchronize_event(cx, args.event));
    table.on(|cx, args: hip::hipEventQuery| STREAMS.query_events(cx, &[args.event]));
    table.on(|cx, args: hip::hipEventElapsedTime| {
        cx.note_timed(&[args.start, args.stop]);
        STREAMS.query_events(cx, &[args.start, args.stop])
    });
    table.on(|cx, args: hip::hipIpcGetEventHandle| STREAMS.share_event(cx, args.event));
    table.on(|cx, args: hip::hipIpcOpenEventHandle| {
        STREAMS.create_event(cx, args.event, hip::hipEventInterprocess | hip::hipEventDisableTiming)?;
        args.event.read().filter(|_| cx.succeeds()).map_or(Ok(()), |event| STREAMS.share_event(cx, event))
    });
}

/// The stream of the call's command, if that stream is known.
pub fn of_call(cx: &Cx) -> Checked<Option<Obj>> {
    STREAMS.resolve(cx, stream_of(cx.call))
}

fn migrate(cx: &Cx) -> Checked {
    let stream = of_call(cx)?;
    STREAMS.enqueue(cx, stream.as_ref(), Command::new(stream.as_ref(), "migration"));
    Ok(())
}

/// The handle by which the calling thread can name `stream`, which is of its current device.
pub fn handle_of(stream: &Object) -> Option<Handle> {
    let named = [(&STREAM, stream.handle), (&NULL_STREAM, Handle::NULL), (&PER_THREAD, PER_THREAD_STREAM)];
    named.into_iter().find(|(class, _)| stream.is(class)).map(|(_, handle)| handle)
}

/// Releases differ in which objects a reset destroys, and the runtime can't be asked about a handle.
fn judge_death(_: &Cx, object: &Object) -> Death {
    let is_by_reset =
        object.released().is_none_or(|release| apis::effect(release.function).object == Subject::Context);
    if is_by_reset { Death::Doubtful } else { Death::Confirmed }
}

/// The null stream is the thread's own stream in an `_spt` variant.
fn default_meant(cx: &Cx, handle: Handle) -> Option<DefaultStream> {
    match handle {
        Handle::NULL if cx.call.function().uses_per_thread_stream() => Some(DefaultStream::PerThread),
        Handle::NULL | LEGACY_STREAM => Some(DefaultStream::Legacy),
        PER_THREAD_STREAM => Some(DefaultStream::PerThread),
        _ => None,
    }
}
