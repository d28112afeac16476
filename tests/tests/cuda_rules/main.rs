//! The CUDA rules on the mock driver: each case of `tests/programs/cuda` fires, and its twin is silent.

mod copies;
mod drivers;
mod legal;
mod libraries;

use offtrace_core::Rule;
use offtrace_core::Severity::{self, Error, Warning};
use offtrace_tests::{Case, Run, mock_cuda};

fn source(name: &str) -> String {
    format!("tests/programs/cuda/{name}.c")
}

fn program(name: &str) -> Run {
    mock_cuda::run(mock_cuda::program(source(name)).build())
}

/// Checks every case of a program. A faulty case gives exactly one finding, with the severity and the
/// words that `expected` has for it.
fn check(name: &str, layers: &str, expected: &[(&str, Severity, &str)]) {
    let check_case = |case: &Case| {
        let hang_after = if case.rule == Some(Rule::Hang) { "1s" } else { "0s" };
        let run = program(name).option("--layers", layers).env("OFFTRACE_HANG_AFTER", hang_after);
        let finished = case.check(&run);
        if case.rule.is_some() {
            let (_, severity, words) =
                expected.iter().find(|row| row.0 == case.name).expect("a row for the case");
            let [finding] = &finished.alarms()[..] else { panic!("not one finding: {finished}") };
            assert!(finding.severity == *severity && finding.message.contains(words), "{finished}");
        }
    };
    let cases = Case::all_in(source(name));
    for (case, _, words) in expected {
        assert!(!words.trim().is_empty(), "`{case}` expects no words, which any message has");
        assert!(cases.iter().any(|marked| marked.name == *case), "{name} marks no case `{case}`");
    }
    let failed = cases.iter().filter(|case| std::panic::catch_unwind(|| check_case(case)).is_err());
    assert_eq!(failed.map(|case| &case.name).collect::<Vec<_>>(), [""; 0], "these cases failed");
}

#[test]
#[should_panic(expected = "expects no words")]
fn an_empty_expectation_is_refused() {
    check("memory", "validate,memory", &[("kernel_writes_past_the_end", Error, "")]);
}

