//! Kernels and their queries.

use super::answer::{answer, or_else, ownership, read, required, text};
use super::context::Context;
use super::handles::{self, Handled, Id, find, find_optional, handled, publish};
use super::hardware::Device;
use super::program::Program;
use offtrace_api::{Handle, ur};
use offtrace_hal::{self as hal, Info, Ownership, Result};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::Arc;

/// An argument that was set ahead of a launch. It keeps no object alive.
#[derive(Clone)]
pub enum Argument {
    Value(SmallVec<[u8; 32]>),
    Pointer(usize),
    Local(usize),
    Mem(Handle),
    Sampler(Handle),
}

pub struct Kernel {
    id: Id,
    pub hal: Box<dyn hal::Kernel>,
    /// What `urKernelSetArg*` has set, by index.
    pub arguments: Mutex<Vec<(u32, Argument)>>,
    program: Arc<Program>,
}
handled!(Kernel, "kernel", ur::UR_RESULT_ERROR_INVALID_KERNEL);

pub fn create(args: ur::urKernelCreate) -> Result<()> {
    let (out, program) = (required(args.phKernel, "phKernel")?, find::<Program>(args.hProgram)?);
    let hal = program.hal()?.create_kernel(&text(args.pKernelName, "pKernelName")?)?;
    publish(out, Kernel { id: Id::new(), hal, arguments: Mutex::default(), program })
}

pub fn import(args: ur::urKernelCreateWithNativeHandle) -> Result<()> {
    let (out, context) = (required(args.phKernel, "phKernel")?, find::<Context>(args.hContext)?);
    let program = find_optional::<Program>(args.hProgram)?;
    // SAFETY: UR requires a live native kernel of this context.
    let hal = unsafe { context.hal.import_kernel(args.hNativeKernel, ownership(args.pProperties)) }?;
    let program = match program {
        Some(program) => program,
        None => {
            // SAFETY: the kernel keeps its native program alive.
            let native = unsafe { context.hal.import_program(hal.native_program()?, Ownership::Borrowed) }?;
            handles::register(Program::new(Some(native), context))
        }
    };
    publish(out, Kernel { id: Id::new(), hal, arguments: Mutex::default(), program })
}

pub fn get_native(args: ur::urKernelGetNativeHandle) -> Result<()> {
    required(args.phNativeKernel, "phNativeKernel")?.write(find::<Kernel>(args.hKernel)?.hal.native()?);
    Ok(())
}

pub fn set_exec_info(args: ur::urKernelSetExecInfo) -> Result<()> {
    let kernel = find::<Kernel>(args.hKernel)?;
    let is_indirect = match args.propName {
        ur::UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS => read(args.pPropValue.cast::<u8>(), "pPropValue")? != 0,
        ur::UR_KERNEL_EXEC_INFO_USM_PTRS => true,
        // The cache configuration is only a hint.
        ur::UR_KERNEL_EXEC_INFO_CACHE_CONFIG => false,
        other => return Err(hal::Error::unknown_query(other)),
    };
    if is_indirect { kernel.hal.allow_indirect_access() } else { Ok(()) }
}

pub fn get_info(args: ur::urKernelGetInfo) -> Result<()> {
    let kernel = find::<Kernel>(args.hKernel)?;
    let info = match args.propName {
        ur::UR_KERNEL_INFO_FUNCTION_NAME => Info::text(kernel.hal.name()),
        ur::UR_KERNEL_INFO_REFERENCE_COUNT => Info::of(kernel.count()),
        ur::UR_KERNEL_INFO_CONTEXT => Info::of(kernel.program.context.handle()),
        ur::UR_KERNEL_INFO_PROGRAM => Info::of(kernel.program.handle()),
        query => or_else(kernel.hal.info(query), || {
            (query == ur::UR_KERNEL_INFO_ATTRIBUTES).then(|| Info::text(""))
        })?,
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn get_group_info(args: ur::urKernelGetGroupInfo) -> Result<()> {
    let (kernel, device) = (find::<Kernel>(args.hKernel)?, find::<Device>(args.hDevice)?);
    let info = or_else(kernel.hal.group_info(&*device.hal, args.propName), || match args.propName {
        ur::UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => {
            Some(Info::of(device.hal.properties().max_work_group_size))
        }
        ur::UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => Some(Info::of([0usize; 3])),
        ur::UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE | ur::UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => {
            Some(Info::of(0usize))
        }
        ur::UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            Some(Info::of(widest_sub_group(&device) as usize))
        }
        _ => None,
    })?;
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

pub fn get_sub_group_info(args: ur::urKernelGetSubGroupInfo) -> Result<()> {
    let (kernel, device) = (find::<Kernel>(args.hKernel)?, find::<Device>(args.hDevice)?);
    let required = kernel.hal.required_sub_group_size();
    let size = required.unwrap_or_else(|| widest_sub_group(&device)).max(1);
    let info = or_else(kernel.hal.sub_group_info(&*device.hal, args.propName), || match args.propName {
        ur::UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE => Some(Info::of(size)),
        ur::UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS => {
            Some(Info::of((device.hal.properties().max_work_group_size as u32).div_ceil(size)))
        }
        ur::UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS => Some(Info::of(0u32)),
        ur::UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL => Some(Info::of(required.unwrap_or(0))),
        _ => None,
    })?;
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

fn widest_sub_group(device: &Device) -> u32 {
    device.hal.properties().sub_group_sizes.iter().copied().max().unwrap_or(1)
}
