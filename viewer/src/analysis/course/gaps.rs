//! The times at which no device of a process had anything to do, and where the host was meanwhile.

use crate::analysis::ledger::{CommandKey, Step};
use crate::analysis::model::{Example, Gap, Gaps, HostWas};
use crate::analysis::naming::Naming;
use crate::analysis::places::{self, At, SitePlaces};
use crate::analysis::{Activity, Durations};
use offtrace_core::CallId;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;

/// A shorter gap is the device's own turn from one command to the next.
const LEAST_NS: u64 = 1_000;
const MAX_KINDS: usize = 20_000;
/// How many gaps each list has.
const LISTED: usize = 20;

/// What recurring gaps have in common: the commands on each side, and the [landmark](Stretch::landmark).
type Kind = ([CommandKey; 2], Option<At>);

/// A part of a gap that the host spent in one place.
#[derive(Clone, Copy, Default)]
struct Stretch {
    ns: u64,
    host: HostWas,
    call: At,
    previous: At,
    /// The call by which recurring gaps are grouped: `call` if the host was inside it, or `previous` if the host
    /// was between the two. `None` after `call`, and where the call's site is only sampled or is unknown.
    landmark: Option<At>,
}

#[derive(Clone, Copy)]
struct Seen {
    start_ns: u64,
    ns: u64,
    thread: u32,
    commands: [CommandKey; 2],
    calls: [CallId; 2],
    longest: Stretch,
}

impl Seen {
    fn kind(&self) -> Kind {
        (self.commands, self.longest.landmark)
    }
}

#[derive(Default)]
pub struct Idle {
    /// The command that ends last so far: its end, its name and its call.
    last: Option<(u64, CommandKey, CallId)>,
    /// The latest call: its end, its place, and whether every such call has a site.
    previous: (u64, At, bool),
    /// The longest stretch since the last command's end.
    longest: Stretch,
    /// The latest known site of a command's calls, by the command before it and after any command.
    sites: FxHashMap<(Option<CommandKey>, CommandKey), At>,
    kinds: FxHashMap<Kind, (Durations, Seen)>,
    /// The longest gap of each kind, the longest first.
    singles: Vec<Seen>,
    /// The time with at least one command running.
    pub busy_ns: u64,
}

impl Idle {
    /// Takes the next step, and returns the gap that its command ends.
    pub fn see(&mut self, step: &Step) -> Option<Range<u64>> {
        let call = step.work.map_or(step.at, |work| self.site_of(step.at, work.key()));
        let has_site = !matches!(step.activity, Activity::Launch | Activity::Transfer) && call.site.is_some();
        // Releases and the like have no site, so the call before them marks the place better.
        let now = if call.site.is_some() || step.work.is_some() {
            (call, has_site)
        } else {
            (self.previous.1, self.previous.2)
        };
        let (previous_ns, previous, had_site) =
            std::mem::replace(&mut self.previous, (step.end_ns, now.0, now.1));

        let idle =
            self.last.map_or(u64::MAX, |last| last.0)..step.work.map_or(u64::MAX, |work| work.start_ns);
        let stretches = [
            (HostWas::Before, previous_ns..step.start_ns, had_site.then_some(previous)),
            (HostWas::Inside, step.start_ns..step.end_ns, has_site.then_some(call)),
            (HostWas::After, step.end_ns..step.work.map_or(0, |work| work.start_ns), None),
        ];
        for (host, times, landmark) in stretches {
            let ns = times.end.min(idle.end).saturating_sub(times.start.max(idle.start));
            if ns > self.longest.ns {
                self.longest = Stretch { ns, host, call, previous, landmark };
            }
        }

        let (work, last) = (step.work?, self.last);
        let mut longest = std::mem::take(&mut self.longest);
        if longest.host == HostWas::Before && longest.call.site.is_none() {
            longest.call = call;
        }
        let last_ns = last.map_or(0, |last| last.0);
        self.busy_ns += work.end_ns.saturating_sub(work.start_ns.max(last_ns));
        if work.end_ns >= last_ns {
            self.last = Some((work.end_ns, work.key(), step.id));
        }
        let (start_ns, before, before_call) = last.filter(|_| work.start_ns >= last_ns + LEAST_NS)?;
        let (ns, commands, calls) = (work.start_ns - start_ns, [before, work.key()], [before_call, step.id]);
        self.add(Seen { start_ns, ns, thread: step.thread, commands, calls, longest });
        Some(idle)
    }