#[test]
fn arguments_launches_bounds_and_failures() {
    let expected = [
        ("stream_flags", Error, "0x40"),
        ("shared_event_with_timing", Error, "CU_EVENT_DISABLE_TIMING"),
        ("null_result", Error, "dptr is null"),
        ("empty_allocation", Error, "bytesize is 0"),
        ("misaligned_set", Error, "not a multiple of 4"),
        ("pitch_below_width", Error, "pitch of 32"),
        ("host_pointer_as_device", Error, "is not device memory"),
        ("free_inside", Error, "16 bytes into"),
        ("free_with_wrong_function", Error, "cuMemFreeHost"),
        ("time_of_untimed_event", Error, "CU_EVENT_DISABLE_TIMING"),
        ("block_too_large", Error, "2048 threads"),
        ("block_above_launch_bounds", Error, "at most 64"),
        ("empty_grid", Error, "0 x 1 x 1"),
        ("grid_too_high", Error, "65535"),
        ("shared_memory_without_opting_in", Error, "65536 bytes"),
        ("no_kernel_arguments", Error, "3 parameters"),
        ("copy_past_the_end", Error, "4..4100"),
        ("copy_past_pinned_memory", Error, "4..4100"),
        ("copy_past_a_heap_block", Error, "writes bytes 0..4096 of the heap block"),
        ("copy_past_a_static_array", Error, "reads bytes 4100..8196 of the variable `pageable`"),
        ("set_past_the_end", Error, "0..4100"),
        ("one_row_too_many", Error, "4096"),
        ("one_slice_too_many", Error, "4096"),
        ("copy_past_a_global", Error, "0..68"),
        ("bad_ptx", Error, "line 4"),
        ("out_of_memory", Warning, "CUDA_ERROR_OUT_OF_MEMORY"),
        ("kernel_faults", Error, "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ];
    check("arguments", "validate", &expected);
}

#[test]
fn lifetimes_contexts_forks_and_the_exit() {
    let expected = [
        ("copy_from_freed_memory", Error, "uses allocation #1 after its release"),
        ("kernel_gets_freed_memory", Warning, "argument 0"),
        ("destroyed_stream", Error, "stream"),
        ("destroyed_event", Error, "event"),
        ("kernel_of_unloaded_module", Error, "module"),
        ("stream_after_device_reset", Error, "stream"),
        ("freed_twice", Error, "allocation #1, which is already released"),
        ("destroyed_twice", Error, "stream"),
        ("allocations_in_a_loop", Warning, "and 199 more, which are never released (819200 bytes)"),
        ("scratch_of_each_step_kept", Warning, "keeps growing: to 100 allocations (6.2 MiB)"),
        ("event_of_another_context", Error, "event"),
        ("kernel_of_another_context", Error, "nothing"),
        ("memory_of_another_context", Warning, "argument 0"),
        ("no_current_context", Error, "no context is current"),
        ("call_in_forked_child", Error, "forked"),
        ("copy_in_exit_handler", Error, "shut down"),
        ("set_after_stream_ordered_free", Error, "stream-ordered allocation #1 after its release"),
        ("stream_ordered_free_twice", Error, "already released"),
    ];
    check("lifetimes", "validate", &expected);
}

#[test]
fn loops_of_launches() {
    let expected = [
        ("loop_of_another_thread", Warning, "on stream #2 while kernel `fill` on stream #1"),
        ("one_launch_amid_a_loop", Warning, "of allocation #2 on stream #2 while kernel `fill`"),
        ("loop_goes_on_after_another_stream", Warning, "on stream #1 while the fill on stream #2"),
        ("legacy_loop_of_another_thread", Warning, "while kernel `fill` on legacy stream #1"),
        ("memory_freed_amid_a_loop", Warning, "argument 0"),
        ("fault_at_the_end_of_a_loop", Error, "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ];
    check("loops", "validate", &expected);
}

#[test]
fn captures_and_graphs() {
    let expected = [
        ("allocation_in_capture", Error, "capturing"),
        ("wait_in_capture", Error, "capturing"),
        ("legacy_stream_in_capture", Error, "legacy stream"),
        ("captured_memory_freed", Error, "freed"),
        ("kernel_argument_freed", Warning, "fill"),
        ("node_argument_freed", Warning, "fill"),
        ("graph_races_with_copy", Error, "on stream #2 while the graph launch on stream #1"),
    ];
    check("graphs", "validate", &expected);
}

#[test]
fn races_and_hangs() {
    let expected = [
        ("copies_on_two_streams", Error, "0..4096"),
        ("kernel_and_copy", Warning, "may"),
        ("copy_and_kernel", Warning, "may"),
        ("first_writer_of_fresh_memory", Warning, "may"),
        ("event_recorded_too_early", Error, "on stream #2 while the fill on stream #1"),
        ("legacy_stream_after_non_blocking", Error, "on legacy stream #1 while the fill on stream #3"),
        ("non_blocking_after_legacy_stream", Error, "on stream #3 while the copy on legacy stream #1"),
        ("blocking_streams_without_legacy_work", Error, "on stream #4 while the fill on stream #3"),
        ("pageable_upload_is_not_a_wait", Warning, "on stream #1 while the copy on legacy stream #1"),
        ("rows_overlap", Error, "writes bytes 255..4095 (8 rows of 256, 512 apart)"),
        ("per_thread_streams", Error, "on per-thread stream #2 while the fill on per-thread stream #1"),
        ("pinned_source_changed", Error, "changed before it knew that the copy on stream #1"),
        ("freed_on_another_stream", Warning, "on stream #2 while kernel `fill` on stream #1 may still use"),
        (
            "used_before_allocation",
            Error,
            "on stream #2, which is not ordered after its allocation on stream #1",
        ),
        ("const_tells_readers_from_writers", Warning, "may read"),
        ("source_changed_behind_a_spinning_kernel", Error, "changed"),
        ("asynchronous_peer_copy", Error, "while the fill on stream #1"),
        ("other_memory_syncs_memops", Error, "while the fill on legacy stream #1"),
        ("hang_on_a_value", Warning, "behind the wait for a value or signal on stream #1"),
    ];
    check("order", "validate", &expected);
}

#[test]
fn blocks_of_a_pool() {
    let expected = [
        ("block_read_while_written", Warning, "may read block #1"),
        (
            "block_given_out_again",
            Error,
            "writes block #2 (4096 bytes) on stream #1, but its memory was block #1",
        ),
        ("half_given_out_after_an_unused_owner", Warning, "while the fill on stream #2 may still use it"),
        ("copy_into_the_neighbour", Warning, "writes bytes 0..4096 of block #1 (4092 bytes)"),
        ("block_used_after_its_free", Warning, "uses block #1"),
        ("block_freed_twice", Error, "already released"),
        ("graph_keeps_a_freed_block", Warning, "kernel `fill` may use block #1"),
        ("blocks_pile_up", Warning, "each step keeps more blocks alive"),
        ("pool_freed_under_a_block", Error, "frees block #1"),
        ("pool_cleared_under_a_block", Error, "while the fill on stream #2"),
    ];
    check("pools", "validate", &expected);
}

#[test]
fn uploads_behind_host_functions() {
    let run = program("host_functions").env("MOCK_CUDA_HOST_THREADS", "1");
    Case::check_all(source("host_functions"), &run);
    let finished = run.arg("behind_a_sleep").watched();
    let [change] = &finished.alarms()[..] else { panic!("{finished}") };
    assert!(change.severity == Warning && change.message.ends_with("before it slept"), "{finished}");
}

#[test]
fn guards_and_unwritten_bytes() {
    let expected = [
        ("kernel_writes_past_the_end", Error, "fill"),
        ("download_of_unwritten_bytes", Warning, "2048..4096"),
        ("graph_reads_unwritten_bytes", Warning, "which nothing wrote"),
    ];
    check("memory", "validate,memory", &expected);
}
