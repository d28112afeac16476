//! Updates of the launches of a finalized command buffer.

use super::recorded::{Recorded, RecordedLaunch, Step};
use super::{CommandBuffer, CommandRef, Phase, State, wrong_phase};
use crate::ur::answer::{bytes, required};
use crate::ur::arguments::{Held, lend};
use crate::ur::handles::{find, find_optional};
use crate::ur::kernel::Kernel;
use crate::ur::launch::check_dimensions;
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{self as hal, Command, Error, Result};
use std::sync::Arc;

type Update = ur::ur_exp_command_buffer_update_kernel_launch_desc_t;

pub fn launches(args: ur::urCommandBufferUpdateKernelLaunchExp) -> Result<()> {
    let buffer = find::<CommandBuffer>(args.hCommandBuffer)?;
    let State { phase, steps, .. } = &mut *buffer.state.lock();
    if buffer.desc.isUpdatable == 0 {
        return Err(wrong_phase("is not updatable"));
    }
    if matches!(phase, Phase::Recording) {
        return Err(wrong_phase("is not finalized"));
    }
    if args.numKernelUpdates == 0 {
        return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, "there is no update"));
    }
    // Every update is checked before the first takes effect.
    let updates =
        required(args.pUpdateKernelLaunch, "pUpdateKernelLaunch")?.iter(args.numKernelUpdates as usize);
    let mut changed: Vec<(usize, RecordedLaunch)> = Vec::new();
    for update in updates {
        let (position, recorded) = launch_of(update.hCommand, args.hCommandBuffer, steps)?;
        let latest =
            changed.iter().rfind(|(other, _)| *other == position).map_or(recorded, |(_, launch)| launch);
        changed.push((position, updated(latest.clone(), &update)?));
    }
    let mut is_current = true;
    for (position, launch) in changed {
        if let Phase::Graph(graph, _) = phase {
            is_current = is_current && update_node(&buffer, &**graph, position, &launch)?;
        }
        steps[position].command = Recorded::Launch(launch);
    }
    if let Phase::Graph(graph, latest) = phase
        && !is_current
    {
        // Nothing else would order the new graph's launches after the old one's.
        latest.take().map_or(Ok(()), |queue| queue.hal.finish())?;
        *graph = buffer.create_graph(steps)?;
    }
    Ok(())
}

/// Returns false if the adapter can't make this change in place.
fn update_node(
    buffer: &CommandBuffer,
    graph: &dyn hal::Graph,
    position: usize,
    launch: &RecordedLaunch,
) -> Result<bool> {
    let arguments = lend(&launch.arguments);
    let Command::Launch(launch) = launch.grid.command(&buffer.device, &launch.kernel, &arguments)? else {
        return Ok(false);
    };
    // SAFETY: UR's requirements on a launch's memory and kernel are the adapter's.
    match unsafe { graph.update(position, &launch) } {
        Err(error) if error.is_unsupported() => Ok(false),
        result => result.map(|()| true),
    }
}

fn launch_of(command: Handle, buffer: Handle, steps: &[Step]) -> Result<(usize, &RecordedLaunch)> {
    let command = find::<CommandRef>(command)?;
    match steps.get(command.position).map(|step| &step.command) {
        Some(Recorded::Launch(launch)) if command.buffer == buffer => Ok((command.position, launch)),
        _ => Err(Error::new(
            ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
            "the command is not a launch of this command buffer",
        )),
    }
}

fn updated(mut launch: RecordedLaunch, update: &Update) -> Result<RecordedLaunch> {
    let invalid = |why| Err(Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, why));
    if let Some(kernel) = find_optional::<Kernel>(update.hNewKernel)?
        && !Arc::ptr_eq(&kernel, &launch.kernel)
    {
        if !launch.choices.iter().any(|choice| Arc::ptr_eq(choice, &kernel)) {
            return invalid("the new kernel is not among the command's alternatives");
        }
        (launch.kernel, launch.arguments) = (kernel, Vec::new());
    }
    let list = |list: Ptr<usize>, unused| {
        // SAFETY: UR requires each list to have a size for each dimension.
        let given: Vec<usize> = unsafe { list.trusted() }.iter(update.newWorkDim.min(3) as usize).collect();
        (!list.is_null()).then(|| [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(unused)))
    };
    check_dimensions(update.newWorkDim)?;
    let (offset, global, local) = (
        list(update.pNewGlobalWorkOffset, 0),
        list(update.pNewGlobalWorkSize, 1),
        list(update.pNewLocalWorkSize, 1),
    );
    let grid = &mut launch.grid;
    if update.newWorkDim != grid.dimensions && (offset.is_none() || global.is_none()) {
        return invalid("a new number of dimensions needs a new offset and a new size");
    }
    grid.local = if global.is_some() { local } else { local.or(grid.local) };
    (grid.dimensions, grid.offset, grid.global) =
        (update.newWorkDim, offset.unwrap_or(grid.offset), global.unwrap_or(grid.global));
    for (index, argument) in arguments(update)? {
        launch.arguments.retain(|(other, _)| *other != index);
        launch.arguments.push((index, argument));
    }
    Ok(launch)
}

fn arguments(update: &Update) -> Result<Vec<(u32, Held<'static>)>> {
    let mut all = Vec::new();
    // SAFETY: UR requires lists of these lengths, a pointer behind each new pointer, and values of these sizes.
    unsafe {
        for new in update.pNewMemObjArgList.trusted().iter(update.numNewMemObjArgs as usize) {
            all.push((new.argIndex, Held::Mem(find_optional(new.hNewMemObjArg)?)));
        }
        for new in update.pNewPointerArgList.trusted().iter(update.numNewPointerArgs as usize) {
            let address = new.pNewPointerArg.cast::<usize>().trusted().read().unwrap_or(0);
            all.push((new.argIndex, Held::Pointer(address)));
        }
        for new in update.pNewValueArgList.trusted().iter(update.numNewValueArgs as usize) {
            // With no value, the size is that of local memory.
            let value = bytes(new.pNewValueArg, new.argSize, "pNewValueArg");
            all.push((
                new.argIndex,
                value.map_or(Held::Local(new.argSize), |value| Held::Value(value.to_vec().into())),
            ));
        }
    }
    Ok(all)
}
