//! Queues and command lists: making them, keeping and running steps, and waiting for them.

use super::events::{self, EVENT, FENCE, Use};
use super::steps::{Lane, Runner, Step};
use super::{REFUSAL, class, context, create, go_blind, is_blind};
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Fault, Obj, Pointer, QueueOrder, Wait};
use offtrace_api::ze::{self, id};
use offtrace_api::{Handle, Ptr};
use offtrace_api_level_zero::arguments::{self, handle};
use offtrace_core::{Rule, Severity};
use parking_lot::Mutex;
use std::sync::Arc;

static QUEUE: Class = class("queue", "ze_command_queue_handle_t", "zeCommandQueueDestroy");
pub static LIST: Class = class("command list", "ze_command_list_handle_t", "zeCommandListDestroy");

/// What the object of a queue or an immediate list carries.
pub struct Queue {
    lane: Lane,
    is_in_order: bool,
    is_synchronous: bool,
}

/// What the object of a regular list carries.
struct Regular {
    is_in_order: bool,
    /// Whether the program may clone the list, or change its commands in place.
    is_special: bool,
    contents: Mutex<Contents>,
}

#[derive(Clone, Default)]
struct Contents {
    steps: Vec<Arc<Step>>,
    is_closed: bool,
    last_run: Option<Use>,
}

pub fn register(table: &mut Table) {
    table.on(|cx, args: ze::zeCommandQueueCreate| create_queue(cx, &QUEUE, args.desc));
    table.on(|cx, args: ze::zeCommandListCreateImmediate| create_queue(cx, &LIST, args.altdesc));
    table.on(|cx, args: ze::zeCommandListCreate| {
        let Some(list) = args.desc.read() else { return Ok(()) };
        let is_in_order = list.flags & ze::ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
        let is_special = !list.pNext.is_null() || list.flags & ze::ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE != 0;
        create(cx, &LIST, context(cx)?.as_ref(), |new| {
            new.data(Regular { is_in_order, is_special, contents: Mutex::default() })
        })
        .map(drop)
    });
    table.on(|cx, args: ze::zeCommandListCreateCloneExp| {
        let original = cx.get(args.hCommandList, &LIST)?;
        let Some((original, own)) = original.as_ref().and_then(|it| Some((it, it.data::<Regular>()?))) else {
            return Ok(());
        };
        let contents = Mutex::new(Contents { last_run: None, ..own.contents.lock().clone() });
        create(cx, &LIST, original.context.as_ref(), |new| {
            new.data(Regular { is_in_order: own.is_in_order, is_special: true, contents })
        })
        .map(drop)
    });
    table.on(|cx, args: ze::zeCommandListClose| {
        change(cx, args.hCommandList, |contents| contents.is_closed = true)
    });
    table.on(|cx, args: ze::zeCommandListReset| {
        check_idle(cx, args.hCommandList, "resets");
        change(cx, args.hCommandList, |contents| *contents = Contents::default())?;
        // An immediate list may wait for its commands here.
        cx.find(args.hCommandList)
            .iter()
            .filter(|list| list.data::<Queue>().is_some())
            .for_each(|_| cx.assume_idle());
        Ok(())
    });
    table.on(|cx, args: ze::zeCommandListDestroy| {
        check_idle(cx, args.hCommandList, "destroys");
        Ok(())
    });
    let executes = [
        id::zeCommandQueueExecuteCommandLists,
        id::zeCommandListImmediateAppendCommandListsExp,
        id::zeCommandListImmediateAppendCommandListsWithParameters,
    ];
    table.on_functions(&executes, execute);
    table.on(|cx, args: ze::zeCommandQueueSynchronize| synchronize(cx, args.hCommandQueue, args.timeout));
    table.on(|cx, args: ze::zeCommandListHostSynchronize| synchronize(cx, args.hCommandList, args.timeout));
    table.on_functions(&[id::zeDeviceSynchronize, id::zeContextSystemBarrier], |cx| {
        cx.wait(Wait::Context(None));
        Ok(())
    });
    // After these, lists run other commands than we have seen appended.
    let hiding = [
        id::zeCommandListBeginGraphCaptureExt,
        id::zeCommandListBeginCaptureIntoGraphExt,
        id::zeCommandListUpdateMutableCommandsExp,
        id::zeCommandListUpdateMutableCommandSignalEventExp,
        id::zeCommandListUpdateMutableCommandWaitEventsExp,
        id::zeCommandListUpdateMutableCommandKernelsExp,
    ];
    table.on_functions(&hiding, go_blind);
    [&QUEUE, &LIST].into_iter().for_each(|class| table.counted_class(class));
}

