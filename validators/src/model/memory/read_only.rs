//! Read-only buffers that a kernel changes, where its code can't be read: `access-flags`.
//!
//! The buffer is copied before the launch and compared after it, with the queue drained both times. That is slow, so
//! only some launches of each kernel are compared.

use crate::model::object::Memory;
use crate::model::{Command, Cx, Fault, Group, KernelName, Obj, Object};
use offtrace_api::Status;
use offtrace_core::{Rule, message};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Only the start of a larger buffer is compared.
const MAX_BYTES: u64 = 16 << 20;
/// These first launches of a kernel are compared, and then those whose numbers are powers of two.
const FIRST_LAUNCHES: u64 = 8;
/// Stands in for the zeros of a buffer that nothing wrote, so that a write of zeros shows. A kernel that reads the
/// buffer all the same finds small indices, or floats next to zero.
const MARK: [u8; 16] = [3, 0, 0, 0, 1, 0, 0, 0, 5, 0, 0, 0, 2, 0, 0, 0];
const MAX_MARKED: usize = 4096;

/// How one API reaches the contents of a buffer that no command is using. The model holds no lock meanwhile.
pub trait ContentAccess: Sync {
    /// The first `size` bytes of `buffer`, which belongs to the context of `queue`.
    fn read(&self, cx: &Cx, queue: &Object, buffer: &Object, size: usize) -> Result<Vec<u8>, Status>;

    /// Repeats `pattern`, whose length is a power of two, through the first `size` bytes of `buffer`.
    fn fill(
        &self,
        cx: &Cx,
        queue: &Object,
        buffer: &Object,
        size: usize,
        pattern: &[u8],
    ) -> Result<(), Status>;
}

/// What the model keeps about one API's comparisons.
#[derive(Default)]
pub(in crate::model) struct ReadOnly {
    /// How many launches of each kernel had a buffer to compare.
    launches: Mutex<FxHashMap<KernelName, u64>>,
    has_failed: AtomicBool,
}

/// The read-only buffers of one launch, as they were before it.
pub(in crate::model) struct Copies {
    /// The number of the command before the launch.
    latest: u64,
    buffers: Vec<Copied>,
}

struct Copied {
    argument: usize,
    buffer: Obj,
    bytes: Vec<u8>,
    /// How many of the bytes are [`MARK`]'s in place of zeros.
    marked: usize,
}

fn memory_of(buffer: &Obj) -> Option<&Memory> {
    Memory::locate(buffer, 0).0.memory.as_deref()
}

fn is_unwritten(buffer: &Obj) -> bool {
    memory_of(buffer)
        .is_some_and(|memory| memory.written.lock().as_ref().is_some_and(|runs| runs.run_count() == 0))
}

impl Command<'_> {
    /// The command is a kernel that may not write `buffer`, its argument `index`, and whose code may.
    pub fn must_not_write(&mut self, cx: &Cx, index: usize, buffer: &Obj) {
        if cx.checks(Group::Memory) && cx.checks(Group::Params) && !cx.is_beneath() {
            self.read_only.push((index, buffer.clone()));
        }
    }

    /// Whether only the kernel's use of `buffer` as this one argument could change the buffer.
    fn has_to_itself(&self, buffer: &Obj) -> bool {
        let whole = Memory::locate(buffer, 0).0;
        let uses = self.accesses.iter().filter_map(|access| access.span.located().0);
        let is_unmapped = memory_of(buffer).is_some_and(|memory| memory.mapped.load(Ordering::Relaxed) == 0);
        let is_apart = memory_of(buffer).is_some_and(|memory| memory.host.is_none())
            || self.accesses.iter().filter(|access| access.span.on_host().is_some()).count() == 1
                && !self.writes_host_memory;
        uses.filter(|used| Arc::ptr_eq(used, whole)).count() == 1
            && is_unmapped
            && is_apart
            && !whole.exposed.load(Ordering::Relaxed)
    }
}

