//! The HIP door, rules and adapter: on Debian's real runtime with no GPU, and on the test runtime.

use offtrace_tests::{Case, Program, Run, hip, offtrace};
use serde_json::Value;

fn door(case: &str) -> Run {
    hip::program("tests/programs/hip/door.c").arg(case)
}

#[test]
fn each_rule_fires_and_its_twin_is_silent() {
    let source = "tests/programs/hip/faults.c";
    Case::check_each(source, &hip::program(source));
}

#[test]
fn a_binary_of_hipcc_gets_its_bare_statuses_from_the_real_runtime() {
    let run = Run::new(
        Program::with("hipcc", "tests/programs/hip/saxpy.cpp").args(["--offload-arch=gfx906"]).build(),
    );
    let (bare, watched) = (run.bare(), run.watched());
    assert_eq!((bare.status, &bare.stdout), (watched.status, &watched.stdout), "{watched}");
    assert!(bare.stdout.starts_with("count: ") && watched.alarms().is_empty(), "{watched}");
    let calls = watched.trace_names("hip");
    for call in ["__hipRegisterFatBinary", "hipMalloc", "hipLaunchKernel", "hipMemcpy"] {
        assert!(calls.iter().any(|name| name == call), "{call} is not among {calls:?}");
    }
}

#[test]
fn the_trace_has_kernels_copies_and_ranges() {
    let finished = door("timeline").watched();
    let kernels = finished.assert_clean().trace_names("kernel");
    assert!(
        matches!(&kernels[..], [fill, copy] if fill.starts_with("fill") && copy.starts_with("copy")),
        "{kernels:?}"
    );
    assert_eq!((finished.trace_names("gpu_memcpy").len(), finished.trace_names("gpu_memset").len()), (2, 3));
    let trace = finished.trace_events();
    for name in ["all", "step", "done"] {
        assert!(trace.iter().any(|event| event["name"] == name), "{name}");
    }
}

#[test]
fn the_last_error_is_as_bare_in_both_kinds_of_release() {
    for (release, expected) in [("6", "9 9 0 0\n"), ("7", "9 9 0 101\n")] {
        let run = door("last_error").env("TEST_HIP_RELEASE", release);
        assert_eq!([run.bare().stdout, run.option("--layers", "trace,deep").watched().stdout], [expected; 2]);
    }
}

#[test]
fn a_launch_that_a_layer_fails_sets_the_last_error() {
    let run = door("last_error_of_a_launch").env("OFFTRACE_INJECT", "hipLaunchKernel=hipErrorOutOfMemory");
    assert_eq!(run.watched().stdout, "2\n");
}

#[test]
fn lookups_find_what_they_find_bare_and_are_watched() {
    let (bare, watched) = (door("lookups").bare(), door("lookups").watched());
    assert_eq!([&bare.stdout, &watched.assert_clean().stdout], ["42 0\n"; 2]);
    assert_eq!(watched.trace_names("hip").iter().filter(|name| *name == "hipMemset").count(), 4);
}

#[test]
fn doctor_and_devices_know_hip() {
    for (command, words) in [("doctor", "HIP      works"), ("devices", "OFFTRACE_ADAPTERS=hip")] {
        let finished = hip::run(offtrace()).arg(command).bare();
        assert!(finished.stdout.contains(words), "{finished}");
    }
}

fn conformance() -> Run {
    hip::run(offtrace()).args(["devices", "--check", "hip"]).env("MOCK_CUDA_DEVICES", "1")
}

#[test]
fn the_adapter_passes_the_conformance_suite() {
    let finished = conformance().watched();
    assert_eq!(
        finished.assert_clean().unsupported_checks(),
        ["sub-devices", "images", "bindless-images", "linking", "native-handles"],
        "{finished}"
    );
    conformance().arg("--with-errors").bare().assert_success();
}

#[test]
fn the_adapter_keeps_hips_status_and_words() {
    let finished = conformance().env("MOCK_CUDA_FAIL", "cuLaunchKernel=701@1").bare();
    assert!(
        finished.stdout.contains("hipModuleLaunchKernel failed with hipErrorLaunchOutOfResources (701): "),
        "{finished}"
    );
}

#[test]
fn the_adapters_sweep_is_clean() {
    let finished = conformance().under("sweep");
    let sweep: Value =
        serde_json::from_slice(&std::fs::read(finished.assert_success().out().join("sweep.json")).unwrap())
            .unwrap();
    let sites = sweep["sites"].as_array().unwrap();
    assert!(
        sites.iter().any(|site| site["call"] == "hipModuleLaunchKernel" && site["verdict"] == "kept"),
        "{finished}"
    );
    assert!(
        finished.stdout.contains(" 0 lost, 0 crashed, 0 hung,") && finished.stdout.ends_with(" 0 leaked\n"),
        "{finished}"
    );
}
