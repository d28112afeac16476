//! Memory: ranges, allocations by address, mappings, written bytes and guards.

mod guard;
mod mapping;
mod pointers;
mod region;
mod shadow;

pub use guard::GUARD_BYTE;
pub(super) use guard::Suspects;
pub use mapping::Mapping;
pub(super) use pointers::Addresses;
pub use pointers::{Expect, Free, Pointer};
pub use region::Region;

use super::{Checked, Cx, Fault, Obj};
use offtrace_api::Status;
use offtrace_core::Rule;
use parking_lot::Mutex;
use std::fmt;
use std::sync::atomic::AtomicUsize;

/// What an object that is memory has.
pub(super) struct Memory {
    pub size: u64,
    /// For a view, the object that has the bytes, and where in it the view starts.
    pub whole: Option<(Obj, u64)>,
    /// An allocation's address.
    pub address: Option<u64>,
    /// Where the host sees the bytes at all times.
    pub host: Option<u64>,
    pub is_guarded: bool,
    mappings: Mutex<Vec<Mapping>>,
    /// The length of `mappings`, for the commands that find none.
    mapped: AtomicUsize,
    /// `None` where all counts as written.
    written: Mutex<Option<shadow::Written>>,
}

impl Memory {
    pub fn new(size: u64) -> Memory {
        Memory {
            size,
            whole: None,
            address: None,
            host: None,
            is_guarded: false,
            mappings: Mutex::default(),
            mapped: AtomicUsize::new(0),
            written: Mutex::default(),
        }
    }

    /// The object that has `object`'s bytes, and where `offset` lies in it.
    pub fn locate(object: &Obj, offset: u64) -> (&Obj, u64) {
        match object.memory.as_ref().and_then(|memory| memory.whole.as_ref()) {
            Some((whole, start)) => (whole, start.saturating_add(offset)),
            None => (object, offset),
        }
    }
}

/// Some bytes of one object, or of the host's ordinary memory.
#[derive(Clone, Debug)]
pub struct Span {
    /// The buffer, image or allocation; `None` for the host's memory.
    pub object: Option<Obj>,
    /// The bytes, from the object's start; for the host's memory, addresses.
    pub region: Region,
}

impl Span {
    /// `region` of `object`, unchecked. See [`Cx::span`].
    pub fn of(object: &Obj, region: Region) -> Span {
        Span { object: Some(object.clone()), region }
    }

    /// All of `object`, if it is memory.
    pub fn whole(object: &Obj) -> Option<Span> {
        Some(Span::of(object, Region::linear(0, object.size()?)))
    }

    /// `region` of the host's memory, counted from `address`. A command that doesn't block has such
    /// memory watched for `host-buffer-changed`, so leave out what the driver copies before it returns.
    pub fn host(address: u64, region: Region) -> Span {
        Span { object: None, region: region.shifted(address) }
    }

    /// The object that has the bytes, and the bytes counted from its start.
    pub(super) fn located(&self) -> (Option<&Obj>, Region) {
        let Some(object) = &self.object else { return (None, self.region) };
        let (whole, start) = Memory::locate(object, 0);
        (Some(whole), self.region.shifted(start))
    }

    /// The bytes as addresses, where the host sees them at all times.
    pub(super) fn on_host(&self) -> Option<Region> {
        match self.located() {
            (Some(object), region) => Some(region.shifted(object.memory.as_ref()?.host?)),
            (None, region) => Some(region),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.object {
            Some(object) => write!(f, "{} of {object}", self.region),
            None => write!(f, "{} bytes of host memory at {:#x}", self.region.bytes(), self.region.start()),
        }
    }
}

impl Cx<'_> {
    /// `region` of `object`; `None` if that is unknown. A region that doesn't fit is `out-of-bounds`,
    /// and refused with `status`.
    pub fn span(&self, object: Option<&Obj>, region: Region, status: Status) -> Checked<Option<Span>> {
        let Some((object, size)) = object.and_then(|object| Some((object, object.size()?))) else {
            return Ok(None);
        };
        if region.end() <= size {
            return Ok(Some(Span::of(object, region)));
        }
        let fault =
            Fault::error(Rule::OutOfBounds, format!("uses {region} of {object}, which has {size} bytes"))
                .help("keep the offset, the size and any pitches within it; they count bytes, not elements")
                .related("made", object.origin);
        Err(self.refuse(fault, status))
    }
}
