//! The stream, the kernels and the allocations of a thread's latest launches. A loop finds its objects here with no lock, and
//! only borrows them, so that it never counts their references.

use super::signature::Signature;
use crate::cuda::driver;
use crate::cuda::streams::{self, STREAMS};
use crate::model::{Checked, Cx, Obj, Pointer, Run};
use crate::streams::DefaultStream;
use offtrace_api::Handle;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

/// With more allocations than this, all are forgotten before the next launch.
const MAX_ALLOCATIONS: usize = 256;

/// An object is only taken from here while it lives, and so is what a search of the model would find.
#[derive(Default)]
pub struct Recent {
    pub stream: RecentStream,
    pub kernels: RecentKernels,
    pub allocations: RecentAllocations,
    /// Room for what the launch in progress does with the `allocations`.
    pub runs: Vec<(Slot, Run)>,
}

#[derive(Default)]
pub struct RecentStream(Option<Obj>);

impl RecentStream {
    /// [`crate::streams::Streams::resolve`].
    #[inline(always)]
    pub fn resolve(&mut self, cx: &Cx, handle: Handle) -> Checked<Option<&Obj>> {
        let is_current =
            |context: &Obj| !context.is_dead() && driver(cx).current_context() == Ok(context.handle);
        let is_meant = |stream: &Obj| match streams::default_meant(cx, handle) {
            None => stream.handle == handle && !stream.is_dead(),
            Some(DefaultStream::Legacy) => {
                stream.is(STREAMS.legacy_stream) && stream.context.as_ref().is_some_and(is_current)
            }
            // Threads may share a stripe.
            Some(DefaultStream::PerThread) => false,
        };
        if !self.0.as_ref().is_some_and(is_meant) {
            self.search(cx, handle)?;
        }
        Ok(self.0.as_ref())
    }

    #[inline(never)]
    fn search(&mut self, cx: &Cx, handle: Handle) -> Checked {
        STREAMS.resolve(cx, handle).map(|stream| self.0 = stream)
    }
}

/// A kernel that was launched.
#[derive(Clone)]
pub struct RecentKernel {
    pub handle: Handle,
    /// How often the known kernels had changed before this one was looked up.
    pub generation: u64,
    pub module: Option<Obj>,
    pub signature: &'static Signature,
}

/// Kernels, each at the place that its handle's hash gives. The table is made at the first launch.
#[derive(Default)]
pub struct RecentKernels(Option<Box<[Option<RecentKernel>; 512]>>);

impl RecentKernels {
    /// The place for the kernel `handle`, which may hold another kernel.
    #[inline(always)]
    pub fn place(&mut self, handle: Handle) -> &mut Option<RecentKernel> {
        let all = self.0.get_or_insert_with(|| Box::new([const { None }; _]));
        &mut all[FxBuildHasher.hash_one(handle) as usize % all.len()]
    }
}

/// Which of the [`RecentAllocations`] a pointer leads to. It holds until they are [tidied](RecentAllocations::tidy).
#[derive(Clone, Copy, Default)]
pub struct Slot(usize);

#[derive(Default)]
pub struct RecentAllocations {
    objects: Vec<Obj>,
    /// The addresses of the `objects` that had not died when they were last met, lowest first. None overlap.
    sorted: Vec<(Range<u64>, Slot)>,
}

impl RecentAllocations {
    /// The live allocation that has `address`, and the offset there, if it is a recent one.
    #[inline(always)]
    pub fn find(&self, address: u64) -> Option<(Slot, u64)> {
        let (addresses, slot) = self.sorted.get(self.sorted.partition_point(|(it, _)| it.end <= address))?;
        let offset = address.checked_sub(addresses.start)?;
        (!self.get(*slot).is_dead()).then_some((*slot, offset))
    }

    /// Adds the allocation of `pointer`, which the model has found. Gives back a pointer into no live allocation.
    #[inline(never)]
    pub fn learn(&mut self, pointer: Pointer) -> Result<(Slot, u64), Pointer> {
        let (allocation, offset) = match pointer {
            Pointer::Live(allocation, offset) => (allocation, offset),
            other => return Err(other),
        };
        let (new, slot) = (allocation.addresses(), Slot(self.objects.len()));
        let first = self.sorted.partition_point(|(old, _)| old.end <= new.start);
        let end = self.sorted.partition_point(|(old, _)| old.start < new.end);
        self.sorted.splice(first..end, [(new, slot)]);
        self.objects.push(allocation);
        Ok((slot, offset))
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> &Obj {
        &self.objects[slot.0]
    }

    /// Keeps the number of allocations bounded.
    #[inline]
    pub fn tidy(&mut self) {
        if self.objects.len() > MAX_ALLOCATIONS {
            *self = RecentAllocations::default();
        }
    }
}
