//! The blocks of the caching allocator. It reports each to the profiler, whether or not that is on, through functions
//! of another library; a preloaded library stands between the two.

use super::TENSORS;
use super::objects::HOST;
use crate::exports::{PYTORCH_OUT_OF_MEMORY, PYTORCH_USAGE, SONAME};
use crate::listener::Listener;
use offtrace_api::Handle;
use offtrace_core::framework::{Notice, operators};
use offtrace_core::library::{self, Library};
use offtrace_core::site::Caller;
use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// `c10::DeviceType::CUDA`.
pub(super) const CUDA: u8 = 1;

const HOOK: &str = "hook for PyTorch's allocator";

/// `c10::Device`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Device {
    kind: u8,
    index: i8,
}

/// `c10::cuda::CUDAStream`.
#[repr(C)]
struct Stream([u64; 2]);

/// PyTorch's profiler may throw, and the exception must pass through us.
type Usage = unsafe extern "C-unwind" fn(u64, i64, usize, usize, Device);
type OutOfMemory = unsafe extern "C-unwind" fn(i64, usize, usize, Device);

/// The functions that give the calling thread's current stream, and that stream's handle.
struct Streams {
    current: unsafe extern "C" fn(i8) -> Stream,
    handle: unsafe extern "C" fn(*const Stream) -> Handle,
}

static USAGE: OnceLock<Usage> = OnceLock::new();
static OUT_OF_MEMORY: OnceLock<OutOfMemory> = OnceLock::new();
static STREAMS: OnceLock<Option<Streams>> = OnceLock::new();
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);

/// The release is one that we know: its blocks count from now on.
pub(super) fn attach() {
    // SAFETY: each function gets the type that its mangled name declares.
    STREAMS.get_or_init(|| unsafe {
        let library = Library::loaded("libc10_cuda.so")?;
        Some(Streams {
            current: library.function(c"_ZN3c104cuda20getCurrentCUDAStreamEa")?,
            handle: library.function(c"_ZNK3c104cuda10CUDAStream6streamEv")?,
        })
    });
    IS_ATTACHED.store(true, Ordering::Relaxed);
}

/// No new block counts from now on.
pub(super) fn detach() {
    IS_ATTACHED.store(false, Ordering::Relaxed);
}

/// Our function in place of PyTorch's `name`.
pub fn resolve(name: &str) -> Option<usize> {
    let symbol = CString::new(name).ok()?;
    let is_pytorchs =
        |address: &usize| library::path_of(*address).is_some_and(|path| !path.ends_with(SONAME));
    let find = |path| Library::loaded(path)?.address(&symbol).filter(is_pytorchs);
    let own = || library::loaded_paths().into_iter().find_map(find);
    // SAFETY: each function gets the type that its mangled name declares.
    let ours: *const () = unsafe {
        match name {
            PYTORCH_USAGE => {
                let own = std::mem::transmute::<usize, Usage>(own()?);
                USAGE.get_or_init(|| own);
                usage as _
            }
            PYTORCH_OUT_OF_MEMORY => {
                let own = std::mem::transmute::<usize, OutOfMemory>(own()?);
                OUT_OF_MEMORY.get_or_init(|| own);
                out_of_memory as _
            }
            _ => return None,
        }
    };
    Some(ours.expose_provenance())
}

/// A negative `bytes` is a free. The allocator holds its lock meanwhile, so no other thread can have the block yet.
unsafe extern "C-unwind" fn usage(
    address: u64,
    bytes: i64,
    allocated: usize,
    reserved: usize,
    device: Device,
) {
    let is_attached = IS_ATTACHED.load(Ordering::Relaxed);
    Caller::with_framework(|caller| match u64::try_from(bytes) {
        _ if device.kind == HOST => {}
        // The blocks from before a detachment are still freed.
        Err(_) if STREAMS.get().is_some() => Listener::notify(HOOK, Notice::Freed { address, caller }),
        Ok(size) if is_attached => Listener::hook(HOOK, |listener| {
            let streams =
                STREAMS.get().and_then(Option::as_ref).filter(|_| device.kind == CUDA && listener.validates);
            // SAFETY: the allocator has just asked the same of this device.
            let queue =
                streams.map_or(Handle::NULL, |it| unsafe { (it.handle)(&(it.current)(device.index)) });
            operators::note_made(address..address.saturating_add(size));
            listener.process.notify(Notice::Allocated { pool: &TENSORS, address, size, queue, caller });
        }),
        _ => {}
    });
    if let Some(own) = USAGE.get() {
        // SAFETY: these are the caller's arguments.
        unsafe { own(address, bytes, allocated, reserved, device) };
    }
}

unsafe extern "C-unwind" fn out_of_memory(bytes: i64, allocated: usize, reserved: usize, device: Device) {
    if device.kind != HOST && IS_ATTACHED.load(Ordering::Relaxed) {
        Caller::with_framework(|caller| {
            Listener::notify(HOOK, Notice::Exhausted(&TENSORS, bytes.unsigned_abs(), caller))
        });
    }
    if let Some(own) = OUT_OF_MEMORY.get() {
        // SAFETY: these are the caller's arguments.
        unsafe { own(bytes, allocated, reserved, device) };
    }
}
