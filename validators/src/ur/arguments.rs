//! The checks that follow from a parameter's name and type, in every function: null handles and
//! pointers, unknown flags, malformed wait lists and queries.

use super::stable::STABLE;
use crate::layer::Table;
use crate::model::{Checked, Cx, Fault, Group};
use offtrace_api::{FunctionId, Kind, Names, Param, Status, Word, ur};
use offtrace_core::query::host::handles;
use offtrace_core::{Rule, apis};

/// Pointers that are required wherever they occur.
const REQUIRED: &[&str] = &[
    "pDst",
    "pSrc",
    "pMem",
    "pPattern",
    "ppMem",
    "pMappedPtr",
    "ppRetMap",
    "pRegion",
    "pImageFormat",
    "pImageDesc",
    "pIL",
    "pLengths",
    "ppBinaries",
    "phPrograms",
    "pSpecConstants",
    "pKernelName",
    "pGlobalWorkSize",
    "pfnNotify",
    "pVersion",
    "ppMessage",
    "pError",
    "pBinaries",
    "pSelectedBinary",
    "pPoolDesc",
];

/// Output parameters that may be null, since the call may only be asking for the array's length.
const OPTIONAL_RESULTS: &[&str] = &["phAdapters", "phPlatforms", "phDevices", "phSubDevices"];

#[derive(Clone, Copy)]
enum Check {
    Handle,
    Pointer,
    /// Flags, with the bits that have a meaning.
    Flags(Word),
    /// A list of events, after its count.
    Events,
    /// `pPropValue`, between its size and `pPropSizeRet`.
    Answer,
}

pub fn register(table: &mut Table) {
    if !table.checks(Group::Params) {
        return;
    }
    table.on_each(|function| {
        let params = function.info().params.iter().enumerate();
        let checks: Vec<_> = params
            .filter_map(|(position, param)| Some((position, choose(function, position, param)?)))
            .collect();
        (!checks.is_empty()).then_some(move |cx: &Cx| {
            checks.iter().try_for_each(|&(position, check)| run(cx, position, check))
        })
    });
}

fn choose(function: FunctionId, position: usize, param: &Param) -> Option<Check> {
    match (param.kind, param.name) {
        (Kind::Handles, _) if param.ty == "ur_event_handle_t*" => Some(Check::Events),
        (Kind::Handle, _) if param.ty == "ur_queue_handle_t" => Some(Check::Handle),
        // Which arguments of the experimental functions are optional changes from release to release.
        _ if !STABLE.contains(&function) => None,
        (Kind::Handle, _) => is_required_handle(function, param).then_some(Check::Handle),
        (Kind::Flags, _) => {
            let bits =
                Names::of(param.ty)?.iter().map(|(bit, _)| bit as Word).filter(|bit| bit.is_power_of_two());
            Some(Check::Flags(bits.fold(0, |all, bit| all | bit)))
        }
        (_, "pPropValue") if function.info().position("pPropSizeRet").is_some() => Some(Check::Answer),
        (_, "pMem") if function == ur::id::urUSMGetMemAllocInfo => None,
        (_, "phDevices") if function == ur::id::urContextCreate => Some(Check::Pointer),
        (_, "pArgValue") if function == ur::id::urKernelSetArgValue => Some(Check::Pointer),
        (_, "pDesc") if function == ur::id::urSamplerCreate => Some(Check::Pointer),
        (Kind::HandleOut, place)
            if Some(position) != apis::effect(function).event && !OPTIONAL_RESULTS.contains(&place) =>
        {
            Some(Check::Pointer)
        }
        (_, pointer) => REQUIRED.contains(&pointer).then_some(Check::Pointer),
    }
}

fn is_required_handle(function: FunctionId, param: &Param) -> bool {
    use ur::id::*;
    let optional = [
        (urMemGetNativeHandle, "hDevice"),
        (urQueueCreateWithNativeHandle, "hDevice"),
        (urVirtualMemGranularityGetInfo, "hDevice"),
        (urKernelCreateWithNativeHandle, "hProgram"),
        (urKernelSetArgMemObj, "hArgValue"),
    ];
    param.ty != "ur_native_handle_t" && param.name != "pool" && !optional.contains(&(function, param.name))
}

#[inline]
fn run(cx: &Cx, position: usize, check: Check) -> Checked {
    let words = cx.call.words();
    let word = words[position];
    let name = || cx.call.function().info().params[position].name;
    match check {
        Check::Handle if word == 0 => null(cx, name(), ur::UR_RESULT_ERROR_INVALID_NULL_HANDLE),
        Check::Pointer if word == 0 => null(cx, name(), ur::UR_RESULT_ERROR_INVALID_NULL_POINTER),
        Check::Flags(known) if word & !known != 0 => {
            invalid(
                cx,
                format!("{} has the unknown bits {:#x}", name(), word & !known),
                "use only the flags of the parameter's type",
            );
            Ok(())
        }
        Check::Events => events(cx, position, words[position - 1] as usize),
        Check::Answer if word == 0 && (words[position - 1] != 0 || words[position + 1] == 0) => {
            invalid(
                cx,
                "is given no place for its answer",
                "pass pPropValue, or a size of 0 and pPropSizeRet",
            );
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Checks a wait list. SYCL passes a pointer with a count of 0, which adapters accept, so that alone is no
/// fault.
fn events(cx: &Cx, position: usize, count: usize) -> Checked {
    let list = handles(cx.call, position);
    let message = match list.iter(count).position(|event| event.is_null()) {
        Some(index) => format!("event {index} of the wait list is null"),
        None if list.is_null() && count > 0 => format!("the wait list is null, and its count is {count}"),
        None => return Ok(()),
    };
    let fault = Fault::error(Rule::InvalidArgument, message).help("list as many events as the count says");
    Err(cx.refuse(fault, ur::UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST))
}

/// Refuses a call whose argument `name` is null.
pub fn null(cx: &Cx, name: &str, status: Status) -> Checked {
    let fault = Fault::error(Rule::InvalidArgument, format!("is given a null {name}"));
    Err(cx.refuse(fault.help("check the call that should have set this argument"), status))
}

/// Reports an argument that the specification forbids, and that is harmless to forward.
pub fn invalid(cx: &Cx, message: impl Into<String>, help: &str) {
    cx.report(Fault::error(Rule::InvalidArgument, message).help(help));
}
