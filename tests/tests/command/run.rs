//! `offtrace run`: the program's own streams, signals and status, and the output folder.

use crate::{CLEAN_OUTPUT, client, client_path};
use offtrace_tests::run::finish;
use offtrace_tests::{Finished, Run, offtrace};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

/// Runs a script with `$0` as offtrace and `$1` as the client.
fn script(text: &str) -> Finished {
    Run::new("sh").args(["-c", text]).arg(offtrace()).arg(client_path()).bare()
}

fn run_into(folder: &Path) -> Finished {
    finish(Command::new(offtrace()).args(["run", "-o"]).arg(folder).arg(client_path()).arg("faulty"))
}

#[test]
fn streams_and_status_are_the_programs() {
    let finished = script(r#"echo hello | "$0" run sh -c 'cat; exit 7'"#);
    assert_eq!((finished.stdout.as_str(), finished.status.code()), ("hello\n", Some(7)), "{finished}");
    assert_eq!(client().arg("killed").watched().status.code(), Some(128 + libc::SIGKILL));
}

#[test]
fn a_signal_to_offtrace_reaches_the_program() {
    let finished = script(
        r#""$0" run sh -c 'trap "exit 42" TERM; touch ready; while :; do sleep 0.05; done' &
           until [ -e ready ]; do sleep 0.05; done; kill $!; wait $!"#,
    );
    assert_eq!(finished.status.code(), Some(42), "{finished}");
}

#[test]
fn error_exitcode_is_for_findings_and_for_runs_that_saw_nothing() {
    let status = |run: Run| run.option("--error-exitcode", "9").watched().status.code();
    assert_eq!(status(client().arg("faulty")), Some(9));
    assert_eq!(status(Run::new("true")), Some(9));
    assert_eq!(status(client().args(["clean", "3"])), Some(3));
    assert_eq!(
        status(client().arg("errno").option("--fail-on", "warning")),
        Some(0),
        "a probe is only a note"
    );
    assert_eq!(client().option("--error-exitcode", "many").watched().status.code(), Some(2));
}

#[test]
fn the_summary_counts_calls_and_explains_none() {
    let seen = client().watched();
    assert!(
        seen.messages().contains(&"0 errors, 0 warnings, 0 notes; calls seen: 10 OpenCL, 0 UR, 0 CUDA"),
        "{seen}"
    );
    let unseen = client().option("--only", "another").watched();
    assert!(
        unseen
            .messages()
            .iter()
            .any(|line| line.contains("no call was seen") && line.contains("OFFTRACE_ONLY"))
    );
    assert!(unseen.findings().is_empty() && unseen.out().join("findings.jsonl").exists());
}

#[test]
fn a_missing_program_gets_one_message_and_leaves_nothing() {
    let finished = Run::new("./no-such-program").watched();
    assert_eq!(finished.status.code(), Some(127));
    assert_eq!(
        finished.stderr,
        "offtrace: cannot run ./no-such-program: No such file or directory (os error 2)\n"
    );
    assert!(!finished.out().exists());
}

#[test]
fn a_misspelt_setting_gets_one_message_and_the_program_runs() {
    let run = client().env("OFFTRACE_LAYERS", "validate").env("OFFTRACE_ON_EROR", "abort");
    for finished in [run.watched(), run.by_variables()] {
        assert_eq!(finished.assert_clean().stdout, CLEAN_OUTPUT);
        assert_eq!(finished.stderr.matches("did you mean OFFTRACE_ON_ERROR?").count(), 1, "{finished}");
    }
}

#[test]
fn deep_adds_to_the_layers_of_the_environment() {
    let finished = script(r#"OFFTRACE_LAYERS=log "$0" run --deep -- sh -c 'echo "$OFFTRACE_LAYERS"'"#);
    assert_eq!(finished.stdout, "log,params,lifetime,order,errors,memory,kernels\n", "{finished}");
}

#[test]
fn earlier_results_and_users_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    run_into(folder.path()).assert_success();
    let before = [read("trace.json"), read("findings.jsonl")];
    assert!(run_into(folder.path()).stderr.contains("has earlier results"));
    assert_eq!([read("trace.json"), read("findings.jsonl")], before);
    assert!(!read("run-2/findings.jsonl").is_empty());

    let users = tempfile::tempdir().unwrap();
    std::fs::write(users.path().join("trace.json"), "mine").unwrap();
    run_into(users.path()).assert_success();
    assert_eq!(std::fs::read_to_string(users.path().join("trace.json")).unwrap(), "mine");
}

#[test]
fn an_output_folder_under_a_file_gets_one_message_and_another_folder() {
    let finished = script(
        r#"touch file; TMPDIR=$PWD "$0" run -o file/out "$1" faulty && cat offtrace-out-*/findings.jsonl"#,
    );
    assert_eq!(finished.assert_success().stderr.matches("cannot write to file/out").count(), 1, "{finished}");
    assert!(finished.stdout.contains("invalid-argument"), "{finished}");
}

#[test]
fn odd_paths_work_for_the_output_and_the_cache() {
    let finished = script(
        r#"odd="$PWD/a b:c'd\"e\$f"; export XDG_CACHE_HOME="$odd" HOME="$odd"
           "$0" run -o "$odd/100%%" "$1" wander && test -s "$odd/100%/findings.jsonl" &&
           eval "$("$0" env)" && OFFTRACE_LAYERS=validate OFFTRACE_OUTPUT="$odd/env" "$1" faulty &&
           test -s "$odd/env/findings.jsonl""#,
    );
    finished.assert_success();
}

#[test]
fn the_output_and_the_library_are_closed_to_other_users() {
    let finished = script(
        r#"umask 0; XDG_CACHE_HOME=$PWD/cache "$0" run -o out "$1" faulty && find out cache ! -type l -perm /077"#,
    );
    assert_eq!(finished.assert_success().stdout, "-61 null -61 null -61 null ");
}

#[test]
fn a_cache_that_others_can_write_to_is_passed_by_and_a_changed_library_restored() {
    let home = tempfile::tempdir().unwrap();
    let library = |cache: &Path| {
        let lines = Run::new(offtrace())
            .arg("env")
            .env("XDG_CACHE_HOME", cache)
            .env("HOME", home.path())
            .bare()
            .stdout;
        std::path::PathBuf::from(lines.lines().next().unwrap().split_once('=').unwrap().1)
    };
    let open = home.path().join("open");
    std::fs::create_dir(&open).unwrap();
    std::fs::set_permissions(&open, PermissionsExt::from_mode(0o777)).unwrap();
    let path = library(&open);
    assert!(path.starts_with(home.path().join(".cache")), "{}", path.display());

    let original = std::fs::read(&path).unwrap();
    std::fs::write(&path, "something else").unwrap();
    assert!(std::fs::read(library(&open)).unwrap() == original);
}

#[test]
fn the_folder_records_the_command_line_and_the_drivers() {
    let finished =
        script(r#""$0" run -o out "$1" 'an argument' && cat out/run.jsonl out/process-*/components.jsonl"#);
    for wanted in ["\"an argument\"", "OpenCL loader", "OpenCL device"] {
        assert!(finished.stdout.contains(wanted), "{finished}");
    }
}

#[test]
fn only_after_a_clean_run_the_summary_says_what_deep_would_add() {
    let advice = |run: Run| {
        let finished = run.watched();
        finished
            .messages()
            .iter()
            .find_map(|line| line.strip_prefix("`--deep` would also check "))
            .map(str::to_owned)
    };
    let under = |layers| Run::new(crate::client_path()).option("--layers", layers);
    let all = advice(Run::new(crate::client_path())).unwrap();
    assert!(all.contains("the host's own accesses") && all.contains("inside kernels"), "{all}");
    assert_eq!(advice(under("validate,memory")).unwrap(), "bounds, races and barriers inside kernels");
    assert_eq!(
        [under("deep"), under("trace"), under("validate").arg("faulty")].map(advice),
        [None, None, None]
    );
}
