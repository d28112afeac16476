//! A launch: work sizes into a grid of blocks, and arguments into the driver's list of parameters.

use crate::buffer::Buffer;
use crate::device::Device;
use crate::function::Function;
use crate::kernel::{Kernel, chosen_block};
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_hal::{Arg, Error, Launch, Result, downcast, ur};
use smallvec::SmallVec;

/// A local memory argument is aligned to its size, up to that of SYCL's widest vector.
const LOCAL_ALIGNMENT: usize = 128;
/// The size of the global offset as a parameter.
const OFFSET_BYTES: usize = size_of::<[u32; 3]>();

/// One parameter's bytes.
#[derive(Clone, Copy)]
enum Value<'a> {
    Given(&'a [u8]),
    Address([u8; 8]),
    /// Where a local memory argument starts in the block's dynamic shared memory.
    SharedOffset([u8; 4]),
    GlobalOffset([[u8; 4]; 3]),
}

impl Value<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Value::Given(bytes) => bytes,
            Value::Address(bytes) => bytes,
            Value::SharedOffset(bytes) => bytes,
            Value::GlobalOffset(bytes) => bytes.as_flattened(),
        }
    }
}

type Values<'a> = SmallVec<[Value<'a>; 12]>;

/// Launches on a live stream, with the context current. The kernel must be sound with its arguments.
#[allow(non_snake_case, reason = "the names of the driver's parameters")]
pub unsafe fn issue(device: &Device, launch: &Launch, hStream: Handle) -> Result<()> {
    with_parameters(device, launch, |parameters| {
        let cuda::CUDA_KERNEL_NODE_PARAMS { func: f, sharedMemBytes, kernelParams, extra, .. } = *parameters;
        let cuda::CUDA_KERNEL_NODE_PARAMS { gridDimX, gridDimY, gridDimZ, .. } = *parameters;
        let cuda::CUDA_KERNEL_NODE_PARAMS { blockDimX, blockDimY, blockDimZ, .. } = *parameters;
        // SAFETY: the caller's promise; the parameters outlive the call.
        unsafe {
            if launch.cooperative {
                device.driver.call(cuda::cuLaunchCooperativeKernel {
                    f,
                    gridDimX,
                    gridDimY,
                    gridDimZ,
                    blockDimX,
                    blockDimY,
                    blockDimZ,
                    sharedMemBytes,
                    hStream,
                    kernelParams,
                })
            } else {
                device.driver.call(cuda::cuLaunchKernel {
                    f,
                    gridDimX,
                    gridDimY,
                    gridDimZ,
                    blockDimX,
                    blockDimY,
                    blockDimZ,
                    sharedMemBytes,
                    hStream,
                    kernelParams,
                    extra,
                })
            }
        }
    })
}

/// Lends `work` a launch in the driver's terms. The context must be current.
#[inline]
#[allow(non_snake_case, reason = "the names of the driver's parameters")]
pub fn with_parameters(
    device: &Device,
    launch: &Launch,
    work: impl FnOnce(&cuda::CUDA_KERNEL_NODE_PARAMS) -> Result<()>,
) -> Result<()> {
    let mut values = Values::new();
    let shared = add_arguments(launch, &mut values)?;
    let function = add_offset(downcast::<Kernel>(launch.kernel)?.on(device)?, launch.offset, &mut values)?;
    check_parameters(function, &values)?;

    let block = launch.local.unwrap_or_else(|| chosen_block(function, launch.global));
    check_block(function, block, shared)?;
    let [gridDimX, gridDimY, gridDimZ] = grid(function, launch.global, block)?;
    let [blockDimX, blockDimY, blockDimZ] = block.map(|size| size as u32);
    function.allow_shared(shared)?;

    let mut pointers: SmallVec<[*const u8; 12]> = values.iter().map(|value| value.bytes().as_ptr()).collect();
    // SAFETY: the values and the list outlive `work`.
    let list = unsafe { Ptr::new(pointers.as_mut_ptr()) };
    let kernelParams = if pointers.is_empty() { Ptr::NULL } else { list.cast() };
    work(&cuda::CUDA_KERNEL_NODE_PARAMS {
        func: function.handle,
        gridDimX,
        gridDimY,
        gridDimZ,
        blockDimX,
        blockDimY,
        blockDimZ,
        sharedMemBytes: shared as u32,
        kernelParams,
        ..cuda::CUDA_KERNEL_NODE_PARAMS::zeroed()
    })
}

/// Adds the global offset where the kernel or its twin takes one. Returns the function to launch.
fn add_offset<'a>(
    mut function: &'a Function,
    offset: [usize; 3],
    values: &mut Values,
) -> Result<&'a Function> {
    let takes_offset = |function: &Function| {
        function.parameters.as_ref().is_some_and(|sizes| sizes.get(values.len()..) == Some(&[OFFSET_BYTES]))
    };
    // Where the driver doesn't describe parameters, our own source is trusted to take the offset.
    let is_trusted = function.module.is_from_source && function.parameters.is_none();
    if offset != [0; 3] && !takes_offset(function) && !is_trusted {
        match function.with_offset()? {
            Some(twin) => function = twin,
            None if function.module.is_from_source => {
                let advice = "give it a last parameter of three 32-bit numbers for the offset";
                let message =
                    format!("CUDA has no global offset, and {} takes none: {advice}", function.name);
                return Err(Error::explained(ur::UR_RESULT_ERROR_INVALID_VALUE, message));
            }
            None => {}
        }
    }
    if function.parameters.is_none() || takes_offset(function) {
        let [x, y, z] = offset.map(u32::try_from);
        let too_far = |error| {
            Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("the global offset {offset:?}: {error}"))
        };
        values.push(Value::GlobalOffset(
            [x.map_err(too_far)?, y.map_err(too_far)?, z.map_err(too_far)?].map(u32::to_ne_bytes),
        ));
    }
    Ok(function)
}

