//! Counts the bytes that a program has allocated through each API, and knows where pointers lead.

use super::table::Table;
use dashmap::mapref::entry::Entry;
use offtrace_api::{Api, FunctionId, Kind, Returns, Word, cl};
use offtrace_core::query::opencl::{OpenCl, Subject};
use offtrace_core::{Call, Direction, Event, Outcome};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};

/// The counters: one for each of [`Api::ALL`], then the one for pinned memory.
const COUNTERS: [&str; 4] = ["OpenCL memory", "UR memory", "CUDA memory", "CUDA pinned memory"];
const PINNED: usize = 3;

/// What a function does to memory. The numbers are positions among its words.
#[derive(Clone, Copy)]
pub enum Effect {
    /// `is_device_pointer`: copies can name it by address, and it is not the host's.
    Allocate {
        size: Size,
        out: Option<usize>,
        is_pinned: bool,
        is_device_pointer: bool,
    },
    Retain(usize),
    Release(usize),
    /// It frees the pointers in an array, whose length is the word before.
    ReleaseMany(usize),
}

#[derive(Clone, Copy)]
pub enum Size {
    Word(usize),
    /// The pitch that the call wrote through a word, times a height.
    Pitched(usize, usize),
    /// The driver knows: it is an OpenCL image.
    Asked,
}

