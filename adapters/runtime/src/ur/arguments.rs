//! Kernel arguments: setting them, and holding their objects for a launch.

use super::answer::{bytes, required};
use super::handles::{find, find_optional};
use super::image::Sampler;
use super::kernel::{Argument, Kernel};
use super::memory::{Mem, Storage};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Arg, Error, Result};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::Arc;

/// An argument whose object is held for the launch.
#[derive(Clone)]
pub enum Held<'a> {
    Value(Cow<'a, [u8]>),
    Pointer(usize),
    Local(usize),
    Mem(Option<Arc<Mem>>),
    Sampler(Arc<Sampler>),
}

pub type Arguments<T> = SmallVec<[(u32, T); 12]>;

impl Held<'_> {
    /// The same argument, for a launch that is recorded.
    pub fn into_owned(self) -> Held<'static> {
        match self {
            Held::Value(bytes) => Held::Value(bytes.into_owned().into()),
            Held::Pointer(address) => Held::Pointer(address),
            Held::Local(size) => Held::Local(size),
            Held::Mem(mem) => Held::Mem(mem),
            Held::Sampler(sampler) => Held::Sampler(sampler),
        }
    }

    fn arg(&self) -> Arg<'_> {
        match self {
            Held::Value(bytes) => Arg::Value(bytes),
            Held::Pointer(address) => Arg::Pointer(*address),
            Held::Local(size) => Arg::Local(*size),
            Held::Sampler(sampler) => Arg::Sampler(&*sampler.hal),
            Held::Mem(None) => Arg::Buffer(None),
            Held::Mem(Some(mem)) => match &mem.storage {
                Storage::Buffer(buffer) => Arg::Buffer(Some(&**buffer)),
                Storage::Image(image) => Arg::Image(&**image),
            },
        }
    }
}

/// The arguments as an adapter takes them.
#[inline]
pub fn lend<'a>(held: &'a [(u32, Held)]) -> Arguments<Arg<'a>> {
    held.iter().map(|(index, held)| (*index, held.arg())).collect()
}

/// Holds the arguments that `urKernelSetArg*` has set.
#[inline]
pub fn hold_set<'a>(arguments: &'a [(u32, Argument)], held: &mut Arguments<Held<'a>>) -> Result<()> {
    for (index, argument) in arguments {
        let argument = match argument {
            Argument::Value(value) => Held::Value(Cow::Borrowed(value)),
            Argument::Pointer(address) => Held::Pointer(*address),
            Argument::Local(size) => Held::Local(*size),
            Argument::Mem(handle) => Held::Mem(find_optional(*handle)?),
            Argument::Sampler(handle) => Held::Sampler(find(*handle)?),
        };
        held.push((*index, argument));
    }
    Ok(())
}

/// Holds the arguments that come with a call. They borrow from the caller, until the call returns.
#[inline]
pub fn hold_given(
    list: Ptr<ur::ur_exp_kernel_arg_properties_t>,
    count: u32,
    held: &mut Arguments<Held>,
) -> Result<()> {
    if count > 0 {
        required(list, "pArgs")?;
    }
    for given in list.iter(count as usize) {
        let argument = match given.type_ {
            ur::UR_EXP_KERNEL_ARG_TYPE_VALUE => {
                // SAFETY: UR requires a value of this size.
                Held::Value(unsafe { bytes(given.value.value(), given.size, "an argument's value") }?.into())
            }
            ur::UR_EXP_KERNEL_ARG_TYPE_POINTER => Held::Pointer(given.value.pointer().address()),
            ur::UR_EXP_KERNEL_ARG_TYPE_LOCAL => Held::Local(given.size),
            ur::UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ => Held::Mem(find_optional(given.value.memObjTuple().hMem)?),
            ur::UR_EXP_KERNEL_ARG_TYPE_SAMPLER => Held::Sampler(find(given.value.sampler())?),
            other => {
                let message = format!("argument {} has the unknown type {other}", given.index);
                return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_ENUMERATION, message));
            }
        };
        held.push((given.index, argument));
    }
    Ok(())
}

pub fn set_argument(kernel: Handle, index: u32, argument: Argument) -> Result<()> {
    match argument {
        Argument::Mem(handle) => drop(find_optional::<Mem>(handle)?),
        Argument::Sampler(handle) => drop(find::<Sampler>(handle)?),
        _ => {}
    }
    let kernel = find::<Kernel>(kernel)?;
    let mut arguments = kernel.arguments.lock();
    match arguments.binary_search_by_key(&index, |(index, _)| *index) {
        Ok(position) => arguments[position].1 = argument,
        Err(position) => arguments.insert(position, (index, argument)),
    }
    Ok(())
}

pub fn set_value(args: ur::urKernelSetArgValue) -> Result<()> {
    // SAFETY: UR requires a value of this size.
    let value = unsafe { bytes(args.pArgValue, args.argSize, "pArgValue") }?;
    set_argument(args.hKernel, args.argIndex, Argument::Value(SmallVec::from_slice(value)))
}
