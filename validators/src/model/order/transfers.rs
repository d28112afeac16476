//! The host memory that pending copies use: `host-buffer-changed`.
//!
//! A copy's source is hashed when the copy is submitted, and again when the host first learns that the copy
//! has finished. A copy's target can be compared only while a user event holds the copy back. For both, the
//! allocator's header tells whether the block was freed.

mod host_functions;

pub use host_functions::HostRun;

use super::digest::{Allowance, Digest};
use super::graph::Graph;
use crate::model::point::Stamp;
use crate::model::{Access, Command, Fault, Mode, Point, Region, Span, Submitted};
use offtrace_core::Rule;
use offtrace_core::query::host::{HeapBlock, Unreadable};
use std::ops::Range;

/// How many copies are watched at a time. Further copies are not watched until some finish.
const MAX_WATCHED: usize = 64;
/// Past this many pending writers, the writers of one lane are merged into one.
const MAX_WRITERS: usize = 64;

struct Watched {
    point: Point,
    command: Submitted,
    /// The host addresses that the copy uses.
    region: Region,
    is_source: bool,
    /// Whether the memory is an allocation of the API, which kernels can reach.
    is_allocation: bool,
    /// The hash of the memory; `None` once a device may have written there.
    digest: Option<Digest>,
    block: Option<HeapBlock>,
    /// The host function that may yet write the memory.
    behind: Option<host_functions::Behind>,
}

/// A pending command that may write host memory.
struct Writer {
    stamp: Stamp,
    addresses: Range<u64>,
    /// Whether the writer is a kernel, which can reach only the API's allocations.
    is_kernel: bool,
}

impl Writer {
    fn reaches(&self, region: &Region, is_allocation: bool) -> bool {
        (is_allocation || !self.is_kernel) && meets(&self.addresses, region)
    }
}

fn meets(addresses: &Range<u64>, region: &Region) -> bool {
    addresses.start < region.end() && region.start() < addresses.end
}

#[derive(Default)]
pub(super) struct Transfers {
    watched: Vec<Watched>,
    writers: Vec<Writer>,
    allowance: Allowance,
    functions: host_functions::HostFunctions,
}