impl Effect {
    pub fn of(function: FunctionId) -> Option<Effect> {
        let (info, name) = (function.info(), function.base().name());
        let position = |names: &[&str]| names.iter().find_map(|name| info.position(name));
        let size = match name {
            "clRetainMemObject" | "urMemRetain" => return Some(Effect::Retain(0)),
            "clReleaseMemObject" | "urMemRelease" | "cuMemFree_v2" | "cuMemFreeHost" | "cuMemFreeAsync"
            | "cuMemRelease" => return Some(Effect::Release(0)),
            "clSVMFree"
            | "clMemFreeINTEL"
            | "clMemBlockingFreeINTEL"
            | "urUSMFree"
            | "urEnqueueUSMFreeExp" => {
                return info.params.iter().position(|param| param.kind == Kind::Address).map(Effect::Release);
            }
            "clEnqueueSVMFree" => return position(&["svm_pointers"]).map(Effect::ReleaseMany),
            "clCreateImage" | "clCreateImage2D" | "clCreateImage3D" | "clCreateImageWithProperties" => {
                Size::Asked
            }
            "cuMemAllocPitch_v2" => Size::Pitched(position(&["pPitch"])?, position(&["Height"])?),
            "urUSMPitchedAllocExp" => Size::Pitched(position(&["pResultPitch"])?, position(&["height"])?),
            "clCreateBuffer"
            | "clCreateBufferWithProperties"
            | "clCreateBufferWithPropertiesINTEL"
            | "clSVMAlloc"
            | "clHostMemAllocINTEL"
            | "clDeviceMemAllocINTEL"
            | "clSharedMemAllocINTEL"
            | "urMemBufferCreate"
            | "urUSMHostAlloc"
            | "urUSMDeviceAlloc"
            | "urUSMSharedAlloc"
            | "urEnqueueUSMHostAllocExp"
            | "urEnqueueUSMDeviceAllocExp"
            | "urEnqueueUSMSharedAllocExp"
            | "cuMemAlloc_v2"
            | "cuMemAllocManaged"
            | "cuMemAllocAsync"
            | "cuMemAllocFromPoolAsync"
            | "cuMemCreate"
            | "cuMemAllocHost_v2"
            | "cuMemHostAlloc" => Size::Word(position(&["size", "bytesize"])?),
            _ => return None,
        };
        let (is_cuda, is_host) = (info.api == Api::Cuda, name.contains("Host"));
        Some(Effect::Allocate {
            size,
            out: (info.returns == Returns::Status).then(|| position(&["ppMem", "phBuffer"]).unwrap_or(0)),
            is_pinned: is_cuda && is_host,
            is_device_pointer: !is_cuda && !is_host && name.contains("Alloc"),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Allocation {
    bytes: u64,
    references: u32,
    counter: usize,
    is_device_pointer: bool,
}

#[derive(Default)]
pub struct Memory {
    allocations: Table<Allocation>,
    /// The sizes of the allocations that are device pointers, by start.
    device_pointers: RwLock<BTreeMap<(Api, Word), u64>>,
    in_use: [AtomicI64; COUNTERS.len()],
}

impl Memory {
    /// Notes a release before it is forwarded: afterwards the address may be another's at once.
    /// Returns the allocation that it ends, for [`Memory::after`].
    pub fn before(&self, effect: Effect, call: &Call) -> Option<Allocation> {
        let Effect::Release(at) = effect else { return None };
        self.release((call.api(), call.words()[at]))
    }

    /// Takes in a call that has returned. Gives the counter that it changed.
    pub fn after(
        &self,
        effect: Effect,
        call: &Call,
        outcome: Outcome,
        ended: Option<Allocation>,
    ) -> Option<Event<'static>> {
        let (api, words) = (call.api(), call.words());
        match (effect, outcome.is_success()) {
            (Effect::Allocate { size, out, is_pinned, is_device_pointer }, true) => {
                let address = out.map_or(Some(outcome.value), |out| super::pointer::<Word>(call, out).read());
                let address = address.filter(|&address| address != 0)?;
                let bytes = match size {
                    Size::Word(at) => words[at],
                    Size::Pitched(pitch, rows) => {
                        super::pointer::<u64>(call, pitch).read()?.saturating_mul(words[rows])
                    }
                    Size::Asked => OpenCl(call.driver())
                        .value(Subject::Memory(outcome.handle()), cl::CL_MEM_SIZE)
                        .ok()?,
                };
                let counter = if is_pinned { PINNED } else { api as usize };
                // One that is still there went unseen, with its context.
                if let Some(stale) = self
                    .insert((api, address), Allocation { bytes, references: 1, counter, is_device_pointer })
                {
                    self.add(stale.counter, -(stale.bytes as i64));
                }
                Some(self.add(counter, bytes as i64))
            }
            (Effect::Release(_), true) => ended.map(|ended| self.add(ended.counter, -(ended.bytes as i64))),
            (Effect::ReleaseMany(at), true) => {
                let pointers = super::pointer::<Word>(call, at).iter(words[at - 1] as usize);
                let bytes: u64 =
                    pointers.filter_map(|address| Some(self.release((api, address))?.bytes)).sum();
                Some(self.add(api as usize, -(bytes as i64)))
            }
            (Effect::Retain(at), true) | (Effect::Release(at), false) => {
                match ended {
                    Some(ended) => _ = self.insert((api, words[at]), ended),
                    None => self.allocations.get_mut(&(api, words[at]))?.references += 1,
                }
                None
            }
            _ => None,
        }
    }

    /// The direction of a copy between two addresses.
    pub fn direction(&self, api: Api, from: Word, to: Word) -> Direction {
        let pointers = self.device_pointers.read();
        let is_device = |address| {
            let below = pointers.range((api, 0)..=(api, address)).next_back();
            below.is_some_and(|((_, start), bytes)| address - start < *bytes)
        };
        match (is_device(from), is_device(to)) {
            (false, true) => Direction::HostToDevice,
            (true, false) => Direction::DeviceToHost,
            (true, true) => Direction::DeviceToDevice,
            (false, false) => Direction::HostToHost,
        }
    }

    fn insert(&self, key: (Api, Word), allocation: Allocation) -> Option<Allocation> {
        if allocation.is_device_pointer {
            self.device_pointers.write().insert(key, allocation.bytes);
        }
        self.allocations.insert(key, allocation)
    }

    fn release(&self, key: (Api, Word)) -> Option<Allocation> {
        let Entry::Occupied(mut entry) = self.allocations.entry(key) else { return None };
        if entry.get().references > 1 {
            entry.get_mut().references -= 1;
            return None;
        }
        let ended = entry.remove();
        if ended.is_device_pointer {
            self.device_pointers.write().remove(&key);
        }
        Some(ended)
    }

    fn add(&self, counter: usize, bytes: i64) -> Event<'static> {
        let value = self.in_use[counter].fetch_add(bytes, Ordering::Relaxed).wrapping_add(bytes);
        Event::Counter { name: COUNTERS[counter], value }
    }
}
