//! Submitting a command, and the other calls that change what the graph of commands knows.

use super::Points;
use super::current::Current;
use super::queues::Awaited;
use super::races::Noted;
use crate::model::lease::Lease;
use crate::model::object::Memory;
use crate::model::object::OrderPart;
use crate::model::{Command, Cx, Fault, Free, Group, Obj, Object, Point, Submitted, Wait};
use std::ops::Range;
use std::sync::atomic::Ordering;

impl Cx<'_> {
    /// Forwards a call that submits `command`, and returns the command's end; `None` if the call failed.
    ///
    /// Checks for races, for mapped and unwritten memory and for changed host memory. A call that blocks
    /// also gets the checks of [`Cx::wait`].
    #[inline(always)]
    pub fn submit(&self, mut command: Command) -> Option<Point> {
        self.submit_in_place(&mut command)
    }

    /// [`Cx::submit`], which leaves `command` spent. A command is too large to move cheaply.
    pub fn submit_in_place(&self, command: &mut Command) -> Option<Point> {
        self.settle(self.check_before_held_frees(command).and_then(|()| self.check_host_sides(command)));
        let held = self.take_held_frees(command);
        if !command.is_mapping && !self.is_beneath() {
            let fault = command.accesses.iter().find_map(|access| self.clash_with_mapping(access));
            // A command that waits for a user event is left alone, since the host can unmap before it sets
            // the event.
            fault.into_iter().filter(|_| !self.is_held_back(command)).for_each(|fault| self.report(fault));
        }
        command.queue.into_iter().for_each(|queue| self.attend_to(queue, command));
        self.check_declared_blocks(command);
        command.frees.iter().for_each(|allocation| self.close_guard(allocation));
        let mut faults = Vec::new();
        let begun = if self.checks(Group::Memory) { self.before_command(command) } else { None };
        let copies = if command.read_only.is_empty() { None } else { self.copy_read_only(command) };
        let point = match command.queue.filter(|_| self.follows_order()) {
            Some(queue) if command.blocking => self.submit_and_block(queue, command, &mut faults),
            Some(queue) if !command.unreachable.is_empty() && !self.succeeds() => {
                let launch = self.submitted(queue, command);
                self.model.order.lock().strays.note(command, &launch, None);
                None
            }
            Some(queue) => self.forward_inline().is_success().then(|| self.add(queue, command, &mut faults)),
            None => self.succeeds().then(|| self.skip(command)),
        };
        if let Some(copies) = copies.filter(|_| point.is_some()) {
            self.compare_read_only(command, copies);
        }
        if let Some(begun) = begun {
            self.after_command(begun, command, point.as_ref());
        }
        let point = point?;
        self.report_surest(faults);
        if self.checks(Group::Memory) {
            self.follow_written(command);
        }
        command.frees.iter().for_each(|allocation| self.destroy(allocation));
        self.count_command(command);
        if !held.is_empty() {
            self.hold_frees(held, command, &point);
        }
        Some(point)
    }

    /// Reports the surest of one command's races.
    #[inline]
    pub(super) fn report_surest(&self, mut faults: Vec<Fault>) {
        if let Some(surest) = (0..faults.len()).rev().max_by_key(|&at| faults[at].severity) {
            self.report(Fault { origin: None, ..faults.swap_remove(surest) });
        }
    }

    /// Whether `command` may have to wait for a user event.
    pub(super) fn is_held_back(&self, command: &Command) -> bool {
        let mut order = self.model.order.lock();
        let before = command.queue.map(|queue| order.ends(queue)).unwrap_or_default();
        order.gates.is_blind() || before.iter().chain(&command.waits).any(|point| order.graph.is_gated(point))
    }

    /// Other threads go on while this call blocks, so its command joins the graph before the call is
    /// forwarded.
    fn submit_and_block(&self, queue: &Object, command: &Command, faults: &mut Vec<Fault>) -> Option<Point> {
        let point = self.add(queue, command, faults);
        let points = Points::from_elem(point.clone(), 1);
        if self.block(Awaited { points, has_unknown: false }, Wait::Point(&point)).is_success() {
            return Some(point);
        }
        let narrowed = self.narrow(command);
        self.model.order.lock().races.retract(point.stamp, narrowed.as_ref().unwrap_or(&command.accesses));
        None
    }

    /// A command on an unknown queue may carry order from any command to any other.
    fn skip(&self, command: &Command) -> Point {
        self.narrow(command);
        if self.follows_order() && (command.has_wait_list || command.blocking) {
            self.assume_idle();
        }
        Point::default()
    }

    #[inline]
    fn submitted(&self, queue: &Object, command: &Command) -> Submitted {
        self.submitted_as(queue, command.what, command.name)
    }

    pub(super) fn add(&self, queue: &Object, command: &Command, faults: &mut Vec<Fault>) -> Point {
        let submitted = self.submitted(queue, command);
        let is_checked = self.checks(Group::Order) && !self.is_beneath();
        let narrowed = self.narrow(command);
        let accesses = narrowed.as_ref().unwrap_or(&command.accesses);
        let mut freed = Vec::new();
        command.frees.iter().for_each(|allocation| freed.extend(self.with_blocks(allocation)));
        let (mut guard, lease) =
            self.model.order.lock_for_command(self.call.stripe(), queue, command, accesses);
        let order = &mut *guard;
        if command.waits_for_unknown {
            order.graph.quieten_all();
        }
        let point = order.enqueue(queue, command, submitted);
        if !command.waits.is_empty() {
            order.gates.note_waiter(&command.waits, &submitted);
            if is_checked && self.model.conventions.needs_flush {
                order.note_unflushed(point.stamp, &submitted, &command.waits);
            }
        }
        if !command.unreachable.is_empty() {
            order.strays.note(command, &submitted, Some(point.stamp));
        }
        if command.runs_host_code {
            order.gates.add_callback(self.call.id(), command.waits.clone());
        }
        order.transfers.note_writes(&order.graph, command, &point);
        if command.runs_host_code {
            order.transfers.place_function(self.call.id(), point.stamp);
        }
        if is_checked && !order.gates.is_blind() {
            let remedy = self.model.conventions.remedy;
            let current = Current { remedy, point: &point, command: &submitted, queue: queue.handle };
            for access in accesses {
                let Noted { fault, clears_object } = order.races.access(&order.graph, &current, access);
                faults.extend(fault);
                if let Some(whole) = access.span.located().0 {
                    whole.leased.set(if clears_object { lease } else { Lease::NONE });
                }
            }
            for allocation in &freed {
                faults.extend(order.races.free(&order.graph, Some(&current), allocation));
            }
            if !command.blocking && !queue.is_exposed() {
                order.transfers.watch(&order.graph, command, &submitted, &point);
                if self.checks(Group::Memory) {
                    order.transfers.watch_lent_blocks(&order.graph, command, &submitted, &point);
                }
            }
        }
        // The program's own code can tell the host how far the queue has come: in this command, or wherever
        // the queue is exposed.
        if queue.is_exposed() || command.runs_host_code {
            order.graph.quieten(&point);
        }
        drop(guard);
        if self.checks(Group::Memory) {
            command.accesses.iter().for_each(|access| self.suspect(access, &submitted, &point));
        }
        point
    }

    /// `event` stands for `point` from now on. Commands that already wait for the event keep waiting for
    /// its earlier point.
    pub fn record(&self, event: &Object, point: Point) {
        if event.is_exposed() {
            self.model.order.lock().graph.quieten(&point);
        }
        if let OrderPart::Event(recorded) = &event.order_part {
            *recorded.lock() = point;
        }
    }

    /// The commands of `queue` that no other command of it follows.
    pub fn last_of(&self, queue: &Object) -> Vec<Point> {
        self.model.order.lock().ends(queue).into_vec()
    }

    /// `allocation` exists only once the command at `point` has run.
    pub fn allocated_at(&self, allocation: &Object, point: &Point) {
        let order = &mut *self.model.order.lock();
        if let Some((_, command)) = order.graph.commands(point.stamp).next_back() {
            order.races.born(allocation.name, point.stamp, *command);
        }
    }

    /// Code that we can't see shares this queue, event or memory, and may wait for the queue or event, or
    /// write the memory.
    pub fn expose(&self, object: &Obj) {
        let whole = Memory::locate(object, 0).0;
        whole.exposed.store(true, Ordering::Relaxed);
        self.end_watches(whole);
        whole.memory.as_deref().map(Memory::forget_unwritten);
        let mut order = self.model.order.lock();
        let ends = match object.order_part {
            OrderPart::Queue(_) => order.ends(object),
            _ => object.point().into_iter().collect(),
        };
        ends.iter().for_each(|end| order.graph.quieten(end));
        order.races.forget(whole.name);
    }

    /// Something that we can't see may have ordered every command so far before all later commands.
    pub fn assume_idle(&self) {
        self.model.order.lock().graph.quieten_all();
    }

    /// The call frees `allocation` at once. Reports a pending command that uses the allocation, unless the
    /// free waits.
    pub(in crate::model) fn check_unused(&self, allocation: &Obj, free: Free) {
        let parts = self.with_blocks(allocation);
        let mut guard = self.model.order.lock();
        let order = &mut *guard;
        if free == Free::Waits {
            // The program may count on the free to wait for the commands that use the memory, and so for
            // their predecessors.
            parts
                .iter()
                .flat_map(|part| order.races.users(part.name))
                .for_each(|user| order.graph.quieten(user));
            return;
        }
        let fault = parts.iter().find_map(|part| order.races.free(&order.graph, None, part));
        drop(guard);
        fault.into_iter().for_each(|fault| self.report(fault));
    }

    /// `memory`, and the blocks that a pool has cut from it.
    fn with_blocks(&self, memory: &Obj) -> Vec<Obj> {
        let mut all =
            if memory.is_allocation() { self.model.blocks_within(&memory.addresses()) } else { Vec::new() };
        all.insert(0, memory.clone());
        all
    }

    /// The driver maps or unmaps `addresses` with the latest command, and so may change the bytes there.
    pub(in crate::model) fn remap(&self, addresses: Range<u64>) {
        let order = &mut *self.model.order.lock();
        let latest = order.graph.latest();
        order.transfers.cancel(&addresses);
        order.transfers.add_write(&order.graph, latest, addresses);
    }
}
