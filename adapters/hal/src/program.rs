//! Programs and their kernels.

use crate::{Device, Error, Info, Object, Result, ur};

/// What a program is made from.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    /// A SPIR-V module.
    Spirv(&'a [u8]),
    /// Source text in the backend's own language: what `urProgramCreateWithIL` got, if not SPIR-V.
    Source(&'a str),
    /// A binary for each of one or more devices.
    Binaries(&'a [(&'a dyn Device, &'a [u8])]),
}

/// A fact that the compiler recorded beside a program, such as `NAME@reqd_work_group_size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// Its name.
    pub name: String,
    /// Its value's bytes.
    pub value: Vec<u8>,
}

/// A program.
pub trait Program: Object {
    /// Builds the program into an executable. A failure is `UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE` with the
    /// compiler's log as its native message; the runtime shows that error as the build log.
    fn build(&self, devices: &[&dyn Device], options: &str) -> Result<()>;

    /// Compiles the program for [`crate::Context::link`].
    fn compile(&self, _devices: &[&dyn Device], _options: &str) -> Result<()> {
        Err(Error::unsupported("separate compilation"))
    }

    /// Sets a specialisation constant for the next build.
    fn specialize(&self, _id: u32, _value: &[u8]) -> Result<()> {
        Err(Error::unsupported("specialisation constants"))
    }

    /// The kernel called `name`, or `UR_RESULT_ERROR_INVALID_KERNEL_NAME`.
    fn create_kernel(&self, name: &str) -> Result<Box<dyn Kernel>>;

    /// The names of its kernels, once built.
    fn kernel_names(&self) -> Result<Vec<String>>;

    /// Its binary for each of its devices.
    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        Err(Error::unsupported("reading a program's binaries"))
    }

    /// Answers a `UR_PROGRAM_BUILD_INFO_*`. After [`Error::unknown_query`] the runtime answers from
    /// what it has seen of the builds.
    fn build_info(&self, _device: &dyn Device, query: ur::ur_program_build_info_t) -> Result<Info> {
        Err(Error::unknown_query(query))
    }

    /// The address and size of a global variable, as device memory.
    fn global(&self, _device: &dyn Device, _name: &str) -> Result<(usize, usize)> {
        Err(Error::unsupported("device global variables"))
    }
}

/// A kernel. Several threads may launch it at once.
pub trait Kernel: Object {
    /// Its name.
    fn name(&self) -> &str;

    /// Answers `UR_KERNEL_INFO_NUM_ARGS`, `ATTRIBUTES`, `NUM_REGS` or `SPILL_MEM_SIZE`.
    fn info(&self, query: ur::ur_kernel_info_t) -> Result<Info> {
        Err(Error::unknown_query(query))
    }

    /// Answers a `UR_KERNEL_GROUP_INFO_*`. After [`Error::unknown_query`] the runtime answers for a
    /// kernel with no requirement of its own.
    fn group_info(&self, _device: &dyn Device, query: ur::ur_kernel_group_info_t) -> Result<Info> {
        Err(Error::unknown_query(query))
    }

    /// Answers a `UR_KERNEL_SUB_GROUP_INFO_*`, with the same fallback as [`Kernel::group_info`].
    fn sub_group_info(&self, _device: &dyn Device, query: ur::ur_kernel_sub_group_info_t) -> Result<Info> {
        Err(Error::unknown_query(query))
    }

    /// The sub-group size that the kernel must run with. The runtime checks it at each launch.
    fn required_sub_group_size(&self) -> Option<u32> {
        None
    }

    /// The work-group size that a launch of `global` work-items gets if it names none.
    fn chosen_group(&self, _device: &dyn Device, _global: [usize; 3]) -> Result<[usize; 3]> {
        Err(Error::unsupported("suggesting a work-group size"))
    }

    /// How many work-groups of `items` work-items and `local_memory` bytes can run at once.
    fn max_cooperative_groups(
        &self,
        _device: &dyn Device,
        _items: usize,
        _local_memory: usize,
    ) -> Result<u32> {
        Err(Error::unsupported("cooperative launches"))
    }

    /// Lets the kernel reach allocations that are not among its arguments.
    fn allow_indirect_access(&self) -> Result<()> {
        Ok(())
    }

    /// The native handle of the kernel's program, for a caller that imports a kernel without its program.
    fn native_program(&self) -> Result<usize> {
        Err(Error::unsupported("native kernels without their program"))
    }
}
