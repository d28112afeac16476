//! Looks at the program's host memory and threads, in ways that cannot fault.
//!
//! Memory is read by the kernel, so an address that is no longer mapped is an answer, not a signal.

use super::task::SystemCall;
use crate::Call;
use offtrace_api::{Handle, Kind, Passed, Ptr};
use std::hash::Hasher;
use std::io;
use std::ops::Range;

/// The most bytes, and the most pieces, that [`digest`] reads with one system call.
pub const DIGEST_BYTES: usize = 16 * 1024;
/// See [`DIGEST_BYTES`].
pub const DIGEST_PIECES: usize = 32;

/// The smallest page of any host.
pub const PAGE: u64 = 4096;

/// Says whether the `memory` layer protects a page of some addresses. It is unset until that layer starts to.
pub(crate) static PROTECTS: std::sync::OnceLock<fn(&Range<u64>) -> bool> = std::sync::OnceLock::new();

/// Why memory could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// Some of it is not mapped.
    Unmapped,
    /// The system forbids the look, or the `memory` layer protects the page, so nothing is known.
    Forbidden,
}

/// Fills `into` from `pieces`, whose lengths add up to its own.
fn gather(pieces: &[libc::iovec], into: *mut u8, length: usize) -> Result<(), Unreadable> {
    let local = libc::iovec { iov_base: into.cast(), iov_len: length };
    let thread = crate::thread_id() as libc::pid_t;
    // SAFETY: the callers' buffers have `length` bytes; the kernel checks the other addresses.
    match unsafe { libc::process_vm_readv(thread, &local, 1, pieces.as_ptr(), pieces.len() as _, 0) } {
        -1 if io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) => Err(Unreadable::Forbidden),
        read if read as usize == length => Ok(()),
        _ if pieces.iter().any(is_watched) => Err(Unreadable::Forbidden),
        _ => Err(Unreadable::Unmapped),
    }
}

fn is_watched(piece: &libc::iovec) -> bool {
    let start = piece.iov_base.addr() as u64;
    PROTECTS.get().is_some_and(|protects| protects(&(start..start.saturating_add(piece.iov_len as u64))))
}

/// The C string at `address`, if it is readable and no longer than a path can be.
pub fn text_at(address: u64) -> Option<String> {
    let page_end = (address / PAGE + 1) * PAGE;
    let bytes = [page_end + PAGE, page_end].into_iter().find_map(|end| copy_of(address..end).ok())?;
    Some(std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into())
}

/// A copy of the bytes at `addresses`.
pub fn copy_of(addresses: Range<u64>) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = vec![0; addresses.end.saturating_sub(addresses.start) as usize];
    gather(&[piece(addresses.start, bytes.len())], bytes.as_mut_ptr(), bytes.len()).map(|()| bytes)
}

fn piece(address: u64, length: usize) -> libc::iovec {
    libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: length }
}

/// Fills `into` with the words from `address` on.
pub(crate) fn read_words(address: u64, into: &mut [u64]) -> Result<(), Unreadable> {
    gather(&[piece(address, size_of_val(into))], into.as_mut_ptr().cast(), size_of_val(into))
}

pub(crate) fn words<const N: usize>(address: u64) -> Result<[u64; N], Unreadable> {
    let mut words = [0; N];
    read_words(address, &mut words).map(|()| words)
}

/// False only if `address` is known not to be mapped.
pub fn is_readable(address: u64) -> bool {
    words::<1>(address & !7) != Err(Unreadable::Unmapped)
}

/// A hash of the bytes at these addresses.
pub fn digest(mut ranges: impl Iterator<Item = Range<u64>>) -> Result<u64, Unreadable> {
    // The buffer is on the stack: on the heap it could take the place of the very block that the program has freed.
    let mut bytes = [0; DIGEST_BYTES];
    let (mut hasher, mut rest) = (rustc_hash::FxHasher::default(), ranges.next());
    while rest.is_some() {
        let (mut pieces, mut count, mut length) = ([piece(0, 0); DIGEST_PIECES], 0, 0);
        while let Some(range) = rest.take_if(|_| count < DIGEST_PIECES && length < DIGEST_BYTES) {
            let taken = ((range.end - range.start) as usize).min(DIGEST_BYTES - length);
            pieces[count] = piece(range.start, taken);
            (count, length) = (count + 1, length + taken);
            rest = Some(range.start + taken as u64..range.end)
                .filter(|rest| !rest.is_empty())
                .or_else(|| ranges.next());
        }
        gather(&pieces[..count], bytes.as_mut_ptr(), length)?;
        hasher.write(&bytes[..length]);
    }
    Ok(hasher.finish())
}

