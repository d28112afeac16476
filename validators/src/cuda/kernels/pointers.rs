//! Finds the allocations that a kernel's arguments point into, and the arguments that point where they must not.

use super::recent::{RecentAllocations, Slot};
use super::signature::Signature;
use crate::cuda::contexts::Context;
use crate::cuda::memory::pools::Location;
use crate::cuda::memory::tables::{HIGHEST_ADDRESS, LOWEST_ADDRESS};
use crate::cuda::memory::{self, Allocation, Kind};
use crate::cuda::{caller, driver};
use crate::model::{Checked, Cx, Fault, Obj, Pointer, Refusal};
use crate::streams::parameters::{Contents, MAX_BUNDLE, Parameter, Purpose};
use offtrace_api::cuda;
use offtrace_api_cuda::arguments::{KernelArgument, KernelArguments};
use offtrace_core::Rule;
use offtrace_core::query::host;
use offtrace_core::site::demangle;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The addresses that the host's ordinary memory can have.
const HOST_ADDRESSES: std::ops::Range<u64> = 1 << 20..1 << 48;

/// A pointer into a live allocation.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    /// The index of the argument that holds the pointer.
    pub index: usize,
    pub parameter: &'a Parameter,
    pub allocation: &'a Obj,
    pub slot: Slot,
    pub offset: u64,
}

/// One launch's search for its pointers.
pub struct Search<'a, 'call> {
    cx: &'a Cx<'call>,
    signature: &'a Signature,
    stream: Option<&'a Obj>,
    /// Whether the arguments may hold other addresses than those that were found.
    pub has_hidden_pointers: bool,
    /// See [`crate::model::Command::unreachable`].
    pub unreachable: Vec<(usize, u64)>,
}

impl<'a, 'call> Search<'a, 'call> {
    #[inline(always)]
    pub fn new(cx: &'a Cx<'call>, signature: &'a Signature, stream: Option<&'a Obj>) -> Self {
        Search { cx, signature, stream, has_hidden_pointers: false, unreachable: Vec::new() }
    }

    /// Gives `found` each pointer among the `arguments`. If the launch `is_node` of a graph, those in structs don't count.
    #[inline(always)]
    pub fn run(
        &mut self,
        (arguments, parameters): (KernelArguments, &[Parameter]),
        is_node: bool,
        recent: &mut RecentAllocations,
        mut found: impl FnMut(Given),
    ) -> Checked {
        let mut places = [(Slot::default(), 0); MAX_BUNDLE / 8];
        for (index, parameter) in parameters.iter().enumerate() {
            let Some(argument) = arguments.get(index) else { continue };
            let KernelArgument::Bytes(value) = argument else { return Err(self.refuse_null(index)) };
            let count = match parameter.purpose {
                Purpose::Scalar => continue,
                Purpose::Bundle if !is_node && self.locate_all(value, recent, &mut places) => value.len() / 8,
                Purpose::Bundle | Purpose::Opaque => {
                    self.note_struct(index, value);
                    continue;
                }
                _ => {
                    let Some(place) = self.locate(index, parameter, value, recent) else { continue };
                    places[0] = place;
                    1
                }
            };
            for &(slot, offset) in &places[..count] {
                found(Given { index, parameter, allocation: recent.get(slot), slot, offset });
            }
        }
        Ok(())
    }

    /// Where the pointer `value`, which is argument `index`, leads in a live allocation.
    #[inline(always)]
    fn locate(
        &mut self,
        index: usize,
        parameter: &Parameter,
        value: &[u8],
        recent: &mut RecentAllocations,
    ) -> Option<(Slot, u64)> {
        let address = words(value).next()?;
        let place = recent.find(address).filter(|_| address >= LOWEST_ADDRESS);
        let (slot, offset) = place.or_else(|| self.search(index, parameter, address, recent))?;
        let allocation = recent.get(slot);
        let context = self.stream.and_then(|stream| stream.context.as_ref());
        if let Some((own, other)) = allocation.context.as_ref().zip(context)
            && !Arc::ptr_eq(own, other)
        {
            check_peers(self.cx, self.signature, index, allocation, [own, other]);
        }
        if parameter.purpose == Purpose::Flag {
            self.cx.expose(allocation);
        }
        Some((slot, offset))
    }