impl Transfers {
    /// Whether any copy's host memory is watched.
    #[inline]
    pub fn is_watching(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Notes the host memory that `command`, which ends at `point`, may write.
    pub fn note_writes(&mut self, graph: &Graph, command: &Command, point: &Point) {
        let (stamp, is_unbounded) = (point.stamp, command.runs_host_code || command.writes_host_memory);
        if is_unbounded || command.has_hidden_pointers {
            self.note_hidden_writes(graph, stamp, !is_unbounded);
        }
        self.note_accesses(graph, &command.accesses, stamp);
    }

    /// The command `stamp` may write any of the host's memory; if it `is_kernel`, only the API's allocations.
    pub fn note_hidden_writes(&mut self, graph: &Graph, stamp: Stamp, is_kernel: bool) {
        self.add_writer(graph, Writer { stamp, addresses: 0..u64::MAX, is_kernel });
    }

    /// Notes the host memory that the command `stamp` may write with these accesses.
    #[inline]
    pub fn note_accesses(&mut self, graph: &Graph, accesses: &[Access], stamp: Stamp) {
        for access in accesses.iter().filter(|access| access.mode != Mode::Read) {
            // A kernel can reach all of an object that it is given.
            let object = access.span.object.as_ref().filter(|_| !access.is_certain);
            let whole = object.and_then(Span::all_on_host);
            if let Some(region) = whole.or_else(|| access.span.on_host()) {
                self.add_write(graph, stamp, region.start()..region.end());
            }
        }
    }

    /// The command `stamp` may write `addresses`.
    pub fn add_write(&mut self, graph: &Graph, stamp: Stamp, addresses: Range<u64>) {
        self.add_writer(graph, Writer { stamp, addresses, is_kernel: false });
    }

    fn add_writer(&mut self, graph: &Graph, mut new: Writer) {
        for watched in self.watched.iter_mut().filter(|old| new.reaches(&old.region, old.is_allocation)) {
            (watched.digest, watched.behind) = (None, None);
        }
        let is_full = self.writers.len() >= MAX_WRITERS;
        self.writers.retain(|old| {
            let merges = old.stamp.is_in_lane_of(new.stamp)
                && old.is_kernel == new.is_kernel
                && (is_full || old.addresses == new.addresses);
            if merges {
                new.addresses =
                    new.addresses.start.min(old.addresses.start)..new.addresses.end.max(old.addresses.end);
            }
            !merges && graph.is_pending(old.stamp)
        });
        self.writers.push(new);
    }

    /// Starts to watch the host memory that `command` copies from or to.
    pub fn watch(&mut self, graph: &Graph, command: &Command, submitted: &Submitted, point: &Point) {
        for access in command.accesses.iter().filter(|access| access.is_certain && !command.is_mapping) {
            let object = access.span.object.as_ref();
            // The driver may change the host memory behind a buffer at any time.
            if object.is_some_and(|object| !object.is_allocation()) {
                continue;
            }
            let Some(region) = access.span.on_host() else { continue };
            self.watched.retain(|old| graph.is_live(old.point.stamp));
            if self.watched.len() == MAX_WATCHED {
                return;
            }
            let (is_source, is_allocation) = (access.mode == Mode::Read, object.is_some());
            let writes = |writer: &&Writer| {
                writer.stamp != point.stamp
                    && graph.is_pending(writer.stamp)
                    && writer.reaches(&region, is_allocation)
            };
            let writers = || self.writers.iter().filter(writes).map(|writer| writer.stamp);
            let is_written = writers().next().is_some();
            let behind = (is_source && is_written).then(|| self.behind(point, writers())).flatten();
            let is_still = (is_source || graph.is_gated(point))
                && (!is_written || behind.as_ref().is_some_and(|behind| behind.is_asleep()));
            let digest = is_still.then(|| Digest::of(&region, &mut self.allowance)).flatten();
            let block = (!is_allocation)
                .then(|| HeapBlock::of(region.start(), region.end() - region.start()))
                .flatten();
            if digest.is_some() || block.is_some() || behind.is_some() {
                let (point, command) = (point.clone(), *submitted);
                self.watched.push(Watched {
                    point,
                    command,
                    region,
                    is_source,
                    is_allocation,
                    digest,
                    block,
                    behind,
                });
            }
        }
    }

    /// Starts to watch for a free of the heap blocks behind the buffers that the kernel `command` is given.
    pub fn watch_lent_blocks(
        &mut self,
        graph: &Graph,
        command: &Command,
        submitted: &Submitted,
        point: &Point,
    ) {
        for access in command.accesses.iter().filter(|access| !access.is_certain) {
            let buffer = access.span.located().0.filter(|object| !object.is_allocation());
            let Some(region) = buffer.and_then(Span::all_on_host) else { continue };
            let is_replaced = |old: &Watched| {
                old.region == region && old.digest.is_none() && point.follows(old.point.stamp)
            };
            self.watched.retain(|old| graph.is_live(old.point.stamp) && !is_replaced(old));
            if self.watched.len() < MAX_WATCHED
                && let block @ Some(_) = HeapBlock::of(region.start(), region.bytes())
            {
                let (point, command, is_source) = (point.clone(), *submitted, access.mode == Mode::Read);
                self.watched.push(Watched {
                    point,
                    command,
                    region,
                    is_source,
                    is_allocation: false,
                    digest: None,
                    block,
                    behind: None,
                });
            }
        }
    }

    /// Stops watching `addresses`, which the driver itself is about to unmap or free.
    pub fn cancel(&mut self, addresses: &Range<u64>) {
        self.watched.retain(|watched| !meets(addresses, &watched.region));
    }

    /// Checks the copies that `points` cover, just before the host learns that they have finished.
    pub fn check_finished(&mut self, graph: &Graph, points: &[Point], faults: &mut Vec<Fault>) {
        self.watched.retain(|watched| {
            let (stamp, is_live) = (watched.point.stamp, graph.is_live(watched.point.stamp));
            let is_covered = is_live && points.iter().any(|point| point.follows(stamp));
            faults.extend(is_covered.then(|| watched.check(watched.is_source)).flatten());
            is_live && !is_covered
        });
    }

    /// Looks for freed targets before the host blocks, and so perhaps before a copy has damaged the heap.
    pub fn check_targets(&mut self, graph: &Graph, faults: &mut Vec<Fault>) {
        self.check_sleepers();
        self.watched.retain_mut(|watched| {
            let is_due = !watched.is_source && graph.is_live(watched.point.stamp);
            let fault = is_due.then(|| watched.check(false)).flatten();
            fault.map(|fault| faults.push(fault)).is_none()
        });
    }

    /// Checks the copies that `gate` holds back, just before that user event is set.
    pub fn check_held(&mut self, graph: &Graph, gate: Stamp, faults: &mut Vec<Fault>) {
        self.watched.retain_mut(|watched| {
            if !watched.point.follows(gate) || !graph.is_live(watched.point.stamp) {
                return true;
            }
            let fault = watched.check(true);
            watched.digest.take_if(|_| !watched.is_source);
            fault.map(|fault| faults.push(fault)).is_none()
        });
    }
}

impl Watched {
    fn check(&self, compares: bool) -> Option<Fault> {
        let freed = self.block.filter(HeapBlock::is_freed);
        let happened = match (freed, self.digest.filter(|_| compares && self.behind.is_none())) {
            (Some(block), _) => {
                block.quarantine();
                "freed"
            }
            (None, Some(before)) => match before.still_fits(&self.region) {
                Ok(false) => "changed",
                Err(Unreadable::Unmapped) => "freed",
                _ => return None,
            },
            (None, None) => return None,
        };
        Some(self.fault(happened))
    }

    fn fault(&self, happened: &str) -> Fault {
        let (verb, what) = (if self.is_source { "reads" } else { "writes" }, self.command.what);
        let message = format!(
            "{verb} {} bytes of host memory at {:#x}, which the program {happened} before it knew that {} had finished",
            self.region.bytes(),
            self.region.start(),
            self.command
        );
        let or_block = if self.command.name.is_some() { "" } else { ", or make it blocking" };
        let help = format!("wait for the {what} before changing or freeing its memory{or_block}");
        Fault::error(Rule::HostBufferChanged, message).help(help).at(self.command.origin)
    }
}
