//! Copies and fills of buffers and USM, as a queue submits them and a command buffer records them.

use super::answer::{bytes, required};
use super::handles::find;
use super::memory::Mem;
use offtrace_api::{Handle, Ptr, ur};
use offtrace_hal::{Command, Error, Memory, Place, Result};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::sync::Arc;

pub fn origin(origin: ur::ur_rect_offset_t) -> [usize; 3] {
    [origin.x, origin.y, origin.z].map(|value| value as usize)
}

pub fn extent(region: ur::ur_rect_region_t) -> [usize; 3] {
    [region.width, region.height, region.depth].map(|value| value as usize)
}

/// A box as UR gives it. A pitch of zero means packed.
#[derive(Clone, Copy)]
pub struct Shape {
    origin: [usize; 3],
    pitches: [usize; 2],
    extent: [usize; 3],
}

impl Shape {
    pub fn linear(offset: usize, size: usize) -> Shape {
        Shape { origin: [offset, 0, 0], pitches: [0; 2], extent: [size, 1, 1] }
    }

    pub fn rows(pitch: usize, width: usize, height: usize) -> Shape {
        Shape { origin: [0; 3], pitches: [pitch, 0], extent: [width, height, 1] }
    }

    pub fn rect(at: ur::ur_rect_offset_t, pitches: [usize; 2], region: ur::ur_rect_region_t) -> Shape {
        Shape { origin: origin(at), pitches, extent: extent(region) }
    }

    /// The box as a [`Side`] with no buffer and with the origin's byte offset as its start; and the number of bytes from
    /// the box's first byte through its last.
    fn measure(self) -> Result<(Side, usize)> {
        let Shape { extent: extent @ [width, height, depth], .. } = self;
        let row = if self.pitches[0] == 0 { width } else { self.pitches[0] };
        let slice = if self.pitches[1] == 0 { row.saturating_mul(height) } else { self.pitches[1] };
        let side = |start| Side { buffer: None, start, pitches: [row, slice], extent };
        if extent.contains(&0) {
            return Ok((side(0), 0));
        }
        let at =
            |[x, y, z]: [usize; 3]| x.checked_add(y.checked_mul(row)?)?.checked_add(z.checked_mul(slice)?);
        let fits = row >= width && slice >= row.saturating_mul(height);
        match (at(self.origin), at([width, height - 1, depth - 1])) {
            (Some(offset), Some(span)) if fits => Ok((side(offset), span)),
            _ => {
                let message = format!("a box of {extent:?} does not fit the pitches {row} and {slice}");
                Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, message))
            }
        }
    }

    pub fn in_buffer(self, buffer: Handle) -> Result<Side> {
        let (mem, (side, span)) = (find::<Mem>(buffer)?, self.measure()?);
        mem.range(side.start, span)?;
        Ok(Side { buffer: Some(mem), ..side })
    }

    pub fn at(self, pointer: Ptr<c_void>, name: &str) -> Result<Side> {
        let (side, span) = self.measure()?;
        let start = if span == 0 { 0 } else { required(pointer, name)?.address().wrapping_add(side.start) };
        Ok(Side { start, ..side })
    }

    /// The box in the variable `name`, which has this address and size.
    pub fn in_variable(self, name: &str, (address, size): (usize, usize)) -> Result<Side> {
        let (side @ Side { start: offset, .. }, span) = self.measure()?;
        if offset.saturating_add(span) > size {
            let message = format!("{span} bytes at offset {offset} are outside {name}, which has {size}");
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, message));
        }
        Ok(Side { start: address + offset, ..side })
    }
}

/// The box that a transfer reads or writes. It keeps its buffer alive.
pub struct Side {
    buffer: Option<Arc<Mem>>,
    /// An offset into the buffer, or else an address.
    start: usize,
    pitches: [usize; 2],
    extent: [usize; 3],
}

impl Side {
    fn place(&self) -> Result<Place<'_>> {
        let [row_pitch, slice_pitch] = self.pitches;
        let (memory, offset) = match &self.buffer {
            Some(mem) => (Memory::Buffer(mem.buffer()?), self.start),
            None => (Memory::Pointer(self.start), 0),
        };
        Ok(Place { memory, offset, row_pitch, slice_pitch })
    }
}

/// A copy from the first side to the second, or a fill with a pattern.
pub enum Transfer {
    Copy(Side, Side),
    Fill(Side, SmallVec<[u8; 16]>),
}

impl Transfer {
    pub fn fill(to: Side, pattern: Ptr<c_void>, pattern_size: usize) -> Result<Transfer> {
        // SAFETY: UR requires a pattern of this size.
        let pattern = unsafe { bytes(pattern, pattern_size, "pPattern") }?;
        let size: usize = to.extent.iter().product();
        if pattern.is_empty() || !size.is_multiple_of(pattern.len()) {
            let message = format!("a pattern of {} bytes does not divide {size}", pattern.len());
            return Err(Error::new(ur::UR_RESULT_ERROR_INVALID_SIZE, message));
        }
        Ok(Transfer::Fill(to, SmallVec::from_slice(pattern)))
    }

    /// The command; a marker for an empty box.
    pub fn command(&self) -> Result<Command<'_>> {
        Ok(match self {
            Transfer::Copy(_, to) | Transfer::Fill(to, _) if to.extent.contains(&0) => Command::Marker,
            Transfer::Copy(from, to) => {
                Command::Copy { from: from.place()?, to: to.place()?, extent: to.extent }
            }
            Transfer::Fill(to, pattern) => Command::Fill { to: to.place()?, extent: to.extent, pattern },
        })
    }
}
