//! The `memory` layer: guard bytes after what the program gets from `cuMemAlloc`.
//!
//! Libraries' pools are left alone: a guard at a pool's end says nothing about its tensors.

use super::{Kind, new_address, new_allocation};
use crate::cuda::{caller, contexts, driver, state};
use crate::layer::Table;
use crate::model::{Checked, Cx, GUARD_BYTE, Group, Obj, Pointer};
use offtrace_api::cuda::{self, id};

pub fn register(table: &mut Table) {
    if !table.checks(Group::Memory) {
        return;
    }
    let waits = [
        id::cuCtxSynchronize,
        id::cuCtxSynchronize_v2,
        id::cuStreamSynchronize,
        id::cuEventSynchronize,
        id::cuMemcpy,
        id::cuMemcpyDtoH_v2,
        id::cuMemcpyDtoHAsync_v2,
    ];
    waits.into_iter().for_each(|function| table.on_function(function, check_after_wait));
    table.on(hide);
}

/// Handles `cuMemAlloc`, with the layer on or off.
pub fn allocate(cx: &Cx, args: cuda::cuMemAlloc_v2) -> Checked {
    let is_checked =
        cx.guard_size() > 0 && args.bytesize > 0 && !state(cx).captures.any() && !caller::is_library(cx);
    let context = is_checked.then(|| contexts::current(cx)).flatten();
    let guard = cx.guard_size() as usize;
    if context.is_some() {
        cx.forward_with(&cuda::cuMemAlloc_v2 { bytesize: args.bytesize.saturating_add(guard), ..args });
    }
    let Some(address) = new_address(cx, args.dptr) else { return Ok(()) };
    let new = new_allocation(cx, Kind::Device, address, args.bytesize);
    let end = address + args.bytesize as u64;
    let is_guarded =
        context.is_some_and(|context| driver(cx).fill(context.handle, end, guard, GUARD_BYTE).is_ok());
    cx.allocate(if is_guarded { new.uninitialised().guarded() } else { new });
    Ok(())
}

/// Checks `allocation`'s guard for the last time, after the wait that freeing it makes anyway.
pub fn check_before_free(cx: &Cx, allocation: &Obj) {
    let is_due = cx.checks(Group::Memory) && cx.is_suspect(allocation) && !state(cx).captures.any();
    if is_due && driver(cx).synchronize().is_ok() {
        check(cx, allocation);
    }
}

/// Our own copies are not allowed during a capture; those guards wait for a later turn.
fn check_after_wait(cx: &Cx) -> Checked {
    if cx.succeeds() && !state(cx).captures.any() {
        cx.suspects().iter().for_each(|allocation| check(cx, allocation));
    }
    Ok(())
}

fn check(cx: &Cx, allocation: &Obj) {
    let (Some(context), Some(size)) = (&allocation.context, allocation.size()) else { return };
    let (end, length) = (allocation.handle.0 as u64 + size, cx.guard_size() as usize);
    let checked = driver(cx).download(context.handle, end, length).and_then(|guard| {
        if cx.check_guard(allocation, &guard) {
            Ok(())
        } else {
            driver(cx).fill(context.handle, end, length, GUARD_BYTE)
        }
    });
    if let Err(status) = checked {
        let status = status.name(cx.call.api());
        offtrace_core::message::say(format!("cannot check the guard of {allocation}: {status}"));
    }
}

fn hide(cx: &Cx, args: cuda::cuMemGetAddressRange_v2) -> Checked {
    if let (true, Pointer::Live(allocation, _)) = (cx.succeeds(), cx.pointer(args.dptr))
        && let Some(size) = allocation.size()
        && args.psize.read() == Some((size + cx.guard_size()) as usize)
    {
        args.psize.write(size as usize);
    }
    Ok(())
}
