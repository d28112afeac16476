//! The host's own accesses under the `memory` layer: each fault is named at the host's line while the program goes
//! on, and correct programs are neither blamed nor harmed.

use offtrace_core::Severity;
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Case, Finished, Program, Run, mock_cuda};

const FAULTS: &str = "tests/programs/watch/faults.c";
const SMALL: &str = "tests/programs/watch/small.c";
const LEGAL: &str = "tests/programs/watch/legal.c";
const SYCL: &str = "tests/programs/watch/sycl.cpp";
const REPORTED: &str = "tests/programs/watch/reported.cpp";
const CUDA: &str = "tests/programs/cuda/host_access.c";

fn on_pocl(source: &str) -> Run {
    Run::new(Program::opencl(source).build())
}

/// Without `order`, whose `host-buffer-changed` names some of the same faults.
fn watching(run: Run) -> Run {
    run.option("--layers", "params,lifetime,errors,memory")
}

/// Checks each case and its twin. The faulty run must also get the right data.
fn check(source: &str, run: &Run) {
    let check_case = |case: &Case| _ = case.check(run).assert_success();
    let cases = Case::all_in(source);
    let failed = cases.iter().filter(|case| std::panic::catch_unwind(|| check_case(case)).is_err());
    assert_eq!(Vec::from_iter(failed.map(|case| &case.name)), [""; 0], "these cases failed");
}

fn coverage(finished: &Finished) -> &str {
    let line = finished
        .messages()
        .into_iter()
        .find_map(|line| line.strip_prefix("ranges that the host must leave alone: "));
    line.unwrap_or_else(|| panic!("the summary counts no ranges: {finished}"))
}

#[test]
fn faults_on_pocl() {
    check(FAULTS, &watching(on_pocl(FAULTS)));
}

#[test]
fn faults_on_intels_driver() {
    check(FAULTS, &watching(OneApi::V2025.run(Program::opencl(FAULTS).build())));
}

/// Containers often forbid `perf_event_open`.
#[test]
fn a_range_that_fills_no_page_has_watchpoints_or_is_counted() {
    let run = watching(on_pocl(SMALL));
    let first = run.clone().arg("last_element").watched();
    if coverage(&first).contains("perf_event_open") {
        first.assert_clean();
    } else {
        check(SMALL, &run);
    }
}

#[test]
fn correct_programs_are_silent_and_unharmed() {
    check(LEGAL, &on_pocl(LEGAL).option("--layers", "deep"));
    check(LEGAL, &OneApi::V2025.run(Program::opencl(LEGAL).build()).option("--layers", "deep"));
}

/// The C library has other string functions for a processor without AVX-512.
#[test]
fn correct_programs_are_silent_with_the_string_functions_of_avx2() {
    let run = on_pocl(LEGAL).env("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512F,-AVX512VL");
    for case in
        ["neighbours", "short_neighbours", "text_before_changed_memory", "text_before_changing_memory"]
    {
        run.clone().arg(case).option("--layers", "deep").watched().assert_clean();
    }
}

#[test]
fn sycl_on_intels_adapter_and_on_ours() {
    let run = sycl::program(SYCL).option("--layers", "deep");
    check(SYCL, &run);
    check(SYCL, &run.option("--adapters", "opencl"));
}

#[test]
fn reported_faults() {
    let run = sycl::program(REPORTED).option("--layers", "deep");
    for case in Case::all_in(REPORTED) {
        let faulty = run.clone().arg(&case.name).watched();
        let is_named =
            case.marks.iter().all(|mark| faulty.alarms().iter().any(|alarm| mark.is_met_by(alarm)));
        assert!(is_named || coverage(&faulty).contains("perf_event_open"), "{faulty}");
        run.clone().args([&case.name, "fixed"]).watched().assert_clean();
    }
}

#[test]
fn pinned_and_managed_memory() {
    check(CUDA, &mock_cuda::run(mock_cuda::program(CUDA).build()).option("--layers", "deep"));
}

#[test]
fn a_finding_has_the_hosts_line_the_command_and_the_missing_wait() {
    let finished = on_pocl(FAULTS).arg("wrong_queue").option("--deep", "--layers=log").watched();
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    assert_eq!(finding.severity, Severity::Error);
    assert_eq!(finding.place().and_then(|frame| frame.function.as_deref()), Some("sum"));
    assert_eq!(Vec::from_iter(finding.related.iter().map(|related| &*related.call)), ["clEnqueueReadBuffer"]);
    assert!(finding.help.contains("clFinish on queue #2"), "{finished}");
    assert!(
        finished.stderr.contains("clCreateContext("),
        "`--deep` has replaced the other layers: {finished}"
    );
}

#[test]
fn the_default_layers_watch_nothing() {
    let finished = on_pocl(FAULTS).arg("never_mapped").watched();
    assert!(!finished.assert_clean().stderr.contains("must leave alone"), "{finished}");
}

#[test]
fn variables_alone_switch_watching_on() {
    let finished = on_pocl(FAULTS).arg("saved_early").env("OFFTRACE_LAYERS", "deep").by_variables();
    Case::all_in(FAULTS).iter().find(|case| case.name == "saved_early").unwrap().assert_found(&finished);
}

#[test]
fn what_is_not_watched_is_counted() {
    let gated = on_pocl(LEGAL).arg("gated").option("--layers", "deep").watched();
    assert_eq!(coverage(&gated), "1 not watched, as their commands may wait for the host");

    let unpreloaded = Run::new("env").arg("LD_PRELOAD=").arg(Program::opencl(FAULTS).build());
    let finished = unpreloaded.args(["early_read", "fixed"]).option("--layers", "deep").watched();
    assert!(coverage(finished.assert_clean()).starts_with("1 not watched, as another tool"), "{finished}");
}
