//! The functions whose memory and order no rule describes. After such a call, the model doubts whatever the
//! call may have changed.

use super::enqueue::{COMMANDS, enqueue};
use super::{driver, made};
use crate::layer::Table;
use crate::model::{Checked, Cx, Mode, Pointer, Region};
use offtrace_api::ur::{self, id};
use offtrace_api::{FunctionId, Handle, Kind, Ptr};
use offtrace_api_ur::query::Subject;
use offtrace_core::apis::Action;
use offtrace_core::query::host::handles;
use std::ffi::c_void;

/// Commands. They still order other commands, and the memory that they are given is exposed.
#[rustfmt::skip]
const COMMANDS_OF_UNKNOWN_MEMORY: &[FunctionId] = &[
    id::urEnqueueDeviceGlobalVariableWrite, id::urEnqueueDeviceGlobalVariableRead,
    id::urEnqueueReadHostPipe, id::urEnqueueWriteHostPipe, id::urBindlessImagesImageCopyExp,
    id::v2025_urBindlessImagesImageCopyExp, id::urBindlessImagesWaitExternalSemaphoreExp,
    id::urBindlessImagesSignalExternalSemaphoreExp, id::urEnqueueTimestampRecordingExp,
    id::urEnqueueHostTaskExp, id::urEnqueueNativeCommandExp, id::urEnqueueGraphExp,
];

/// The functions that make images and physical memory which the model never knows, or that give other code a
/// second way to the memory among their arguments.
#[rustfmt::skip]
const SHARING: &[FunctionId] = &[
    id::urIPCGetMemHandleExp, id::urUSMContextMemcpyExp, id::urPhysicalMemCreate,
    id::urBindlessImagesImageAllocateExp, id::urBindlessImagesMapExternalArrayExp,
    id::urBindlessImagesUnsampledImageCreateExp, id::urBindlessImagesSampledImageCreateExp,
];

/// The functions that give up memory which the model never knew. An adapter may wait for its commands first.
#[rustfmt::skip]
const MAY_WAIT: &[FunctionId] = &[
    id::urMemoryExportFreeExportableMemoryExp, id::urUSMHostAllocUnregisterExp, id::urUSMReleaseExp,
    id::urIPCCloseMemHandleExp, id::urBindlessImagesFreeMappedLinearMemoryExp, id::urVirtualMemUnmap,
    id::urBindlessImagesImageFreeExp, id::urBindlessImagesMipmapFreeExp,
];

pub fn register(table: &mut Table) {
    table.on(|cx, args: ur::urEnqueueDeviceGlobalVariableRead| {
        cx.check_host_side(Region::linear(args.pDst.address() as u64, args.count as u64), Mode::Write)
    });
    table.on(|cx, args: ur::urEnqueueDeviceGlobalVariableWrite| {
        cx.check_host_side(Region::linear(args.pSrc.address() as u64, args.count as u64), Mode::Read)
    });
    table.on_functions(COMMANDS_OF_UNKNOWN_MEMORY, command);
    table.on_functions(SHARING, |cx| {
        expose_arguments(cx);
        Ok(())
    });
    table.on_functions(MAY_WAIT, |cx| {
        cx.assume_idle();
        Ok(())
    });
    // These graphs take effect only when they are launched, which is a command of unknown memory.
    table.needs_no_rule(&[
        id::urGraphCreateExp,
        id::urGraphInstantiateGraphExp,
        id::urGraphDestroyExp,
        id::urGraphExecutableGraphDestroyExp,
    ]);
    register_addresses(table);
}

fn command(cx: &Cx) -> Checked {
    let action = cx.call.effect().action;
    expose_arguments(cx);
    if cx.call.function() == id::urBindlessImagesWaitExternalSemaphoreExp {
        // The queue's later commands may follow a signal that is yet to be submitted.
        COMMANDS.queue_of(cx)?.inspect(|queue| cx.expose(queue));
    }
    let submitted = enqueue(cx, "command", |command, _| {
        command.runs_host_code = action == Action::Enqueues;
        // The program's own code, and a graph, reach memory that is not among the arguments.
        command.has_hidden_pointers = matches!(action, Action::Enqueues | Action::Launches);
        command.writes_host_memory = matches!(action, Action::Copies | Action::Launches);
        Ok(())
    });
    if action == Action::Signals {
        cx.assume_idle();
    }
    submitted.map(drop)
}

/// Handles the functions that give memory which we don't follow. That memory may have the addresses of a
/// freed allocation.
fn register_addresses(table: &mut Table) {
    fn forget(cx: &Cx, place: Ptr<Ptr<c_void>>, size: impl FnOnce(usize) -> usize) -> Checked {
        made(cx, place.cast())
            .inspect(|start| cx.forget_addresses(start.0 as u64, size(start.0).max(1) as u64));
        Ok(())
    }
    fn forget_given(cx: &Cx, start: Ptr<c_void>, size: usize) -> Checked {
        if cx.succeeds() && !matches!(cx.pointer(start.address() as u64), Pointer::Live(..)) {
            cx.forget_addresses(start.address() as u64, size as u64);
        }
        Ok(())
    }
    table.on(|cx, args: ur::urVirtualMemReserve| forget(cx, args.ppStart, |_| args.size));
    table.on(|cx, args: ur::urMemoryExportAllocExportableMemoryExp| forget(cx, args.ppMem, |_| args.size));
    table.on(|cx, args: ur::urBindlessImagesMapExternalLinearMemoryExp| {
        forget(cx, args.ppRetMem, |_| args.size as usize)
    });
    table.on(|cx, args: ur::urUSMPitchedAllocExp| {
        forget(cx, args.ppMem, |_| args.pResultPitch.read().unwrap_or(0).saturating_mul(args.height))
    });
    table.on(|cx, args: ur::urIPCOpenMemHandleExp| {
        forget(cx, args.ppMem, |start| {
            driver(cx)
                .value(Subject::Allocation(args.hContext, start), ur::UR_USM_ALLOC_INFO_SIZE)
                .unwrap_or(1)
        })
    });
    table.on(|cx, args: ur::urVirtualMemMap| forget_given(cx, args.pStart, args.size));
    table.on(|cx, args: ur::urUSMImportExp| forget_given(cx, args.pMem, args.size));
    table.on(|cx, args: ur::urUSMHostAllocRegisterExp| forget_given(cx, args.pHostMem, args.size));
}

/// Exposes all memory among the call's arguments: its order and contents are no longer checked.
pub fn expose_arguments(cx: &Cx) {
    let words = cx.call.words();
    for (position, (param, &word)) in cx.call.function().info().params.iter().zip(words).enumerate() {
        let expose = |handle| drop(cx.find(handle).inspect(|memory| cx.expose(memory)));
        match (param.kind, param.ty) {
            (Kind::Handle, "ur_mem_handle_t") => expose(Handle(word as usize)),
            (_, "ur_mem_handle_t*") => {
                handles(cx.call, position).iter(words[position - 1] as usize).for_each(expose)
            }
            // A bindless image may be made of USM.
            (Kind::Address, _) | (_, "ur_exp_image_mem_native_handle_t") => cx.expose_at(word),
            _ => {}
        }
    }
}
