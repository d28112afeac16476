//! The growth of a pool's blocks, and who holds them when the pool runs out.
//!
//! One kept graph or one list makes every line of a model grow, so all lines share one finding.

use super::curve::{Held, Shape};
use super::{Growth, Holder, amount, size};
use crate::model::{Group, Model, Object};
use offtrace_core::finding::{Draft, Origin};
use offtrace_core::framework::Pool;
use offtrace_core::site::{Frame, Symbols};
use offtrace_core::{Report, Rule, Severity, Site, lifecycle};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Less growth is harmless, such as that of a training loop's list of loss values.
const MIN_BYTES: u64 = 16 << 20;
/// With fewer blocks, it is their size that grows, as a decoder's cache does with its text.
const MIN_BLOCKS: u64 = 32;
/// How many lines a finding lists.
const MAX_LINES: usize = 5;
/// A program that submits this many commands after its pool ran out has got over that.
const COMMANDS_TO_RECOVER: u64 = 16;

/// An operator that has taken a tensor with a longer history than any before.
#[derive(Clone, Copy)]
struct Link {
    site: &'static Site,
    /// How long before the operator that tensor was made. The oldest comes from an earlier step.
    age: u64,
}

/// How a graph of recorded operators has deepened.
#[derive(Default)]
struct Chain {
    /// The oldest link of the latest stretch of depths, and of the stretch before.
    links: [Option<Link>; 2],
    stretch_end: u64,
    /// The number of commands at the latest deepening.
    at: u64,
}

#[derive(Default)]
pub struct Blocks {
    draft: Mutex<(Draft, bool)>,
    chain: Mutex<Chain>,
    /// The latest time that a pool ran out.
    exhaustion: Mutex<Option<(Draft, Report, Report)>>,
    /// The number of commands at which that counts as handled; zero if it does already.
    recovery: AtomicU64,
}

impl Blocks {
    #[inline(always)]
    pub fn count_command(&self, model: &Model) {
        let recovery = self.recovery.load(Relaxed);
        if recovery != 0 && recovery <= model.growth.commands() {
            self.recover(model);
        }
    }

    #[cold]
    fn recover(&self, model: &Model) {
        self.recovery.store(0, Relaxed);
        if let Some((draft, _, note)) = &mut *self.exhaustion.lock() {
            model.process.revise(draft, note.clone());
        }
    }
}

impl Growth {
    /// See [`offtrace_core::framework::Notice::GraphDeepened`].
    pub fn note_deeper_graph(&self, site: &'static Site, depth: u64, age: u64) {
        let chain = &mut *self.blocks.chain.lock();
        if depth > chain.stretch_end {
            (chain.links, chain.stretch_end) = ([None, chain.links[0]], depth + depth / 8 + 8);
        }
        if chain.links[0].is_none_or(|link| link.age < age) {
            chain.links[0] = Some(Link { site, age });
        }
        chain.at = self.commands();
    }

    /// The line that hangs each step's graph on the one before, if the graph was deepening lately.
    fn chaining_line(&self) -> Option<&'static Site> {
        let (chain, now) = (self.blocks.chain.lock(), self.commands());
        let link = chain.links.into_iter().flatten().max_by_key(|link| link.age)?;
        (chain.at >= now - now / 8).then_some(link.site)
    }
}

