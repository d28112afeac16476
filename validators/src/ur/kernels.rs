//! Kernels and their arguments. Release 2025.3 sets arguments one by one, and release 2026 gives them with
//! the launch.

use super::objects::{BUFFER, CONTEXT, KERNEL, PROGRAM, SAMPLER, in_context, is_sycls};
use super::programs::Program;
use super::{driver, made};
use crate::kernel_summary::{Summary, Words};
use crate::layer::Table;
use crate::model::{Checked, Cx, KernelName, New, Obj};
use offtrace_api::{Handle, ur};
use offtrace_api_ur::arguments::LaunchArgument;
use offtrace_api_ur::query::Subject;
use offtrace_core::sync::BriefMutex;
use smallvec::SmallVec;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A greater argument index is left to the adapter to refuse.
const MAX_ARGUMENTS: usize = 4096;
/// The addresses that an allocation can have.
const ADDRESSES: std::ops::RangeFrom<u64> = 1 << 20..;

/// What is known of a kernel.
pub struct Kernel {
    pub name: KernelName,
    /// What the kernel does with its parameters, if we saw its module as SPIR-V or PTX.
    pub summary: Option<Summary>,
    /// Whether the kernel may follow pointers that are not among its arguments.
    pub is_indirect: AtomicBool,
    /// The arguments set by `urKernelSetArg*`, by index. A launch clones the `Arc`, and so reports with
    /// no lock held.
    pub arguments: BriefMutex<Arc<Vec<Argument>>>,
}

#[derive(Clone, Default)]
pub enum Argument {
    #[default]
    Unset,
    /// A value, such as a struct that a lambda captured.
    Value {
        /// The value's words that look like addresses, each with its index among the words.
        words: SmallVec<[(usize, u64); 1]>,
        is_one_word: bool,
        /// The value as an integer, if it has the size of one.
        number: Option<i64>,
    },
    Pointer(u64),
    /// A buffer or image, and the access that the program declares.
    Memory(Option<Obj>, ur::ur_mem_flags_t),
    Sampler(Option<Obj>),
    Local(u64),
}

impl Argument {
    /// A value of `size` bytes, which start with `words`, or else with `bytes`.
    fn value(words: impl Iterator<Item = u64>, bytes: impl Iterator<Item = u8>, size: usize) -> Argument {
        let number = (1..=size_of::<u64>()).contains(&size).then(|| {
            let mut own = [0; size_of::<u64>()];
            own.iter_mut().zip(bytes).for_each(|(own, byte)| *own = byte);
            let unused_bits = u64::BITS as usize - 8 * size;
            i64::from_le_bytes(own) << unused_bits >> unused_bits
        });
        let words = words.take(Words::MAX).enumerate().filter(|(_, word)| ADDRESSES.contains(word)).collect();
        Argument::Value { words, is_one_word: size == size_of::<u64>(), number }
    }

    /// An argument as release 2026 gives it with a launch.
    pub fn of(cx: &Cx, (given, bytes): LaunchArgument) -> Checked<Argument> {
        Ok(match given.type_ {
            ur::UR_EXP_KERNEL_ARG_TYPE_VALUE => Argument::value(
                bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes),
                bytes.iter().copied(),
                given.size,
            ),
            ur::UR_EXP_KERNEL_ARG_TYPE_POINTER => Argument::Pointer(given.value.pointer().address() as u64),
            ur::UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ => {
                let memory = given.value.memObjTuple();
                Argument::Memory(cx.get(memory.hMem, &BUFFER)?, memory.flags)
            }
            ur::UR_EXP_KERNEL_ARG_TYPE_LOCAL => Argument::Local(given.size as u64),
            ur::UR_EXP_KERNEL_ARG_TYPE_SAMPLER => Argument::Sampler(cx.get(given.value.sampler(), &SAMPLER)?),
            other => {
                let message = format!("argument {} has the unknown type {other}", given.index);
                super::arguments::invalid(cx, message, "use one of ur_exp_kernel_arg_type_t");
                Argument::Unset
            }
        })
    }
}

