//! Reads the program's host memory.
//!
//! Memory is read by the kernel, so an address that is no longer mapped is an answer, not a signal.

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

/// Whether `address` lies in the calling thread's stack.
pub fn is_on_own_stack(address: u64) -> bool {
    crate::room::own_stack().contains(&(address as usize))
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
}