/// Adds up `holders` by the program's line. Gives each line's words and one of its sites, the largest first.
pub(super) fn by_line(mut holders: Vec<(&'static Holder, Held)>) -> Vec<(String, Origin)> {
    holders.sort_by_key(|(_, held)| std::cmp::Reverse(held.bytes));
    let mut symbols = Symbols::default();
    let mut lines: Vec<(Option<Frame>, &Holder, Held)> = Vec::new();
    for (holder, held) in holders {
        let frames =
            if holder.is_block { holder.origin.site.frames(&mut symbols, false) } else { Vec::new() };
        let line = Frame::users(&frames).filter(|frame| frame.line.is_some()).cloned();
        match lines.iter_mut().find(|(other, ..)| line.is_some() && *other == line) {
            Some((.., sum)) => {
                *sum = Held { objects: sum.objects + held.objects, bytes: sum.bytes + held.bytes }
            }
            None => lines.push((line, holder, held)),
        }
    }
    lines.sort_by_key(|(.., held)| std::cmp::Reverse(held.bytes));
    let describe = |(_, holder, held): (_, &Holder, Held)| {
        let example =
            holder.state.lock().tensor.map(|shape| format!(", such as {shape}")).unwrap_or_default();
        (format!("holds {}{example}", amount(holder, held)), holder.origin)
    };
    lines.into_iter().map(describe).collect()
}

fn with_lines(report: Report, lines: &[(String, Origin)]) -> Report {
    lines.iter().take(MAX_LINES).fold(report, |report, (role, origin)| report.related(role, *origin))
}

impl Model {
    /// `memory` has got its shape.
    pub(in crate::model) fn note_shape(&self, memory: &Object) {
        if let Some(holder) = self.growth.holder_of(memory) {
            holder.state.lock().tensor = memory.shape().copied();
        }
    }

    /// Brings the one draft of the `rising` sites of blocks up to date; or, at the run's end, settles it.
    pub(super) fn review_blocks(&self, rising: &[&'static Holder], is_final: bool) {
        let Some(mut guard) = self.growth.blocks.draft.try_lock() else { return };
        let (draft, was_growing) = &mut *guard;
        let (mut growing, mut total, mut commands) = (Vec::new(), Held::default(), 0);
        for holder in rising {
            let curve = &holder.state.lock().curve;
            let (first, peak) = (curve.first(), curve.peak);
            let has_more = peak.held.objects >= MIN_BLOCKS.max(2 * first.held.objects);
            if has_more && curve.shape(self.growth.progress(holder).work) == Shape::Growing {
                growing.push((*holder, peak.held));
                total =
                    Held { objects: total.objects + peak.held.objects, bytes: total.bytes + peak.held.bytes };
                commands = commands.max(peak.at.work.saturating_sub(first.at.work));
            }
        }
        if !growing.is_empty() {
            // Only an operator's tensors show that the program goes back to old blocks, or chains its graphs.
            self.pay_attention();
        }
        let is_growing = total.bytes >= MIN_BYTES;
        let Some(&holder) =
            rising.first().filter(|_| std::mem::replace(was_growing, is_growing) || is_growing)
        else {
            return;
        };
        if !is_growing {
            let message = format!("{}s piled up, and then stopped or were used", holder.noun);
            return self
                .process
                .revise(draft, Report::at(Rule::MemoryGrowth, Severity::Note, holder.origin, message));
        }
        let grew = format!("{} over {commands} commands", amount(holder, total));
        let lines = by_line(growing);
        let (origin, message, help) = match self.growth.chaining_line() {
            Some(site) => (
                holder.origin.between_calls(site),
                format!(
                    "this line chains each step's autograd graph to the last, which keeps more and more alive: {grew}"
                ),
                "call `.detach()` or `.item()` on what is carried from one step to the next".into(),
            ),
            None => (
                lines[0].1,
                format!("each step keeps more {}s alive, and none is used again: {grew}", holder.noun),
                format!(
                    "look for a list or cache that keeps each {}, or keeps a result with its autograd graph",
                    holder.noun
                ),
            ),
        };
        let report =
            with_lines(Report::at(Rule::MemoryGrowth, Severity::Warning, origin, message).help(help), &lines);
        match is_final {
            true => self.process.confirm(std::mem::take(draft), report),
            false => self.process.revise(draft, report),
        }
    }

    /// `pool` has no room for `bytes`. Programs try sizes until one fits, so that is a warning only if the process
    /// then fails without getting any further.
    pub(in crate::model) fn note_exhaustion(&self, pool: &Pool, bytes: u64, site: &'static Site) -> bool {
        if !self.pools.has_blocks() || !self.groups.has(Group::Lifetime) {
            return false;
        }
        let mut holders = self.growth.memory_holders();
        holders.retain(|(holder, _)| holder.is_block);
        let (count, total) =
            holders.iter().fold((0, 0), |(count, total), (_, it)| (count + it.objects, total + it.bytes));
        let (noun, lines) = (pool.noun, by_line(holders));
        let message = format!(
            "there is no memory for a {noun} of {}, while {count} {noun}s hold {}",
            size(bytes),
            size(total)
        );
        let [warning, note] = [Severity::Warning, Severity::Note].map(|severity| {
            let report = Report::at_site(Rule::MemoryGrowth, severity, Some(self.api), site, &message);
            with_lines(report.help("free what these lines keep, or use smaller batches"), &lines)
        });
        let blocks = &self.growth.blocks;
        let mut exhaustion = blocks.exhaustion.lock();
        let mut draft = exhaustion.take().map(|(draft, ..)| draft).unwrap_or_default();
        self.process.revise(&mut draft, warning.clone());
        *exhaustion = Some((draft, warning, note));
        blocks.recovery.store(self.growth.commands() + COMMANDS_TO_RECOVER, Relaxed);
        lifecycle::watch_exit_status();
        true
    }

    /// Settles the draft of [`Model::note_exhaustion`], at the run's end.
    pub(super) fn close_exhaustion(&self) {
        let blocks = &self.growth.blocks;
        if blocks.recovery.load(Relaxed) == 0 {
            return;
        }
        if lifecycle::exit_status() == Some(0) {
            blocks.recover(self);
        } else if let Some((draft, warning, _)) = blocks.exhaustion.lock().take() {
            self.process.confirm(draft, warning);
        }
    }
}
