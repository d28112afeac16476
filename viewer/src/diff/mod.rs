//! `offtrace diff`: what got slower or faster between two runs, and which findings are new.

mod findings;
mod times;

use crate::analysis::model::Report;
use crate::analysis::table::{write_list, write_table};
use crate::analysis::units::{duration, place};
use crate::analysis::{self, write_findings};
use crate::stdout::{print, print_json};
use offtrace_core::{Finding, Severity};
use serde::Serialize;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use times::{Change, Verdict};

/// The version of the JSON format. Adding a field doesn't change it.
const FORMAT_VERSION: u32 = 1;
const REGRESSED: u8 = 1;

#[derive(clap::Args)]
#[command(
    after_help = "The exit status is 1 after a regression, 2 if the runs can't be compared, and otherwise 0."
)]
pub struct Args {
    /// The output folder of the earlier run
    before: PathBuf,
    /// The output folder of the later run
    after: PathBuf,
    #[command(flatten)]
    window: crate::window::Args,
    /// The least change in time that counts, in percent
    #[arg(long, value_name = "PERCENT", default_value = "20", value_parser = parse_percent)]
    threshold: f64,
    /// What makes the exit status 1
    #[arg(long, value_enum, value_name = "LIST", value_delimiter = ',', default_value = "slower,findings")]
    fail_on: Vec<Regression>,
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// How many findings, and rows of each table, the text has at most
    #[arg(long, value_name = "N", default_value = "15")]
    top: usize,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Regression {
    /// Device work or a range that got slower
    Slower,
    /// A new error or warning
    Findings,
    /// Nothing
    Never,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// The result, and the output of `--format json`.
#[derive(Serialize)]
struct Difference<'a> {
    version: u32,
    threshold_percent: f64,
    /// Whether the exit status is 1.
    regressed: bool,
    missing: Vec<String>,
    wall_ns: [u64; 2],
    /// What changed beyond the noise, the largest change first.
    changes: Vec<Change>,
    new_findings: Vec<&'a Finding>,
    fixed_findings: Vec<&'a Finding>,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').trim().parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("expected a percentage, such as 10".into())
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let window = args.window.window()?;
    let before = analysis::analyse(&[&args.before], &[&args.after], window, None)?;
    let after = analysis::analyse(&[&args.after], &[&args.before], window, None)?;
    let changes = times::changes(&before, &after, args.threshold / 100.0);
    let new_findings = findings::only_in(&after.findings, &before.findings);
    let is_slower = changes.iter().any(Change::is_regression);
    let has_new_finding = new_findings.iter().any(|finding| finding.severity > Severity::Note);
    let missing =
        |run: &Report, which: &str| Vec::from_iter(run.missing.iter().map(|what| format!("{which}: {what}")));
    let difference = Difference {
        version: FORMAT_VERSION,
        threshold_percent: args.threshold,
        regressed: (is_slower && args.fail_on.contains(&Regression::Slower))
            || (has_new_finding && args.fail_on.contains(&Regression::Findings)),
        missing: [missing(&before, "before"), missing(&after, "after")].concat(),
        wall_ns: [before.time.wall_ns, after.time.wall_ns],
        changes,
        new_findings,
        fixed_findings: findings::only_in(&before.findings, &after.findings),
    };
    match args.format {
        Format::Text => print(|out| write_text(out, &difference, args.top))?,
        Format::Json => print_json(&difference)?,
    }
    // A run that saw nothing would otherwise pass as faster and free of findings.
    if (before.run.is_empty() || after.run.is_empty()) && !difference.regressed {
        return Err(anyhow::anyhow!("a run that saw no call can't be compared"));
    }
    if (before.run.calls == 0 || after.run.calls == 0) && !window.is_whole() && !difference.regressed {
        return Err(anyhow::anyhow!("a window that holds no call can't be compared"));
    }
    Ok(if difference.regressed { REGRESSED.into() } else { ExitCode::SUCCESS })
}

fn write_text(out: &mut impl Write, difference: &Difference, top: usize) -> io::Result<()> {
    let [before, after] = difference.wall_ns.map(duration);
    writeln!(out, "Wall time: {before} before, {after} after")?;
    write_list(out, "Missing", &difference.missing)?;
    let tables = [
        ("Slower", Verdict::Slower),
        ("Faster", Verdict::Faster),
        ("Only after", Verdict::New),
        ("Only before", Verdict::Gone),
    ];
    for (title, verdict) in tables {
        let rows =
            Vec::from_iter(difference.changes.iter().filter(|change| change.verdict == verdict).map(row));
        let headings = ["change", "before", "after", "median", "count", "kind", "name"];
        write_table(out, title, headings, rows.into_iter(), top)?;
    }
    if difference.changes.is_empty() {
        writeln!(out, "\nNo time changed by more than {}% and its noise", difference.threshold_percent)?;
    }
    write_findings(out, "New findings", &difference.new_findings, Severity::Warning, top)?;
    let fixed = difference.fixed_findings.iter().filter(|finding| finding.severity > Severity::Note);
    let fixed =
        fixed.map(|finding| format!("{}: {}  {}", finding.rule, finding.call, place(finding.place())));
    write_list(out, "Findings that are gone", &Vec::from_iter(fixed))
}

fn row(change: &Change) -> [String; 7] {
    let (before, after) = (&change.before, &change.after);
    let both =
        |before: String, after: String| if before == after { after } else { format!("{before} -> {after}") };
    let median = |side: &times::Side| side.median_ns.map_or("-".into(), duration);
    [
        change.percent.map_or("-".into(), |percent| format!("{percent:+.0}%")),
        duration(before.total_ns),
        duration(after.total_ns),
        both(median(before), median(after)),
        both(before.count.to_string(), after.count.to_string()),
        change.kind.name().into(),
        change.name.clone(),
    ]
}
