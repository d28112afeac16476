//! The host's side of a CUDA trace, on the mock driver.

use crate::having;
use offtrace_tests::{Run, mock_cuda};
use serde_json::{Value, json};

fn run() -> Run {
    mock_cuda::run(mock_cuda::program("tests/tests/trace/cuda_calls.c").build()).option("--layers", "trace")
}

fn counted(events: &[Value]) -> &Value {
    &having(events, "name", "calls counted, not drawn")[0]["args"]
}

#[test]
fn launches_have_their_names_and_sizes_and_memory_is_counted() {
    let events = run().watched().assert_success().trace_events();
    let launch = |name| {
        ["kernel_name", "grid", "block"].map(|key| having(&events, "name", name)[0]["args"][key].clone())
    };
    assert_eq!(json!(launch("cuLaunchKernel")), json!(["fill", [2, 1, 1], [256, 1, 1]]));
    assert_eq!(json!(launch("cuLaunchKernelEx")), json!(["fill", [4, 1, 1], [128, 1, 1]]));
    let counters: Vec<_> = having(&events, "ph", "C")
        .iter()
        .map(|event| json!([event["name"], event["args"]["bytes"]]))
        .collect();
    let expected = json!([
        ["CUDA memory", 4096],
        ["CUDA pinned memory", 100],
        ["CUDA memory", 0],
        ["CUDA pinned memory", 0]
    ]);
    assert_eq!(json!(counters), expected);
}

#[test]
fn bookkeeping_calls_are_counted_unless_they_fail_or_all_are_wanted() {
    let events = run().watched().assert_success().trace_events();
    assert_eq!(counted(&events), &json!({"cuCtxGetCurrent": 1001, "cuCtxSetCurrent": 1}));
    assert!(having(&events, "name", "cuCtxGetCurrent").is_empty());
    assert_eq!(having(&events, "name", "cuDeviceGet")[0]["args"]["status"], "CUDA_ERROR_INVALID_DEVICE");

    let all = run().option("--all-calls", "on").watched().assert_success().trace_events();
    assert_eq!(having(&all, "name", "cuCtxGetCurrent").len(), 1001);
}

#[test]
fn the_profilers_calls_open_and_close_the_window() {
    let events = run().option("--trigger", "profiler").watched().assert_success().trace_events();
    let calls = having(&events, "cat", "cuda_driver");
    let names: Vec<_> = calls.iter().map(|event| &event["name"]).collect();
    assert_eq!(names, ["cuProfilerStart", "cuLaunchKernelEx", "cuProfilerStop"]);
    assert_eq!(
        (&calls[1]["args"]["kernel_name"], counted(&events)),
        (&json!("fill"), &json!({"cuCtxGetCurrent": 1}))
    );
}
