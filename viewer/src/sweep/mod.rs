//! `offtrace sweep`: learns a program's native call sites, then injects a failure at each site, in a run of
//! its own.

mod processes;
mod table;
mod trial;

use crate::doors::Doors;
use crate::run::folder;
use crate::stdout::print;
use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use offtrace_api::{Api, FunctionId};
use offtrace_core::output::{create_private_file, create_private_folder};
use offtrace_core::settings::{self, Value};
use offtrace_core::site::Symbols;
use offtrace_core::{Settings, message};
use offtrace_faults::census::{self, Record, Site};
use offtrace_faults::inject::Injection;
use offtrace_journal::export::write_whole;
use processes::Ending;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use trial::Trial;

const INTERRUPTED: u8 = 128 + libc::SIGINT as u8;
const RESULTS_FILE: &str = "sweep.json";
/// The folder of the run with no injection.
const FIRST_RUN: &str = "first";
/// The program's standard output and error, in the folder of each run.
const OUTPUT_FILE: &str = "output.txt";

#[derive(clap::Args)]
pub struct Args {
    /// The folder for sweep.json, and for the output of the runs that went wrong
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[arg(long, value_name = "NAME", help = status_help())]
    status: Vec<String>,
    /// How many runs at a time [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// When a run counts as hung [default: 10 times the first run, and at least 10s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn time(text: &str) -> Result<Duration, String> {
    let mut problems = Vec::new();
    <Duration as Value>::parse(text.as_ref(), &mut problems).ok_or_else(|| problems.concat())
}

struct Sweep<'a> {
    program: &'a [OsString],
    doors: Doors<'a>,
    folder: &'a Path,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let statuses = statuses(&args.status)?;
    let doors = Doors::new(Settings::of_process(), Some(&args.program[0]))?;
    let folder = folder::claim(args.output.as_deref(), &args.program, &[RESULTS_FILE, FIRST_RUN])?;
    let sweep = Sweep { program: &args.program, doors, folder: &folder.path };
    let reaper = processes::Reaper::start();

    let started = Instant::now();
    let sites = match sweep.learn(args.timeout) {
        Ok(Some(sites)) => sites,
        unlearnt => {
            // The program's orphans must end first, or they would write to the folder again.
            drop(reaper);
            abandon(&folder);
            return unlearnt.map(|_| ExitCode::from(INTERRUPTED));
        }
    };
    let limit = args.timeout.unwrap_or((started.elapsed() * 10).max(Duration::from_secs(10)));
    let planned: Vec<_> =
        sites.iter().flat_map(|site| injections(site, &statuses).map(move |one| (site, one))).collect();
    let jobs = args.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let trials = sweep.try_all(&planned, jobs, limit)?;

    let json = table::json(&trials);
    write_whole(&folder.path.join(RESULTS_FILE), |file| writeln!(file, "{json:#}"))?;
    match args.format {
        Format::Text => print(|out| write!(out, "{}", table::text(&trials)))?,
        Format::Json => print(|out| writeln!(out, "{json:#}"))?,
    }
    message::say(format!("results: {}", folder.shown.join(RESULTS_FILE).display()));
    if processes::interrupted() {
        message::say(format!("interrupted after {} of {} runs", trials.len(), planned.len()));
        return Ok(ExitCode::from(INTERRUPTED));
    }
    Ok(if trials.iter().any(Trial::is_bad) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Leaves `folder` free for the next sweep, after a first run that gave no sites. Keeps what the program
/// printed, under a name of its own.
fn abandon(folder: &folder::Folder) {
    let (first, name) = (folder.path.join(FIRST_RUN), format!("failed-{}.txt", std::process::id()));
    let output = first.join(OUTPUT_FILE);
    if output.metadata().is_ok_and(|file| file.len() > 0)
        && std::fs::rename(output, folder.path.join(&name)).is_ok()
    {
        message::say(format!("the program's output is in {}", folder.shown.join(name).display()));
    }
    // If the first run's folder stays, the next sweep takes a subfolder.
    std::fs::remove_dir_all(first).ok();
    folder.abandon();
}

/// The APIs whose calls a sweep fails: those that drivers implement.
fn native_apis() -> impl Iterator<Item = Api> {
    Api::all().filter(|api| !api.has_adapters())
}

/// For each native API, a failure that any of the API's functions may return.
fn default_statuses() -> Vec<&'static str> {
    native_apis().filter_map(|api| api.statuses().name(api.info().exhausted.0.into())).collect()
}

fn status_help() -> String {
    let defaults = default_statuses().join(" and ");
    format!("A status to fail with, at the sites of its API; may be repeated [default: {defaults}]")
}

