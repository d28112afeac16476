//! Failures that no other rule explains: which of them are probes, the adapter's message, and
//! `device-fault`.

use super::{State, driver};
use crate::layer::Table;
use crate::model::{Cx, Fault};
use offtrace_api::{Api, FunctionId, Status, ur, ur::id};
use offtrace_core::apis::{self, Action};
use offtrace_core::{Native, Rule, Severity};

/// How many commands a `device-fault` names.
const MAX_SUSPECTS: usize = 4;

/// The queries that are no probes: a program that makes one needs the answer.
#[rustfmt::skip]
const EXPECTED_TO_WORK: &[FunctionId] = &[
    id::urPlatformGetNativeHandle, id::urDeviceGetNativeHandle, id::urContextGetNativeHandle,
    id::urMemGetNativeHandle, id::urSamplerGetNativeHandle, id::urProgramGetNativeHandle,
    id::urQueueGetNativeHandle, id::urEventGetNativeHandle, id::urKernelGetNativeHandle,
    id::urCommandBufferGetNativeHandleExp, id::urGraphGetNativeHandleExp,
    id::urGraphExecutableGraphGetNativeHandleExp, id::urBindlessImagesSupportsImportingHandleTypeExp,
    id::urGraphDumpContentsExp, id::urGraphIsEmptyExp, id::urKernelSuggestMaxCooperativeGroupCount,
    id::urMemoryExportExportMemoryHandleExp, id::urQueueIsGraphCaptureEnabledExp,
];

pub fn register(table: &mut Table) {
    table.failures(judge);
    table.on(|cx, args: ur::urAdapterGet| {
        if cx.succeeds() {
            let count = args.pNumAdapters.read().unwrap_or(args.NumEntries).min(args.NumEntries);
            let got = args.phAdapters.iter(count as usize).filter(|adapter| !adapter.is_null());
            got.for_each(|adapter| *cx.state::<State>().adapters.lock().entry(adapter).or_default() += 1);
        }
        Ok(())
    });
    table.on(|cx, args: ur::urAdapterRetain| {
        cx.state::<State>().adapters.lock().entry(args.hAdapter).and_modify(|references| *references += 1);
        Ok(())
    });
    table.on(|cx, args: ur::urAdapterRelease| {
        let mut known = cx.state::<State>().adapters.lock();
        known.entry(args.hAdapter).and_modify(|references| *references -= 1);
        known.retain(|_, references| *references > 0);
        Ok(())
    });
    for wait in [ur::id::urEventWait, ur::id::urQueueFinish] {
        table.on_function(wait, |cx| {
            let status = cx.forward().status;
            let faults = [
                ur::UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS,
                ur::UR_RESULT_ERROR_DEVICE_LOST,
                ur::UR_RESULT_ERROR_DEVICE_REQUIRES_RESET,
            ];
            if faults.contains(&status) && !cx.call.is_explained() {
                device_fault(cx, status);
            }
            Ok(())
        });
    }
}

/// Whether `status` only says that the adapter lacks a feature.
pub fn is_unsupported(status: Status) -> bool {
    [ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE, ur::UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION].contains(&status)
}

/// Whether `status` says that the compiler or the linker has rejected a program.
pub fn is_of_compiler(status: Status) -> bool {
    [ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, ur::UR_RESULT_ERROR_PROGRAM_LINK_FAILURE].contains(&status)
}

fn judge(cx: &Cx, status: Status) -> Option<Severity> {
    use ur::id::*;
    let function = cx.call.function();
    // `urAdapterGetLastError` returns the status of an earlier call.
    if function == urAdapterGetLastError {
        return None;
    }
    // SYCL makes this query before each command, even if the adapter lacks it.
    if function == urQueueIsGraphCaptureEnabledExp && is_unsupported(status) {
        return None;
    }
    if status == ur::UR_RESULT_ERROR_ADAPTER_SPECIFIC {
        keep_message(cx);
    }
    let action = apis::effect(function).action;
    // The function's handler has already reported the build, if only as a note.
    if action == Action::Builds && function != urProgramDynamicLinkExp && is_of_compiler(status) {
        return None;
    }
    let is_probe = (action.asks() && !EXPECTED_TO_WORK.contains(&function)) || function == urDevicePartition;
    let may_be_retried = match action {
        Action::Allocates => ![urMemImageCreate, urPhysicalMemCreate].contains(&function),
        _ => [urUSMHostAllocRegisterExp, urUSMHostAllocUnregisterExp].contains(&function),
    };
    Some(match () {
        () if is_probe || is_unsupported(status) => Severity::Note,
        // Programs try allocations of smaller sizes until one fits.
        () if may_be_retried => Severity::Warning,
        () => Severity::Error,
    })
}

fn keep_message(cx: &Cx) {
    let adapters = cx.state::<State>().adapters.lock().clone();
    let mut errors = adapters.into_keys().filter_map(|adapter| driver(cx).last_error(adapter));
    if let Some((_, message)) = errors.find(|(_, message)| !message.is_empty()) {
        cx.call.set_message(message);
    }
}

fn device_fault(cx: &Cx, status: Status) {
    if let Some(fault) = cx.blame_host_pointer(&format!("a command then fails with {}", status.name(Api::Ur)))
    {
        return cx.report(fault.native(cx.native_failure().unwrap_or_else(|| Native::of(cx.call, status))));
    }
    let mut fault =
        Fault::error(Rule::DeviceFault, format!("finds that a command failed: {}", status.name(Api::Ur)))
            .help("the cause is one of the commands that had not been seen to finish")
            .native(cx.native_failure().unwrap_or_else(|| Native::of(cx.call, status)));
    for command in cx.pending(None).into_iter().take(MAX_SUSPECTS) {
        fault = fault.related(command.to_string(), command.origin);
    }
    cx.report(fault);
}
