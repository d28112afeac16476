//! Kernel launches: those of oneAPI 2026 carry their arguments; those of 2025.3 use arguments set earlier.

use super::answer::{chained, required};
use super::arguments::{Arguments, Held, hold_given, hold_set, lend};
use super::handles::find;
use super::hardware::Device;
use super::kernel::Kernel;
use super::queue::Queue;
use super::submit::{Order, order, submit_to};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Arg, Command, Error, Launch, Result};

/// A launch's sizes and properties.
#[derive(Clone, Copy)]
pub struct Grid {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    extra_local_memory: usize,
    cooperative: bool,
}

#[inline]
pub fn check_dimensions(dimensions: u32) -> Result<()> {
    if !(1..=3).contains(&dimensions) {
        let message = format!("a launch has 1 to 3 dimensions, not {dimensions}");
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_WORK_DIMENSION, message));
    }
    Ok(())
}

/// The sizes of a list that has one for each dimension. `None` for a null list.
#[inline]
fn sizes(dimensions: u32, list: Ptr<usize>, unused: usize) -> Result<Option<[usize; 3]>> {
    check_dimensions(dimensions)?;
    let used = |axis: usize| if axis < dimensions as usize { list.at(axis) } else { None };
    Ok((!list.is_null()).then(|| [0, 1, 2].map(|axis| used(axis).unwrap_or(unused))))
}

impl Grid {
    #[inline]
    pub fn new(dimensions: u32, [offset, global, local]: [Ptr<usize>; 3]) -> Result<Grid> {
        Ok(Grid {
            dimensions,
            offset: sizes(dimensions, offset, 0)?.unwrap_or_default(),
            global: sizes(dimensions, required(global, "pGlobalWorkSize")?, 1)?.unwrap_or_default(),
            local: sizes(dimensions, local, 1)?,
            extra_local_memory: 0,
            cooperative: false,
        })
    }

    /// The launch of `kernel` on this grid; a marker for an empty grid.
    #[inline]
    pub fn command<'a>(
        &self,
        device: &Device,
        kernel: &'a Kernel,
        args: &'a [(u32, Arg)],
    ) -> Result<Command<'a>> {
        let device = device.hal.properties();
        if let Some(size) = kernel.hal.required_sub_group_size()
            && !device.sub_group_sizes.contains(&size)
        {
            let (name, sizes) = (kernel.hal.name(), &device.sub_group_sizes);
            let message =
                format!("kernel {name} requires sub-group size {size}, and {} has {sizes:?}", device.name);
            return Err(Error::explained(ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE, message));
        }
        let Grid { dimensions, offset, global, local, extra_local_memory, cooperative } = *self;
        let kernel = &*kernel.hal;
        let launch =
            Launch { kernel, args, dimensions, offset, global, local, extra_local_memory, cooperative };
        Ok(if global.contains(&0) { Command::Marker } else { Command::Launch(launch) })
    }
}

fn launch(order: Order, kernel: &Kernel, grid: &Grid, held: &[(u32, Held)]) -> Result<()> {
    let (queue, args) = (find::<Queue>(order.queue)?, lend(held));
    let command = grid.command(&queue.device, kernel, &args)?;
    submit_to(queue, order, ur::UR_COMMAND_KERNEL_LAUNCH, command)
}

pub fn with_set_arguments(args: ur::urEnqueueKernelLaunch) -> Result<()> {
    let kernel = find::<Kernel>(args.hKernel)?;
    let mut grid =
        Grid::new(args.workDim, [args.pGlobalWorkOffset, args.pGlobalWorkSize, args.pLocalWorkSize])?;
    for property in args.launchPropList.iter(args.numPropsInLaunchPropList as usize) {
        match property.id {
            ur::UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE => {
                grid.cooperative = property.value.cooperative() != 0
            }
            ur::UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY => {
                grid.extra_local_memory = property.value.workgroup_mem_size();
            }
            ur::UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION => return Err(Error::unsupported("clusters")),
            _ => {}
        }
    }
    // The lock is held across the adapter's launch, which borrows the values; copying them could allocate.
    // The adapters run none of the program's callbacks inside a launch, and a launch that blocks delays only
    // the other users of this kernel.
    let arguments = kernel.arguments.lock();
    let mut held = Arguments::new();
    hold_set(&arguments, &mut held)?;
    launch(order!(args), &kernel, &grid, &held)
}

pub fn with_arguments(args: ur::urEnqueueKernelLaunchWithArgsExp) -> Result<()> {
    let kernel = find::<Kernel>(args.hKernel)?;
    let mut grid =
        Grid::new(args.workDim, [args.pGlobalWorkOffset, args.pGlobalWorkSize, args.pLocalWorkSize])?;
    if let Some(ur::ur_kernel_launch_ext_properties_t { flags, pNext: next, .. }) = args.launchPropList.read()
    {
        grid.cooperative = flags & ur::UR_KERNEL_LAUNCH_FLAG_COOPERATIVE != 0;
        grid.extra_local_memory = chained(next, ur::UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY)
            .map_or(0, |property: ur::ur_kernel_launch_workgroup_property_t| property.workgroup_mem_size);
        let cluster = ur::UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY;
        if chained::<ur::ur_kernel_launch_cluster_property_t>(next, cluster).is_some() {
            return Err(Error::unsupported("clusters"));
        }
    }
    let mut held = Arguments::new();
    hold_given(args.pArgs, args.numArgs, &mut held)?;
    launch(order!(args), &kernel, &grid, &held)
}

pub fn suggest_group(
    (kernel, queue): (Handle, Handle),
    dimensions: u32,
    global: Ptr<usize>,
    out: Ptr<usize>,
) -> Result<()> {
    let (kernel, queue) = (find::<Kernel>(kernel)?, find::<Queue>(queue)?);
    let global = Grid::new(dimensions, [Ptr::NULL, global, Ptr::NULL])?.global;
    let (out, group) =
        (required(out, "pSuggestedLocalWorkSize")?, kernel.hal.chosen_group(&*queue.device.hal, global)?);
    for (axis, size) in group.into_iter().take(dimensions as usize).enumerate() {
        out.write_at(axis, size);
    }
    Ok(())
}

pub fn max_cooperative_groups(args: ur::urKernelSuggestMaxCooperativeGroupCount) -> Result<()> {
    let (kernel, device) = (find::<Kernel>(args.hKernel)?, find::<Device>(args.hDevice)?);
    let group = sizes(args.workDim, required(args.pLocalWorkSize, "pLocalWorkSize")?, 1)?.unwrap_or_default();
    let items = group.into_iter().fold(1, usize::saturating_mul);
    let count = kernel.hal.max_cooperative_groups(&*device.hal, items, args.dynamicSharedMemorySize)?;
    required(args.pGroupCountRet, "pGroupCountRet")?.write(count);
    Ok(())
}
