//! Our CUDA adapter under a UR program and a SYCL program, on the mock driver with two GPUs.

use crate::ADAPTERS;
use offtrace_tests::sycl::OneApi;
use offtrace_tests::{Run, mock_cuda, tool};
use std::path::Path;

fn on_two_gpus(program: &Path) -> Run {
    let path = std::env::join_paths([mock_cuda::folder(), OneApi::V2025.libraries()]).unwrap();
    Run::new(program)
        .env("LD_LIBRARY_PATH", path)
        .env("MOCK_CUDA_DEVICES", "2")
        .option("--device-records", "off")
}

fn case(name: &str) -> Run {
    let source = OneApi::V2025.c_program("tests/programs/ur/cuda_adapter.c");
    let program =
        source.args(["-I".into(), tool("hdr/cuda"), mock_cuda::library().into()]).args(["-rdynamic"]);
    on_two_gpus(&program.build()).arg(name).env(ADAPTERS, "cuda")
}

/// What a case prints, which must be the same with the layers off, and raise no alarm with them on.
#[track_caller]
fn output(name: &str) -> String {
    let (idle, watched) = (case(name).by_variables(), case(name).watched());
    assert_eq!(idle.assert_success().stdout, watched.assert_clean().stdout);
    idle.stdout
}

#[test]
fn local_memory_follows_the_scratch_memory_aligned_and_an_offset_needs_no_twin() {
    assert_eq!(output("launches"), "offsets 256 384\noffsets 0 128\noffsets 0 8\n128 groups, barrier 1\n");
}

#[test]
fn a_context_starts_only_the_gpus_that_are_used() {
    assert_eq!(output("one_of_two"), "started 0 1\n");
}

#[test]
fn buffers_kernels_events_and_copies_span_both_gpus() {
    assert_eq!(output("both"), "42, on device 1\n");
}

#[test]
fn peer_access_is_given_and_taken_once() {
    assert_eq!(case("peers").by_variables().assert_success().stdout, "reaches 0 1, refused 1 1, started 0\n");
}

#[test]
fn freed_host_memory_makes_room_in_a_limited_pool() {
    case("limited_pool").by_variables().assert_success();
}

#[test]
fn padded_memory_can_be_freed_after_a_failed_free() {
    let finished = case("freed_again").env("MOCK_CUDA_FAIL", "cuMemFree_v2=999@1").by_variables();
    assert_eq!(finished.assert_success().stdout, "failed 1 0\n");
}

/// The commands that end while one command is held up.
fn not_held_up(name: &str) -> Vec<String> {
    output(name).lines().filter_map(|line| line.strip_suffix(" ended")).map(String::from).collect()
}

#[test]
fn out_of_order_a_command_waits_only_for_what_it_must() {
    assert_eq!(not_held_up("out_of_order"), ["earlier", "independent", "after the marker", "held"]);
}

#[test]
fn in_order_an_event_covers_no_later_command() {
    assert_eq!(not_held_up("in_order"), ["earlier", "held"]);
}

#[test]
fn a_stream_that_the_program_takes_follows_all_of_its_queues_work() {
    assert_eq!(not_held_up("stream_taken"), ["earlier", "held"]);
}

/// The platforms and the messages of a program that has kernels for these targets.
fn platforms_with(targets: &[&str]) -> (String, String) {
    let sections = targets.iter().enumerate().map(|(index, target)| format!("-DTARGET_{index}=\"{target}\""));
    let program = OneApi::V2025.c_program("tests/programs/ur/platforms.c").args(sections).build();
    let finished = on_two_gpus(&program).watched();
    (finished.assert_success().stdout.clone(), finished.stderr)
}

#[test]
fn a_program_with_only_nvidias_code_gets_the_gpus_and_one_with_more_hears_of_the_option() {
    let seen = |targets| {
        let (platforms, messages) = platforms_with(targets);
        (platforms.contains("NVIDIA CUDA: 2"), messages.contains("--adapters cuda"))
    };
    let all = [&["nvptx64"][..], &["nvptx64", "spir64"], &["spir64"]];
    assert_eq!(all.map(seen), [(true, false), (false, true), (false, false)]);
}
