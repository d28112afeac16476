//! A range of bytes, together with the object or host memory that has them.

use super::object::Memory;
use super::{Obj, Region};
use std::fmt;

/// Some bytes of one object, or of the host's ordinary memory.
#[derive(Clone, Debug)]
pub struct Span {
    /// The buffer, image or allocation; `None` for the host's memory.
    pub object: Option<Obj>,
    /// The bytes, from the object's start; for the host's memory, addresses.
    pub region: Region,
}

impl Span {
    /// `region` of `object`, unchecked. See [`super::Cx::span`].
    pub fn of(object: &Obj, region: Region) -> Span {
        Span { object: Some(object.clone()), region }
    }

    /// All of `object`, if the object is memory.
    pub fn whole(object: &Obj) -> Option<Span> {
        Some(Span::of(object, Region::linear(0, object.size()?)))
    }

    /// `region` of the host's memory, counted from `address`. Such memory is watched for
    /// `host-buffer-changed` while a non-blocking command uses it, so leave out what the driver copies
    /// before the call returns.
    pub fn host(address: u64, region: Region) -> Span {
        Span { object: None, region: region.shifted(address) }
    }

    /// The whole object that has the bytes, and the bytes counted from that object's start.
    pub(super) fn located(&self) -> (Option<&Obj>, Region) {
        let Some(object) = &self.object else { return (None, self.region) };
        let (whole, start) = Memory::locate(object, 0);
        (Some(whole), self.region.shifted(start))
    }

    /// All of `object` as host addresses, if the host can use its bytes without a mapping.
    pub(super) fn all_on_host(object: &Obj) -> Option<Region> {
        let (whole, start) = Memory::locate(object, 0);
        Some(Region::linear(start, object.size()?).shifted(whole.memory.as_ref()?.host?))
    }

    /// The bytes as host addresses, if the host can use them without a mapping.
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
