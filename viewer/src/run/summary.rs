//! The few lines that end a run: what each door saw, and what was found.

use offtrace_api::Api;
use offtrace_core::finding::read_findings;
use offtrace_core::settings::LayerName;
use offtrace_core::{Finding, Settings, Severity, message, output, read_call_counts};
use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

/// How many repeated findings are listed with their counts.
const REPEATS_SHOWN: usize = 5;

pub struct Summary {
    /// How many calls each API's door saw.
    calls: BTreeMap<Api, u64>,
    pub findings: Vec<Finding>,
    problems: Vec<String>,
    /// Whether the program removed the folder, so that there is nothing to sum up.
    lost: bool,
}

impl Summary {
    pub fn read(folder: &Path) -> Summary {
        let processes = output::process_folders(folder);
        let mut calls = BTreeMap::from_iter(Api::all().map(|api| (api, 0u64)));
        for counts in processes.iter().flatten().filter_map(|process| read_call_counts(process).ok()) {
            for (api, count) in Api::all().zip(counts) {
                calls.entry(api).and_modify(|total| *total = total.saturating_add(count));
            }
        }
        let mut read = read_findings(folder);
        read.problems.extend(crate::analysis::coverage::lines(processes.as_deref().unwrap_or_default()));
        Summary { calls, findings: read.findings, problems: read.problems, lost: processes.is_err() }
    }

    pub fn calls_of(&self, api: Api) -> u64 {
        self.calls.get(&api).copied().unwrap_or(0)
    }

    pub fn total_calls(&self) -> u64 {
        self.calls.values().copied().fold(0, u64::saturating_add)
    }

    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    pub fn print(&self, settings: &Settings, status: ExitStatus) {
        if self.lost {
            return;
        }
        self.problems.iter().for_each(message::say);
        for finding in self.findings.iter().filter(|finding| finding.provisional) {
            message::write_stderr(&offtrace_core::finding::render(
                finding,
                offtrace_core::finding::stderr_has_colour(),
            ));
        }
        let repeated =
            self.findings.iter().filter(|finding| finding.count > 1 && finding.severity > Severity::Note);
        for finding in repeated.take(REPEATS_SHOWN) {
            let place = finding.place().map(|frame| format!(" in {frame}")).unwrap_or_default();
            let call = if finding.call.is_empty() { String::new() } else { format!(" at {}", finding.call) };
            message::say(format!("{} times: {}{call}{place}", finding.count, finding.rule));
        }
        let is_named = |&(&api, &count): &_| {
            count > 0u64 || !crate::doors::of(api).is_some_and(|it| it.is_experimental())
        };
        let doors = Vec::from_iter(
            self.calls.iter().filter(is_named).map(|(api, count)| format!("{count} {}", api.title())),
        );
        let found = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
            let count = self.findings.iter().filter(|finding| finding.severity == severity).count();
            format!("{count} {}{}", severity.name(), if count == 1 { "" } else { "s" })
        });
        let found = match (status.signal(), self.worst()) {
            (None, _) => found.join(", "),
            (Some(_), Some(Severity::Error)) => format!("the run was cut short, after {}", found.join(", ")),
            (Some(_), _) => {
                format!("the run was cut short, before any error and after {}", found[1..].join(", "))
            }
        };
        message::say(format!("{found}; calls seen: {}", doors.join(", ")));
        if self.total_calls() == 0 {
            message::say(format!("no call was seen, so nothing was checked: {}", likely_cause(settings)));
        } else if status.success() && self.worst() <= Some(Severity::Note) {
            deep_would_add(settings).into_iter().for_each(message::say);
        }
    }
}

/// What a run that has checked only calls has left to the layers of `deep`.
fn deep_would_add(settings: &Settings) -> Option<String> {
    use LayerName::{Kernels, Memory};
    let more = [
        (Memory, "the host's own accesses and reads of unwritten memory"),
        (Kernels, "bounds, races and barriers inside kernels"),
    ];
    let more =
        Vec::from_iter(more.iter().filter(|(layer, _)| !settings.layers.has(layer)).map(|(_, what)| *what));
    let has_checks = LayerName::VALIDATE.iter().any(|layer| settings.layers.has(layer));
    (has_checks && !more.is_empty()).then(|| format!("`--deep` would also check {}", more.join("; ")))
}

fn likely_cause(settings: &Settings) -> &'static str {
    if settings.layers.0.is_empty() {
        "no layer is switched on"
    } else if !settings.only.0.is_empty() {
        "OFFTRACE_ONLY may match no process that offloads"
    } else {
        "the program doesn't offload, finds no driver, clears its environment, or brings a loader that \
         takes no layers; `offtrace doctor -- PROGRAM` tells which"
    }
}
