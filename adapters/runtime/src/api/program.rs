//! Programs, kernels, and what a launch is given.

use super::call::{call, native_properties, output, ptr};
use super::context::{Child, Context};
use super::memory::{Memory, Storage};
use offtrace_api::{Handle, Plain, Ptr, ur};
use offtrace_hal::{Ownership, Result, c_string};
use offtrace_host::Kernels;
use std::marker::PhantomData;
use std::sync::Arc;

/// A built program.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Child>);

/// A kernel. Any number of threads may launch it at once.
#[derive(Clone)]
pub struct Kernel {
    child: Arc<Child>,
    _program: Option<Program>,
}

impl Context {
    /// A program of Rust closures, for the host and mock devices.
    pub fn host_program(&self, kernels: Kernels) -> Result<Program> {
        let runs_closures = self.device().properties().binary_targets.contains(&offtrace_host::BINARY_TARGET);
        if !runs_closures {
            return Err(offtrace_hal::Error::unsupported("Rust closures as kernels"));
        }
        // SAFETY: closures reach their arguments only through checked views.
        kernels.hand_over(|binary| unsafe { self.load_binary(binary) })?.built("")
    }

    /// Builds SPIR-V, or source text in the backend's language: OpenCL C, CUDA C++ or PTX. A failed
    /// build's error has the compiler's log.
    ///
    /// # Safety
    /// Nothing checks device code. Its kernels must be sound with the grids and arguments that they get.
    pub unsafe fn program(&self, code: impl AsRef<[u8]>, options: &str) -> Result<Program> {
        // SAFETY: the caller's promise.
        unsafe { self.load_code(code.as_ref()) }?.built(options)
    }

    /// Builds a driver's own binary.
    ///
    /// # Safety
    /// As for [`Context::program`].
    pub unsafe fn program_from_binary(&self, binary: &[u8], options: &str) -> Result<Program> {
        // SAFETY: the caller's promise.
        unsafe { self.load_binary(binary) }?.built(options)
    }

    /// The program of a native handle.
    ///
    /// # Safety
    /// As for [`Context::program`]; and `native` must be a live, built program of this context, and
    /// stay live as [`Ownership`] says.
    pub unsafe fn import_program(&self, native: usize, ownership: Ownership) -> Result<Program> {
        let properties = native_properties(ur::UR_STRUCTURE_TYPE_PROGRAM_NATIVE_PROPERTIES, ownership);
        let (hContext, pProperties) = (self.handle(), ptr(&properties));
        // SAFETY: the caller's promise.
        let import = |phProgram| unsafe {
            call!(urProgramCreateWithNativeHandle {
                hNativeProgram: native,
                hContext,
                pProperties,
                phProgram
            })
        };
        self.child(ur::id::urProgramRelease, import).map(Program)
    }

    /// The kernel of a native handle. Without `program`, the driver is asked for the kernel's.
    ///
    /// # Safety
    /// As for [`Program::import_kernel`].
    pub(crate) unsafe fn import_kernel_of(
        &self,
        program: Option<&Program>,
        native: usize,
        ownership: Ownership,
    ) -> Result<Kernel> {
        let properties = native_properties(ur::UR_STRUCTURE_TYPE_KERNEL_NATIVE_PROPERTIES, ownership);
        let (hContext, hProgram, pProperties) =
            (self.handle(), program.map_or(Handle::NULL, Program::handle), ptr(&properties));
        // SAFETY: the caller's promise.
        let child = self.child(ur::id::urKernelRelease, |phKernel| unsafe {
            call!(urKernelCreateWithNativeHandle {
                hNativeKernel: native,
                hContext,
                hProgram,
                pProperties,
                phKernel
            })
        })?;
        Ok(Kernel { child, _program: program.cloned() })
    }

    pub(crate) unsafe fn load_code(&self, code: &[u8]) -> Result<Program> {
        let (hContext, pProperties) = (self.handle(), Ptr::NULL);
        // SAFETY: the code outlives the call, and the caller answers for it.
        let create = |phProgram| unsafe {
            call!(urProgramCreateWithIL {
                hContext,
                pIL: ptr(code),
                length: code.len(),
                pProperties,
                phProgram
            })
        };
        self.child(ur::id::urProgramRelease, create).map(Program)
    }

    pub(crate) unsafe fn load_binary(&self, binary: &[u8]) -> Result<Program> {
        let (device, start, length) = (self.device().handle(), binary.as_ptr(), binary.len());
        // SAFETY: the three one-element lists outlive the call, and the caller answers for the binary.
        let create = |phProgram| unsafe {
            call!(urProgramCreateWithBinary {
                hContext: self.handle(),
                numDevices: 1,
                phDevices: ptr(&device),
                pLengths: ptr(&length),
                ppBinaries: ptr(&start),
                pProperties: Ptr::NULL,
                phProgram,
            })
        };
        self.child(ur::id::urProgramRelease, create).map(Program)
    }
}

impl Program {
    fn built(self, options: &str) -> Result<Program> {
        let (hContext, options) = (self.0.context.handle(), c_string(options)?);
        // SAFETY: the options outlive the call.
        unsafe {
            call!(urProgramBuild { hContext, hProgram: self.handle(), pOptions: ptr(options.as_ptr()) })
        }?;
        Ok(self)
    }

