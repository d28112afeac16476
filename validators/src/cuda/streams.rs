//! CUDA's description for the shared stream rules, and the functions that make and wait for streams.

use super::contexts::{self, Context};
use super::{caller, state};
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Leak};
use crate::streams::{DefaultStream, HiddenOrder, Streams};
use offtrace_api::{FunctionId, Handle, cuda, cuda::id};
use offtrace_api_cuda::host_function::{self, EnqueuesHostFunction};
use offtrace_core::apis::Object;

static STREAM: Class =
    Class::new("stream", "CUstream", cuda::CUDA_ERROR_INVALID_HANDLE, "cuStreamDestroy", Leak::Repeated);
static LEGACY: Class =
    Class::new("legacy stream", "CUstream", cuda::CUDA_ERROR_INVALID_HANDLE, "", Leak::Ignore);
static PER_THREAD: Class =
    Class::new("per-thread stream", "CUstream", cuda::CUDA_ERROR_INVALID_HANDLE, "", Leak::Ignore);
static UNKNOWN: Class =
    Class::new("unknown stream", "CUstream", cuda::CUDA_ERROR_INVALID_HANDLE, "", Leak::Ignore);
pub static EVENT: Class =
    Class::new("event", "CUevent", cuda::CUDA_ERROR_INVALID_HANDLE, "cuEventDestroy", Leak::Repeated);

const CU_STREAM_LEGACY: Handle = Handle(1);
const CU_STREAM_PER_THREAD: Handle = Handle(2);

/// The stream rules, for CUDA.
pub static STREAMS: Streams = Streams {
    stream: &STREAM,
    legacy_stream: &LEGACY,
    per_thread_stream: &PER_THREAD,
    unknown_stream: &UNKNOWN,
    event: &EVENT,
    default_meant,
    current_context: contexts::current,
    default_streams: |context| Some(&context.data::<Context>()?.default_streams),
    captures: |cx| &state(cx).captures,
    stand_in: |cx| &state(cx).unknown_stream,
    leak: caller::leak,
};

/// Functions that wait for something that the model can't follow.
const HIDDEN_WAITS: &[FunctionId] = &[
    id::cuCtxWaitEvent,
    id::cuGreenCtxWaitEvent,
    id::cuWaitExternalSemaphoresAsync,
    id::cuStreamWaitValue32,
    id::cuStreamWaitValue64,
    id::cuStreamWaitValue32_v2,
    id::cuStreamWaitValue64_v2,
];

/// Functions that take a list of waits and signals.
const BATCHES: &[FunctionId] = &[id::cuStreamBatchMemOp, id::cuStreamBatchMemOp_v2];

/// Functions that signal something that the model can't follow.
const HIDDEN_SIGNALS: &[FunctionId] = &[
    id::cuCtxRecordEvent,
    id::cuGreenCtxRecordEvent,
    id::cuSignalExternalSemaphoresAsync,
    id::cuGraphicsMapResources,
    id::cuGraphicsUnmapResources,
    id::cuStreamWriteValue32,
    id::cuStreamWriteValue64,
    id::cuStreamWriteValue32_v2,
    id::cuStreamWriteValue64_v2,
];

pub fn register(table: &mut Table) {
    let is_blocking = |flags| flags & cuda::CU_STREAM_NON_BLOCKING == 0;
    table.counted_class(&STREAM);
    table
        .on(move |cx, args: cuda::cuStreamCreate| STREAMS.create(cx, args.phStream, is_blocking(args.Flags)));
    table.on(move |cx, args: cuda::cuStreamCreateWithPriority| {
        STREAMS.create(cx, args.phStream, is_blocking(args.flags))
    });
    table.on(|cx, args: cuda::cuStreamSynchronize| STREAMS.synchronize(cx, args.hStream));
    table.on(|cx, args: cuda::cuStreamQuery| STREAMS.query(cx, args.hStream));
    table.on(|cx, args: cuda::cuLaunchHostFunc| STREAMS.enqueue_host_function(cx, args.hStream));
    table.on(|cx, args: cuda::cuLaunchHostFunc_v2| STREAMS.enqueue_host_function(cx, args.hStream));
    table.on(|cx, args: cuda::cuStreamAddCallback| STREAMS.enqueue_host_function(cx, args.hStream));
    // These handlers come second, so that they run when the first ones forward the call.
    table.on(follow_host_function::<cuda::cuLaunchHostFunc>);
    table.on(follow_host_function::<cuda::cuLaunchHostFunc_v2>);
    table.on(follow_host_function::<cuda::cuStreamAddCallback>);
    table.on_functions(&[id::cuCheckpointProcessLock, id::cuCheckpointProcessCheckpoint], order_all);
    for (functions, order) in [
        (HIDDEN_WAITS, HiddenOrder::Waits),
        (HIDDEN_SIGNALS, HiddenOrder::Signals),
        (BATCHES, HiddenOrder::WaitsOrSignals),
    ] {
        table.on_functions(functions, move |cx| STREAMS.enqueue_hidden_order(cx, argument(cx), order));
    }
}

/// Wraps the call's host function, so that the model learns when the function starts and returns.
fn follow_host_function<A: EnqueuesHostFunction>(cx: &Cx, _: A) -> Checked {
    // To ask about the legacy stream during any capture is itself an error.
    let stream = STREAMS.resolve(cx, argument(cx))?.filter(|_| !state(cx).captures.any());
    if let (Some(stream), Some(args)) =
        (stream.and_then(|stream| handle_of(&stream)), cx.forwarded_args::<A>())
        && let Some(run) = cx.host_function()
    {
        host_function::relay((super::driver(cx), stream), args, || run.start(), |args| cx.forward_with(args));
    }
    Ok(())
}

/// Forwards a call that may wait for any earlier command, or may put it before every later command.
pub fn order_all(cx: &Cx) -> Checked {
    if cx.succeeds() {
        cx.assume_idle();
    }
    Ok(())
}

/// The handle by which the calling thread can name `stream`, which is of its current context.
pub fn handle_of(stream: &crate::model::Object) -> Option<Handle> {
    let named = [(&STREAM, stream.handle), (&LEGACY, CU_STREAM_LEGACY), (&PER_THREAD, CU_STREAM_PER_THREAD)];
    named.into_iter().find(|(class, _)| stream.is(class)).map(|(_, handle)| handle)
}

/// The call's stream argument; null for a function that has none.
pub fn argument(cx: &Cx) -> Handle {
    let effect = cx.call.effect();
    let position = effect.queue.or(effect.subject.filter(|_| effect.object == Object::Queue));
    position.map_or(Handle::NULL, |position| Handle(cx.call.words()[position] as usize))
}

/// The null stream is the thread's own stream in a `_ptsz` or `_ptds` variant, and otherwise the legacy one.
#[inline]
pub fn default_meant(cx: &Cx, handle: Handle) -> Option<DefaultStream> {
    match handle {
        Handle::NULL if cx.call.function() != cx.call.base() => Some(DefaultStream::PerThread),
        Handle::NULL | CU_STREAM_LEGACY => Some(DefaultStream::Legacy),
        CU_STREAM_PER_THREAD => Some(DefaultStream::PerThread),
        _ => None,
    }
}
