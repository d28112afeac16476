//! The entry points that add a command to a command buffer.

use super::recorded::{Recorded, RecordedLaunch, Step};
use super::{CommandBuffer, CommandRef, Phase, wrong_phase};
use crate::ur::answer::required;
use crate::ur::arguments::{Arguments, Held, hold_given, hold_set};
use crate::ur::handles::{self, Handled, Id, find, find_all};
use crate::ur::kernel::Kernel;
use crate::ur::launch::Grid;
use crate::ur::transfer::{Shape, Side, Transfer};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Error, Result};
use std::sync::Arc;

/// The arguments that all append functions have.
struct Position {
    buffer: Handle,
    wait_count: u32,
    wait: Ptr<u32>,
    has_events: bool,
    sync_point: Ptr<u32>,
    command: Ptr<Handle>,
}

/// The [`Position`] among an append function's arguments.
macro_rules! position {
    ($args:ident) => {
        Position {
            buffer: $args.hCommandBuffer,
            wait_count: $args.numSyncPointsInWaitList,
            wait: $args.pSyncPointWaitList,
            has_events: $args.numEventsInWaitList > 0 || !$args.phEvent.is_null(),
            sync_point: $args.pSyncPoint,
            command: $args.phCommand,
        }
    };
}

impl Position {
    fn append(self, command: Recorded) -> Result<()> {
        let buffer = find::<CommandBuffer>(self.buffer)?;
        let mut state = buffer.state.lock();
        if self.has_events {
            return Err(Error::unsupported("events inside a command buffer"));
        }
        if !matches!(state.phase, Phase::Recording) {
            return Err(wrong_phase("is finalized"));
        }
        if !self.command.is_null() && buffer.desc.isUpdatable == 0 {
            return Err(wrong_phase("is not updatable, and so has no handles for its commands"));
        }
        let position = state.steps.len();
        let is_in_order = buffer.desc.isInOrder != 0;
        let after =
            if is_in_order { position.checked_sub(1).into_iter().collect() } else { self.after(position)? };
        state.steps.push(Step { command, after });
        self.sync_point.write(position as u32);
        if !self.command.is_null() {
            let handle = handles::register(CommandRef { id: Id::new(), buffer: self.buffer, position });
            self.command.write(handle.handle());
            state.handles.push(handle);
        }
        Ok(())
    }

    /// The wait list of the command at `position`.
    fn after(&self, position: usize) -> Result<Vec<usize>> {
        if (self.wait_count == 0) != self.wait.is_null() {
            let message =
                format!("the list of {} sync points is {:#x}", self.wait_count, self.wait.address());
            return Err(Error::new(
                ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
                message,
            ));
        }
        let mut after: Vec<usize> =
            self.wait.iter(self.wait_count as usize).map(|point| point as usize).collect();
        after.sort_unstable();
        after.dedup();
        if let Some(point) = after.last().filter(|&&point| point >= position) {
            let message = format!("the command buffer has no sync point {point}");
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP, message));
        }
        Ok(after)
    }

    fn copy(self, from: Side, to: Side) -> Result<()> {
        self.append(Recorded::Transfer(Transfer::Copy(from, to)))
    }

    fn launch(
        self,
        kernel: Arc<Kernel>,
        mut choices: Vec<Arc<Kernel>>,
        grid: Grid,
        held: Arguments<Held>,
    ) -> Result<()> {
        if choices.iter().any(|other| Arc::ptr_eq(other, &kernel)) {
            return Err(Error::new(
                ur::UR_RESULT_ERROR_INVALID_VALUE,
                "the kernel is among its own alternatives",
            ));
        }
        choices.push(kernel.clone());
        let arguments = held.into_iter().map(|(index, held)| (index, held.into_owned())).collect();
        self.append(Recorded::Launch(RecordedLaunch { kernel, choices, grid, arguments }))
    }
}

pub fn launch_with_set_arguments(args: ur::urCommandBufferAppendKernelLaunchExp) -> Result<()> {
    let (kernel, choices) =
        (find::<Kernel>(args.hKernel)?, find_all(args.phKernelAlternatives, args.numKernelAlternatives)?);
    let grid = Grid::new(args.workDim, [args.pGlobalWorkOffset, args.pGlobalWorkSize, args.pLocalWorkSize])?;
    let (arguments, mut held) = (kernel.arguments.lock().clone(), Arguments::new());
    hold_set(&arguments, &mut held)?;
    position!(args).launch(kernel, choices, grid, held)
}

