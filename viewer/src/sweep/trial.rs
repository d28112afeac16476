//! The verdict on one run with one injected failure.

use super::processes::Ending;
use anyhow::{Context, Result};
use offtrace_api::FunctionId;
use offtrace_core::finding::read_findings;
use offtrace_core::site::Frame;
use offtrace_core::{Finding, Rule, Severity};
use offtrace_faults::census::{self, Record, Site};
use offtrace_faults::inject::Injection;
use serde::Serialize;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

/// What became of an injected failure. The worst verdicts come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Verdict {
    Hung,
    Crashed,
    /// The adapter dropped the failure, or returned a status that hides the failure's kind.
    Lost,
    /// The failure reached the program.
    Kept,
    /// The adapter recovered from the failure, by a fallback or a retry.
    Handled,
    /// This run never made the call.
    Unreached,
}

impl Verdict {
    pub const ALL: [Verdict; 6] =
        [Verdict::Kept, Verdict::Handled, Verdict::Lost, Verdict::Crashed, Verdict::Hung, Verdict::Unreached];
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        ["hung", "crashed", "lost", "kept", "handled", "unreached"][verdict as usize]
    }
}

#[derive(Serialize)]
pub struct Trial {
    pub verdict: Verdict,
    /// The native function that was failed.
    pub call: String,
    /// The adapter's call that made the native call.
    pub beneath: Option<String>,
    pub place: Option<Frame>,
    /// The value of `OFFTRACE_INJECT`.
    pub inject: String,
    /// What happened, in words.
    pub detail: String,
    /// The functions that made the objects which the error path left behind.
    pub leaked: Vec<String>,
    /// A shell command that does this run again.
    pub command: String,
}

impl Trial {
    pub fn is_bad(&self) -> bool {
        self.verdict <= Verdict::Lost || !self.leaked.is_empty()
    }

    pub fn judge(
        site: &Site,
        injection: &Injection,
        program: &[OsString],
        ending: Ending,
        folder: &Path,
    ) -> Result<Trial> {
        let records = census::read(folder)
            .with_context(|| format!("cannot read the records in {}", folder.display()))?;
        let findings = read_findings(folder).findings;
        let is_about_injection = |finding: &&Finding| {
            let native = finding.native.as_ref().filter(|native| native.code == injection.status.0);
            finding.rule == Rule::LostNativeError.id()
                && native.is_some_and(|native| {
                    FunctionId::named(&native.call).is_some_and(|function| injection.covers(function))
                })
        };
        let finding = findings.iter().filter(is_about_injection).max_by_key(|finding| finding.severity);
        let (verdict, detail) = verdict(site, &records, finding, ending);
        let leaked = records
            .into_iter()
            .filter_map(|record| if let Record::Leaked(maker) = record { Some(maker) } else { None });
        Ok(Trial {
            verdict,
            call: site.function.clone(),
            beneath: site.beneath.clone(),
            place: None,
            inject: injection.to_string(),
            detail,
            leaked: leaked.collect(),
            command: command(injection, program),
        })
    }
}

fn verdict(site: &Site, records: &[Record], finding: Option<&Finding>, ending: Ending) -> (Verdict, String) {
    let returned = records.iter().find_map(|record| match record {
        Record::Returned { failure } => Some(failure),
        _ => None,
    });
    let failed = returned.and_then(Option::as_ref);
    let after = finding.map(|finding| format!("{} {}", finding.call, finding.message));
    let Ending::Ended(status) = ending else {
        return (
            Verdict::Hung,
            after.map_or("no end within the time limit".into(), |after| format!("{after}, then hung")),
        );
    };
    match (status.signal(), finding) {
        _ if !records.contains(&Record::Struck) => {
            (Verdict::Unreached, "the calls differ from run to run".into())
        }
        // SIGABRT after a failed call is no crash: an uncaught exception is how the program reports the
        // failure.
        (Some(signal), _) if signal != libc::SIGABRT || failed.is_none() => {
            (Verdict::Crashed, after.map_or(status.to_string(), |after| format!("{after}, then {status}")))
        }
        (_, None) if returned.is_none() => (Verdict::Crashed, format!("{status} inside the call")),
        (_, Some(finding)) if finding.severity > Severity::Note => (Verdict::Lost, after.unwrap_or_default()),
        _ => match failed {
            Some(status) => (
                Verdict::Kept,
                format!("{} returned {status}", site.beneath.as_ref().unwrap_or(&site.function)),
            ),
            None => (Verdict::Handled, "a probe, a retry or a fallback".into()),
        },
    }
}

fn command(injection: &Injection, program: &[OsString]) -> String {
    let quote = |word: &OsString| {
        let quoted = shlex::bytes::try_quote(word.as_encoded_bytes()).unwrap_or_default();
        String::from_utf8_lossy(&quoted).into_owned()
    };
    let adapters = std::env::var_os("OFFTRACE_ADAPTERS")
        .map(|adapters| format!("OFFTRACE_ADAPTERS={} ", quote(&adapters)));
    let program: Vec<String> = program.iter().map(quote).collect();
    format!(
        "{}OFFTRACE_INJECT={injection} offtrace run -- {}",
        adapters.unwrap_or_default(),
        program.join(" ")
    )
}
