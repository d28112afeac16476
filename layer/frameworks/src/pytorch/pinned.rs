//! Where each pinned tensor was made. The driver sees only the first tensor of a pinned block, since the block is
//! cached; and that allocator reports to nobody, so its object gets a table of functions with our `allocate` in it.

use super::allocator::CUDA;
use super::objects::read;
use crate::listener::Listener;
use offtrace_api::Handle;
use offtrace_core::framework::{Notice, Pool, PoolKind};
use offtrace_core::library::Library;
use offtrace_core::query::host;
use offtrace_core::site::Caller;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The words of a C++ class's table before its first function, and more words than the allocator's table has.
const PREFIX: usize = 2;
const TABLE_WORDS: usize = 48;
/// `c10::Allocator::allocate` follows the two destructors.
const ALLOCATE: usize = PREFIX + 2;

static PINNED: Pool = Pool { noun: "pinned tensor", kind: PoolKind::Labels, ..super::TENSORS };

/// It gets the place of its result, which starts with the address; then the allocator, and the size.
type Allocate = unsafe extern "C-unwind" fn(*mut u64, usize, u64) -> *mut u64;

static OWN: OnceLock<Allocate> = OnceLock::new();

/// Stands before the pinned allocator of `library`, if it has one: release 2.7 and builds for CPUs don't.
pub fn attach(library: Library) -> Option<()> {
    const WORD: usize = size_of::<usize>();
    // SAFETY: the function gets the type that its mangled name declares, and returns null or an object, which starts
    // with the address of its table. The copy has the same functions but for one, which calls the original.
    unsafe {
        let find: unsafe extern "C" fn(u8) -> usize =
            library.function(c"_ZN2at16getHostAllocatorEN3c1010DeviceTypeE")?;
        let allocator = Some(find(CUDA)).filter(|&address| address != 0)?;
        let start = (read::<usize>(allocator) - PREFIX * WORD) as u64;
        let bytes = host::copy_of(start..start + (TABLE_WORDS * WORD) as u64).ok()?;
        let table: &mut [usize] =
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes)).leak();
        let own = std::mem::replace(&mut table[ALLOCATE], (allocate as *const ()).expose_provenance());
        OWN.set(std::mem::transmute::<usize, Allocate>(own)).ok()?;
        let place = AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(allocator));
        place.store(table[PREFIX..].as_ptr().expose_provenance(), Ordering::Release);
    }
    Some(())
}

unsafe extern "C-unwind" fn allocate(result: *mut u64, allocator: usize, size: u64) -> *mut u64 {
    let Some(own) = OWN.get() else { return result };
    // SAFETY: these are the caller's arguments, and the function fills the result unless it throws.
    let address = unsafe { own(result, allocator, size).read() };
    Caller::with_framework(|caller| {
        let notice = Notice::Allocated { pool: &PINNED, address, size, queue: Handle::NULL, caller };
        Listener::notify("hook for PyTorch's pinned memory", notice);
    });
    result
}
