//! The adapter ABI: which adapters a program gets, and that an idle door changes nothing.

use crate::{ADAPTERS, FEATURES, mock_adapter, platforms};
use offtrace_core::output::{COMPONENTS_FILE, process_folders};
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Finished, Program, Run};

const INTEL: &str = "Intel(R) OpenCL: 1\n";
const MOCK: &str = "Mock: 0\n";
const FORCE_LOAD: &str = "UR_ADAPTERS_FORCE_LOAD";

fn components(finished: &Finished) -> String {
    std::fs::read_to_string(process_folders(&finished.out()).unwrap()[0].join(COMPONENTS_FILE)).unwrap()
}

/// Checks that the program lists the same platforms bare, behind the idle door, and watched.
#[track_caller]
fn assert_keeps_platforms(run: &Run, wanted: &[&str]) -> Finished {
    let (bare, idle, watched) = (run.bare(), run.by_variables(), run.watched());
    let sorted = |mut lines: Vec<&str>| (lines.sort(), lines.concat()).1;
    assert_eq!(sorted(bare.stdout.split_inclusive('\n').collect()), sorted(wanted.into()), "{bare}");
    assert_eq!((&idle.assert_success().stdout, &idle.stderr), (&bare.stdout, &bare.stderr), "{idle}");
    assert!(!idle.out().exists(), "{idle}");
    assert_eq!(watched.assert_success().stdout, bare.stdout, "{watched}");
    assert!(watched.calls()[1] > 0, "{watched}");
    watched
}

#[test]
fn a_program_keeps_the_adapters_that_its_loader_would_find() {
    let mock = mock_adapter(&[]);
    for (release, name) in [(OneApi::V2025, "oneAPI 2025.3"), (OneApi::V2026, "oneAPI 2026")] {
        let watched = assert_keeps_platforms(&platforms(release), &[INTEL]);
        assert!(components(&watched).contains(name), "{}", components(&watched));
        let two = platforms(release).env("UR_ADAPTERS_SEARCH_PATH", mock.parent().unwrap());
        assert_keeps_platforms(&two, &[INTEL, MOCK]);
        assert_keeps_platforms(&two.env("ONEAPI_DEVICE_SELECTOR", "opencl:*"), &[INTEL]);
    }
}

#[test]
fn the_users_own_forced_adapters_stand() {
    let mock = mock_adapter(&[]);
    for release in OneApi::ALL {
        assert_keeps_platforms(&platforms(release).env(FORCE_LOAD, &mock), &[MOCK]);
    }
    let opencl = OneApi::V2025.libraries().join("libur_adapter_opencl.so.0");
    let both = format!("{},{}", mock.display(), opencl.display());
    assert_keeps_platforms(&platforms(OneApi::V2025).env(FORCE_LOAD, both), &[MOCK, INTEL]);
}

#[test]
fn a_forced_adapter_that_does_not_load_gets_a_message() {
    let list = format!("/no/such/adapter.so,{}", mock_adapter(&[]).display());
    let finished = platforms(OneApi::V2025).env(FORCE_LOAD, list).watched();
    assert_eq!(finished.assert_success().stdout, MOCK, "{finished}");
    assert!(finished.stderr.contains("/no/such/adapter.so: cannot open"), "{finished}");
}

#[test]
fn sycl_runs_on_one_adapter_library_and_on_two() {
    let opencl = OneApi::V2025.libraries().join("libur_adapter_opencl.so.0").display().to_string();
    for (list, count) in [(opencl.clone(), 1), (format!("{},{opencl}", mock_adapter(&[]).display()), 2)] {
        let finished = sycl::program(FEATURES).arg("local_memory").env(ADAPTERS, list).watched();
        assert_eq!(finished.assert_clean().stdout, "local_memory ok\n");
        assert_eq!(components(&finished).matches("UR adapter").count(), count);
    }
}

