//! A copy or a memset: the bytes that it uses, and whether the host waits for it.

use super::pools::Location;
use super::{Allocation, confirm, locate, tables};
use crate::cuda::streams::{self, STREAMS};
use crate::cuda::{contexts, driver, state};
use crate::model::{Checked, Command, Cx, Expect, Fault, Mode, Obj, Pointer, Region, Span, Wait};
use offtrace_api::{cuda, cuda::id};
use offtrace_core::Rule;
use offtrace_core::query::host;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The kind of memory that a call declares for one side of its copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Said {
    Host,
    Device,
    /// The driver works out the kind from the address.
    Unified,
    Array,
}

/// One side of a copy.
#[derive(Clone, Copy)]
struct Side {
    said: Said,
    address: u64,
    region: Region,
    pitch: u64,
}

/// The kind of memory that the model finds at one side of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Device,
    Pinned,
    /// Memory that the model doesn't know, and that may be pageable.
    Pageable,
    /// Managed or mapped memory, a pool's memory, memory with `SYNC_MEMOPS`, or unknown device memory. A copy
    /// without `Async` is taken to block on it.
    Settled,
}

/// A copy or a memset.
#[derive(Clone, Copy)]
pub struct Transfer {
    to: Side,
    from: Option<Side>,
    /// The bytes in a row, and the number of rows.
    extent: [u64; 2],
    alignment: u64,
}

impl Side {
    fn pitched(
        kind: u32,
        addresses: (usize, u64),
        origin: [usize; 3],
        extent: [usize; 3],
        pitch: [usize; 2],
    ) -> Side {
        let (said, address) = match kind {
            cuda::CU_MEMORYTYPE_HOST => (Said::Host, addresses.0 as u64),
            cuda::CU_MEMORYTYPE_DEVICE => (Said::Device, addresses.1),
            cuda::CU_MEMORYTYPE_UNIFIED => (Said::Unified, addresses.1),
            _ => (Said::Array, 0),
        };
        let ([origin, extent], [pitch, height]) =
            ([origin, extent].map(|v| v.map(|n| n as u64)), pitch.map(|n| n as u64));
        Side {
            said,
            address,
            region: Region::pitched(origin, extent, pitch, pitch.saturating_mul(height)),
            pitch,
        }
    }

    /// The side's bytes, if they are in a known allocation. Freed memory and bytes past the end are
    /// faults.
    fn span(&self, cx: &Cx) -> Checked<Option<Span>> {
        match locate(cx, self.address) {
            Pointer::Live(allocation, offset) => {
                let region = self.region.shifted(offset);
                if may_continue(&allocation) && allocation.size() < Some(region.end()) {
                    return Ok(cx.span_in_block(self.address, self.region));
                }
                confirm::span(cx, &allocation, region)
            }
            // The host's allocator may have reused the addresses of freed memory by now.
            Pointer::Freed(..) if self.said == Said::Device || !host::is_readable(self.address) => {
                cx.span_at(self.address, self.region, Expect::Allocation, cuda::CUDA_ERROR_INVALID_VALUE)
            }
            Pointer::Freed(..) | Pointer::Unknown => Ok(None),
        }
    }

    fn place(&self, span: Option<&Span>) -> Place {
        match span.and_then(data_of) {
            Some(allocation) if allocation.is_on_host() => Place::Pinned,
            Some(allocation) if allocation.is_pool || allocation.location == Location::Either => {
                Place::Settled
            }
            Some(allocation) if allocation.syncs_memops.load(Ordering::Relaxed) => Place::Settled,
            Some(_) => Place::Device,
            None if matches!(self.said, Said::Device | Said::Array) => Place::Settled,
            None => Place::Pageable,
        }
    }

