//! The runtime's CUDA adapter.

use crate::source;
use offtrace_tests::{Program, Run, mock_cuda, offtrace};
use serde_json::Value;

fn conformance() -> Run {
    let nvrtc = Program::c(source("nvrtc.c")).library("libnvrtc.so.12").build();
    let path = std::env::join_paths([&mock_cuda::folder(), nvrtc.parent().unwrap()]).unwrap();
    let run = Run::new(offtrace()).args(["devices", "--check", "cuda"]).env("LD_LIBRARY_PATH", path);
    // On a newer driver the adapter would prefer an installed NVRTC 13 to the mock.
    run.env("MOCK_CUDA_VERSION", "12090")
}

#[test]
fn the_conformance_suite_passes_with_validation_on() {
    let run = conformance().option("--layers", "validate").watched();
    assert!(run.assert_clean().calls()[2] > 0, "the adapter's calls pass the door: {run}");
    let lacking: Vec<_> = run
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("  unsupported ")?.split(':').next())
        .collect();
    assert_eq!(lacking, ["sub-devices", "images"], "{run}");
}

#[test]
fn mistakes_get_their_status_and_their_cause() {
    let run = conformance().arg("--with-errors").bare();
    assert!(run.assert_success().stdout.contains("ok          register-limit"), "{run}");
}

#[test]
fn a_driver_from_before_cuda_12_4_still_launches() {
    let run = conformance().env("MOCK_CUDA_VERSION", "12020").bare();
    assert!(run.stdout.contains("ok          local-memory"), "{run}");
}

#[test]
fn an_unknown_status_keeps_its_function_and_number() {
    let run = conformance().env("MOCK_CUDA_FAIL", "cuLaunchKernel=54321@1").bare();
    assert!(run.stdout.contains("cuLaunchKernel failed with unknown status 54321"), "{run}");
}

#[test]
fn a_sweep_shows_nothing_lost_crashed_hung_or_leaked() {
    let run = conformance().under("sweep");
    let sweep: Value =
        serde_json::from_slice(&std::fs::read(run.assert_success().out().join("sweep.json")).unwrap())
            .unwrap();
    let sites = sweep["sites"].as_array().unwrap();
    assert!(sites.iter().any(|site| site["call"] == "cuLaunchKernel" && site["verdict"] == "kept"), "{run}");
    assert!(
        run.stdout.contains(" 0 lost, 0 crashed, 0 hung,") && run.stdout.ends_with(" 0 leaked\n"),
        "{run}"
    );
}
