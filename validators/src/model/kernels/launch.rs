//! One launch of a checked copy: the bounds that go into its table, and the objects that its records speak of.

use crate::model::object::Memory;
use crate::model::{Cx, KernelName, Model, Obj, Pointer};
use offtrace_core::finding::Origin;
use offtrace_kernels::Checked;
use offtrace_kernels::proof::Facts;
use offtrace_kernels::table::{self, Allocation, Argument, Filled};
use std::sync::Arc;

/// The most scratch memory for one launch. What doesn't fit is left out of the check of races.
const MAX_SCRATCH: u64 = 1 << 30;

/// A launch of a checked copy. Add each argument in turn, then ask for the [table](CheckedLaunch::table).
pub struct CheckedLaunch {
    pub(super) model: &'static Model,
    pub(super) symbol: KernelName,
    pub(super) checked: Arc<Checked>,
    /// The call that has launched the kernel, or has recorded its launch.
    pub origin: Origin,
    /// The name that the copy's lines give to a source that is no file, and that source's text.
    pub source: Option<(&'static str, Arc<str>)>,
    /// The work-items in each dimension.
    pub global: [u64; 3],
    /// A group's work-items in each dimension, unless the driver chooses them.
    pub local: Option<[u64; 3]>,
    /// Whether the device can follow a pointer to the host's ordinary memory, or to memory that the model doesn't know.
    pub reaches_unknown: bool,
    /// Whether the table is to list an allocation, for the pointers that the kernel loads.
    pub lists: fn(&Cx, &Obj) -> bool,
    /// How many allocations the table has room for.
    pub most_listed: usize,
    arguments: Vec<Argument>,
    /// Each argument's memory, and how far before that memory the argument's bounds start.
    pub(super) memories: Vec<Option<(Obj, u64)>>,
    pub(super) allocations: Vec<Obj>,
    /// The addresses that the copy's shadowed fields hold.
    fields: Vec<u64>,
}

impl Cx<'_> {
    /// Starts to describe this call's launch of `checked`, the copy of the kernel `symbol`.
    pub fn checked_launch(&self, symbol: KernelName, checked: Arc<Checked>) -> CheckedLaunch {
        CheckedLaunch {
            model: self.model,
            symbol,
            checked,
            origin: self.origin(),
            source: None,
            global: [1; 3],
            local: None,
            reaches_unknown: true,
            lists: |_, _| true,
            most_listed: usize::MAX,
            arguments: Vec::new(),
            memories: Vec::new(),
            allocations: Vec::new(),
            fields: Vec::new(),
        }
    }
}

impl CheckedLaunch {
    /// Adds an argument that has no object: a value, local memory or a null pointer.
    pub fn add(&mut self, argument: Argument) {
        self.arguments.push(argument);
        self.memories.push(None);
    }

    /// Adds an argument that is passed by value, and may hold pointers.
    pub fn add_value(&mut self, bytes: &[u8]) {
        let own =
            self.checked.shadowed_fields.iter().filter(|&&(index, _)| index as usize == self.arguments.len());
        let addresses = own.filter_map(|&(_, at)| bytes.get(at as usize..)?.first_chunk());
        self.fields.extend(addresses.map(|&address| u64::from_ne_bytes(address)));
        self.add(Argument::Unknown);
    }

    /// Adds an argument that points `offset` bytes into `object`, a live buffer or allocation.
    pub fn add_memory(&mut self, object: &Obj, offset: u64) {
        let (whole, start) = Memory::locate(object, 0);
        let memory = (Arc::as_ptr(whole).addr() as u64, start);
        self.arguments.push(Argument::Global { offset, size: object.asked_size(), memory });
        self.memories.push(Some((object.clone(), 0)));
    }

