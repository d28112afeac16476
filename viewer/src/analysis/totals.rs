//! The sums over all the processes of a run, and their conversion into the report's rows.

use super::advice::Earned;
use super::ledger::CommandKey;
use super::model::{self, Example, FORMAT_VERSION, Launches, Place, Report, Time};
use super::named::{MAX_NAMES, Named};
use super::operators::OperatorTotals;
use super::places::CallPlace;
use super::{Durations, Statistics, short_names};
use offtrace_core::{CallId, WorkKind};
use offtrace_journal::read::Work;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many different kernels and copies are told apart in one range.
const MAX_WORK_PER_RANGE: usize = 200;
/// How many kernels and copies the report lists for all ranges together.
const MAX_WORK_LISTED: usize = 4 * MAX_NAMES;

/// How many of a kernel's sites, and of its sets of sizes, are listed.
const MAX_DETAILS: usize = 8;

/// Durations, with the call of the longest.
#[derive(Default)]
pub struct Timed {
    pub times: Durations,
    /// Its duration, the index of its process, and its id.
    longest: (u64, usize, Option<CallId>),
}

impl Timed {
    #[inline]
    pub fn add(&mut self, ns: u64, process: usize, call: Option<CallId>) {
        self.times.add(ns);
        self.longest = self.longest.max((ns, process, call));
    }

    pub fn merge(&mut self, other: &Timed) {
        self.times.merge(&other.times);
        self.longest = self.longest.max(other.longest);
    }

    fn longest(&self) -> Example {
        Example::of(self.longest.1, self.longest.2)
    }
}

/// The device work of one name.
#[derive(Default)]
pub struct WorkTotal {
    pub timed: Timed,
    pub bytes: u64,
    pub is_fill: bool,
    pub is_collective: bool,
    sites: Vec<Place>,
    launches: Vec<Launches>,
}

impl WorkTotal {
    pub fn add_site(&mut self, place: impl FnOnce() -> Option<Place>) {
        let place = (self.sites.len() < MAX_DETAILS).then(place).flatten();
        self.sites.extend(place.filter(|place| !self.sites.contains(place)));
    }

    pub fn add_launches(&mut self, more: Launches) {
        match self
            .launches
            .iter_mut()
            .find(|known| (&known.items, &known.group) == (&more.items, &more.group))
        {
            Some(known) => {
                (known.count, known.total_ns) =
                    (known.count + more.count, known.total_ns.saturating_add(more.total_ns))
            }
            None => self.launches.push(more),
        }
        self.launches.sort_by(|a, b| (b.total_ns, &a.items).cmp(&(a.total_ns, &b.items)));
        self.launches.truncate(MAX_DETAILS);
    }
}

/// The calls of one function.
#[derive(Default)]
pub struct CallTotal {
    pub times: Durations,
    pub failed: u64,
}

/// The ranges of one name.
#[derive(Default)]
pub struct RangeTotal {
    pub times: Durations,
    /// The device time of copies and fills, then the device time of kernels.
    work_ns: [u64; 2],
    blocked_ns: u64,
    /// The count and time of each kernel or copy.
    work: FxHashMap<CommandKey, (u64, u64)>,
}

impl RangeTotal {
    pub fn add_work(&mut self, key: CommandKey, ns: u64) {
        let sum = &mut self.work_ns[usize::from(key.0)];
        *sum = sum.saturating_add(ns);
        if self.work.len() < MAX_WORK_PER_RANGE || self.work.contains_key(&key) {
            let (count, total_ns) = self.work.entry(key).or_default();
            (*count, *total_ns) = (*count + 1, total_ns.saturating_add(ns));
        }
    }

    pub fn add_wait(&mut self, ns: u64) {
        self.blocked_ns = self.blocked_ns.saturating_add(ns);
    }
}

/// Durations by function and place.
pub type ByPlace = FxHashMap<CallPlace, Timed>;

/// The sums so far.
#[derive(Default)]
pub struct Totals {
    pub kernels: Named<WorkTotal>,
    pub copies: Named<WorkTotal>,
    /// By function: the program's own calls, then the calls nested beneath the program's.
    pub calls: Named<[CallTotal; 2]>,
    pub counted_calls: BTreeMap<String, u64>,
    pub ranges: Named<RangeTotal>,
    pub operators: OperatorTotals,
    pub blocked: ByPlace,
    pub builds: ByPlace,
    pub launch_latency: Durations,
    pub queue_delay: Durations,
    pub advice: Earned,
    pub devices: Vec<model::Device>,
    pub processes: Vec<model::Process>,
    /// Each sentence about missing data, with the indices of the processes that it is about.
    pub problems: BTreeMap<String, Vec<usize>>,
}

impl Totals {
    /// The number of the work's name, among the kernels or else among the copies.
    pub fn work_number(&mut self, work: &Work) -> u32 {
        if work.kind == WorkKind::Kernel {
            self.kernels.number(work.name)
        } else {
            self.copies.number(work.name)
        }
    }