    /// The place of a call that submits `command`. One with no site borrows that of the likeliest earlier call.
    fn site_of(&mut self, at: At, command: CommandKey) -> At {
        let keys = [self.last.map(|last| last.1), None].map(|before| (before, command));
        if at.site.is_none() {
            return keys.iter().find_map(|key| self.sites.get(key)).copied().unwrap_or(at);
        }
        if self.sites.len() >= 4 * MAX_KINDS {
            self.sites.clear();
        }
        self.sites.extend(keys.map(|key| (key, at)));
        at
    }

    fn add(&mut self, gap: Seen) {
        let kind = gap.kind();
        if self.singles.get(LISTED - 1).is_none_or(|shortest| gap.ns > shortest.ns)
            && !self.singles.iter().any(|other| other.ns >= gap.ns && other.kind() == kind)
        {
            self.singles.retain(|shorter| shorter.kind() != kind);
            self.singles.insert(self.singles.partition_point(|longer| longer.ns >= gap.ns), gap);
            self.singles.truncate(LISTED);
        }
        if self.kinds.len() < MAX_KINDS || self.kinds.contains_key(&kind) {
            let (times, example) = self.kinds.entry(kind).or_insert_with(|| (Durations::default(), gap));
            times.add(gap.ns);
            // The example is the gap that is nearest to the mean.
            let mean_ns = times.total() / times.count();
            if gap.ns.abs_diff(mean_ns) <= example.ns.abs_diff(mean_ns) {
                *example = gap;
            }
        }
    }

    pub fn finish(self, process: usize, naming: &Naming, places: &mut SitePlaces) -> Gaps {
        let mut row = |times: &Durations, gap: &Seen| {
            let Stretch { host, call, previous, .. } = gap.longest;
            let (call, place) = naming.call(call, places);
            let previous = (host == HostWas::Before).then(|| naming.call(previous, places));
            let at = place
                .as_ref()
                .map_or(call.clone(), |place| format!("{call} at {}", places::describe(Some(place))));
            let message = match (host, &previous) {
                (_, Some((before, Some(other)))) if Some(other) != place.as_ref() => {
                    format!("in its own code, from {before} at {} to {at}", places::describe(Some(other)))
                }
                (HostWas::Before, _) => format!("in its own code, before {at}"),
                (HostWas::Inside, _) => format!("in {at}"),
                (HostWas::After, _) => {
                    format!("done with {at}, whose command the driver had yet to start")
                }
            };
            let ([before, after], (previous_call, previous_place)) =
                (gap.commands.map(|key| naming.command(key)), previous.unzip());
            Gap {
                count: times.count(),
                total_ns: times.total(),
                median_ns: times.statistics().median_ns,
                before,
                after,
                start_ns: gap.start_ns,
                host,
                call,
                place,
                previous_call,
                previous_place: previous_place.flatten(),
                range: naming.range(gap.thread, gap.start_ns + gap.ns / 2),
                message,
                example: Example { process, calls: gap.calls.into() },
            }
        };
        let mut frequent = Vec::from_iter(self.kinds.values().filter(|(times, _)| times.count() > 1));
        frequent.sort_by_key(|(times, gap)| (Reverse(times.total()), gap.start_ns));
        Gaps {
            frequent: frequent.into_iter().take(LISTED).map(|(times, gap)| row(times, gap)).collect(),
            longest: self.singles.iter().map(|gap| row(&Durations::from_iter([gap.ns]), gap)).collect(),
            host_code: Vec::new(),
        }
    }
}
