//! The same cases, compiled into a shared library as a framework's calls are.

use crate::source;
use offtrace_tests::{Finished, Program, mock_cuda};

fn as_library(name: &str, case: &str) -> Finished {
    let library =
        mock_cuda::program(source(name)).args(["-Dmain=library_main"]).library("libframework.so").build();
    let program = Program::c(source("library_user")).args([&library, mock_cuda::library()]).build();
    let path = std::env::join_paths([library.parent().unwrap(), &mock_cuda::folder()]).unwrap();
    mock_cuda::run(program).env("LD_LIBRARY_PATH", path).arg(case).watched()
}

#[test]
fn what_frameworks_do_on_purpose_is_no_alarm() {
    as_library("lifetimes", "allocations_in_a_loop").assert_clean();
    as_library("order", "first_writer_of_fresh_memory").assert_clean();
    let recovered = as_library("arguments", "out_of_memory");
    assert!(recovered.alarms().is_empty(), "{recovered}");
    assert!(recovered.findings().iter().any(|note| note.message.contains("CUDA_ERROR_OUT_OF_MEMORY")));
}

#[test]
fn races_within_a_pool_are_still_found() {
    for case in ["copies_on_two_streams", "copy_and_kernel", "kernel_and_copy"] {
        let finished = as_library("order", case);
        assert!(finished.alarms().iter().any(|finding| finding.rule == "unordered-access"), "{finished}");
    }
}

#[test]
fn a_pointer_to_a_factor_is_not_blamed_for_another_kernels_fault() {
    let rules = |case| Vec::from_iter(as_library("wrong_side", case).alarms().into_iter().map(|it| it.rule));
    assert_eq!(rules("factor_on_the_stack"), ["device-fault"]);
    assert_eq!(rules("kernel_is_given_host_memory"), ["wrong-side-pointer"]);
}
