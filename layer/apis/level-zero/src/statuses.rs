//! What Level Zero's statuses mean.

use offtrace_api::ze::*;
use offtrace_api::{FunctionId, Status};
use offtrace_core::apis::{self, Action, FailureKind, Meaning, Object};

/// What `status` means when `function` returns it.
pub fn meaning(function: FunctionId, status: Status) -> Meaning {
    let effect = apis::effect(function);
    let is_search = effect.action == Action::Starts || function == id::zeDriverGet;
    match status {
        ZE_RESULT_NOT_READY => Meaning::NotYet,
        // The machine has no driver.
        ZE_RESULT_ERROR_UNINITIALIZED if is_search => Meaning::Answer,
        ZE_RESULT_ERROR_INVALID_ARGUMENT if effect.action.asks() && effect.object != Object::Event => {
            Meaning::Answer
        }
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        | ZE_RESULT_ERROR_UNSUPPORTED_VERSION
        | ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION
        | ZE_RESULT_ERROR_NOT_AVAILABLE
        | ZE_RESULT_ERROR_INVALID_GLOBAL_NAME
        | ZE_RESULT_ERROR_INVALID_FUNCTION_NAME
            if is_search || effect.action.asks() =>
        {
            Meaning::Answer
        }
        _ => Meaning::Failure,
    }
}

/// The statuses of each kind of failure.
#[rustfmt::skip]
pub const KINDS: &[(FailureKind, &[Status])] = &[
    (FailureKind::Unknown, &[ZE_RESULT_ERROR_UNKNOWN]),
    (FailureKind::Exhausted, &[
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
    ]),
    (FailureKind::Build, &[
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
    ]),
    (FailureKind::Unsupported, &[
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, ZE_RESULT_ERROR_UNSUPPORTED_VERSION, ZE_RESULT_ERROR_NOT_AVAILABLE,
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION, ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
        ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS,
    ]),
    (FailureKind::Device, &[
        ZE_RESULT_ERROR_DEVICE_LOST, ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET, ZE_RESULT_ERROR_UNINITIALIZED,
        ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE,
    ]),
    (FailureKind::Argument, &[
        ZE_RESULT_ERROR_INVALID_ARGUMENT, ZE_RESULT_ERROR_INVALID_NULL_HANDLE, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER, ZE_RESULT_ERROR_INVALID_SIZE, ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
        ZE_RESULT_ERROR_INVALID_ENUMERATION, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
        ZE_RESULT_ERROR_INVALID_GLOBAL_NAME, ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
        ZE_RESULT_ERROR_INVALID_FUNCTION_NAME, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION, ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE,
        ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
    ]),
];
