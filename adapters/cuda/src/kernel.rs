//! A kernel: a function for each device that its program was built for.

use crate::device::{self, Device};
use crate::function::Function;
use crate::scope::Scope;
use offtrace_api::Handle;
use offtrace_hal::{self as hal, Error, Info, Object, Result, ur};
use std::sync::Arc;

/// The threads of a block whose size we choose, if the work allows.
const PREFERRED_THREADS: usize = 256;

pub struct Kernel {
    first: Function,
    others: Vec<Function>,
}

impl Kernel {
    pub fn new(first: Function, others: Vec<Function>) -> Kernel {
        Kernel { first, others }
    }

    /// Wraps a live function.
    pub unsafe fn imported(scope: &Arc<Scope>, handle: Handle) -> Result<Kernel> {
        // SAFETY: the caller's promise.
        Ok(Kernel::new(unsafe { Function::imported(scope, handle) }?, Vec::new()))
    }

    #[inline]
    pub fn on(&self, device: &Device) -> Result<&Function> {
        let mut all = std::iter::once(&self.first).chain(&self.others);
        all.find(|function| function.module.scope.device.handle == device.handle).ok_or_else(|| {
            let message = format!("{} is not built for device {}", self.first.name, device.handle);
            Error::explained(ur::UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, message)
        })
    }
}

/// The block of a launch that names none.
pub fn chosen_block(function: &Function, global: [usize; 3]) -> [usize; 3] {
    let limits = &function.module.scope.device.properties.max_work_item_sizes;
    function.required_size.unwrap_or_else(|| largest_block(global, function.max_threads, limits))
}

/// The largest block that divides the work, filled from the first dimension on.
fn largest_block(global: [usize; 3], max_threads: usize, limits: &[usize; 3]) -> [usize; 3] {
    let mut room = max_threads.min(PREFERRED_THREADS);
    [0, 1, 2].map(|axis| {
        let most = room.min(limits[axis]).min(global[axis]);
        let size = (1..=most).rfind(|&size| global[axis].is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

impl Object for Kernel {
    fn native(&self) -> Result<usize> {
        Ok(self.first.handle.0)
    }
}

impl hal::Kernel for Kernel {
    fn name(&self) -> &str {
        &self.first.name
    }

    fn info(&self, query: ur::ur_kernel_info_t) -> Result<Info> {
        match (query, &self.first.parameters) {
            (ur::UR_KERNEL_INFO_NUM_ARGS, Some(parameters)) => Ok(Info::of(parameters.len() as u32)),
            (ur::UR_KERNEL_INFO_NUM_REGS, _) => Ok(Info::of(self.first.registers as u32)),
            (ur::UR_KERNEL_INFO_ATTRIBUTES, _) => Ok(Info::text("")),
            _ => Err(Error::unknown_query(query)),
        }
    }

    fn group_info(&self, device: &dyn hal::Device, query: ur::ur_kernel_group_info_t) -> Result<Info> {
        let device = device::of(device)?;
        let function = self.on(device)?;
        match query {
            ur::UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => Ok(Info::of(function.max_threads)),
            ur::UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => {
                Ok(Info::of(function.required_size.unwrap_or_default()))
            }
            ur::UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => Ok(Info::of(function.static_shared)),
            ur::UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => Ok(Info::of(device.warp())),
            ur::UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => function.private_memory().map(Info::of),
            _ => Err(Error::unknown_query(query)),
        }
    }

    fn chosen_group(&self, device: &dyn hal::Device, global: [usize; 3]) -> Result<[usize; 3]> {
        Ok(chosen_block(self.on(device::of(device)?)?, global))
    }

    fn max_cooperative_groups(
        &self,
        device: &dyn hal::Device,
        items: usize,
        local_memory: usize,
    ) -> Result<u32> {
        self.on(device::of(device)?)?.resident_blocks(items, local_memory)
    }

    fn native_program(&self) -> Result<usize> {
        Ok(self.first.module.handle.0)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_chosen_block_divides_the_work_and_fits_the_kernel() {
        let choose = |global, max_threads| super::largest_block(global, max_threads, &[1024, 1024, 64]);
        assert_eq!(choose([1 << 20, 1, 1], 1024), [256, 1, 1]);
        assert_eq!(choose([1000, 1, 1], 64), [50, 1, 1]);
        assert_eq!(choose([1009, 6, 1024], 1024), [1, 6, 32]);
    }
}
