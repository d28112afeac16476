//! Queries that return a handle, or that show a command to have finished.

use super::State;
use super::check::{Rules, Step};
use crate::model::{Cx, Wait};
use offtrace_api::{Handle, Ptr, cl};
use std::ffi::c_void;

pub fn register(rules: &mut Rules) {
    rules.on(|cx, args: cl::clGetDeviceInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetCommandQueueInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetMemObjectInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetImageInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetSamplerInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetProgramInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetKernelInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetEventInfo| lend(cx, args.param_name, args.param_value));
    rules.on(|cx, args: cl::clGetContextInfo| {
        if args.param_name == cl::CL_CONTEXT_DEVICES && cx.succeeds() {
            let count =
                args.param_value_size_ret.read().unwrap_or(args.param_value_size).min(args.param_value_size);
            args.param_value
                .cast()
                .iter(count / size_of::<Handle>())
                .for_each(|device| note_lent(cx, device));
        }
        Ok(())
    });
    // A command has its times only once it is complete.
    rules.on(|cx, args: cl::clGetEventProfilingInfo| {
        if matches!(args.param_name, cl::CL_PROFILING_COMMAND_END | cl::CL_PROFILING_COMMAND_COMPLETE) {
            cx.poll(Wait::Events(&[args.event]), |outcome| outcome.is_success());
        }
        Ok(())
    });
}

#[inline]
fn lend(cx: &Cx, name: u32, value: Ptr<c_void>) -> Step {
    let is_handle = matches!(
        name,
        cl::CL_DEVICE_PARENT_DEVICE
            | cl::CL_QUEUE_CONTEXT
            | cl::CL_QUEUE_DEVICE
            | cl::CL_QUEUE_DEVICE_DEFAULT
            | cl::CL_MEM_CONTEXT
            | cl::CL_MEM_ASSOCIATED_MEMOBJECT
            | cl::CL_IMAGE_BUFFER
            | cl::CL_SAMPLER_CONTEXT
            | cl::CL_PROGRAM_CONTEXT
            | cl::CL_KERNEL_CONTEXT
            | cl::CL_KERNEL_PROGRAM
            | cl::CL_EVENT_CONTEXT
            | cl::CL_EVENT_COMMAND_QUEUE
    );
    if is_handle && cx.succeeds() {
        value.cast().iter(1).for_each(|handle| note_lent(cx, handle));
    }
    Ok(())
}

fn note_lent(cx: &Cx, handle: Handle) {
    if cx.find(handle).is_some() {
        cx.state::<State>().lent.lock().insert(handle);
    } else {
        cx.forget(handle);
    }
}
