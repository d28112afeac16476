#!/usr/bin/env python3
"""What the default layers add to a CUDA launch on a real GPU, beside CUPTI's records alone: `launch_speed.py OFFTRACE`.

It fails if a target is missed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import floors

SOURCE = Path(__file__).resolve().with_suffix(".cu")
# A process's memory layout alone moves its time by some percent, so each variant has several.
PROCESSES, ROUNDS = 7, 3
ONE, LONG, MANY = (1, 5_000), (1, 50_000), (16, 2_000)
# About what `validate` adds to one thread's launch.
PAUSE_NS = 300
WATCH, SITES, WATCHED = "stopwatch", "stopwatch, sites", "stopwatch, validate"

# By variant and shape, the microseconds of a launch in each turn.
Times = dict[tuple[str, tuple[int, int]], list[float]]


def variants(offtrace: str, folder: Path) -> dict[str, list[str]]:
    program = str(folder / "launch_speed")
    options = ["-O2", "-std=c++20", "-arch=sm_90", "-Xlinker", "--export-dynamic"]
    subprocess.run(["nvcc", *options, SOURCE, "-o", program], check=True)
    start, stop = (
        floors.plugin(SOURCE.with_name("stopwatch.c"), folder / name, f"-DSIGN={sign}")
        for name, sign in (("libstart.so", 1), ("libstop.so", -1))
    )

    def under(layers: str) -> list[str]:
        script = 'eval "$("$0" env)" && exec env "$@"'
        return ["sh", "-c", script, offtrace, f"OFFTRACE_LAYERS={layers}", program]

    return {
        "bare": [program],
        "bare, with a pause": [program, str(PAUSE_NS)],
        "no layer": under(""),
        "validate": under("validate"),
        "CUPTI": ["env", f"LD_PRELOAD={floors.cupti_alone(folder)}", program],
        "trace": under("trace"),
        "trace,validate": under("trace,validate"),
        WATCH: under(f"{start},{stop}"),
        SITES: under(f"{start},{floors.call_sites_alone(folder)},{stop}"),
        WATCHED: under(f"{start},validate,{stop}"),
    }


def take_turns(commands: dict[str, list[str]], folder: str, times: Times) -> None:
    """Starts one process of each variant, and adds their turns to `times`."""
    pipe = subprocess.PIPE
    running = {
        name: subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder)
        for name, command in commands.items()
    }
    try:
        for turn, shape in enumerate([ONE] + [ONE, MANY] * ROUNDS + [LONG]):
            for name, process in running.items():
                assert process.stdin and process.stdout
                print(*shape, file=process.stdin, flush=True)
                wall, watched = map(float, process.stdout.readline().split())
                # During the first turns, other processes are still starting.
                if turn > 0:
                    time = watched if name.startswith(WATCH) else wall
                    times.setdefault((name, shape), []).append(time)
    finally:
        for process in running.values():
            process.kill()
            process.wait()


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    samples: Times = {}
    with tempfile.TemporaryDirectory(prefix="offtrace-speed-") as folder:
        commands = variants(str(Path(sys.argv[1]).resolve()), Path(folder))
        for _ in range(PROCESSES):
            take_turns(commands, folder, samples)
    times = {key: median(turns) for key, turns in samples.items()}
    print(f"{'microseconds':20}{'1 thread':>12}{'10 x as long':>14}{'16 threads':>12}")
    for name in commands:
        one, long, many = (times[name, shape] for shape in (ONE, LONG, MANY))
        print(f"{name:20}{one:12.3f}{long:14.3f}{many:12.3f}")

    def growth(name: str) -> float:
        many, one = (times[name, shape] - times[WATCH, shape] for shape in (MANY, ONE))
        return many / one

    # Reading a call site shares nothing between threads, so this much of the growth is the machine's.
    print(f"{'time in call sites, 16 threads against one':44}{growth(SITES):6.2f}")
    figures = [
        ("validate, against bare", times["validate", ONE] / times["bare", ONE], 1.15),
        ("trace, against CUPTI", times["trace", ONE] / times["CUPTI", ONE], 1.1),
        ("time in validate, 16 threads against one", growth(WATCHED), 1.5),
    ]
    for what, ratio, limit in figures:
        print(f"{what:44}{ratio:6.2f}  at most {limit}")
    return int(any(ratio > limit for _, ratio, limit in figures))


if __name__ == "__main__":
    sys.exit(main())
