//! The status that a failure returns. SYCL fetches a message only after "adapter specific", so that is the status
//! wherever the specification has no name that says enough.

use offtrace_api::ur::*;
use offtrace_api::{Api, FunctionId, Status};
use offtrace_hal::Error;

const USM_ALLOCATIONS: [FunctionId; 4] =
    [id::urUSMHostAlloc, id::urUSMDeviceAlloc, id::urUSMSharedAlloc, id::urUSMPitchedAllocExp];

pub fn of(function: FunctionId, error: &Error) -> Status {
    let status = error.status();
    if !error.must_be_read() || is_explained_by_sycl(function, status) {
        return status;
    }
    error.native().and_then(|_| named(function, status)).unwrap_or(UR_RESULT_ERROR_ADAPTER_SPECIFIC)
}

/// The specification's name for a native failure of `function`, whose nearest status this is.
fn named(function: FunctionId, nearest: Status) -> Option<Status> {
    let is_usm = USM_ALLOCATIONS.contains(&function);
    let allocates = is_usm || [id::urMemBufferCreate, id::urMemImageCreate].contains(&function);
    let status = match nearest {
        UR_RESULT_ERROR_INVALID_BUFFER_SIZE if is_usm => UR_RESULT_ERROR_INVALID_USM_SIZE,
        UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY | UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE if allocates => {
            UR_RESULT_ERROR_OUT_OF_RESOURCES
        }
        UR_RESULT_ERROR_OUT_OF_RESOURCES | UR_RESULT_ERROR_OUT_OF_HOST_MEMORY if allocates => nearest,
        // Nearly every function may return these, and drivers give them for faults of every kind.
        UR_RESULT_ERROR_OUT_OF_RESOURCES
        | UR_RESULT_ERROR_OUT_OF_HOST_MEMORY
        | UR_RESULT_ERROR_UNINITIALIZED
        | UR_RESULT_ERROR_DEVICE_LOST => return None,
        _ => nearest,
    };
    let (_, failures) = Api::Ur.functions().zip(FAILURES).find(|(other, _)| *other == function)?;
    failures.contains(&status).then_some(status)
}

/// Whether SYCL branches on `status` from `function`, and explains it better than we could.
fn is_explained_by_sycl(function: FunctionId, status: Status) -> bool {
    match status {
        UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE | UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE => {
            [id::urEnqueueKernelLaunch, id::urEnqueueKernelLaunchWithArgsExp].contains(&function)
        }
        // The build log has the message.
        UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE | UR_RESULT_ERROR_PROGRAM_LINK_FAILURE => true,
        _ => false,
    }
}
