//! The commands that every adapter's queues run.

use crate::{Buffer, Image, Kernel, Sampler, ur};

/// What a copy or fill reads or writes.
#[derive(Clone, Copy)]
pub enum Memory<'a> {
    /// A buffer.
    Buffer(&'a dyn Buffer),
    /// Unified shared memory or plain host memory, at this address.
    Pointer(usize),
}

/// Where a box of bytes lies in linear memory. Pitches are never zero or smaller than the box.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The memory.
    pub memory: Memory<'a>,
    /// Where the box starts, in bytes. Zero for a pointer.
    pub offset: usize,
    /// The bytes from one row to the next.
    pub row_pitch: usize,
    /// The bytes from one slice to the next.
    pub slice_pitch: usize,
}

impl Place<'_> {
    /// The offset of each row of a box of this extent, in order.
    pub fn rows(&self, [_, height, depth]: [usize; 3]) -> impl Iterator<Item = usize> + use<> {
        let Place { offset, row_pitch, slice_pitch, .. } = *self;
        (0..depth).flat_map(move |z| (0..height).map(move |y| offset + z * slice_pitch + y * row_pitch))
    }

    /// Whether a box of this extent is one contiguous run of bytes.
    pub fn is_packed(&self, [width, height, depth]: [usize; 3]) -> bool {
        (height == 1 || self.row_pitch == width) && (depth == 1 || self.slice_pitch == width * height)
    }
}

/// An argument of a kernel.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// These bytes.
    Value(&'a [u8]),
    /// An address in unified shared memory, or zero.
    Pointer(usize),
    /// A buffer, or a null buffer.
    Buffer(Option<&'a dyn Buffer>),
    /// An image.
    Image(&'a dyn Image),
    /// A sampler.
    Sampler(&'a dyn Sampler),
    /// This many bytes of local memory.
    Local(usize),
}

/// A kernel launch with its arguments. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The kernel.
    pub kernel: &'a dyn Kernel,
    /// Its arguments with their indices, in any order.
    pub args: &'a [(u32, Arg<'a>)],
    /// 1, 2 or 3.
    pub dimensions: u32,
    /// The first work-item's id.
    pub offset: [usize; 3],
    /// The number of work-items; never zero.
    pub global: [usize; 3],
    /// The size of a work-group, unless the adapter is to choose.
    pub local: Option<[usize; 3]>,
    /// Bytes of local memory besides those of the arguments.
    pub extra_local_memory: usize,
    /// Whether all work-groups must run at once.
    pub cooperative: bool,
}

/// Something for a queue to do. An extent is bytes in a row, rows, and slices; for images, pixels.
#[allow(missing_docs, reason = "each variant's sentence covers its fields")]
#[derive(Clone, Copy)]
pub enum Command<'a> {
    /// Runs a kernel.
    Launch(Launch<'a>),
    /// Copies a box. A linear copy has one row.
    Copy { from: Place<'a>, to: Place<'a>, extent: [usize; 3] },
    /// Fills a box, as one packed run of bytes, with a pattern of any size. The pattern divides the
    /// box, and usually each row; it lives only during the call.
    Fill { to: Place<'a>, extent: [usize; 3], pattern: &'a [u8] },
    /// Ends when the wait list's events have ended; with an empty list, when all earlier commands have.
    Marker,
    /// A marker that later commands wait for.
    Barrier,
    /// Moves shared memory towards the device or the host. A hint: a marker will do.
    Prefetch { address: usize, size: usize, to_host: bool },
    /// Gives `UR_USM_ADVICE_FLAG_*` for shared memory. A hint: a marker will do.
    Advise { address: usize, size: usize, advice: ur::ur_usm_advice_flags_t },
    /// Maps a range with these `UR_MAP_FLAG_*`, and stores its host address before `submit` returns.
    Map {
        buffer: &'a dyn Buffer,
        offset: usize,
        size: usize,
        flags: u32,
        address: &'a std::cell::Cell<usize>,
    },
    /// Ends the mapping at this host address.
    Unmap { buffer: &'a dyn Buffer, address: usize },
    /// Copies pixels to the host. The host pitches are zero where the host memory is packed.
    ReadImage {
        image: &'a dyn Image,
        origin: [usize; 3],
        extent: [usize; 3],
        host: usize,
        pitches: [usize; 2],
    },
    /// Copies pixels from the host.
    WriteImage {
        image: &'a dyn Image,
        origin: [usize; 3],
        extent: [usize; 3],
        host: usize,
        pitches: [usize; 2],
    },
    /// Copies pixels between images.
    CopyImage { from: (&'a dyn Image, [usize; 3]), to: (&'a dyn Image, [usize; 3]), extent: [usize; 3] },
}
