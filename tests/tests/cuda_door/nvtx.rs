//! NVTX ranges and marks on the timeline.

use crate::{events, names, source};
use offtrace_tests::{Run, mock_cuda};

fn ranges() -> Run {
    mock_cuda::run(mock_cuda::program(source("nvtx.c")).build()).option("--device-records", "off")
}

#[test]
fn ranges_of_every_form_are_drawn() {
    let run = ranges().watched();
    assert_eq!(run.assert_clean().stdout, "0 0 1 1 0 0 -1\n", "each domain counts its own levels");
    assert_eq!(
        names(&events(&run, "nvtx")),
        ["across threads", "step \"1\"", "library:gemm", "wide é", "here"]
    );
}

#[test]
fn nvtx_stays_idle_without_a_trace_and_another_tool_keeps_its_place() {
    for run in [ranges().option("--layers", "validate"), ranges().env("NVTX_INJECTION64_PATH", "libm.so.6")] {
        assert_eq!(run.watched().assert_clean().stdout, "no tool\n");
    }
}
