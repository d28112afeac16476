//! What runs as an operator, or a node of a backward pass, begins and ends.

use super::objects::{Given, Record};
use super::registration::{Callbacks, Hooks};
use super::release::RecordAddress;
use super::schema::{Mismatch, Schema};
use crate::listener::Listener;
use offtrace_core::clock::monotonic_ns;
use offtrace_core::framework::Notice;
use offtrace_core::framework::operators::{self, Operand, Scope, Stack};
use offtrace_core::site::{Borrowed, Caller};
use offtrace_core::{Event, Site};
use std::sync::atomic::Ordering::Relaxed;

pub const CALLBACKS: Callbacks = Callbacks { begin_operator, begin_node, end_operator };

/// The scope around a node, in which the node's gradients are also added up.
const AROUND_NODE: &[u8] = b"autograd::engine::evaluate_function: ";

/// # Safety
/// PyTorch must have given `address` to the calling callback.
#[inline(always)]
unsafe fn with_record(address: RecordAddress, work: impl FnOnce(&'static Hooks, Record)) {
    Listener::hook("hook for PyTorch", |listener| {
        if let Some(hooks) = Hooks::of(listener) {
            // SAFETY: the caller's promise; no `work` keeps the record.
            work(hooks, unsafe { Record::new(address, &hooks.release) });
        }
    });
}

unsafe extern "C" fn begin_operator(context: *mut usize, address: RecordAddress) -> *mut usize {
    // SAFETY: this is PyTorch's start callback, and `context` is the place of its result.
    unsafe {
        with_record(address, |hooks, record| {
            hooks.begin_operator(record).unwrap_or_else(|Mismatch| hooks.give_up())
        });
        context.write(0);
    }
    context
}

unsafe extern "C" fn begin_node(context: *mut usize, address: RecordAddress) -> *mut usize {
    // SAFETY: as in `begin_operator`.
    unsafe {
        with_record(address, |hooks, record| {
            _ = operators::with_stack(|stack| hooks.begin_node(stack, record))
        });
        context.write(0);
    }
    context
}

unsafe extern "C" fn end_operator(address: RecordAddress, _: usize) {
    // SAFETY: this is PyTorch's end callback.
    unsafe {
        with_record(address, |hooks, record| {
            hooks.note_results(record);
            hooks.end(record);
        });
    }
}

impl Hooks {
    /// # Safety
    /// `record` must be that of a start callback.
    #[inline]
    unsafe fn begin_operator(&self, record: Record) -> Result<(), Mismatch> {
        let schema = record.schema().map(|address| Schema::of(record, address)).transpose()?.flatten();
        let sequence = record.sequence();
        // A view gives a device no work, but its backward node does.
        let is_idle = schema.map_or_else(|| record.is_async(), |schema| schema.is_describing);
        if is_idle && sequence.is_none() {
            return Ok(());
        }
        // Other operators leave the script's frames to be read when a call needs them.
        let borrowed = sequence.and_then(|_| Borrowed::current());
        let script = sequence.and_then(|_| borrowed.or_else(Site::of_own_script));
        if let Some((sequence, site)) = sequence.zip(script) {
            // SAFETY: the function only reads a thread-local.
            self.graphs.note_forward(unsafe { (self.release.thread)() }, sequence, site);
        }
        let begin = |stack: &mut Stack| {
            let mut none = Vec::new();
            let begun =
                if is_idle { None } else { stack.begin(record.address, schema.map(|it| &it.operator)) };
            let operands = begun.map_or(&mut none, |(scope, operands)| {
                self.time(scope);
                scope.script_before = script.filter(|_| borrowed.is_none()).map(Borrowed::begin);
                operands
            });
            // SAFETY: the caller's promise.
            schema.map_or(Ok(()), |schema| unsafe { self.take_arguments(record, schema, script, operands) })
        };
        operators::with_stack(begin).unwrap_or(Ok(()))
    }

    /// Adds the operator's tensors to `operands`.
    ///
    /// # Safety
    /// `record` must be that of a start callback.
    #[inline]
    unsafe fn take_arguments(
        &self,
        record: Record,
        schema: &'static Schema,
        script: Option<&'static Site>,
        operands: &mut Vec<Operand>,
    ) -> Result<(), Mismatch> {
        if !self.listener.validates || schema.is_describing && script.is_none() {
            return Ok(());
        }
        let (layout, process, first) = (self.release.layout, self.listener.process, operands.len());
        let (mut verdict, mut is_on_host) = (Ok(()), true);
        // SAFETY: the caller's promise.
        for (index, value) in unsafe { record.inputs() }.enumerate() {
            value.for_each_tensor(layout, |given| {
                match self.confirm(given) {
                    Some(true) => {}
                    Some(false) => return verdict = Err(Mismatch),
                    None => return is_on_host = false,
                }
                if let Some((sequence, site)) = record.sequence().zip(script)
                    && let Some([made, depth]) = given.node(layout)
                    && self.graphs.is_deepest(depth)
                {
                    process.notify(Notice::GraphDeepened { site, depth, age: sequence.saturating_sub(made) });
                }
                let tensor = if schema.is_describing { None } else { given.describe(layout) };
                is_on_host &= tensor.as_ref().is_some_and(|tensor| tensor.is_on_host);
                let is_written = index < 64 && schema.written >> index & 1 != 0;
                operands.extend(tensor.map(|tensor| Operand {
                    tensor,
                    is_written,
                    is_whole: schema.uses_whole,
                }));
            });
        }
        if schema.computes && is_on_host {
            for operand in &operands[first..] {
                Caller::with_framework(|caller| {
                    process.notify(Notice::UsedOnHost(&schema.operator, operand, caller))
                });
            }
        }
        verdict
    }

    /// Whether tensors have the release's layout; `None` until one has come that can tell.
    #[inline]
    fn confirm(&self, given: Given) -> Option<bool> {
        if self.is_confirmed.load(Relaxed) {
            return Some(true);
        }
        given.has_layout_of(&self.release).inspect(|&is_right| self.is_confirmed.store(is_right, Relaxed))
    }

    #[inline]
    fn note_results(&self, record: Record) {
        let (layout, mut has_results) = (self.release.layout, false);
        for value in record.outputs().filter(|_| self.listener.validates) {
            has_results = true;
            value.for_each_tensor(layout, |given| match self.confirm(given) {
                Some(true) => {
                    let tensor = given.describe(layout);
                    tensor.iter().for_each(|tensor| self.listener.process.notify(Notice::Returned(tensor)));
                }
                Some(false) => self.give_up(),
                None => {}
            });
        }
        if has_results {
            self.count_results();
        }
    }

    /// The node's calls, and those that add up its gradients afterwards, stand at the node's forward line.
    fn begin_node(&self, stack: &mut Stack, record: Record) {
        let line = self.graphs.line_of(record.forward_thread(), record.sequence());
        if let Some((around, line)) = stack.innermost().filter(|it| it.invocation.is_none()).zip(line) {
            around.script_before = around.script_before.or(Some(Borrowed::begin(line)));
        }
    }

    #[inline]
    fn time(&self, scope: &mut Scope) {
        if self.listener.traces {
            scope.start_ns = monotonic_ns();
        }
    }

    /// Only a scope that had to do with a device is drawn, which leaves out most.
    #[inline]
    fn end(&self, record: Record) {
        let Some(scope) = operators::with_stack(|stack| stack.end(record.address)).flatten() else { return };
        scope.script_before.into_iter().for_each(Borrowed::restore);
        if !scope.is_active {
            return;
        }
        let mut category = operators::CATEGORY;
        let own;
        let name = match scope.invocation {
            Some(invocation) => invocation.operator.name,
            None => {
                let name = record.name().to_bytes();
                let node =
                    name.strip_prefix(AROUND_NODE).inspect(|_| category = operators::BACKWARD_CATEGORY);
                own = String::from_utf8_lossy(node.unwrap_or(name));
                &own
            }
        };
        let (start_ns, end_ns) = (scope.start_ns, monotonic_ns());
        self.listener.process.emit(Event::Range { category, name, start_ns, end_ns });
    }
}
