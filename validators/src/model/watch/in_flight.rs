//! The bytes that the host must leave alone until it has waited for a copy, a kernel or a map.

use super::{Cause, Changes, Claim, WatchSupport};
use crate::model::object::HostView;
use crate::model::{Access, Command, Cx, Mode, Obj, Point, Pointer, Region, Span};
use offtrace_core::query::host::PAGE;
use offtrace_core::thread_id;
use offtrace_core::watch::{Extent, Forbidden};
use std::ops::Range;
use std::sync::atomic::Ordering;

/// How much of an allocation is compared before and after a kernel, from the kernel's pointer on.
const MAX_COMPARED: u64 = 4 << 20;
/// A claim that ends this near to its allocation's end leaves the host nothing else there.
const SLACK: u64 = 64;
/// Another process may be reading an allocation of this size through the kernel, as MPI does.
const MIN_SHARED_BYTES: u64 = 8 << 10;

/// A copy of some of an object's memory, from before a kernel ran.
pub(super) struct Before {
    object: Obj,
    start: u64,
    bytes: Vec<u8>,
}

impl Before {
    /// Whether `command` is a kernel whose changes tell which bytes it uses.
    pub fn is_needed(command: &Command) -> bool {
        command.accesses.iter().any(is_compared)
    }
}

/// Whether the host can reach the bytes of `access`, and must leave them alone while its command is in flight.
pub(super) fn is_watchable(access: &Access) -> bool {
    let Some(object) = access.span.located().0 else { return true };
    let Some(memory) = object.memory.as_ref().filter(|_| !object.is_exposed()) else { return false };
    // A driver may copy to and from the host's memory behind a buffer at any time. Only a kernel's use is told.
    let is_told = object.is_allocation() || !access.is_certain && memory.mapped.load(Ordering::Relaxed) == 0;
    is_told && (memory.host.is_some() || memory.view == HostView::Managed)
}

fn is_compared(access: &Access) -> bool {
    let is_allocation = access.span.object.as_ref().is_some_and(|object| object.is_allocation());
    let is_unsure = access.mode == Mode::Unknown || is_allocation && access.mode != Mode::Read;
    !access.is_certain && is_unsure && is_watchable(access)
}

/// The whole object of `access`, and its bytes as host addresses.
fn on_host(access: &Access) -> (Option<&Obj>, Region) {
    let (object, region) = access.span.located();
    (object, region.shifted(object.and_then(|object| object.window()).map_or(0, |window| window.start)))
}

fn forbidden_by(mode: Mode) -> Forbidden {
    if matches!(mode, Mode::Write | Mode::ReadWrite) { Forbidden::Everything } else { Forbidden::Writes }
}