/// Whether `list` is a regular list whose commands stay as they are appended, and are its alone.
pub fn is_plain_regular(list: &Obj) -> bool {
    list.data::<Regular>().is_some_and(|list| !list.is_special)
}

fn create_queue(cx: &Cx, class: &'static Class, description: Ptr<ze::ze_command_queue_desc_t>) -> Checked {
    let Some(description) = description.read() else { return Ok(()) };
    let is_in_order = description.flags & ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
    let is_synchronous = description.mode == ze::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    let queue = Queue { lane: Lane::default(), is_in_order, is_synchronous };
    create(cx, class, context(cx)?.as_ref(), |new| new.queue(QueueOrder::OutOfOrder).data(queue)).map(drop)
}

fn change(cx: &Cx, list: Handle, change: impl FnOnce(&mut Contents)) -> Checked {
    if let Some(list) =
        cx.get(list, &LIST)?.as_ref().and_then(|list| list.data::<Regular>()).filter(|_| cx.succeeds())
    {
        change(&mut list.contents.lock());
    }
    Ok(())
}

fn synchronize(cx: &Cx, queue: Handle, timeout: u64) -> Checked {
    let queue = cx.find(queue).filter(|queue| queue.data::<Queue>().is_some());
    events::until(cx, Wait::Queue(queue.as_ref()), timeout);
    Ok(())
}

/// Reports a run of a regular list that may not have finished, as the call does `verb` to the list.
fn check_idle(cx: &Cx, list: Handle, verb: &str) {
    let Some(list) = cx.find(list).filter(|_| !is_blind(cx)) else { return };
    let run = list.data::<Regular>().and_then(|list| list.contents.lock().last_run.clone());
    if let Some(run) = run.filter(|run| cx.is_in_flight(&run.point)) {
        let fault =
            Fault::warning(Rule::FreedWhileInUse, format!("{verb} {list} while it may still be running"));
        cx.report(fault.help("wait for its queue or its fence first").related("it was run", run.origin));
    }
}

/// A step with the call's wait list and its signal event, for `list`.
pub fn with_events(cx: &Cx, list: Option<&Obj>, mut step: Step) -> Checked<Step> {
    let event = |handle| cx.get(handle, &EVENT).inspect(|event| _ = cx.same_context(list, event.as_ref()));
    step.waits = cx.call.wait_list().map(event).collect::<Checked<_>>()?;
    let signal = handle(cx.call, "hSignalEvent");
    step.signals = event(signal)?;
    step.has_hidden_order |= step.signals.is_none() && !signal.is_null();
    Ok(step)
}

/// Forwards a call that appends `step` to `list`.
pub fn append(cx: &Cx, list: Option<&Obj>, step: Step) -> Checked {
    if let Some((queue, own)) = list.and_then(|list| Some((list, list.data::<Queue>()?))) {
        Runner { queue, lane: &own.lane, is_in_order: own.is_in_order, blocks: own.is_synchronous }
            .run(cx, &step);
    } else if let Some((list, own)) = list.and_then(|list| Some((list, list.data::<Regular>()?))) {
        if own.contents.lock().is_closed {
            let fault = Fault::error(Rule::InvalidArgument, format!("appends to {list}, which is closed"));
            cx.report(fault.help("call zeCommandListReset first"));
        }
        if cx.succeeds() && !is_blind(cx) {
            own.contents.lock().steps.push(Arc::new(step));
        }
    } else if cx.succeeds() {
        go_blind(cx)?;
    }
    Ok(())
}

