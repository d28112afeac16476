//! Checks that mistakes get the right status and a message that names the cause.

use super::suite::{Checked, Failure, Suite, expect};
use crate::api::call::{call, out};
use crate::{Arg, Grid, UsmKind};
use offtrace_api::{Handle, Ptr, Status, ur};
use offtrace_hal::{Backend, Error};

fn failure<T>(what: &str, result: crate::Result<T>) -> Checked<Error> {
    result.err().ok_or_else(|| Failure::Wrong(format!("{what} succeeded")))
}

pub fn expect_status<T>(what: &str, result: crate::Result<T>, wanted: Status) -> Checked {
    expect(what, failure(what, result)?.status(), wanted)
}

fn expect_words(error: &Error, words: &[&str]) -> Checked {
    let text = error.to_string();
    expect(&format!("whether `{text}` has {words:?}"), words.iter().all(|word| text.contains(word)), true)
}

pub fn handles(suite: &Suite) -> Checked {
    // SAFETY: the runtime checks a handle before it follows it.
    let finish = |hQueue| unsafe { call!(urQueueFinish { hQueue }) };
    expect_status("a null queue", finish(Handle::NULL), ur::UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
    expect_status("a foreign queue", finish(Handle(0x1230)), ur::UR_RESULT_ERROR_INVALID_QUEUE)?;
    expect_status("a context as a queue", finish(suite.context.handle()), ur::UR_RESULT_ERROR_INVALID_QUEUE)?;
    let released = suite.context.queue(Default::default())?.handle();
    expect_status("a released queue", finish(released), ur::UR_RESULT_ERROR_INVALID_QUEUE)?;
    expect_status("an unknown kernel", suite.kernel("absent"), ur::UR_RESULT_ERROR_INVALID_KERNEL_NAME)
}

pub fn sizes(suite: &Suite) -> Checked {
    let (hDevice, propName, mut short) = (suite.device().handle(), ur::UR_DEVICE_INFO_GLOBAL_MEM_SIZE, 0u32);
    // SAFETY: the output has the size given.
    let asked = unsafe {
        call!(urDeviceGetInfo {
            hDevice,
            propName,
            propSize: 4,
            pPropValue: out(&mut short),
            pPropSizeRet: Ptr::NULL
        })
    };
    expect_status("a short buffer", asked, ur::UR_RESULT_ERROR_INVALID_SIZE)?;
    expect("the short buffer", short, 0)?;
    expect_status(
        "an empty allocation",
        suite.context.allocate::<u8>(UsmKind::Device, 0),
        ur::UR_RESULT_ERROR_INVALID_USM_SIZE,
    )?;
    failure("an allocation of an exabyte", suite.context.allocate::<u8>(UsmKind::Device, 1 << 60))?;
    let (kernel, out) = (suite.kernel("through_local")?, suite.context.buffer::<u32>(1 << 20)?);
    let launched = suite.queue.launch(
        &kernel,
        Grid::new([1 << 20]).in_groups_of([1 << 20]),
        &[Arg::memory(&out), Arg::local(4)],
        &[],
    );
    failure("a group of a million items", launched).map(drop)
}

pub fn source(suite: &Suite) -> Checked {
    let broken = format!("{}\nint broken = no_such_name;\n", suite.source()?);
    // SAFETY: no kernel of these programs is launched.
    let build = |code: &[u8]| unsafe { suite.context.program(code, "") };
    let error = failure("a broken source", build(broken.as_bytes()))?;
    expect("the status", error.status(), ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE)?;
    expect_words(&error, &["no_such_name"])?;
    if suite.device().backend() == Backend::Cuda {
        let ptx = b".version 7.0\n.target sm_52\n.address_size 64\n.entry broken() { syntax_error; }\n";
        expect_words(&failure("broken PTX", build(ptx))?, &["CUDA_ERROR_INVALID_PTX", "syntax_error"])?;
        expect_words(&failure("SPIR-V", build(&[3, 2, 0x23, 7, 0, 0, 1, 0]))?, &["SPIR-V"])?;
    }
    Ok(())
}

pub fn registers(suite: &Suite) -> Checked {
    let limit: u32 = suite.device().info(ur::UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP)?.to_value();
    // SAFETY: the kernel touches 160 elements.
    let kernel = unsafe { suite.context.program(include_str!("registers.cu"), "") }?.kernel("hungry")?;
    let data = suite.context.buffer_from(&[0f32; 160])?;
    let launched = suite.queue.launch(
        &kernel,
        Grid::new([1024]).in_groups_of([1024]),
        &[Arg::memory(&data), Arg::value(&1u32)],
        &[],
    );
    expect_words(&failure("a launch with too many registers", launched)?, &["registers", &limit.to_string()])
}
