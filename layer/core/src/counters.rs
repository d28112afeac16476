//! How many calls each door saw. The counts live in a mapped file, so that they survive a kill.
//!
//! The file is rows of eight little-endian `u64`s: a count for each of [`Api::all`], then padding.

use crate::output::{self, Output};
use offtrace_api::Api;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

const FILE: &str = "calls.v1";
/// The first threads own a row each and count without a locked instruction; later ones share.
const OWNED_ROWS: usize = 96;
const ROWS: usize = 128;
type Row = [AtomicU64; 8];
const _: () = assert!(Api::CAPACITY <= 8, "a row must have a count for each API");

pub(crate) struct Counters {
    rows: &'static [Row],
    threads: AtomicUsize,
}

/// One thread's row.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    row: &'static Row,
    owned: bool,
}

impl Counters {
    pub fn new(output: &Output) -> Counters {
        let words = mapped_words(output, FILE, ROWS * size_of::<Row>() / 8);
        Counters { rows: words.as_chunks().0, threads: AtomicUsize::new(0) }
    }

    pub fn new_tally(&self) -> Tally {
        let thread = self.threads.fetch_add(1, Ordering::Relaxed);
        let owned = thread < OWNED_ROWS;
        let row = if owned { thread } else { OWNED_ROWS + thread % (ROWS - OWNED_ROWS) };
        Tally { row: &self.rows[row], owned }
    }

    pub fn total(&self) -> u64 {
        self.rows.iter().flatten().map(|count| count.load(Ordering::Relaxed)).fold(0, u64::wrapping_add)
    }

    pub fn saw(&self, api: Api) -> bool {
        self.rows.iter().any(|row| row[api.index()].load(Ordering::Relaxed) > 0)
    }
}

impl Tally {
    #[inline]
    pub fn count(self, api: Api) {
        let count = &self.row[api.index()];
        if self.owned {
            count.store(count.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        } else {
            std::hint::cold_path();
            count.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// `count` zeros in a new file of the process's folder, or else in memory.
pub(crate) fn mapped_words(output: &Output, file: &str, count: usize) -> &'static [AtomicU64] {
    let mapped = output.process_folder().and_then(|folder| output.check(map(&folder.join(file), count)));
    mapped.unwrap_or_else(|| Vec::leak((0..count).map(|_| AtomicU64::new(0)).collect()))
}

fn map(path: &Path, count: usize) -> std::io::Result<&'static [AtomicU64]> {
    let mut file = output::create_private_file(path)?;
    // Written out, not sparse: a store into a hole of a full disk would be a SIGBUS.
    output::quietly(|| std::io::Write::write_all(&mut file, &vec![0; 8 * count]))?;
    // SAFETY: the file is new, and only this user can open it.
    let map = Box::leak(Box::new(unsafe { memmap2::MmapMut::map_mut(&file) }?));
    // SAFETY: the mapping is page-aligned, holds `count` words and is never unmapped.
    Ok(unsafe { std::slice::from_raw_parts(map.as_mut_ptr().cast(), count) })
}

/// The calls that one process's doors saw, in the order of [`Api::all`].
pub fn read_call_counts(process_folder: &Path) -> std::io::Result<Vec<u64>> {
    let mut totals = vec![0u64; Api::all().count()];
    for row in std::fs::read(process_folder.join(FILE))?.chunks_exact(size_of::<Row>()) {
        for (total, count) in totals.iter_mut().zip(row.as_chunks::<8>().0) {
            *total = total.saturating_add(u64::from_le_bytes(*count));
        }
    }
    Ok(totals)
}
