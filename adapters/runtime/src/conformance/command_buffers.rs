//! Checks of command buffers: their order, their launches and their updates.

use super::commands::ITEMS;
use super::errors::expect_status;
use super::suite::{Checked, Suite, expect};
use crate::api::call::{call, list, output, ptr};
use crate::api::context::Child;
use crate::api::queue::enqueue;
use crate::{Event, Kernel, Memory, Queue, QueueOptions, Result};
use offtrace_api::{Handle, Ptr, ur};
use std::sync::Arc;

/// `call!` of an append function, with the arguments that all of them have. It gives the command's sync point.
macro_rules! append {
    ($buffer:expr, $after:expr, $command:expr, $function:ident { $($fields:tt)* }) => {
        output(|pSyncPoint| {
            call!($function {
                hCommandBuffer: $buffer.handle(),
                numSyncPointsInWaitList: $after.len() as u32,
                pSyncPointWaitList: list($after),
                numEventsInWaitList: 0,
                phEventWaitList: Ptr::NULL,
                pSyncPoint,
                phEvent: Ptr::NULL,
                phCommand: $command,
                $($fields)*
            })
        })
    };
}

struct Recording(Arc<Child>);

impl Recording {
    fn new(suite: &Suite, is_updatable: bool) -> Result<Recording> {
        let desc = ur::ur_exp_command_buffer_desc_t {
            stype: ur::UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
            isUpdatable: is_updatable.into(),
            ..ur::ur_exp_command_buffer_desc_t::zeroed()
        };
        let (hContext, hDevice, pCommandBufferDesc) =
            (suite.context.handle(), suite.device().handle(), ptr(&desc));
        // SAFETY: the description outlives the call.
        let create = |phCommandBuffer| unsafe {
            call!(urCommandBufferCreateExp { hContext, hDevice, pCommandBufferDesc, phCommandBuffer })
        };
        suite.context.child(ur::id::urCommandBufferReleaseExp, create).map(Recording)
    }

    fn handle(&self) -> Handle {
        self.0.reference.handle
    }

    fn fill(&self, memory: &Memory<f32>, value: f32, after: &[u32]) -> Result<u32> {
        let (hBuffer, pPattern, size) = (memory.handle().unwrap_or_default(), ptr(&value), ITEMS * 4);
        // SAFETY: the pattern and the list outlive the call.
        unsafe {
            append!(
                self,
                after,
                Ptr::NULL,
                urCommandBufferAppendMemBufferFillExp { hBuffer, pPattern, patternSize: 4, offset: 0, size }
            )
        }
    }

    fn copy(&self, sides: [&Memory<f32>; 2], after: &[u32]) -> Result<u32> {
        let ([hSrcMem, hDstMem], size) = (sides.map(|memory| memory.handle().unwrap_or_default()), ITEMS * 4);
        // SAFETY: the list outlives the call.
        unsafe {
            append!(
                self,
                after,
                Ptr::NULL,
                urCommandBufferAppendMemBufferCopyExp { hSrcMem, hDstMem, srcOffset: 0, dstOffset: 0, size }
            )
        }
    }

    /// Adds twice `x` to `y`.
    fn axpy(
        &self,
        kernel: &Kernel,
        [x, y]: [&Memory<f32>; 2],
        after: &[u32],
        command: Ptr<Handle>,
    ) -> Result<u32> {
        let given = [crate::Arg::value(&2f32), crate::Arg::input(x), crate::Arg::memory(y)];
        let args: Vec<_> = (0..)
            .zip(&given)
            .map(|(index, arg)| ur::ur_exp_kernel_arg_properties_t { index, ..arg.0 })
            .collect();
        // SAFETY: the lists outlive the call, and the buffers have the size of the grid.
        unsafe {
            append!(
                self,
                after,
                command,
                urCommandBufferAppendKernelLaunchWithArgsExp {
                    hKernel: kernel.handle(),
                    workDim: 1,
                    pGlobalWorkOffset: ptr(&0usize),
                    pGlobalWorkSize: ptr(&ITEMS),
                    pLocalWorkSize: Ptr::NULL,
                    numArgs: 3,
                    pArgs: list(&args),
                    numKernelAlternatives: 0,
                    phKernelAlternatives: Ptr::NULL,
                }
            )
        }
    }

    fn finalize(&self) -> Result<()> {
        // SAFETY: the call has no pointer.
        unsafe { call!(urCommandBufferFinalizeExp { hCommandBuffer: self.handle() }) }
    }