#[test]
fn the_vendors_layers_run_as_they_did() {
    for release in OneApi::ALL {
        let traced = platforms(release)
            .env("UR_ENABLE_LAYERS", "UR_LAYER_TRACING")
            .env("UR_LOG_TRACING", "level:info;output:stdout");
        let calls =
            |finished: Finished| finished.assert_success().stdout.matches("---> urPlatformGetInfo").count();
        let bare = calls(traced.bare());
        assert!(bare > 0);
        assert_eq!([calls(traced.by_variables()), calls(traced.watched())], [bare; 2]);
    }
}

#[test]
fn our_adapters_work_with_the_layers_off_and_beside_a_vendors() {
    for release in OneApi::ALL {
        let ours = platforms(release).env(ADAPTERS, "host").by_variables();
        assert!(ours.assert_success().stdout.ends_with(": 1\n") && !ours.stdout.contains(INTEL), "{ours}");
        let both = platforms(release).env(ADAPTERS, "Vendor; host").watched();
        assert_eq!(both.assert_success().stdout, format!("{INTEL}{}", ours.stdout));
    }
    let finished = sycl::program(FEATURES).arg("local_memory").env(ADAPTERS, "opencl").by_variables();
    assert_eq!(finished.assert_success().stdout, "local_memory ok\n");
    assert!(!finished.out().exists());
}

#[test]
fn a_wrong_adapter_gets_a_message_and_the_program_goes_on() {
    let long_table = mock_adapter(&["-DLONG_TABLE"]);
    let newer = OneApi::V2026.libraries().join("libur_adapter_level_zero.so.0");
    for (adapter, words, platforms_left) in [
        ("opnecl", "did you mean opencl?", INTEL),
        ("/no/such/adapter.so", "/no/such/adapter.so: cannot open", ""),
        ("libm.so.6", "is not a UR adapter", ""),
        (long_table.to_str().unwrap(), "urGetPlatformProcAddrTable fills 7 entries, not 6", ""),
        (newer.to_str().unwrap(), "cannot use a UR adapter library", ""),
        ("libur_loader.so.0", "it is a loader", ""),
    ] {
        let finished = platforms(OneApi::V2025).env(ADAPTERS, adapter).by_variables();
        assert_eq!(finished.assert_success().stdout, platforms_left, "{finished}");
        assert!(matches!(finished.messages()[..], [message] if message.contains(words)), "{finished}");
    }
}

#[test]
fn an_unknown_layout_is_never_guessed() {
    let odd = Program::c("tests/programs/ur/odd_loader.c").build();
    for (minor, sign) in [("12", "has an unexpected place"), ("13", "asks for version 0.13")] {
        let finished = Run::new(&odd).arg(minor).by_variables();
        assert_eq!(finished.assert_success().stdout, "status 43, no adapter\n");
        let names_it = |message: &str| message.contains("unknown UR table layout") && message.contains(sign);
        assert!(matches!(finished.messages()[..], [message] if names_it(message)), "{finished}");
        assert!(finished.stderr.contains("libur_loader.so.0: cannot open"), "{finished}");
    }

    // A program that has its vendor's loader beside it keeps the vendor's adapters.
    let folder = tempfile::tempdir().unwrap();
    let loader = "libur_loader.so.0";
    std::os::unix::fs::symlink(OneApi::V2025.libraries().join(loader), folder.path().join(loader)).unwrap();
    Run::new("cp").arg(&odd).arg(folder.path().join("odd")).bare().assert_success();
    let finished = OneApi::V2025.run(folder.path().join("odd")).arg("12").by_variables();
    assert_eq!(finished.assert_success().stdout, "status 0, some adapters\n");
    assert!(matches!(finished.messages()[..], [message] if message.ends_with("unseen")), "{finished}");
}

#[test]
fn an_adapters_own_message_is_kept() {
    let finished = platforms(OneApi::V2025).arg("native").env(ADAPTERS, mock_adapter(&[])).watched();
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    let native = finding.native.as_ref().unwrap();
    assert_eq!((&*finding.rule, &*native.message), ("call-failed", "the mock has no native platform"));
}
