//! What the model keeps about a buffer, image or allocation.

use super::{Block, Guard, Obj, Object};
use crate::model::class::Name;
use crate::model::written::{MAX_RUNS, Written};
use crate::model::{Point, Region};
use offtrace_core::finding::Origin;
use offtrace_core::framework::Shape;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

/// Bytes that the host has mapped.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The bytes, counted from the start of the object that was mapped.
    pub region: Region,
    /// The address at which the host sees the bytes.
    pub address: u64,
    /// Whether the host may write the bytes.
    pub writes: bool,
    /// The call that mapped the bytes.
    pub origin: Origin,
    pub(in crate::model) object: Name,
    /// `region`, counted from the start of the whole object if the mapped object is a view.
    pub(in crate::model) located: Region,
    /// The command that maps the bytes; `None` if we can't tell when that command runs.
    pub(in crate::model) start: Option<Point>,
}

/// What the host's access to an object's memory rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostView {
    /// Nothing special: the host has the memory's address if [`super::New::on_host`] has given it.
    Plain,
    /// The driver has locked the pages, which hold only its allocations. Devices reach them whatever their protection.
    Pinned,
    /// The host and the device share the allocation, whose pages move between them and hold only such allocations.
    Managed,
    /// The program has lent its memory to a buffer, and must leave that memory alone once a kernel has written the
    /// buffer.
    Borrowed,
    /// The memory is the device's, and the host can reach it unmapped only because the device is the CPU.
    Accidental,
}

/// The size, mappings and written bytes of a buffer, image or allocation.
pub struct Memory {
    pub size: u64,
    /// For a view, the whole object that has the bytes, and the view's offset in that object.
    pub whole: Option<(Obj, u64)>,
    /// An allocation's address.
    pub address: Option<u64>,
    /// The host address of the bytes, if the host can use them without a mapping.
    pub host: Option<u64>,
    pub view: HostView,
    /// Where a map has shown a buffer's bytes to lie, if they stay there; otherwise zero.
    pub mapped_at: AtomicU64,
    pub guard: Option<Box<Guard>>,
    /// How many of the last bytes the program has not asked for: a guard that a runtime's rules have added, beneath
    /// whose call the memory was made, or what a pool has rounded a block up by.
    pub padding: AtomicUsize,
    pub block: Option<Block>,
    /// The tensor that the memory holds.
    pub shape: OnceLock<Shape>,
    /// Whether a pool has given out a block of the allocation while commands were being recorded.
    pub serves_graphs: AtomicBool,
    /// Whether the memory is pinned host memory that has been mapped, which programs keep mapped for good.
    pub is_staging: AtomicBool,
    /// Whether a launch has had the buffer as a read-only one to compare.
    pub was_compared: AtomicBool,
    pub mappings: Mutex<VecDeque<Mapping>>,
    /// The length of `mappings`, so that a command on unmapped memory takes no lock.
    pub mapped: AtomicUsize,
    /// How many further mappings are open, which `mappings` had no room for.
    pub forgotten: AtomicUsize,
    /// The bytes that something has written; `None` if all bytes count as written.
    pub written: Mutex<Option<Written>>,
}

impl Memory {
    pub fn new(size: u64) -> Memory {
        Memory {
            size,
            whole: None,
            address: None,
            host: None,
            view: HostView::Plain,
            mapped_at: AtomicU64::new(0),
            guard: None,
            padding: AtomicUsize::new(0),
            block: None,
            shape: OnceLock::new(),
            serves_graphs: AtomicBool::new(false),
            is_staging: AtomicBool::new(false),
            was_compared: AtomicBool::new(false),
            mappings: Mutex::default(),
            mapped: AtomicUsize::new(0),
            forgotten: AtomicUsize::new(0),
            written: Mutex::default(),
        }
    }

    /// The whole object that has `object`'s bytes, and where `offset` lies in that whole object.
    pub fn locate(object: &Obj, offset: u64) -> (&Obj, u64) {
        match object.memory.as_ref().and_then(|memory| memory.whole.as_ref()) {
            Some((whole, start)) => (whole, start.saturating_add(offset)),
            None => (object, offset),
        }
    }

    pub fn start_unwritten(&mut self) {
        *self.written.get_mut() = Some(Written::default());
    }

    /// All the bytes count as written from now on.
    pub fn forget_unwritten(&self) {
        *self.written.lock() = None;
    }

    pub fn note_written(&self, region: Region) {
        let mut shadow = self.written.lock();
        let Some(written) = shadow.as_mut() else { return };
        if region.run_count().saturating_add(written.run_count() as u64) > MAX_RUNS as u64 {
            *shadow = None;
        } else if !region.is_empty() {
            region.runs().for_each(|run| written.add(run));
        }
    }
}

impl Object {
    /// The bytes of the object that the program has asked for.
    pub(in crate::model) fn asked_size(&self) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.size - memory.padding.load(Ordering::Relaxed) as u64)
    }

    /// What the host's access to the object's memory rests on.
    pub fn host_view(&self) -> HostView {
        self.memory.as_ref().map_or(HostView::Plain, |memory| memory.view)
    }

    /// The addresses at which the host can reach the object's bytes without a mapping, rightly or not.
    pub(in crate::model) fn window(&self) -> Option<Range<u64>> {
        let memory = self.memory.as_ref()?;
        let mapped_at = || Some(memory.mapped_at.load(Ordering::Relaxed)).filter(|&address| address != 0);
        let start = match memory.view {
            HostView::Managed | HostView::Accidental => memory.address.or_else(mapped_at),
            HostView::Plain | HostView::Pinned | HostView::Borrowed => memory.host,
        }?;
        Some(start..start.saturating_add(memory.size))
    }

    /// [`Object::window`], and the guard bytes after it.
    pub(in crate::model) fn window_with_guard(&self) -> Option<Range<u64>> {
        let Range { start, end } = self.window()?;
        Some(start..end.saturating_add(self.guard().map_or(0, |guard| guard.size as u64)))
    }
}
