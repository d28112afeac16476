//! The buffers that CUPTI fills: handed out, taken back on any thread, and read in their order.

use super::cupti::Cupti;
use super::record::{self, Record};
use offtrace_core::clock::monotonic_ns;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::collections::VecDeque;
use std::sync::Arc;

/// What CUPTI may use of a buffer.
const USED_BYTES: usize = 1 << 20;
/// A profiler that takes CUPTI over unannounced is given our buffer, and frees or reuses it as its own.
/// So a buffer comes from `malloc` and is as large as profilers' buffers; untouched pages cost nothing.
const ALLOCATED_BYTES: usize = 32 << 20;
/// No buffer holds more records than this.
pub const MAX_RECORDS: usize = USED_BYTES / 64;
/// How many delivered buffers may wait behind an earlier buffer, which an endless kernel can keep from
/// being delivered.
const MAX_HELD: usize = 32;
/// How many read buffers are kept for CUPTI to fill again. A new one's pages would fault on the launching thread.
const MAX_SPARE: usize = 32;

enum Buffer {
    /// CUPTI has the buffer at this address.
    Out(usize),
    Delivered(Vec<Record>),
}

/// The buffers whose records have not been taken, oldest first.
#[derive(Default)]
pub struct Buffers {
    queue: Mutex<VecDeque<Buffer>>,
    names: Mutex<FxHashSet<Arc<str>>>,
    /// The addresses of the buffers that have been read.
    spare: Mutex<Vec<usize>>,
}

impl Buffers {
    /// A new buffer and its size; null if there is no memory, in which case CUPTI drops records.
    pub fn hand_out(&self) -> (*mut u8, usize) {
        let spare = self.spare.lock().pop().map(std::ptr::with_exposed_provenance_mut);
        // SAFETY: `malloc` has no precondition.
        let buffer = spare.unwrap_or_else(|| unsafe { libc::malloc(ALLOCATED_BYTES) }.cast::<u8>());
        if buffer.is_null() {
            return (buffer, 0);
        }
        self.queue.lock().push_back(Buffer::Out(buffer.addr()));
        (buffer, USED_BYTES)
    }

    /// Reads a buffer, with its times put on the monotonic clock, and takes it back. A buffer that isn't
    /// ours is left alone.
    ///
    /// # Safety
    /// CUPTI must have delivered `buffer` with `length` valid bytes.
    pub unsafe fn take_back(&self, cupti: &Cupti, buffer: *mut u8, length: usize) {
        let lead = clock_lead(cupti);
        let monotonic = |time: u64| if time == 0 { 0 } else { time.wrapping_sub(lead) };
        // The lock is held across `cuptiActivityGetNextRecord`, which only steps through the buffer.
        let mut names = self.names.lock();
        // SAFETY: the caller's promise.
        let records = unsafe { cupti.records(buffer, length) }
            // SAFETY: CUPTI has just found this record in the buffer.
            .filter_map(|raw| unsafe { record::read(raw, |name| intern(&mut names, name)) });
        let records = records
            .map(|record| Record { start: monotonic(record.start), end: monotonic(record.end), ..record })
            .collect();
        drop(names);

        let mut queue = self.queue.lock();
        if let Some(place) =
            queue.iter_mut().find(|place| matches!(place, Buffer::Out(address) if *address == buffer.addr()))
        {
            *place = Buffer::Delivered(records);
            let mut spare = self.spare.lock();
            if spare.len() < MAX_SPARE {
                spare.push(buffer.expose_provenance());
            } else {
                // SAFETY: `hand_out` allocated the buffer, and CUPTI is done with it.
                unsafe { libc::free(buffer.cast()) };
            }
        }
    }

    /// The records that are next in order; or if `all`, every record that has been delivered.
    pub fn take(&self, all: bool) -> Vec<Vec<Record>> {
        let mut queue = self.queue.lock();
        let in_order = queue.iter().take_while(|buffer| matches!(buffer, Buffer::Delivered(_))).count();
        let reach = if all || queue.len() > in_order + MAX_HELD { queue.len() } else { in_order };
        let mut taken = Vec::new();
        let mut index = 0;
        queue.retain_mut(|buffer| {
            index += 1;
            match buffer {
                Buffer::Delivered(records) if index <= reach => {
                    taken.push(std::mem::take(records));
                    false
                }
                _ => true,
            }
        });
        taken
    }

    /// Whether CUPTI has any of our buffers.
    pub fn any_out(&self) -> bool {
        self.queue.lock().iter().any(|buffer| matches!(buffer, Buffer::Out(_)))
    }
}

fn intern(names: &mut FxHashSet<Arc<str>>, name: &str) -> Arc<str> {
    names.get(name).cloned().unwrap_or_else(|| {
        let name: Arc<str> = name.into();
        names.insert(name.clone());
        name
    })
}

/// How far CUPTI's clock is ahead of the monotonic clock. Giving CUPTI our clock instead would
/// mislead a profiler that comes after us.
fn clock_lead(cupti: &Cupti) -> u64 {
    let reading = |_| {
        let (before, theirs, after) = (monotonic_ns(), cupti.now()?, monotonic_ns());
        Some((after - before, theirs.wrapping_sub(before.midpoint(after))))
    };
    (0..5).filter_map(reading).min().map_or(0, |(_, lead)| lead)
}
