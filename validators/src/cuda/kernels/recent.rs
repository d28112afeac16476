//! The stream and the allocations of a thread's latest launches. A loop finds its objects here with no lock, and
//! hands its references on from launch to launch, so that it never counts them.

use crate::cuda::streams::{self, STREAMS};
use crate::cuda::{driver, memory};
use crate::model::{Checked, Command, Cx, Obj, Pointer};
use crate::streams::DefaultStream;
use offtrace_api::Handle;
use std::ops::Range;

/// The most allocations that are kept.
const MAX_ALLOCATIONS: usize = 16;

/// An object is only taken from here while it lives, and so is what a search of the model would find.
#[derive(Default)]
pub struct Recent {
    pub stream: RecentStream,
    pub allocations: RecentAllocations,
}

#[derive(Default)]
pub struct RecentStream(Option<Obj>);

impl RecentStream {
    /// [`crate::streams::Streams::resolve`].
    #[inline]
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

/// Allocations with their addresses, the most recent ones mostly last.
#[derive(Default)]
pub struct RecentAllocations(Vec<(Range<u64>, Obj)>);

impl RecentAllocations {
    /// [`memory::locate`]. An allocation that is found here leaves, until it is [given back](Self::take_back).
    #[inline(always)]
    pub fn locate(&mut self, cx: &Cx, address: u64) -> Pointer {
        let index = self.0.iter().rposition(|(addresses, _)| addresses.contains(&address));
        match index.map(|index| self.0.swap_remove(index)) {
            Some((addresses, allocation)) if !allocation.is_dead() => {
                Pointer::Live(allocation, address - addresses.start)
            }
            _ => memory::locate(cx, address),
        }
    }

    /// Takes the allocations out of `command`, which has been submitted.
    #[inline]
    pub fn take_back(&mut self, command: &mut Command) {
        let objects = command.accesses.iter_mut().filter_map(|access| access.span.object.take());
        for allocation in objects.filter(|object| !object.is_block()) {
            if self.0.len() == MAX_ALLOCATIONS {
                self.0.drain(..MAX_ALLOCATIONS / 2);
            }
            self.0.push((allocation.addresses(), allocation));
        }
    }
}
