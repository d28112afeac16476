//! From a run's journals to a [`Report`], for `report`, `view` and `diff`.
//!
//! The journals are streamed, one process at a time. An analysis that needs events in order, or a call
//! together with its device work, keeps a window of bounded size, so memory doesn't grow with the run's
//! length.

mod activity;
mod advice;
mod command;
mod course;
pub mod coverage;
mod devices;
mod durations;
pub mod findings;
pub mod in_flight;
mod launches;
mod ledger;
mod memory;
pub mod model;
mod named;
mod naming;
mod operators;
mod output;
mod pass;
mod places;
mod provenance;
mod ranges;
mod short_names;
mod sorting;
mod sources;
mod straggler;
pub mod table;
mod totals;
pub mod units;

pub use activity::Activity;
pub use durations::{Durations, Statistics};
pub use output::write_findings;
pub use places::{SitePlaces, calling, describe as describe_place};
pub use short_names::shorten as short_name;

use crate::window::Window;
use model::Report;
use offtrace_journal::read::{Call, Range, Run, Work};
use pass::Pass;
use places::Places;
use std::path::Path;
use totals::Totals;

/// Sees the events as the analysis reads them, process after process.
pub trait Observer {
    /// A thread of the current process, before its first event.
    fn thread(&mut self, id: u32, name: &str);
    /// A call, with what it does.
    fn call(&mut self, call: &Call, activity: Activity);
    /// Device work.
    fn work(&mut self, work: &Work);
    /// A range.
    fn range(&mut self, range: &Range);
    /// The bytes that the process has allocated, from `time_ns` on.
    fn memory(&mut self, time_ns: u64, bytes: u64);
    /// The end of a process's events.
    fn end_process(&mut self, places: &mut SitePlaces);
}

/// Analyses the run in `folders`. Only a path that isn't a run is an error: any other part that can't be
/// read is named in [`Report::missing`]. The caller analyses the folders in `also_read` too.
pub fn analyse(
    folders: &[impl AsRef<Path>],
    also_read: &[&Path],
    window: Window,
    mut observer: Option<&mut dyn Observer>,
) -> anyhow::Result<Report> {
    let mut run = Run::open(folders)?;
    let read = findings::of(&run, also_read);
    let unchecked = coverage::unchecked(&run);
    let launchers = provenance::take_launchers(&mut run);
    let progress = crate::progress::show(&mut run, "analysing", 1);
    let (mut totals, mut places) = (Totals::default(), Places::default());
    let (mut courses, mut unfinished) = (Vec::new(), Vec::new());
    for (index, process) in run.processes.iter().enumerate() {
        let mut pass = Pass::new(index, process, window, &mut totals);
        let summary = process.read(|record| pass.take(record, &mut observer));
        if pass.needs_second_reading() {
            progress.inc_length(process.bytes);
        }
        let mut places = places.of(&summary.sites);
        let outcome = pass.finish(&summary, &mut places);
        courses.push(outcome.course);
        unfinished.extend(Some((index, outcome.unfinished)).filter(|(_, calls)| !calls.is_empty()));
        if let Some(observer) = &mut observer {
            observer.end_process(&mut places);
        }
    }
    let in_flight = in_flight::rows(&run, &unfinished);
    progress.finish_and_clear();

    let mut report = Report { findings: read.findings, unchecked, in_flight, ..totals.into_report() };
    report.window = Some(window).filter(|window| !window.is_whole());
    report.time.wall_ns = report.time.wall_ns.saturating_sub(window.from_ns);
    report.run.launchers = launchers;
    provenance::describe(&run, &mut report);
    report.straggler = straggler::find(&report.processes);
    judge(&mut report, courses);
    report.missing.extend(read.problems);
    sources::note_changes(&run, &mut report);
    Ok(report)
}

/// Gives the report the verdict of the process that the others wait for: the straggler, or else the process with
/// device work that lasts longest.
fn judge(report: &mut Report, mut courses: Vec<course::Course>) {
    let lasts = |(_, process): &(usize, &model::Process)| {
        (process.work_end_ns.is_some(), process.end_ns.saturating_sub(process.start_ns))
    };
    let longest = report.processes.iter().enumerate().max_by_key(lasts).map(|(index, _)| index);
    let has_times = report.time.wall_ns > 0 && (report.run.calls > 0 || report.time.busy_ns > 0);
    let Some(index) = report.straggler.as_ref().map(|rank| rank.process).or(longest).filter(|_| has_times)
    else {
        return;
    };
    let course = courses.swap_remove(index);
    let has_ranks = report.processes.iter().filter(|process| process.rank.is_some()).count() > 1;
    report.verdict = Some(course.verdict(report.time.wall_ns, has_ranks));
    (report.steps, report.gaps) = (course.steps, course.gaps);
}
