//! What each call site has alive: `memory-growth`, and who holds the most when an allocation fails.
//!
//! Time is counted in commands, so a verdict doesn't depend on the machine. Only the end of the run tells growth
//! from a warm-up, so until then a finding is a draft.

mod blocks;
mod curve;

use super::object::{Memory, OrderPart};
use super::{
    Access, Command, Cx, Fault, Group, Leak, Mode, Model, Obj, Object, Routine, Span, Touch, Touches,
};
use curve::{Curve, Progress, Shape};
use offtrace_core::apis::{self, Action, FailureKind};
use offtrace_core::clock::monotonic_ns;
use offtrace_core::finding::{Draft, Origin};
use offtrace_core::sync::{BriefMutex, Striped};
use offtrace_core::{Report, Rule, Severity};
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Sites are kept in this many pages of this many, by their ids. Later sites are not followed.
const PAGES: usize = 2048;
const PAGE: usize = 64;
/// How many holders a failed allocation lists.
const MAX_HOLDERS: usize = 3;
/// A thread reads the other threads' counts only once in this many commands.
const MIN_REVIEW_COMMANDS: u64 = 16;

/// The memory, or the other objects, of one call site.
struct Holder {
    /// The first of the site's calls.
    origin: Origin,
    noun: &'static str,
    is_memory: bool,
    is_event: bool,
    is_block: bool,
    /// Whether a pool has cut blocks from the site's memory.
    serves_pool: AtomicBool,
    state: BriefMutex<State>,
    draft: Mutex<(Draft, Shape)>,
}

#[derive(Default)]
struct State {
    curve: Curve,
    /// When the curve had its first high, and its latest.
    times_ns: [u64; 2],
    is_listed: bool,
    /// The shape of the latest of the site's tensors that had one.
    tensor: Option<offtrace_core::framework::Shape>,
}

