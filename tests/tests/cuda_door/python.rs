//! Python frames in the stacks of findings. `TEST_PYTHONS` lists more interpreters to try.

use crate::source;
use offtrace_core::Finding;
use offtrace_core::site::Frame;
use offtrace_tests::{Run, mock_cuda, tool};

/// A frame as its function and the comment that marks its line.
fn marked(frame: &Frame) -> String {
    let line = frame.source_line().unwrap_or_else(|| format!("# {}", frame.file.as_ref().unwrap()));
    format!("{} {}", frame.function.as_ref().unwrap(), line.rsplit("# ").next().unwrap())
}

fn script_frames(finding: &Finding) -> impl Iterator<Item = &Frame> {
    finding.stack.iter().filter(|frame| frame.module.as_deref() == Some("python"))
}

#[test]
fn each_line_of_a_script_is_its_own_finding() {
    let more = std::env::var_os("TEST_PYTHONS");
    for python in more.iter().flat_map(std::env::split_paths).chain([tool("py/bin/python")]) {
        let run = mock_cuda::run(python).arg(source("frames.py")).option("--layers", "errors").watched();
        let findings = run.assert_success().alarms();
        assert!(findings.iter().all(|finding| marked(finding.place().unwrap()) == "load load"), "{run}");
        let mut callers: Vec<_> = findings
            .iter()
            .map(|finding| (marked(script_frames(finding).nth(1).unwrap()), finding.count))
            .collect();
        callers.sort();
        let expected = [
            ("<module> <one>", 1),
            ("<module> <two>", 1),
            ("<module> first", 1),
            ("<module> second", 1),
            ("__del__ destructor", 1),
            ("generator generator", 1),
            ("größe loop", 100),
            ("in_thread thread", 1),
            ("recurse deep", 1),
        ];
        assert_eq!(callers, expected.map(|(caller, count)| (caller.to_owned(), count)), "{run}");
    }
}

#[test]
fn a_finding_under_pyopencl_shows_the_scripts_line_and_not_the_packages() {
    let run = Run::new(tool("py/bin/python"))
        .arg(source("frames_opencl.py"))
        .env("PYOPENCL_CTX", "portable")
        .watched();
    let failed = run.assert_success().alarms().into_iter().find(|finding| finding.rule == "build-failed");
    assert_eq!(
        failed.as_ref().and_then(Finding::place).map(marked).as_deref(),
        Some("<module> build"),
        "{run}"
    );
    assert!(run.stderr.contains(".build()  # build"), "{run}");
}
