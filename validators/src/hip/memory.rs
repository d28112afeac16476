//! Allocations of every kind: how they are made and freed, and what an address points into.

use super::streams::{self, STREAMS};
use super::{REFUSAL, devices, guards};
use crate::layer::Table;
use crate::model::{Checked, Class, Command, Cx, Fault, Free, HostView, Leak, New, Obj, Pointer, Wait};
use offtrace_api::hip::{self, id};
use offtrace_api_hip::query;
use offtrace_core::Rule;
use offtrace_core::apis::{self, Action, Object, Size};

const fn class(noun: &'static str, release: &'static str, leak: Leak) -> Class {
    Class::new(noun, "hipDeviceptr_t", REFUSAL, release, leak)
}

pub static DEVICE: Class = class("allocation", "hipFree", Leak::Repeated);
static MANAGED: Class = class("managed allocation", "hipFree", Leak::Repeated);
static ORDERED: Class = class("stream-ordered allocation", "hipFreeAsync", Leak::Repeated);
static PINNED: Class = class("pinned allocation", "hipHostFree", Leak::Repeated);
pub static REGISTERED: Class = class("registered range", "hipHostUnregister", Leak::Note);

/// What an allocation's object carries.
pub struct Allocation {
    /// Whether a library made the allocation, and so may have cut it into unrelated parts.
    pub is_pool: bool,
}

pub fn register(table: &mut Table) {
    table.on_functions(&[id::hipMalloc, id::hipExtMallocWithFlags], allocate_device);
    table.on_functions(&[id::hipMallocPitch, id::hipMemAllocPitch], |cx| allocate(cx, &DEVICE, |new| new));
    table.on(|cx, args: hip::hipMalloc3D| {
        if let Some(made) =
            cx.succeeds().then(|| args.pitchedDevPtr.read()).flatten().filter(|it| !it.ptr.is_null())
        {
            let size = made.pitch.saturating_mul(args.extent.height).saturating_mul(args.extent.depth);
            cx.allocate(new(cx, &DEVICE, made.ptr.address() as u64, size as u64));
        }
        Ok(())
    });
    table.on_function(id::hipMallocManaged, |cx| {
        allocate(cx, &MANAGED, |new| new.host_view(HostView::Managed))
    });
    table.on_functions(
        &[id::hipMallocHost, id::hipMemAllocHost, id::hipHostMalloc, id::hipHostAlloc],
        allocate_pinned,
    );
    table.on_functions(&[id::hipMallocAsync, id::hipMallocFromPoolAsync], allocate_ordered);
    table.on_functions(&[id::hipFree, id::hipFreeHost, id::hipHostFree], free);
    table.on_function(id::hipFreeAsync, free_ordered);
    table.on(|cx, args: hip::hipHostRegister| {
        let (address, size) = (args.hostPtr.address() as u64, args.sizeBytes as u64);
        match (cx.succeeds(), args.flags & hip::hipHostRegisterIoMemory) {
            (true, 0) => {
                cx.allocate(new(cx, &REGISTERED, address, size).leak(Leak::Note).on_host(address)).linger()
            }
            (true, _) => cx.forget_addresses(address, size),
            (false, _) => {}
        }
        Ok(())
    });
    table.on(|cx, args: hip::hipHostUnregister| match cx.pointer(args.hostPtr.address() as u64) {
        Pointer::Live(range, 0) if range.is(&REGISTERED) => release(cx, &range),
        _ => Ok(()),
    });
    // A device may know registered memory by another address, whose uses the model would miss.
    table.on(|cx, args: hip::hipHostGetDevicePointer| {
        let is_other =
            cx.succeeds() && args.devPtr.read().is_some_and(|own| own.address() != args.hstPtr.address());
        if is_other { expose(cx, args.hstPtr.address() as u64) } else { Ok(()) }
    });
    table.on_functions(
        &[id::hipIpcGetMemHandle, id::hipMemPoolExportPointer, id::hipMemGetHandleForAddressRange],
        |cx| expose(cx, cx.call.subject().unwrap_or(0)),
    );
    // Memory that comes from elsewhere is unknown: an address counts as freed only if the runtime has nothing there.
    let is_foreign = |&function: &_| {
        let effect = apis::effect(function);
        matches!(
            (effect.action, effect.object),
            (Action::Registers | Action::Unregisters | Action::Finds, Object::DeviceMemory)
                | (_, Object::Addresses | Object::PhysicalMemory)
        )
    };
    let foreign = Vec::from_iter(table.api().functions().filter(is_foreign));
    table.needs_no_rule(&foreign);
}

fn new(cx: &Cx, class: &'static Class, address: u64, size: u64) -> New {
    let allocation = New::allocation(class, address, size).context(devices::current(cx).as_ref());
    allocation.leak(super::leak(cx)).data(Allocation { is_pool: super::is_library(cx) })
}

/// Forwards a call that allocates, and gives the address and the size.
fn made(cx: &Cx) -> Option<(u64, u64)> {
    let (address, words) = (cx.call.made(cx.forward())?, cx.call.words());
    match cx.call.effect().size {
        Size::Elements(size, _) => Some((address, words[size])),
        Size::Pitched(pitch, height) => {
            Some((address, cx.call.pointer::<u64>(pitch).read()?.saturating_mul(words[height])))
        }
        _ => None,
    }
}

