//! `out-of-bounds` for the host's side of a transfer, on a real OpenCL driver and under several allocators.

use offtrace_tests::{Case, Program, Run};

const CASES: &str = "tests/programs/host_side/opencl.c";

fn run() -> Run {
    Run::new(Program::opencl(CASES).build())
}

fn case(name: &str) -> Case {
    Case::all_in(CASES).into_iter().find(|case| case.name == name).unwrap()
}

#[test]
fn each_kind_of_block_and_transfer() {
    Case::check_all(CASES, &run());
}

#[test]
fn only_a_transfer_that_would_do_harm_is_refused() {
    // The program exits with 1 if a call fails.
    let statuses = ["elements_for_bytes", "short_file", "aligned_source"]
        .map(|name| run().arg(name).watched().status.code());
    assert_eq!(statuses, [Some(1), Some(1), Some(0)]);
}

#[test]
fn other_allocators_get_no_false_alarm_and_show_a_neighbour() {
    for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"] {
        let run = run().env("LD_PRELOAD", allocator);
        for case in Case::all_in(CASES) {
            let twin = run.clone().args([&case.name, "fixed"]).watched();
            assert!(!twin.assert_clean().stderr.contains("cannot be preloaded"), "{twin}");
        }
        case("elements_in_a_used_heap").check(&run);
        case("static_array").check(&run);
    }
}