pub fn register(table: &mut Table) {
    table.on(create);
    table.on(|cx, args: ur::urKernelCreateWithNativeHandle| {
        let (context, program) = (cx.get(args.hContext, &CONTEXT)?, cx.get(args.hProgram, &PROGRAM)?);
        if let Some(kernel) = made(cx, args.phKernel) {
            let name = driver(cx)
                .text(Subject::Kernel(kernel), ur::UR_KERNEL_INFO_FUNCTION_NAME)
                .unwrap_or_default();
            cx.create(
                in_context(&KERNEL, kernel, context.as_ref())
                    .holds(program.as_ref())
                    .data(Kernel::new(cx.kernel_name(&name), None)),
            );
        }
        Ok(())
    });
    table.on(|cx, args: ur::urKernelSetExecInfo| {
        if let Some(kernel) =
            cx.get(args.hKernel, &KERNEL)?.as_ref().and_then(|kernel| kernel.data::<Kernel>())
        {
            kernel
                .is_indirect
                .fetch_or(args.propName != ur::UR_KERNEL_EXEC_INFO_CACHE_CONFIG, Ordering::Relaxed);
        }
        Ok(())
    });
    table.on(|cx, args: ur::urKernelSetArgValue| {
        let hash = || {
            rustc_hash::FxBuildHasher
                .hash_one(args.pArgValue.cast::<u8>().iter(args.argSize).collect::<Vec<_>>())
        };
        let words = args.pArgValue.cast().iter(args.argSize / size_of::<u64>());
        let bytes = args.pArgValue.cast().iter(args.argSize);
        set(cx, args.hKernel, args.argIndex, Argument::value(words, bytes, args.argSize), hash)
    });
    table.on(|cx, args: ur::urKernelSetArgPointer| {
        let address = args.pArgValue.address() as u64;
        set(cx, args.hKernel, args.argIndex, Argument::Pointer(address), || address)
    });
    table.on(|cx, args: ur::urKernelSetArgMemObj| {
        let access = args.pProperties.read().map_or(0, |properties| properties.memoryAccess);
        let argument = Argument::Memory(cx.get(args.hArgValue, &BUFFER)?, access);
        set(cx, args.hKernel, args.argIndex, argument, || args.hArgValue.0 as u64)
    });
    table.on(|cx, args: ur::urKernelSetArgSampler| {
        let argument = Argument::Sampler(cx.get(args.hArgValue, &SAMPLER)?);
        set(cx, args.hKernel, args.argIndex, argument, || args.hArgValue.0 as u64)
    });
    table.on(|cx, args: ur::urKernelSetArgLocal| {
        set(cx, args.hKernel, args.argIndex, Argument::Local(args.argSize as u64), || args.argSize as u64)
    });
}

impl Kernel {
    fn new(name: KernelName, summary: Option<Summary>) -> Kernel {
        Kernel { name, summary, is_indirect: AtomicBool::new(false), arguments: BriefMutex::default() }
    }
}

fn create(cx: &Cx, args: ur::urKernelCreate) -> Checked {
    let program = cx.get(args.hProgram, &PROGRAM)?;
    if let (Some(kernel), Some(name)) = (made(cx, args.phKernel), args.pKernelName.text()) {
        let mut modules = program
            .as_ref()
            .and_then(|program| program.data::<Program>())
            .into_iter()
            .flat_map(|program| &program.0);
        let summary = modules.find_map(|module| module.0.get(&*name)).cloned();
        cx.create(
            New::object(&KERNEL, kernel)
                .holds(program.as_ref())
                .data(Kernel::new(cx.kernel_name(&name), summary)),
        );
    } else if let (Some(program), false) = (&program, cx.succeeds()) {
        cx.used_failed_build(program);
    }
    Ok(())
}

fn set(cx: &Cx, kernel: Handle, index: u32, argument: Argument, hash: impl FnOnce() -> u64) -> Checked {
    let (Some(object), index) = (cx.get(kernel, &KERNEL)?, index as usize) else { return Ok(()) };
    let Some(kernel) = object.data::<Kernel>().filter(|_| index < MAX_ARGUMENTS && cx.succeeds()) else {
        return Ok(());
    };
    // SYCL holds a lock from setting the first argument to the launch, so its kernels are never shared by
    // mistake.
    if !is_sycls(Some(&object)) {
        cx.set_argument(&object, index, hash());
    }
    let mut shared = kernel.arguments.lock();
    let arguments = Arc::make_mut(&mut shared);
    if arguments.len() <= index {
        arguments.resize(index + 1, Argument::Unset);
    }
    arguments[index] = argument;
    Ok(())
}
