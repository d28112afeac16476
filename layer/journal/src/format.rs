//! The layout of a journal's files, which `docs/journal.md` describes. Numbers are little-endian.

use offtrace_core::{Direction, WorkKind};

/// The version of the catalogue and of the segments.
pub const VERSION: u32 = 2;
/// The names that the records refer to by number.
pub const CATALOGUE_FILE: &str = "journal.jsonl";
/// An empty file that a process leaves at a normal exit.
pub const CLOSED_FILE: &str = "journal.closed";

/// Eight bytes: the latest moment at which the process was known to be alive.
pub const PULSE_FILE: &str = "journal.pulse";
/// The samples of threads' stacks, a line of JSON each.
pub const SAMPLES_FILE: &str = "samples.jsonl";

/// The counter of the bytes that pools have given out.
pub const POOL_COUNTER: &str = "pool memory in use";

/// The file name of a lane's segment.
pub fn segment_name(lane: u32, sequence: u32) -> String {
    format!("journal-{lane}-{sequence}.bin")
}

/// The lane and sequence number in a segment's file name.
pub fn parse_segment_name(name: &str) -> Option<(u32, u32)> {
    let (lane, sequence) = name.strip_prefix("journal-")?.strip_suffix(".bin")?.split_once('-')?;
    Some((lane.parse().ok()?, sequence.parse().ok()?))
}

/// The start of a segment.
pub mod header {
    pub const MAGIC: [u8; 8] = *b"OFFTRACE";
    pub const VERSION: usize = 8;
    /// Not zero if the lane could not go on after this segment.
    pub const ABANDONED: usize = 12;
    /// How many calls the lane's earlier segments hold.
    pub const CALLS_BEFORE: usize = 16;
    pub const SIZE: usize = 24;
}

/// What every record starts with. Its first four bytes are stored last: zero there ends a segment.
pub mod head {
    pub const KIND: usize = 0;
    /// A byte whose meaning the kind gives.
    pub const DETAIL: usize = 1;
    /// The record's size, a multiple of four.
    pub const LENGTH: usize = 2;
    /// When the record was written, in nanoseconds since the context's time.
    pub const TIME: usize = 4;
    pub const SIZE: usize = 8;
}

/// What the records that follow have in common. A segment starts with one.
pub mod context {
    pub const KIND: u8 = 1;
    pub const TIME: usize = 8;
    /// The call ids, without their low 16 bits.
    pub const ID_BASE: usize = 16;
    pub const THREAD: usize = 24;
    pub const THREAD_NAME: usize = 28;
    pub const SIZE: usize = 44;
}

/// A call. The detail is its depth.
pub mod call {
    pub const KIND: u8 = 2;
    pub const FUNCTION: usize = 8;
    pub const ID_LOW: usize = 10;
    pub const STATUS: usize = 12;
    /// Zero until the call returns.
    pub const END: usize = 16;
    pub const ARGUMENTS: usize = 24;
}

/// How often a function was called without a record for each call. It is patched in place.
pub mod tally {
    pub const KIND: u8 = 3;
    pub const FUNCTION: usize = 8;
    pub const COUNT: usize = 12;
    pub const SIZE: usize = 20;
}

/// Finished device work. The detail is its place in [`WORK_KINDS`].
pub mod work {
    pub const KIND: u8 = 4;
    /// The API's index, which never changes.
    pub const API: usize = 8;
    pub const NAME: usize = 12;
    pub const CALL: usize = 16;
    pub const QUEUE: usize = 24;
    pub const START: usize = 32;
    pub const END: usize = 40;
    pub const BYTES: usize = 48;
    pub const DEVICE: usize = 56;
    pub const SIZE: usize = 60;
}

/// A range, or with a detail of one an instant. Zeros pad its label.
pub mod range {
    pub const KIND: u8 = 5;
    pub const CATEGORY: usize = 8;
    pub const START: usize = 12;
    pub const END: usize = 20;
    pub const LABEL: usize = 28;
    pub const MAX_LABEL: usize = 1024;
}

/// A counter's new value.
pub mod counter {
    pub const KIND: u8 = 6;
    pub const NAME: usize = 8;
    pub const VALUE: usize = 12;
    pub const SIZE: usize = 20;
}

const fn copy(direction: Direction, pageable: bool) -> WorkKind {
    WorkKind::Copy { direction, pageable }
}

/// The kinds of device work, by their stored number.
pub const WORK_KINDS: [WorkKind; 12] = [
    WorkKind::Kernel,
    WorkKind::Fill,
    copy(Direction::HostToDevice, false),
    copy(Direction::HostToDevice, true),
    copy(Direction::DeviceToHost, false),
    copy(Direction::DeviceToHost, true),
    copy(Direction::DeviceToDevice, false),
    copy(Direction::DeviceToDevice, true),
    copy(Direction::HostToHost, false),
    copy(Direction::HostToHost, true),
    copy(Direction::Unknown, false),
    copy(Direction::Unknown, true),
];

/// The `N` bytes at `offset`; zeros if they aren't all there.
#[inline]
fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

#[inline]
pub fn u16_at(bytes: &[u8], offset: usize) -> u16 {
    u16::from_le_bytes(bytes_at(bytes, offset))
}

#[inline]
pub fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(bytes_at(bytes, offset))
}

#[inline]
pub fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes_at(bytes, offset))
}

/// Stores `value` at `offset`.
#[inline(always)]
pub fn put<const N: usize>(bytes: &mut [u8], offset: usize, value: [u8; N]) {
    bytes[offset..offset + N].copy_from_slice(&value);
}
