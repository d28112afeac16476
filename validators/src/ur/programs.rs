//! Programs: where they come from, and `build-failed`.

use super::arguments::invalid;
use super::objects::{CONTEXT, PROGRAM, create_plain, in_context};
use super::{driver, failures, made};
use crate::kernel_summary::Kernels;
use crate::layer::Table;
use crate::model::{Checked, Cx, Fault, Group, Obj};
use crate::spirv;
use offtrace_api::{Api, FunctionId, Handle, ur};
use offtrace_api_ur::query::Subject;
use offtrace_core::query::host::handles;
use offtrace_core::{Native, Rule};
use std::sync::Arc;

/// The functions that compile and link in one.
const BUILDS: &[FunctionId] =
    &[ur::id::urProgramBuild, ur::id::urProgramBuildExp, ur::id::v2025_urProgramBuildExp];

/// What each module of a program says about its kernels.
pub struct Program(pub Vec<Arc<Kernels>>);

pub fn register(table: &mut Table) {
    use ur::id::*;
    table.on(create_with_il);
    table.on(create_with_binary);
    table.on(|cx, args: ur::urProgramCreateWithNativeHandle| {
        create_plain(cx, &PROGRAM, args.hContext, args.phProgram)
    });
    table.on_functions(BUILDS, build);
    table.on_functions(&[urProgramCompile, urProgramCompileExp, v2025_urProgramCompileExp], build);
    for function in [urProgramLink, urProgramLinkExp, v2025_urProgramLinkExp] {
        table.on_function(function, link);
    }
}

fn create_with_il(cx: &Cx, args: ur::urProgramCreateWithIL) -> Checked {
    let context = cx.get(args.hContext, &CONTEXT)?;
    if args.length == 0 {
        invalid(cx, "is given a module of 0 bytes", "check that the module was read");
    }
    if let Some(program) = made(cx, args.phProgram) {
        let words = args.pIL.cast::<u32>().iter(args.length / size_of::<u32>());
        let kernels = cx.checks(Group::Order).then(|| Arc::new(spirv::kernels(words)));
        cx.create(
            in_context(&PROGRAM, program, context.as_ref()).data(Program(kernels.into_iter().collect())),
        );
    }
    Ok(())
}

fn create_with_binary(cx: &Cx, args: ur::urProgramCreateWithBinary) -> Checked {
    let context = cx.get(args.hContext, &CONTEXT)?;
    if let Some(program) = made(cx, args.phProgram) {
        let first = args.ppBinaries.read().zip(args.pLengths.read()).filter(|_| cx.checks(Group::Order));
        let kernels =
            first.map(|(binary, length)| Arc::new(super::ptx::kernels(binary.address() as u64, length)));
        cx.create(
            in_context(&PROGRAM, program, context.as_ref()).data(Program(kernels.into_iter().collect())),
        );
    }
    Ok(())
}

/// The position of a parameter that the call's function has.
fn position(cx: &Cx, name: &str) -> usize {
    cx.call.function().info().position(name).unwrap_or(0)
}

fn build(cx: &Cx) -> Checked {
    let handle = Handle(cx.call.words()[position(cx, "hProgram")] as usize);
    let program = cx.get(handle, &PROGRAM)?;
    if !cx.succeeds() {
        report_failure(cx, Some(handle), program.as_ref());
    } else if BUILDS.contains(&cx.call.function()) {
        cx.got_past_builds();
    }
    Ok(())
}

fn link(cx: &Cx) -> Checked {
    let words = cx.call.words();
    let context = cx.get(Handle(words[0] as usize), &CONTEXT)?;
    let mut kernels = Vec::new();
    for input in handles(cx.call, position(cx, "phPrograms")).iter(words[position(cx, "count")] as usize) {
        let input = cx.get(input, &PROGRAM)?;
        cx.same_context(super::objects::sole(context.as_ref()), input.as_ref());
        kernels.extend(
            input
                .as_ref()
                .and_then(|input| input.data::<Program>())
                .into_iter()
                .flat_map(|input| input.0.clone()),
        );
    }
    let place = handles(cx.call, position(cx, "phProgram"));
    let before = place.read();
    if let Some(program) = made(cx, place) {
        cx.create(in_context(&PROGRAM, program, context.as_ref()).data(Program(kernels)));
        cx.got_past_builds();
    } else if !cx.succeeds() {
        // A failed link may leave a program, just for its log.
        let left = place.read().filter(|program| !program.is_null() && Some(*program) != before);
        left.inspect(|&program| cx.forget(program));
        report_failure(cx, left, None);
    }
    Ok(())
}

fn report_failure(cx: &Cx, handle: Option<Handle>, program: Option<&Obj>) {
    let status = cx.forward().status;
    // SYCL tries the newer build functions first, and falls back if the adapter lacks them.
    if failures::is_unsupported(status) || !cx.checks(Group::Errors) {
        return;
    }
    let log = handle.map(|handle| log(cx, handle)).unwrap_or_default();
    let what = program.map_or("the program".into(), |program| program.to_string());
    let mut fault =
        Fault::error(Rule::BuildFailed, format!("fails to build {what}: {}", status.name(Api::Ur)))
            .help("read the compiler's log")
            .native(Native { message: log, ..Native::of(cx.call, status) });
    if let Some(program) = program {
        fault = fault.related("made", program.origin);
    }
    if failures::is_of_compiler(status) { cx.build_failed(program, fault) } else { cx.report(fault) }
}

fn log(cx: &Cx, program: Handle) -> String {
    let ur = driver(cx);
    let devices = ur.list(Subject::Program(program), ur::UR_PROGRAM_INFO_DEVICES).unwrap_or_default();
    let log = |device| ur.text(Subject::Build(program, device), ur::UR_PROGRAM_BUILD_INFO_LOG).ok();
    let mut logs: Vec<String> = devices.into_iter().filter_map(log).collect();
    logs.dedup();
    logs.join("\n").trim().into()
}
