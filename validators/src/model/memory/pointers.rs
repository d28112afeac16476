//! Allocations that the program knows by address rather than by handle.

use crate::model::lifetime::dead_fault;
use crate::model::{Checked, Cx, Fault, Model, New, Obj, Region, Span};
use offtrace_api::Status;
use offtrace_core::query::host;
use offtrace_core::{Rule, Severity};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// How many freed allocations are remembered.
const MAX_FREED: usize = 1024;

/// What an address points into.
#[derive(Clone, Debug)]
pub enum Pointer {
    /// An allocation, at this offset.
    Live(Obj, u64),
    /// An allocation that was freed, at this offset. The host's allocator may have reused the address by
    /// now.
    Freed(Obj, u64),
    /// No allocation that the model knows.
    Unknown,
}

/// What a pointer argument may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Only an allocation of the API.
    Allocation,
    /// An allocation of the API, or the host's ordinary memory.
    AllocationOrHost,
}

/// What a free does about the commands that use the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Free {
    /// The free doesn't wait, so a pending command that uses the memory is a `freed-while-in-use`.
    Immediate,
    /// The free waits for those commands, or the API allows it to.
    Waits,
}

/// Live and lately freed allocations, which never overlap, by their first address.
#[derive(Default)]
pub(in crate::model) struct Addresses {
    all: BTreeMap<u64, Obj>,
    freed: VecDeque<Obj>,
    /// Whether any allocation may have bytes that nothing wrote.
    has_unwritten: bool,
}

impl Addresses {
    /// Every allocation counts as written from now on.
    pub(super) fn forget_unwritten(&mut self) {
        if std::mem::take(&mut self.has_unwritten) {
            self.all
                .values()
                .filter_map(|own| own.memory.as_ref())
                .for_each(|memory| memory.forget_unwritten());
        }
    }

    fn remove(&mut self, allocation: &Obj) {
        let start = allocation.addresses().start;
        if self.all.get(&start).is_some_and(|known| Arc::ptr_eq(known, allocation)) {
            self.all.remove(&start);
        }
    }

    fn remove_overlapping(&mut self, range: std::ops::Range<u64>) -> Vec<Obj> {
        let before = self.all.range(..range.end).rev().map(|(_, allocation)| allocation);
        let found: Vec<Obj> = before.take_while(|old| old.addresses().end > range.start).cloned().collect();
        found.iter().for_each(|old| self.remove(old));
        found
    }
}

impl Model {
    /// Whether the API has made any allocation.
    pub(in crate::model) fn has_allocations(&self) -> bool {
        self.pools.has_blocks() || !self.addresses.read().all.is_empty()
    }

    /// See [`Cx::pointer`].
    pub(in crate::model) fn pointer(&self, address: u64) -> Pointer {
        match self.addresses.read().all.range(..=address).next_back() {
            Some((_, found)) if !found.addresses().contains(&address) => Pointer::Unknown,
            Some((start, found)) if found.is_dead() => Pointer::Freed(found.clone(), address - start),
            Some((start, found)) => Pointer::Live(found.clone(), address - start),
            None => Pointer::Unknown,
        }
    }

    /// The allocations, live or lately freed, lowest first.
    pub(in crate::model) fn allocations(&self) -> Vec<Obj> {
        self.addresses.read().all.values().cloned().collect()
    }

    /// Every live object and allocation.
    pub(in crate::model) fn live(&self) -> Vec<Obj> {
        let mut all = self.objects.all();
        all.extend(self.allocations());
        all.retain(|object| !object.is_dead());
        all
    }
}

