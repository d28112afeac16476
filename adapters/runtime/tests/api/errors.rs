//! Failures on the mock adapter, as the Rust API and a UR caller get them.

#![allow(non_snake_case, reason = "UR's parameter names")]

use crate::device_of;
use offtrace_api::{Handle, Plain, Ptr, Status, ur};
use offtrace_mock::{Faults, Mock, Operation, native_failure};
use offtrace_runtime::selection::Filters;
use offtrace_runtime::{Arg, Context, Grid, Kernels, QueueOptions, Runtime, UsmKind};
use std::ffi::c_char;
use std::sync::Arc;

fn mock_context() -> (Context, Arc<Faults>) {
    let mock = Mock::default();
    let faults = mock.faults();
    (Context::new(&device_of(Box::new(mock))).unwrap(), faults)
}

fn ptr<T, U>(value: *const T) -> Ptr<U> {
    // SAFETY: each use is of a local that outlives its call.
    unsafe { Ptr::new(value.cast()) }
}

/// Makes a call as a C program does.
fn call<A: offtrace_api::Args<Returns = Status>>(args: A) -> Status {
    // SAFETY: the tests give valid arguments.
    unsafe { offtrace_runtime::ur::driver(&[]).call(args) }.unwrap()
}

/// The status, message and native code of `urAdapterGetLastError`.
fn last_error() -> (Status, String, i32) {
    let (mut adapter, mut message, mut code) = (Handle::NULL, Ptr::<c_char>::NULL, 0i32);
    call(ur::urAdapterGet { NumEntries: 1, phAdapters: ptr(&raw mut adapter), pNumAdapters: Ptr::NULL });
    let status = call(ur::urAdapterGetLastError {
        hAdapter: adapter,
        ppMessage: ptr(&raw mut message),
        pError: ptr(&raw mut code),
    });
    // SAFETY: the message is a C string until the next failure on this thread.
    (status, unsafe { message.trusted() }.text().unwrap(), code)
}