    fn launch(&self, queue: &Queue, after: &[&Event]) -> Result<Event> {
        // SAFETY: the buffers of the commands are alive.
        queue.submit(after, |step| unsafe {
            enqueue!(step, urEnqueueCommandBufferExp { hCommandBuffer: self.handle() })
        })
    }
}

pub fn replays(suite: &Suite) -> Checked {
    let (kernel, [x, y], [copy, sum]) = (suite.kernel("axpy")?, suite.operands()?, suite.operands()?);
    let recording = Recording::new(suite, false)?;
    // Two branches that join: `y` becomes 5 + 2 * 3, and `sum` grows by twice a copy of that.
    let filled = [recording.fill(&x, 3.0, &[])?, recording.fill(&y, 5.0, &[])?];
    let joined = recording.axpy(&kernel, [&x, &y], &filled, Ptr::NULL)?;
    let copied = recording.copy([&y, &copy], &[joined])?;
    recording.axpy(&kernel, [&copy, &sum], &[copied], Ptr::NULL)?;
    recording.finalize()?;
    let unordered = suite.context.queue(QueueOptions { out_of_order: true, ..QueueOptions::default() })?;
    let first = recording.launch(&suite.queue, &[])?;
    let second = recording.launch(&unordered, &[&first])?;
    let third = recording.launch(&unordered, &[&second])?;
    expect("the sum of three launches", suite.queue.read(&sum, &[&third])?, vec![66.0; ITEMS])?;

    let empty = Recording::new(suite, false)?;
    empty.finalize()?;
    Ok(empty.launch(&suite.queue, &[])?.wait()?)
}

pub fn updates(suite: &Suite) -> Checked {
    let (kernel, [x, y], [_, other]) = (suite.kernel("axpy")?, suite.operands()?, suite.operands()?);
    let recording = Recording::new(suite, true)?;
    let hCommand = output(|command| recording.axpy(&kernel, [&x, &y], &[], command).map(drop))?;
    recording.finalize()?;
    recording.launch(&suite.queue, &[])?;
    let value = ur::ur_exp_command_buffer_update_value_arg_desc_t {
        stype: ur::UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC,
        argSize: 4,
        pNewValueArg: ptr(&7f32),
        ..offtrace_api::Zeroable::zeroed()
    };
    let target = ur::ur_exp_command_buffer_update_memobj_arg_desc_t {
        stype: ur::UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_MEMOBJ_ARG_DESC,
        argIndex: 2,
        hNewMemObjArg: other.handle().unwrap_or_default(),
        ..offtrace_api::Zeroable::zeroed()
    };
    let update = ur::ur_exp_command_buffer_update_kernel_launch_desc_t {
        stype: ur::UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC,
        hCommand,
        numNewMemObjArgs: 1,
        numNewValueArgs: 1,
        newWorkDim: 1,
        pNewMemObjArgList: ptr(&target),
        pNewValueArgList: ptr(&value),
        pNewGlobalWorkSize: ptr(&(ITEMS / 2)),
        ..offtrace_api::Zeroable::zeroed()
    };
    let (hCommandBuffer, pUpdateKernelLaunch) = (recording.handle(), ptr(&update));
    // SAFETY: the descriptions outlive the call, and the new buffer has the size of the old one.
    unsafe {
        call!(urCommandBufferUpdateKernelLaunchExp {
            hCommandBuffer,
            numKernelUpdates: 1,
            pUpdateKernelLaunch
        })
    }?;
    recording.launch(&suite.queue, &[])?;
    expect("the launch before the update", suite.queue.read(&y, &[])?, vec![2.0; ITEMS])?;
    expect(
        "the launch after it",
        suite.queue.read(&other, &[])?,
        [[7.0; ITEMS / 2], [0.0; ITEMS / 2]].concat(),
    )
}

pub fn mistakes(suite: &Suite) -> Checked {
    const NOT_NOW: offtrace_api::Status = ur::UR_RESULT_ERROR_INVALID_OPERATION;
    let (recording, [x, _]) = (Recording::new(suite, false)?, suite.operands()?);
    let unknown = ur::UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP;
    expect_status("a wait for a later command", recording.fill(&x, 0.0, &[0]), unknown)?;
    expect_status("a launch before the end of the recording", recording.launch(&suite.queue, &[]), NOT_NOW)?;
    recording.finalize()?;
    expect_status("a command after it", recording.fill(&x, 0.0, &[]), NOT_NOW)?;
    expect_status("a second end", recording.finalize(), NOT_NOW)
}
