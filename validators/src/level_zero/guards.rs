//! How the `memory` layer reaches guard bytes and waits for a queue. Only `zeMemAllocDevice` adds guards.

use super::lists::{LIST, Queue};
use super::{is_blind, is_library};
use crate::layer::Table;
use crate::model::{Cx, Group, Guard, GuardAccess, Obj, Object, Submitted, WatchSupport};
use offtrace_api::{Handle, Status, ze};
use offtrace_api_level_zero::query;
use offtrace_core::apis::{self, Action};
use std::time::Duration;

pub fn register(table: &mut Table) {
    if !table.checks(Group::Memory) {
        return;
    }
    table.conventions.guard_access = Some(&ByOwnList);
    table.conventions.watch_support = Some(&ByOwnList);
    table.on_each(|function| {
        (apis::effect(function).action == Action::Waits).then_some(|cx: &Cx| {
            if cx.succeeds() && !is_blind(cx) {
                cx.check_guards();
            }
            Ok(())
        })
    });
    table.on(|cx, args: ze::zeMemGetAddressRange| {
        cx.hide_guard_at(args.ptr.address() as u64, args.pSize.cast());
        Ok(())
    });
}

/// The guard for an allocation of `size` bytes on `device`. A library's pools get none.
pub fn plan(cx: &Cx, size: usize, context: &Obj, device: Handle) -> Option<Guard> {
    if size == 0 || device.is_null() || !cx.adds_guards() || is_library(cx) {
        return None;
    }
    cx.plan_guard(size, context, device, || {
        query::device_properties(device).ok().map(|it| it.maxMemAllocSize)
    })
}

/// Checks `allocation`'s guard for the last time.
pub fn check_before_free(cx: &Cx, allocation: &Obj) {
    if cx.is_suspect(allocation) {
        cx.check_guard(allocation);
    }
}

/// Reaches memory through a synchronous list of our own.
struct ByOwnList;

impl GuardAccess for ByOwnList {
    fn fill(&self, _: &Cx, object: &Object, guard: &Guard, byte: u8) -> Result<(), Status> {
        query::upload(
            (guard.context.handle, guard.device),
            (object.handle.0 + guard.offset) as u64,
            &vec![byte; guard.size],
        )
    }

    fn read(&self, _: &Cx, object: &Object, guard: &Guard) -> Result<Vec<u8>, Status> {
        if guard.context.is_dead() {
            return Err(ze::ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
        }
        query::download(
            (guard.context.handle, guard.device),
            (object.handle.0 + guard.offset) as u64,
            guard.size,
        )
    }
}

impl WatchSupport for ByOwnList {
    fn is_on_cpu(&self, _: &Object) -> bool {
        false
    }

    fn drain(&self, cx: &Cx, queue: &Object, patience: Duration) -> Result<bool, Status> {
        let may_wait = queue.data::<Queue>().is_some() && !is_blind(cx);
        if may_wait { query::drain(queue.handle, queue.is(&LIST), patience) } else { Ok(false) }
    }

    fn wait_for(&self, command: &Submitted) -> String {
        format!("wait for {}, or for the command's event,", command.queue())
    }
}
