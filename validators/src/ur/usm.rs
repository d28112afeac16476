//! Unified shared memory: allocations, frees, and the commands that take pointers.

use super::arguments::invalid;
use super::enqueue::enqueue;
use super::guards;
use super::objects::{CONTEXT, QUEUE, explain_foreign_device, is_sycls, sole};
use super::pointers::{BAD_POINTER, DEVICE, HOST, SHARED, confirmed, operand, target};
use super::transfers::{Side, check_pattern, check_pitch, check_size, copy};
use super::watch;
use crate::layer::{Commands, Table};
use crate::model::{Checked, Class, Cx, Free, HostView, Leak, New, Obj, Pointer, Region};
use offtrace_api::{Args, Handle, Ptr, ur};
use std::ffi::c_void;

/// The SYCL runtime never releases the event of an allocation on a queue, and its programs have no way to.
static ALLOCATION_EVENT: Class = Class::new(
    "allocation's event",
    "ur_event_handle_t",
    ur::UR_RESULT_ERROR_INVALID_EVENT,
    "urEventRelease",
    Leak::Note,
);
static ALLOCATIONS: Commands = Commands { queue: &QUEUE, event: &ALLOCATION_EVENT };

/// What the three allocating functions are asked for.
struct Request {
    class: &'static Class,
    context: Handle,
    device: Option<Handle>,
    desc: Ptr<ur::ur_usm_desc_t>,
    size: usize,
    place: Ptr<Ptr<c_void>>,
}

pub fn register(table: &mut Table) {
    table.on(|cx, args: ur::urUSMDeviceAlloc| {
        let ur::urUSMDeviceAlloc { hContext: context, pUSMDesc: desc, size, ppMem: place, .. } = args;
        let request = Request { class: &DEVICE, context, device: Some(args.hDevice), desc, size, place };
        allocate(cx, request, |args, size| ur::urUSMDeviceAlloc { size, ..args })
    });
    table.on(|cx, args: ur::urUSMSharedAlloc| {
        let ur::urUSMSharedAlloc { hContext: context, pUSMDesc: desc, size, ppMem: place, .. } = args;
        let request = Request { class: &SHARED, context, device: Some(args.hDevice), desc, size, place };
        allocate(cx, request, |args, size| ur::urUSMSharedAlloc { size, ..args })
    });
    table.on(|cx, args: ur::urUSMHostAlloc| {
        let ur::urUSMHostAlloc { hContext: context, pUSMDesc: desc, size, ppMem: place, .. } = args;
        let request = Request { class: &HOST, context, device: None, desc, size, place };
        allocate(cx, request, |args, size| ur::urUSMHostAlloc { size, ..args })
    });
    table.on(free);
    register_commands(table);
    register_queued_allocations(table);
}

fn allocate<A: Args>(cx: &Cx, request: Request, resized: impl FnOnce(A, usize) -> A) -> Checked {
    let context = cx.get(request.context, &CONTEXT)?;
    check_size(cx, context.as_ref(), request.size);
    if let Some(align) = request.desc.read().map(|desc| desc.align).filter(|align| align.count_ones() > 1) {
        invalid(cx, format!("the alignment, {align}, is not a power of two"), "pass a power of two, or 0");
    }
    let guard = guards::plan(cx, context.as_ref(), request.device, request.size);
    if let (Some(guard), Some(args)) = (&guard, cx.forwarded_args()) {
        cx.forward_with(&resized(args, guard.enlarged_size()));
    }
    match (allocated(cx, request.place), request.device) {
        (Some(address), _) => {
            let new = new_allocation(request.class, address, request.size).context(sole(context.as_ref()));
            let is_on_device = std::ptr::eq(request.class, &DEVICE);
            let view =
                if is_on_device { watch::device_memory_view(cx, context.as_ref()) } else { HostView::Plain };
            cx.allocate(new.host_view(view).guarded(guard));
        }
        (None, Some(device)) => explain_foreign_device(cx, context.as_ref(), device),
        (None, None) => {}
    }
    Ok(())
}

fn allocated(cx: &Cx, place: Ptr<Ptr<c_void>>) -> Option<u64> {
    super::made(cx, place.cast()).map(|pointer| pointer.0 as u64)
}

fn new_allocation(class: &'static Class, address: u64, size: usize) -> New {
    let new = New::allocation(class, address, size as u64);
    if std::ptr::eq(class, &DEVICE) { new.uninitialised() } else { new.on_host(address) }
}