impl Cx<'_> {
    pub(super) fn copy_before(&self, support: &dyn WatchSupport, command: &Command) -> Vec<Before> {
        let mut all: Vec<Before> = Vec::new();
        for (object, region) in command.accesses.iter().filter(|access| is_compared(access)).map(on_host) {
            let Some((object, window)) = object.and_then(|object| Some((object, object.window()?))) else {
                continue;
            };
            let (start, end) = (region.start(), window.end.min(region.start() + MAX_COMPARED));
            if !all.iter().any(|old| (old.start..old.start + old.bytes.len() as u64).contains(&start)) {
                let bytes = support.read(self, object, start..end);
                all.extend(bytes.map(|bytes| Before { object: object.clone(), start, bytes }));
            }
        }
        all
    }

    pub(super) fn compare(
        &self,
        support: &dyn WatchSupport,
        before: Vec<Before>,
    ) -> Vec<(Obj, Vec<Changes>)> {
        let compare = |Before { object, start, bytes }: Before| {
            let after = support.read(self, &object, start..start + bytes.len() as u64)?;
            Some((object, Changes::between(start, &bytes, &after)))
        };
        before.into_iter().filter(|before| !before.object.is_dead()).filter_map(compare).collect()
    }

    /// Watches the memory of `command`, which has run, and the bytes that it has `changed`.
    pub(super) fn watch_command(
        &self,
        command: &Command,
        point: &Point,
        changed: Vec<(Obj, Vec<Changes>)>,
        is_fragile: bool,
    ) {
        let Some(queue) = command.queue else { return };
        let submitted = self.submitted_as(queue, command.what, command.name);
        let in_flight =
            |verb, is_certain| Cause::InFlight { stamp: point.stamp, command: submitted, verb, is_certain };
        for access in command.accesses.iter().filter(|access| is_watchable(access)) {
            let (object, region) = on_host(access);
            let whole = object.and_then(|object| object.window()).unwrap_or(region.start()..region.end());
            let forbidden = forbidden_by(access.mode);
            let is_borrowed = object.is_some_and(|object| object.host_view() == HostView::Borrowed);
            let cause = match forbidden {
                Forbidden::Everything if is_borrowed => Cause::Borrowed { kernel: submitted },
                _ => in_flight(access.verb(), access.is_certain),
            };
            let runs = if access.is_certain {
                // Of a pitched region, the first and the last row.
                let last_row =
                    region.runs().next().map(|row| region.end() - (row.end - row.start)..region.end());
                [region.runs().next(), last_row.filter(|_| !region.is_linear())]
            } else if object.is_some_and(|object| object.is_allocation()) {
                [Some(region.start()..whole.end.min(region.start().saturating_add(access.sure_bytes))), None]
            } else {
                [Some(region.start()..region.end()), None]
            };
            for bytes in runs.into_iter().flatten().filter(|bytes| !bytes.is_empty()) {
                let claim = self.claim(cause.clone(), object, bytes, whole.clone(), forbidden);
                self.watch_after(point, claim, None, is_fragile);
            }
        }
        for (object, runs) in changed {
            for (changes, whole) in runs.into_iter().zip(object.window().into_iter().cycle()) {
                let (cause, bytes) = (in_flight("writes", false), changes.extent());
                let claim = self.claim(cause, Some(&object), bytes, whole, Forbidden::Everything);
                self.watch_after(point, claim, Some(changes), is_fragile);
            }
        }
    }

    /// The command at `point` maps `span` at `address`. Call this after [`Cx::map`].
    pub fn watch_map(&self, queue: Option<&Obj>, span: &Span, address: u64, point: &Point) {
        let (Some(whole), region) = span.located() else { return };
        // The host may be using the same bytes through another mapping.
        let is_only = whole.memory.as_ref().is_some_and(|memory| memory.mapped.load(Ordering::Relaxed) == 1);
        let (Some(support), Some(queue)) = (self.watch_support(), queue) else { return };
        if !is_only || whole.is_exposed() || !self.model.progress().is_in_flight(point.stamp) {
            return;
        }
        let origin = self.origin();
        if !self.model.can_watch() {
            return;
        } else if !self.model.shared.watches.lock().budget.admits(origin.site) {
            return self.model.count(Extent::TooCostly);
        } else if !self.drain(queue) {
            return self.model.count(Extent::HeldBack);
        }
        let command = self.submitted_as(queue, "map", None);
        let cause = Cause::InFlight { stamp: point.stamp, command, verb: "maps", is_certain: true };
        let bytes = address..address.saturating_add(region.bytes());
        let claim = self.claim(cause, Some(whole), bytes.clone(), bytes.clone(), Forbidden::Everything);
        self.model.watch(claim, bytes, None, !support.is_on_cpu(queue));
        self.model.settle_watches(true);
    }

    pub(super) fn claim(
        &self,
        cause: Cause,
        object: Option<&Obj>,
        bytes: Range<u64>,
        whole: Range<u64>,
        forbidden: Forbidden,
    ) -> Claim {
        Claim {
            model: self.model,
            cause,
            object: object.cloned(),
            bytes,
            whole,
            forbidden,
            thread: thread_id(),
        }
    }

    /// Watches `claim`, in place of the earlier commands' watches that it makes needless.
    fn watch_after(&self, point: &Point, claim: Claim, changes: Option<Changes>, is_fragile: bool) {
        let mut is_needless = false;
        self.model.shared.watches.lock().end(|old| {
            let Cause::InFlight { stamp, .. } = old.claim.cause else { return false };
            let covers = |outer: &Claim, inner: &Claim| {
                outer.forbidden >= inner.forbidden
                    && (outer.bytes.start <= inner.bytes.start && inner.bytes.end <= outer.bytes.end)
            };
            if !std::ptr::eq(old.claim.model, self.model) || !point.follows(stamp) {
                return false;
            }
            is_needless |= stamp == point.stamp && old.changes.is_none() && covers(&old.claim, &claim);
            !is_needless && covers(&claim, &old.claim) && (changes.is_none() || changes == old.changes)
        });
        if !is_needless {
            let is_pinned =
                claim.object.as_ref().is_some_and(|object| object.host_view() == HostView::Pinned);
            let room = self.room_around(&claim);
            self.model.watch(claim, room, changes, is_fragile && !is_pinned);
        }
    }

    /// The addresses around a claim whose whole pages can be protected. A page must hold nothing that a system
    /// call may be given unseen, as a lock or a file's buffer in the program's heap would be.
    pub(super) fn room_around(&self, claim: &Claim) -> Range<u64> {
        let Range { mut start, mut end } = claim.bytes;
        let Some(object) = &claim.object else { return start..end };
        let (Some(window), Some(with_guard)) = (object.window(), object.window_with_guard()) else {
            return start..end;
        };
        if start.abs_diff(window.start) <= SLACK {
            start = start.min(window.start);
        }
        if end.abs_diff(window.end) <= SLACK {
            end = end.max(with_guard.end);
        }
        // A driver cuts pinned and managed allocations from pages that hold nothing else.
        let may_widen = |to: u64| match (object.host_view(), self.pointer(to)) {
            (HostView::Pinned, Pointer::Live(other, _)) => other.size() < Some(MIN_SHARED_BYTES),
            (view, _) => matches!(view, HostView::Pinned | HostView::Managed),
        };
        let (floor, ceiling) = (start / PAGE * PAGE, end.next_multiple_of(PAGE));
        (if may_widen(floor) { floor } else { start })..(if may_widen(ceiling - 1) { ceiling } else { end })
    }
}
