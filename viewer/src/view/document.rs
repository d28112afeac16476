//! Puts the page's files and a run's data together into one HTML document.

use super::timeline::Timeline;
use crate::analysis::findings;
use crate::analysis::model::{Place, Report};
use crate::stdout::escape_in_json;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use offtrace_core::Finding;
use offtrace_core::site::Frame;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::io::{self, Write};

/// What marks a file as one of these pages.
pub const SIGNATURE: &str = r#"<meta name="generator" content="offtrace view">"#;

const TEMPLATE: &str = include_str!("page/index.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPTS: [&str; 13] = [
    include_str!("page/text.js"),
    include_str!("page/lanes.js"),
    include_str!("page/paint.js"),
    include_str!("page/timeline.js"),
    include_str!("page/controls.js"),
    include_str!("page/answers.js"),
    include_str!("page/tables.js"),
    include_str!("page/kernels.js"),
    include_str!("page/plots.js"),
    include_str!("page/verdict.js"),
    include_str!("page/summary.js"),
    include_str!("page/perfetto.js"),
    include_str!("page/main.js"),
];

/// How many source lines are shown on each side of a call site, and how many characters of each line.
const CONTEXT_LINES: u32 = 1;
const LINE_LENGTH: usize = 300;

/// The data that the page's scripts read.
#[derive(Serialize)]
pub struct Page<'a> {
    report: &'a Report,
    timeline: Timeline,
    findings: Vec<Entry<'a>>,
    /// For each piece of advice, and for each call or command in flight, an index into `sources`.
    advice_sources: Vec<Option<usize>>,
    in_flight_sources: Vec<Option<usize>>,
    sources: Vec<Source<'a>>,
    perfetto: &'a str,
}

/// A finding, once for all the processes that raised it.
#[derive(Serialize)]
struct Entry<'a> {
    finding: &'a Finding,
    /// The processes that raised it, if several did.
    raisers: Option<String>,
    process: Option<usize>,
    /// The finding's time on the timeline, if its process was traced.
    time_ns: Option<u64>,
    /// For the finding's call and then each related call, an index into [`Page::sources`].
    sources: Vec<Option<usize>>,
}

/// A place, with the numbered lines around it.
#[derive(Serialize)]
struct Source<'a> {
    frame: &'a Frame,
    /// None are given of a file that was changed after the run.
    lines: Vec<(u32, String)>,
    is_changed: bool,
}

impl<'a> Page<'a> {
    /// Gathers the page's data, which reads the program's source files if `with_source`.
    pub fn new(report: &'a Report, timeline: Timeline, perfetto: &'a str, with_source: bool) -> Page<'a> {
        let (mut sources, mut indices) = (Vec::new(), FxHashMap::default());
        let mut source = |frame: Option<&'a Frame>| {
            let frame = frame?;
            Some(*indices.entry(frame).or_insert_with(|| {
                let is_changed =
                    frame.file.as_ref().is_some_and(|file| report.changed_sources.contains(file));
                let lines =
                    if with_source && !is_changed { frame.source_lines(CONTEXT_LINES) } else { Vec::new() };
                let cut = |(number, text): (u32, String)| (number, text.chars().take(LINE_LENGTH).collect());
                sources.push(Source { frame, lines: lines.into_iter().map(cut).collect(), is_changed });
                sources.len() - 1
            }))
        };
        let entry = |same: Vec<&'a Finding>| {
            let process_of = |finding: &Finding| {
                report
                    .processes
                    .iter()
                    .position(|process| process.folder == finding.process && process.rank == finding.rank)
            };
            // A process's folder may be missing, and the finding's call with it.
            let present = same.iter().find_map(|&finding| Some((finding, Some(process_of(finding)?))));
            let (finding, process) = present.unwrap_or((same[0], None));
            let raisers = (same.len() > 1).then(|| findings::raisers(&same));
            let stacks =
                std::iter::once(&finding.stack).chain(finding.related.iter().map(|related| &related.stack));
            let is_traced = process.is_some_and(|index| report.processes[index].state != "untraced");
            let sources = stacks.map(|stack| source(Frame::users(stack))).collect();
            Entry { finding, raisers, process, time_ns: is_traced.then_some(finding.time_ns), sources }
        };
        let findings = findings::fold(&report.findings).into_iter().map(entry).collect();
        let mut of_place = |place: &'a Option<Place>| source(place.as_ref().map(|place| &place.frame));
        let advice_sources = report.advice.iter().map(|advice| of_place(&advice.place)).collect();
        let in_flight_sources = report.in_flight.iter().map(|row| of_place(&row.place)).collect();
        Page { report, timeline, findings, advice_sources, in_flight_sources, sources, perfetto }
    }

    /// Writes the document, with the timeline's `slices` and the `trace`, both gzipped.
    pub fn write(&self, out: &mut impl Write, slices: &[u8], trace: Option<&[u8]>) -> io::Result<()> {
        for line in TEMPLATE.lines() {
            match line {
                "<!-- style -->" => writeln!(out, "<style>\n{STYLE}</style>")?,
                "<!-- data -->" => {
                    // With no `<`, nothing in the data can end its element or begin a comment.
                    let json = escape_in_json(&serde_json::to_string(self)?, |character| character == '<');
                    writeln!(out, r#"<script id="page" type="application/json">{json}</script>"#)?;
                    write_bytes(out, "slices", slices)?;
                    writeln!(out, "<script>\n\"use strict\";\n{}</script>", SCRIPTS.join("\n"))?;
                    // The trace comes last, so that the page is drawn while the browser still reads the
                    // trace.
                    trace.map_or(Ok(()), |trace| write_bytes(out, "trace", trace))?;
                }
                _ => writeln!(out, "{line}")?,
            }
        }
        Ok(())
    }
}

fn write_bytes(out: &mut impl Write, id: &str, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, r#"<script id="{id}" type="application/gzip">{}</script>"#, BASE64.encode(bytes))
}