/// The allocation that a call in the context of `user` is to free at `address`.
fn to_free(cx: &Cx, user: Option<&Obj>, address: u64) -> Checked<Option<Obj>> {
    match confirmed(cx, user, address, Region::linear(0, 0)) {
        Pointer::Unknown => Ok(None),
        Pointer::Live(..) | Pointer::Freed(..) => cx.to_free(address, BAD_POINTER),
    }
}

fn free(cx: &Cx, args: ur::urUSMFree) -> Checked {
    let (context, address) = (cx.get(args.hContext, &CONTEXT)?, args.pMem.address() as u64);
    let allocation = to_free(cx, context.as_ref(), address)?;
    // The driver decides whether a free in the wrong context frees the allocation.
    if !cx.same_context(sole(context.as_ref()), allocation.as_ref()) {
        allocation.filter(|_| cx.succeeds()).inspect(|allocation| cx.destroy(allocation));
        return Ok(());
    }
    cx.check_guards();
    // UR has the adapter wait for the commands that use the memory. `sycl::free` promises no such wait.
    let how = if is_sycls(context.as_ref()) { Free::Immediate } else { Free::Waits };
    cx.free(address, how, BAD_POINTER)?.inspect(|freed| cx.quarantine(freed));
    Ok(())
}

fn register_commands(table: &mut Table) {
    table.on(|cx, args: ur::urEnqueueUSMMemcpy| {
        copy(cx, "copy", Side::pointer(args.pSrc, args.size), Side::pointer(args.pDst, args.size))
    });
    table.on(|cx, args: ur::urEnqueueUSMMemcpy2D| {
        let from = Side::Pointer(args.pSrc, rows(cx, args.width, args.height, args.srcPitch));
        copy(cx, "copy", from, Side::Pointer(args.pDst, rows(cx, args.width, args.height, args.dstPitch)))
    });
    table.on(|cx, args: ur::urEnqueueUSMFill| {
        fill(cx, args.pMem, Region::linear(0, args.size as u64), args.patternSize)
    });
    table.on(|cx, args: ur::urEnqueueUSMFill2D| {
        fill(cx, args.pMem, rows(cx, args.width, args.height, args.pitch), args.patternSize)
    });
    table.on(|cx, args: ur::urEnqueueUSMPrefetch| hint(cx, "prefetch", args.pMem, args.size));
    table.on(|cx, args: ur::urEnqueueUSMAdvise| hint(cx, "advice", args.pMem, args.size));
}

fn rows(cx: &Cx, width: usize, height: usize, pitch: usize) -> Region {
    check_pitch(cx, pitch as u64, width as u64, "row");
    Region::pitched([0; 3], [width as u64, height as u64, 1], pitch as u64, 0)
}

fn fill(cx: &Cx, pointer: Ptr<c_void>, region: Region, pattern: usize) -> Checked {
    let command = enqueue(cx, "fill", |command, queue| {
        command.writes(target(cx, queue, pointer, region)?);
        check_pattern(cx, pattern, &[("size", region.bytes() as usize)], queue)
    });
    command.map(drop)
}

/// A hint changes no byte, so it races with nothing.
fn hint(cx: &Cx, what: &'static str, pointer: Ptr<c_void>, size: usize) -> Checked {
    enqueue(cx, what, |_, queue| operand(cx, queue, pointer, Region::linear(0, size as u64)).map(drop))
        .map(drop)
}

fn register_queued_allocations(table: &mut Table) {
    fn allocate(cx: &Cx, class: &'static Class, size: usize, place: Ptr<Ptr<c_void>>) -> Checked {
        let mut context = None;
        let point = ALLOCATIONS.enqueue(cx, "allocation", |_, queue| {
            context = queue.and_then(|queue| queue.context.clone());
            Ok(())
        })?;
        if let (Some(point), Some(address)) = (point, allocated(cx, place)) {
            cx.allocated_at(
                &cx.allocate(new_allocation(class, address, size).context(context.as_ref())),
                &point,
            );
        }
        Ok(())
    }
    table.on(|cx, args: ur::urEnqueueUSMDeviceAllocExp| allocate(cx, &DEVICE, args.size, args.ppMem));
    table.on(|cx, args: ur::urEnqueueUSMSharedAllocExp| allocate(cx, &SHARED, args.size, args.ppMem));
    table.on(|cx, args: ur::urEnqueueUSMHostAllocExp| allocate(cx, &HOST, args.size, args.ppMem));
    table.on(|cx, args: ur::urEnqueueUSMFreeExp| {
        let command = enqueue(cx, "free", |command, queue| {
            command.frees(to_free(cx, queue, args.pMem.address() as u64)?);
            Ok(())
        });
        command.map(drop)
    });
}
