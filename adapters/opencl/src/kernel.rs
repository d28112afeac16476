//! Kernels, and their arguments at a launch.

use crate::device::device_handle;
use crate::device_info::has_extension;
use crate::driver::address;
use crate::memory::{Sampler, buffer_handle, image_handle};
use crate::native::{Native, number, object, raw};
use crate::status::attempt;
use crate::usm::Usm;
use offtrace_api::Handle;
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_hal::{self as hal, Arg, Error, Info, Result, Version, downcast};
use opencl3::kernel::{
    get_kernel_sub_group_info, get_kernel_work_group_data, set_kernel_arg, set_kernel_arg_svm_pointer,
    set_kernel_exec_info,
};
use parking_lot::{Mutex, MutexGuard};
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

pub struct Kernel {
    pub native: Native,
    name: String,
    attributes: String,
    required_sub_group_size: Option<u32>,
    usm: Arc<Usm>,
    /// OpenCL keeps arguments in the kernel, so setting them and launching must be one step. The lock
    /// is therefore held across those driver calls. None of them waits for the device, and the only
    /// callback that they make, `status::notify`, takes no lock.
    state: Mutex<State>,
}
object!(Kernel);

#[derive(Default)]
pub struct State {
    /// The work-group size that the source requires, on the device that was last asked about; zeros if it requires none.
    required_group: Option<(Handle, [usize; 3])>,
    /// Whether the kernel may use SVM allocations that are not among its arguments.
    reaches_all_svm: bool,
}

impl Kernel {
    pub fn new(name: String, native: Native, usm: Arc<Usm>) -> Result<Kernel> {
        let attributes = native.text(CL_KERNEL_ATTRIBUTES)?;
        let required_sub_group_size = sub_group_size_in(&attributes);
        Ok(Kernel { native, name, attributes, required_sub_group_size, usm, state: Mutex::default() })
    }

    /// Sets a launch's arguments. No other thread changes them while the guard lives.
    #[inline]
    pub fn prepare(&self, args: &[(u32, Arg)]) -> Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        for &(index, arg) in args {
            self.set(index, arg)
                .map_err(|error| error.and(format_args!("it is argument {index} of {}", self.name)))?;
        }
        if let (true, Usm::Svm(svm)) = (state.reaches_all_svm, &*self.usm) {
            let allocations: Vec<usize> = svm.lock().allocations.iter().copied().collect();
            if !allocations.is_empty() {
                self.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, &*allocations)?;
            }
        }
        Ok(state)
    }

    /// The work-group size that the kernel's source requires; zeros if it requires none. libsycl asks at every launch.
    #[inline]
    pub fn required_group(&self, state: &mut State, device: Handle) -> Result<[usize; 3]> {
        if let Some((_, size)) = state.required_group.filter(|&(asked, _)| asked == device) {
            return Ok(size);
        }
        let size = self.work_group_info(device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_value();
        state.required_group = Some((device, size));
        Ok(size)
    }

    fn work_group_info(&self, device: Handle, query: cl_kernel_work_group_info) -> Result<Info> {
        let ask = || get_kernel_work_group_data(self.native.raw(), raw(device), query);
        attempt(cl::id::clGetKernelWorkGroupInfo, ask).map(Info)
    }

    #[inline]
    fn set(&self, arg_index: u32, arg: Arg) -> Result<()> {
        let kernel = self.native.raw();
        let set = |size, value: *const c_void| {
            // SAFETY: each use below gives null or a value of that size, which outlives the call.
            attempt(cl::id::clSetKernelArg, || unsafe { set_kernel_arg(kernel, arg_index, size, value) })
        };
        let set_object = |handle: Handle| set(size_of::<Handle>(), ptr::from_ref(&handle).cast());
        match (arg, &*self.usm) {
            (Arg::Value(bytes), _) => set(bytes.len(), bytes.as_ptr().cast()),
            (Arg::Local(size), _) => set(size, ptr::null()),
            (Arg::Buffer(buffer), _) => set_object(buffer.map_or(Ok(Handle::NULL), buffer_handle)?),
            (Arg::Image(image), _) => set_object(image_handle(image)?),
            (Arg::Sampler(sampler), _) => set_object(downcast::<Sampler>(sampler)?.native.handle),
            (Arg::Pointer(base), Usm::Intel(driver)) => {
                let (kernel, arg_value) = (self.native.handle, address(base));
                // SAFETY: the driver only stores the address.
                unsafe { driver.call(clSetKernelArgMemPointerINTEL { kernel, arg_index, arg_value }) }
            }
            // SAFETY: the driver only stores the address.
            (Arg::Pointer(base), Usm::Svm(_)) => attempt(cl::id::clSetKernelArgSVMPointer, || unsafe {
                set_kernel_arg_svm_pointer(kernel, arg_index, ptr::with_exposed_provenance(base))
            }),
        }
    }

    fn set_exec_info<T: ?Sized>(&self, name: cl_kernel_exec_info, value: &T) -> Result<()> {
        // SAFETY: the value has the size given, and outlives the call.
        attempt(cl::id::clSetKernelExecInfo, || unsafe {
            set_kernel_exec_info(self.native.raw(), name, size_of_val(value), ptr::from_ref(value).cast())
        })
    }
}

