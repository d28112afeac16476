//! `offtrace doctor`.

use crate::client_with_plain_loader;
use offtrace_tests::run::command;
use offtrace_tests::{Run, offtrace};

#[test]
fn it_makes_real_calls_through_the_doors() {
    let finished = command(["doctor"]);
    for wanted in ["OpenCL   works", "platform(s)", "UR       works", "adapter(s)"] {
        assert!(finished.assert_success().stdout.contains(wanted), "{finished}");
    }
}

#[test]
fn it_says_what_to_do_about_a_programs_own_loader() {
    let doctor = Run::new(offtrace()).args(["doctor", "--"]).arg(client_with_plain_loader().0);
    let failing = doctor.clone().env("OFFTRACE_OPENCL_DOOR", "layer").bare();
    assert_eq!(failing.status.code(), Some(1), "{failing}");
    assert!(
        failing.stdout.contains("OpenCL   FAILS") && failing.stdout.contains("--opencl-door stand-in"),
        "{failing}"
    );
    assert!(doctor.bare().assert_success().stdout.contains("OpenCL   works: 10 calls seen"));
}

#[test]
fn a_closed_pipe_hides_no_failure() {
    let finished = Run::new(offtrace()).args(["doctor", "--", "true"]).into_closed_pipe();
    assert_eq!(finished.status.code(), Some(1), "{finished}");
}