    /// What is wrong with this side, if that is why the driver rejected the transfer.
    fn fault(&self, cx: &Cx, role: &str, transfer: &Transfer) -> Option<Fault> {
        let (Side { address, pitch, .. }, Transfer { extent: [width, rows], alignment, .. }) =
            (*self, *transfer);
        let (message, help) = if self.said == Said::Array {
            return None;
        } else if address == 0 {
            (format!("its {role} is null"), "check that the allocation succeeded")
        } else if !address.is_multiple_of(alignment.max(1)) {
            (
                format!("its {role} {address:#x} is not a multiple of {alignment}"),
                "align the address to the element's size",
            )
        } else if rows > 1 && pitch < width {
            let message = format!("its {role} has a pitch of {pitch} for rows of {width} bytes");
            (message, "a pitch counts bytes, and is at least the width")
        } else if self.said == Said::Device && driver(cx).memory_type(address) == Ok(0) {
            (
                format!("its {role} {address:#x} is not device memory"),
                "check the direction and the arguments' order",
            )
        } else if let Pointer::Live(allocation, offset) = cx.pointer(address) {
            let region = self.region.shifted(offset);
            return (region.end() > allocation.size()?).then(|| confirm::overrun(&allocation, region));
        } else {
            return None;
        };
        Some(Fault::error(Rule::InvalidArgument, format!("fails because {message}")).help(help))
    }
}

fn data_of(span: &Span) -> Option<&Allocation> {
    span.object.as_ref()?.data()
}

fn may_continue(allocation: &Obj) -> bool {
    allocation.data::<Allocation>().is_some_and(Allocation::may_continue)
}

