//! `offtrace sweep`.

use crate::lossy;
use offtrace_tests::{Finished, Program, Run, offtrace, root};
use serde_json::Value;

fn results(finished: &Finished) -> Value {
    let bytes = std::fs::read(finished.out().join("sweep.json"))
        .unwrap_or_else(|error| panic!("{error}: {finished}"));
    serde_json::from_slice(&bytes).unwrap()
}

/// A sweep's results, less the values that depend on where and how the sample was compiled.
fn without_paths(results: &Value) -> Value {
    let mut results = results.clone();
    for site in results["sites"].as_array_mut().unwrap() {
        for field in ["/command", "/place/file", "/place/line", "/place/offset"] {
            site.pointer_mut(field).map(Value::take);
        }
    }
    results
}

#[test]
fn it_tells_every_treatment_of_a_failure_apart() {
    let finished = lossy::client().option("--timeout", "10s").under("sweep");
    assert_eq!(finished.status.code(), Some(1), "{finished}");
    let results = results(&finished);
    let site =
        |call: &str| results["sites"].as_array().unwrap().iter().find(|site| site["call"] == call).unwrap();
    for (call, verdict) in [
        ("clCreateContext", "kept"),
        ("clCreateCommandQueueWithProperties", "handled"),
        ("clFinish", "lost"),
        ("clFlush", "lost"),
        ("clEnqueueWriteBuffer", "lost"),
        ("clEnqueueReadBuffer", "lost"),
        ("clEnqueueMarkerWithWaitList", "crashed"),
        ("clEnqueueBarrierWithWaitList", "hung"),
    ] {
        assert_eq!(site(call)["verdict"], verdict, "{finished}");
    }
    assert_eq!(site("clGetMemObjectInfo")["leaked"], serde_json::json!(["clCreateBuffer"]));
    assert!(
        finished
            .stdout
            .ends_with("16 runs: 9 kept, 1 handled, 4 lost, 1 crashed, 1 hung, 0 unreached, 1 leaked\n"),
        "{finished}"
    );

    let released = std::fs::read(root().join("tests/fixtures/runs-0.1.0/sweep.json")).unwrap();
    assert_eq!(without_paths(&results), without_paths(&serde_json::from_slice(&released).unwrap()));

    let path = format!("{}:/usr/bin:/bin", offtrace().parent().unwrap().display());
    let again =
        Run::new("sh").args(["-c", site("clFinish")["command"].as_str().unwrap()]).env("PATH", path).bare();
    assert!(again.stderr.contains("error[lost-native-error]: urQueueFinish"), "{again}");
}

#[test]
fn an_interrupted_sweep_leaves_no_process_behind() {
    // Each injected run leaves a daemon and then hangs. All these processes hold the lock, so the lock is
    // free only once they have all exited.
    let script = r#"
        "$0" sweep -o out --timeout 10min -- sh -c '
            "$0"; [ -n "$OFFTRACE_INJECT" ] || exit 0
            exec 9>lock; flock -s 9; setsid sleep 500 & touch started; sleep 500' "$1" &
        until [ -e started ]; do sleep 0.05; done
        flock -n lock true && exit 1
        kill -INT $!; wait $!; echo "status $?"
        flock -w 20 lock true"#;
    let client = Program::opencl("tests/programs/command/client.c").build();
    let finished = Run::new("sh").args(["-c", script]).arg(offtrace()).arg(client).bare();
    assert!(finished.assert_success().stdout.ends_with("status 130\n"), "{finished}");
}

#[test]
fn records_that_cannot_be_read_are_an_error_and_no_verdict() {
    let script = r#""$0"; [ -z "$OFFTRACE_INJECT" ] || rm -r "$OFFTRACE_OUTPUT""#;
    let client = Program::opencl("tests/programs/command/client.c").build();
    let finished = Run::new("sh").args(["-c", script]).arg(client).under("sweep");
    assert!(
        finished.status.code() == Some(2) && finished.stderr.contains("cannot read the records in"),
        "{finished}"
    );
}

#[test]
fn bad_input_is_named() {
    let misspelt = Run::new("true").option("--status", "CL_OUT_OF_RESORCES").under("sweep");
    assert!(misspelt.stderr.contains("did you mean CL_OUT_OF_RESOURCES?"), "{misspelt}");
    let idle = Run::new("true").under("sweep");
    assert!(
        idle.status.code() == Some(2) && idle.stderr.contains("made no call of a driver (OpenCL, CUDA"),
        "{idle}"
    );
}
