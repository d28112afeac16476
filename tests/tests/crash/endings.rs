//! Deaths in a damaged process, and deaths that no handler sees.

use crate::{on_pocl, only_alarm};
use offtrace_tests::Run;

fn hostile(case: &str) -> Run {
    on_pocl("tests/programs/crash/hostile.c").arg(case)
}

#[test]
fn a_damaged_or_locked_process_still_dies_of_its_signal_with_one_finding() {
    let cases = [
        ("many_threads", libc::SIGSEGV, "fault"),
        ("overwritten_heap", libc::SIGSEGV, "overwritten_heap"),
        ("handler_faults_in_damage", libc::SIGSEGV, "damage_linker_and_fault"),
        ("damage_after_a_survived_fault", libc::SIGSEGV, "damage_linker_and_fault"),
        ("damaged_allocator", libc::SIGABRT, "damaged_allocator"),
        ("linker_locked", libc::SIGSEGV, "linker_locked"),
    ];
    for (case, signal, function) in cases {
        let finished = hostile(case).watched();
        assert_eq!(finished.status.code(), Some(128 + signal), "{finished}");
        let crash = only_alarm(&finished);
        let place = crash.place().and_then(|frame| frame.function.as_deref());
        assert_eq!(place, Some(function), "{finished}");
    }
}

#[test]
fn the_last_failed_call_is_listed() {
    let finished = hostile("after_a_failure").watched();
    let crash = finished.alarms().pop().unwrap();
    let titles = Vec::from_iter(crash.related.iter().map(|related| related.title()));
    assert_eq!(titles, ["the last failed call returned CL_INVALID_VALUE: clEnqueueMapBuffer"], "{finished}");
}

#[test]
fn the_command_reports_a_crash_that_no_handler_has_seen() {
    let finished = hostile("signal_blocked").watched();
    let crash = only_alarm(&finished);
    assert!(crash.rule == "crash" && crash.message.contains("SIGSEGV"), "{finished}");
    assert_eq!(crash.related[0].role, "kernel `forever` was not seen to finish");
}

#[test]
fn after_a_kill_the_summary_says_what_was_in_flight() {
    let finished = hostile("killed").watched();
    let said = finished.messages().join("\n");
    let words = [
        "SIGKILL",
        "still in a call: clBuildProgram",
        "kernel `forever` was not seen to finish",
        "cut short",
    ];
    assert!(words.iter().all(|words| said.contains(words)) && !said.contains("0 errors"), "{finished}");
    assert_eq!((finished.alarms().len(), finished.status.code()), (0, Some(128 + libc::SIGKILL)));
}

#[test]
fn a_wait_for_a_running_kernel_names_it() {
    let finished = hostile("endless_kernel").option("--hang-after", "200ms").watched();
    assert!(only_alarm(&finished).message.contains("behind kernel `forever`"), "{finished}");
}

#[test]
fn an_abort_that_the_user_has_asked_for_is_no_crash() {
    let finished = hostile("after_a_failure").option("--on-error", "abort").watched();
    assert_ne!(only_alarm(&finished).rule, "crash");
    assert_eq!(finished.status.code(), Some(128 + libc::SIGABRT));
}

#[test]
fn a_device_fault_is_traced_to_the_launch_that_was_given_the_hosts_memory() {
    let blamed = |run: Run| {
        let blamed =
            run.watched().alarms().into_iter().filter(|finding| finding.rule == "wrong-side-pointer");
        Vec::from_iter(blamed.map(|finding| finding.call))
    };
    let run = hostile("host_pointer_to_kernel");
    assert_eq!(blamed(run.clone()), [""; 0]);
    assert_eq!(
        blamed(run.env("OFFTRACE_INJECT", "clFinish=CL_OUT_OF_RESOURCES@1")),
        ["clEnqueueNDRangeKernel"]
    );
}

#[test]
fn under_valgrind_a_crash_is_told_once() {
    let program = offtrace_tests::Program::opencl(crate::HOST).build();
    let finished = Run::new("valgrind").arg("--tool=none").arg(program).arg("aborts").watched();
    assert!(only_alarm(&finished).message.contains("it aborts"), "{finished}");
}

#[test]
fn a_stopped_thread_may_release_the_lock_that_the_explanation_needs() {
    let finished = hostile("linker_borrowed").watched();
    let crash = only_alarm(&finished);
    assert!(crash.stack.iter().any(|frame| frame.function.as_deref() == Some("main")), "{finished}");
}
