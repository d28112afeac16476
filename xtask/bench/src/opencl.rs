//! What the layers add to OpenCL calls on PoCL, and to a process that never offloads.

use crate::table::{Table, Target, figure, interleaved, least, median};
use offtrace_tests::{Finished, Program, Run};
use std::path::Path;
use std::time::Instant;

const QUERIES: u64 = 2_000_000;

pub fn measure(table: &mut Table) {
    let program = Run::new(Program::opencl("xtask/bench/programs/opencl_calls.c").args(["-O2"]).build());
    queries(table, &program);
    footprint(table, &program);
    launches(table, &program);
    start_up(table);
}

/// Runs bare for `None`; otherwise behind the doors with these layers. The journal isn't exported.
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

fn querying(program: &Run, threads: u32, count: u64) -> Run {
    program.clone().args(["query".into(), threads.to_string(), count.to_string()])
}

fn queries(table: &mut Table, program: &Run) {
    let all = Some("trace,validate");
    let variants = [(None, 1), (Some(""), 1), (Some("validate"), 1), (Some("trace"), 1), (all, 1), (all, 2)];
    let mut clock_reads = Vec::new();
    let samples = interleaved(&variants, 7, |&(layers, threads)| {
        let output = under(&querying(program, threads, QUERIES), layers).stdout;
        clock_reads.push(figure(&output, "clock_ns"));
        figure(&output, "query_ns")
    });
    let (best, clock): (Vec<f64>, f64) =
        (samples.iter().map(|times| least(times)).collect(), least(&clock_reads));
    table.row("A clock read (`clock_gettime`)", clock, "ns", Target::None);
    for (index, what, limit) in [(1, "layers off", 0.1), (2, "`validate`", 1.0), (3, "`trace`", 2.0)] {
        let added = (best[index] - best[0]).max(0.0) / clock;
        table.row(
            &format!("Added to `clGetMemObjectInfo`, {what}"),
            added,
            "clock reads",
            Target::AtMost(limit),
        );
    }
    table.row(
        "That call from two threads, `trace,validate`",
        best[5] / best[4],
        "× one thread",
        Target::AtMost(1.5),
    );
}

fn footprint(table: &mut Table, program: &Run) {
    let [short, long] =
        [QUERIES, 10 * QUERIES].map(|count| under(&querying(program, 1, count), Some("trace")));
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

fn size(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

fn launches(table: &mut Table, program: &Run) {
    let run = program.clone().arg("launch");
    let variants = [None, Some("validate"), Some("trace"), Some("trace,validate")];
    let samples = interleaved(&variants, 15, |&layers| figure(&under(&run, layers).stdout, "launch_ns"));
    for (layers, times) in variants.iter().flatten().zip(&samples[1..]) {
        let ratios: Vec<f64> = times.iter().zip(&samples[0]).map(|(time, bare)| time / bare).collect();
        let target = if layers.contains(',') { Target::AtMost(1.5) } else { Target::None };
        table.row(&format!("OpenCL launch round, `{layers}`"), median(&ratios), "× bare", target);
    }
}

/// The process links OpenCL's loader, as many do that never offload.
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