fn allocate(cx: &Cx, class: &'static Class, complete: impl FnOnce(New) -> New) -> Checked {
    if let Some((address, size)) = made(cx) {
        cx.allocate(complete(new(cx, class, address, size)));
    }
    Ok(())
}

fn allocate_device(cx: &Cx) -> Checked {
    let guard = cx.forwarded_args().and_then(|args: hip::hipMalloc| {
        let guard = guards::plan(cx, args.size)?;
        cx.forward_with(&hip::hipMalloc { size: guard.enlarged_size(), ..args });
        Some(guard)
    });
    allocate(cx, &DEVICE, |new| if guard.is_some() { new.uninitialised().guarded(guard) } else { new })
}

fn allocate_pinned(cx: &Cx) -> Checked {
    let flags = cx.call.words().get(2).map_or(0, |&flags| flags as u32);
    // Write-combined memory is far too slow to read, so it is not watched for changes.
    let watched = made(cx).filter(|_| flags & hip::hipHostMallocWriteCombined == 0);
    allocate(cx, &PINNED, |new| {
        watched.iter().fold(new.host_view(HostView::Pinned), |new, made| new.on_host(made.0))
    })
}

fn allocate_ordered(cx: &Cx) -> Checked {
    let stream = streams::of_call(cx)?;
    let point = STREAMS.enqueue(cx, stream.as_ref(), Command::new(stream.as_ref(), "allocation"));
    match (made(cx), point.zip(stream)) {
        (Some((address, size)), Some((point, stream))) => {
            let allocation = new(cx, &ORDERED, address, size).context(stream.context.as_ref());
            cx.allocated_at(&cx.allocate(allocation), &point);
        }
        // The allocation was captured, or may have been: it comes and goes with the graph's launches.
        (Some((address, size)), None) => cx.forget_addresses(address, size),
        (None, _) => {}
    }
    Ok(())
}

/// Whether the runtime says that it has no memory at `address`.
pub fn is_unknown_to_runtime(_: &Cx, address: u64) -> bool {
    query::range(address).is_none()
}

/// What `address` points into. An address counts as freed only if the runtime has no other memory there.
pub fn locate(cx: &Cx, address: u64) -> Pointer {
    match cx.pointer(address) {
        Pointer::Freed(range, _) if range.is(&REGISTERED) || !is_unknown_to_runtime(cx, address) => {
            Pointer::Unknown
        }
        pointer => pointer,
    }
}

/// Whether `allocation` is page-locked host memory.
pub fn is_on_host(allocation: &Obj) -> bool {
    allocation.is(&PINNED) || allocation.is(&REGISTERED)
}

pub fn is_pool(allocation: &Obj) -> bool {
    allocation.data::<Allocation>().is_some_and(|data| data.is_pool)
}

/// [`Cx::expose_at`], as a handler.
pub fn expose(cx: &Cx, address: u64) -> Checked {
    cx.expose_at(address);
    Ok(())
}

/// The allocation that the call is to free. Any other address is left to the runtime, and its failure explained.
fn to_free(cx: &Cx) -> Checked<Option<Obj>> {
    let address = cx.call.subject().unwrap_or(0);
    let (message, allocation) = match locate(cx, address) {
        Pointer::Live(allocation, 0) if !allocation.is(&REGISTERED) => return Ok(Some(allocation)),
        Pointer::Freed(_, 0) => return cx.to_free(address, REFUSAL),
        Pointer::Live(allocation, offset @ 1..) => {
            (format!("frees an address {offset} bytes into {allocation}"), Some(allocation))
        }
        _ => (format!("frees {address:#x}, which HIP did not allocate"), None),
    };
    if cx.succeeds() {
        allocation.iter().for_each(|allocation| cx.forget_addresses(allocation.handle.0 as u64, 1));
        // Even a free of null waits for the device.
        cx.assume_idle();
    } else if [REFUSAL, hip::hipErrorInvalidDevicePointer].contains(&cx.forward().status) {
        let fault = Fault::error(Rule::InvalidArgument, message)
            .help("pass the address that the allocation returned");
        cx.explain(
            allocation.iter().fold(fault, |fault, allocation| fault.related("made", allocation.origin)),
        );
    }
    Ok(None)
}

fn free(cx: &Cx) -> Checked {
    to_free(cx)?.map_or(Ok(()), |allocation| release(cx, &allocation))
}

/// A free waits for the devices that can use the memory.
fn release(cx: &Cx, allocation: &Obj) -> Checked {
    guards::check_before_free(cx, allocation);
    if cx.free(allocation.handle.0 as u64, Free::Waits, REFUSAL)?.is_some() {
        cx.observe(Wait::Context(allocation.context.as_ref().filter(|_| allocation.is(&DEVICE))));
    }
    Ok(())
}

fn free_ordered(cx: &Cx) -> Checked {
    let stream = streams::of_call(cx)?;
    let mut command = Command::new(stream.as_ref(), "free");
    if STREAMS.capture_of(cx, stream.as_ref()).is_none() {
        command.frees(to_free(cx)?);
    }
    STREAMS.enqueue(cx, stream.as_ref(), command);
    Ok(())
}
