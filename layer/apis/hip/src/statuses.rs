//! What the HIP runtime's statuses mean.

#![allow(non_upper_case_globals, reason = "the constants have the header's names")]

use offtrace_api::hip::*;
use offtrace_api::{FunctionId, Status};
use offtrace_core::apis::{self, FailureKind, Meaning};

/// What `status` means when `function` returns it.
pub fn meaning(function: FunctionId, status: Status) -> Meaning {
    match status {
        hipErrorNotReady => Meaning::NotYet,
        _ if [id::hipGetLastError, id::hipPeekAtLastError, id::hipExtGetLastError].contains(&function) => {
            Meaning::Answer
        }
        hipErrorInvalidValue | hipErrorInvalidDevicePointer | hipErrorNotFound | hipErrorNotSupported
            if apis::effect(function).action.asks() =>
        {
            Meaning::Answer
        }
        // There is nothing to do, or it has been done.
        hipErrorNoDevice
        | hipErrorDeinitialized
        | hipErrorPeerAccessAlreadyEnabled
        | hipErrorHostMemoryAlreadyRegistered => Meaning::Answer,
        _ => Meaning::Failure,
    }
}

/// The statuses of each kind of failure.
#[rustfmt::skip]
pub const KINDS: &[(FailureKind, &[Status])] = &[
    (FailureKind::Unknown, &[hipErrorUnknown, hipErrorRuntimeOther]),
    (FailureKind::Exhausted, &[
        hipErrorOutOfMemory, hipErrorRuntimeMemory, hipErrorMapFailed, hipErrorUnmapFailed,
        hipErrorLaunchOutOfResources, hipErrorCooperativeLaunchTooLarge,
    ]),
    (FailureKind::Build, &[
        hipErrorInvalidImage, hipErrorNoBinaryForGpu, hipErrorInvalidKernelFile, hipErrorInvalidSource,
        hipErrorSharedObjectInitFailed,
    ]),
    (FailureKind::Unsupported, &[
        hipErrorNotSupported, hipErrorUnsupportedLimit, hipErrorPeerAccessUnsupported, hipErrorNotFound,
        hipErrorFileNotFound, hipErrorInsufficientDriver, hipErrorStreamCaptureUnsupported,
    ]),
    (FailureKind::Device, &[
        hipErrorNotInitialized, hipErrorDeinitialized, hipErrorECCNotCorrectable, hipErrorIllegalState,
        hipErrorIllegalAddress, hipErrorLaunchTimeOut, hipErrorAssert, hipErrorLaunchFailure,
    ]),
    (FailureKind::Argument, &[
        hipErrorInvalidValue, hipErrorInvalidConfiguration, hipErrorInvalidPitchValue, hipErrorInvalidSymbol,
        hipErrorInvalidDevicePointer, hipErrorInvalidMemcpyDirection, hipErrorInvalidDeviceFunction,
        hipErrorInvalidDevice, hipErrorInvalidImage, hipErrorInvalidContext, hipErrorInvalidHandle,
        hipErrorContextIsDestroyed, hipErrorNotFound, hipErrorCooperativeLaunchTooLarge,
    ]),
];