/// A block that glibc's `malloc` has handed out, known by the size word before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapBlock {
    address: u64,
    /// The block's size, with its header.
    size: u64,
}

impl HeapBlock {
    const PREVIOUS_IN_USE: u64 = 1;
    const OWN_MAPPING: u64 = 2;
    const FLAGS: u64 = 7;
    /// Ordinary data too often looks like the header of a smaller block.
    const MIN_LENGTH: u64 = 16;
    /// How many headers are read in search of free space.
    const MAX_WALK: u32 = 64;
    /// How many sound headers must follow a free block.
    const WITNESSES: u32 = 4;

    /// The block that `malloc(length)` would be at `address`, if that is what lies there.
    pub fn of(address: u64, length: u64) -> Option<HeapBlock> {
        if length < Self::MIN_LENGTH {
            return None;
        }
        HeapBlock::at(address).filter(|block| (8..48).contains(&block.size.wrapping_sub(length)))
    }

    fn at(address: u64) -> Option<HeapBlock> {
        if !address.is_multiple_of(16) || !has_headers() {
            return None;
        }
        let [header, _, second] = words(address.checked_sub(8)?).ok()?;
        let size = header & !Self::FLAGS;
        if size < 32 || !size.is_multiple_of(16) || Some(second) == cache_mark() {
            return None;
        }
        let is_used = match header & Self::OWN_MAPPING {
            0 => words::<1>(address.checked_add(size - 8)?).ok()?[0] & Self::PREVIOUS_IN_USE != 0,
            _ => address % PAGE == 16 && size.is_multiple_of(PAGE),
        };
        is_used.then_some(HeapBlock { address, size })
    }

    /// Whether the block has been freed since it was found. The middle of an array can look like a block, and
    /// then stop looking like one, so a changed header alone proves nothing.
    pub fn is_freed(&self) -> bool {
        if HeapBlock::at(self.address) == Some(*self) {
            return false;
        }
        match words::<3>(self.address - 8) {
            Ok(_) => is_cached_block(self.address) || self.precedes_free_space(),
            Err(unreadable) => unreadable == Unreadable::Unmapped,
        }
    }

    /// Whether the headers from the block's on form a heap with free space in it: a free block, which has
    /// its size at both ends and more headers after it, or the top of the heap.
    fn precedes_free_space(&self) -> bool {
        let (mut chunk, mut proof_ends) = (self.address - 16, None);
        for step in 0..Self::MAX_WALK {
            let Ok([previous_size, header]) = words(chunk) else { return false };
            let size = header & !Self::FLAGS;
            if size < 32 || !size.is_multiple_of(16) || header & Self::OWN_MAPPING != 0 {
                return false;
            }
            if step > 0 && header & Self::PREVIOUS_IN_USE == 0 {
                let start = words(chunk.wrapping_sub(previous_size).wrapping_add(8));
                if !previous_size.is_multiple_of(16) || start != Ok([previous_size | Self::PREVIOUS_IN_USE]) {
                    return false;
                }
                proof_ends.get_or_insert(step + Self::WITNESSES);
            }
            chunk = chunk.saturating_add(size);
            let is_top =
                chunk.is_multiple_of(PAGE) && words::<2>(chunk).ok().is_none_or(|next| next == [0; 2]);
            if proof_ends == Some(step) || (is_top && (proof_ends.is_some() || size > self.size)) {
                return true;
            }
        }
        false
    }

    /// Takes a freed block off the heap for good, if the allocator hands it out next, so that a device's
    /// late write to it damages nothing.
    pub fn quarantine(&self) {
        // SAFETY: the block is never used, and freed only if it is another one.
        unsafe {
            let block = std::hint::black_box(libc::malloc(self.size as usize - 8));
            if block.addr() as u64 != self.address {
                libc::free(block);
            }
        }
    }
}

/// Whether `malloc` is glibc's, which puts a header before each block. Other allocators put blocks side by
/// side.
pub fn has_headers() -> bool {
    static HAS_HEADERS: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    let has_header = |length: usize| {
        let block = std::hint::black_box(Vec::<u8>::with_capacity(length));
        let header = words::<1>(block.as_ptr().addr() as u64 - 8);
        header
            .is_ok_and(|[header]| (8..48).contains(&(header & !HeapBlock::FLAGS).wrapping_sub(length as u64)))
    };
    *HAS_HEADERS.get_or_init(|| has_header(200) && has_header(1000))
}

