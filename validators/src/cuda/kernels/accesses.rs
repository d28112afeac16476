//! Infers a kernel's accesses from the pointers among its arguments.
//!
//! Nothing tells how far a kernel goes from a pointer, so an access is just the byte that the pointer
//! points at. Launches on different parts of one allocation then never race.

use super::recent::RecentAllocations;
use super::signature::Signature;
use super::{Launch, blocks};
use crate::cuda::contexts::Context;
use crate::cuda::memory::pools::Location;
use crate::cuda::memory::tables::LOWEST_ADDRESS;
use crate::cuda::memory::{Allocation, Kind};
use crate::cuda::{caller, driver, state};
use crate::model::{Checked, Command, Cx, Fault, HostView, Mode, Obj, Pointer, Region, Span};
use crate::streams::parameters::{Contents, Parameter, Purpose};
use offtrace_api::cuda;
use offtrace_api_cuda::arguments::{KernelArgument, KernelArguments};
use offtrace_core::Rule;
use offtrace_core::query::host;
use offtrace_core::site::demangle;
use smallvec::SmallVec;
use std::hash::Hasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The addresses that the host's ordinary memory can have.
const HOST_ADDRESSES: std::ops::Range<u64> = 1 << 20..1 << 48;

/// A hash of the scalar arguments, in which anything that may be an address counts as zero.
fn scalars(arguments: KernelArguments, parameters: &[Parameter]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    for (index, _) in parameters.iter().enumerate().filter(|(_, parameter)| parameter.size <= 8) {
        let Some(KernelArgument::Bytes(bytes)) = arguments.get(index) else { continue };
        let number = match *bytes {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            _ => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
        };
        hasher.write_u64(if number < LOWEST_ADDRESS { number } else { 0 });
    }
    hasher.finish()
}

/// The 64-bit word at `index` of an argument's value, if that word can be an address.
fn address(value: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*value.as_chunks().0.get(index)?)).filter(|&word| word >= LOWEST_ADDRESS)
}

#[inline]
pub fn infer(
    cx: &Cx,
    launch: &Launch,
    signature: &Signature,
    stream: Option<&Obj>,
    is_node: bool,
    recent: &mut RecentAllocations,
    command: &mut Command,
) -> Checked {
    let Some((layout, parameters)) = &signature.parameters else { return Ok(()) };
    let Some(arguments) = KernelArguments::of(cx.call, layout) else { return Ok(()) };
    let value = |index| match arguments.get(index)? {
        KernelArgument::Bytes(value) => Some(value),
        KernelArgument::Missing => None,
    };
    if cx.add_operands(command, (0..parameters.len()).filter_map(value)) {
        command.has_hidden_pointers = true;
        return Ok(());
    }
    let add = |command: &mut Command, index: usize, allocation: Obj, offset| {
        let parameter = &parameters[index];
        let Some(data) = allocation.data::<Allocation>() else { return };
        command.has_hidden_pointers |= may_hold_pointers(parameter, Some(data));
        let (size, is_plain) = (allocation.size().unwrap_or(0), allocation.host_view() == HostView::Plain);
        // A struct in memory that the host can read may hold a flag.
        command.talks_to_host |= !is_plain && parameter.contents == Contents::Structs && data.is_on_host();
        let first_byte = Region::linear(offset, 1);
        if let Some(novelty) = cx.give_block(allocation.handle.0 as u64 + offset, launch.function, index) {
            blocks::add(command, parameter, novelty, Span { object: Some(allocation), region: first_byte });
        } else {
            let is_anywhere = offset == 0
                && !data.is_pool
                && is_shared_out(data, size / parameter.element, launch, scalars(arguments, parameters));
            let region = if is_anywhere { Region::linear(0, size).somewhere() } else { first_byte };
            command.may(mode(cx, parameter, data), Span { object: Some(allocation), region });
        }
        if !is_plain && has_thread_each(launch, (size - offset) / parameter.element) {
            command.accesses.last_mut().into_iter().for_each(|access| access.sure_bytes = size - offset);
        }
    };
    blocks::add_arrays(cx, launch, signature, parameters, value, command);
    for (index, parameter) in parameters.iter().enumerate() {
        let Some(argument) = arguments.get(index) else { continue };
        let KernelArgument::Bytes(value) = argument else {
            return Err(cx.refuse(null_entry(signature, index), cuda::CUDA_ERROR_INVALID_VALUE));
        };
        match parameter.purpose {
            Purpose::Scalar => {}
            Purpose::Opaque => {
                command.has_hidden_pointers = true;
                note_unknown_words(cx, stream, index, value, command);
            }
            Purpose::Bundle => {
                let pointers = bundle(cx, value, parameter.size / 8).filter(|_| !is_node);
                command.has_hidden_pointers |= pointers.is_none() && parameter.size > 8;
                if pointers.is_none() {
                    note_unknown_words(cx, stream, index, value, command);
                }
                pointers.into_iter().flatten().for_each(|(to, offset)| add(command, index, to, offset));
            }
            _ => match address(value, 0).map(|address| (address, recent.locate(cx, address))) {
                Some((_, Pointer::Live(allocation, offset))) => {
                    let context = stream.and_then(|stream| stream.context.as_ref());
                    if let Some((own, other)) = allocation.context.as_ref().zip(context)
                        && !Arc::ptr_eq(own, other)
                    {
                        check_peers(cx, signature, index, &allocation, [own, other]);
                    }
                    if parameter.purpose == Purpose::Flag {
                        cx.expose(&allocation);
                    }
                    add(command, index, allocation, offset);
                }
                Some((address, Pointer::Freed(allocation, offset))) if !ends_a_pool(cx, address, offset) => {
                    cx.report(Fault::freed_argument(&signature.name, index, &allocation));
                }
                Some((address, _)) => {
                    command.has_hidden_pointers |= may_hold_pointers(parameter, None);
                    note_unknown(cx, stream, index, address, command);
                }
                // An executable that isn't position-independent has its data and its heap at low addresses.
                None if signature.name.starts_with("_Z") => {
                    let word = value.first_chunk().map_or(0, |&word| u64::from_ne_bytes(word));
                    note_unknown(cx, stream, index, word, command);
                }
                None => {}
            },
        }
    }
    Ok(())
}

