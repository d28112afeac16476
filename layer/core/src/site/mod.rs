//! Call sites: stacks captured cheaply, stored once each, and turned into names only when shown.

mod frame;
mod modules;
mod symbols;
mod unwind;

pub use frame::Frame;
pub use symbols::{Symbols, demangle};

use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

/// The most frames kept of one stack.
const MAX_FRAMES: usize = 48;
/// Past this many distinct stacks, new ones keep only their innermost frames, so memory stays bounded.
const MAX_SITES: u32 = 100_000;
const FRAMES_WHEN_FULL: usize = 3;

/// A hash table that only grows, with no lock: threads and forked children can always use it.
static BUCKETS: [AtomicPtr<Site>; 1 << 14] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 1 << 14];
static COUNT: AtomicU32 = AtomicU32::new(0);

/// One distinct stack. It lives as long as the process.
#[derive(Debug)]
pub struct Site {
    id: u32,
    returns: Box<[usize]>,
    next: Option<&'static Site>,
}

/// A place in code that another process can turn into a name, with [`Symbols`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The executable or library; empty for code made at run time.
    pub module: PathBuf,
    /// The address, in that file's own numbering, of a byte of the call instruction.
    pub offset: u64,
}

impl Site {
    /// The stack above the frame that holds the address `boundary`.
    pub(crate) fn capture(boundary: usize) -> &'static Site {
        let mut returns = [0; MAX_FRAMES];
        let count = unwind::return_addresses(boundary, &mut returns);
        Site::intern(&returns[..count])
    }

    fn intern(returns: &[usize]) -> &'static Site {
        let bucket = &BUCKETS[hash(returns) % BUCKETS.len()];
        loop {
            let head = bucket.load(Ordering::Acquire);
            // SAFETY: a bucket holds null or a leaked site.
            let next = unsafe { head.as_ref() };
            if let Some(site) = std::iter::successors(next, |site| site.next).find(|site| *site.returns == *returns) {
                return site;
            }
            if COUNT.load(Ordering::Relaxed) >= MAX_SITES && returns.len() > FRAMES_WHEN_FULL {
                return Site::intern(&returns[..FRAMES_WHEN_FULL]);
            }
            let id = COUNT.fetch_add(1, Ordering::Relaxed);
            let site = Box::leak(Box::new(Site { id, returns: returns.into(), next }));
            if bucket.compare_exchange(head, site, Ordering::AcqRel, Ordering::Acquire).is_ok() {
                return site;
            }
        }
    }

    /// A small number that no other site of this process has.
    #[inline]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The frames as places in files, innermost first, without those of the API's loader.
    pub fn locations(&self) -> Vec<Location> {
        let locations = self.returns.iter().map(|address| modules::locate(address - 1));
        locations.skip_while(Location::is_in_loader).collect()
    }

    /// The frames with their names and lines. Unless `thorough`, huge libraries' frames go unnamed.
    pub fn frames(&self, symbols: &mut Symbols, thorough: bool) -> Vec<Frame> {
        self.locations().iter().flat_map(|location| symbols.frames(location, thorough)).collect()
    }
}

impl Location {
    fn is_in_loader(&self) -> bool {
        let name = self.module.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libOpenCL") || name.starts_with("libur_loader")
    }
}

fn hash(value: impl Hash) -> usize {
    rustc_hash::FxBuildHasher.hash_one(value) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn entry_point() -> &'static Site {
        let words = std::hint::black_box([0u64]);
        std::hint::black_box(Site::capture(words.as_ptr().addr()))
    }

    #[test]
    fn a_stack_starts_at_the_caller_and_is_stored_once() {
        let (sites, line) = ([(); 2].map(|()| entry_point()), line!());
        let other = entry_point();
        let frames = sites[0].frames(&mut Symbols::default(), true);
        assert_eq!(frames[0].line, Some(line), "{frames:#?}");
        assert!(frames[0].file.as_ref().unwrap().ends_with("site/mod.rs"));
        assert_ne!(sites[0].id(), other.id());
        assert_eq!(Site::intern(&other.returns).id(), other.id());
    }
}
