//! Each mistake gets its rule, once, at the program's own line; its twin gets nothing.

use crate::ADAPTERS;
use offtrace_core::Rule;
use offtrace_tests::sycl::{self, OneApi};
use offtrace_tests::{Case, Mark, Run};

const SYCL_FAULTS: &str = "tests/programs/sycl/faults.cpp";
const C_FAULTS: &str = "tests/programs/ur/faults.c";
/// The SYCL cases that need an adapter or settings of their own, and so have their own tests.
const SPECIAL_CASES: [&str; 4] = ["overrun", "never_written", "input_never_written", "long_wait"];

#[track_caller]
fn assert_found_once(case: &Case, run: &Run) {
    let finished = run.clone().arg(&case.name).watched();
    case.assert_found(finished.assert_success());
    let [finding] = &finished.alarms()[..] else { panic!("{finished}") };
    assert_eq!(finding.api, "ur", "{finished}");
    assert!(finding.place().unwrap().file.as_ref().unwrap().ends_with(&case.marks[0].file), "{finished}");
}

fn check_sycl(adapter: &str) {
    let run = sycl::program(SYCL_FAULTS).env(ADAPTERS, adapter);
    for case in Case::all_in(SYCL_FAULTS).iter().filter(|case| !SPECIAL_CASES.contains(&&*case.name)) {
        assert_found_once(case, &run);
    }
    // One run for all twins, since each run compiles the kernels anew.
    let twins = run.args(["all", "fixed"]).option("--layers", "validate,memory").watched();
    assert!(twins.assert_clean().stdout.ends_with("never_written done\n"));
}

#[test]
fn sycl_on_the_vendors_adapter() {
    check_sycl("vendor");
}

#[test]
fn sycl_on_our_adapter() {
    check_sycl("opencl");
}

fn special_case(name: &str, rule: Rule) -> Case {
    Case::all_in(SYCL_FAULTS).into_iter().find(|case| case.name == name && case.rule == Some(rule)).unwrap()
}

#[test]
fn sycl_under_the_memory_layer() {
    let run = sycl::program(SYCL_FAULTS).option("--layers", "validate,memory");
    assert_found_once(&special_case("overrun", Rule::KernelOverrun), &run);
    assert_found_once(&special_case("never_written", Rule::UninitialisedRead), &run);
    assert_found_once(&special_case("input_never_written", Rule::UninitialisedRead), &run);
}

#[test]
fn a_guard_does_not_show_through_the_native_api() {
    let program = OneApi::V2025.c_program("tests/programs/ur/native_sizes.c").args(["-lOpenCL"]).build();
    OneApi::V2025
        .run(program)
        .arg("buffer_size")
        .option("--layers", "validate,memory")
        .watched()
        .assert_clean();
}

#[test]
fn a_native_kernel_changes_a_read_only_buffer() {
    const KERNELS: &str = "tests/programs/ur/kernels.c";
    let run = OneApi::V2025.run(OneApi::V2025.c_program(KERNELS).args(["-lOpenCL"]).build());
    let case = Case::all_in(KERNELS).into_iter().find(|case| case.name == "writes_a_buffer_unannounced");
    case.unwrap().check(&run.option("--layers", "validate,memory"));
}

#[test]
fn a_long_wait_shows_its_kernel() {
    let run = sycl::program(SYCL_FAULTS).option("--hang-after", "200ms");
    assert_found_once(&special_case("long_wait", Rule::Hang), &run);
}

#[test]
fn the_sample_misses_a_dependency() {
    let sample = sycl::program("samples/sycl/missing_dependency.cpp");
    // The sample is for users to read, and so has no marks.
    let rule = Some(Rule::UnorderedAccess);
    let mark = |line| Mark { file: "missing_dependency.cpp".into(), line, case: None, rule, text: None };
    let case = Case { name: String::new(), rule, marks: vec![mark(16), mark(17)] };
    case.assert_found(&sample.watched());
    assert_eq!(sample.arg("fixed").watched().assert_clean().stdout, "31 squared is 961\n");
}

#[test]
fn c_on_the_vendors_loader() {
    let run = OneApi::V2026.run(OneApi::V2026.c_program(C_FAULTS).build());
    for case in Case::all_in(C_FAULTS) {
        // The vendor's adapter blurs some native errors, which `errors` would add as faults of its own.
        let layers = if case.rule == Some(Rule::BuildFailed) { "validate" } else { "params,lifetime,order" };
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
