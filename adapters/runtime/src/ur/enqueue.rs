//! The enqueue functions for markers, and for the copies, fills and maps of buffers and USM.

use super::answer::{required, text};
use super::handles::find;
use super::memory::Mem;
use super::program::Program;
use super::queue::Queue;
use super::submit::{Order, order, submit, submit_work};
use super::transfer::{Shape, Side, Transfer};
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Command, Error, Result, Work};
use std::cell::Cell;
use std::ffi::{c_char, c_void};

fn copy(order: Order, kind: ur::ur_command_t, from: Side, to: Side) -> Result<()> {
    submit(order, kind, Transfer::Copy(from, to).command()?)
}

pub fn marker(args: ur::urEnqueueEventsWait) -> Result<()> {
    submit(order!(args), ur::UR_COMMAND_EVENTS_WAIT, Command::Marker)
}

pub fn barrier(args: ur::urEnqueueEventsWaitWithBarrier) -> Result<()> {
    submit(order!(args), ur::UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, Command::Barrier)
}

pub fn barrier_ext(args: ur::urEnqueueEventsWaitWithBarrierExt) -> Result<()> {
    submit(order!(args), ur::UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, Command::Barrier)
}

pub fn timestamp(args: ur::urEnqueueTimestampRecordingExp) -> Result<()> {
    required(args.phEvent, "phEvent")?;
    let order = order!(args).blocking(args.blocking);
    submit_work(find(args.hQueue)?, order, ur::UR_COMMAND_TIMESTAMP_RECORDING_EXP, Work::Timestamp)
}

pub fn native_command(args: ur::urEnqueueNativeCommandExp) -> Result<()> {
    type Enqueue = unsafe extern "C" fn(Handle, Ptr<c_void>);
    // SAFETY: UR requires null or a `ur_exp_enqueue_native_command_function_t`.
    let enqueue = unsafe { std::mem::transmute::<usize, Option<Enqueue>>(args.pfnNativeEnqueue.0) };
    let null = || Error::new(ur::UR_RESULT_ERROR_INVALID_NULL_POINTER, "pfnNativeEnqueue is null");
    let enqueue = enqueue.ok_or_else(null)?;
    // SAFETY: these are the arguments that the program asked for.
    let run = || unsafe { enqueue(args.hQueue, args.data) };
    submit_work(find(args.hQueue)?, order!(args), ur::UR_COMMAND_ENQUEUE_NATIVE_EXP, Work::Native(&run))
}

pub fn read_buffer(args: ur::urEnqueueMemBufferRead) -> Result<()> {
    let from = Shape::linear(args.offset, args.size).in_buffer(args.hBuffer)?;
    let to = Shape::linear(0, args.size).at(args.pDst, "pDst")?;
    copy(order!(args).blocking(args.blockingRead), ur::UR_COMMAND_MEM_BUFFER_READ, from, to)
}

pub fn write_buffer(args: ur::urEnqueueMemBufferWrite) -> Result<()> {
    let to = Shape::linear(args.offset, args.size).in_buffer(args.hBuffer)?;
    let from = Shape::linear(0, args.size).at(args.pSrc, "pSrc")?;
    copy(order!(args).blocking(args.blockingWrite), ur::UR_COMMAND_MEM_BUFFER_WRITE, from, to)
}

pub fn copy_buffer(args: ur::urEnqueueMemBufferCopy) -> Result<()> {
    let from = Shape::linear(args.srcOffset, args.size).in_buffer(args.hBufferSrc)?;
    let to = Shape::linear(args.dstOffset, args.size).in_buffer(args.hBufferDst)?;
    copy(order!(args), ur::UR_COMMAND_MEM_BUFFER_COPY, from, to)
}

pub fn read_rect(args: ur::urEnqueueMemBufferReadRect) -> Result<()> {
    let from = Shape::rect(args.bufferOrigin, [args.bufferRowPitch, args.bufferSlicePitch], args.region);
    let to = Shape::rect(args.hostOrigin, [args.hostRowPitch, args.hostSlicePitch], args.region);
    let order = order!(args).blocking(args.blockingRead);
    copy(order, ur::UR_COMMAND_MEM_BUFFER_READ_RECT, from.in_buffer(args.hBuffer)?, to.at(args.pDst, "pDst")?)
}

pub fn write_rect(args: ur::urEnqueueMemBufferWriteRect) -> Result<()> {
    let from = Shape::rect(args.hostOrigin, [args.hostRowPitch, args.hostSlicePitch], args.region);
    let to = Shape::rect(args.bufferOrigin, [args.bufferRowPitch, args.bufferSlicePitch], args.region);
    let (order, to) = (order!(args).blocking(args.blockingWrite), to.in_buffer(args.hBuffer)?);
    copy(order, ur::UR_COMMAND_MEM_BUFFER_WRITE_RECT, from.at(args.pSrc, "pSrc")?, to)
}

pub fn copy_rect(args: ur::urEnqueueMemBufferCopyRect) -> Result<()> {
    let from = Shape::rect(args.srcOrigin, [args.srcRowPitch, args.srcSlicePitch], args.region);
    let to = Shape::rect(args.dstOrigin, [args.dstRowPitch, args.dstSlicePitch], args.region);
    let (from, to) = (from.in_buffer(args.hBufferSrc)?, to.in_buffer(args.hBufferDst)?);
    copy(order!(args), ur::UR_COMMAND_MEM_BUFFER_COPY_RECT, from, to)
}

