//! Allocations of every kind: how they are made and freed, and what an address points into.

mod confirm;
mod copies;
mod foreign;
pub mod guards;
pub mod pools;
pub mod tables;
pub mod transfer;
mod watch;

pub use confirm::{is_unknown_to_driver, locate};

use super::streams::STREAMS;
use super::{caller, contexts, state};
use crate::layer::Table;
use crate::model::{Checked, Class, Command, Cx, Fault, Free, HostView, Leak, New, Obj, Pointer, Wait};
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_core::Rule;
use offtrace_core::sync::Apart;
use pools::Location;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

const fn class(noun: &'static str, kind: Kind) -> Class {
    Class::new(noun, "CUdeviceptr", cuda::CUDA_ERROR_INVALID_VALUE, kind.freed_by(), Leak::Repeated)
}

static DEVICE: Class = class("allocation", Kind::Device);
static MANAGED: Class = class("managed allocation", Kind::Managed);
static ORDERED: Class = class("stream-ordered allocation", Kind::Ordered);
static PINNED: Class = class("pinned allocation", Kind::Pinned);
static REGISTERED: Class = class("registered range", Kind::Registered);
static MAPPING: Class = class("mapping", Kind::Mapping);
static GLOBAL: Class = class("global variable", Kind::Global);

/// Where an allocation comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `cuMemAlloc` and `cuMemAllocPitch`.
    Device,
    /// `cuMemAllocManaged`.
    Managed,
    /// `cuMemAllocAsync`.
    Ordered,
    /// `cuMemHostAlloc`.
    Pinned,
    /// `cuMemHostRegister`.
    Registered,
    /// `cuMemMap`.
    Mapping,
    /// A module's variable.
    Global,
}

impl Kind {
    const fn freed_by(self) -> &'static str {
        match self {
            Kind::Device | Kind::Managed => "cuMemFree (cudaFree)",
            Kind::Ordered => "cuMemFreeAsync (cudaFreeAsync)",
            Kind::Pinned => "cuMemFreeHost (cudaFreeHost)",
            Kind::Registered => "cuMemHostUnregister (cudaHostUnregister)",
            Kind::Mapping => "cuMemUnmap",
            Kind::Global => "cuModuleUnload",
        }
    }
}

/// What an allocation's object carries.
pub struct Allocation {
    /// Which function made the allocation.
    pub kind: Kind,
    /// Whether a library made the allocation, and so may have cut it into unrelated parts.
    pub is_pool: bool,
    /// Where the allocation's bytes are.
    pub location: Location,
    /// Whether the allocation has `CU_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    pub syncs_memops: AtomicBool,
    /// Whether the program has copied addresses into the allocation.
    pub holds_pointers: AtomicBool,
    /// How many allocations were made before this one.
    pub serial: u64,
    /// Whether any command has used the allocation.
    pub is_used: AtomicBool,
    /// Whether a transfer has used only a part of the allocation.
    pub is_sliced: AtomicBool,
    /// The last kernel that was given the allocation's first address, and a hash of that launch's scalar
    /// arguments. Each launch writes them.
    pub last_launch: Apart<[AtomicU64; 2]>,
}

impl Allocation {
    /// Whether the allocation is page-locked host memory.
    pub fn is_on_host(&self) -> bool {
        self.location == Location::Host
    }

    /// Whether the program may use this allocation and its neighbour as one range of addresses.
    pub fn may_continue(&self) -> bool {
        matches!(self.kind, Kind::Mapping | Kind::Registered | Kind::Global)
    }
}

pub fn register(table: &mut Table) {
    table.on(allocate_device);
    table.on(|cx, args: cuda::cuMemAllocPitch_v2| {
        let size = || args.pPitch.read().unwrap_or(0).saturating_mul(args.Height);
        if cx.succeeds() { allocate(cx, Kind::Device, args.dptr, size()) } else { Ok(()) }
    });
    table.on(|cx, args: cuda::cuMemAllocManaged| allocate(cx, Kind::Managed, args.dptr, args.bytesize));
    table.on(|cx, args: cuda::cuMemAllocHost_v2| allocate_pinned(cx, args.pp.cast(), args.bytesize, 0));
    table.on(|cx, args: cuda::cuMemHostAlloc| allocate_pinned(cx, args.pp.cast(), args.bytesize, args.Flags));
    table.on(|cx, args: cuda::cuMemFree_v2| {
        free(cx, args.dptr, &[Kind::Device, Kind::Managed, Kind::Ordered])
    });
    table.on(|cx, args: cuda::cuMemFreeHost| free(cx, args.p.address() as u64, &[Kind::Pinned]));
    table.on(|cx, args: cuda::cuMemHostRegister| register_host(cx, args.p, args.bytesize, args.Flags));
    table.on(|cx, args: cuda::cuMemHostRegister_v2| register_host(cx, args.p, args.bytesize, args.Flags));
    table.on(unregister_host);
    table.on(|cx, args: cuda::cuMemAllocAsync| {
        allocate_ordered(cx, args.dptr, args.bytesize, args.hStream, Location::Device)
    });
    table.on(|cx, args: cuda::cuMemAllocFromPoolAsync| {
        allocate_ordered(cx, args.dptr, args.bytesize, args.hStream, state(cx).pools.location(args.pool))
    });
    table.on(free_ordered);
    table.on(map);
    table.on(unmap);
    table.on(set_attribute);
    foreign::register(table);
    pools::register(table);
    copies::register(table);
    watch::register(table);
}

