//! Command buffers, which SYCL's graphs are made of: their commands are checked when they are added,
//! and take effect at each launch. `stale-graph-pointer`.

use super::enqueue::{enqueue, expose_arguments};
use super::launch::launch_in;
use super::objects::{CONTEXT, QUEUE, in_context};
use super::transfers::Side;
use super::{made, usm};
use crate::layer::Table;
use crate::model::{Access, Checked, Class, Command, Cx, Fault, Leak, Mode, Obj, Point, Region};
use offtrace_api::{Handle, ur};
use offtrace_core::Rule;
use offtrace_core::finding::Origin;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

static COMMAND_BUFFER: Class = Class::new(
    "command buffer",
    "ur_exp_command_buffer_handle_t",
    ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP,
    "urCommandBufferReleaseExp",
    Leak::Repeated,
);

#[derive(Default)]
struct Recording {
    /// Each with the call that added it.
    accesses: Vec<(Access, Origin)>,
    written: FxHashSet<Handle>,
    /// Its arguments may change later, so what was recorded says nothing.
    is_updatable: bool,
    /// A launch follows the one before.
    last_launch: Option<Point>,
}

pub fn register(table: &mut Table) {
    use ur::id::*;
    table.class(&COMMAND_BUFFER);
    table.retains(urCommandBufferRetainExp, &COMMAND_BUFFER);
    table.releases(urCommandBufferReleaseExp, &COMMAND_BUFFER);
    table.on(|cx, args: ur::urCommandBufferCreateExp| {
        let context = cx.get(args.hContext, &CONTEXT)?;
        if let Some(buffer) = made(cx, args.phCommandBuffer) {
            let is_updatable = args.pCommandBufferDesc.read().is_some_and(|desc| desc.isUpdatable != 0);
            let recording = Mutex::new(Recording { is_updatable, ..Recording::default() });
            cx.create(in_context(&COMMAND_BUFFER, buffer, context.as_ref()).data(recording));
        }
        Ok(())
    });
    table.on(|cx, args: ur::urCommandBufferAppendKernelLaunchExp| {
        append(cx, |command, buffer| launch_in!(args, None).describe(cx, buffer, command))
    });
    table.on(|cx, args: ur::urCommandBufferAppendKernelLaunchWithArgsExp| {
        append(cx, |command, buffer| {
            launch_in!(args, Some((args.pArgs, args.numArgs))).describe(cx, buffer, command)
        })
    });
    table.on(|cx, args: ur::urCommandBufferAppendUSMMemcpyExp| {
        append(cx, |command, buffer| {
            command.reads(Side::pointer(args.pSrc, args.size).span(cx, buffer)?);
            command.writes(Side::pointer(args.pDst, args.size).span(cx, buffer)?);
            Ok(())
        })
    });
    table.on(|cx, args: ur::urCommandBufferAppendUSMFillExp| {
        append(cx, |command, buffer| {
            command.writes(usm::target(cx, buffer, args.pMemory, Region::linear(0, args.size as u64))?);
            Ok(())
        })
    });
    table.on_each(|function| {
        function.name().starts_with("urCommandBufferAppendMemBuffer").then_some(|cx: &Cx| {
            expose_arguments(cx);
            Ok(())
        })
    });
    table.on(launch);
    // A queue that captures runs nothing until a graph does, whose contents we don't follow.
    for capture in [urQueueBeginGraphCaptureExp, urQueueBeginCaptureIntoGraphExp] {
        table.on_function(capture, |cx| {
            cx.get(Handle(cx.call.words()[0] as usize), &QUEUE)?.inspect(|queue| cx.expose(queue));
            Ok(())
        });
    }
}

fn append(cx: &Cx, describe: impl FnOnce(&mut Command, Option<&Obj>) -> Checked) -> Checked {
    let buffer = cx.get(Handle(cx.call.words()[0] as usize), &COMMAND_BUFFER)?;
    let mut command = Command::new(None, "command");
    describe(&mut command, buffer.as_ref())?;
    if let Some(recording) =
        buffer.as_ref().and_then(|buffer| buffer.data::<Mutex<Recording>>()).filter(|_| cx.succeeds())
    {
        let origin = cx.origin();
        let recording = &mut *recording.lock();
        for access in command.accesses {
            // A launch is one command to the model, which would take this for a read before the write.
            match (access.span.object.as_ref().map(|memory| memory.handle), access.mode) {
                (Some(memory), Mode::Read) if recording.written.contains(&memory) => continue,
                (Some(memory), mode) if mode != Mode::Read => recording.written.extend([memory]),
                _ => {}
            }
            recording.accesses.push((access, origin));
        }
    }
    Ok(())
}

fn launch(cx: &Cx, args: ur::urEnqueueCommandBufferExp) -> Checked {
    let buffer = cx.get(args.hCommandBuffer, &COMMAND_BUFFER)?;
    let recording = buffer.as_ref().and_then(|buffer| buffer.data::<Mutex<Recording>>());
    let point = enqueue(cx, "graph", |command, queue| {
        cx.same_context(queue, buffer.as_ref());
        command.has_hidden_pointers = true;
        let Some(recording) = recording.map(Mutex::lock) else { return Ok(()) };
        recording.last_launch.iter().for_each(|last| command.after_point(last.clone()));
        for (access, added) in recording.accesses.iter().filter(|_| !recording.is_updatable) {
            match &access.span.object {
                Some(memory) if memory.is_dead() => stale(cx, memory, access, *added)?,
                _ => command.accesses.push(access.clone()),
            }
        }
        Ok(())
    })?;
    if let (Some(recording), Some(point)) = (recording, point) {
        recording.lock().last_launch = Some(point);
    }
    Ok(())
}

fn stale(cx: &Cx, memory: &Obj, access: &Access, added: Origin) -> Checked {
    // A command buffer keeps its buffers alive, and a new allocation at the address takes the old one's place.
    if memory.class.ty != usm::POINTER
        || matches!(cx.pointer(memory.handle.0 as u64), crate::model::Pointer::Live(..))
    {
        return Ok(());
    }
    let (rule, message) =
        (Rule::StaleGraphPointer, format!("launches a graph that was given {memory}, which is freed"));
    let mut fault =
        if access.is_certain { Fault::error(rule, message) } else { Fault::warning(rule, message) };
    fault = fault
        .help("keep the memory as long as the graph, or record the graph again")
        .related("recorded", added);
    if let Some(freed) = memory.released() {
        fault = fault.related("freed", freed);
    }
    if access.is_certain {
        return Err(cx.refuse(fault, ur::UR_RESULT_ERROR_INVALID_MEM_OBJECT));
    }
    cx.report(fault);
    Ok(())
}
