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
PROCESSES, ROUNDS = 9, 4
ONE, LONG, MANY = (1, 5_000), (1, 50_000), (16, 2_000)

# By variant and shape, the microseconds of a launch in each turn.
Times = dict[tuple[str, tuple[int, int]], list[float]]


def variants(offtrace: str, folder: str) -> dict[str, list[str]]:
    bare = [f"{folder}/launch_speed"]
    subprocess.run(["nvcc", "-O2", "-std=c++20", "-arch=sm_90", SOURCE, "-o", *bare], check=True)
    script = 'eval "$("$0" env)" && exec env "$@"'
    return {
        "bare": bare,
        "CUPTI": ["env", f"LD_PRELOAD={floors.cupti_alone(Path(folder))}", *bare],
        **{
            layers or "no layer": [
                "sh",
                "-c",
                script,
                offtrace,
                f"OFFTRACE_LAYERS={layers}",
                *bare,
            ]
            for layers in ("", "params,lifetime", "validate", "trace", "trace,validate")
        },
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
                time = float(process.stdout.readline())
                # During the first turns, other processes are still starting.
                if turn > 0:
                    times.setdefault((name, shape), []).append(time)
    finally:
        for process in running.values():
            process.kill()
            process.wait()


def measure(
    commands: dict[str, list[str]], folder: str
) -> dict[tuple[str, tuple[int, int]], float]:
    """By variant and shape, the median microseconds of a launch."""
    times: Times = {}
    for _ in range(PROCESSES):
        take_turns(commands, folder, times)
    return {key: median(samples) for key, samples in times.items()}


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="offtrace-speed-") as folder:
        commands = variants(str(Path(sys.argv[1]).resolve()), folder)
        times = measure(commands, folder)
    print(f"{'microseconds':16}{'1 thread':>12}{'10 x as long':>14}{'16 threads':>12}")
    for name in commands:
        one, long, many = (times[name, shape] for shape in (ONE, LONG, MANY))
        print(f"{name:16}{one:12.3f}{long:14.3f}{many:12.3f}")
    # Each of many threads waits for its own launch as long as all of them take for one each.
    added = [(times["validate", it] - times["bare", it]) * it[0] for it in (MANY, ONE)]
    figures = [
        ("validate, against bare", times["validate", ONE] / times["bare", ONE], 1.15),
        ("trace, against CUPTI", times["trace", ONE] / times["CUPTI", ONE], 1.1),
        ("added by validate, 16 threads against one", added[0] / added[1], 1.5),
    ]
    for what, ratio, limit in figures:
        print(f"{what:44}{ratio:6.2f}  at most {limit}")
    return int(any(ratio > limit for _, ratio, limit in figures))


if __name__ == "__main__":
    sys.exit(main())
