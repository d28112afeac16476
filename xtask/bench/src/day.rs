//! A day in production: 100 million calls under the default settings, and the report of what is kept.

use crate::export::peak_megabytes;
use crate::opencl::size;
use crate::table::{Table, Target, figure};
use offtrace_tests::{Program, Run, offtrace};
use std::process::{Command, Stdio};
use std::time::Instant;

const CALLS: &str = "100000000";
const MEGABYTE: f64 = (1 << 20) as f64;

pub fn measure(table: &mut Table) {
    let program = Program::opencl("xtask/bench/programs/opencl_day.c").args(["-O2"]).build();
    // The compiler's memory would hide any growth, so this run fills the driver's cache of kernels.
    Run::new(&program).arg("1000").watched().assert_clean();
    let folder = tempfile::tempdir().unwrap();
    let mut run = Command::new(offtrace());
    let ran = run
        .args(["run", "--error-exitcode", "1", "--fail-on", "warning", "-o", "out"])
        .arg(program)
        .arg(CALLS);
    let ran = ran.current_dir(folder.path()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));

    let (output, out) = (String::from_utf8_lossy(&ran.stdout), folder.path().join("out"));
    let mut row =
        |what, value, unit, target| table.row(&format!("100 million calls: {what}"), value, unit, target);
    let growth = (figure(&output, "late_kb") - figure(&output, "early_kb")) / 1024.0;
    row("peak memory, against the first tenth", growth, "MB more", Target::AtMost(4.0));
    row("the output folder, with its trace", size(&out) as f64 / MEGABYTE, "MB", Target::AtMost(1500.0));
    let started = Instant::now();
    let peak = peak_megabytes(Command::new(offtrace()).arg("report").arg(&out).stdout(Stdio::null()));
    row("the report of what is kept", started.elapsed().as_secs_f64(), "s", Target::AtMost(10.0));
    row("that report's peak memory", peak, "MB", Target::AtMost(300.0));
}