impl Cx<'_> {
    /// Copies the read-only buffers of `command`, which is about to be forwarded, if its turn has come.
    #[cold]
    pub(in crate::model) fn copy_read_only(&self, command: &Command) -> Option<Copies> {
        let (state, access) = (&self.model.read_only, self.model.conventions.content_access?);
        let (queue, kernel) = (command.queue?, command.name?);
        let launch = *state.launches.lock().entry(kernel).and_modify(|count| *count += 1).or_insert(1);
        // A buffer that nothing wrote is compared once in any case, or the kernel's write would pass for a read.
        let is_due = |buffer: &Obj| {
            let is_new =
                memory_of(buffer).is_some_and(|memory| !memory.was_compared.swap(true, Ordering::Relaxed));
            launch <= FIRST_LAUNCHES || launch.is_power_of_two() || (is_new && is_unwritten(buffer))
        };
        let due = Vec::from_iter(
            command.read_only.iter().filter(|(_, own)| command.has_to_itself(own) && is_due(own)),
        );
        if due.is_empty()
            || state.has_failed.load(Ordering::Relaxed)
            || self.has_outcome()
            || self.has_open_gates()
        {
            return None;
        }
        let latest = self.latest_if_alone(queue).filter(|_| self.drain(queue))?;
        let copy = |(argument, buffer): &(usize, Obj)| {
            let mut bytes =
                access.read(self, queue, buffer, buffer.size().unwrap_or(0).min(MAX_BYTES) as usize)?;
            let length = bytes.len().min(MAX_MARKED);
            let pattern = &MARK[..MARK.len().min(1 << length.max(1).ilog2())];
            let head = &mut bytes[..length - length % pattern.len()];
            let marked =
                if is_unwritten(buffer) && head.iter().all(|&byte| byte == 0) { head.len() } else { 0 };
            if marked > 0 {
                access.fill(self, queue, buffer, marked, pattern)?;
                head.chunks_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(pattern));
            }
            Ok(Copied { argument: *argument, buffer: buffer.clone(), bytes, marked })
        };
        Some(Copies { latest, buffers: self.unless_failed(due.into_iter().map(copy).collect())? })
    }

    /// Compares the buffers with `copies`, now that the kernel of `command` has been submitted.
    #[cold]
    pub(in crate::model) fn compare_read_only(&self, command: &Command, copies: Copies) {
        let (Some(access), Some(queue)) = (self.model.conventions.content_access, command.queue) else {
            return;
        };
        if !self.drain(queue) {
            return;
        }
        for Copied { argument, buffer, bytes, marked } in copies.buffers {
            let Some(now) = self.unless_failed(access.read(self, queue, &buffer, bytes.len())) else {
                return;
            };
            // Another thread's command may have written the buffer meanwhile.
            if self.latest_if_alone(queue) != Some(copies.latest + 1) {
                return;
            }
            let differs = |at: &usize| now.get(*at) != bytes.get(*at);
            let Some((first, last)) = (0..bytes.len()).find(differs).zip((0..bytes.len()).rfind(differs))
            else {
                // A shorter mark could be the kernel's own result.
                if marked >= MARK.len() {
                    self.unless_failed(access.fill(self, queue, &buffer, marked, &[0]));
                }
                continue;
            };
            self.assume_written(Some(Memory::locate(&buffer, 0).0));
            let kernel = offtrace_core::site::demangle(command.name.as_deref().unwrap_or_default());
            let message = format!(
                "kernel `{kernel}` changed {buffer}, its argument {argument}, which is read-only: within bytes {first}..{}",
                last + 1
            );
            let fault = Fault::error(Rule::AccessFlags, message)
                .help("make the buffer with the flag for reading and writing");
            self.report(fault.related("made", buffer.origin));
        }
    }

    fn unless_failed<T>(&self, result: Result<T, Status>) -> Option<T> {
        let tell = |status: &Status| {
            self.model.read_only.has_failed.store(true, Ordering::Relaxed);
            let (function, status) = (self.call.function().name(), status.name(self.model.api));
            message::say(format!(
                "cannot reach a read-only buffer during {function} ({status}): writes to such buffers may go unreported"
            ));
        };
        result.inspect_err(tell).ok()
    }
}
