//! Layers in shared libraries: the two samples, and the ways in which a plug-in can be broken.

use crate::client;
use offtrace_tests::run::finish;
use offtrace_tests::{Finished, Program, Run, paths, root};
use std::path::{Path, PathBuf};
use std::process::Command;

fn c_layer(source: &str) -> PathBuf {
    Program::c(source).args(["-I".into(), root().join("layer/plugin/include")]).library("liblayer.so").build()
}

/// Builds the Rust sample in a folder outside the workspace, with `edit` applied to its source.
fn rust_layer(edit: impl Fn(String) -> String, folder: &Path) -> PathBuf {
    let read = |name: &str| std::fs::read_to_string(root().join("samples/layers/rust").join(name)).unwrap();
    std::fs::create_dir_all(folder.join("src")).unwrap();
    std::fs::write(
        folder.join("Cargo.toml"),
        read("Cargo.toml").replace("../../..", root().to_str().unwrap()),
    )
    .unwrap();
    std::fs::write(folder.join("src/lib.rs"), edit(read("src/lib.rs"))).unwrap();
    let target = paths::tools().join("built/rust-layer");
    finish(
        Command::new(env!("CARGO"))
            .args(["build", "--offline"])
            .env("CARGO_TARGET_DIR", &target)
            .current_dir(folder),
    )
    .assert_success();
    target.join("debug/libblocking_reads.so")
}

fn under(run: Run, layer: &Path) -> Finished {
    run.option("--layers", format!("trace,{},validate", layer.display())).watched()
}

/// Our messages besides the summary.
fn complaints(finished: &Finished) -> Vec<&str> {
    let is_summary =
        |line: &str| ["calls seen", "`--deep` would", ": out/"].iter().any(|words| line.contains(words));
    finished.stderr.lines().filter(|line| !is_summary(line)).collect()
}

#[test]
fn the_samples_are_short() {
    for sample in ["c/budget.c", "rust/src/lib.rs"] {
        assert!(
            std::fs::read_to_string(root().join("samples/layers").join(sample)).unwrap().lines().count() < 60
        );
    }
}

#[test]
fn the_c_sample_reads_arguments_refuses_reports_and_draws() {
    let layer = c_layer("samples/layers/c/budget.c");
    let finished = under(client().env("BUDGET_BYTES", "10000"), &layer);
    assert_eq!(finished.stdout, "0 0 -4 null ");
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    assert_eq!(
        (finding.rule.as_str(), finding.message.as_str()),
        ("over-budget", "has a size of 16384 bytes, over the budget of 10000")
    );
    assert!(
        finished.trace_events().iter().any(|event| event["ph"] == "C" && event["name"] == "bytes allocated")
    );
    under(client(), &layer).assert_clean();
}

#[test]
fn the_calls_of_one_place_have_one_site() {
    let finished = under(client(), &c_layer("tests/programs/command/site_layer.c"));
    let sites = Vec::from_iter(finished.stderr.lines().filter(|line| line.starts_with("site ")));
    assert!(sites == sites[..2].repeat(3) && sites[0] != sites[1], "{finished}");
}

#[test]
fn a_layer_that_was_built_with_the_first_header_still_works() {
    let first_header = ["-I".into(), root().join("tests/fixtures")];
    let layer = Program::c("samples/layers/c/budget.c").args(first_header).library("liblayer.so").build();
    assert_eq!(under(client().env("BUDGET_BYTES", "10000"), &layer).stdout, "0 0 -4 null ");
}

#[test]
fn the_rust_sample_reports_and_draws_and_its_panic_is_one_message() {
    let program = Run::new(Program::opencl("samples/opencl/race.c").build()).arg("fixed");
    let folder = tempfile::tempdir().unwrap();

    let finished = under(program.clone(), &rust_layer(|source| source, folder.path()));
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    assert_eq!(
        (finding.rule.as_str(), finding.message.as_str()),
        ("blocking-read", "stalls the host for 4096 bytes")
    );
    assert!(
        finished
            .trace_events()
            .iter()
            .any(|event| event["cat"] == "blocking-reads" && event["name"] == "stalled")
    );

    let panicking =
        rust_layer(|source| source.replace("Verdict::Proceed", "panic!(\"on purpose\")"), folder.path());
    let finished = under(program, &panicking);
    assert_eq!(finished.assert_success().stdout, "read 42\n");
    let [complaint] = complaints(&finished)[..] else { panic!("{finished}") };
    assert!(
        complaint.contains("blocking-reads layer panicked") && complaint.contains("on purpose"),
        "{complaint}"
    );
}

#[test]
fn a_broken_plug_in_gets_one_message_and_each_call_is_forwarded_once() {
    let broken = c_layer("tests/programs/command/broken_layer.c");
    for (layer, how, cause) in [
        (Path::new("/no/such/liblayer.so"), "", "No such file"),
        (Path::new("libm.so.6"), "", "offtrace_layer_init"),
        (&broken, "version", "version 99 of the layer ABI"),
        (&broken, "before", "gave up before"),
        (&broken, "after", "gave up after"),
    ] {
        // A call forwarded twice, or not at all, would move the injected failure.
        let finished = client().env("BROKEN", how).option("--inject", "clCreateBuffer=-5@3");
        let finished = finished.option("--layers", layer).watched();
        assert_eq!(finished.assert_success().stdout, "0 0 -5 null ");
        let [complaint] = complaints(&finished)[..] else { panic!("{finished}") };
        assert!(complaint.contains(cause), "{complaint}");
    }
}
