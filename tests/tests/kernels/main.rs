//! The `kernels` layer on real OpenCL drivers and through Level Zero: faults inside OpenCL C and SYCL kernels are named,
//! correct kernels give their own results, and what isn't checked is counted.

use offtrace_core::{Severity, kernel_log, output};
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Case, Finished, Program, Run, level_zero, tool};

const FAULTS: &str = "tests/programs/kernels/faults.c";
const LEGAL: &str = "tests/programs/kernels/legal.c";
const ORDERING: &str = "tests/programs/kernels/ordering.c";
const REPORTED: &str = "tests/programs/kernels/reported.c";
const SYCL: &str = "tests/programs/kernels/sycl.cpp";

fn on_pocl(source: &str) -> Run {
    Run::new(Program::opencl(source).build()).option("--layers", "kernels")
}

fn on_intel(source: &str) -> Run {
    OneApi::V2025.run(Program::opencl(source).build()).option("--layers", "kernels")
}

/// For each kernel that was launched, why it ran as it is.
fn reasons(finished: &Finished) -> Vec<Option<String>> {
    let processes = output::process_folders(&finished.out()).unwrap();
    processes.iter().flat_map(|folder| kernel_log::read(folder)).map(|entry| entry.unchecked).collect()
}

/// Checks each case and its twin. A faulty run must live, a correct one must print what it prints bare, and every
/// kernel must have been checked.
fn check(source: &str, run: &Run) {
    Case::check_with(source, |case| {
        let finished = case.check(run);
        let reasons = reasons(finished.assert_success());
        assert!(!reasons.is_empty() && reasons.iter().all(Option::is_none), "{reasons:?}: {finished}");
        if case.rule.is_none() {
            assert_eq!(finished.stdout, run.clone().arg(&case.name).bare().stdout, "{finished}");
        }
        finished
    });
}

#[test]
fn faults_on_pocl() {
    check(FAULTS, &on_pocl(FAULTS));
}

#[test]
fn faults_on_intels_driver() {
    check(FAULTS, &on_intel(FAULTS));
}

#[test]
fn correct_kernels_on_pocl() {
    check(LEGAL, &on_pocl(LEGAL));
}

#[test]
fn correct_kernels_on_intels_driver() {
    check(LEGAL, &on_intel(LEGAL));
}

#[test]
fn ordering_on_pocl() {
    check(ORDERING, &on_pocl(ORDERING));
}

#[test]
fn ordering_on_intels_driver() {
    check(ORDERING, &on_intel(ORDERING));
}

#[test]
fn publicly_reported_faults() {
    check(REPORTED, &on_pocl(REPORTED));
    check(REPORTED, &on_intel(REPORTED));
}

#[test]
fn sycl_on_intels_adapter_and_on_ours() {
    let run = sycl::program(SYCL).option("--layers", "deep");
    check(SYCL, &run);
    check(SYCL, &run.option("--adapters", "opencl"));
}

#[test]
fn sycl_at_other_levels_of_optimisation() {
    for level in ["-O0", "-O2"] {
        let program = Program::with(tool("dpcpp/bin/icpx"), SYCL).args(["-fsycl", level]).build();
        check(SYCL, &OneApi::V2025.run(program).option("--layers", "deep"));
    }
}

#[test]
fn faults_on_level_zero() {
    let source = "tests/programs/level_zero/inside_kernels.c";
    check(source, &level_zero::program(source).option("--layers", "deep"));
}

#[test]
fn sycl_kernels_on_each_adapter_for_level_zero() {
    let program = Program::with(tool("dpcpp/bin/icpx"), SYCL).args(["-fsycl", "-O2"]).build();
    for (variable, value) in level_zero::ADAPTERS {
        let run = level_zero::run(OneApi::V2025, &program).env("ONEAPI_DEVICE_SELECTOR", "level_zero:*");
        let run = run.env(variable, value);
        check(SYCL, &run.clone().option("--layers", "validate,kernels"));
        // Under `memory`, an adapter makes lists and waits for them beneath calls of ours.
        let finished = run.option("--layers", "deep").arg("missing_barrier").watched();
        assert_eq!(finished.alarms().first().map(|it| &*it.rule), Some("kernel-race"), "{finished}");
    }
}

#[test]
fn a_finding_starts_at_the_kernels_line_and_goes_on_with_the_launch() {
    let finished = on_pocl(FAULTS).arg("read_past_end").watched();
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    let place = finding.place().unwrap();
    assert_eq!(
        (finding.severity, place.line, place.function.as_deref()),
        (Severity::Error, Some(3), Some("k"))
    );
    assert!(place.source_line().unwrap().contains("out[i] = in["), "{finished}");
    let related = Vec::from_iter(finding.related.iter().map(|related| related.title()));
    assert_eq!(related, ["the launch: clEnqueueNDRangeKernel", "the allocation of `in`: clCreateBuffer"]);
    assert!(finished.messages().contains(&"kernels checked: 1 of 1"), "{finished}");
}

#[test]
fn settings_choose_the_kernels_and_the_checks() {
    let racing = on_pocl(FAULTS).arg("missing_barrier");
    assert_eq!(racing.clone().option("--kernels", "blur,?").watched().alarms()[0].rule, "kernel-race");
    assert_eq!(reasons(racing.clone().option("--kernels", "blur*").watched().assert_clean()), []);
    assert_eq!(reasons(racing.option("--kernel-races", "off").watched().assert_clean()), [None]);
}

/// Intel's driver needs no program on the `PATH`, as PoCL needs a linker.
#[test]
fn without_a_compiler_the_kernel_runs_as_it_is_and_the_summary_says_what_to_install() {
    let finished = on_intel(FAULTS).args(["read_past_end", "fixed"]).env("PATH", "/nowhere").watched();
    let is_told = |line: &&str| line.contains("1 not checked") && line.contains("llvm-spirv-15");
    assert!(finished.assert_clean().messages().iter().any(is_told), "{finished}");
}