/// The word by which the allocator marks the small blocks in its per-thread caches.
fn cache_mark() -> Option<u64> {
    static MARK: std::sync::OnceLock<Option<u64>> = std::sync::OnceLock::new();
    *MARK.get_or_init(|| {
        let probe = || {
            let block = std::hint::black_box(Box::new([0u64; 100]));
            let address = (&raw const *block).addr() as u64;
            drop(block);
            words::<2>(address).ok().map(|[_, mark]| mark)
        };
        probe().filter(|&mark| mark != 0)
    })
}

/// Whether `address` is the start of a small block that lies freed in one of `malloc`'s per-thread caches.
pub fn is_cached_block(address: u64) -> bool {
    has_headers() && words(address).is_ok_and(|[_, second]| Some(second) == cache_mark())
}

/// Whether `address` looks like the start of a block that `malloc` has handed out.
pub fn is_heap_block(address: u64) -> bool {
    HeapBlock::at(address).is_some()
}

/// The argument at `position` if it points to handles, and otherwise null.
#[inline]
pub fn handles(call: &Call, position: usize) -> Ptr<Handle> {
    match call.function().info().params[position].kind {
        // SAFETY: the word is such a pointer, of a call in progress.
        Kind::Handles | Kind::HandleOut => unsafe { Ptr::from_word(call.words()[position]) },
        _ => Ptr::NULL,
    }
}

/// The ids of this process's threads, without offtrace's own.
pub fn threads() -> io::Result<Vec<u32>> {
    let mut threads = Vec::new();
    for entry in std::fs::read_dir("/proc/self/task")? {
        let entry = entry?;
        let id = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        let is_ours =
            std::fs::read(entry.path().join("comm")).is_ok_and(|name| name.starts_with(b"offtrace-"));
        let is_main = id == Some(std::process::id());
        threads.extend(id.filter(|_| if is_main { !has_main_thread_ended() } else { !is_ours }));
    }
    Ok(threads)
}

/// Whether the main thread has ended in `pthread_exit`. It is still listed then, but its links are gone.
/// This opens no descriptor, whose number the program might be counting on.
pub(crate) fn has_main_thread_ended() -> bool {
    std::fs::read_link("/proc/self/cwd").is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// The thread that `thread` waits for, if it is in `pthread_join`: that is a wait with no time limit on
/// a shared futex which holds the awaited thread's id.
pub fn joined_by(thread: u32) -> Option<u32> {
    let wait = SystemCall::of(thread)??.endless_wait()?;
    (!wait.is_private).then_some(wait.value)
}

/// Starts the thread `offtrace-NAME`, which never takes one of the program's signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn_joinable(name, work).map(drop)
}

/// [`spawn`], with the thread's handle.
pub(crate) fn spawn_joinable(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<std::thread::JoinHandle<()>> {
    // SAFETY: the sets are initialised before use, and this thread's mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let thread = std::thread::Builder::new().name(format!("offtrace-{name}")).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        thread
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::iter::once;

    #[test]
    fn a_digest_follows_the_bytes_and_survives_a_wild_address() {
        let mut bytes = vec![1u8; 50_000];
        let start = bytes.as_ptr().addr() as u64;
        let before = digest(once(start..start + 50_000)).unwrap();
        assert_eq!(digest(once(start..start + 50_000)), Ok(before));
        bytes[49_999] = 2;
        std::hint::black_box(&bytes);
        assert_ne!(digest(once(start..start + 50_000)), Ok(before));
        assert_eq!(digest(once(8..16)), Err(Unreadable::Unmapped));
    }

    #[test]
    fn numbers_that_look_like_a_header_are_never_a_freed_block() {
        let mut numbers = vec![0u64; 4096];
        let (start, mut seed, mut lookalikes) = (numbers.as_ptr().addr() as u64, 1u64, 0);
        let mut scramble = |numbers: &mut [u64]| {
            for number in numbers.iter_mut() {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                *number = (seed >> 33) % 400;
            }
            std::hint::black_box(numbers);
        };
        for _ in 0..20 {
            scramble(&mut numbers);
            let blocks: Vec<_> = (1..1900).filter_map(|at| HeapBlock::of(start + 16 * at, 256)).collect();
            scramble(&mut numbers);
            assert!(!blocks.iter().any(HeapBlock::is_freed));
            lookalikes += blocks.len();
        }
        assert!(lookalikes > 100);
    }

    #[test]
    fn a_heap_block_is_known_until_it_is_freed() {
        for length in [200, 4096, 50_000] {
            let bytes = std::hint::black_box(vec![1u8; length]);
            let start = bytes.as_ptr().addr() as u64;
            let block = HeapBlock::of(start, length as u64).unwrap();
            assert_eq!(HeapBlock::of(start + 16, length as u64 - 16), None);
            assert!(!block.is_freed());
            drop(bytes);
            assert!(block.is_freed(), "{length}");
        }
    }
}
