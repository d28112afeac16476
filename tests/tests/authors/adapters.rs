//! Native errors through real adapters: ours keeps them, and Intel's loses some.

use offtrace_core::Severity;
use offtrace_tests::{Finished, sycl};

const RARE_FAILURE: &str = "clEnqueueNDRangeKernel=CL_INVALID_GL_OBJECT@1";

fn failed_launch(adapters: &str) -> (Finished, Vec<Severity>) {
    let run = sycl::program("tests/programs/sycl/usm.cpp").env("OFFTRACE_ADAPTERS", adapters);
    let finished = run.env("OFFTRACE_INJECT", RARE_FAILURE).watched();
    let is_about_it = |native: &offtrace_core::Native| native.name == "CL_INVALID_GL_OBJECT";
    let lost = finished.findings().into_iter().filter(|finding| finding.rule == "lost-native-error");
    let severities = lost
        .filter(|finding| finding.native.as_ref().is_some_and(is_about_it))
        .map(|finding| finding.severity)
        .collect();
    (finished, severities)
}

#[test]
fn on_our_adapter_a_sycl_program_catches_the_native_name() {
    let (finished, severities) = failed_launch("opencl");
    let caught = finished.stdout.split_once("exception: ").map(|(_, text)| text);
    assert!(caught.is_some_and(|text| text.contains("CL_INVALID_GL_OBJECT")), "{finished}");
    assert_eq!(severities, [Severity::Note], "{finished}");
}

#[test]
fn on_intels_adapter_the_same_failure_is_lost() {
    let (finished, severities) = failed_launch("vendor");
    assert!(finished.stdout.contains("UR_RESULT_ERROR_UNKNOWN"), "{finished}");
    assert_eq!(severities, [Severity::Warning], "{finished}");
}
