//! The checked launches that lists hold, and the reading of their records.

use super::request::Request;
use crate::model::{CheckedLaunch, Cx};
use offtrace_api::{Handle, Status};
use offtrace_api_level_zero::own::{OwnKernel, Slot};
use offtrace_api_level_zero::query::Place;
use offtrace_kernels::table::{Filled, OUTPUT_WORDS};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long one of the program's calls waits for records that should be on their way.
const PATIENCE: Duration = Duration::from_secs(1);
/// The most launches that lists may hold.
const MAX_FLIGHTS: usize = 4096;
/// The words that a slot has beyond its first table.
const SPARE_WORDS: usize = 256;
/// A launch first collects those that have ended, after this many others.
const COLLECT_EVERY: usize = 16;
/// The most scratch memory that launches hold together, unless there is only one.
const MAX_HELD_BYTES: u64 = 1 << 30;
/// How many slots are kept for later launches, and the most scratch memory that such a slot has.
const MAX_SPARE: usize = 32;
const MAX_SPARE_BYTES: usize = 1 << 20;

/// A checked launch in a list.
pub struct Flight {
    pub request: Request,
    pub launch: Arc<CheckedLaunch>,
    pub slot: Slot,
    pub _kernel: OwnKernel,
    pub list: Handle,
    /// The program's event, which the kernel signals just before its records return.
    pub signal: Handle,
    /// Whether the list keeps the launch for its next run.
    pub is_regular: bool,
    /// Whether the launch has been submitted, and its records have not been read since.
    pub is_due: bool,
}

impl Flight {
    /// Gives the launch the bounds that its addresses have now, as its list is about to run.
    fn renew(&mut self, cx: &Cx) {
        let mut launch = self.request.describe(cx);
        let mut table = launch.table(cx, 0, 0, self.request.copy.most_bytes);
        if !fits(&table, &self.slot) {
            launch = self.request.describe(cx);
            launch.most_listed = 0;
            table = launch.table(cx, 0, 0, self.slot.scratch_bytes as u64);
        }
        let loaded = self.slot.load(&table.words);
        loaded.err().into_iter().for_each(|status| launch.count_as_unread(status));
        (self.launch, self.is_due) = (launch.into(), loaded.is_ok());
    }
}

fn fits(table: &Filled, slot: &Slot) -> bool {
    table.words.len() <= slot.words && table.scratch_bytes <= slot.scratch_bytes as u64
}

/// The launches, oldest first, and the slots that are spare. The lock is held across our own calls on slots, which wait
/// for no longer than [`PATIENCE`] together.
#[derive(Default)]
pub struct Flights(Mutex<Held>);

#[derive(Default)]
struct Held {
    flights: Vec<Flight>,
    spare: Vec<(Place, Slot)>,
    /// Whether our last wait for room ran out. Until there is room again, we then ask and don't wait.
    is_stuck: bool,
}

impl Held {
    fn has_room(&self, scratch_bytes: u64) -> bool {
        let held: u64 = self.flights.iter().map(|flight| flight.slot.scratch_bytes as u64).sum();
        self.flights.len() < MAX_FLIGHTS && (held == 0 || held + scratch_bytes <= MAX_HELD_BYTES)
    }
}

impl Flights {
    pub fn add(&self, flight: Flight) {
        self.0.lock().flights.push(flight);
    }

    /// Reports the records that have returned, and waits a little for those of the launches that `is_awaited` picks.
    pub fn collect(&self, mut is_awaited: impl FnMut(&Flight) -> bool) {
        let (end, mut outputs, mut busy_lists) = (Instant::now() + PATIENCE, Vec::new(), Vec::new());
        let mut guard = self.0.lock();
        let Held { flights, spare, .. } = &mut *guard;
        for flight in flights.iter_mut().filter(|flight| flight.is_due) {
            let patience = match is_awaited(flight) {
                true => end.saturating_duration_since(Instant::now()),
                // Our barriers make a list's checked launches end in order.
                false if busy_lists.contains(&flight.list) => continue,
                false => Duration::ZERO,
            };
            let output = flight.slot.output(OUTPUT_WORDS, patience);
            flight.is_due = output == Ok(None);
            busy_lists.extend(flight.is_due.then_some(flight.list));
            outputs.extend(output.transpose().map(|words| (flight.launch.clone(), words)));
        }
        for Flight { request, slot, .. } in
            flights.extract_if(.., |flight| !flight.is_due && !flight.is_regular)
        {
            if slot.scratch_bytes <= MAX_SPARE_BYTES {
                spare.push((request.copy.place, slot));
            }
        }
        spare.drain(..spare.len().saturating_sub(MAX_SPARE));
        drop(guard);
        for (launch, output) in outputs {
            output.map_or_else(|status| launch.count_as_unread(status), |words| launch.report(&words));
        }
    }

    /// Keeps the launches and their memory bounded, before one with `scratch_bytes` is added.
    pub fn make_room(&self, scratch_bytes: u64) -> Result<(), &'static str> {
        let held = self.0.lock();
        let (count, is_full, is_stuck) = (held.flights.len(), !held.has_room(scratch_bytes), held.is_stuck);
        drop(held);
        if is_full || count % COLLECT_EVERY == COLLECT_EVERY - 1 {
            self.collect(|_| is_full && !is_stuck);
        }
        let held = &mut *self.0.lock();
        held.is_stuck = !held.has_room(scratch_bytes);
        if held.is_stuck { Err("too many checked launches were pending") } else { Ok(()) }
    }

    /// A slot for `table`, with room for the allocations that a regular list may find more at its later runs.
    pub fn slot(&self, place: Place, table: &Filled) -> Result<Slot, Status> {
        let suits = |(own, slot): &mut (Place, Slot)| *own == place && fits(table, slot);
        let spare = self.0.lock().spare.extract_if(.., suits).next();
        let words = (table.words.len() + SPARE_WORDS).next_power_of_two();
        spare.map_or_else(|| Slot::new(place, words, table.scratch_bytes as usize), |(_, slot)| Ok(slot))
    }

    /// The call is about to run `lists`. A launch that is still running keeps its table, and adds to its records.
    pub fn run_again(&self, cx: &Cx, lists: &[Handle]) {
        self.collect(|_| false);
        let flights = &mut self.0.lock().flights;
        let idle = flights.iter_mut().filter(|flight| !flight.is_due && lists.contains(&flight.list));
        idle.for_each(|flight| flight.renew(cx));
    }

    /// The lists of the launches that `is_meant` picks are about to lose their commands.
    pub fn end(&self, is_meant: impl Fn(&Flight) -> bool) {
        self.0
            .lock()
            .flights
            .iter_mut()
            .filter(|flight| is_meant(flight))
            .for_each(|it| it.is_regular = false);
        self.collect(is_meant);
    }

    /// `context` is about to be destroyed, and nothing of ours may outlast it.
    pub fn end_context(&self, context: Handle) {
        let is_inside = |flight: &Flight| flight.request.copy.place.0 == context;
        self.end(is_inside);
        let held = &mut *self.0.lock();
        held.flights.retain(|flight| !is_inside(flight));
        held.spare.retain(|(place, _)| place.0 != context);
    }
}