/// The size in an attribute `intel_reqd_sub_group_size(N)`.
fn sub_group_size_in(attributes: &str) -> Option<u32> {
    attributes.split_once("reqd_sub_group_size(")?.1.split_once(')')?.0.trim().parse().ok()
}

impl hal::Kernel for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn info(&self, query: ur_kernel_info_t) -> Result<Info> {
        match query {
            UR_KERNEL_INFO_NUM_ARGS => Ok(Info::of(self.native.number(CL_KERNEL_NUM_ARGS)? as u32)),
            UR_KERNEL_INFO_ATTRIBUTES => Ok(Info::text(&self.attributes)),
            _ => Err(Error::unknown_query(query)),
        }
    }

    fn group_info(&self, device: &dyn hal::Device, query: ur_kernel_group_info_t) -> Result<Info> {
        let native = match query {
            UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => CL_KERNEL_WORK_GROUP_SIZE,
            UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => {
                return self.required_group(&mut self.state.lock(), device_handle(device)?).map(Info::of);
            }
            UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => CL_KERNEL_LOCAL_MEM_SIZE,
            UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE
            }
            UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => CL_KERNEL_PRIVATE_MEM_SIZE,
            _ => return Err(Error::unknown_query(query)),
        };
        self.work_group_info(device_handle(device)?, native)
    }

    fn sub_group_info(&self, device: &dyn hal::Device, query: ur_kernel_sub_group_info_t) -> Result<Info> {
        let properties = device.properties();
        let has_sizes = has_extension(properties, "cl_intel_required_subgroup_size");
        let has_sub_groups = has_sizes || has_extension(properties, "cl_khr_subgroups");
        let widest = [properties.max_work_item_sizes[0], 1, 1];
        let (native, input) = match query {
            _ if properties.version < Version(2, 1) || !has_sub_groups => {
                return Err(Error::unknown_query(query));
            }
            UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE => {
                (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &widest[..])
            }
            UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS => (CL_KERNEL_MAX_NUM_SUB_GROUPS, &[][..]),
            UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS => (CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[][..]),
            UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL if has_sizes => {
                (CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[][..])
            }
            _ => return Err(Error::unknown_query(query)),
        };
        let (kernel, device) = (self.native.raw(), raw(device_handle(device)?));
        let start = if input.is_empty() { ptr::null() } else { input.as_ptr().cast() };
        let ask = || get_kernel_sub_group_info(kernel, device, native, size_of_val(input), start);
        Ok(Info::of(number(cl::id::clGetKernelSubGroupInfo, ask)? as u32))
    }

    fn required_sub_group_size(&self) -> Option<u32> {
        self.required_sub_group_size
    }

    fn allow_indirect_access(&self) -> Result<()> {
        let mut state = self.state.lock();
        let Usm::Intel(_) = *self.usm else {
            state.reaches_all_svm = true;
            return Ok(());
        };
        self.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, &CL_TRUE)?;
        self.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &CL_TRUE)?;
        self.set_exec_info(CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, &CL_TRUE)
    }

    fn native_program(&self) -> Result<usize> {
        Ok(self.native.related(CL_KERNEL_PROGRAM)?.0)
    }
}
