//! The commands never pass off an old or partial result as the new one.

use crate::client_path;
use offtrace_tests::{Finished, Run, offtrace};

/// Runs a script with `$0` as offtrace and `$1` as the client, until a command fails.
fn script(text: &str) -> Finished {
    Run::new("sh").args(["-ec", text]).arg(offtrace()).arg(client_path()).bare()
}

#[test]
fn every_reader_of_a_folder_names_the_newest_run_in_it() {
    let runs = script(r#""$0" run -o out "$1"; "$0" run -o out true; "$0" run -o out "$1" faulty"#);
    let said = |arguments: &str| {
        let mut command = std::process::Command::new(offtrace());
        let finished =
            offtrace_tests::run::finish(command.args(arguments.split(' ')).current_dir(runs.scratch()));
        assert_ne!(finished.status.code(), Some(2), "{finished}");
        finished.stdout + &finished.stderr
    };
    let newest = format!("the newest is in {}", runs.out().canonicalize().unwrap().join("run-3").display());
    for arguments in [
        "report out",
        "report out --format json",
        "report out --format sarif",
        "report out --format suppressions",
        "view out --no-open",
        "export out",
        "diff out out",
    ] {
        assert!(said(arguments).contains(&newest), "{arguments}");
    }
    for arguments in ["report out/run-3", "report out out/run-3", "diff out out/run-3"] {
        assert!(!said(arguments).contains("the newest"), "{arguments}");
    }
}

#[test]
fn an_export_that_fails_leaves_the_folder_as_it_was() {
    let finished = script(
        r#""$0" run -o out "$1"; "$0" view out --no-open >/dev/null; cp -r out before
           for command in 'export out' 'export out -o out/new.pftrace.gz' 'view out --no-open'; do
               (ulimit -f 0; "$0" $command 2>&1 || echo "status $?") | cat
           done
           diff -r before out"#,
    );
    let count = |text| finished.assert_success().stdout.matches(text).count();
    assert_eq!([count("File too large"), count("status 2")], [3, 3], "{finished}");
}

#[test]
fn a_sweep_whose_first_run_fails_leaves_its_folder_to_the_next() {
    let finished = script(
        r#""$0" sweep -o out ./missing || "$0" sweep -o out echo hello || "$0" sweep -o out true || cat out/*"#,
    );
    assert_eq!(finished.assert_success().stdout, "hello\n");
    assert_eq!(finished.stderr.matches("made no call of a driver").count(), 2, "{finished}");
    assert!(!finished.stderr.contains("run-2"), "{finished}");
}
