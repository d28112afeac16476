//! NVTX's memory annotations, by which an allocator tells of its blocks: `nvToolsExtMem.h`.
//!
//! A region's handle is its address, and a heap's handle is a boxed range.

use super::Given;
use offtrace_api::{Handle, Ptr, Readable, guard};
use offtrace_core::framework::{DECLARED, Notice};
use offtrace_core::site::Caller;
use offtrace_core::{keeping_errno, lifecycle};
use std::ffi::c_int;
use std::ops::Range;

const MEMORY_MODULE: u16 = 1;
/// The structures below are those of this major version.
const COMPATIBLE: u16 = 0x01;
const FUNCTIONS_SEGMENT: usize = 1;
const VIRTUAL_ADDRESSES: u32 = 1;
const SUB_ALLOCATOR: u32 = 1;

/// Null is the whole process, or a heap that is no allocator's.
type Heap = *mut Range<u64>;

/// `nvtxExtModuleInfo_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Module {
    version_and_size: u32,
    id: u16,
    compatibility: u16,
    segment_count: usize,
    segments: Given<Segment>,
}

/// `nvtxExtModuleSegment_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: Given<usize>,
}

/// `nvtxMemVirtualRangeDesc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Bytes {
    size: u64,
    address: u64,
}

/// The start of `nvtxMemHeapDesc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct HeapDescription {
    header: [u32; 2],
    usage: u32,
    kind: u32,
    bytes_size: usize,
    bytes: Given<Bytes>,
}

/// An array of elements that lie `stride` bytes apart.
#[derive(Clone, Copy)]
#[repr(C)]
struct Elements {
    count: usize,
    stride: usize,
    first: Given<u8>,
}

/// `nvtxMemRegionsRegisterBatch_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct NewRegions {
    header: u32,
    kind: u32,
    heap: usize,
    regions: Elements,
    handles: Given<u64>,
}

/// `nvtxMemRegionsResizeBatch_t` and `nvtxMemRegionsUnregisterBatch_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Batch {
    header: u32,
    kind: u32,
    elements: Elements,
}

// SAFETY: each of these is numbers and addresses.
unsafe impl Readable for Module {}
// SAFETY: as above.
unsafe impl Readable for Segment {}
// SAFETY: as above.
unsafe impl Readable for Bytes {}
// SAFETY: as above.
unsafe impl Readable for HeapDescription {}
// SAFETY: as above.
unsafe impl Readable for NewRegions {}
// SAFETY: as above.
unsafe impl Readable for Batch {}

impl<T> Given<T> {
    /// The `U` that lies `bytes` further on in an array that NVTX has given.
    fn after<U>(self, bytes: usize) -> Given<U> {
        // SAFETY: the pointer is only followed under this type's promise.
        Given(unsafe { Ptr::new(self.0.raw().wrapping_byte_add(bytes)) }.cast())
    }
}

impl Elements {
    fn each<T: Readable>(self) -> impl Iterator<Item = T> {
        let count = if self.first.0.is_null() || self.stride < size_of::<T>() { 0 } else { self.count };
        (0..count).filter_map(move |index| self.first.after::<T>(index * self.stride).follow().read())
    }
}

/// The way in for NVTX's extensions. A slot that is left empty does nothing.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtxExtension(module: Given<Module>) -> c_int {
    guard("InitializeInjectionNvtxExtension", None, || inject(module.follow().read()?)).is_some().into()
}

fn inject(module: Module) -> Option<()> {
    (module.id == MEMORY_MODULE && module.compatibility >> 8 == COMPATIBLE).then_some(())?;
    lifecycle::open()?;
    let segment =
        module.segments.follow().iter(module.segment_count).find(|it| it.id == FUNCTIONS_SEGMENT)?;
    let functions: [*const (); 6] = [
        add_heap as _,
        remove_heap as _,
        reset_heap as _,
        add_regions as _,
        resize as _,
        remove_regions as _,
    ];
    for (index, function) in functions.into_iter().enumerate().take(segment.slot_count) {
        segment.slots.after::<usize>(index * size_of::<usize>()).follow().write(function.expose_provenance());
    }
    Some(())
}

#[inline(always)]
fn hook(work: impl FnOnce(&Caller)) {
    Caller::with(|caller| guard("NVTX memory annotation", (), || work(caller)));
}

fn notify(notice: Notice) {
    lifecycle::process().into_iter().for_each(|process| keeping_errno(|| process.notify(notice)));
}

extern "C" fn add_heap(_domain: usize, description: Given<HeapDescription>) -> Heap {
    let add = || {
        let is_pool = |it: &HeapDescription| it.usage == SUB_ALLOCATOR && it.kind == VIRTUAL_ADDRESSES;
        let Bytes { address, size } = description.follow().read().filter(is_pool)?.bytes.follow().read()?;
        Some(Box::into_raw(Box::new(address..address.saturating_add(size))))
    };
    guard("NVTX heap", None, add).unwrap_or_default()
}

unsafe extern "C" fn reset_heap(_domain: usize, heap: Heap) {
    // SAFETY: the handle is null or what `add_heap` has returned.
    let addresses = unsafe { heap.as_ref() };
    hook(|caller| addresses.into_iter().for_each(|it| notify(Notice::Emptied(it, caller))));
}

unsafe extern "C" fn remove_heap(_domain: usize, heap: Heap) {
    // SAFETY: as in `reset_heap`, and the program is done with the handle.
    let addresses = (!heap.is_null()).then(|| unsafe { Box::from_raw(heap) });
    hook(|caller| addresses.iter().for_each(|it| notify(Notice::Emptied(it, caller))));
}

extern "C" fn add_regions(_domain: usize, batch: Given<NewRegions>) {
    hook(|caller| {
        let Some(batch) = batch.follow().read().filter(|it| it.kind == VIRTUAL_ADDRESSES) else { return };
        for (index, Bytes { address, size }) in batch.regions.each().enumerate() {
            if !batch.handles.0.is_null() {
                batch.handles.after::<u64>(index * size_of::<u64>()).follow().write(address);
            }
            notify(Notice::Allocated { pool: &DECLARED, address, size, queue: Handle::NULL, caller });
        }
    });
}

extern "C" fn resize(_domain: usize, batch: Given<Batch>) {
    hook(|_| {
        let batch = batch.follow().read().filter(|it| it.kind == VIRTUAL_ADDRESSES);
        let regions = batch.into_iter().flat_map(|batch| batch.elements.each());
        regions.for_each(|Bytes { address, size }| notify(Notice::Resized { address, size }));
    });
}

extern "C" fn remove_regions(_domain: usize, batch: Given<Batch>) {
    hook(|caller| {
        let addresses = batch.follow().read().into_iter().flat_map(|batch| batch.elements.each());
        addresses.for_each(|address| notify(Notice::Freed { address, caller }));
    });
}
