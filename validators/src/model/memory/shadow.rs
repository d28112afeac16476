//! Which bytes something has written: `uninitialised-read`.

use super::{Memory, Region, Span};
use crate::model::{Access, Command, Cx, Fault, Mode};
use offtrace_core::Rule;
use std::collections::BTreeMap;
use std::ops::Range;

/// Past this many separate runs, all of an object counts as written.
const MAX_RUNS: usize = 1 << 14;

/// The ends of the written runs, by their starts. No two touch.
#[derive(Default)]
pub(super) struct Written(BTreeMap<u64, u64>);

impl Written {
    fn add(&mut self, mut run: Range<u64>) {
        while let Some((&start, &end)) =
            self.0.range(..=run.end).next_back().filter(|old| *old.1 >= run.start)
        {
            self.0.remove(&start);
            run = run.start.min(start)..run.end.max(end);
        }
        self.0.insert(run.start, run.end);
    }

    fn first_gap(&self, run: Range<u64>) -> Option<Range<u64>> {
        let start = self.0.range(..=run.start).next_back().map_or(run.start, |(_, &end)| end.max(run.start));
        let end = self.0.range(start..).next().map_or(run.end, |(&next, _)| next.min(run.end));
        (start < end).then_some(start..end)
    }
}

impl Memory {
    pub(in crate::model) fn start_unwritten(&mut self) {
        *self.written.get_mut() = Some(Written::default());
    }

    /// All of it counts as written from now on.
    pub(in crate::model) fn forget_unwritten(&self) {
        *self.written.lock() = None;
    }

    pub(super) fn note_written(&self, region: Region) {
        let mut shadow = self.written.lock();
        let Some(written) = shadow.as_mut() else { return };
        if region.run_count().saturating_add(written.0.len() as u64) > MAX_RUNS as u64 {
            *shadow = None;
        } else if !region.is_empty() {
            region.runs().for_each(|run| written.add(run));
        }
    }
}

impl Cx<'_> {
    /// Checks what `command` reads, then notes what it writes.
    pub(in crate::model) fn follow_written(&self, command: &Command) {
        // Behind a user event, the order of submission says little about the order of running.
        if !command.is_mapping && !self.has_open_gates() {
            command
                .accesses
                .iter()
                .filter(|access| access.mode == Mode::Read)
                .for_each(|a| self.check_written(a));
        }
        for access in command.accesses.iter().filter(|access| access.mode != Mode::Read) {
            let (Some(whole), region) = access.span.located() else { continue };
            let Some(memory) = &whole.memory else { continue };
            // A kernel can reach all of an object that it is given.
            let reached = access.span.object.as_ref().filter(|_| !access.is_certain).and_then(Span::whole);
            memory.note_written(reached.map_or(region, |span| span.located().1));
        }
        if command.has_hidden_pointers {
            self.model.addresses.write().forget_unwritten();
        }
    }

    fn check_written(&self, access: &Access) {
        let (Some(whole), region) = access.span.located() else { return };
        let Some(memory) = whole.memory.as_ref().filter(|memory| memory.host.is_none()) else { return };
        let shadow = memory.written.lock();
        let Some(written) = shadow.as_ref() else { return };
        let gap = region.runs().take(MAX_RUNS).find_map(|run| written.first_gap(run));
        drop(shadow);
        let (verb, span) = (access.verb(), &access.span);
        let message = match gap {
            Some(gap) if gap == (region.start()..region.end()) => {
                format!("{verb} {span}, which nothing wrote")
            }
            // A kernel may read only the part that was written.
            Some(gap) if access.is_certain => {
                format!("{verb} {span}, and nothing wrote bytes {gap:?} of {whole}")
            }
            _ => return,
        };
        self.report(
            Fault::warning(Rule::UninitialisedRead, message)
                .help("write or fill these bytes first")
                .related("made", whole.origin),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_touch_merge_and_gaps_are_exact() {
        let mut written = Written::default();
        [10..20, 30..40, 20..25].into_iter().for_each(|run| written.add(run));
        assert_eq!(written.first_gap(0..50), Some(0..10));
        assert_eq!(written.first_gap(12..50), Some(25..30));
        assert_eq!(written.first_gap(10..25), None);
        written.add(5..45);
        assert_eq!(written.0.len(), 1);
        assert_eq!(written.first_gap(5..50), Some(45..50));
    }
}