/// An allocation to give to [`Cx::allocate`].
pub fn new_allocation(cx: &Cx, kind: Kind, address: u64, size: usize) -> New {
    let location = match kind {
        Kind::Device | Kind::Ordered | Kind::Global => Location::Device,
        Kind::Pinned | Kind::Registered => Location::Host,
        Kind::Managed | Kind::Mapping => Location::Either,
    };
    new_allocation_in(cx, kind, location, address, size)
}

fn new_allocation_in(cx: &Cx, kind: Kind, location: Location, address: u64, size: usize) -> New {
    let (class, leak) = match kind {
        Kind::Device => (&DEVICE, caller::leak(cx)),
        Kind::Managed => (&MANAGED, caller::leak(cx)),
        Kind::Ordered => (&ORDERED, caller::leak(cx)),
        Kind::Pinned => (&PINNED, caller::leak(cx)),
        Kind::Registered => (&REGISTERED, Leak::Note),
        Kind::Mapping => (&MAPPING, Leak::Note),
        Kind::Global => (&GLOBAL, Leak::Ignore),
    };
    let data = Allocation {
        kind,
        is_pool: caller::is_library(cx),
        location,
        syncs_memops: AtomicBool::new(false),
        holds_pointers: AtomicBool::new(false),
        serial: state(cx).tables.count_allocation(),
        is_used: AtomicBool::new(location != Location::Device || kind == Kind::Global),
        is_sliced: AtomicBool::new(false),
        last_launch: Default::default(),
    };
    // Stream-ordered allocations and mappings belong to the device, and outlive a context.
    let context = if matches!(kind, Kind::Ordered | Kind::Mapping) { None } else { contexts::current(cx) };
    let view = match kind {
        Kind::Managed => HostView::Managed,
        Kind::Pinned => HostView::Pinned,
        _ => HostView::Plain,
    };
    New::allocation(class, address, size as u64)
        .host_view(view)
        .context(context.as_ref())
        .leak(leak)
        .data(data)
}

/// [`Cx::expose_at`], as a handler.
pub fn expose(cx: &Cx, address: u64) -> Checked {
    cx.expose_at(address);
    Ok(())
}

fn kind(allocation: &Obj) -> Option<Kind> {
    Some(allocation.data::<Allocation>()?.kind)
}

/// Forwards a call that writes a new address to `result`.
fn new_address(cx: &Cx, result: Ptr<u64>) -> Option<u64> {
    cx.succeeds().then(|| result.read()).flatten().filter(|&address| address != 0)
}

fn allocate(cx: &Cx, kind: Kind, result: Ptr<u64>, size: usize) -> Checked {
    if let Some(address) = new_address(cx, result) {
        cx.allocate(new_allocation(cx, kind, address, size));
    }
    Ok(())
}

fn allocate_device(cx: &Cx, args: cuda::cuMemAlloc_v2) -> Checked {
    let guard = guards::plan(cx, args.bytesize);
    if let Some(guard) = &guard {
        cx.forward_with(&cuda::cuMemAlloc_v2 { bytesize: guard.enlarged_size(), ..args });
    }
    if let Some(address) = new_address(cx, args.dptr) {
        let new = new_allocation(cx, Kind::Device, address, args.bytesize);
        cx.allocate(if guard.is_some() { new.uninitialised().guarded(guard) } else { new });
    }
    Ok(())
}

fn allocate_pinned(cx: &Cx, result: Ptr<u64>, size: usize, flags: u32) -> Checked {
    if let Some(address) = new_address(cx, result) {
        let new = new_allocation(cx, Kind::Pinned, address, size);
        // Write-combined memory is far too slow to read, so it is not watched for changes.
        cx.allocate(if flags & cuda::CU_MEMHOSTALLOC_WRITECOMBINED == 0 {
            new.on_host(address)
        } else {
            new
        });
    }
    Ok(())
}

/// Whether `address` is in a known allocation of one of `kinds`. Otherwise the call may be forwarded here,
/// to explain its failure.
fn is_freeable(cx: &Cx, address: u64, kinds: &[Kind]) -> bool {
    let (Pointer::Live(allocation, _) | Pointer::Freed(allocation, _)) = locate(cx, address) else {
        if address != 0 && cx.forward().status == cuda::CUDA_ERROR_INVALID_VALUE {
            let fault = Fault::error(
                Rule::InvalidArgument,
                format!("frees {address:#x}, which CUDA did not allocate"),
            );
            cx.explain(fault.help("pass the address that the allocation returned"));
        }
        return false;
    };
    if kind(&allocation).is_some_and(|kind| kinds.contains(&kind)) {
        return true;
    }
    if cx.succeeds() {
        cx.destroy(&allocation);
    } else if cx.forward().status == cuda::CUDA_ERROR_INVALID_VALUE {
        let function = kind(&allocation).unwrap_or(Kind::Device).freed_by();
        let fault = Fault::error(
            Rule::InvalidArgument,
            format!("is given {allocation}, which only {function} frees"),
        );
        cx.explain(fault.help(format!("call {function}")).related("made", allocation.origin));
    }
    false
}

