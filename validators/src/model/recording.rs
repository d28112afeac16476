//! Graphs and command buffers: commands that are recorded once and replayed by each launch.
//!
//! To the order of commands a launch is one command, with the accesses of all that was recorded. A launch
//! of a recording that has the address of freed memory is a `stale-graph-pointer`.

use super::{Access, Checked, Command, Cx, Fault, KernelName, Mode, Obj, Point};
use offtrace_api::{Handle, Status};
use offtrace_core::finding::Origin;
use offtrace_core::framework::operators::{self, Operator};
use offtrace_core::{Rule, Severity};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// How one API's recordings are kept and replayed.
pub struct RecordingRules {
    /// Whether a launch replays this access, and so has it checked for races.
    pub replays: fn(&Access) -> bool,
    /// Whether a read of memory that an earlier recorded command writes is left out. The model would
    /// take such a read to come before the write, since a launch is one command.
    pub skips_reads_of_own_writes: bool,
    /// How many accesses a launch may replay.
    pub max_accesses: usize,
    /// What happens to a recording that has more.
    pub overflow: Overflow,
    /// What it means for a launch that this recorded memory has since been freed.
    pub judge_freed: fn(&Cx, &Obj) -> Freed,
}

impl RecordingRules {
    /// Every access is replayed, and a recording keeps its memory alive.
    pub const PLAIN: RecordingRules = RecordingRules {
        replays: |_| true,
        skips_reads_of_own_writes: false,
        max_accesses: usize::MAX,
        overflow: Overflow::ReplayNone,
        judge_freed: |_, _| Freed::Ignored,
    };
}

/// What happens to a recording with more than [`RecordingRules::max_accesses`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Its launches replay no access.
    ReplayNone,
    /// The memory of each further access is exposed: see [`Cx::expose`].
    ExposeRest,
}

/// What it means for a launch that recorded memory has been freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freed {
    /// The launch uses a stale address.
    Stale,
    /// Other memory stands in at the same address, so the accesses are replayed as they were recorded.
    Replaced,
    /// No fault, and the accesses to that memory are left out.
    Ignored,
}

/// A buffer or allocation that a recording has the address of.
#[derive(Clone)]
pub struct RecordedUse {
    /// The buffer or allocation.
    pub memory: Obj,
    /// The first byte of the memory that the command uses.
    pub offset: u64,
    /// True if a copy or fill uses the memory; false if a kernel is merely given it.
    pub is_certain: bool,
    /// The name of the kernel that is given the memory.
    pub kernel: Option<KernelName>,
    /// The framework's operator that recorded the command.
    pub operator: Option<&'static Operator>,
    /// The call that recorded the command.
    pub origin: Origin,
}

/// What is known about the commands of one graph, command buffer or capture.
#[derive(Clone, Default)]
pub struct Recording {
    /// Whether a recorded command orders work outside the recording.
    pub has_hidden_order: bool,
    /// Whether a recorded command may write memory besides that of the recorded accesses.
    pub has_hidden_pointers: bool,
    /// The first of the surest uses of each buffer or allocation.
    uses: Vec<RecordedUse>,
    /// The index in `uses`, by the address of the memory's object.
    use_indices: FxHashMap<usize, usize>,
    accesses: Vec<Access>,
    written: FxHashSet<Handle>,
}

impl Recording {
    /// A recording that the model did not see made, which may order anything.
    pub fn unknown() -> Recording {
        Recording { has_hidden_order: true, has_hidden_pointers: true, ..Recording::default() }
    }

    /// Records `command`.
    pub fn add(&mut self, cx: &Cx, command: &Command) {
        let rules = &cx.model.conventions.recordings;
        self.has_hidden_order |= command.runs_host_code;
        self.has_hidden_pointers |= command.has_hidden_pointers;
        cx.model.pay_attention();
        let narrowed = cx.narrow(command);
        for access in narrowed.as_ref().unwrap_or(&command.accesses) {
            if let Some(memory) = &access.span.object {
                if rules.skips_reads_of_own_writes && access.mode != Mode::Read {
                    self.written.insert(memory.handle);
                } else if self.written.contains(&memory.handle) {
                    continue;
                }
                let (is_certain, kernel) = (access.is_certain && command.name.is_none(), command.name);
                let (memory, offset) = (memory.clone(), access.span.region.start());
                let operator = operators::with_running(|running| running.invocation.operator);
                let used = RecordedUse { memory, offset, is_certain, kernel, operator, origin: cx.origin() };
                if !self.add_uses(used) {
                    continue;
                }
            }
            if (rules.replays)(access) {
                self.add_access(cx, rules, access);
            }
        }
    }

    /// Adds `used`; for a block, also the use of its allocation. Returns false for a block that belongs to graphs.
    fn add_uses(&mut self, used: RecordedUse) -> bool {
        let Some(block) = used.memory.block() else {
            self.add_use(used);
            return true;
        };
        let (memory, is_own) = (block.allocation.clone(), !block.is_of_graphs());
        let offset = used.memory.addresses().start - memory.addresses().start;
        self.add_use(RecordedUse { memory, offset, ..used.clone() });
        if is_own {
            // The bytes of a freed block are still there, so no launch is refused for one.
            self.add_use(RecordedUse { is_certain: false, ..used });
        }
        is_own
    }

