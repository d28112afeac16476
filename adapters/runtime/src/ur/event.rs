//! Events.

use super::answer::{answer, ownership, required};
use super::context::Context;
use super::handles::{self, Handled, Id, find, handled, publish};
use super::queue::Queue;
use offtrace_api::{Handle, Ptr, ur};
use offtrace_core::message;
use offtrace_hal::{self as hal, Error, EventState, Info, Ownership, Result};
use once_cell::sync::OnceCell;
use std::ffi::c_void;
use std::sync::Arc;

pub struct Event {
    id: Id,
    pub hal: Box<dyn hal::Event>,
    /// Where one call submitted several commands, the first one's event. `hal` is then the last one's.
    pub first: Option<Box<dyn hal::Event>>,
    source: Source,
}
handled!(Event, "event", ur::UR_RESULT_ERROR_INVALID_EVENT);

enum Source {
    Submitted { queue: Arc<Queue>, command: ur::ur_command_t },
    // The queue's cell is locked across driver queries that neither block nor call back.
    Imported { queue: OnceCell<Option<Arc<Queue>>>, context: Arc<Context> },
}

impl Event {
    pub fn new(hal: Box<dyn hal::Event>, queue: Arc<Queue>, command: ur::ur_command_t) -> Event {
        Event { id: Id::new(), hal, first: None, source: Source::Submitted { queue, command } }
    }

    fn queue(&self) -> Result<Option<&Arc<Queue>>> {
        let (queue, context) = match &self.source {
            Source::Submitted { queue, .. } => return Ok(Some(queue)),
            Source::Imported { queue, context } => (queue, context),
        };
        // SAFETY: the driver says that `native` is the event's queue.
        let wrap = |native| unsafe { Queue::from_native(context.clone(), native, None, Ownership::Borrowed) };
        let import = || Ok(self.hal.native_queue()?.map(wrap).transpose()?.map(handles::register));
        queue.get_or_try_init(import).map(Option::as_ref)
    }
}

pub fn wait(args: ur::urEventWait) -> Result<()> {
    // The caller may free what the other commands use, so a failure doesn't end the wait.
    for handle in required(args.phEventWaitList, "phEventWaitList")?.iter(args.numEvents as usize) {
        hal::defer(find::<Event>(handle).and_then(|event| event.hal.wait()));
    }
    Ok(())
}

pub fn get_info(args: ur::urEventGetInfo) -> Result<()> {
    let event = find::<Event>(args.hEvent)?;
    let info = match (args.propName, &event.source) {
        (ur::UR_EVENT_INFO_COMMAND_QUEUE, _) => {
            Info::of(event.queue()?.map_or(Handle::NULL, |it| it.handle()))
        }
        (ur::UR_EVENT_INFO_CONTEXT, Source::Submitted { queue, .. }) => Info::of(queue.context.handle()),
        (ur::UR_EVENT_INFO_CONTEXT, Source::Imported { context, .. }) => Info::of(context.handle()),
        (ur::UR_EVENT_INFO_COMMAND_TYPE, Source::Submitted { command, .. }) => Info::of(*command),
        (ur::UR_EVENT_INFO_COMMAND_TYPE, Source::Imported { .. }) => {
            Info::of(ur::UR_COMMAND_ENQUEUE_NATIVE_EXP)
        }
        (ur::UR_EVENT_INFO_REFERENCE_COUNT, _) => Info::of(event.count()),
        (ur::UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, _) => Info::of(match event.hal.state()? {
            EventState::Submitted => ur::UR_EVENT_STATUS_SUBMITTED,
            EventState::Running => ur::UR_EVENT_STATUS_RUNNING,
            EventState::Complete => ur::UR_EVENT_STATUS_COMPLETE,
            EventState::Failed => ur::UR_EVENT_STATUS_ERROR,
        }),
        (query, _) => return Err(Error::unknown_query(query)),
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn get_profiling_info(args: ur::urEventGetProfilingInfo) -> Result<()> {
    if args.propName > ur::UR_PROFILING_INFO_COMMAND_COMPLETE {
        return Err(Error::unknown_query(args.propName));
    }
    let event = find::<Event>(args.hEvent)?;
    let first = event.first.as_ref().filter(|_| args.propName <= ur::UR_PROFILING_INFO_COMMAND_START);
    let time = first.unwrap_or(&event.hal).profile(args.propName)?;
    answer(&Info::of(time), args.propSize, args.pPropValue, args.pPropSizeRet)
}

/// The callback runs when the command has ended, whichever state it asked for: the end is past them all.
pub fn set_callback(args: ur::urEventSetCallback) -> Result<()> {
    type Notify = unsafe extern "C" fn(Handle, ur::ur_execution_info_t, Ptr<c_void>);
    let event = find::<Event>(args.hEvent)?;
    // SAFETY: UR requires null or a `ur_event_callback_t`.
    let notify = unsafe { std::mem::transmute::<usize, Option<Notify>>(args.pfnNotify.0) };
    let notify =
        notify.ok_or_else(|| Error::new(ur::UR_RESULT_ERROR_INVALID_NULL_POINTER, "pfnNotify is null"))?;
    let callback = |event: Arc<Event>| {
        move || {
            // SAFETY: these are the arguments that the program asked for, and the event is alive.
            unsafe { notify(args.hEvent, args.execStatus, args.pUserData) };
            drop(event);
            // Dropping the event may release it, and no UR call on this thread could report a failure of that.
            hal::take_deferred().into_iter().for_each(message::say);
        }
    };
    match event.hal.on_end(Box::new(callback(event.clone()))) {
        Err(error) if error.is_unsupported() => {}
        result => return result,
    }
    let run = callback(event.clone());
    let waiter = std::thread::Builder::new().name("offtrace-event".into()).spawn(move || {
        hal::defer(event.hal.wait());
        drop(event);
        run();
    });
    waiter.map(drop).map_err(|error| {
        Error::explained(ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, format!("cannot start a thread: {error}"))
    })
}

pub fn get_native(args: ur::urEventGetNativeHandle) -> Result<()> {
    required(args.phNativeEvent, "phNativeEvent")?.write(find::<Event>(args.hEvent)?.hal.native()?);
    Ok(())
}

pub fn import(args: ur::urEventCreateWithNativeHandle) -> Result<()> {
    let (out, context) = (required(args.phEvent, "phEvent")?, find::<Context>(args.hContext)?);
    // SAFETY: UR requires a live native event of this context.
    let hal = unsafe { context.hal.import_event(args.hNativeEvent, ownership(args.pProperties)) }?;
    publish(
        out,
        Event {
            id: Id::new(),
            hal,
            first: None,
            source: Source::Imported { queue: OnceCell::new(), context },
        },
    )
}
