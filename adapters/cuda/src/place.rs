//! The place of a box that is copied or filled, as a device address.

use crate::buffer::Buffer;
use offtrace_hal::{Memory, Place, Result, downcast};

/// Where a box starts. Host and device share one address space.
pub fn address(place: Place) -> Result<u64> {
    let base = match place.memory {
        Memory::Buffer(buffer) => downcast::<Buffer>(buffer)?.address(),
        Memory::Pointer(address) => address as u64,
    };
    Ok(base + place.offset as u64)
}