    /// Records all the commands of `other`.
    pub fn extend(&mut self, other: Recording) {
        self.has_hidden_order |= other.has_hidden_order;
        self.has_hidden_pointers |= other.has_hidden_pointers;
        self.accesses.extend(other.accesses);
        self.written.extend(other.written);
        other.uses.into_iter().for_each(|new| self.add_use(new));
    }

    /// The recorded commands have been changed, and may use any memory now.
    pub fn forget_memory(&mut self) {
        *self = Recording { has_hidden_order: self.has_hidden_order, ..Recording::unknown() };
    }

    fn add_access(&mut self, cx: &Cx, rules: &RecordingRules, access: &Access) {
        match rules.overflow {
            Overflow::ExposeRest if self.accesses.len() >= rules.max_accesses => {
                access.span.object.iter().for_each(|memory| cx.expose(memory));
            }
            // One access beyond the limit is kept, to mark the overflow.
            Overflow::ReplayNone if self.accesses.len() > rules.max_accesses => {}
            Overflow::ExposeRest | Overflow::ReplayNone => self.accesses.push(access.clone()),
        }
    }

    fn add_use(&mut self, new: RecordedUse) {
        let index = *self.use_indices.entry(Arc::as_ptr(&new.memory).addr()).or_insert(self.uses.len());
        match self.uses.get_mut(index) {
            Some(old) if new.is_certain && !old.is_certain => *old = new,
            Some(_) => {}
            None => self.uses.push(new),
        }
    }
}

/// A recording that can be launched: what the object of a graph or command buffer carries.
#[derive(Default)]
pub struct Replayable(Mutex<(Recording, Point)>);

/// What a launch learns from its recording, besides the accesses.
pub struct Replay {
    /// The uses of freed memory, for [`Cx::report_stale`].
    pub stale: Vec<RecordedUse>,
    /// Whether a recorded command orders work outside the recording.
    pub has_hidden_order: bool,
}

impl Replayable {
    /// A graph or command buffer that starts with `recording`.
    pub fn new(recording: Recording) -> Replayable {
        Replayable(Mutex::new((recording, Point::default())))
    }

    /// Runs `change` on the recording, under a lock: it must neither call the driver nor report.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Recording) -> T) -> T {
        change(&mut self.0.lock().0)
    }

    /// Adds the recorded accesses to `launch`, and orders it after the point given to [`Replayable::launched`].
    pub fn replay(&self, cx: &Cx, launch: &mut Command) -> Replay {
        let rules = &cx.model.conventions.recordings;
        let (recording, last_launch) = &*self.0.lock();
        let judge = |memory: &Obj| memory.is_dead().then(|| (rules.judge_freed)(cx, memory));
        if last_launch.is_command() {
            launch.after_point(last_launch.clone());
        }
        if recording.accesses.len() <= rules.max_accesses {
            let is_replayed = |access: &&Access| {
                matches!(access.span.object.as_ref().and_then(judge), None | Some(Freed::Replaced))
            };
            launch.accesses.extend(recording.accesses.iter().filter(is_replayed).cloned());
        }
        let stale = recording.uses.iter().filter(|used| judge(&used.memory) == Some(Freed::Stale));
        Replay { stale: stale.cloned().collect(), has_hidden_order: recording.has_hidden_order }
    }

    /// Orders `command` after the point given to [`Replayable::launched`].
    pub fn follow_last_launch(&self, command: &mut Command) {
        let last_launch = &self.0.lock().1;
        if last_launch.is_command() {
            command.after_point(last_launch.clone());
        }
    }

    /// A launch ends at `point`, and the API runs the next launch only after that.
    pub fn launched(&self, point: Point) {
        self.0.lock().1 = point;
    }
}

/// An API's words for a `stale-graph-pointer`.
pub struct StaleWords {
    /// The finding's message.
    pub message: String,
    /// The finding's help line.
    pub help: &'static str,
    /// What the call that recorded the address is labelled with.
    pub recorded: &'static str,
}

impl RecordedUse {
    /// The fault of launching this use, which is stale.
    pub fn stale_fault(&self, words: StaleWords) -> Fault {
        let severity = if self.is_certain { Severity::Error } else { Severity::Warning };
        let fault = Fault::new(Rule::StaleGraphPointer, severity, words.message)
            .help(words.help)
            .related(words.recorded, self.origin);
        let fault =
            self.memory.released().into_iter().fold(fault, |fault, release| fault.related("freed", release));
        if self.memory.is_block() { fault.related("made", self.memory.origin) } else { fault }
    }
}

impl Cx<'_> {
    /// Reports that the call launches `used`, which is stale. If a copy or fill is certain to use the freed
    /// memory, the launch is refused with `status`.
    pub fn report_stale(&self, used: &RecordedUse, words: StaleWords, status: Status) -> Checked {
        if used.is_certain {
            return Err(self.refuse(used.stale_fault(words), status));
        }
        self.report(used.stale_fault(words));
        Ok(())
    }
}
