//! Copies and memsets: the bytes that they use, and whether the host waits for them.

use super::pools::Location;
use super::{Allocation, confirm, expose, locate, tables};
use crate::cuda::streams::{self, STREAMS};
use crate::cuda::{contexts, driver, state};
use crate::layer::Table;
use crate::model::{Checked, Command, Cx, Expect, Fault, Mode, Obj, Pointer, Region, Span, Wait};
use offtrace_api::{Args, FunctionId, Kind as ParamKind, cuda, cuda::id};
use offtrace_core::Rule;
use offtrace_core::query::host;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The copies with CUDA arrays, the batches of copies and hints, and the functions with 32-bit addresses.
#[rustfmt::skip]
const UNFOLLOWED: &[FunctionId] = &[
    id::cuMemcpyDtoA, id::cuMemcpyAtoD, id::cuMemcpyHtoA, id::cuMemcpyAtoH, id::cuMemcpyAtoA,
    id::cuMemcpyHtoAAsync, id::cuMemcpyAtoHAsync, id::cuMemcpyDtoA_v2, id::cuMemcpyAtoD_v2,
    id::cuMemcpyHtoA_v2, id::cuMemcpyAtoH_v2, id::cuMemcpyAtoA_v2, id::cuMemcpyHtoAAsync_v2,
    id::cuMemcpyAtoHAsync_v2, id::cuMemcpy3DPeer, id::cuMemcpy3DPeerAsync, id::cuMemcpyBatchAsync,
    id::cuMemcpy3DBatchAsync, id::cuMemcpyBatchAsync_v2, id::cuMemcpy3DBatchAsync_v2,
    id::cuMemcpyWithAttributesAsync, id::cuMemcpy3DWithAttributesAsync, id::cuMemPrefetchBatchAsync,
    id::cuMemDiscardBatchAsync, id::cuMemDiscardAndPrefetchBatchAsync, id::cuMemBatchDecompressAsync,
    id::cuFabricCpyBatchAsync, id::cuMemMapArrayAsync, id::cuMemcpyHtoD, id::cuMemcpyHtoDAsync,
    id::cuMemcpyDtoH, id::cuMemcpyDtoHAsync, id::cuMemcpyDtoD, id::cuMemcpyDtoDAsync, id::cuMemcpy2D,
    id::cuMemcpy2DUnaligned, id::cuMemcpy2DAsync, id::cuMemcpy3D, id::cuMemcpy3DAsync, id::cuMemsetD8,
    id::cuMemsetD16, id::cuMemsetD32, id::cuMemsetD2D8, id::cuMemsetD2D16, id::cuMemsetD2D32,
];

/// The kind of memory that a call declares for one side of its copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Said {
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

