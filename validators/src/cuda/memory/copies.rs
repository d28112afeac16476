//! The functions that copy or set memory, each read as a [`Transfer`] where its bytes can be followed.

use super::expose;
use super::transfer::{Said, Transfer};
use crate::cuda::state;
use crate::cuda::streams::{self, STREAMS};
use crate::layer::Table;
use crate::model::{Checked, Command, Cx, Mode, Region};
use offtrace_api::{Args, FunctionId, Kind as ParamKind, cuda, cuda::id};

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
