//! Queues, the commands that they run, and events.

use crate::{Buffer, Error, Image, Kernel, Object, Result, Sampler, Work, ur};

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

/// A command, the events that it waits for, and what the caller needs back.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    /// The command.
    pub command: Command<'a>,
    /// Events, of any queue of the context, that must end first.
    pub wait: &'a [&'a dyn Event],
    /// Whether to return only when the command has ended.
    pub blocking: bool,
    /// Whether the caller needs an event.
    pub wants_event: bool,
}

/// A queue. Work that is pending when it is dropped still runs.
pub trait Queue: Object {
    /// The `UR_QUEUE_FLAG_*` that it was made with.
    fn flags(&self) -> ur::ur_queue_flags_t;

    /// Submits one command. If [`Submission::wants_event`], it returns one event for the whole command.
    ///
    /// # Safety
    /// The addresses in the command must stay valid until the command has ended, and a kernel must be sound
    /// with these arguments.
    unsafe fn submit(&self, submission: &Submission) -> Result<Option<Box<dyn Event>>>;

    /// Submits optional work, as [`Queue::submit`] does a command that doesn't block.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn submit_work(
        &self,
        _work: &Work,
        _wait: &[&dyn Event],
        _wants_event: bool,
    ) -> Result<Option<Box<dyn Event>>> {
        Err(Error::unsupported("this kind of command"))
    }

    /// Makes sure that the commands so far will start.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for the commands so far.
    fn finish(&self) -> Result<()>;

    /// Whether no command is pending.
    fn is_idle(&self) -> Result<bool> {
        Err(Error::unknown_query(ur::UR_QUEUE_INFO_EMPTY))
    }

    /// The native handle of an imported queue's device, where the adapter can tell.
    fn native_device(&self) -> Result<Option<usize>> {
        Ok(None)
    }
}

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventState {
    /// It has not started.
    Submitted,
    /// It is running.
    Running,
    /// It has ended.
    Complete,
    /// It has failed; [`Event::wait`] returns the error.
    Failed,
}

/// The progress of one command.
pub trait Event: Object {
    /// How far the command has come.
    fn state(&self) -> Result<EventState>;

    /// Waits for the command to end. Fails if the command failed.
    fn wait(&self) -> Result<()>;

    /// The time of a `UR_PROFILING_INFO_*` on the device's clock, in nanoseconds.
    fn profile(&self, moment: ur::ur_profiling_info_t) -> Result<u64>;

    /// Has `callback` run once, on any thread, when the command has ended; also if the event is
    /// dropped before. Where this is unsupported, the runtime waits on a thread of its own.
    fn on_end(&self, _callback: Box<dyn FnOnce() + Send>) -> Result<()> {
        Err(Error::unsupported("event callbacks"))
    }

    /// The native handle of an imported event's queue, if the event has a queue and the adapter can tell.
    fn native_queue(&self) -> Result<Option<usize>> {
        Ok(None)
    }
}