pub fn register(table: &mut Table) {
    use Said::{Device, Host, Unified};
    let linear = [
        ([id::cuMemcpy, id::cuMemcpyAsync], Unified, Unified),
        ([id::cuMemcpyHtoD_v2, id::cuMemcpyHtoDAsync_v2], Device, Host),
        ([id::cuMemcpyDtoH_v2, id::cuMemcpyDtoHAsync_v2], Host, Device),
        ([id::cuMemcpyDtoD_v2, id::cuMemcpyDtoDAsync_v2], Device, Device),
    ];
    for (functions, to, from) in linear {
        on_words(table, functions, move |words| Transfer::linear((to, words[0]), (from, words[1]), words[2]));
    }
    on_words(table, [id::cuMemcpyPeer, id::cuMemcpyPeerAsync], |words| {
        Transfer::linear((Device, words[0]), (Device, words[2]), words[4])
    });
    let sets = [
        (1, [id::cuMemsetD8_v2, id::cuMemsetD8Async], [id::cuMemsetD2D8_v2, id::cuMemsetD2D8Async]),
        (2, [id::cuMemsetD16_v2, id::cuMemsetD16Async], [id::cuMemsetD2D16_v2, id::cuMemsetD2D16Async]),
        (4, [id::cuMemsetD32_v2, id::cuMemsetD32Async], [id::cuMemsetD2D32_v2, id::cuMemsetD2D32Async]),
    ];
    for (element, linear, pitched) in sets {
        on_words(table, linear, move |words| Transfer::set(words[0], element, [words[2] as usize, 1], 0));
        on_words(table, pitched, move |words| {
            Transfer::set(words[0], element, [words[3] as usize, words[4] as usize], words[1] as usize)
        });
    }
    on_args(table, |args: cuda::cuMemcpy2D_v2| Some(Transfer::of_2d(&args.pCopy.read()?)));
    on_args(table, |args: cuda::cuMemcpy2DUnaligned_v2| Some(Transfer::of_2d(&args.pCopy.read()?)));
    on_args(table, |args: cuda::cuMemcpy2DAsync_v2| Some(Transfer::of_2d(&args.pCopy.read()?)));
    on_args(table, |args: cuda::cuMemcpy3D_v2| Some(Transfer::of_3d(&args.pCopy.read()?)));
    on_args(table, |args: cuda::cuMemcpy3DAsync_v2| Some(Transfer::of_3d(&args.pCopy.read()?)));
    // The positions of the host's address in the copies with CUDA arrays, whose size is the fourth argument.
    for (functions, at, mode) in [
        ([id::cuMemcpyHtoA_v2, id::cuMemcpyHtoAAsync_v2], 2, Mode::Read),
        ([id::cuMemcpyAtoH_v2, id::cuMemcpyAtoHAsync_v2], 0, Mode::Write),
    ] {
        table.on_functions(&functions, move |cx| {
            cx.check_host_side(Region::linear(cx.call.words()[at], cx.call.words()[3]), mode)
        });
    }
    table.on_functions(UNFOLLOWED, unfollowed);
    table.on_functions(
        &[id::cuMemPrefetchAsync, id::cuMemPrefetchAsync_v2, id::cuStreamAttachMemAsync],
        migrate,
    );
}

fn on_words(
    table: &mut Table,
    functions: [FunctionId; 2],
    read: impl Fn(&[u64]) -> Transfer + Copy + Send + Sync + 'static,
) {
    table.on_functions(&functions, move |cx| read(cx.call.words()).run(cx));
}

fn on_args<A: Args>(table: &mut Table, read: fn(A) -> Option<Transfer>) {
    table.on(move |cx, args| read(args).map_or(Ok(()), |transfer| transfer.run(cx)));
}

/// A copy with CUDA arrays, or a batch of copies. The command takes its place in its stream, but its bytes
/// are not followed.
fn unfollowed(cx: &Cx) -> Checked {
    let function = cx.call.function();
    let addresses = function.info().params.iter().zip(cx.call.words());
    for (_, &address) in addresses.filter(|(param, _)| param.kind == ParamKind::Address) {
        expose(cx, address)?;
    }
    let stream = STREAMS.resolve(cx, streams::argument(cx))?;
    let mut command = Command::new(stream.as_ref(), "copy");
    // The copy may block, and may write any memory.
    command.runs_host_code = true;
    command.has_hidden_pointers = true;
    state(cx).tables.note_hidden_writes();
    let may_cross_contexts = cx.call.effect().queue.is_none() && state(cx).contexts.are_several();
    if STREAMS.enqueue(cx, stream.as_ref(), command).is_some() && may_cross_contexts {
        cx.assume_idle();
    }
    Ok(())
}

fn migrate(cx: &Cx) -> Checked {
    let stream = STREAMS.resolve(cx, streams::argument(cx))?;
    STREAMS.enqueue(cx, stream.as_ref(), Command::new(stream.as_ref(), "migration"));
    Ok(())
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
    fn linear(to: (Said, u64), from: (Said, u64), size: u64) -> Transfer {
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

    fn of_2d(c: &cuda::CUDA_MEMCPY2D) -> Transfer {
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

    fn run(&self, cx: &Cx) -> Checked {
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
