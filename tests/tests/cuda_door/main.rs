//! The CUDA door and the CUDA adapter, on the mock driver. `tests/gpu` has the tests on a GPU.

mod adapter;
mod device_records;
mod lookup;
mod messages;
mod nvtx;
mod python;

use offtrace_tests::{Finished, root};
use serde_json::Value;
use std::path::PathBuf;

fn source(name: &str) -> PathBuf {
    root().join("tests/programs/cuda_door").join(name)
}

/// The trace's events of one category, without flows, by their start.
fn events(run: &Finished, category: &str) -> Vec<Value> {
    let drawn = |event: &Value| {
        event["cat"] == category && ["X", "i", "I", "b"].iter().any(|phase| event["ph"] == *phase)
    };
    let mut events: Vec<Value> = run.trace_events().into_iter().filter(drawn).collect();
    events.sort_by(|a, b| a["ts"].as_f64().partial_cmp(&b["ts"].as_f64()).unwrap());
    events
}

fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["name"].as_str().unwrap()).collect()
}
