//! The runtime's CUDA adapter.

use crate::source;
use offtrace_tests::{Program, Run, mock_cuda, offtrace};
use serde_json::Value;
use std::path::PathBuf;

fn nvrtc() -> PathBuf {
    Program::c(source("nvrtc.c")).library("libnvrtc.so.12").build()
}

fn empty_library(name: &str) -> PathBuf {
    Program::c("tests/programs/runtime/empty_library.c").library(name).build()
}

fn conformance() -> Run {
    conformance_with(&[nvrtc()])
}

/// The conformance suite on the mock driver, with the folders of `libraries` on the library path.
fn conformance_with(libraries: &[PathBuf]) -> Run {
    let folders = libraries.iter().map(|library| library.parent().unwrap().into());
    let path = std::env::join_paths([mock_cuda::folder()].into_iter().chain(folders)).unwrap();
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
fn a_closed_pipe_hides_no_failed_check() {
    let run = conformance().args(["--only", "launches"]).env("MOCK_CUDA_FAIL", "cuLaunchKernel=701@1");
    let finished = run.into_closed_pipe();
    assert_eq!(finished.status.code(), Some(1), "{finished}");
}

#[test]
fn an_unknown_status_of_nvrtc_keeps_its_function_name_and_number() {
    let run = conformance().env("MOCK_NVRTC_STATUS", "54321").bare();
    assert!(run.stdout.contains("nvrtcCompileProgram failed with NVRTC_ERROR_NEW (54321)"), "{run}");
}

#[test]
fn the_nvrtc_of_the_drivers_release_is_chosen_over_a_newer_toolkits() {
    let libraries = [empty_library("libnvrtc.so"), empty_library("libnvrtc.so.13"), nvrtc()];
    let run = conformance_with(&libraries).args(["--only", "launches"]).bare();
    assert!(run.assert_success().stdout.contains("ok          launches"), "{run}");
}

#[test]
fn a_function_that_nvrtc_lacks_is_an_error_that_names_it() {
    let run = conformance_with(&[empty_library("libnvrtc.so.12")]).args(["--only", "launches"]).bare();
    let said = |text| run.stdout.contains(text);
    assert!(said("needs NVRTC") && said("undefined symbol: nvrtcGetNumSupportedArchs"), "{run}");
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
