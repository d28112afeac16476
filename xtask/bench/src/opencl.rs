//! What the layers add to OpenCL calls on PoCL, and to a process that never offloads.

use crate::floor;
use crate::table::{Table, Target, figure, interleaved, least, median};
use offtrace_tests::{Finished, Program, Run};
use std::path::Path;
use std::time::Instant;

const QUERIES: u64 = 2_000_000;
const LAUNCHES: u32 = 10_000;
const PAUSED: &str = "bare, with a pause of a microsecond";
const INTERCEPT: &str = "the OpenCL Intercept Layer's tracing";

pub fn measure(table: &mut Table) {
    let program = Program::opencl("xtask/bench/programs/opencl_calls.c").args(["-O2"]).build();
    queries(table, &program);
    footprint(table, &program);
    launches(table, &program);
    pinned_launches(table, &program);
    more_launches(table, &program);
    frames(table);
    start_up(table);
}

/// Runs the program behind the doors with these layers, or without offtrace for `None`. The journal isn't
/// exported.
fn under(run: &Run, layers: Option<&str>) -> Finished {
    let finished = match layers {
        None => run.bare(),
        Some(layers) => run
            .clone()
            .env("OFFTRACE_LAYERS", layers)
            .env(offtrace_core::settings::UNDER_RUN, "1")
            .by_variables(),
    };
    finished.assert_success();
    finished
}

fn querying(program: Run, threads: u32, count: u64) -> Run {
    program.args(["query".into(), threads.to_string(), count.to_string()])
}

/// The program under the OpenCL Intercept Layer's tracing, if its `cliloader` is on the `PATH`.
fn intercepted(program: &Path) -> Option<Run> {
    let loader = which::which("cliloader").ok()?;
    let options = ["--quiet", "--dump-dir", ".", "--chrome-call-logging", "--chrome-device-timeline"];
    Some(Run::new(loader).args(options).arg(program))
}

fn queries(table: &mut Table, program: &Path) {
    let (all, threads) = (Some("trace,validate"), |threads| querying(Run::new(program), threads, QUERIES));
    let mut variants =
        [None, Some(""), Some("validate"), Some("trace"), all].map(|it| (threads(1), it)).to_vec();
    let least_tracer = floor::traced(&threads(1));
    variants.extend([(threads(2), all), (least_tracer.clone(), None), (least_tracer, Some("errors"))]);
    variants.extend(intercepted(program).map(|run| (querying(run, 1, QUERIES / 4), None)));
    let mut clock_reads = Vec::new();
    let samples = interleaved(&variants, 7, |(run, layers)| {
        let output = under(run, *layers).stdout;
        clock_reads.push(figure(&output, "clock_ns"));
        figure(&output, "query_ns")
    });
    let (best, clock): (Vec<f64>, f64) =
        (samples.iter().map(|times| least(times)).collect(), least(&clock_reads));
    table.row("A clock read (`clock_gettime`)", clock, "ns", Target::None);
    for (index, what, target) in [
        (1, "layers off", Target::AtMost(0.1)),
        (2, "`validate`", Target::AtMost(1.0)),
        (3, "`trace`", Target::AtMost(2.0)),
        (6, floor::TRACER, Target::None),
        (7, "the least that a tracer does, behind our way in", Target::None),
        (8, INTERCEPT, Target::None),
    ] {
        if let Some(time) = best.get(index) {
            let added = (time - best[0]).max(0.0) / clock;
            table.row(&format!("Added to `clGetMemObjectInfo`, {what}"), added, "clock reads", target);
        }
    }
    table.row(
        "That call from two threads, `trace,validate`",
        best[5] / best[4],
        "× one thread",
        Target::AtMost(1.5),
    );
}

fn footprint(table: &mut Table, program: &Path) {
    let [short, long] = [QUERIES, 10 * QUERIES].map(|count| {
        under(&querying(Run::new(program).env("OFFTRACE_MAX_SIZE", "unlimited"), 1, count), Some("trace"))
    });
    let added = size(&long.out()) - size(&short.out());
    table.row("Journal for a plain call", added as f64 / (9 * QUERIES) as f64, "bytes", Target::AtMost(40.0));
    let growth = (figure(&long.stdout, "peak_kb") - figure(&short.stdout, "peak_kb")).max(0.0) / 1024.0;
    table.row(
        "Peak resident memory, from 2 to 20 million traced calls",
        growth,
        "MB more",
        Target::AtMost(4.0),
    );
}

