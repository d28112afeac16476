//! The hooks in two releases of PyTorch's build for CPUs, whose tensors lie in the mock driver's memory.

use crate::source;
use offtrace_tests::{Case, Program, Run, mock_cuda, sources, tool};
use std::path::PathBuf;

const RELEASES: [&str; 2] = ["pytorch-2.8", "pytorch-2.13"];

fn script(release: &str, name: &str) -> Run {
    mock_cuda::script(tool(&format!("{release}/bin/python")), source(name))
}

fn check_cases(release: &str) {
    Case::check_all(source("tensors.py"), &script(release, "tensors.py").option("--layers", "validate"));
}

#[test]
fn each_case_is_named_on_the_older_release() {
    check_cases(RELEASES[0]);
}

#[test]
fn each_case_is_named_on_the_newer_release() {
    check_cases(RELEASES[1]);
}

#[test]
fn a_finding_stands_at_the_scripts_line_and_speaks_pytorch() {
    let run = script(RELEASES[1], "tensors.py").option("--layers", "validate");
    let [reuse] = &run.clone().arg("no_record_stream").watched().alarms()[..] else {
        panic!("not one finding")
    };
    assert!(reuse.help.contains("record_stream"), "{reuse:#?}");
    let [growth] = &run.arg("graph_kept_alive").watched().alarms()[..] else { panic!("not one finding") };
    assert!(growth.place().unwrap().source_line().unwrap().contains("running = running"), "{growth:#?}");
    assert!(growth.related[0].role.ends_with("such as float32[1024]"), "{growth:#?}");
}

#[test]
fn with_protected_pages_too_a_refill_is_one_finding() {
    let run = script(RELEASES[1], "tensors.py")
        .option("--layers", "validate,memory")
        .arg("pinned_refill")
        .watched();
    assert_eq!(run.alarms().len(), 1, "{run}");
}

#[test]
fn operators_are_drawn_and_pytorchs_profiler_sees_what_it_sees_bare() {
    for release in RELEASES {
        let run = script(release, "tensors.py").arg("training");
        let (plain, watched) = (run.clone().option("--frameworks", "off").watched(), run.watched());
        assert_eq!(watched.assert_clean().stdout, plain.assert_clean().stdout);
        let ranges = |run: &offtrace_tests::Finished| {
            let events = run.trace_events().into_iter();
            let ranges = events.filter(|event| event["cat"] == "operator" || event["cat"] == "backward");
            Vec::from_iter(ranges.map(|event| format!("{} {}", event["cat"], event["name"]).replace('"', "")))
        };
        let mut drawn = ranges(&watched);
        drawn.sort();
        assert_eq!(drawn, ["backward CosBackward0", "operator aten::cos", "operator aten::sin"]);
        assert_eq!(ranges(&plain), [""; 0]);
    }
}

#[test]
fn switched_off_the_hooks_find_nothing() {
    script(RELEASES[1], "tensors.py")
        .option("--frameworks", "off")
        .arg("result_read_early")
        .watched()
        .assert_clean();
}

#[test]
fn an_unknown_release_is_one_message() {
    let library = Program::c(source("unknown_release.c")).library("libtorch_cpu.so").build();
    let run = script("py", "unknown_release.py").arg(library).option("--layers", "validate").watched();
    assert_eq!(run.assert_success().stderr.matches("it is release 3.1, and we know 2.").count(), 1, "{run}");
}

#[test]
fn the_offsets_are_those_of_the_headers() {
    let ours = sources::text("layer/frameworks/src/pytorch/release.rs");
    for release in RELEASES {
        let headers =
            ["include", "include/torch/csrc/api/include"].map(|folder| tool(&format!("{release}/{folder}")));
        let options =
            ["-std=c++20", "-g0", "-w", "-fno-access-control", "-ffunction-sections", "-Wl,--gc-sections"];
        let includes = headers.into_iter().flat_map(|folder| [PathBuf::from("-I"), folder]);
        let program = Program::with("c++", source("layout.cpp")).args(options).args(includes).build();
        let facts = Run::new(program).bare();
        assert_eq!(facts.assert_success().stdout.lines().count(), 25);
        for fact in facts.stdout.lines() {
            assert!(ours.contains(&format!(" {fact}")), "{release} has {fact}");
        }
    }
}
