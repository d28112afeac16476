//! The Level Zero door, rules and adapter, through Intel's real loader and adapters, on the test driver.

use offtrace_tests::level_zero::{ADAPTERS, V2};
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Case, Run, level_zero, offtrace, tool};

fn door(case: &str) -> Run {
    level_zero::program("tests/programs/level_zero/door.c").arg(case)
}

fn on_level_zero(release: OneApi, program: impl AsRef<std::ffi::OsStr>) -> Run {
    level_zero::run(release, program).env("ONEAPI_DEVICE_SELECTOR", "level_zero:*")
}

#[test]
fn each_rule_fires_and_its_twin_is_silent() {
    let source = "tests/programs/level_zero/faults.c";
    Case::check_each(source, &level_zero::program(source));
}

#[test]
fn commands_of_immediate_and_regular_lists_are_timed() {
    let finished = door("timeline").watched();
    assert_eq!(finished.assert_clean().trace_names("kernel"), ["fill", "copy"].repeat(3));
    assert_eq!(finished.trace_names("gpu_memcpy").len(), 3);
}

#[test]
fn lookups_find_what_they_find_bare_on_an_old_loader_and_a_new_one() {
    let on_old_loader = door("lookups").env("LD_LIBRARY_PATH", OneApi::V2026.libraries());
    for (run, expected) in [(on_old_loader, "42 0 0\n"), (door("lookups"), "42 1 1\n")] {
        let watched = run.clone().env("OFFTRACE_ALL_CALLS", "1").watched();
        assert_eq!([&run.bare().stdout, &watched.assert_clean().stdout], [expected; 2]);
        assert!(watched.trace_names("level_zero").iter().any(|name| name == "zeDeviceGetGlobalTimestamps"));
    }
}

#[test]
fn with_no_driver_the_program_finds_none() {
    let run = door("timeline").env("ZE_ENABLE_ALT_DRIVERS", "/nowhere");
    assert_eq!([&run.bare().stdout, &run.watched().assert_clean().stdout], ["no driver\n"; 2]);
}

#[test]
fn a_failure_has_the_drivers_description() {
    let finished =
        level_zero::program("tests/programs/level_zero/faults.c").arg("no_such_argument").watched();
    assert!(finished.stderr.contains("the kernel has fewer arguments"), "{finished}");
}

#[test]
fn a_program_sees_the_devices_and_the_adapter_that_it_sees_bare() {
    for release in OneApi::ALL {
        let run = on_level_zero(release, release.c_program("tests/programs/ur/platforms.c").build());
        for (run, is_v2) in [(run.clone(), true), (run.env(V2, "0"), false)] {
            let bare = run.bare().stdout;
            assert_eq!(
                (bare.matches("Level-Zero").count(), bare.contains("Level-Zero V2")),
                (1, is_v2),
                "{bare}"
            );
            assert_eq!([&run.watched().stdout, &run.by_variables().stdout], [&bare; 2]);
        }
    }
}

#[test]
fn sycl_programs_give_their_results_on_each_adapter_with_no_alarm() {
    for (variable, value) in ADAPTERS {
        let run =
            on_level_zero(OneApi::V2025, sycl::compiled("tests/programs/sycl/usm.cpp")).env(variable, value);
        let watched = run.watched();
        assert_eq!(run.bare().assert_success().stdout, watched.assert_clean().stdout);
        assert!(
            watched.trace_names("level_zero").iter().any(|name| name == "zeCommandListAppendLaunchKernel"),
            "{watched}"
        );
        assert!(!watched.trace_names("kernel").is_empty(), "{variable}={value}");
    }
}

#[test]
fn every_feature_of_sycl_works_on_each_adapter_with_no_alarm() {
    for (variable, value) in ADAPTERS {
        let run = on_level_zero(OneApi::V2025, sycl::compiled("tests/programs/sycl/features.cpp"));
        // Without the trace's profiling, the adapters take other paths.
        for layers in ["trace,validate", "validate", "deep"] {
            let finished = run.clone().env(variable, value).option("--layers", layers).watched();
            assert_eq!(finished.assert_clean().stdout.matches(" ok\n").count(), 27, "{finished}");
        }
    }
}

#[test]
fn dpctls_suite_passes_on_our_adapter_with_no_alarm() {
    // Of the tests that are left out, the first needs Cython, and the second often hangs in Intel's OpenCL driver.
    let pytest = level_zero::run(OneApi::V2026, tool("dpctl/bin/python"))
        .args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "--pyargs", "dpctl"])
        .args(["-k", "not cython_api and not context_multi_device"]);
    let finished =
        pytest.env("ONEAPI_DEVICE_SELECTOR", "level_zero:*").env("OFFTRACE_ADAPTERS", "level_zero").watched();
    assert!(finished.assert_clean().stdout.contains("1541 passed"), "{finished}");
}

#[test]
fn doctor_and_devices_know_level_zero() {
    for (command, words) in [("doctor", "Level Zero works"), ("devices", "OFFTRACE_ADAPTERS=level_zero")] {
        let finished = level_zero::run(OneApi::V2026, offtrace()).arg(command).bare();
        assert!(finished.stdout.contains(words), "{finished}");
    }
}

fn conformance() -> Run {
    level_zero::run(OneApi::V2026, offtrace()).args(["devices", "--check", "level_zero"])
}

#[test]
fn the_adapter_passes_the_conformance_suite() {
    let finished = conformance().watched();
    // The adapter links only SPIR-V, and the suite's kernels are OpenCL C.
    let lacking = "sub-devices images bindless-images virtual-memory timestamp-commands native-commands group-advice linking";
    assert_eq!(finished.assert_clean().unsupported_checks().join(" "), lacking, "{finished}");
    conformance().arg("--with-errors").bare().assert_success();
}

#[test]
fn the_adapters_sweep_is_clean() {
    let finished = conformance().args(["--only", "launches"]).under("sweep");
    assert!(finished.assert_success().stdout.contains("zeCommandListAppendLaunchKernel"), "{finished}");
    assert!(
        finished.stdout.contains(" 0 lost, 0 crashed, 0 hung,") && finished.stdout.ends_with(" 0 leaked\n"),
        "{finished}"
    );
}