/// The bytes of a file, or of all that a folder holds.
pub fn size(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

fn launching(program: Run, count: u32) -> Run {
    program.arg("launch").arg(count.to_string())
}

/// A way to run the launches: its name, the run, the layers, and its target.
type Variant<'a> = (&'static str, Run, Option<&'a str>, Target);

/// Adds a row for each of `variants`, of which the first is the bare one.
fn compare_launches(table: &mut Table, round: &str, variants: &[Variant]) {
    let samples =
        interleaved(variants, 15, |(_, run, layers, _)| figure(&under(run, *layers).stdout, "launch_ns"));
    table.row(&format!("{round}, bare"), median(&samples[0]) / 1000.0, "µs", Target::None);
    for ((what, .., target), times) in variants.iter().zip(&samples).skip(1) {
        let ratios: Vec<f64> = times.iter().zip(&samples[0]).map(|(time, bare)| time / bare).collect();
        table.row(&format!("{round}, {what}"), median(&ratios), "× bare", *target);
    }
}

fn launches(table: &mut Table, program: &Path) {
    let run = launching(Run::new(program), LAUNCHES);
    let mut variants = vec![
        ("bare", run.clone(), None, Target::None),
        (PAUSED, run.clone().arg("paused"), None, Target::None),
        ("the driver's own profiling", run.clone().arg("profiled"), None, Target::None),
        (floor::TRACER, floor::traced(&run), None, Target::None),
        ("`validate`", run.clone(), Some("validate"), Target::None),
        ("`trace`", run.clone(), Some("trace"), Target::None),
        ("`trace,validate`", run, Some("trace,validate"), Target::AtMost(1.4)),
    ];
    variants
        .extend(intercepted(program).map(|run| (INTERCEPT, launching(run, LAUNCHES), None, Target::None)));
    compare_launches(table, "OpenCL launch round", &variants);
}

fn pinned_launches(table: &mut Table, program: &Path) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = cores.trim().split([',', '-']).next().unwrap();
    let run = launching(Run::new("taskset").args(["-c", core]).arg(program), LAUNCHES);
    let checker = floor::checker(&[]);
    let variants = [
        ("bare", run.clone(), None, Target::None),
        (PAUSED, run.clone().arg("paused"), None, Target::None),
        (floor::TRACER, floor::traced(&run), None, Target::None),
        (floor::WITH_SITES, floor::traced(&run), Some(&*checker), Target::None),
        ("`trace`", run.clone(), Some("trace"), Target::None),
        ("`trace,validate`", run, Some("trace,validate"), Target::AtMost(2.0)),
    ];
    compare_launches(table, "That round on one core", &variants);
}

fn more_launches(table: &mut Table, program: &Path) {
    let mut peaks = [Vec::new(), Vec::new()];
    let times = interleaved(&[(0, 10 * LAUNCHES), (1, 100 * LAUNCHES)], 3, |&(index, count)| {
        let output = under(&launching(Run::new(program), count), Some("trace,validate")).stdout;
        peaks[index].push(figure(&output, "peak_kb"));
        figure(&output, "launch_ns")
    });
    let what = "A million rounds under `trace,validate`, against a tenth as many";
    table.row(
        &format!("{what}: a round"),
        least(&times[1]) / least(&times[0]),
        "× as long",
        Target::AtMost(1.2),
    );
    let growth = (least(&peaks[1]) - least(&peaks[0])).max(0.0) / 1024.0;
    table.row(&format!("{what}: peak memory"), growth, "MB more", Target::AtMost(4.0));
}

fn frames(table: &mut Table) {
    let program = Program::opencl("xtask/bench/programs/opencl_frames.c").args(["-O2"]).build();
    let (run, what) = (Run::new(program).arg("1000"), "A small frame with new buffers and kernels");
    let watched = [("trace,validate", 1.3), ("validate,memory", 3.0)];
    let variants = [None, Some(watched[0].0), Some(watched[1].0)];
    let samples = interleaved(&variants, 9, |&layers| figure(&under(&run, layers).stdout, "frame_ns"));
    table.row(&format!("{what}, bare"), median(&samples[0]) / 1000.0, "µs", Target::None);
    for ((layers, limit), times) in watched.into_iter().zip(&samples[1..]) {
        let ratios: Vec<f64> = times.iter().zip(&samples[0]).map(|(time, bare)| time / bare).collect();
        table.row(&format!("{what}, `{layers}`"), median(&ratios), "× bare", Target::AtMost(limit));
    }
}

/// The measured process links OpenCL's loader, as do many programs that never offload.
fn start_up(table: &mut Table) {
    const STARTS: u32 = 500;
    let run =
        Run::new("sh").args(["-c".into(), format!("for i in $(seq {STARTS}); do clinfo --version; done")]);
    let samples = interleaved(&[None, Some("trace,validate")], 3, |&layers| {
        let started = Instant::now();
        under(&run, layers);
        started.elapsed().as_secs_f64() * 1e3 / f64::from(STARTS)
    });
    let added = (least(&samples[1]) - least(&samples[0])).max(0.0);
    table.row("Added to a process that never offloads", added, "ms", Target::AtMost(10.0));
}