#[cold]
fn null_entry(signature: &Signature, index: usize) -> Fault {
    let message =
        format!("launches `{}` with a null entry {index} in kernelParams", demangle(&signature.name));
    Fault::error(Rule::InvalidLaunch, message).help("give the address of each argument")
}

/// Argument `index` holds `address`, which lies in no allocation. With HMM or ATS, a device can follow any pointer.
fn note_unknown(cx: &Cx, stream: Option<&Obj>, index: usize, address: u64, command: &mut Command) {
    let is_out_of_reach = || {
        let context = stream?.context.as_ref()?.data::<Context>()?;
        let ask = || driver(cx).device_attribute(cuda::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) == Ok(0);
        Some(*context.lacks_pageable_access.get_or_init(ask))
    };
    // A library such as cuBLAS passes on the address of a factor that it has already read, beside the value.
    let is_factor = || host::is_on_own_stack(address) && caller::is_library(cx);
    if HOST_ADDRESSES.contains(&address) && is_out_of_reach() == Some(true) && !is_factor() {
        command.unreachable.push((index, address));
    }
}

/// [`note_unknown`] for the words of a struct. A library's structs have too much padding that looks like addresses.
fn note_unknown_words(cx: &Cx, stream: Option<&Obj>, index: usize, value: &[u8], command: &mut Command) {
    const MAX_WORDS: usize = 64;
    if value.len() > 8 && !caller::is_library(cx) {
        let words = (0..MAX_WORDS.min(value.len() / 8)).filter_map(|word| address(value, word));
        let unknown = words
            .filter(|word| HOST_ADDRESSES.contains(word) && matches!(cx.pointer(*word), Pointer::Unknown));
        unknown.for_each(|word| note_unknown(cx, stream, index, word, command));
    }
}

/// The allocations and offsets that a struct points to, if every word of the struct is such a pointer.
fn bundle(cx: &Cx, value: &[u8], words: usize) -> Option<SmallVec<[(Obj, u64); 4]>> {
    // Most structs have a number among their words, which shows with no search.
    (0..words).try_for_each(|index| address(value, index).map(drop))?;
    let live = |index| match cx.pointer(address(value, index)?) {
        Pointer::Live(allocation, offset) => Some((allocation, offset)),
        _ => None,
    };
    (0..words).map(live).collect()
}