    /// Fills `places` for the words of a struct, and says whether every word points into a live allocation.
    #[inline(always)]
    fn locate_all(&self, value: &[u8], recent: &mut RecentAllocations, places: &mut [(Slot, u64)]) -> bool {
        // Most structs have a number among their words, which shows with no search.
        words(value).all(|word| (LOWEST_ADDRESS..HIGHEST_ADDRESS).contains(&word))
            && words(value).zip(places).all(|(address, place)| {
                let found = recent.find(address).or_else(|| recent.learn(self.cx.pointer(address)).ok());
                found.map(|found| *place = found).is_some()
            })
    }

    #[cold]
    fn refuse_null(&self, index: usize) -> Refusal {
        let name = demangle(&self.signature.name);
        let message = format!("launches `{name}` with a null entry {index} in kernelParams");
        let fault = Fault::error(Rule::InvalidLaunch, message).help("give the address of each argument");
        self.cx.refuse(fault, cuda::CUDA_ERROR_INVALID_VALUE)
    }

    /// [`Search::locate`] for an `address` in none of the `recent` allocations.
    #[inline(never)]
    fn search(
        &mut self,
        index: usize,
        parameter: &Parameter,
        address: u64,
        recent: &mut RecentAllocations,
    ) -> Option<(Slot, u64)> {
        if address < LOWEST_ADDRESS {
            // An executable that isn't position-independent has its data and its heap at low addresses.
            if address != 0 && self.signature.name.starts_with("_Z") {
                self.note_unknown(index, address);
            }
            return None;
        }
        match recent.learn(memory::locate(self.cx, address)) {
            Ok(place) => return Some(place),
            Err(Pointer::Freed(allocation, offset)) if !ends_a_pool(self.cx, address, offset) => {
                self.cx.report(Fault::freed_argument(&self.signature.name, index, &allocation));
            }
            Err(_) => {
                self.has_hidden_pointers |= may_hold_pointers(parameter, None);
                self.note_unknown(index, address);
            }
        }
        None
    }

    /// Argument `index` holds `address`, which lies in no allocation. With HMM or ATS, a device can follow any pointer.
    #[inline(never)]
    fn note_unknown(&mut self, index: usize, address: u64) {
        let is_out_of_reach = || {
            let context = self.stream?.context.as_ref()?.data::<Context>()?;
            let attribute = cuda::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS;
            let ask = || driver(self.cx).device_attribute(attribute) == Ok(0);
            Some(*context.lacks_pageable_access.get_or_init(ask))
        };
        // A library such as cuBLAS passes on the address of a factor that it has already read, beside the value.
        let is_factor = || host::is_on_own_stack(address) && caller::is_library(self.cx);
        if HOST_ADDRESSES.contains(&address) && is_out_of_reach() == Some(true) && !is_factor() {
            self.unreachable.push((index, address));
        }
    }

    /// Argument `index` is a number or a struct, whose pointers give no accesses.
    #[inline]
    fn note_struct(&mut self, index: usize, value: &[u8]) {
        const MAX_WORDS: usize = 64;
        self.has_hidden_pointers |= value.len() > 8;
        // A library's structs have too much padding that looks like addresses.
        if value.len() > 8 && !caller::is_library(self.cx) {
            for word in words(value).take(MAX_WORDS) {
                let may_be_hosts = (LOWEST_ADDRESS..HOST_ADDRESSES.end).contains(&word);
                if may_be_hosts && matches!(self.cx.pointer(word), Pointer::Unknown) {
                    self.note_unknown(index, word);
                }
            }
        }
    }
}

/// The 64-bit words of an argument's value.
#[inline(always)]
fn words(value: &[u8]) -> impl Iterator<Item = u64> {
    value.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
}

/// Whether the kernel may find addresses in the memory of `parameter`, whose allocation may be unknown.
#[inline]
pub fn may_hold_pointers(parameter: &Parameter, data: Option<&Allocation>) -> bool {
    match parameter.contents {
        Contents::Pointers | Contents::Structs => true,
        // The host writes addresses to pinned and managed memory without a copy.
        Contents::Unknown => {
            data.is_none_or(|data| data.location != Location::Device || data.holds_pointers.load(Relaxed))
        }
        Contents::Numbers => data.is_some_and(|data| data.holds_pointers.load(Relaxed)),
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
