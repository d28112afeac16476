//! Device time by a framework's operator and by the program's line, forward and backward.
//!
//! An operator's range is written as the operator ends: after its calls, and before or after their device work. So
//! each thread's latest calls are held until both have had time to come.

use super::model::{self, Place};
use super::named::Named;
use super::places::SitePlaces;
use offtrace_core::framework::operators::{BACKWARD_CATEGORY, CATEGORY};
use offtrace_journal::read::{Call, Range, Work};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::VecDeque;

/// How many calls of one thread are held.
const HELD: usize = 1 << 16;
/// The row of the work that no operator has submitted, such as a graph's or a compiled kernel's.
const NO_OPERATOR: &str = "(no operator)";

/// A call that may have given a device work.
struct Submission {
    start_ns: u64,
    site: Option<u32>,
    /// The innermost operator around the call, by its number in the totals.
    operator: Option<u32>,
    is_backward: bool,
    /// The count and the time of the call's work.
    work: (u64, u64),
}

/// The sums over all processes.
#[derive(Default)]
pub struct OperatorTotals {
    operators: Named<model::Passes>,
    lines: FxHashMap<Option<Place>, model::Passes>,
}

/// What is gathered of one process.
#[derive(Default)]
pub struct Operators {
    threads: FxHashMap<u32, VecDeque<Submission>>,
    sums: FxHashMap<(Option<u32>, Option<u32>), model::Passes>,
    has_operators: bool,
}

/// Whether `range` is a framework's, as opposed to one that the program has marked.
pub fn is_operator(range: &Range) -> bool {
    [CATEGORY, BACKWARD_CATEGORY].contains(&range.category)
}

impl model::Passes {
    fn add(&mut self, other: model::Passes) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.forward_ns = self.forward_ns.saturating_add(other.forward_ns);
        self.backward_ns = self.backward_ns.saturating_add(other.backward_ns);
    }
}

impl Operators {
    /// Takes a call of the program's that submits work.
    pub fn call(&mut self, call: &Call) {
        let held = self.threads.entry(call.thread).or_default();
        let (start_ns, site) = (call.start_ns, call.site());
        held.push_back(Submission { start_ns, site, operator: None, is_backward: false, work: (0, 0) });
        if let Some(oldest) = (held.len() > HELD).then(|| held.pop_front()).flatten() {
            self.settle(oldest);
        }
    }

    /// Takes a range for which [`is_operator`] holds.
    pub fn range(&mut self, range: &Range, totals: &mut OperatorTotals) {
        self.has_operators = true;
        let held = self.threads.get_mut(&range.thread).into_iter().flat_map(|held| held.iter_mut().rev());
        let mut number = None;
        for call in held.take_while(|call| call.start_ns >= range.start_ns) {
            call.is_backward |= range.category == BACKWARD_CATEGORY;
            call.operator
                .get_or_insert_with(|| *number.get_or_insert_with(|| totals.operators.number(range.name)));
        }
    }

    /// Takes `ns` of device work.
    pub fn work(&mut self, work: &Work, ns: u64) {
        let Some(call) = work.submission else { return };
        let Some(held) = self.threads.get_mut(&call.thread) else { return };
        let after = held.partition_point(|held| held.start_ns <= call.start_ns);
        match after.checked_sub(1) {
            Some(index) => held[index].work = (held[index].work.0 + 1, held[index].work.1.saturating_add(ns)),
            None => self.settle(Submission {
                start_ns: 0,
                site: call.site,
                operator: None,
                is_backward: false,
                work: (1, ns),
            }),
        }
    }

    fn settle(&mut self, Submission { site, operator, is_backward, work: (count, ns), .. }: Submission) {
        if count > 0 {
            let (forward_ns, backward_ns) = if is_backward { (0, ns) } else { (ns, 0) };
            self.sums.entry((operator, site)).or_default().add(model::Passes {
                count,
                total_ns: ns,
                forward_ns,
                backward_ns,
            });
        }
    }

    /// Adds the process's sums to `totals`, if it has had any operator.
    pub fn finish(mut self, totals: &mut OperatorTotals, places: &mut SitePlaces) {
        if !self.has_operators {
            return;
        }
        std::mem::take(&mut self.threads).into_values().flatten().for_each(|call| self.settle(call));
        for ((operator, site), passes) in self.sums {
            let operator = operator.unwrap_or_else(|| totals.operators.number(NO_OPERATOR));
            totals.operators[operator].add(passes);
            let line = places.get(site).map(|place| Place { called: None, ..place });
            totals.lines.entry(line).or_default().add(passes);
        }
    }
}

impl OperatorTotals {
    /// The report's rows, the largest first.
    pub fn into_rows(self) -> (Vec<model::Operator>, Vec<model::Line>) {
        let operators = self.operators.rows.into_iter().filter(|(_, passes)| passes.count > 0);
        let mut operators = Vec::from_iter(operators.map(|(name, passes)| model::Operator { name, passes }));
        operators.sort_by_cached_key(|row| (Reverse(row.passes.total_ns), row.name.clone()));
        let mut lines =
            Vec::from_iter(self.lines.into_iter().map(|(place, passes)| model::Line { place, passes }));
        lines.sort_by_cached_key(|row| {
            (Reverse(row.passes.total_ns), row.place.as_ref().map(|it| it.frame.to_string()))
        });
        (operators, lines)
    }
}
