//! Correct SYCL programs give right results and no alarm, on our OpenCL adapter and on the vendor's.

use crate::{ADAPTERS, FEATURES};
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Finished, Run};
use serde_json::Value;

fn on_both_adapters(source: &str, check: impl Fn(&Finished)) {
    for adapter in ["vendor", "opencl"] {
        check(sycl::program(source).env(ADAPTERS, adapter).watched().assert_clean());
    }
}

/// Whether a call of `inner` lies within a call of `outer`, on its thread.
fn nests(events: &[Value], inner: &str, outer: &str) -> bool {
    let spans = |name: &str| -> Vec<_> {
        let calls = events.iter().filter(|event| event["name"] == name && event["ph"] == "X");
        calls
            .map(|call| (&call["tid"], call["ts"].as_f64().unwrap(), call["dur"].as_f64().unwrap()))
            .collect()
    };
    let (inner, outer) = (spans(inner), spans(outer));
    let within =
        |a: &(&Value, f64, f64), b: &(&Value, f64, f64)| a.0 == b.0 && b.1 <= a.1 && a.1 + a.2 <= b.1 + b.2;
    !inner.is_empty() && inner.iter().all(|a| outer.iter().any(|b| within(a, b)))
}

#[test]
fn usm() {
    let bare = sycl::program("tests/programs/sycl/usm.cpp").bare();
    on_both_adapters("tests/programs/sycl/usm.cpp", |finished| {
        assert_eq!(finished.stdout, bare.assert_success().stdout);
        let events = finished.trace_events();
        assert!(nests(&events, "clEnqueueNDRangeKernel", "urEnqueueKernelLaunch"));
        assert!(nests(&events, "clDeviceMemAllocINTEL", "urUSMDeviceAlloc"));
        assert!(events.iter().any(|event| event["cat"] == "kernel"));
    });
}

#[test]
fn interop() {
    on_both_adapters("tests/programs/sycl/interop.cpp", |finished| assert_eq!(finished.stdout, "ok\n"));
}

fn assert_all_features(finished: &Finished) {
    assert_eq!(finished.stdout.matches(" ok\n").count(), 27, "{finished}");
    assert!(finished.stdout.contains("from the kernel: 42\n"), "{finished}");
}

#[test]
fn features() {
    on_both_adapters(FEATURES, assert_all_features);
}

#[test]
fn features_with_guard_bytes() {
    assert_all_features(
        sycl::program(FEATURES).option("--layers", "validate,memory").watched().assert_clean(),
    );
}

#[test]
fn extensions_on_our_adapter() {
    let program =
        sycl::source("tests/programs/sycl/extensions.cpp").args(["-fsycl-device-code-split=per_kernel"]);
    let run = OneApi::V2025.run(program.build()).env(ADAPTERS, "opencl");
    let absent = [
        "virtual_memory",
        "root_group",
        "scratch_memory",
        "profiling_tags",
        "unsampled_images",
        "sampled_images",
        "mipmaps",
        "layered_images",
    ];
    let (idle, watched) = (run.by_variables(), run.watched());
    for finished in [idle.assert_success(), watched.assert_clean()] {
        let lines = || finished.stdout.lines();
        assert_eq!(lines().filter_map(|line| line.strip_suffix(" absent")).collect::<Vec<_>>(), absent);
        assert_eq!(lines().filter(|line| line.ends_with(" ok")).count(), 10, "{finished}");
    }
}

#[test]
fn a_device_that_takes_no_spirv_says_so() {
    let pocl = OneApi::V2025.c_program("tests/programs/ur/spirv_on_pocl.c").build();
    let finished = Run::new(pocl).env(ADAPTERS, "opencl").watched();
    assert!(finished.assert_success().stdout.contains("can't take SPIR-V"), "{finished}");
}

#[test]
fn our_adapter_asks_the_driver_for_a_required_group_once_for_each_kernel() {
    let finished = sycl::program("tests/programs/sycl/required_group.cpp").env(ADAPTERS, "opencl").watched();
    assert_eq!(finished.assert_clean().stdout, "8\n0\n");
    let events = finished.trace_events();
    let count = |name: &str| events.iter().filter(|event| event["name"] == name).count();
    assert!(count("urKernelGetGroupInfo") >= 100 && count("clGetKernelWorkGroupInfo") < 20, "{finished}");
}
