//! Who releases an imported handle, as the OpenCL driver's own reference counts show.

use crate::context_on;
use offtrace_api::cl;
use offtrace_runtime::conformance::Code;
use offtrace_runtime::{Backend, Context, Ownership, QueueOptions};

/// Imports `native` in both modes. `kind` is the noun in its OpenCL functions' names.
fn check<T>(kind: &str, query: u32, native: usize, import: impl Fn(usize, Ownership) -> T) {
    type Retain = extern "C" fn(usize) -> i32;
    type GetInfo = extern "C" fn(usize, u32, usize, &mut u32, usize) -> i32;
    // SAFETY: these are the functions' signatures, and the runtime keeps the library loaded.
    let (retain, get_info) = unsafe {
        let library = libloading::Library::new("libOpenCL.so.1").unwrap();
        let retain = *library.get::<Retain>(format!("clRetain{kind}").as_bytes()).unwrap();
        (retain, *library.get::<GetInfo>(format!("clGet{kind}Info").as_bytes()).unwrap())
    };
    let count = || {
        let mut count = 0;
        assert_eq!(get_info(native, query, 4, &mut count, 0), 0);
        count
    };
    let before = count();
    drop(import(native, Ownership::Borrowed));
    assert_eq!(count(), before, "a borrowed {kind} is not released");
    assert_eq!(retain(native), 0);
    let owner = import(native, Ownership::Owned);
    assert_eq!(count(), before + 1, "an owned {kind} is not retained again");
    drop(owner);
    assert_eq!(count(), before, "an owned {kind} is released once");
}

#[test]
fn an_owned_handle_is_released_once_and_a_borrowed_one_never() {
    let context = context_on(Backend::OpenCl);
    let (queue, buffer) = (context.queue(QueueOptions::default()).unwrap(), context.buffer::<u8>(8).unwrap());
    // SAFETY: no kernel runs, and each handle is of an object that outlives its imports.
    unsafe {
        let program = context.program(Code::OPENCL_C, "").unwrap();
        let kernel = program.kernel("axpy").unwrap();
        check("Context", cl::CL_CONTEXT_REFERENCE_COUNT, context.native().unwrap(), |native, mode| {
            Context::import(context.device(), native, mode).unwrap()
        });
        check("CommandQueue", cl::CL_QUEUE_REFERENCE_COUNT, queue.native().unwrap(), |native, mode| {
            context.import_queue(native, mode).unwrap()
        });
        check("MemObject", cl::CL_MEM_REFERENCE_COUNT, buffer.native().unwrap(), |native, mode| {
            context.import_buffer::<u8>(native, mode).unwrap()
        });
        check("Program", cl::CL_PROGRAM_REFERENCE_COUNT, program.native().unwrap(), |native, mode| {
            context.import_program(native, mode).unwrap()
        });
        check("Kernel", cl::CL_KERNEL_REFERENCE_COUNT, kernel.native().unwrap(), |native, mode| {
            program.import_kernel(native, mode).unwrap()
        });
        // A user event, since the driver's own threads hold a command's for a while.
        let library = libloading::Library::new("libOpenCL.so.1").unwrap();
        let create = library.get::<extern "C" fn(usize, usize) -> usize>(b"clCreateUserEvent").unwrap();
        check("Event", cl::CL_EVENT_REFERENCE_COUNT, create(context.native().unwrap(), 0), |native, mode| {
            context.import_event(native, mode).unwrap()
        });
    }
}

#[test]
fn a_handle_of_another_context_is_refused_and_stays_the_callers() {
    let (ours, theirs) = (context_on(Backend::OpenCl), context_on(Backend::OpenCl));
    let buffer = theirs.buffer_from(&[5u8]).unwrap();
    // SAFETY: the import fails, so it takes nothing over.
    let error =
        unsafe { ours.import_buffer::<u8>(buffer.native().unwrap(), Ownership::Owned) }.err().unwrap();
    assert!(error.to_string().ends_with("belongs to another context"), "{error}");
    assert_eq!(theirs.queue(QueueOptions::default()).unwrap().read(&buffer, &[]).unwrap(), [5]);
}
