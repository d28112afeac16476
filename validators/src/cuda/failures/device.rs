//! `device-fault`: a kernel has failed on the device. A later call returns the error, and so does every
//! call after it.

use super::Verdict;
use crate::cuda::contexts::{self, Context};
use crate::cuda::streams::{self, STREAMS};
use crate::model::Cx;
use offtrace_api::{Status, cuda};
use std::sync::atomic::Ordering;

pub fn is_fault(status: Status) -> bool {
    cause(status).is_some()
}

fn cause(status: Status) -> Option<&'static str> {
    Some(match status {
        cuda::CUDA_ERROR_ILLEGAL_ADDRESS => "used an illegal address",
        cuda::CUDA_ERROR_MISALIGNED_ADDRESS => "used a misaligned address",
        cuda::CUDA_ERROR_INVALID_ADDRESS_SPACE => "used an address in the wrong space",
        cuda::CUDA_ERROR_ASSERT => "failed an assertion",
        cuda::CUDA_ERROR_HARDWARE_STACK_ERROR => "overflowed or damaged its stack",
        cuda::CUDA_ERROR_ILLEGAL_INSTRUCTION | cuda::CUDA_ERROR_INVALID_PC => "ran an illegal instruction",
        cuda::CUDA_ERROR_LAUNCH_TIMEOUT => "ran for too long",
        cuda::CUDA_ERROR_LAUNCH_FAILED | cuda::CUDA_ERROR_TENSOR_MEMORY_LEAK | cuda::CUDA_ERROR_CONTAINED => {
            "failed"
        }
        cuda::CUDA_ERROR_ECC_UNCORRECTABLE | cuda::CUDA_ERROR_NVLINK_UNCORRECTABLE => "met a hardware error",
        _ => return None,
    })
}

pub(super) fn fault(cx: &Cx, status: Status) -> Verdict {
    let stream = STREAMS.resolve(cx, streams::argument(cx)).ok().flatten();
    let context = stream.and_then(|stream| stream.context.clone()).or_else(|| contexts::current(cx));
    let data = context.as_ref().and_then(|context| context.data::<Context>());
    if data.is_some_and(|data| data.has_faulted.swap(true, Ordering::Relaxed)) {
        return Verdict::Nothing;
    }
    if status == cuda::CUDA_ERROR_ILLEGAL_ADDRESS
        && let Some(fault) = cx.blame_host_pointer("the device then faults with CUDA_ERROR_ILLEGAL_ADDRESS")
    {
        return Verdict::Named(fault);
    }
    let fault = cx.device_fault(context.as_ref(), status, cause(status).unwrap_or_default());
    Verdict::Named(
        fault.help("CUDA_LAUNCH_BLOCKING=1 narrows the fault to one launch, and compute-sanitizer to a line"),
    )
}
