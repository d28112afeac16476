//! Streams: which one a handle means, giving one work, and the ways to wait for one.

use super::capture::Membership;
use super::{caller, capture, contexts};
use crate::layer::Table;
use crate::model::{Checked, Class, Command, Cx, Leak, New, Obj, Point, QueueOrder, Wait};
use offtrace_api::{FunctionId, Handle, Ptr, cuda, cuda::id};

/// A stream that the program made.
pub static STREAM: Class =
    Class::new("stream", "CUstream", cuda::CUDA_ERROR_INVALID_HANDLE, "cuStreamDestroy", Leak::Repeated);

const CU_STREAM_LEGACY: Handle = Handle(1);
const CU_STREAM_PER_THREAD: Handle = Handle(2);

/// Functions that order work by means that the model can't follow.
const HIDDEN_ORDER: [FunctionId; 8] = [
    id::cuCtxRecordEvent,
    id::cuCtxWaitEvent,
    id::cuGreenCtxRecordEvent,
    id::cuGreenCtxWaitEvent,
    id::cuSignalExternalSemaphoresAsync,
    id::cuWaitExternalSemaphoresAsync,
    id::cuGraphicsMapResources,
    id::cuGraphicsUnmapResources,
];

pub fn register(table: &mut Table) {
    table.class(&STREAM);
    table.on(|cx, args: cuda::cuStreamCreate| create(cx, args.phStream, args.Flags));
    table.on(|cx, args: cuda::cuStreamCreateWithPriority| create(cx, args.phStream, args.flags));
    table.releases(id::cuStreamDestroy, &STREAM);
    table.releases(id::cuStreamDestroy_v2, &STREAM);
    table.on(synchronize);
    table.on(query);
    table.on(|cx, args: cuda::cuLaunchHostFunc| host_function(cx, args.hStream));
    table.on(|cx, args: cuda::cuLaunchHostFunc_v2| host_function(cx, args.hStream));
    table.on(|cx, args: cuda::cuStreamAddCallback| host_function(cx, args.hStream));
    table.on_each(|function| {
        let prefixes = ["cuStreamWaitValue", "cuStreamWriteValue", "cuStreamBatchMemOp"];
        let uses_values = prefixes.iter().any(|prefix| function.name().starts_with(prefix));
        (uses_values || HIDDEN_ORDER.contains(&function)).then_some(hidden_order)
    });
}

/// A stream to give to [`Cx::create`].
pub fn new_stream(class: &'static Class, handle: Handle, order: QueueOrder) -> New {
    New::object(class, handle).queue(order).data(Membership::default())
}

/// The stream that `handle` means in this call, if it is known.
pub fn resolve(cx: &Cx, handle: Handle) -> Checked<Option<Obj>> {
    let function = cx.call.function();
    Ok(match handle {
        Handle::NULL => contexts::default_stream(cx, function != function.base()),
        CU_STREAM_LEGACY => contexts::default_stream(cx, false),
        CU_STREAM_PER_THREAD => contexts::default_stream(cx, true),
        _ => cx.get(handle, &STREAM)?,
    })
}

/// The call's stream argument; null for a function that has none.
pub fn argument(cx: &Cx) -> Handle {
    let position = cx.call.function().info().params.iter().position(|param| param.ty == "CUstream");
    position.map_or(Handle::NULL, |position| Handle(cx.call.words()[position] as usize))
}

/// Forwards a call that gives `stream` a command, which a capture may take instead. Returns the
/// command's end if it is to run now.
pub fn enqueue(cx: &Cx, stream: Option<&Obj>, command: Command) -> Option<Point> {
    let Some(capture) = capture::of(cx, stream) else { return cx.submit(command) };
    if cx.succeeds() {
        capture.contents.lock().add(cx, &command);
    }
    None
}

fn create(cx: &Cx, result: Ptr<Handle>, flags: u32) -> Checked {
    if cx.succeeds()
        && let Some(handle) = result.read()
    {
        let order = if flags & cuda::CU_STREAM_NON_BLOCKING == 0 {
            QueueOrder::Blocking
        } else {
            QueueOrder::InOrder
        };
        let context = contexts::current(cx);
        let stream =
            cx.create(new_stream(&STREAM, handle, order).context(context.as_ref()).leak(caller::leak(cx)));
        // In an unknown context, such as a green one, waits for the whole of it would go unseen.
        if context.is_none() {
            cx.expose(&stream);
        }
    }
    Ok(())
}

fn synchronize(cx: &Cx, args: cuda::cuStreamSynchronize) -> Checked {
    cx.wait(Wait::Queue(resolve(cx, args.hStream)?.as_ref()));
    Ok(())
}

fn query(cx: &Cx, args: cuda::cuStreamQuery) -> Checked {
    cx.poll(Wait::Queue(resolve(cx, args.hStream)?.as_ref()), |outcome| outcome.is_success());
    Ok(())
}

fn host_function(cx: &Cx, handle: Handle) -> Checked {
    let stream = resolve(cx, handle)?;
    let mut command = Command::new(stream.as_ref(), "host function");
    command.runs_host_code = true;
    enqueue(cx, stream.as_ref(), command);
    Ok(())
}

/// A wait for a value may be submitted before the work that it waits for, so nothing is known about
/// its stream from then on.
fn hidden_order(cx: &Cx) -> Checked {
    let stream = resolve(cx, argument(cx))?;
    if let Some(capture) = capture::of(cx, stream.as_ref()) {
        capture.contents.lock().has_hidden_order = true;
        return Ok(());
    }
    let name = cx.call.function().name();
    let waits = name.contains("Wait") || name.contains("Batch");
    let what = if waits { "wait for a value or signal" } else { "signal" };
    if cx.submit(Command::new(stream.as_ref(), what)).is_some() {
        cx.assume_idle();
        stream.iter().filter(|_| waits).for_each(|stream| cx.expose(stream));
    }
    Ok(())
}
