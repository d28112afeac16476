//! Unified shared memory, on Intel's extension or on OpenCL's own shared virtual memory.

use crate::library::{Native, address};
use offtrace_api::{FunctionId, Handle, Passed, Ptr, Word, cl};
use offtrace_hal::{Allocation, Error, Result, UsmKind, ur};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

pub const INTEL_EXTENSION: &str = "cl_intel_unified_shared_memory";
pub const INTEL_FUNCTIONS: [FunctionId; 8] = [
    cl::id::clHostMemAllocINTEL,
    cl::id::clDeviceMemAllocINTEL,
    cl::id::clSharedMemAllocINTEL,
    cl::id::clMemBlockingFreeINTEL,
    cl::id::clGetMemAllocInfoINTEL,
    cl::id::clSetKernelArgMemPointerINTEL,
    cl::id::clEnqueueMemFillINTEL,
    cl::id::clEnqueueMemcpyINTEL,
];

/// How one context gets its USM.
pub enum Usm {
    Intel,
    Svm(Mutex<Svm>),
}

/// What SVM leaves to its user: a free doesn't wait, and a kernel must be told what it may reach.
#[derive(Default)]
pub struct Svm {
    pub allocations: BTreeSet<usize>,
    pub queues: Vec<Weak<Native>>,
}

impl Usm {
    pub fn allocate(
        &self,
        owner: &Native,
        kind: UsmKind,
        device: Handle,
        size: usize,
        alignment: u32,
    ) -> Result<usize> {
        let (cl, context, properties) = (owner.cl, owner.handle, Ptr::NULL);
        let fine = if kind == UsmKind::Device { 0 } else { cl::CL_MEM_SVM_FINE_GRAIN_BUFFER };
        // SAFETY: the context and the device are live, and no argument points at anything.
        let base = unsafe {
            match (self, kind) {
                (Usm::Intel, UsmKind::Host) => cl.create(|errcode_ret| cl::clHostMemAllocINTEL {
                    context,
                    properties,
                    size,
                    alignment,
                    errcode_ret,
                }),
                (Usm::Intel, UsmKind::Device) => cl.create(|errcode_ret| cl::clDeviceMemAllocINTEL {
                    context,
                    device,
                    properties,
                    size,
                    alignment,
                    errcode_ret,
                }),
                (Usm::Intel, UsmKind::Shared) => cl.create(|errcode_ret| cl::clSharedMemAllocINTEL {
                    context,
                    device,
                    properties,
                    size,
                    alignment,
                    errcode_ret,
                }),
                (Usm::Svm(_), _) => cl.unchecked(cl::clSVMAlloc {
                    context,
                    flags: cl::CL_MEM_READ_WRITE | fine,
                    size,
                    alignment,
                }),
            }
        }?;
        if base.is_null() {
            let message = format!(
                "clSVMAlloc returned null for {size} bytes of {kind:?} memory, aligned to {alignment}"
            );
            return Err(Error::explained(ur::UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, message));
        }
        if let Usm::Svm(svm) = self {
            svm.lock().allocations.insert(base.address());
        }
        Ok(base.address())
    }

    /// # Safety
    /// `base` must be a live allocation of the context `owner`.
    pub unsafe fn free(&self, owner: &Native, base: usize) -> Result<()> {
        let (cl, context) = (owner.cl, owner.handle);
        let Usm::Svm(svm) = self else {
            // SAFETY: the caller's promise.
            return unsafe { cl.call(cl::clMemBlockingFreeINTEL { context, ptr: address(base) }) };
        };
        let queues: Vec<Arc<Native>> = svm.lock().queues.iter().filter_map(Weak::upgrade).collect();
        queues.iter().try_for_each(|queue| crate::queue::finish(queue))?;
        svm.lock().allocations.remove(&base);
        // SAFETY: the caller's promise, and no command is pending.
        unsafe { cl.unchecked(cl::clSVMFree { context, svm_pointer: address(base) }) }
    }

    pub fn find(&self, owner: &Native, address: usize) -> Result<Option<Allocation>> {
        if matches!(self, Usm::Svm(_)) {
            return Ok(None);
        }
        let (cl, function) = (owner.cl, cl::id::clGetMemAllocInfoINTEL);
        let about = |query: u32| [owner.handle.word(), address as Word, query.into()];
        let kind = match cl.value(function, &about(cl::CL_MEM_ALLOC_TYPE_INTEL))? {
            cl::CL_MEM_TYPE_HOST_INTEL => UsmKind::Host,
            cl::CL_MEM_TYPE_DEVICE_INTEL => UsmKind::Device,
            cl::CL_MEM_TYPE_SHARED_INTEL => UsmKind::Shared,
            _ => return Ok(None),
        };
        let device: usize = cl.value(function, &about(cl::CL_MEM_ALLOC_DEVICE_INTEL))?;
        Ok(Some(Allocation {
            base: cl.value(function, &about(cl::CL_MEM_ALLOC_BASE_PTR_INTEL))?,
            size: cl.value(function, &about(cl::CL_MEM_ALLOC_SIZE_INTEL))?,
            kind,
            native_device: (device != 0).then_some(device),
        }))
    }
}
