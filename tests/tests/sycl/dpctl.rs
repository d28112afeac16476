//! dpctl's own test suite, on oneAPI 2026.

use crate::ADAPTERS;
use offtrace_tests::sycl::OneApi;
use offtrace_tests::{Run, tool};

fn pytest(selection: &str) -> Run {
    let arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--pyargs", "dpctl", "-k", selection];
    OneApi::V2026.run(tool("dpctl/bin/python")).args(arguments)
}

fn check_suite(adapter: &str) {
    // Of the tests that are left out, the first needs Cython, and the second often hangs in Intel's driver.
    let finished = pytest("not cython_api and not context_multi_device").env(ADAPTERS, adapter).watched();
    assert!(finished.assert_success().stdout.contains("1423 passed, 1906 skipped"), "{finished}");
    assert!(finished.calls()[1] > 10_000, "{finished}");
    // One test builds a broken program on purpose, and the suite goes on.
    assert!(finished.alarms().is_empty(), "{finished}");
    let finding = finished.findings().into_iter().find(|finding| finding.rule == "build-failed").unwrap();
    assert_eq!(
        finding.place().unwrap().function.as_deref(),
        Some("test_create_program_from_invalid_src_ocl")
    );
}

#[test]
fn on_the_vendors_adapter() {
    check_suite("vendor");
}

#[test]
fn on_our_adapter() {
    check_suite("opencl");
}

#[test]
fn our_adapter_uses_the_opencl_loader_that_the_wheels_bring() {
    let script = "import dpctl; print([platform.name for platform in dpctl.get_platforms()])";
    let driver = OneApi::V2026.libraries().join("libintelocl.so");
    // Only the wheels' loader reads this variable.
    let run = Run::new(tool("dpctl/bin/python")).args(["-c", script]).env("OCL_ICD_FILENAMES", driver);
    for finished in [run.bare(), run.env(ADAPTERS, "opencl").watched()] {
        assert!(finished.assert_success().stdout.contains("Intel(R) OpenCL"), "{finished}");
    }
}
