//! Allocations: how they are made and freed, and what an address points into.

use super::{CONTEXT, REFUSAL, class, context, guards, is_blind, is_library};
use crate::callers;
use crate::layer::Table;
use crate::model::{
    Checked, Class, Cx, Expect, Fault, Free, Guard, HostView, Mode, New, Obj, Pointer, Region, Span,
};
use offtrace_api::ze::{self, id};
use offtrace_api_level_zero::arguments::handle;
use offtrace_api_level_zero::query;
use offtrace_core::Rule;
use offtrace_core::query::host;

static DEVICE: Class = class("device allocation", "", "zeMemFree");
static SHARED: Class = class("shared allocation", "", "zeMemFree");
static HOST: Class = class("host allocation", "", "zeMemFree");

pub fn register(table: &mut Table) {
    table.on(|cx, args: ze::zeMemAllocDevice| {
        // A description with extensions may import or export the memory, whose size must then stay.
        let is_plain = args.device_desc.read().is_some_and(|description| description.pNext.is_null());
        let guard = context(cx)?
            .filter(|_| is_plain)
            .and_then(|context| guards::plan(cx, args.size, &context, args.hDevice));
        if let Some(guard) = &guard {
            cx.forward_with(&ze::zeMemAllocDevice { size: guard.enlarged_size(), ..args });
        }
        allocate(cx, &DEVICE, args.size, guard, is_plain)
    });
    table.on(|cx, args: ze::zeMemAllocShared| allocate(cx, &SHARED, args.size, None, true));
    table.on(|cx, args: ze::zeMemAllocHost| {
        allocate(cx, &HOST, args.size, None, args.host_desc.read().is_some_and(|it| it.pNext.is_null()))
    });
    table.on(|cx, args: ze::zeMemFree| free(cx, args.ptr.address() as u64, Free::Immediate));
    // Both policies wait for the commands that use the memory.
    table.on(|cx, args: ze::zeMemFreeExt| {
        let has_policy = args.pMemFreeDesc.read().is_some_and(|description| description.freePolicy != 0);
        free(cx, args.ptr.address() as u64, if has_policy { Free::Waits } else { Free::Immediate })
    });
    table.on(|cx, args: ze::zeMemGetIpcHandle| {
        cx.expose_at(args.ptr.address() as u64);
        Ok(())
    });
    // Memory that comes from elsewhere is unknown: an address counts as freed only if the driver has nothing there.
    table.needs_no_rule(&[
        id::zeMemOpenIpcHandle,
        id::zeMemCloseIpcHandle,
        id::zeVirtualMemFree,
        id::zeVirtualMemMap,
        id::zeVirtualMemUnmap,
        id::zeModuleGetGlobalPointer,
    ]);
    table.on(|cx, args: ze::zeVirtualMemReserve| {
        cx.call
            .made(cx.forward())
            .into_iter()
            .for_each(|address| cx.forget_addresses(address, args.size as u64));
        Ok(())
    });
}

fn allocate(cx: &Cx, class: &'static Class, size: usize, guard: Option<Guard>, is_own: bool) -> Checked {
    let context = context(cx)?;
    let Some(address) = cx.call.made(cx.forward()) else { return Ok(()) };
    let new = New::allocation(class, address, size as u64)
        .context(context.as_ref())
        .leak(callers::leak(is_library(cx)));
    let allocation = cx.allocate(match guard {
        Some(_) => new.uninitialised().guarded(guard),
        None if std::ptr::eq(class, &HOST) => new.host_view(HostView::Pinned).on_host(address),
        None if std::ptr::eq(class, &SHARED) => new.host_view(HostView::Managed),
        None => new,
    });
    if !is_own {
        cx.expose(&allocation);
    }
    Ok(())
}

fn free(cx: &Cx, address: u64, free: Free) -> Checked {
    let context = cx.get(handle(cx.call, "hContext"), &CONTEXT)?;
    match locate(cx, context.as_ref(), address) {
        Pointer::Live(allocation, _) => {
            cx.same_context(context.as_ref(), Some(&allocation));
            guards::check_before_free(cx, &allocation);
        }
        Pointer::Freed(..) => {}
        Pointer::Unknown if address != 0 && !cx.succeeds() => {
            let fault = Fault::error(
                Rule::InvalidArgument,
                format!("frees {address:#x}, which Level Zero did not allocate"),
            );
            cx.explain(fault.help("pass the address that the allocation returned"));
            return Ok(());
        }
        Pointer::Unknown => return Ok(()),
    }
    cx.free(address, if is_blind(cx) { Free::Waits } else { free }, REFUSAL).map(drop)
}

/// What `address` points into, for `user`, which is a context or is in one. An address counts as freed only if the
/// driver has no other memory there.
pub fn locate(cx: &Cx, user: Option<&Obj>, address: u64) -> Pointer {
    let context =
        user.map(|user| user.context.as_ref().unwrap_or(user)).filter(|it| it.is(&CONTEXT) && !it.is_dead());
    match cx.pointer(address) {
        Pointer::Freed(..) if context.is_none_or(|it| query::range(it.handle, address).is_some()) => {
            Pointer::Unknown
        }
        pointer => pointer,
    }
}

/// The bytes of `region` from `address`, on which a command of `user` does `mode`. They may be the host's ordinary memory.
pub fn span(cx: &Cx, user: Option<&Obj>, address: u64, region: Region, mode: Mode) -> Checked<Option<Span>> {
    match locate(cx, user, address) {
        Pointer::Live(allocation, _) => {
            // To another context, the host's side of an allocation is ordinary memory.
            if allocation.is(&DEVICE) {
                cx.same_context(user, Some(&allocation));
            }
            cx.span_at(address, region, Expect::Allocation, ze::ZE_RESULT_ERROR_INVALID_SIZE)
        }
        // The host's allocator may have reused the addresses of freed memory by now.
        Pointer::Freed(..) if !host::is_readable(address) => {
            cx.span_at(address, region, Expect::Allocation, REFUSAL)
        }
        _ if address == 0 => {
            let fault = Fault::error(Rule::InvalidArgument, "is given a null address")
                .help("check that the allocation succeeded");
            Err(cx.refuse(fault, ze::ZE_RESULT_ERROR_INVALID_NULL_POINTER))
        }
        _ => {
            cx.check_host_side(region.shifted(address), mode)?;
            let is_drivers = user
                .and_then(|user| user.context.as_ref())
                .is_none_or(|it| query::range(it.handle, address).is_some());
            Ok((!is_drivers).then(|| Span::host(address, region)))
        }
    }
}