    /// The report's figures, without its findings and its description of the run.
    pub fn into_report(mut self) -> Report {
        let (operators, lines) = std::mem::take(&mut self.operators).into_rows();
        let kernels = self.kernels.rows.iter().map(|(name, total)| model::Kernel {
            name: name.clone(),
            short_name: String::new(),
            time: total.timed.times.statistics(),
            longest: total.timed.longest(),
            sites: total.sites.clone(),
            launches: total.launches.clone(),
        });
        let mut report = Report {
            version: FORMAT_VERSION,
            missing: self.missing(),
            time: self.time(),
            kernels: largest_first(kernels, |row| (&row.time, &row.name)),
            copies: largest_first(self.copies.rows.iter().map(transfer), |row| (&row.time, &row.name)),
            calls: self.calls(0),
            nested_calls: self.calls(1),
            ranges: largest_first(self.ranges.rows.iter().map(|row| self.range(row)), |row| {
                (&row.time, &row.name)
            }),
            operators,
            lines,
            blocked: by_place(self.blocked),
            builds: by_place(self.builds),
            counted_calls: self.counted_calls,
            advice: self.advice.into_rows(),
            devices: self.devices,
            processes: self.processes,
            ..Report::default()
        };
        let short = short_names::of(
            report.kernels.iter().map(|kernel| (&*kernel.name, kernel.sites.first().map(|site| &site.frame))),
        );
        report.kernels.iter_mut().zip(short).for_each(|(kernel, short)| kernel.short_name = short);
        report.run.calls = sum(report.calls.iter().chain(&report.nested_calls), |row| row.time.count);
        report
    }

    fn missing(&self) -> Vec<String> {
        let sentence = |(problem, processes): (&String, &Vec<usize>)| {
            let names = Vec::from_iter(processes.iter().take(3).map(|index| &*self.processes[*index].name))
                .join(", ");
            match processes.len() {
                ..=3 => format!("{names}: {problem}"),
                count => format!("{names} and {} more: {problem}", count - 3),
            }
        };
        self.problems.iter().map(sentence).collect()
    }

    fn time(&self) -> Time {
        let transfers =
            |fills: bool| self.copies.rows.iter().filter(move |(_, total)| total.is_fill == fills);
        let if_any = |times: &Durations| (times.count() > 0).then(|| times.statistics());
        let most = |value: fn(&model::Process) -> u64| self.processes.iter().map(value).max().unwrap_or(0);
        Time {
            wall_ns: most(|process| process.end_ns),
            busy_ns: sum(&self.devices, |device| device.busy_ns),
            idle_ns: sum(&self.devices, |device| device.idle_ns),
            overlap_ns: sum(&self.devices, |device| device.overlap_ns),
            kernel_ns: sum(&self.kernels.rows, |(_, total)| total.timed.times.total()),
            copy_ns: sum(transfers(false), |(_, total)| total.timed.times.total()),
            fill_ns: sum(transfers(true), |(_, total)| total.timed.times.total()),
            call_ns: sum(&self.processes, |process| process.call_ns),
            blocked_ns: sum(self.blocked.values(), |timed| timed.times.total()),
            build_ns: sum(self.builds.values(), |timed| timed.times.total()),
            launch_latency: if_any(&self.launch_latency),
            queue_delay: if_any(&self.queue_delay),
            peak_memory_bytes: most(|process| process.peak_memory_bytes),
            peak_in_use_bytes: self.processes.iter().filter_map(|process| process.peak_in_use_bytes).max(),
        }
    }

    fn calls(&self, level: usize) -> Vec<model::Calls> {
        let made = self
            .calls
            .rows
            .iter()
            .map(|(name, totals)| (name, &totals[level]))
            .filter(|(_, total)| total.times.count() > 0);
        let rows = made.map(|(name, total)| model::Calls {
            name: name.clone(),
            time: total.times.statistics(),
            failed: total.failed,
        });
        largest_first(rows, |row| (&row.time, &row.name))
    }

    fn range(&self, (name, total): &(String, RangeTotal)) -> model::Range {
        let mut largest = Vec::from_iter(&total.work);
        largest.sort_by_key(|(key, (_, total_ns))| (Reverse(*total_ns), **key));
        let listed = largest.into_iter().take(MAX_WORK_LISTED / self.ranges.rows.len());
        let work = Vec::from_iter(listed.map(|(&(is_kernel, number), &(count, total_ns))| {
            let names = if is_kernel { &self.kernels } else { &self.copies };
            model::RangeWork { name: names.name(number).into(), count, total_ns }
        }));
        let [copy_ns, kernel_ns] = total.work_ns;
        model::Range {
            name: name.clone(),
            time: total.times.statistics(),
            kernel_ns,
            copy_ns,
            blocked_ns: total.blocked_ns,
            work,
        }
    }
}

/// A sum that a damaged journal's absurd times can't overflow.
pub fn sum<T>(rows: impl IntoIterator<Item = T>, value: impl Fn(T) -> u64) -> u64 {
    rows.into_iter().map(value).fold(0, u64::saturating_add)
}

fn largest_first<T>(rows: impl Iterator<Item = T>, key: impl Fn(&T) -> (&Statistics, &String)) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|a, b| {
        let ((a_time, a_name), (b_time, b_name)) = (key(a), key(b));
        (Reverse(a_time.total_ns), a_name).cmp(&(Reverse(b_time.total_ns), b_name))
    });
    rows
}

fn transfer((name, total): &(String, WorkTotal)) -> model::Transfer {
    let bytes_per_second = match total.timed.times.total() {
        0 => 0,
        ns => (total.bytes as f64 * 1e9 / ns as f64) as u64,
    };
    model::Transfer {
        name: name.clone(),
        time: total.timed.times.statistics(),
        bytes: total.bytes,
        bytes_per_second,
    }
}

fn by_place(places: ByPlace) -> Vec<model::CallsAt> {
    let rows = places.into_iter().map(|((name, place), timed)| model::CallsAt {
        name,
        place,
        time: timed.times.statistics(),
        longest: timed.longest(),
    });
    largest_first(rows, |row| (&row.time, &row.name))
}