/// For each site of a page, its holder of other objects and its holder of memory.
type Page = [[OnceLock<&'static Holder>; 2]; PAGE];

/// The commands of one stripe.
#[derive(Default)]
struct Work {
    commands: AtomicU64,
    /// The commands that use what is on the device. Uploads alone are the loading of a data set, which
    /// needs objects of any class but no old events.
    uses: AtomicU64,
}

/// One API's holders.
pub(super) struct Growth {
    pages: Box<[OnceLock<Box<Page>>]>,
    /// The holders whose curves are, or have been, long enough to judge.
    rising: Mutex<Vec<&'static Holder>>,
    has_rising: AtomicBool,
    work: Striped<Work>,
    waits: AtomicU64,
    /// The number of commands at which the rising holders are next judged.
    next_review: AtomicU64,
    blocks: blocks::Blocks,
}

impl Default for Growth {
    fn default() -> Growth {
        Growth {
            pages: std::iter::repeat_with(OnceLock::new).take(PAGES).collect(),
            rising: Mutex::default(),
            has_rising: AtomicBool::new(false),
            work: Striped::default(),
            waits: AtomicU64::new(0),
            next_review: AtomicU64::new(0),
            blocks: Default::default(),
        }
    }
}

/// Adds one with no locked instruction. Two threads may count as one, which changes no verdict.
#[inline]
fn tick(counter: &AtomicU64) -> u64 {
    let count = counter.load(Ordering::Relaxed) + 1;
    counter.store(count, Ordering::Relaxed);
    count
}

/// The bytes that `object` has of its own. A view has none.
fn own_bytes(object: &Object) -> u64 {
    object.memory.as_ref().filter(|memory| memory.whole.is_none()).map_or(0, |memory| memory.size)
}

impl Growth {
    /// The host has learnt that some commands have finished.
    #[inline]
    pub fn note_wait(&self) {
        tick(&self.waits);
    }

    /// `None` for an object that the program doesn't own.
    #[inline]
    fn holder_of(&self, object: &Object) -> Option<&'static Holder> {
        if object.is_internal || object.leak == Leak::Ignore || object.handle.is_null() {
            return None;
        }
        let (site, is_memory) = (object.origin.site.id() as usize, own_bytes(object) > 0);
        let page = self
            .pages
            .get(site / PAGE)?
            .get_or_init(|| Box::new([const { [const { OnceLock::new() }; 2] }; PAGE]));
        Some(page[site % PAGE][usize::from(is_memory)].get_or_init(|| {
            let (state, draft) = (BriefMutex::default(), Mutex::new((Draft::default(), Shape::Flat)));
            Box::leak(Box::new(Holder {
                origin: object.origin,
                noun: object.class.noun(),
                is_memory,
                is_event: matches!(object.order_part, OrderPart::Event(_)),
                is_block: object.is_block(),
                serves_pool: AtomicBool::new(false),
                state,
                draft,
            }))
        }))
    }

    /// The sites that hold memory now, each with what it holds.
    fn memory_holders(&self) -> Vec<(&'static Holder, curve::Held)> {
        let pages = self.pages.iter().filter_map(OnceLock::get);
        let holders = pages.flat_map(|page| page.iter()).filter_map(|[_, memory]| memory.get());
        holders
            .map(|holder| (*holder, holder.state.lock().curve.held))
            .filter(|(_, held)| held.bytes > 0)
            .collect()
    }

    /// How many commands have been submitted.
    fn commands(&self) -> u64 {
        self.work.iter().map(|work| work.commands.load(Ordering::Relaxed)).sum()
    }

    fn progress(&self, holder: &Holder) -> Progress {
        let uses = || self.work.iter().map(|work| work.uses.load(Ordering::Relaxed)).sum();
        Progress {
            work: if holder.is_event { self.commands() } else { uses() },
            waits: self.waits.load(Ordering::Relaxed),
        }
    }

    /// The shape of `holder`'s curve, and the finding that describes it.
    fn judge(&self, holder: &Holder) -> (Shape, Report) {
        let State { curve, times_ns: [first_ns, last_ns], .. } = &*holder.state.lock();
        // A pool grows because its blocks do, which have a finding of their own.
        let is_pool = holder.serves_pool.load(Ordering::Relaxed);
        let shape = if is_pool { Shape::Flat } else { curve.shape(self.progress(holder).work) };
        let (first, peak) = (curve.first(), curve.peak);
        let (commands, seconds) =
            (peak.at.work.saturating_sub(first.at.work), last_ns.saturating_sub(*first_ns) as f64 / 1e9);
        let rate = |per: f64| match holder.is_memory {
            true => size((peak.held.bytes.saturating_sub(first.held.bytes) as f64 / per) as u64),
            false => format!("{:.0}", peak.held.objects.saturating_sub(first.held.objects) as f64 / per),
        };
        let grew = format!(
            "to {} over {commands} commands, by {} in 100 commands and by {} a second",
            amount(holder, peak.held),
            rate(commands.max(1) as f64 / 100.0),
            rate(seconds.max(1e-6))
        );
        let (severity, message) = match shape {
            Shape::Growing => {
                (Severity::Warning, format!("what is alive from this call keeps growing: {grew}"))
            }
            Shape::Collected => {
                (Severity::Note, format!("what is kept from this call for later use grew {grew}"))
            }
            Shape::Flat | Shape::Levelled => {
                (Severity::Note, "what is alive from this call grew, and then stopped growing".into())
            }
        };
        let help = format!(
            "release each {} after its last use, and look for a list or cache that keeps it",
            holder.noun
        );
        (shape, Report::at(Rule::MemoryGrowth, severity, holder.origin, message).help(help))
    }
}

/// As in `120 buffers (7.5 MiB)`.
fn amount(holder: &Holder, held: curve::Held) -> String {
    let objects = format!("{} {}{}", held.objects, holder.noun, if held.objects == 1 { "" } else { "s" });
    if holder.is_memory { format!("{objects} ({})", size(held.bytes)) } else { objects }
}

fn size(bytes: u64) -> String {
    match bytes {
        0..0x400 => format!("{bytes} bytes"),
        0x400..0x10_0000 => format!("{:.1} KiB", bytes as f64 / f64::from(1 << 10)),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

impl Model {
    #[inline]
    pub(super) fn count_birth(&self, object: &Object) {
        let growth = &self.growth;
        let Some(holder) = growth.holder_of(object) else { return };
        if let Some(pool) = object.block().and_then(|block| growth.holder_of(&block.allocation)) {
            pool.serves_pool.store(true, Ordering::Relaxed);
        }
        let mut state = holder.state.lock();
        if !state.curve.add(own_bytes(object), || growth.progress(holder)) {
            return;
        }
        if state.curve.is_at_first() || state.curve.is_rising() {
            let which = usize::from(state.curve.is_rising());
            state.times_ns[which] = monotonic_ns();
        }
        if state.curve.is_rising() && !std::mem::replace(&mut state.is_listed, true) {
            drop(state);
            growth.rising.lock().push(holder);
            growth.has_rising.store(self.groups.has(Group::Lifetime), Ordering::Relaxed);
        }
    }

    #[inline]
    pub(super) fn count_death(&self, object: &Object) {
        if let Some(holder) = self.growth.holder_of(object) {
            holder.state.lock().curve.remove(own_bytes(object));
        }
    }

    /// Brings the drafts up to date.
    #[cold]
    fn review_growth(&self) {
        let (blocks, rising): (Vec<_>, Vec<_>) =
            self.growth.rising.lock().iter().partition(|holder| holder.is_block);
        self.review_blocks(&blocks, false);
        for holder in rising {
            // A holder whose draft another thread is writing is skipped, and not waited for.
            let Some(mut guard) = holder.draft.try_lock() else { continue };
            let (draft, stored) = &mut *guard;
            let (shape, report) = self.growth.judge(holder);
            if shape == Shape::Growing || *stored == Shape::Growing {
                self.process.revise(draft, report);
            }
            *stored = shape;
        }
    }

    /// Reports the sites whose objects have grown to the end of the run.
    pub fn report_growth(&self) {
        let rising = std::mem::take(&mut *self.growth.rising.lock());
        let rising = rising.into_iter().filter(|_| self.groups.has(Group::Lifetime));
        let (blocks, rising): (Vec<_>, Vec<_>) = rising.partition(|holder| holder.is_block);
        self.review_blocks(&blocks, true);
        self.close_exhaustion();
        for holder in rising {
            let mut draft = std::mem::take(&mut holder.draft.lock().0);
            match self.growth.judge(holder) {
                (Shape::Growing, report) => self.process.confirm(draft, report),
                (_, report) if draft.is_stored() => self.process.revise(&mut draft, report),
                _ => {}
            }
        }
    }
}

impl Cx<'_> {
    /// The call has submitted `command`.
    #[inline(always)]
    pub(super) fn count_command(&self, command: &Command) {
        let reads_device = |access: &Access| access.mode != Mode::Write && access.span.on_host().is_none();
        let is_use = command.name.is_some() || command.has_hidden_pointers;
        let used = command.accesses.iter().filter_map(|access| access.span.object.as_ref());
        self.count_work(is_use || command.accesses.iter().any(reads_device), used);
    }

    /// The call has submitted `routine`.
    #[inline(always)]
    pub(super) fn count_routine<'a>(&self, routine: &Routine<'a, impl Touches<'a>>) {
        let reads_device = |it: Touch| it.run.mode != Mode::Write && Span::all_on_host(it.object).is_none();
        let is_use = routine.name.is_some() || routine.has_hidden_pointers;
        let used = routine.touches.clone().map(|touch| touch.object);
        self.count_work(is_use || routine.touches.clone().any(reads_device), used);
    }

    /// Counts a command that is given the memory `used`, and that `is_use` if it may read the device's memory.
    #[inline(always)]
    fn count_work<'a>(&self, is_use: bool, used: impl Iterator<Item = &'a Obj>) {
        let growth = &self.model.growth;
        let own = &growth.work[self.call.stripe()];
        if is_use {
            tick(&own.uses);
        }
        let commands = tick(&own.commands);
        growth.blocks.count_command(self.model);
        if growth.has_rising.load(Ordering::Relaxed) {
            self.follow_rising(used, commands.is_multiple_of(MIN_REVIEW_COMMANDS));
        }
    }

    /// Notes that a command has `used` some memory. If the call `may_review`, it brings the drafts up to date when that is due.
    #[inline(never)]
    fn follow_rising<'a>(&self, used: impl Iterator<Item = &'a Obj>, may_review: bool) {
        let growth = &self.model.growth;
        used.for_each(|object| self.note_use(Memory::locate(object, 0).0));
        let commands = may_review.then(|| growth.commands());
        if let Some(commands) = commands.filter(|&now| now >= growth.next_review.load(Ordering::Relaxed)) {
            growth.next_review.store(commands + commands / 16, Ordering::Relaxed);
            self.model.review_growth();
        }
    }

    /// The call gets something from `object`, such as its bytes or its times. Waiting for it doesn't count.
    #[inline]
    pub fn note_use(&self, object: &Object) {
        let growth = &self.model.growth;
        if growth.has_rising.load(Ordering::Relaxed)
            && object.name.is_old()
            && !object.is_reused.load(Ordering::Relaxed)
            && let Some(holder) = growth.holder_of(object)
        {
            object.is_reused.store(true, Ordering::Relaxed);
            holder.state.lock().curve.reused += 1;
        }
    }

    /// The host waits for `event`, or asks whether it has finished.
    #[inline]
    pub(super) fn note_awaited(&self, event: &Object) {
        let growth = &self.model.growth;
        if growth.has_rising.load(Ordering::Relaxed) && event.name.is_old() {
            growth.holder_of(event).into_iter().for_each(|holder| holder.state.lock().curve.awaited += 1);
        }
    }

    /// [`Cx::note_use`] for the events whose times the call asks for.
    pub fn note_timed(&self, events: &[offtrace_api::Handle]) {
        if self.model.growth.has_rising.load(Ordering::Relaxed) {
            events.iter().filter_map(|&event| self.find(event)).for_each(|event| self.note_use(&event));
        }
    }

    /// `fault`, a failure of the call, with the sites that hold the most memory if memory has run out.
    pub(super) fn with_holders(&self, mut fault: Fault) -> Fault {
        let mut kinds = apis::of(self.call.api()).failure_kinds().iter();
        let has_run_out = match self.forward().status {
            // Some allocating functions have no status.
            status if status.is_success() => self.call.effect().action == Action::Allocates,
            status => {
                kinds.any(|(kind, statuses)| *kind == FailureKind::Exhausted && statuses.contains(&status))
            }
        };
        if !has_run_out {
            return fault;
        }
        // Blocks say more about who holds the memory than their pools do.
        let mut holders = self.model.growth.memory_holders();
        holders.retain(|(holder, _)| !holder.serves_pool.load(Ordering::Relaxed));
        let total = holders.iter().fold(0u64, |total, (_, held)| total.saturating_add(held.bytes));
        if total > 0 {
            fault.message += &format!(", while the program holds {}", size(total));
        }
        let lines = blocks::by_line(holders).into_iter().take(MAX_HOLDERS);
        lines.fold(fault, |fault, (role, origin)| fault.related(role, origin))
    }
}