/// Whether the grid was sized for `elements`, so that the kernel can be taken to use them all.
fn has_thread_each(launch: &Launch, elements: u64) -> bool {
    let (threads, block) = (launch.shape.threads(), launch.shape.block_threads().max(1));
    threads == elements || threads > block && threads == elements.next_multiple_of(block)
}

/// Whether launches seem to share the allocation on purpose, although each launch is given its first
/// address.
fn is_shared_out(data: &Allocation, elements: u64, launch: &Launch, scalars: u64) -> bool {
    // A swap would be a locked instruction, and would make this guess no better.
    let repeats = |last: &AtomicU64, new: u64| {
        let old = last.load(Relaxed);
        last.store(new, Relaxed);
        old == new
    };
    let [function, numbers] = &data.last_launch;
    let (is_same_kernel, has_other_numbers) =
        (repeats(function, launch.function.0 as u64), !repeats(numbers, scalars));
    let threads = launch.shape.threads();
    if threads < elements {
        // Each launch is given an index beside the pointer, and works on a slice of the allocation.
        is_same_kernel && has_other_numbers || data.is_sliced.load(Relaxed)
    } else {
        // Many threads add atomically into each element, as in a sum or a histogram.
        is_same_kernel && threads.saturating_sub(launch.shape.block_threads()) >= elements.saturating_mul(2)
    }
}

/// Whether the kernel may find addresses in the memory of `parameter`, whose allocation may be unknown.
fn may_hold_pointers(parameter: &Parameter, data: Option<&Allocation>) -> bool {
    match parameter.contents {
        Contents::Pointers | Contents::Structs => true,
        // The host writes addresses to pinned and managed memory without a copy.
        Contents::Unknown => {
            data.is_none_or(|data| data.location != Location::Device || data.holds_pointers.load(Relaxed))
        }
        Contents::Numbers => data.is_some_and(|data| data.holds_pointers.load(Relaxed)),
    }
}

fn mode(cx: &Cx, parameter: &Parameter, data: &Allocation) -> Mode {
    // Memory that no command has used yet holds nothing to read, so the kernel must be writing it.
    let is_fresh = !data.is_used.load(Relaxed)
        && !data.is_used.swap(true, Relaxed)
        && !state(cx).tables.may_have_written(data);
    let is_table = parameter.contents == Contents::Pointers || data.holds_pointers.load(Relaxed);
    match parameter.purpose {
        Purpose::Input => Mode::Read,
        // A kernel can have its effect through the addresses in a table, and only read the table.
        _ if is_table && data.is_pool => Mode::Read,
        _ if is_table => Mode::Unknown,
        Purpose::OnlyOutput => Mode::ReadWrite,
        _ if data.is_on_host() => Mode::Unknown,
        _ if data.is_pool => Mode::Read,
        Purpose::Output => Mode::ReadWrite,
        Purpose::Pointer if is_fresh => Mode::ReadWrite,
        _ => Mode::Unknown,
    }
}

/// A pointer one past the end of a pool's last tensor is the start of the pool's neighbour.
fn ends_a_pool(cx: &Cx, address: u64, offset: u64) -> bool {
    let is_pool = |before: &Obj| before.data::<Allocation>().is_some_and(|data| data.is_pool);
    offset == 0 && matches!(cx.pointer(address - 1), Pointer::Live(before, _) if is_pool(&before))
}

/// A copy can reach any context's memory, but a kernel only that of its own context and of that context's
/// peers.
#[cold]
fn check_peers(cx: &Cx, signature: &Signature, index: usize, allocation: &Obj, [own, other]: [&Obj; 2]) {
    if allocation.data::<Allocation>().is_some_and(|data| data.kind == Kind::Device)
        && other.data::<Context>().is_some_and(|context| !context.has_peers.load(Relaxed))
    {
        let name = demangle(&signature.name);
        let message = format!("gives kernel `{name}` in {other}, as argument {index}, {allocation} of {own}");
        let help = "allocate while the kernel's device or context is current, or enable peer access";
        cx.report(Fault::warning(Rule::WrongContext, message).help(help).related("made", allocation.origin));
    }
}
