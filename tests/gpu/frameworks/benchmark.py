"""What each layer adds to a launch-bound PyTorch step, beside PyTorch's own tools."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).resolve().parents[1]))
import floors

STEP = [sys.executable, str(Path(__file__).parent / "programs/timed_step.py")]
# A process's memory layout alone moves its time by some percent. So each variant has several, and
# those whose figures differ by no more than that have many.
PROCESSES, MANY_PROCESSES, ROUNDS = 2, 8, 14
CLOSE = ["bare", "door", "call sites alone", "validate", "trace,validate without hooks"]
NO_HOOKS = "OFFTRACE_FRAMEWORKS=off"
LIMITS = {
    "door": 1.01,
    "trace without device records": 1.03,
    "validate": 1.06,
    "validate with tensors": 1.3,
    "validate,memory": 2.0,
    "deep": 2.0,
}


def variants(offtrace, folder):
    def under(layers, *variables):
        script = 'eval "$("$0" env)" && exec env "$@"'
        return [
            "sh",
            "-c",
            script,
            offtrace,
            f"OFFTRACE_LAYERS={layers}",
            *variables,
            *STEP,
        ]

    sites = under(floors.call_sites_alone(folder), NO_HOOKS)
    records = [*sites, floors.cupti_alone(folder)]
    return {
        "bare": STEP,
        "torch.profiler": [*STEP, "profiler"],
        "PyTorch's sanitizer": ["env", "TORCH_CUDA_SANITIZER=1", *STEP],
        "door": under(""),
        "call sites alone": sites,
        "with CUPTI's records": records,
        "with empty operator hooks too": [*records, "observed"],
        "trace without device records": under(
            "trace", NO_HOOKS, "OFFTRACE_DEVICE_RECORDS=off"
        ),
        "trace": under("trace", NO_HOOKS),
        "trace with operators": under("trace"),
        "validate without order": under("params,lifetime,errors", NO_HOOKS),
        "validate": under("validate", NO_HOOKS),
        "validate with tensors": under("validate"),
        "the same on two streams": [*under("validate"), "streams"],
        "trace,validate without hooks": under("trace,validate", NO_HOOKS),
        "trace,validate": under("trace,validate"),
        "validate,memory": under("validate,memory"),
        "deep": under("deep"),
    }


def by_round(seconds):
    """For each round, the median of one variant's processes."""
    count = len(seconds) // ROUNDS
    return [median(seconds[at : at + count]) for at in range(0, len(seconds), count)]


def measure(offtrace, folder):
    """Prints the ratios, and returns those that are over their limits."""
    folder.mkdir()
    commands = variants(offtrace, folder.resolve())
    pipes = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": folder,
    }
    running = [
        (name, subprocess.Popen(command, **pipes))
        for index in range(MANY_PROCESSES)
        for name, command in commands.items()
        if index < PROCESSES or name in CLOSE
    ]
    cores = " ".join(map(str, sorted(os.sched_getaffinity(0))[-2:]))
    times = {name: [] for name, _ in running}
    try:
        for name, process in running:
            assert process.stdout.readline() == "ready\n", f"{name} did not start"
        for name, process in running * ROUNDS:
            print(cores, file=process.stdin, flush=True)
            times[name].append(float(process.stdout.readline()))
    finally:
        for _, process in running:
            process.kill()
            process.wait()

    # One lucky process can set a minimum, so the targets are judged on the median of the rounds' ratios.
    bare = by_round(times["bare"])
    ratios = {
        name: median(
            ours / its for ours, its in zip(by_round(seconds), bare, strict=True)
        )
        for name, seconds in times.items()
    }
    profilers = ratios["torch.profiler"] - 1
    limits = {
        **LIMITS,
        "trace with operators": 1 + profilers / 2,
        "trace,validate without hooks": 1 + profilers / 3,
    }
    for name, seconds in times.items():
        limit = f"at most {limits[name]:.3f}" if name in limits else ""
        least = min(seconds) / min(times["bare"])
        print(
            f"{name:30} {min(seconds) * 1e3:6.2f} ms  {ratios[name]:.3f} (by minima {least:.3f})  {limit}"
        )
    (folder / "seconds.json").write_text(json.dumps(times))
    return [name for name, limit in limits.items() if ratios[name] > limit]