fn free(cx: &Cx, address: u64, kinds: &[Kind]) -> Checked {
    if !is_freeable(cx, address, kinds) {
        return Ok(());
    }
    let Some(allocation) = confirm::to_free(cx, address)? else { return Ok(()) };
    // Freeing a stream-ordered allocation waits for nothing. Any other free waits for the whole context.
    let waits = kind(&allocation) != Some(Kind::Ordered);
    if waits {
        guards::check_before_free(cx, &allocation);
    }
    let freed =
        cx.free(address, if waits { Free::Waits } else { Free::Immediate }, cuda::CUDA_ERROR_INVALID_VALUE)?;
    if let Some(context) = freed.as_ref().and_then(|allocation| allocation.context.as_ref()) {
        cx.observe(Wait::Context(Some(context)));
    }
    Ok(())
}

fn register_host(cx: &Cx, start: Ptr<c_void>, size: usize, flags: u32) -> Checked {
    let address = start.address() as u64;
    match (cx.succeeds(), flags & cuda::CU_MEMHOSTREGISTER_IOMEMORY) {
        (true, 0) => {
            cx.allocate(new_allocation(cx, Kind::Registered, address, size).on_host(address)).linger()
        }
        (true, _) => cx.forget_addresses(address, size as u64),
        (false, _) => {}
    }
    Ok(())
}

fn unregister_host(cx: &Cx, args: cuda::cuMemHostUnregister) -> Checked {
    let address = args.p.address() as u64;
    if matches!(cx.pointer(address), Pointer::Live(range, 0) if range.is(&REGISTERED)) {
        free(cx, address, &[Kind::Registered])?;
    }
    Ok(())
}

fn allocate_ordered(cx: &Cx, result: Ptr<u64>, size: usize, handle: Handle, location: Location) -> Checked {
    let stream = STREAMS.resolve(cx, handle)?;
    let point = STREAMS.enqueue(cx, stream.as_ref(), Command::new(stream.as_ref(), "allocation"));
    match (new_address(cx, result), point.filter(|_| stream.is_some())) {
        (Some(address), Some(point)) => {
            cx.allocated_at(
                &cx.allocate(new_allocation_in(cx, Kind::Ordered, location, address, size)),
                &point,
            );
        }
        // The allocation was captured, or may have been: it belongs to the graph, and comes and goes with the
        // graph's launches.
        (Some(address), None) => cx.forget_addresses(address, size as u64),
        (None, _) => {}
    }
    Ok(())
}

fn free_ordered(cx: &Cx, args: cuda::cuMemFreeAsync) -> Checked {
    let stream = STREAMS.resolve(cx, args.hStream)?;
    let mut command = Command::new(stream.as_ref(), "free");
    let is_captured = STREAMS.capture_of(cx, stream.as_ref()).is_some();
    if !is_captured && is_freeable(cx, args.dptr, &[Kind::Ordered, Kind::Device]) {
        command.frees(confirm::to_free(cx, args.dptr)?);
    }
    STREAMS.enqueue(cx, stream.as_ref(), command);
    Ok(())
}

fn set_attribute(cx: &Cx, args: cuda::cuPointerSetAttribute) -> Checked {
    if args.attribute != cuda::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || !cx.succeeds() {
        return Ok(());
    }
    // The call waits for the pending copies and memsets without `Async`.
    cx.assume_idle();
    if let Pointer::Live(allocation, _) = cx.pointer(args.ptr)
        && let Some(data) = allocation.data::<Allocation>()
    {
        data.syncs_memops.store(offtrace_api_cuda::arguments::syncs_memops(cx.call), Ordering::Relaxed);
        // The attribute is meant for memory that another device, such as a network card, writes.
        cx.assume_written(Some(&allocation));
    }
    Ok(())
}

fn map(cx: &Cx, args: cuda::cuMemMap) -> Checked {
    if cx.succeeds() {
        cx.allocate(new_allocation(cx, Kind::Mapping, args.ptr, args.size));
    }
    Ok(())
}

/// One call may undo several neighbouring mappings.
fn unmap(cx: &Cx, args: cuda::cuMemUnmap) -> Checked {
    let (mut address, mut mappings) = (args.ptr, Vec::new());
    while address - args.ptr < args.size as u64
        && let Pointer::Live(mapping, 0) = cx.pointer(address)
    {
        address += mapping.size().unwrap_or(0).max(1);
        mappings.push(mapping);
    }
    if cx.succeeds() {
        mappings.iter().for_each(|mapping| cx.destroy(mapping));
    }
    Ok(())
}