    /// Adds an argument that the kernel declares as a pointer to global memory. Set `reaches_unknown` first.
    pub fn add_pointer(&mut self, cx: &Cx, address: u64) {
        // A pointer may stand at the end of an allocation, for a kernel that goes backwards.
        let ended = match cx.innermost(address.wrapping_sub(1)) {
            Pointer::Live(before, offset) if offset + 1 == before.asked_size() => Some(before),
            _ => None,
        };
        let own = cx.innermost(address);
        // An address just past a block means that block's end, and not the pool's allocation around the block.
        let is_gap = |own: &Obj| !own.is_block() && ended.as_ref().is_some_and(|before| before.is_block());
        let own = if matches!(&own, Pointer::Live(own, _) if is_gap(own)) { Pointer::Unknown } else { own };
        match (own, ended) {
            (Pointer::Live(own, 0), Some(before)) => {
                let (offset, memory) = (before.asked_size(), (Arc::as_ptr(&before).addr() as u64, 0));
                self.arguments.push(Argument::Global { offset, size: offset + own.asked_size(), memory });
                self.memories.push(Some((own, offset)));
            }
            (Pointer::Live(own, offset), _) => self.add_memory(&own, offset),
            (_, Some(before)) => self.add_memory(&before, before.asked_size()),
            (Pointer::Freed(own, _), None)
                if own.is_block() || !self.reaches_unknown || cx.is_still_freed(&own, address) =>
            {
                self.arguments.push(Argument::Freed);
                self.memories.push(Some((own, 0)));
            }
            _ if address == 0 || !self.reaches_unknown => self.add(Argument::Unreachable),
            _ => self.add(Argument::Unknown),
        }
    }

    /// The number that a scalar argument's `bytes` are, for [`CheckedLaunch::is_proven`].
    pub fn bits(bytes: &[u8]) -> u64 {
        bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// Whether none of the copy's checks can fail, so that the original may run in its place. `values` are the bits of
    /// each scalar and each pointer, and `offset` is the first global id.
    pub fn is_proven(&self, values: impl Iterator<Item = u64>, offset: [u64; 3]) -> bool {
        let Some(proof) = &self.checked.proof else { return false };
        let address = |(value, memory): (u64, &Option<(Obj, u64)>)| match memory {
            Some((buffer, _)) if !buffer.is_allocation() => {
                let (whole, start) = Memory::locate(buffer, 0);
                start.wrapping_add(whole.memory.as_ref().and_then(|memory| memory.host).unwrap_or(0))
            }
            _ => value,
        };
        let values = &Vec::from_iter(values.zip(&self.memories).map(address));
        proof.holds(&Facts {
            arguments: &self.arguments,
            values,
            offset,
            global: self.global,
            local: self.local,
        })
    }

    /// The launch's table. `most_group_items` bounds a group's size where the driver chooses it, and `most_bytes` is
    /// the device's limit for one allocation.
    pub fn table(
        &mut self,
        cx: &Cx,
        dynamic_local_bytes: u64,
        most_group_items: u64,
        most_bytes: u64,
    ) -> Filled {
        let mut allocations = Vec::new();
        if self.checked.follows_pointers {
            let describe = |own: Obj| {
                let (start, mut size, is_freed) = (own.handle.0 as u64, own.asked_size(), own.is_dead());
                // The host's allocator may have given a freed allocation's other addresses to the program.
                if is_freed && self.reaches_unknown {
                    size = size.min(cx.end_of_quarantine(start)? - start);
                }
                let needs_shadow =
                    !is_freed && self.fields.iter().any(|address| address.wrapping_sub(start) < size);
                Some((Allocation { start, size, is_freed, needs_shadow }, own))
            };
            let listed = cx.model.allocations().into_iter().filter(|own| (self.lists)(cx, own));
            (allocations, self.allocations) = listed.filter_map(describe).take(self.most_listed).unzip();
        }
        let groups = self.local.unwrap_or([1; 3]).into_iter().zip(self.global);
        let launch = table::Launch {
            arguments: &self.arguments,
            allocations: &allocations,
            // A buffer's addresses are not known.
            is_complete: !self.reaches_unknown
                && self.memories.iter().flatten().all(|(own, _)| own.is_allocation()),
            groups: groups
                .fold(1u64, |count, (local, global)| count.saturating_mul(global.div_ceil(local.max(1)))),
            group_items: self.local.map_or(most_group_items, |local| local.iter().product()),
            dynamic_local_bytes,
            scratch_limit: MAX_SCRATCH.min(most_bytes),
        };
        let filled = table::fill(&self.checked, &launch);
        if filled.is_cut_short && self.local.is_some() {
            cx.count_kernel(
                &self.symbol,
                Err("its launch is too large for all of it to be checked for races"),
            );
        }
        filled
    }
}