/// Adds the arguments in order, and returns the dynamic shared memory that the launch needs. A work-group's
/// scratch memory is the start of that, and the local memory arguments follow it.
fn add_arguments<'a>(launch: &Launch<'a>, values: &mut Values<'a>) -> Result<usize> {
    let mut shared = launch.extra_local_memory;
    for index in 0..launch.args.iter().map(|&(index, _)| u64::from(index) + 1).max().unwrap_or(0) {
        let unset = || {
            Error::explained(ur::UR_RESULT_ERROR_INVALID_KERNEL_ARGS, format!("argument {index} is not set"))
        };
        let (_, arg) = launch.args.iter().rfind(|arg| u64::from(arg.0) == index).ok_or_else(unset)?;
        values.push(match *arg {
            Arg::Value(bytes) => Value::Given(bytes),
            Arg::Pointer(address) => Value::Address((address as u64).to_ne_bytes()),
            Arg::Buffer(None) => Value::Address([0; 8]),
            Arg::Buffer(Some(buffer)) => Value::Address(downcast::<Buffer>(buffer)?.address().to_ne_bytes()),
            Arg::Local(bytes) => {
                let alignment = bytes.min(LOCAL_ALIGNMENT).next_power_of_two();
                let offset = shared.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
                shared = offset.saturating_add(bytes);
                Value::SharedOffset((offset as u32).to_ne_bytes())
            }
            Arg::Image(_) | Arg::Sampler(_) => {
                return Err(Error::unsupported("images other than bindless ones"));
            }
        });
    }
    Ok(shared)
}

/// Checks the arguments' count and sizes, since the driver reads as many bytes as the kernel has
/// parameters for, whatever the list holds.
fn check_parameters(kernel: &Function, values: &[Value]) -> Result<()> {
    let (name, Some(sizes)) = (&kernel.name, &kernel.parameters) else { return Ok(()) };
    if sizes.len() != values.len() {
        let status = if sizes.len() < values.len() {
            ur::UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX
        } else {
            ur::UR_RESULT_ERROR_INVALID_KERNEL_ARGS
        };
        return Err(Error::explained(
            status,
            format!("{name} has {} parameters, and {} are set", sizes.len(), values.len()),
        ));
    }
    let given = values.iter().map(|value| value.bytes().len());
    match sizes.iter().zip(given).enumerate().find(|(_, (size, given))| *size != given) {
        None => Ok(()),
        Some((index, (size, given))) => {
            let message = format!("parameter {index} of {name} has {size} bytes, and its argument {given}");
            Err(Error::explained(ur::UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, message))
        }
    }
}

fn check_block(kernel: &Function, block: [usize; 3], shared: usize) -> Result<()> {
    let Function { name, registers, max_threads, .. } = kernel;
    let device = &kernel.module.scope.device;
    let limits = &device.properties;
    let threads = block.iter().fold(1usize, |product, &size| product.saturating_mul(size));
    let wrong_size = |why: String| {
        Err(Error::new(
            ur::UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            format!("a work-group of {block:?} for {name}: {why}"),
        ))
    };
    if threads == 0
        || threads > limits.max_work_group_size
        || block.iter().zip(limits.max_work_item_sizes).any(|(&size, most)| size > most)
    {
        return wrong_size(format!(
            "the device allows 1 to {} work-items, within {:?}",
            limits.max_work_group_size, limits.max_work_item_sizes
        ));
    }
    if let Some(required) = kernel.required_size.filter(|&required| required != block) {
        return wrong_size(format!("the kernel requires {required:?}"));
    }
    if threads * registers > device.registers {
        let message = format!(
            "{name} uses {registers} registers per work-item, so a work-group of {threads} needs {}, and the device has {}; \
             use at most {max_threads} work-items, or {}",
            threads * registers,
            device.registers,
            device.driver.vendor().register_advice
        );
        return Err(Error::explained(ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, message));
    }
    if threads > *max_threads {
        return wrong_size(format!("the kernel allows {max_threads} work-items"));
    }
    let local = shared.saturating_add(kernel.static_shared);
    if local as u64 > limits.local_memory {
        let message =
            format!("{name} needs {local} bytes of local memory, and the device has {}", limits.local_memory);
        return Err(Error::explained(ur::UR_RESULT_ERROR_OUT_OF_RESOURCES, message));
    }
    Ok(())
}

fn grid(kernel: &Function, global: [usize; 3], block: [usize; 3]) -> Result<[u32; 3]> {
    if global.iter().zip(block).any(|(size, block)| !size.is_multiple_of(block)) {
        return Err(Error::new(
            ur::UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            format!("work-groups of {block:?} don't divide {global:?}"),
        ));
    }
    let (grid, most) =
        ([0, 1, 2].map(|axis| global[axis] / block[axis]), kernel.module.scope.device.max_grid);
    if grid.iter().zip(most).any(|(&count, most)| count > most) {
        return Err(Error::explained(
            ur::UR_RESULT_ERROR_INVALID_WORK_ITEM_SIZE,
            format!("{grid:?} work-groups are more than the device's {most:?}"),
        ));
    }
    Ok(grid.map(|count| count as u32))
}
