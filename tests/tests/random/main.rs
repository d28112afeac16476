//! Seeded random programs. The correct ones, for each API, may raise no alarm. `TEST_SEEDS=N` runs more.

use offtrace_tests::sycl::OneApi;
use offtrace_tests::{Finished, Program, Run, mock_cuda};

/// The seeds to run, of which there are `count` by default.
fn seeds(count: u32) -> std::ops::Range<u32> {
    0..std::env::var("TEST_SEEDS").map_or(count, |seeds| seeds.parse().unwrap())
}

/// Runs `program` with each seed, and once with its waits left out, which the same layers must notice.
fn check(program: Run) {
    for seed in seeds(12) {
        let layers = if seed % 2 == 0 { "trace,validate" } else { "validate,memory" };
        program.clone().arg(seed.to_string()).option("--layers", layers).watched().assert_clean();
    }
    let broken = program.args(["0", "broken"]).watched();
    assert!(broken.alarms().iter().any(|alarm| alarm.rule == "unordered-access"), "{broken}");
}

#[test]
fn opencl() {
    check(Run::new(Program::opencl("tests/programs/random/opencl.c").args(["-pthread"]).build()));
}

#[test]
fn ur_on_the_host_and_on_opencl() {
    let program = OneApi::V2026.c_program("tests/programs/random/ur.c").args(["-pthread"]).build();
    for adapter in ["host", "opencl"] {
        check(Run::new(&program).option("--adapters", adapter));
    }
}

#[test]
fn cuda_on_the_mock() {
    check(mock_cuda::run(mock_cuda::program("tests/programs/random/cuda.c").args(["-pthread"]).build()));
}

#[test]
fn a_careless_cuda_program_has_the_same_alarms_with_and_without_routines() {
    let program = mock_cuda::program("tests/programs/random/careless.c").args(["-pthread"]).build();
    let told = |finished: Finished| {
        let alarms = finished.assert_success().alarms().into_iter();
        let repeats = finished.messages().into_iter().filter(|line| line.contains(" times: "));
        Vec::from_iter(
            alarms.map(|it| format!("{}: {}", it.rule, it.message)).chain(repeats.map(String::from)),
        )
    };
    let mut races = 0;
    for seed in seeds(40) {
        let run = mock_cuda::run(&program).option("--layers", "validate").arg(seed.to_string());
        let (routines, whole) = (told(run.watched()), told(run.arg("whole").watched()));
        assert!(whole[0].starts_with("double-release") && whole[0].contains("block #1"), "{whole:?}");
        assert_eq!(routines, whole[1..], "seed {seed}");
        races += routines.iter().filter(|line| line.starts_with("unordered-access")).count();
    }
    assert!(races > 0);
}
