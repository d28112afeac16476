//! The release archive and the wheel: each gives one binary that works outside the checkout.

use crate::client_path;
use offtrace_tests::run::finish;
use offtrace_tests::{Program, Run, paths, root};
use std::process::Command;

#[test]
fn the_archive_and_the_wheel_run_the_demo_and_check_an_opencl_program_in_depth() {
    finish(Command::new(env!("CARGO")).args(["xtask", "dist"]).current_dir(root())).assert_success();
    let script = r#"
        set -e
        tar -xzf "$0"/*.tar.gz
        python3 -m venv python && python/bin/pip install --quiet --no-index "$0"/*.whl
        export XDG_CACHE_HOME=$PWD/cache
        for prefix in offtrace-*-linux-* python; do
            "$prefix/bin/offtrace" demo -o "$prefix/demo" || true
            "$prefix/bin/offtrace" run -o "$prefix/run" "$1" faulty
            test -s "$prefix/demo/findings.jsonl" && test -s "$prefix/share/man/man1/offtrace.1"
            grep -q invalid-argument "$prefix/run/findings.jsonl"
            "$prefix/bin/offtrace" run --deep -o "$prefix/deep" "$2"
            grep -q kernel-out-of-bounds "$prefix/deep/findings.jsonl"
            "$prefix/bin/offtrace" run --deep --error-exitcode 1 -o "$prefix/fixed" "$2" fixed
        done"#;
    Run::new("sh")
        .args(["-c", script])
        .arg(paths::target().join("dist"))
        .arg(client_path())
        .arg(Program::opencl("samples/opencl/edge.c").build())
        .bare()
        .assert_success();
}