impl Cx<'_> {
    /// Notes a [`New::allocation`] that the driver has made. It replaces any earlier allocation at those
    /// addresses.
    pub fn allocate(&self, new: New) -> Obj {
        let allocation = new.build(self.origin(), self.is_beneath());
        let range = allocation.addresses();
        self.forget_addresses(range.start, range.end - range.start);
        let mut addresses = self.model.addresses.write();
        addresses.all.insert(range.start, allocation.clone());
        addresses.has_unwritten = true;
        drop(addresses);
        self.model.count_birth(&allocation);
        self.fill_new_guard(&allocation);
        self.watch_allocation(&allocation);
        allocation
    }

    /// From now on, these addresses belong to memory that the model doesn't follow.
    pub fn forget_addresses(&self, address: u64, size: u64) {
        let stale = self.model.addresses.write().remove_overlapping(address..address.saturating_add(size));
        stale.iter().for_each(|old| self.destroy(old));
    }

    /// What `address` points into. Reports nothing.
    #[inline]
    pub fn pointer(&self, address: u64) -> Pointer {
        self.model.pointer(address)
    }

    /// Code that the model can't follow now uses the allocation at `address`, if there is one.
    pub fn expose_at(&self, address: u64) {
        if let Pointer::Live(allocation, _) = self.pointer(address) {
            self.expose(&allocation);
        }
    }

    /// Where the bytes end that we keep from the program's allocator, if `address` is among them.
    pub(in crate::model) fn end_of_quarantine(&self, address: u64) -> Option<u64> {
        self.model.shared.quarantine.end_of_kept(address as usize)
    }

    /// The live allocation whose guard bytes `address` points into.
    pub fn guarded_by(&self, address: u64) -> Option<Obj> {
        let addresses = self.model.addresses.read();
        let (start, found) = addresses.all.range(..=address).next_back()?;
        let guard = found.guard().filter(|_| !found.is_dead())?;
        (guard.offset..guard.enlarged_size()).contains(&((address - start) as usize)).then(|| found.clone())
    }

    /// Something that the model can't follow may write `allocation`, or with `None` any allocation.
    pub fn assume_written(&self, allocation: Option<&Obj>) {
        match allocation {
            Some(allocation) => allocation.memory.iter().for_each(|memory| memory.forget_unwritten()),
            None => self.model.addresses.write().forget_unwritten(),
        }
    }

    /// The bytes of `region`, counted from `address`. Freed memory is a `use-after-release`, and a region
    /// that doesn't fit is `out-of-bounds`; both are refused with `status`. An unknown address gives
    /// `None`, or a [`Span::host`] if `expect` allows host memory.
    pub fn span_at(
        &self,
        address: u64,
        region: Region,
        expect: Expect,
        status: Status,
    ) -> Checked<Option<Span>> {
        let on_host =
            (expect == Expect::AllocationOrHost && address != 0).then(|| Span::host(address, region));
        match self.pointer(address) {
            Pointer::Live(allocation, offset) => self.span(Some(&allocation), region.shifted(offset), status),
            Pointer::Freed(..) if region.is_empty() => Ok(None),
            Pointer::Freed(allocation, _) if on_host.is_none() || !host::is_readable(address) => {
                Err(self.refuse(dead_fault(&allocation, Rule::UseAfterRelease), status))
            }
            // Drivers for CPUs allocate from the heap, so `malloc` may have given the address to the
            // program by now.
            Pointer::Freed(allocation, 0) if !host::is_heap_block(address) => {
                let mut fault = dead_fault(&allocation, Rule::UseAfterRelease);
                fault.severity = Severity::Warning;
                self.report(fault);
                Ok(None)
            }
            Pointer::Freed(..) | Pointer::Unknown => Ok(on_host),
        }
    }

    /// The allocation that a call is to free at `address`; `None` if unknown. Refuses, with `status`,
    /// a `double-release` and an address inside an allocation.
    pub fn to_free(&self, address: u64, status: Status) -> Checked<Option<Obj>> {
        match self.pointer(address) {
            Pointer::Live(allocation, 0) => Ok(Some(allocation)),
            Pointer::Live(allocation, offset) => {
                let message = format!("frees an address {offset} bytes into {allocation}");
                let fault = Fault::error(Rule::InvalidArgument, message)
                    .help("pass the address that the allocation returned")
                    .related("made", allocation.origin);
                Err(self.refuse(fault, status))
            }
            Pointer::Freed(allocation, 0) => {
                Err(self.refuse(dead_fault(&allocation, Rule::DoubleRelease), status))
            }
            Pointer::Freed(..) | Pointer::Unknown => Ok(None),
        }
    }

    /// Forwards a call that frees `address`, checked as by [`Cx::to_free`], and returns the freed
    /// allocation. For a free that is a command, see [`crate::model::Command::frees`].
    pub fn free(&self, address: u64, free: Free, status: Status) -> Checked<Option<Obj>> {
        let Some(allocation) = self.to_free(address, status)? else { return Ok(None) };
        self.check_unmapped(&allocation);
        self.check_unused(&allocation, free);
        self.destroy(&allocation);
        if self.succeeds() {
            return Ok(Some(allocation));
        }
        self.model.addresses.write().remove(&allocation);
        Ok(None)
    }

    /// Keeps a dead allocation's addresses for a while, so that later uses of them are recognised.
    pub(in crate::model) fn bury_memory(&self, object: &Obj) {
        if !object.is_allocation() {
            return;
        }
        self.model.drop_blocks_of(object);
        let mut addresses = self.model.addresses.write();
        if object.lingers.load(std::sync::atomic::Ordering::Relaxed) {
            return addresses.remove(object);
        }
        addresses.freed.push_back(object.clone());
        if addresses.freed.len() > MAX_FREED
            && let Some(oldest) = addresses.freed.pop_front()
        {
            addresses.remove(&oldest);
        }
    }
}
