//! Each mistake gets its rule, once, at the program's own line; its twin gets nothing.

use crate::ADAPTERS;
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Case, Run, root};

const SYCL_FAULTS: &str = "tests/programs/sycl/faults.cpp";
const C_FAULTS: &str = "tests/programs/ur/faults.c";

#[track_caller]
fn assert_found_once(case: &Case, run: &Run) {
    let finished = run.clone().arg(&case.name).watched();
    case.assert_found(finished.assert_success());
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    assert_eq!(finding.api, "ur", "{finished}");
    assert!(finding.place().unwrap().file.as_ref().unwrap().ends_with(&case.file), "{finished}");
}

fn check_sycl(adapter: &str) {
    let run = sycl::program(SYCL_FAULTS).env(ADAPTERS, adapter);
    Case::all_in(SYCL_FAULTS).iter().for_each(|case| assert_found_once(case, &run));
    // One run for all twins, since each run compiles the kernels anew.
    let twins = run.args(["all", "fixed"]).option("--layers", "validate,memory").watched();
    assert!(twins.assert_clean().stdout.ends_with("never_written done\n"));
}

#[test]
fn sycl_on_the_vendors_adapter() {
    check_sycl("vendor");
    // Our adapter has no command buffers, and so no graphs.
    assert_found_once(
        &special_case("vendor", "stale_graph", "stale-graph-pointer"),
        &sycl::program(SYCL_FAULTS),
    );
}

#[test]
fn sycl_on_our_adapter() {
    check_sycl("opencl");
}

/// A case that needs settings of its own, and so is marked `// KIND: NAME`.
fn special_case(kind: &str, name: &str, rule: &str) -> Case {
    let source = std::fs::read_to_string(root().join(SYCL_FAULTS)).unwrap();
    let line = source.lines().position(|line| line.ends_with(&format!("// {kind}: {name}"))).unwrap();
    Case { name: name.into(), rule: rule.into(), file: "faults.cpp".into(), lines: vec![line as u32 + 1] }
}

#[test]
fn sycl_under_the_memory_layer() {
    let run = sycl::program(SYCL_FAULTS).option("--layers", "validate,memory");
    assert_found_once(&special_case("memory", "overrun", "kernel-overrun"), &run);
    assert_found_once(&special_case("memory", "never_written", "uninitialised-read"), &run);
}

#[test]
fn a_long_wait_shows_its_kernel() {
    let run = sycl::program(SYCL_FAULTS).option("--hang-after", "200ms");
    assert_found_once(&special_case("hang", "long_wait", "hang"), &run);
}

#[test]
fn the_sample_misses_a_dependency() {
    let sample = sycl::program("samples/sycl/missing_dependency.cpp");
    let case = Case {
        name: String::new(),
        rule: "unordered-access".into(),
        file: "missing_dependency.cpp".into(),
        lines: vec![16, 17],
    };
    case.assert_found(&sample.watched());
    assert_eq!(sample.arg("fixed").watched().assert_clean().stdout, "31 squared is 961\n");
}

#[test]
fn c_on_the_vendors_loader() {
    let run = OneApi::V2026.run(OneApi::V2026.c_program(C_FAULTS).build());
    for case in Case::all_in(C_FAULTS) {
        // The vendor's adapter blurs some native errors, which `errors` would add as faults of its own.
        let layers = if case.rule == "build-failed" { "validate" } else { "params,lifetime,order" };
        case.check(&run.clone().option("--layers", layers));
    }
}

#[test]
fn c_on_our_loader_and_host_device() {
    let run = Run::new(OneApi::V2025.c_program(C_FAULTS).build()).env(ADAPTERS, "host");
    // The host device takes no module.
    Case::all_in(C_FAULTS)
        .iter()
        .filter(|case| case.name != "bad_option")
        .for_each(|case| drop(case.check(&run)));
}

#[test]
fn our_adapters_refuse_bad_handles_with_the_layers_off() {
    let run =
        Run::new(OneApi::V2026.c_program(C_FAULTS).build()).env(ADAPTERS, "host").option("--layers", "trace");
    for case in ["null_handle", "null_pointer", "other_type", "released_twice"] {
        assert_eq!(run.clone().arg(case).watched().assert_success().stdout, "done\n");
    }
}
