//! Older and newer drivers, what findings keep of a failure, and the rules' groups.

use crate::program;
use offtrace_core::Severity;

#[test]
fn an_unknown_status_reaches_the_program_and_the_finding() {
    let run = program("arguments").args(["copy_past_the_end", "fixed"]);
    let finished = run.env("MOCK_CUDA_FAIL", "cuMemcpyHtoD_v2=54321").watched();
    assert_eq!(finished.status.code(), Some(1), "{finished}");
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    let native = finding.native.as_ref().unwrap();
    assert_eq!((finding.rule.as_str(), native.code), ("call-failed", 54321));
    assert!(native.message.contains("was told to fail"), "{native:?}");
}

#[test]
fn a_driver_that_cannot_describe_kernels_still_has_its_copies_checked() {
    let run = |case| program("order").arg(case).env("MOCK_CUDA_VERSION", "12000").watched();
    run("kernel_and_copy").assert_clean();
    run("kernel_writes_pinned_source").assert_clean();
    assert_eq!(run("copies_on_two_streams").alarms()[0].rule, "unordered-access");
}

#[test]
fn probes_are_notes_with_the_drivers_status() {
    let findings = program("arguments").arg("probes").watched().assert_clean().findings();
    let probes =
        findings.iter().filter(|finding| finding.rule == "call-failed" && finding.severity == Severity::Note);
    let statuses: Vec<_> = probes.map(|finding| finding.native.as_ref().unwrap().code).collect();
    assert_eq!(statuses, [1, 1, 500, 201]);
}

#[test]
fn a_failed_build_carries_the_log() {
    let alarms = program("arguments").arg("bad_ptx").watched().alarms();
    assert!(alarms[0].native.as_ref().unwrap().message.contains("line 4; error"), "{alarms:?}");
}

#[test]
fn a_fault_lists_only_the_launches_that_were_not_seen_to_finish() {
    let alarms = program("arguments").arg("kernel_faults").option("--layers", "errors").watched().alarms();
    let [suspect] = &alarms[0].related[..] else { panic!("{alarms:?}") };
    assert!(suspect.role.contains("`fault`"), "{suspect:?}");
}

#[test]
fn a_failure_is_still_reported_when_its_own_rule_is_off() {
    let alarms = program("arguments").arg("stream_flags").option("--layers", "errors").watched().alarms();
    assert_eq!(alarms.iter().map(|finding| &finding.rule).collect::<Vec<_>>(), ["call-failed"]);
}
