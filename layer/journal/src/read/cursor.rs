//! Steps through the records of one lane, a buffer at a time, with no file left open.

use crate::format::{self, context, head, header, u16_at, u32_at, u64_at};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

/// What is read at a time. It holds the longest record.
const CHUNK: u64 = 64 << 10;

/// A segment as it was listed.
#[derive(Clone)]
pub(super) struct Segment {
    pub sequence: u32,
    pub size: u64,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl Segment {
    /// Appends up to a chunk, from `offset` on, to `buffer`.
    fn read(&self, offset: u64, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let wanted = CHUNK.min(self.size.saturating_sub(offset));
        buffer.reserve_exact(wanted as usize);
        match &self.content {
            Content::File(path) => {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(offset))?;
                file.take(wanted).read_to_end(buffer)
            }
            Content::Bytes(bytes) => {
                bytes.get(offset as usize..).unwrap_or_default().take(wanted).read_to_end(buffer)
            }
        }
    }
}

/// What went wrong in the lanes of one process.
#[derive(Default)]
pub(super) struct Damage {
    pub dropped_calls: u64,
    pub missing_segments: u64,
    pub cut_segments: u64,
    pub foreign_segments: u64,
    pub unknown_records: u64,
    pub abandoned: bool,
    pub error: Option<io::Error>,
}

/// A place in a lane.
pub(super) struct Cursor<'a> {
    segments: std::slice::Iter<'a, Segment>,
    segment: Option<&'a Segment>,
    last_sequence: Option<u32>,
    /// How much of the segment has been read into the buffer.
    offset: u64,
    buffer: Vec<u8>,
    record: std::ops::Range<usize>,
    /// The calls in the lane before this place, dropped ones too.
    calls: u64,
    base_ns: u64,
    pub id_base: u64,
    pub thread: u32,
    /// When the current record was written, on the process's clock.
    pub time_ns: u64,
    progress: &'a dyn Fn(u64),
}

impl<'a> Cursor<'a> {
    pub fn new(segments: &'a [Segment], progress: &'a dyn Fn(u64)) -> Cursor<'a> {
        Cursor {
            segments: segments.iter(),
            segment: None,
            last_sequence: None,
            offset: 0,
            buffer: Vec::new(),
            record: 0..0,
            calls: 0,
            base_ns: 0,
            id_base: 0,
            thread: 0,
            time_ns: 0,
            progress,
        }
    }

    /// The current record: at least a head.
    #[inline]
    pub fn record(&self) -> &[u8] {
        &self.buffer[self.record.clone()]
    }

    /// Goes to the next record. Returns false at the end of the lane.
    #[inline]
    pub fn advance(&mut self, damage: &mut Damage) -> bool {
        self.record.start = self.record.end;
        let length = match self.buffered_length() {
            Some(length) => length,
            None => match self.refill(damage) {
                Some(length) => length,
                None => return false,
            },
        };
        self.record.end = self.record.start + length;
        let record = &self.buffer[self.record.clone()];
        match record[head::KIND] {
            context::KIND => {
                self.base_ns = u64_at(record, context::TIME);
                self.id_base = u64_at(record, context::ID_BASE);
                self.thread = u32_at(record, context::THREAD);
            }
            format::call::KIND => self.calls = self.calls.saturating_add(1),
            _ => {}
        }
        self.time_ns = self.base_ns.saturating_add(u32_at(record, head::TIME).into());
        true
    }

    /// The length of the record at the cursor, if the buffer holds all of it.
    #[inline]
    fn buffered_length(&self) -> Option<usize> {
        let rest = &self.buffer[self.record.start..];
        let length = usize::from(u16_at(rest, head::LENGTH));
        (head::SIZE..=rest.len()).contains(&length).then_some(length)
    }

    #[cold]
    fn refill(&mut self, damage: &mut Damage) -> Option<usize> {
        loop {
            if let Some(length) = self.buffered_length() {
                return Some(length);
            }
            let rest = &self.buffer[self.record.start..];
            let has_head = rest.len() >= head::SIZE;
            if self.segment.is_none() || has_head && u32_at(rest, 0) == 0 {
                self.next_segment(damage)?;
            } else if has_head && usize::from(u16_at(rest, head::LENGTH)) < head::SIZE
                || !self.read_more(damage)
            {
                damage.cut_segments += 1;
                self.next_segment(damage)?;
            }
        }
    }

    fn read_more(&mut self, damage: &mut Damage) -> bool {
        let Some(segment) = self.segment else { return false };
        self.buffer.drain(..self.record.start);
        self.record = 0..0;
        let read = segment.read(self.offset, &mut self.buffer).unwrap_or_else(|error| {
            // A running process removes its oldest segments to keep within its cap.
            if error.kind() != io::ErrorKind::NotFound {
                damage.error = Some(error);
            }
            0
        });
        self.offset += read as u64;
        (self.progress)(read as u64);
        read > 0
    }

    /// Goes to the first record of the next segment that has a header of ours.
    fn next_segment(&mut self, damage: &mut Damage) -> Option<()> {
        loop {
            if let Some(left) = self.segment.take() {
                (self.progress)(left.size.saturating_sub(self.offset));
            }
            (self.offset, self.record, self.buffer) = (0, 0..0, Vec::new());
            let segment = self.segments.next()?;
            self.segment = Some(segment);
            self.read_more(damage);
            let bytes = &self.buffer;
            if bytes.len() >= header::SIZE && bytes.starts_with(&header::MAGIC) {
                let calls_before = u64_at(bytes, header::CALLS_BEFORE);
                if self.last_sequence.map_or(0, |last| last.wrapping_add(1)) != segment.sequence {
                    damage.missing_segments += 1;
                    damage.dropped_calls =
                        damage.dropped_calls.saturating_add(calls_before.saturating_sub(self.calls));
                }
                damage.abandoned |= u32_at(bytes, header::ABANDONED) != 0;
                (self.calls, self.last_sequence) = (calls_before, Some(segment.sequence));
                self.record = header::SIZE..header::SIZE;
                return Some(());
            }
            // A lane's last segment has no header while it is being made.
            if self.segments.len() > 0 || u64_at(bytes, 0) != 0 {
                damage.foreign_segments += 1;
                self.last_sequence = Some(segment.sequence);
            }
        }
    }
}