fn execute(cx: &Cx) -> Checked {
    let queue = cx.call.effect().queue.and_then(|at| cx.find(Handle(cx.call.words()[at] as usize)));
    let mut runs = Vec::new();
    for list in arguments::lists(cx.call) {
        let list = cx.get(list, &LIST)?;
        cx.same_context(queue.as_ref(), list.as_ref());
        let contents = list.as_ref().and_then(|list| Some(list.data::<Regular>()?.contents.lock().clone()));
        let Some((list, contents)) = list.zip(contents) else { return go_blind(cx) };
        if !contents.is_closed {
            let fault = Fault::error(Rule::InvalidArgument, format!("runs {list}, which is not closed"));
            return Err(
                cx.refuse(fault.help("call zeCommandListClose first").related("made", list.origin), REFUSAL)
            );
        }
        contents.steps.iter().filter(|_| !is_blind(cx)).try_for_each(|step| check_step(cx, &list, step))?;
        runs.push((list, contents.steps));
    }
    let Some((queue, own)) = queue.as_ref().and_then(|queue| Some((queue, queue.data::<Queue>()?))) else {
        return go_blind(cx);
    };
    // Drivers finish one list of a queue before they start the next.
    let runner = |is_in_order| Runner { queue, lane: &own.lane, is_in_order, blocks: false };
    let mut start = with_events(cx, Some(queue), Step::barrier(cx, "start of the lists"))?;
    let mut end = Step::barrier(cx, "end of the lists");
    end.signals = start.signals.take().or(cx.get(handle(cx.call, "hFence"), &FENCE)?);
    runner(true).run(cx, &start);
    for (list, steps) in runs {
        let Some(regular) = list.data::<Regular>() else { continue };
        steps.iter().filter(|_| !is_blind(cx)).for_each(|step| _ = runner(regular.is_in_order).run(cx, step));
        // The program may learn of a list's end from the event of its last command.
        let last = cx.last_of(queue).into_iter().find(|point| cx.is_in_flight(point));
        let point = last.filter(|_| !steps.is_empty());
        regular.contents.lock().last_run =
            point.map(|point| Use { point, what: "list", origin: cx.origin() });
        runner(true).run(cx, &Step::barrier(cx, "end of a list"));
    }
    if runner(true).run(cx, &end).is_some() && own.is_synchronous {
        cx.observe(Wait::Queue(Some(queue)));
    }
    if is_blind(cx) {
        cx.assume_all_written();
    }
    Ok(())
}

/// Checks that what `step` was appended with is still there.
fn check_step(cx: &Cx, list: &Obj, step: &Step) -> Checked {
    step.waits
        .iter()
        .chain([&step.signals, &step.resets])
        .flatten()
        .try_for_each(|event| cx.check_alive(event))?;
    for access in &step.command.accesses {
        // A list keeps only addresses, so it works on new memory at an old address.
        let is_freed = |memory: &&Obj| {
            memory.is_dead() && matches!(cx.pointer(memory.handle.0 as u64), Pointer::Freed(..))
        };
        let Some(memory) = access.span.object.as_ref().filter(is_freed) else { continue };
        let (verb, severity) =
            if access.is_certain { ("uses", Severity::Error) } else { ("may use", Severity::Warning) };
        let message = format!("runs {list}, in which a {} {verb} {memory}, after that was freed", step.what);
        let fault = Fault::new(Rule::StaleGraphPointer, severity, message)
            .help("a list keeps only addresses: free the memory after the last run, or write the list again")
            .related("the list took the address", step.origin)
            .with_life_of(memory);
        if access.is_certain {
            return Err(cx.refuse(fault, REFUSAL));
        }
        cx.report(fault);
    }
    Ok(())
}