#[test]
fn a_rust_error_keeps_the_native_function_code_name_and_message() {
    let (context, faults) = mock_context();
    faults
        .fail(Operation::Allocate, native_failure(ur::UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "cuMemAlloc", 2));
    let error = context.allocate::<u8>(UsmKind::Device, 8).err().unwrap();
    assert_eq!(error.status(), ur::UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_eq!(error.native().map(|native| (native.function, native.code)), Some(("cuMemAlloc", 2)));
    assert_eq!(
        error.to_string(),
        "cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY (2): the mock was told to fail"
    );
    assert!(context.allocate::<u8>(UsmKind::Device, 8).is_ok());
}

#[test]
fn a_ur_caller_gets_adapter_specific_then_the_nearest_status_on_its_own_thread_only() {
    let (context, faults) = mock_context();
    let queue = context.queue(QueueOptions::default()).unwrap();
    faults.fail(Operation::Finish, native_failure(ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, "clFinish", -5));
    assert_eq!(call(ur::urQueueFinish { hQueue: queue.handle() }), ur::UR_RESULT_ERROR_ADAPTER_SPECIFIC);
    assert_eq!(std::thread::spawn(last_error).join().unwrap(), (Status::SUCCESS, String::new(), 0));
    let (status, message, code) = last_error();
    assert_eq!((status, code), (ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, -5));
    assert!(message.starts_with("clFinish failed with CL_OUT_OF_RESOURCES"), "{message}");
}

#[test]
fn a_launch_returns_directly_only_what_the_specification_names_for_it() {
    let (context, faults) = mock_context();
    let queue = context.queue(QueueOptions::default()).unwrap();
    let kernel = context.host_program(Kernels::new().with("idle", |_| {})).unwrap().kernel("idle").unwrap();
    let launch = |nearest| {
        faults.fail(Operation::Submit, native_failure(nearest, "clEnqueueNDRangeKernel", -54));
        call(ur::urEnqueueKernelLaunch {
            hQueue: queue.handle(),
            hKernel: kernel.handle(),
            workDim: 1,
            pGlobalWorkOffset: Ptr::NULL,
            pGlobalWorkSize: ptr(&1usize),
            pLocalWorkSize: Ptr::NULL,
            numPropsInLaunchPropList: 0,
            launchPropList: Ptr::NULL,
            numEventsInWaitList: 0,
            phEventWaitList: Ptr::NULL,
            phEvent: Ptr::NULL,
        })
    };
    assert_eq!(
        launch(ur::UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE),
        ur::UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE
    );
    assert_eq!(launch(ur::UR_RESULT_ERROR_INVALID_EVENT), ur::UR_RESULT_ERROR_INVALID_EVENT);
    assert_eq!(last_error().2, -54);
    for vague in [
        ur::UR_RESULT_ERROR_INVALID_WORK_ITEM_SIZE,
        ur::UR_RESULT_ERROR_OUT_OF_RESOURCES,
        ur::UR_RESULT_ERROR_DEVICE_LOST,
    ] {
        assert_eq!(launch(vague), ur::UR_RESULT_ERROR_ADAPTER_SPECIFIC);
    }
}

#[test]
fn an_unread_native_error_outlasts_releases_but_no_other_call() {
    let (context, faults) = mock_context();
    let queue = context.queue(QueueOptions::default()).unwrap();
    let code_after = |next: &dyn Fn(Handle) -> Status| {
        assert_eq!(call(ur::urQueueRetain { hQueue: queue.handle() }), Status::SUCCESS);
        faults.fail(Operation::Finish, native_failure(ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, "clFinish", -5));
        call(ur::urQueueFinish { hQueue: queue.handle() });
        assert_eq!(next(queue.handle()), Status::SUCCESS);
        last_error().2
    };
    assert_eq!(code_after(&|hQueue| call(ur::urQueueRelease { hQueue })), -5);
    assert_eq!(code_after(&|hQueue| call(ur::urQueueFlush { hQueue })), 0);
}

#[test]
fn a_failure_in_a_drop_is_the_failure_of_the_release() {
    let (context, faults) = mock_context();
    let (hContext, hDevice, mut queue) = (context.handle(), context.device().handle(), Handle::NULL);
    call(ur::urQueueCreate { hContext, hDevice, pProperties: Ptr::NULL, phQueue: ptr(&raw mut queue) });
    faults.fail(
        Operation::ReleaseQueue,
        native_failure(ur::UR_RESULT_ERROR_INVALID_QUEUE, "clReleaseCommandQueue", -36),
    );
    assert_eq!(call(ur::urQueueRelease { hQueue: queue }), ur::UR_RESULT_ERROR_INVALID_QUEUE);
    assert_eq!(last_error().2, -36);
}

#[test]
fn a_context_frees_the_allocations_that_are_left() {
    let (context, faults) = mock_context();
    let (hContext, mut base) = (context.handle(), 0usize);
    call(ur::urUSMHostAlloc {
        hContext,
        pUSMDesc: Ptr::NULL,
        pool: Handle::NULL,
        size: 8,
        ppMem: ptr(&raw mut base),
    });
    assert_eq!(faults.count(Operation::Free), 0);
    drop(context);
    assert_eq!(faults.count(Operation::Free), 1);
}

#[test]
fn a_sub_group_size_that_the_device_lacks_fails_the_launch_with_both_sizes() {
    let (context, _) = mock_context();
    let queue = context.queue(QueueOptions::default()).unwrap();
    let launch = |options: &std::ffi::CStr| {
        let program = context.host_program(Kernels::new().with("shuffle", |_| {})).unwrap();
        call(ur::urProgramBuild {
            hContext: context.handle(),
            hProgram: program.handle(),
            pOptions: ptr(options.as_ptr()),
        });
        queue.launch(&program.kernel("shuffle").unwrap(), Grid::new([32]), &[Arg::value(&u32::zeroed())], &[])
    };
    launch(c"-sub-group-size=16").unwrap().wait().unwrap();
    let error = launch(c"-sub-group-size=8").err().unwrap();
    assert_eq!(error.to_string(), "kernel shuffle requires sub-group size 8, and Mock GPU has [16, 32]");
}

#[test]
fn a_driver_starts_once_at_first_need_whichever_threads_ask() {
    let mock = Mock::default();
    let faults = mock.faults();
    let runtime = Runtime::with_adapters(vec![Box::new(mock)], Filters::default()).unwrap();
    assert_eq!(faults.count(Operation::Start), 0);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(runtime.devices().unwrap().len(), 1));
        }
    });
    assert_eq!(faults.count(Operation::Start), 1);
}
