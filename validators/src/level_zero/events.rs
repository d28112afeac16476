//! Events and fences. Each is a flag that a command or the host sets, and that stays set until it is reset.

use super::{CONTEXT, class, context, create, is_blind};
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Fault, Obj, Object, Point, Wait};
use offtrace_api::Handle;
use offtrace_api::ze::{self, id};
use offtrace_core::finding::Origin;
use offtrace_core::{Outcome, Rule};
use parking_lot::{Mutex, MutexGuard};

/// A command that uses an event or a list.
#[derive(Clone)]
pub struct Use {
    pub point: Point,
    pub what: &'static str,
    pub origin: Origin,
}

static POOL: Class = class("event pool", "ze_event_pool_handle_t", "zeEventPoolDestroy");
pub static EVENT: Class = class("event", "ze_event_handle_t", "zeEventDestroy");
pub static FENCE: Class = class("fence", "ze_fence_handle_t", "zeFenceDestroy");

/// What the object of an event or a fence carries.
#[derive(Default)]
pub struct Flag {
    /// Whether a signal was submitted since the last reset, and nothing that we can't see holds it back.
    pub is_armed: bool,
    /// Whether a command waits for a signal that had not been submitted before it.
    pub has_early_waiter: bool,
    /// The last command that signals the flag.
    pub signal: Option<Use>,
    /// The last command that waits for it.
    pub waiter: Option<Use>,
}

/// What a pool's object carries.
struct Pool {
    /// Whether another process shares its events.
    is_shared: bool,
}

pub fn flag(object: &Object) -> Option<MutexGuard<'_, Flag>> {
    object.data::<Mutex<Flag>>().map(Mutex::lock)
}

pub fn register(table: &mut Table) {
    table.on(|cx, args: ze::zeEventPoolCreate| {
        let is_shared = args.desc.read().is_some_and(|pool| pool.flags & ze::ZE_EVENT_POOL_FLAG_IPC != 0);
        create(cx, &POOL, context(cx)?.as_ref(), |new| new.data(Pool { is_shared })).map(drop)
    });
    table.on_function(id::zeEventPoolOpenIpcHandle, |cx| {
        create(cx, &POOL, context(cx)?.as_ref(), |new| new.data(Pool { is_shared: true })).map(drop)
    });
    table.on(|cx, args: ze::zeEventCreate| {
        let pool = cx.get(args.hEventPool, &POOL)?;
        let is_shared = pool.as_ref().and_then(|pool| pool.data::<Pool>()).is_none_or(|pool| pool.is_shared);
        create_flag(cx, &EVENT, pool.as_ref().and_then(|pool| pool.context.as_ref()), is_shared)
    });
    // Such an event may also stand for a word of memory.
    table.on_functions(&[id::zeEventCounterBasedCreate, id::zeEventCounterBasedOpenIpcHandle], |cx| {
        create_flag(cx, &EVENT, cx.get(Handle(cx.call.words()[0] as usize), &CONTEXT)?.as_ref(), true)
    });
    table.on(|cx, args: ze::zeFenceCreate| {
        create_flag(
            cx,
            &FENCE,
            cx.find(args.hCommandQueue).and_then(|queue| queue.context.clone()).as_ref(),
            false,
        )
    });
    table.on(|cx, args: ze::zeEventHostSignal| {
        if let Some(event) = cx.get(args.hEvent, &EVENT)?.filter(|_| cx.succeeds()) {
            cx.record(&event, Point::default());
            flag(&event)
                .into_iter()
                .for_each(|mut flag| (flag.is_armed, flag.has_early_waiter) = (true, false));
        }
        Ok(())
    });
    table.on(|cx, args: ze::zeEventHostSynchronize| wait(cx, args.hEvent, args.timeout));
    table.on(|cx, args: ze::zeFenceHostSynchronize| wait(cx, args.hFence, args.timeout));
    table.on_functions(&[id::zeEventQueryStatus, id::zeFenceQueryStatus], |cx| wait(cx, subject(cx), 0));
    // An event has times only once it is signalled.
    let times =
        [id::zeEventQueryKernelTimestamp, id::zeEventQueryTimestampsExp, id::zeEventQueryKernelTimestampsExt];
    table.on_functions(&times, |cx| wait(cx, subject(cx), 0));
    table.on_functions(&[id::zeEventHostReset, id::zeFenceReset], |cx| {
        let Some(object) = cx.find(subject(cx)) else { return Ok(()) };
        check_unused(cx, &object, "resets");
        if cx.succeeds() {
            cx.record(&object, Point::default());
            flag(&object).into_iter().for_each(|mut flag| {
                *flag = Flag { has_early_waiter: flag.has_early_waiter, ..Flag::default() }
            });
        }
        Ok(())
    });
    table.on_functions(&[id::zeEventDestroy, id::zeFenceDestroy], |cx| {
        cx.find(subject(cx)).iter().for_each(|object| check_unused(cx, object, "destroys"));
        Ok(())
    });
    [&POOL, &EVENT, &FENCE].into_iter().for_each(|class| table.counted_class(class));
}

fn subject(cx: &Cx) -> Handle {
    Handle(cx.call.subject().unwrap_or(0) as usize)
}

/// An event that others can signal gets no [`Flag`], and so never counts as armed.
fn create_flag(cx: &Cx, class: &'static Class, context: Option<&Obj>, is_shared: bool) -> Checked {
    let made = create(cx, class, context, |new| match new.event(Point::default()) {
        new if is_shared => new,
        new => new.data(Mutex::new(Flag::default())),
    })?;
    made.iter().filter(|_| is_shared).for_each(|event| cx.expose(event));
    Ok(())
}

/// Forwards a call that succeeds once `handle` is signalled, and waits for that for up to `timeout`.
fn wait(cx: &Cx, handle: Handle, timeout: u64) -> Checked {
    let object = cx.find(handle);
    let is_armed = object.as_deref().and_then(flag).is_some_and(|flag| flag.is_armed);
    // Another thread may submit the signal meanwhile.
    object.iter().filter(|_| !is_armed && timeout > 0).for_each(|object| cx.expose(object));
    if until(cx, Wait::Events(&[handle]), timeout).is_success() && !is_armed {
        cx.assume_idle();
    }
    Ok(())
}

/// Forwards a call that waits for `wait`. With a time limit it is only a query, and can't hang.
pub fn until(cx: &Cx, wait: Wait, timeout: u64) -> Outcome {
    if timeout == u64::MAX { cx.wait(wait) } else { cx.poll(wait, Outcome::is_success) }
}

/// Reports a command that may still signal `object`, or wait for it, as the call does `verb` to it.
fn check_unused(cx: &Cx, object: &Obj, verb: &str) {
    let Some(uses) =
        flag(object).map(|flag| [(flag.signal.clone(), "signal"), (flag.waiter.clone(), "wait for")])
    else {
        return;
    };
    let pending =
        uses.into_iter().find_map(|(used, how)| Some((used.filter(|it| cx.is_in_flight(&it.point))?, how)));
    if let Some((used, how)) = pending.filter(|_| !is_blind(cx)) {
        let message = format!("{verb} {object} while the {} may still {how} it", used.what);
        let fault = Fault::warning(Rule::FreedWhileInUse, message).help("wait for that command first");
        cx.report(fault.related(format!("the {} was not seen to finish", used.what), used.origin));
    }
}
