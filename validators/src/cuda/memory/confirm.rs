//! Asks the driver about a pointer that looks faulty to the model.
//!
//! The driver also allocates and frees in calls that the model doesn't see. So a call is refused only if the
//! driver confirms the fault. If the driver contradicts the model, the memory is unknown. If the driver's
//! answer settles nothing, the fault is reported and the call goes on.

use super::{Kind, kind};
use crate::cuda::driver;
use crate::model::{Checked, Cx, Fault, Obj, Pointer, Region, Span};
use offtrace_api::{Status, cuda};
use offtrace_core::Rule;

const REFUSAL: Status = cuda::CUDA_ERROR_INVALID_VALUE;

/// Whether the driver says that it has no memory at `address`.
pub fn is_unknown_to_driver(cx: &Cx, address: u64) -> bool {
    driver(cx).memory_type(address) == Ok(0)
}

/// What `address` points into. An address counts as freed only if the driver has no other memory there.
pub fn locate(cx: &Cx, address: u64) -> Pointer {
    match cx.pointer(address) {
        Pointer::Freed(..) if !is_unknown_to_driver(cx, address) => Pointer::Unknown,
        pointer => pointer,
    }
}

/// `region` of the live `allocation`, if the region fits.
pub fn span(cx: &Cx, allocation: &Obj, region: Region) -> Checked<Option<Span>> {
    let (start, size) = (allocation.handle.0 as u64, allocation.size().unwrap_or(0));
    if region.end() <= size {
        return Ok(Some(Span::of(allocation, region)));
    }
    let guard_size = allocation.guard().map_or(0, |guard| guard.size as u64);
    match driver(cx).range(start).ok().filter(|range| !range.is_empty()) {
        Some(range) if start.saturating_add(region.end()) > range.end - guard_size => {
            return cx.span(Some(allocation), region, REFUSAL);
        }
        // The allocation was freed unseen, and its address lies inside a newer allocation.
        Some(range) if range.start != start && kind(allocation) != Some(Kind::Ordered) => {
            cx.forget_addresses(start, size);
        }
        _ => cx.report(overrun(allocation, region)),
    }
    Ok(None)
}

/// The fault of using `region`, which ends after `allocation`.
pub fn overrun(allocation: &Obj, region: Region) -> Fault {
    let size = allocation.size().unwrap_or(0);
    Fault::error(Rule::OutOfBounds, format!("uses {region} of {allocation}, which has {size} bytes"))
        .help("keep the copy or fill within the allocation")
        .related("made", allocation.origin)
}

/// The allocation that the call is to free at `address`. A free inside an allocation is forwarded here,
/// since the driver rejects it.
pub fn to_free(cx: &Cx, address: u64) -> Checked<Option<Obj>> {
    match locate(cx, address) {
        Pointer::Live(allocation, 0) => return Ok(Some(allocation)),
        Pointer::Live(allocation, _) if cx.succeeds() => cx.forget_addresses(allocation.handle.0 as u64, 1),
        Pointer::Live(allocation, offset) => {
            let message = format!("frees an address {offset} bytes into {allocation}");
            let fault = Fault::error(Rule::InvalidArgument, message)
                .help("pass the address that the allocation returned")
                .related("made", allocation.origin);
            cx.explain(fault);
        }
        Pointer::Freed(_, 0) => return cx.to_free(address, REFUSAL),
        Pointer::Freed(..) | Pointer::Unknown => {}
    }
    Ok(None)
}
