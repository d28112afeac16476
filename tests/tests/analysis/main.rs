//! `offtrace report`, its advice, `offtrace view` and `offtrace diff`.

mod advice;
mod bad_input;
mod diff;
mod made_up;
mod page;
mod report;

use offtrace_tests::run::command;
use offtrace_tests::{Finished, Program, Run};
use serde_json::Value;
use std::path::Path;

/// Runs `offtrace VERB FOLDER OPTIONS`.
#[track_caller]
fn on(verb: &str, folder: &Path, options: &[&str]) -> Finished {
    command([verb, folder.to_str().unwrap()].iter().chain(options))
}

#[track_caller]
fn json_report(folder: &Path) -> Value {
    serde_json::from_str(&on("report", folder, &["--format", "json"]).assert_success().stdout).unwrap()
}

/// One field of each of `rows`.
#[track_caller]
fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// A real run, with a race and with tiny copies.
fn heat() -> Finished {
    let run = Run::new(Program::opencl("tests/tests/analysis/heat.c").build()).watched();
    run.assert_success();
    run
}