    /// Its kernel called `name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name)?;
        // SAFETY: the name outlives the call.
        let child = self.0.context.child(ur::id::urKernelRelease, |phKernel| unsafe {
            call!(urKernelCreate { hProgram: self.handle(), pKernelName: ptr(name.as_ptr()), phKernel })
        })?;
        Ok(Kernel { child, _program: Some(self.clone()) })
    }

    /// The kernel of a native handle.
    ///
    /// # Safety
    /// `native` must be a live kernel of this program, and stay live as [`Ownership`] says.
    pub unsafe fn import_kernel(&self, native: usize, ownership: Ownership) -> Result<Kernel> {
        // SAFETY: the caller's promise.
        unsafe { self.0.context.import_kernel_of(Some(self), native, ownership) }
    }

    /// Its UR handle.
    pub fn handle(&self) -> Handle {
        self.0.reference.handle
    }

    /// The native handle. This object still owns it, and the caller gets no reference.
    pub fn native(&self) -> Result<usize> {
        // SAFETY: `output` gives a valid place for the result.
        output(|phNativeProgram| unsafe {
            call!(urProgramGetNativeHandle { hProgram: self.handle(), phNativeProgram })
        })
    }
}

impl Kernel {
    pub(crate) fn context(&self) -> &Context {
        &self.child.context
    }

    /// Its UR handle.
    pub fn handle(&self) -> Handle {
        self.child.reference.handle
    }

    /// The native handle. This object still owns it, and the caller gets no reference.
    pub fn native(&self) -> Result<usize> {
        // SAFETY: `output` gives a valid place for the result.
        output(|phNativeKernel| unsafe {
            call!(urKernelGetNativeHandle { hKernel: self.handle(), phNativeKernel })
        })
    }
}

/// The work-items of a launch, in `N` dimensions: 1, 2 or 3.
#[derive(Clone, Copy, Debug)]
pub struct Grid<const N: usize> {
    pub(crate) size: [usize; N],
    pub(crate) offset: [usize; N],
    pub(crate) group: Option<[usize; N]>,
}

impl<const N: usize> Grid<N> {
    /// This many items, from id zero on, in groups of the adapter's choice.
    pub fn new(size: [usize; N]) -> Grid<N> {
        Grid { size, offset: [0; N], group: None }
    }

    /// The same grid, with ids that start at `offset`.
    #[must_use]
    pub fn starting_at(self, offset: [usize; N]) -> Grid<N> {
        Grid { offset, ..self }
    }

    /// The same grid, in work-groups of this size.
    #[must_use]
    pub fn in_groups_of(self, group: [usize; N]) -> Grid<N> {
        Grid { group: Some(group), ..self }
    }
}

/// An argument of a kernel.
#[derive(Clone, Copy)]
pub struct Arg<'a>(pub(crate) ur::ur_exp_kernel_arg_properties_t, PhantomData<&'a ()>);

impl<'a> Arg<'a> {
    fn new(
        type_: ur::ur_exp_kernel_arg_type_t,
        size: usize,
        value: ur::ur_exp_kernel_arg_value_t,
    ) -> Arg<'a> {
        let stype = ur::UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES;
        Arg(
            ur::ur_exp_kernel_arg_properties_t { stype, pNext: Ptr::NULL, type_, index: 0, size, value },
            PhantomData,
        )
    }

    /// A value, which the launch copies.
    pub fn value<T: Plain>(value: &'a T) -> Arg<'a> {
        let mut bytes = ur::ur_exp_kernel_arg_value_t::zeroed();
        bytes.value = ptr(value);
        Arg::new(ur::UR_EXP_KERNEL_ARG_TYPE_VALUE, size_of::<T>(), bytes)
    }

    /// Memory that the kernel reads and writes.
    pub fn memory<T: Plain>(memory: &'a Memory<T>) -> Arg<'a> {
        Arg::accessed(memory, ur::UR_MEM_FLAG_READ_WRITE)
    }

    /// Memory that the kernel only reads. For a buffer, the validators trust this declaration.
    pub fn input<T: Plain>(memory: &'a Memory<T>) -> Arg<'a> {
        Arg::accessed(memory, ur::UR_MEM_FLAG_READ_ONLY)
    }

    /// This many bytes of each work-group's local memory.
    pub fn local(size: usize) -> Arg<'a> {
        Arg::new(ur::UR_EXP_KERNEL_ARG_TYPE_LOCAL, size, offtrace_api::Zeroable::zeroed())
    }

    fn accessed<T: Plain>(memory: &'a Memory<T>, flags: ur::ur_mem_flags_t) -> Arg<'a> {
        let mut value = ur::ur_exp_kernel_arg_value_t::zeroed();
        let type_ = match &memory.storage {
            Storage::Usm(allocation) => {
                value.pointer = allocation.base;
                ur::UR_EXP_KERNEL_ARG_TYPE_POINTER
            }
            Storage::Buffer(buffer) => {
                value.memObjTuple.hMem = buffer.reference.handle;
                value.memObjTuple.flags = flags;
                ur::UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ
            }
        };
        Arg::new(type_, size_of::<usize>(), value)
    }
}
