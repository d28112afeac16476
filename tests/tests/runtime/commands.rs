//! `offtrace demo` and `offtrace devices`.

use crate::without_drivers;
use offtrace_tests::{Program, Run, offtrace};
use serde_json::Value;
use std::path::Path;

#[test]
fn the_demo_finds_its_race_and_draws_kernels_with_no_driver() {
    let run = without_drivers(&["demo", "-o", "out"]).bare();
    let alarms = run.assert_success().alarms();
    assert_eq!(
        alarms.iter().map(|finding| &*finding.rule).collect::<Vec<_>>(),
        ["unordered-access"],
        "{run}"
    );
    let named = |frame: &offtrace_core::site::Frame| {
        frame.function.as_deref().is_some_and(|it| it.contains("download_snapshot"))
    };
    assert!(alarms[0].stack.iter().any(named), "{run}");
    let kernels =
        run.trace_events().into_iter().filter(|event| event["cat"] == "kernel" && event["name"] == "diffuse");
    assert_eq!(kernels.count(), 24, "{run}");
}

#[test]
fn the_fixed_demo_is_clean_and_right() {
    let run = without_drivers(&["demo", "--fixed", "-o", "out"]).bare();
    // After n steps the centre has C(2n, n) / 4^n of the heat.
    assert!(
        run.assert_clean().stdout.starts_with("step  6: the centre of the rod is at 225.6 degrees\n"),
        "{run}"
    );
}

fn listing(run: Run) -> Value {
    serde_json::from_str(&run.args(["--format", "json"]).bare().assert_success().stdout).unwrap()
}

#[test]
fn with_no_driver_the_host_is_chosen_and_the_absence_explained() {
    let listing = listing(without_drivers(&["devices"]).env("OFFTRACE_ADAPTERS", "opencl,host"));
    assert_eq!([&listing["devices"][0]["selector"], &listing["devices"][0]["status"]], ["host:0", "chosen"]);
    assert_eq!(listing["absent_backends"][0]["reason"], "the driver has no platform");
}

#[test]
fn a_selector_rejects_with_a_reason_and_capabilities_are_listed() {
    let run = Run::new(offtrace()).arg("devices").env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu");
    assert!(run.bare().stdout.contains("no   it matches no term of ONEAPI_DEVICE_SELECTOR"));
    let chosen = &listing(run)["devices"][0];
    assert_eq!(
        [&chosen["backend"], &chosen["status"], &chosen["atomic_scopes"][0]],
        ["opencl", "chosen", "work_item"]
    );
    assert_eq!(chosen["usm"], serde_json::json!(["device", "shared", "host"]));
}

#[test]
fn a_bad_selector_is_an_error_that_names_it() {
    let run = without_drivers(&["devices"]).env("ONEAPI_DEVICE_SELECTOR", "opncl:*").bare();
    assert!(!run.status.success() && run.stderr.contains("did you mean opencl?"), "{run}");
}

/// Why `offtrace devices` has no OpenCL, when `loader` is the first `libOpenCL.so.1` on the library path.
fn opencl_absence(loader: &Path) -> String {
    let run = Run::new(offtrace()).arg("devices").env("OFFTRACE_ADAPTERS", "opencl,host");
    let listing = listing(run.env("LD_LIBRARY_PATH", loader.parent().unwrap()));
    listing["absent_backends"][0]["reason"].as_str().unwrap().into()
}

#[test]
fn a_loader_that_cannot_be_opened_is_explained_in_the_dynamic_linkers_words() {
    let folder = tempfile::tempdir().unwrap();
    let loader = folder.path().join("libOpenCL.so.1");
    std::fs::write(&loader, "cut").unwrap();
    let reason = opencl_absence(&loader);
    assert!(
        reason.starts_with("libOpenCL.so.1 was not found") && reason.ends_with("file too short"),
        "{reason}"
    );
}

#[test]
fn a_hip_runtime_that_cannot_be_opened_is_explained_in_the_dynamic_linkers_words() {
    let folder = tempfile::tempdir().unwrap();
    for major in 5..=7 {
        std::fs::write(folder.path().join(format!("libamdhip64.so.{major}")), "cut").unwrap();
    }
    let run = Run::new(offtrace()).arg("devices").env("OFFTRACE_ADAPTERS", "hip,host");
    let absent = listing(run.env("LD_LIBRARY_PATH", folder.path()))["absent_backends"].to_string();
    assert!(absent.contains("libamdhip64.so.7: file too short"), "{absent}");
}

#[test]
fn a_function_that_the_loader_lacks_is_named() {
    let loader = Program::c("tests/programs/runtime/empty_library.c").library("libOpenCL.so.1").build();
    assert_eq!(opencl_absence(&loader), "the OpenCL driver has no clGetPlatformIDs");
}