pub fn fill_buffer(args: ur::urEnqueueMemBufferFill) -> Result<()> {
    let to = Shape::linear(args.offset, args.size).in_buffer(args.hBuffer)?;
    let fill = Transfer::fill(to, args.pPattern, args.patternSize)?;
    submit(order!(args), ur::UR_COMMAND_MEM_BUFFER_FILL, fill.command()?)
}

pub fn map(args: ur::urEnqueueMemBufferMap) -> Result<()> {
    let (out, mem, address) =
        (required(args.ppRetMap, "ppRetMap")?, find::<Mem>(args.hBuffer)?, &Cell::new(0));
    let ur::urEnqueueMemBufferMap { offset, size, mapFlags: flags, .. } = args;
    let command = Command::Map { buffer: mem.range(offset, size)?, offset, size, flags, address };
    submit(order!(args).blocking(args.blockingMap), ur::UR_COMMAND_MEM_BUFFER_MAP, command)?;
    out.cast::<usize>().write(address.get());
    Ok(())
}

pub fn unmap(args: ur::urEnqueueMemUnmap) -> Result<()> {
    let (mem, address) = (find::<Mem>(args.hMem)?, required(args.pMappedPtr, "pMappedPtr")?.address());
    submit(order!(args), ur::UR_COMMAND_MEM_UNMAP, Command::Unmap { buffer: mem.buffer()?, address })
}

pub fn copy_usm(args: ur::urEnqueueUSMMemcpy) -> Result<()> {
    let shape = Shape::linear(0, args.size);
    let (from, to) = (shape.at(args.pSrc, "pSrc")?, shape.at(args.pDst, "pDst")?);
    copy(order!(args).blocking(args.blocking), ur::UR_COMMAND_USM_MEMCPY, from, to)
}

pub fn copy_usm_2d(args: ur::urEnqueueUSMMemcpy2D) -> Result<()> {
    let [from, to] = [args.srcPitch, args.dstPitch].map(|pitch| Shape::rows(pitch, args.width, args.height));
    let order = order!(args).blocking(args.blocking);
    copy(order, ur::UR_COMMAND_USM_MEMCPY_2D, from.at(args.pSrc, "pSrc")?, to.at(args.pDst, "pDst")?)
}

pub fn fill_usm(args: ur::urEnqueueUSMFill) -> Result<()> {
    let to = Shape::linear(0, args.size).at(args.pMem, "pMem")?;
    submit(
        order!(args),
        ur::UR_COMMAND_USM_FILL,
        Transfer::fill(to, args.pPattern, args.patternSize)?.command()?,
    )
}

pub fn fill_usm_2d(args: ur::urEnqueueUSMFill2D) -> Result<()> {
    let to = Shape::rows(args.pitch, args.width, args.height).at(args.pMem, "pMem")?;
    let fill = Transfer::fill(to, args.pPattern, args.patternSize)?;
    submit(order!(args), ur::UR_COMMAND_USM_FILL_2D, fill.command()?)
}

pub fn prefetch(args: ur::urEnqueueUSMPrefetch) -> Result<()> {
    let to_host = args.flags & ur::UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST != 0;
    let command =
        Command::Prefetch { address: required(args.pMem, "pMem")?.address(), size: args.size, to_host };
    submit(order!(args), ur::UR_COMMAND_USM_PREFETCH, command)
}

pub fn advise(args: ur::urEnqueueUSMAdvise) -> Result<()> {
    let order =
        Order { queue: args.hQueue, wait_count: 0, wait: Ptr::NULL, event: args.phEvent, blocking: false };
    let address = required(args.pMem, "pMem")?.address();
    submit(
        order,
        ur::UR_COMMAND_USM_ADVISE,
        Command::Advise { address, size: args.size, advice: args.advice },
    )
}

/// Where `shape` lies in a program's global variable, on a queue's device.
fn in_global(queue: Handle, program: Handle, name: Ptr<c_char>, shape: Shape) -> Result<Side> {
    let (name, queue) = (text(name, "name")?, find::<Queue>(queue)?);
    shape.in_variable(&name, find::<Program>(program)?.hal()?.global(&*queue.device.hal, &name)?)
}

pub fn write_global(args: ur::urEnqueueDeviceGlobalVariableWrite) -> Result<()> {
    let to = in_global(args.hQueue, args.hProgram, args.name, Shape::linear(args.offset, args.count))?;
    let (order, host) = (order!(args).blocking(args.blockingWrite), Shape::linear(0, args.count));
    copy(order, ur::UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE, host.at(args.pSrc, "pSrc")?, to)
}

pub fn read_global(args: ur::urEnqueueDeviceGlobalVariableRead) -> Result<()> {
    let from = in_global(args.hQueue, args.hProgram, args.name, Shape::linear(args.offset, args.count))?;
    let (order, host) = (order!(args).blocking(args.blockingRead), Shape::linear(0, args.count));
    copy(order, ur::UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ, from, host.at(args.pDst, "pDst")?)
}
