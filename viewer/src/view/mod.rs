//! `offtrace view`: a run as one page that needs no server and no network.

mod document;
mod timeline;
mod trace;

use crate::analysis;
use crate::stdout::print;
use anyhow::Context;
use document::Page;
use offtrace_core::message;
use offtrace_journal::export::write_whole;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use timeline::Collector;

const PAGE_FILE: &str = "report.html";

#[derive(clap::Args)]
pub struct Args {
    /// The output folders of one run
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The page to write [default: report.html in the first folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    window: crate::window::Args,
    /// Only write the page
    #[arg(long)]
    no_open: bool,
    /// Leave the program's source lines out of the page
    #[arg(long)]
    no_source: bool,
    /// Put the trace into the page, for Perfetto, if it compresses to this many megabytes
    #[arg(long, value_name = "MB", default_value = "16")]
    max_trace: u32,
    /// The Perfetto that the page hands the trace to
    #[arg(long, value_name = "URL", default_value = "https://ui.perfetto.dev", value_parser = parse_address)]
    perfetto: String,
}

fn parse_address(text: &str) -> Result<String, &'static str> {
    let is_web = text.starts_with("https://") || text.starts_with("http://");
    is_web.then(|| text.into()).ok_or("expected an address that starts with https:// or http://")
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let path = std::path::absolute(args.output.clone().unwrap_or_else(|| args.folders[0].join(PAGE_FILE)))?;
    if !may_replace(&path) {
        return Err(anyhow::anyhow!(
            "{} is not a page of offtrace's; choose another file with -o",
            path.display()
        ));
    }
    let window = args.window.window()?;
    let mut collector = Collector::new(Default::default());
    let mut report = analysis::analyse(&args.folders, &[], window, Some(&mut collector))?;
    // Only now is it known which calls the page leads to, and so must not be merged.
    if collector.has_merged() {
        collector = Collector::new(report.calls_named().collect());
        report = analysis::analyse(&args.folders, &[], window, Some(&mut collector))?;
    }
    let (timeline, slices) = collector.finish(&report)?;
    let trace = trace::compress(&args.folders, window, args.max_trace)?;
    let page = Page::new(&report, timeline, &args.perfetto, !args.no_source);

    let write = |file: &mut std::fs::File| {
        let mut out = BufWriter::new(file);
        page.write(&mut out, &slices, trace.as_deref()).map_err(std::io::Error::other)?;
        out.flush()
    };
    write_whole(&path, write)
        .with_context(|| format!("cannot write {}; -o chooses another file", path.display()))?;
    report.missing.iter().for_each(message::say);
    print(|out| writeln!(out, "{}", message::printable(&path.to_string_lossy())))?;
    if !args.no_open {
        open(&path);
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether `path` is free, or holds an earlier page.
fn may_replace(path: &Path) -> bool {
    let Ok(file) = path.symlink_metadata() else { return true };
    let mut start = Vec::new();
    file.is_file()
        && std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start)).is_ok()
        && (start.is_empty() || String::from_utf8_lossy(&start).contains(document::SIGNATURE))
}

/// Opens the page in `$BROWSER`, or in the desktop's default browser, and doesn't wait for the browser.
fn open(page: &Path) {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let desktop = variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".into());
    let Some(browser) = variable("BROWSER").or(desktop) else {
        return message::say(
            "there is no display here; the page needs no other file, so copy it to a machine with a display",
        );
    };
    let mut command = Command::new(&browser);
    if let Err(error) =
        command.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        message::say(format!("cannot start {browser}: {error}; open the page yourself"));
    }
}