pub fn launch_with_arguments(args: ur::urCommandBufferAppendKernelLaunchWithArgsExp) -> Result<()> {
    let (kernel, choices) =
        (find::<Kernel>(args.hKernel)?, find_all(args.phKernelAlternatives, args.numKernelAlternatives)?);
    let grid = Grid::new(args.workDim, [args.pGlobalWorkOffset, args.pGlobalWorkSize, args.pLocalWorkSize])?;
    let mut held = Arguments::new();
    hold_given(args.pArgs, args.numArgs, &mut held)?;
    position!(args).launch(kernel, choices, grid, held)
}

pub fn copy_usm(args: ur::urCommandBufferAppendUSMMemcpyExp) -> Result<()> {
    let shape = Shape::linear(0, args.size);
    position!(args).copy(shape.at(args.pSrc, "pSrc")?, shape.at(args.pDst, "pDst")?)
}

pub fn fill_usm(args: ur::urCommandBufferAppendUSMFillExp) -> Result<()> {
    let to = Shape::linear(0, args.size).at(args.pMemory, "pMemory")?;
    position!(args).append(Recorded::Transfer(Transfer::fill(to, args.pPattern, args.patternSize)?))
}

pub fn fill_buffer(args: ur::urCommandBufferAppendMemBufferFillExp) -> Result<()> {
    let to = Shape::linear(args.offset, args.size).in_buffer(args.hBuffer)?;
    position!(args).append(Recorded::Transfer(Transfer::fill(to, args.pPattern, args.patternSize)?))
}

pub fn copy_buffer(args: ur::urCommandBufferAppendMemBufferCopyExp) -> Result<()> {
    let from = Shape::linear(args.srcOffset, args.size).in_buffer(args.hSrcMem)?;
    position!(args).copy(from, Shape::linear(args.dstOffset, args.size).in_buffer(args.hDstMem)?)
}

pub fn write_buffer(args: ur::urCommandBufferAppendMemBufferWriteExp) -> Result<()> {
    let to = Shape::linear(args.offset, args.size).in_buffer(args.hBuffer)?;
    position!(args).copy(Shape::linear(0, args.size).at(args.pSrc, "pSrc")?, to)
}

pub fn read_buffer(args: ur::urCommandBufferAppendMemBufferReadExp) -> Result<()> {
    let from = Shape::linear(args.offset, args.size).in_buffer(args.hBuffer)?;
    position!(args).copy(from, Shape::linear(0, args.size).at(args.pDst, "pDst")?)
}

pub fn copy_rect(args: ur::urCommandBufferAppendMemBufferCopyRectExp) -> Result<()> {
    let from = Shape::rect(args.srcOrigin, [args.srcRowPitch, args.srcSlicePitch], args.region);
    let to = Shape::rect(args.dstOrigin, [args.dstRowPitch, args.dstSlicePitch], args.region);
    position!(args).copy(from.in_buffer(args.hSrcMem)?, to.in_buffer(args.hDstMem)?)
}

pub fn write_rect(args: ur::urCommandBufferAppendMemBufferWriteRectExp) -> Result<()> {
    let from = Shape::rect(args.hostOffset, [args.hostRowPitch, args.hostSlicePitch], args.region);
    let to = Shape::rect(args.bufferOffset, [args.bufferRowPitch, args.bufferSlicePitch], args.region);
    position!(args).copy(from.at(args.pSrc, "pSrc")?, to.in_buffer(args.hBuffer)?)
}

pub fn read_rect(args: ur::urCommandBufferAppendMemBufferReadRectExp) -> Result<()> {
    let from = Shape::rect(args.bufferOffset, [args.bufferRowPitch, args.bufferSlicePitch], args.region);
    let to = Shape::rect(args.hostOffset, [args.hostRowPitch, args.hostSlicePitch], args.region);
    position!(args).copy(from.in_buffer(args.hBuffer)?, to.at(args.pDst, "pDst")?)
}

pub fn prefetch(args: ur::urCommandBufferAppendUSMPrefetchExp) -> Result<()> {
    required(args.pMemory, "pMemory")?;
    position!(args).append(Recorded::Hint)
}

pub fn advise(args: ur::urCommandBufferAppendUSMAdviseExp) -> Result<()> {
    required(args.pMemory, "pMemory")?;
    position!(args).append(Recorded::Hint)
}