fn statuses(given: &[String]) -> Result<Vec<&str>> {
    let known = || native_apis().flat_map(|api| api.statuses().iter()).filter(|(code, _)| *code != 0);
    if let Some(unknown) =
        given.iter().find(|name| !known().any(|(_, known)| known.eq_ignore_ascii_case(name)))
    {
        return Err(anyhow!(
            "unknown failure `{unknown}`{}",
            message::suggestion(unknown, known().map(|(_, name)| name))
        ));
    }
    Ok(if given.is_empty() { default_statuses() } else { given.iter().map(String::as_str).collect() })
}

/// An injection at `site` for each of the statuses that its API has.
fn injections(site: &Site, statuses: &[&str]) -> impl Iterator<Item = Injection> {
    let function = FunctionId::all().find(|&function| function.family() == site.function);
    let of_api = move |status: &&&str| {
        function.is_some_and(|function| function.api().statuses().value(status).is_some())
    };
    statuses
        .iter()
        .filter(of_api)
        .filter_map(|status| Injection::parse(&format!("{}={status}@{}", site.function, site.nth)).ok())
}

impl Sweep<'_> {
    /// Runs the program with no injection, and returns its call sites; `None` if the run was interrupted.
    fn learn(&self, limit: Option<Duration>) -> Result<Option<Vec<Site>>> {
        let name = self.program[0].display();
        let folder = self.folder.join(FIRST_RUN);
        match self
            .run_once(&folder, "", limit.unwrap_or(Duration::MAX))
            .with_context(|| format!("cannot run {name}"))?
        {
            Ending::Interrupted => return Ok(None),
            Ending::TimedOut => {
                return Err(anyhow!("{name} outlasts the time limit with no failure injected"));
            }
            Ending::Ended(status) if !status.success() => {
                message::say(format!("with no failure injected, {name} ends on {status}"))
            }
            Ending::Ended(_) => {}
        }
        let mut sites = Vec::new();
        for record in census::read(&folder)? {
            // Each process counts its own calls, so one injection strikes in every process.
            if let Record::Site(site) = record
                && !sites
                    .iter()
                    .any(|known: &Site| (&known.function, known.nth) == (&site.function, site.nth))
            {
                sites.push(site);
            }
        }
        if sites.is_empty() {
            let apis = native_apis().map(Api::title).collect::<Vec<_>>().join(", ");
            return Err(anyhow!("{name} made no call of a driver ({apis})"));
        }
        Ok(Some(sites))
    }

    fn try_all(&self, planned: &[(&Site, Injection)], jobs: usize, limit: Duration) -> Result<Vec<Trial>> {
        let bar = ProgressBar::new(planned.len() as u64);
        bar.set_style(ProgressStyle::with_template("failing call sites {wide_bar} {pos}/{len}, {eta} left")?);
        let next = AtomicUsize::new(0);
        let work = || -> Result<Vec<(usize, Trial)>> {
            let mut done = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some((site, injection)) = planned.get(index).filter(|_| !processes::interrupted()) else {
                    return Ok(done);
                };
                done.extend(self.try_one(index, site, injection, limit)?.map(|trial| (index, trial)));
                bar.inc(1);
            }
        };
        let mut done = Vec::new();
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs.min(planned.len())).map(|_| scope.spawn(work)).collect();
            let mut results = workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            results.try_for_each(|result| result.map(|trials| done.extend(trials)))
        })?;
        bar.finish_and_clear();

        done.sort_by_key(|(index, _)| *index);
        let mut symbols = Symbols::default();
        Ok(done
            .into_iter()
            .map(|(index, trial)| Trial { place: planned[index].0.place(&mut symbols), ..trial })
            .collect())
    }

    fn try_one(
        &self,
        index: usize,
        site: &Site,
        injection: &Injection,
        limit: Duration,
    ) -> Result<Option<Trial>> {
        let folder = self.folder.join(format!("{:04}-{}", index + 1, site.function));
        let ending = self.run_once(&folder, &injection.to_string(), limit)?;
        let trial = (ending != Ending::Interrupted)
            .then(|| Trial::judge(site, injection, self.program, ending, &folder))
            .transpose()?;
        if !trial.as_ref().is_some_and(Trial::is_bad) {
            std::fs::remove_dir_all(&folder)?;
        }
        Ok(trial)
    }

    fn run_once(&self, folder: &Path, injection: &str, limit: Duration) -> std::io::Result<Ending> {
        create_private_folder(folder)?;
        let output = create_private_file(&folder.join(OUTPUT_FILE))?;
        let mut command = Command::new(&self.program[0]);
        self.doors.apply(&mut command);
        command.args(&self.program[1..]).stdout(output.try_clone()?).stderr(output);
        command.env("OFFTRACE_LAYERS", "errors,inject").env("OFFTRACE_INJECT", injection);
        command.env("OFFTRACE_OUTPUT", folder::as_pattern(folder));
        // The verdicts are read from the findings, so no finding may be suppressed or end the run.
        command.env_remove("OFFTRACE_SUPPRESSIONS").env_remove("OFFTRACE_ON_ERROR");
        processes::run(command.env(census::VARIABLE, "1").env(settings::UNDER_RUN, "1"), limit)
    }
}
