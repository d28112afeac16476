//! One preallocated, mapped file of records. What is stored in it survives the process.

use crate::format::{self, header};
use memmap2::{Advice, MmapRaw};
use offtrace_core::output;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// A segment. No descriptor stays open for it.
pub struct Segment {
    pub path: PathBuf,
    map: MmapRaw,
}

impl Segment {
    /// Creates the file, with its header.
    pub fn create(path: PathBuf, size: u64, calls_before: u64) -> io::Result<Segment> {
        let file = output::create_private_file(&path)?;
        // The blocks are taken now: a store into a hole of a full disk would be a SIGBUS.
        let error = loop {
            // SAFETY: the descriptor is open.
            match output::quietly(|| unsafe {
                libc::posix_fallocate(file.as_raw_fd(), 0, size as libc::off_t)
            }) {
                libc::EINTR => {}
                error => break error,
            }
        };
        if error != 0 {
            std::fs::remove_file(&path)?;
            return Err(io::Error::from_raw_os_error(error));
        }
        let mut segment = Segment { path, map: MmapRaw::map_raw(&file)? };
        // Faults cost more than all else in a record, and far less in one go. Both are only hints.
        _ = segment.map.advise(Advice::HugePage);
        _ = segment.map.advise(Advice::PopulateWrite);
        let bytes = segment.header();
        format::put(bytes, header::VERSION, format::VERSION.to_le_bytes());
        format::put(bytes, header::CALLS_BEFORE, calls_before.to_le_bytes());
        format::put(bytes, 0, header::MAGIC);
        Ok(segment)
    }

    pub fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr()
    }

    pub fn size(&self) -> usize {
        self.map.len()
    }

    pub fn contains(&self, place: *mut u8) -> bool {
        place.addr().wrapping_sub(self.start().addr()) < self.size()
    }

    /// Tells readers that the lane's later records are lost. This needs no free space.
    pub fn mark_abandoned(&mut self) {
        format::put(self.header(), header::ABANDONED, 1u32.to_le_bytes());
    }

    /// Unmaps the file and gives back all but its first `size` bytes.
    pub fn trim(self, size: usize) -> io::Result<()> {
        drop(self.map);
        std::fs::OpenOptions::new().write(true).open(self.path)?.set_len(size as u64)
    }

    fn header(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is larger than a header, and only this function refers to that part.
        unsafe { std::slice::from_raw_parts_mut(self.start(), header::SIZE) }
    }
}
