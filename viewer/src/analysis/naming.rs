//! What the numbers in one process's steps stand for.

use super::ledger::CommandKey;
use super::named::Named;
use super::places::{At, CallPlace, SitePlaces};
use super::ranges::Ranges;
use super::totals::{CallTotal, RangeTotal, WorkTotal};
use rustc_hash::FxHashMap;

pub struct Naming<'a> {
    pub kernels: &'a Named<WorkTotal>,
    pub copies: &'a Named<WorkTotal>,
    pub calls: &'a Named<[CallTotal; 2]>,
    pub range_names: &'a Named<RangeTotal>,
    /// Each function's number among the `calls`.
    pub functions: &'a FxHashMap<u16, u32>,
    pub ranges: &'a Ranges,
}

impl Naming<'_> {
    /// The name of a kernel, or else of a copy.
    pub fn command(&self, (is_kernel, number): CommandKey) -> String {
        if is_kernel { self.kernels } else { self.copies }.name(number).into()
    }

    pub fn call(&self, at: At, places: &mut SitePlaces) -> CallPlace {
        let function = self.functions.get(&at.function).map(|number| self.calls.name(*number));
        (function.unwrap_or("a call").into(), places.get(at.site))
    }

    /// The innermost range of a thread at a moment.
    pub fn range(&self, thread: u32, time_ns: u64) -> Option<String> {
        self.ranges.innermost(thread, time_ns).map(|number| self.range_names.name(number).into())
    }
}
