//! One suite over every adapter, with validation on.

use crate::without_drivers;
use offtrace_tests::sycl::OneApi;
use offtrace_tests::{Finished, Run, offtrace};

fn on_pocl() -> Run {
    Run::new(offtrace()).args(["devices", "--check", "opencl"])
}

/// The suite passes with no finding, and its provoking checks pass too.
#[track_caller]
fn assert_conforms(run: Run) -> Finished {
    run.clone().arg("--with-errors").bare().assert_success();
    let watched = run.watched();
    watched.assert_clean();
    assert!(watched.stdout.contains("printf from a kernel: 42\n"), "{watched}");
    watched
}

#[test]
fn the_host_conforms_with_no_driver() {
    assert_conforms(without_drivers(&["devices", "--check", "host"]));
}

#[test]
fn the_mock_conforms() {
    assert_conforms(without_drivers(&["devices", "--check", "mock"]));
}

#[test]
fn pocl_conforms_and_its_calls_lie_inside_the_ur_calls() {
    let run = assert_conforms(on_pocl());
    let events = run.trace_events();
    let span = |name: &str| {
        let event = events.iter().find(|event| event["name"] == name && event["ph"] == "X").unwrap();
        let start = event["ts"].as_f64().unwrap();
        start..=start + event["dur"].as_f64().unwrap()
    };
    assert!(span("urProgramBuild").contains(span("clBuildProgram").start()), "{run}");
}

#[test]
fn intels_driver_conforms_with_every_feature_that_opencl_has() {
    let run = assert_conforms(OneApi::V2025.run(offtrace()).args(["devices", "--check", "opencl"]));
    let lacking =
        run.stdout.lines().filter_map(|line| line.strip_prefix("  unsupported ")?.split(':').next());
    assert_eq!(
        Vec::from_iter(lacking),
        ["bindless-images", "virtual-memory", "timestamp-commands", "group-advice"]
    );
}

#[test]
fn an_injected_failure_fails_a_check_with_its_native_name() {
    let inject = on_pocl().env("OFFTRACE_INJECT", "clEnqueueNDRangeKernel=CL_INVALID_GL_OBJECT@1");
    let run = inject.option("--layers", "inject").watched();
    let line = "FAILED      launches: clEnqueueNDRangeKernel failed with CL_INVALID_GL_OBJECT (-60)";
    assert!(!run.status.success() && run.stdout.contains(line), "{run}");
}

#[test]
fn a_sweep_on_pocl_shows_nothing_lost_crashed_hung_or_leaked() {
    // PoCL caches no link, which would otherwise be most of every run.
    for choice in ["--skip", "--only"] {
        let run = on_pocl().args([choice, "linking"]).under("sweep");
        let table = &run.assert_success().stdout;
        assert!(table.contains(" 0 lost, 0 crashed, 0 hung,") && table.ends_with(" 0 leaked\n"), "{run}");
    }
}

#[test]
fn a_c_function_is_a_kernel_of_the_host_device() {
    let program = OneApi::V2025.c_program("tests/programs/runtime/host_kernel.c").build();
    let run = OneApi::V2025.run(program).env("OFFTRACE_ADAPTERS", "host").watched();
    assert_eq!(run.assert_clean().stdout, "1 11 21\n");
}
