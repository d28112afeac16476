//! What a run's layers did not check, for the summary and for the report.

use offtrace_core::settings::LayerName;
use offtrace_core::site::demangle;
use offtrace_core::watch::{Extent, read_coverage};
use offtrace_core::{kernel_log, trouble};
use offtrace_faults::inject;
use offtrace_journal::read::Run;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// How many kernels are named for one reason.
const KERNELS_NAMED: usize = 2;
/// How many characters of a kernel's name are shown.
const NAME_LENGTH: usize = 40;

/// The summary's lines for these processes' folders.
pub fn lines(processes: &[PathBuf]) -> Vec<String> {
    ranges(processes).into_iter().chain(kernels(processes)).chain(inject::never_fired(processes)).collect()
}

/// The layers that any process ran under; `None` if none says.
fn layers(run: &Run) -> Option<BTreeSet<&str>> {
    let mut lists = run.processes.iter().filter_map(|process| process.identity.layers.as_ref()).peekable();
    lists.peek().is_some().then(|| lists.flatten().map(String::as_str).collect())
}

/// Whether any layer checked the calls; `None` if the run doesn't say.
pub(super) fn is_validated(run: &Run) -> Option<bool> {
    let mut checking = LayerName::VALIDATE.into_iter().chain([LayerName::Memory, LayerName::Kernels]);
    layers(run).map(|layers| checking.any(|layer| layers.contains(&*layer.to_string())))
}

/// The report's lines: the checks that were off, what the others left out, and our own trouble during the run.
pub(super) fn unchecked(run: &Run) -> Vec<String> {
    let names = LayerName::VALIDATE.map(|layer| layer.to_string());
    let off =
        layers(run).map(|layers| Vec::from_iter(names.into_iter().filter(|name| !layers.contains(&**name))));
    let mut sentences = match (is_validated(run), off.unwrap_or_default()) {
        (Some(false), _) => vec!["the run was not validated: `--layers validate` checks its calls".into()],
        (_, off) if off.is_empty() => Vec::new(),
        (_, off) => vec![format!("the checks of `{}` were off", off.join("`, `"))],
    };
    let folders = Vec::from_iter(run.processes.iter().map(|process| process.folder.clone()));
    sentences.extend(ranges(&folders));
    // The first line only counts the kernels.
    sentences.extend(Some(kernels(&folders)).filter(|lines| lines.len() > 1).into_iter().flatten());
    sentences.extend(inject::never_fired(&folders));
    sentences.extend(BTreeSet::from_iter(folders.iter().flat_map(|folder| trouble::read(folder))));
    sentences
}

/// How many kernels were checked, and a line for each reason why others were not.
fn kernels(processes: &[PathBuf]) -> Vec<String> {
    let mut by_reason: BTreeMap<Option<String>, BTreeSet<String>> = BTreeMap::new();
    for entry in processes.iter().flat_map(|folder| kernel_log::read(folder)) {
        by_reason
            .entry(entry.unchecked.map(|reason| reason.lines().take(1).collect()))
            .or_default()
            .insert(entry.kernel);
    }
    let total = BTreeSet::from_iter(by_reason.values().flatten()).len();
    let checked = by_reason.remove(&None).map_or(0, |kernels| kernels.len());
    let reasons = by_reason.into_iter().map(|(reason, kernels)| {
        let name = |symbol: &String| String::from_iter(demangle(symbol).chars().take(NAME_LENGTH));
        let names = Vec::from_iter(kernels.iter().take(KERNELS_NAMED).map(name)).join("`, `");
        let more = if kernels.len() > KERNELS_NAMED { ", …" } else { "" };
        format!("  {} not checked, as {} (`{names}`{more})", kernels.len(), reason.unwrap_or_default())
    });
    (total > 0).then(|| format!("kernels checked: {checked} of {total}")).into_iter().chain(reasons).collect()
}

/// `None` if every range was watched whole.
fn ranges(processes: &[PathBuf]) -> Option<String> {
    let counts = Vec::from_iter(processes.iter().filter_map(|folder| read_coverage(folder).ok()).flatten());
    let count = |wanted: Extent| {
        counts
            .iter()
            .filter(|(extent, _)| *extent == wanted)
            .fold(0u64, |sum, (_, count)| sum.saturating_add(*count))
    };
    let total = Extent::ALL.map(count).into_iter().fold(0, u64::saturating_add);
    let parts = Extent::ALL.into_iter().filter(|&extent| count(extent) > 0);
    let parts = Vec::from_iter(parts.map(|extent| format!("{} {}", count(extent), words(extent))));
    (count(Extent::Whole) < total)
        .then(|| format!("ranges that the host must leave alone: {}", parts.join("; ")))
}

fn words(extent: Extent) -> &'static str {
    match extent {
        Extent::Whole => "watched whole",
        Extent::Part => "watched in part, as they share pages with other data",
        Extent::NoWatchpoint => "not watched, as they fill no page and perf_event_open gives no watchpoint",
        Extent::HeldBack => "not watched, as their commands may wait for the host",
        Extent::TooCostly => "not watched, to bound the cost",
        Extent::NoHandler => "not watched, as another tool handles SIGSEGV or our libraries aren't preloaded",
    }
}