/// Whether a transfer without `Async` may use the device memory of a context that is not current. Such a
/// transfer follows all the earlier commands of both contexts, and precedes all their later commands.
fn crosses_contexts(cx: &Cx, command: &Command, places: [Place; 2], has_source: bool) -> bool {
    if cx.call.function().base() == id::cuMemcpyPeer {
        return true;
    }
    if !state(cx).contexts.are_several() {
        return false;
    }
    let current = contexts::current(cx);
    let is_own = |allocation: &&Obj| {
        let is_current =
            allocation.context.as_ref().zip(current.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        is_current && !allocation.data::<Allocation>().is_some_and(Allocation::is_on_host)
    };
    let own = command.accesses.iter().filter_map(|access| access.span.object.as_ref()).filter(is_own);
    let sides = &places[..1 + usize::from(has_source)];
    own.count() < sides.iter().filter(|place| matches!(place, Place::Device | Place::Settled)).count()
}

/// Notes that a transfer uses `span`. The accesses of later kernels are inferred from that.
fn note_use(span: &Span) {
    let Some((allocation, data)) =
        span.object.as_ref().and_then(|own| Some((own, own.data::<Allocation>()?)))
    else {
        return;
    };
    data.is_used.store(true, Ordering::Relaxed);
    if span.region.start() > 0 || allocation.size() > Some(span.region.end().saturating_mul(3) / 2) {
        data.is_sliced.store(true, Ordering::Relaxed);
    }
}

impl Transfer {
    /// A copy of `size` bytes between these addresses.
    pub fn linear(to: (Said, u64), from: (Said, u64), size: u64) -> Transfer {
        let side = |(said, address)| Side { said, address, region: Region::linear(0, size), pitch: 0 };
        Transfer { to: side(to), from: Some(side(from)), extent: [size, 1], alignment: 1 }
    }

    /// A memset of `[elements, rows]`.
    pub fn set(address: u64, element: u32, [count, rows]: [usize; 2], pitch: usize) -> Transfer {
        let width = count.saturating_mul(element as usize);
        let to =
            Side::pitched(cuda::CU_MEMORYTYPE_DEVICE, (0, address), [0; 3], [width, rows, 1], [pitch, 0]);
        Transfer { to, from: None, extent: [width as u64, rows as u64], alignment: element.into() }
    }

    /// The copy that `c` describes.
    pub fn of_2d(c: &cuda::CUDA_MEMCPY2D) -> Transfer {
        let extent = [c.WidthInBytes, c.Height, 1];
        let (to, from) = ((c.dstHost.address(), c.dstDevice), (c.srcHost.address(), c.srcDevice));
        Transfer::between(
            Side::pitched(c.dstMemoryType, to, [c.dstXInBytes, c.dstY, 0], extent, [c.dstPitch, 0]),
            Side::pitched(c.srcMemoryType, from, [c.srcXInBytes, c.srcY, 0], extent, [c.srcPitch, 0]),
            extent,
        )
    }

    /// The copy that `c` describes.
    pub fn of_3d(c: &cuda::CUDA_MEMCPY3D) -> Transfer {
        let extent = [c.WidthInBytes, c.Height, c.Depth];
        let (to, from) = ((c.dstHost.address(), c.dstDevice), (c.srcHost.address(), c.srcDevice));
        Transfer::between(
            Side::pitched(
                c.dstMemoryType,
                to,
                [c.dstXInBytes, c.dstY, c.dstZ],
                extent,
                [c.dstPitch, c.dstHeight],
            ),
            Side::pitched(
                c.srcMemoryType,
                from,
                [c.srcXInBytes, c.srcY, c.srcZ],
                extent,
                [c.srcPitch, c.srcHeight],
            ),
            extent,
        )
    }

    fn between(to: Side, from: Side, [width, rows, _]: [usize; 3]) -> Transfer {
        Transfer { to, from: Some(from), extent: [width as u64, rows as u64], alignment: 1 }
    }

    /// The transfer as a command that doesn't block.
    pub fn command<'a>(&self, cx: &Cx, stream: Option<&'a Obj>) -> Checked<Command<'a>> {
        Ok(self.describe(cx, stream)?.0)
    }

    /// The transfer's command, then the kinds of memory of its destination and its source.
    fn describe<'a>(&self, cx: &Cx, stream: Option<&'a Obj>) -> Checked<(Command<'a>, Place, Place)> {
        let mut command = Command::new(stream, if self.from.is_some() { "copy" } else { "fill" });
        if self.to.region.is_empty() {
            return Ok((command, Place::Device, Place::Device));
        }
        let (to, from) = (self.to.span(cx)?, self.from.map_or(Ok(None), |from| from.span(cx))?);
        let places =
            (self.to.place(to.as_ref()), self.from.map_or(Place::Device, |side| side.place(from.as_ref())));
        if places.0 == Place::Pageable {
            cx.check_host_side(self.to.region.shifted(self.to.address), Mode::Write)?;
        }
        if let Some(source) = self.from.filter(|_| places.1 == Place::Pageable) {
            cx.check_host_side(source.region.shifted(source.address), Mode::Read)?;
        }
        to.iter().chain(&from).for_each(note_use);
        if let Some(source) = self.from.filter(|_| !matches!(places.0, Place::Pageable | Place::Pinned)) {
            let (target, from) = (to.as_ref().and_then(data_of), from.as_ref().and_then(data_of));
            let first = source.address.saturating_add(source.region.start());
            tables::note_copy(cx, target, from, first, self.extent[0]);
        }
        command.reads(from);
        command.writes(to);
        Ok((command, places.0, places.1))
    }

    /// Forwards the call, which makes this transfer.
    pub fn run(&self, cx: &Cx) -> Checked {
        let is_async = cx.call.effect().queue.is_some();
        let stream = STREAMS.resolve(cx, streams::argument(cx))?;
        let (mut command, to, from) = self.describe(cx, stream.as_ref())?;
        // Even without `Async`, the host waits neither for a memset, nor for a copy between device
        // addresses, nor for the end of an upload from pageable memory.
        command.blocking = match (to, from) {
            (Place::Pageable, _) | (Place::Pinned, Place::Pageable) => true,
            (Place::Pinned, Place::Pinned) => true,
            (Place::Device, Place::Device | Place::Pageable) => {
                !is_async && state(cx).contexts.may_sync_memops()
            }
            _ => !is_async,
        };
        if let Some(stream) = stream.as_ref().filter(|_| from == Place::Pinned && !command.blocking) {
            cx.let_host_function_settle(stream);
        }
        let is_barrier = !is_async && crosses_contexts(cx, &command, [to, from], self.from.is_some());
        if is_barrier {
            cx.assume_idle();
        }
        if !is_async && !command.blocking && (to, from) == (Place::Device, Place::Pageable) {
            // An upload from pageable memory does wait for the earlier commands of its stream.
            cx.wait(Wait::Queue(stream.as_ref()));
        }
        if STREAMS.enqueue_unawaited(cx, stream.as_ref(), &mut command) && is_barrier {
            cx.assume_idle();
        }
        if cx.forward().status == cuda::CUDA_ERROR_INVALID_VALUE {
            let fault =
                self.to.fault(cx, "destination", self).or_else(|| self.from?.fault(cx, "source", self));
            fault.into_iter().for_each(|fault| cx.explain(fault));
        }
        Ok(())
    }
}
