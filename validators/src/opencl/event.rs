//! Events: waiting for them, asking about them, user events and callbacks.

use super::check::*;
use super::classes::{CONTEXT, EVENT};
use super::context::Context;
use super::failure::event_fault;
use crate::model::{Cx, Fault, New, Wait};
use offtrace_api::{Handle, cl};
use offtrace_core::Rule;
use offtrace_core::finding::Origin;
use offtrace_core::query::opencl::{Subject, relay_event_callback};
use smallvec::SmallVec;
use std::sync::OnceLock;

/// What marks a user event: the call that set its status.
#[derive(Default)]
pub struct UserEvent(OnceLock<Origin>);

pub fn register(rules: &mut Rules) {
    rules.on(wait);
    rules.on(poll);
    rules.on(|cx, args: cl::clCreateUserEvent| {
        let context = lookup(cx, args.context, &CONTEXT)?;
        if cx.succeeds() {
            let new =
                New::new(&EVENT, cx.forward().handle()).context(context.as_ref()).holds(context.as_ref());
            cx.create_user_event(new.data(UserEvent::default()));
        }
        Ok(())
    });
    rules.on(set_status);
    rules.on(set_callback);
}

fn wait(cx: &Cx, args: cl::clWaitForEvents) -> Step {
    required_list("num_events", args.num_events, "event_list", args.event_list)?;
    let handles: SmallVec<[Handle; 4]> = args.event_list.iter(args.num_events as usize).collect();
    let mut first = None;
    for (index, &handle) in handles.iter().enumerate() {
        if handle.is_null() {
            return Err(invalid(
                format!("event_list[{index}] is null"),
                "list only events that a call has returned",
            ));
        }
        let event = lookup(cx, handle, &EVENT)?;
        cx.same_context(first.as_ref(), event.as_ref());
        first = first.or(event);
    }
    if cx.wait(Wait::Events(&handles)).status == cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
        // What has ended, well or not, touches no memory again.
        let status =
            |event| driver(cx).value::<i32>(Subject::Event(event), cl::CL_EVENT_COMMAND_EXECUTION_STATUS);
        for &event in
            handles.iter().filter(|&&event| status(event).is_ok_and(|status| status <= cl::CL_COMPLETE))
        {
            cx.observe(Wait::Events(&[event]));
        }
    }
    Ok(())
}

fn poll(cx: &Cx, args: cl::clGetEventInfo) -> Step {
    if args.param_name != cl::CL_EVENT_COMMAND_EXECUTION_STATUS {
        return Ok(());
    }
    let status = || args.param_value.cast::<i32>().read().unwrap_or(cl::CL_QUEUED);
    let outcome =
        cx.poll(Wait::Events(&[args.event]), |outcome| outcome.is_success() && status() <= cl::CL_COMPLETE);
    if let Some(event) = (outcome.is_success() && status() < 0).then(|| cx.find(args.event)).flatten() {
        cx.report(event_fault(&event, status()));
    }
    Ok(())
}

fn set_status(cx: &Cx, args: cl::clSetUserEventStatus) -> Step {
    let event = lookup(cx, args.event, &EVENT)?;
    if args.execution_status > cl::CL_COMPLETE {
        return Err(invalid(
            format!("execution_status is {}", args.execution_status),
            "pass CL_COMPLETE, or a negative error",
        ));
    }
    if let Some(event) = &event {
        let Some(UserEvent(set)) = event.data() else {
            return Err(invalid(
                format!("{event} is not a user event"),
                "only an event from clCreateUserEvent can be set",
            ));
        };
        if let Some(&earlier) = set.get() {
            let fault = Fault::error(Rule::InvalidArgument, format!("the status of {event} is already set"));
            return Err(fault
                .help("a user event can be set once: make a new one")
                .related("set", earlier)
                .into());
        }
    }
    if let Some(context) = Context::of(event.as_ref()).filter(|_| args.execution_status < 0) {
        *context.cancelled.lock() = Some(cx.origin());
    }
    if cx.set_user_event(event.as_ref()).is_success()
        && let Some(UserEvent(set)) = event.as_ref().and_then(|event| event.data())
    {
        set.get_or_init(|| cx.origin());
    }
    Ok(())
}

fn set_callback(cx: &Cx, args: cl::clSetEventCallback) -> Step {
    let event = lookup(cx, args.event, &EVENT)?;
    required_callback(args.pfn_notify)?;
    // The callback is given the event, even after the program's last release.
    event.inspect(|event| event.linger());
    match args.command_exec_callback_type {
        cl::CL_COMPLETE => {
            let completion = cx.completion(Wait::Events(&[args.event]));
            let observe = move |_| {
                completion.observe();
                completion
            };
            relay_event_callback(cx.forwarded_args().unwrap_or(args), observe, |args| cx.forward_with(args));
        }
        cl::CL_SUBMITTED | cl::CL_RUNNING => cx.unseen_callback(Wait::Events(&[])),
        other => {
            let help = "pass CL_SUBMITTED, CL_RUNNING or CL_COMPLETE";
            return Err(invalid(format!("command_exec_callback_type is {other}"), help));
        }
    }
    Ok(())
}
