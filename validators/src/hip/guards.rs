//! How the `memory` layer reaches guard bytes and waits for a stream. Only `hipMalloc` adds guards.
//!
//! A library's pools get no guards, since a guard at a pool's end says nothing about the tensors inside.

use super::{devices, state, streams};
use crate::layer::Table;
use crate::model::{Checked, Cx, Group, Guard, GuardAccess, HostView, Obj, Object, Submitted, WatchSupport};
use offtrace_api::hip::{self, id};
use offtrace_api::{Handle, Status};
use offtrace_api_hip::query;
use offtrace_core::query::host;
use std::ops::Range;
use std::time::Duration;

pub fn register(table: &mut Table) {
    if !table.checks(Group::Memory) {
        return;
    }
    table.conventions.guard_access = Some(&ByOwnStream);
    table.conventions.watch_support = Some(&ByOwnStream);
    let waits = [
        id::hipDeviceSynchronize,
        id::hipStreamSynchronize,
        id::hipEventSynchronize,
        id::hipMemcpy,
        id::hipMemcpyWithStream,
        id::hipMemcpyDtoH,
    ];
    table.on_functions(&waits, check_after_wait);
    table.on(|cx, args: hip::hipMemGetAddressRange| hide(cx, args.dptr.address(), args.psize.cast()));
    table.on(|cx, args: hip::hipMemPtrGetInfo| hide(cx, args.ptr.address(), args.size.cast()));
    table.on(|cx, args: hip::hipPointerGetAttribute| match args.attribute {
        hip::HIP_POINTER_ATTRIBUTE_RANGE_SIZE => hide(cx, args.ptr.address(), args.data),
        _ => Ok(()),
    });
}

fn hide(cx: &Cx, address: usize, size: offtrace_api::Ptr<std::ffi::c_void>) -> Checked {
    cx.hide_guard_at(address as u64, size);
    Ok(())
}

/// The guard for an allocation of `size` bytes on the current device.
pub fn plan(cx: &Cx, size: usize) -> Option<Guard> {
    if size == 0 || !cx.adds_guards() || state(cx).captures.any() || super::is_library(cx) {
        return None;
    }
    cx.plan_guard(size, &devices::current(cx)?, Handle::NULL, || Some(u64::MAX))
}

/// Checks `allocation`'s guard for the last time, after the wait that freeing it makes anyway.
pub fn check_before_free(cx: &Cx, allocation: &Obj) {
    if cx.is_suspect(allocation) && !state(cx).captures.any() && query::synchronize().is_ok() {
        cx.check_guard(allocation);
    }
}

/// The runtime forbids our own copies during a capture, so the guards are then left for a later wait.
fn check_after_wait(cx: &Cx) -> Checked {
    if cx.succeeds() && !state(cx).captures.any() {
        cx.check_guards();
    }
    Ok(())
}

fn ordinal(device: &Object) -> i32 {
    devices::data(device).map_or(0, |device| device.ordinal)
}

/// Reaches memory on a non-blocking stream of our own.
struct ByOwnStream;

impl GuardAccess for ByOwnStream {
    fn fill(&self, _: &Cx, object: &Object, guard: &Guard, byte: u8) -> Result<(), Status> {
        query::fill(ordinal(&guard.context), (object.handle.0 + guard.offset) as u64, guard.size, byte)
    }

    fn read(&self, _: &Cx, object: &Object, guard: &Guard) -> Result<Vec<u8>, Status> {
        query::download(ordinal(&guard.context), (object.handle.0 + guard.offset) as u64, guard.size)
    }
}

impl WatchSupport for ByOwnStream {
    fn is_on_cpu(&self, _: &Object) -> bool {
        false
    }

    fn drain(&self, cx: &Cx, stream: &Object, patience: Duration) -> Result<bool, Status> {
        // A query would break a capture that is in progress on any stream.
        let handle = streams::handle_of(stream).filter(|_| !state(cx).captures.any());
        handle.map_or(Ok(false), |handle| query::drain(handle, patience))
    }

    fn read(&self, cx: &Cx, object: &Object, addresses: Range<u64>) -> Option<Vec<u8>> {
        if object.host_view() != HostView::Managed {
            return host::copy_of(addresses).ok();
        }
        // A read by the host would move the pages off the device.
        let device = query::current_device().filter(|_| !state(cx).captures.any())?;
        query::download(device, addresses.start, (addresses.end - addresses.start) as usize).ok()
    }

    fn wait_for(&self, command: &Submitted) -> String {
        format!("call hipStreamSynchronize on {}, or hipDeviceSynchronize,", command.queue())
    }
}
