#!/usr/bin/env python3
"""Runs real CUDA programs bare and under offtrace, on a machine with an NVIDIA GPU.

It needs nvcc, and a Python with PyTorch, Triton, JAX and CuPy.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import benchmark

PROGRAMS = Path(__file__).resolve().parent / "programs"
DEVICE_WORK = {
    "kernel": "Launch|NDRange",
    "gpu_memcpy": "Memcpy|Enqueue",
    "gpu_memset": "Memset|Enqueue",
}
TIME_LIMIT = 300
TRAINING = ["compiled", "plain", "graphs", "workers", "streams", "decoding"]
TRAINING += ["mixed_precision", "ddp", "fsdp", "fsdp2"]


class Check:
    """One check's folder, and the ways in which it runs programs."""

    def __init__(self, offtrace, folder):
        self.offtrace, self.folder = offtrace, folder
        folder.mkdir()

    def run(self, name, command, succeeds=True, **variables):
        variables = {
            **os.environ,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            **variables,
        }
        # Each run compiles for itself, so that the compilers' own calls are watched too.
        variables |= {
            cache: str(self.folder / f"cache-{name}")
            for cache in ["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
        }
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=variables,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
            check=False,
        )
        (self.folder / f"{name}.log").write_text(done.stdout + done.stderr)
        assert (done.returncode == 0) == succeeds, (
            f"{name} ended with {done.returncode}\n{done.stdout[-1500:]}{done.stderr[-1500:]}"
        )
        return done

    def watch(self, command, **options):
        return self.run(
            "watched", [self.offtrace, "run", "-o", "out", "--", *command], **options
        )

    def alarms(self, out="out"):
        findings = map(
            json.loads, (self.folder / out / "findings.jsonl").read_text().splitlines()
        )
        return [finding for finding in findings if finding["severity"] != "note"]

    def assert_no_alarm(self, out="out"):
        alarms = Counter(
            f"{alarm['rule']} at {alarm['call']}" for alarm in self.alarms(out)
        )
        assert not alarms, f"false alarms: {dict(alarms)}"

    def events(self, path="out/trace.json"):
        return [
            event
            for event in json.loads((self.folder / path).read_text())["traceEvents"]
            if event.get("ph") == "X"
        ]

    def same_as_bare(self, command, **variables):
        """The output is the same and there is no alarm, under `deep` too. All device work follows a call of its kind."""
        under_deep = [self.offtrace, "run", "--deep", "-o", "deep", "--", *command]
        with ThreadPoolExecutor() as pool:
            bare = pool.submit(self.run, "bare", command, **variables)
            deep = pool.submit(self.run, "deep", under_deep, **variables)
            watched = self.watch(command, **variables)
        for done in (watched, deep.result()):
            assert done.stdout == bare.result().stdout, (
                f"{done.stdout} is not {bare.result().stdout}"
            )
        self.assert_no_alarm("deep")
        assert "not timed" not in watched.stderr and "panicked" not in watched.stderr, (
            watched.stderr
        )
        events = self.events()
        calls = {
            event["args"]["correlation"]: event
            for event in events
            if event["cat"] in ("cuda_driver", "opencl")
        }
        work = [event for event in events if event["cat"] in DEVICE_WORK]
        assert any(event["cat"] == "kernel" for event in work), "no kernel in the trace"

        def has_call(event):
            call = calls.get(event["args"].get("correlation"), {"name": ""})
            names = ["GraphLaunch", *DEVICE_WORK[event["cat"]].split("|")]
            return (
                any(name in call["name"] for name in names)
                and call["ts"] <= event["ts"] + 50
            )

        orphans = Counter(event["name"][:60] for event in work if not has_call(event))
        assert not orphans, (
            f"of {len(work)}, without their call: {orphans.most_common(5)}"
        )
        self.assert_no_alarm()
        return (
            f"{len(calls)} calls drawn, {dict(Counter(event['cat'] for event in work))}"
        )


def python(script, *arguments):
    return [sys.executable, str(PROGRAMS / script), *arguments]


def nvcc(check, *options):
    check.run(
        "nvcc",
        [
            "nvcc",
            "-g",
            "-arch=native",
            *options,
            PROGRAMS / "pipeline.cu",
            "-o",
            "pipeline",
        ],
    )
    summary = check.same_as_bare(["./pipeline"])
    kernels = Counter(
        event["name"] for event in check.events() if event["cat"] == "kernel"
    )
    assert kernels == {"void increase<int>(int*, int)": 4 * 3000 + 1 + 5 * 3}, kernels
    return summary


def only_nvidia_opencl(check):
    (check.folder / "vendors").mkdir()
    (check.folder / "vendors/nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    return {
        "OCL_ICD_VENDORS": f"{check.folder}/vendors/",
        "OCL_ICD_FILENAMES": "libnvidia-opencl.so.1",
    }


def opencl(check):
    return check.same_as_bare(python("opencl_kernel.py"), **only_nvidia_opencl(check))


def devices(check):
    """NVIDIA's OpenCL platform gives way to CUDA, unless a selector asks for it."""
    variables = only_nvidia_opencl(check)
    usual = check.run("usual", [check.offtrace, "devices"], **variables).stdout
    asked = check.run(
        "asked",
        [check.offtrace, "devices"],
        ONEAPI_DEVICE_SELECTOR="opencl:gpu",
        **variables,
    ).stdout
    assert "hidden" in usual and usual != asked, usual + asked
    return "NVIDIA's OpenCL platform is hidden, and a selector brings it back"


def totals(events):
    """The count and the microseconds of each kind of device work."""
    durations = {
        kind: [event["dur"] for event in events if event.get("cat") == kind]
        for kind in DEVICE_WORK
    }
    return {kind: (len(each), round(sum(each))) for kind, each in durations.items()}


def against_torch_profiler(check):
    check.run("bare", python("training.py", "profiled", "profile.json"))
    check.watch(python("training.py", "ranged"))
    events = check.events()
    [window] = [event for event in events if event["name"] == "measured"]
    ours = totals(
        [event for event in events if 0 <= event["ts"] - window["ts"] <= window["dur"]]
    )
    theirs = totals(check.events("profile.json"))
    summary = f"count and µs: ours {ours}, torch.profiler's {theirs}"
    assert all(ours[kind][0] == theirs[kind][0] for kind in DEVICE_WORK), summary
    # Copies share the bus with the machine's other users: two runs of torch.profiler have differed by 7%.
    for kind, tolerance in [("kernel", 0.02), ("gpu_memcpy", 0.1)]:
        assert abs(ours[kind][1] / theirs[kind][1] - 1) <= tolerance, summary
    return summary


def beside_torch_profiler(check):
    check.run("bare", python("training.py", "profiled", "bare.json"))
    watched = check.watch(python("training.py", "profiled", "watched.json"))
    bare, theirs, ours = (
        totals(check.events(path))["kernel"][0]
        for path in ["bare.json", "watched.json", "out/trace.json"]
    )
    summary = f"torch.profiler has {theirs} kernels, {bare} without offtrace; offtrace has the {ours} before it started"
    assert theirs == bare > 0 and ours >= bare, summary
    assert (
        watched.stderr.count("offtrace: CUDA kernels and copies are not timed") == 1
    ), watched.stderr
    check.assert_no_alarm()
    return summary


def beside_jax_profiler(check):
    def kernels(name):
        [path] = (check.folder / name).rglob("*.trace.json.gz")
        return sum(
            "kernel_details" in event.get("args", {})
            for event in json.load(gzip.open(path))["traceEvents"]
        )

    bare, watched = (
        check.run("bare", python("jax_step.py", "bare")),
        check.watch(python("jax_step.py", "watched")),
    )
    summary = f"JAX's profiler has {kernels('watched')} kernels, {kernels('bare')} without offtrace"
    assert (
        watched.stdout == bare.stdout and kernels("watched") == kernels("bare") > 0
    ), summary
    assert (
        watched.stderr.count("offtrace: CUDA kernels and copies are not timed") == 1
    ), watched.stderr
    return summary


def python_frames(check):
    check.watch(python("training.py", "faulty"), succeeds=False)
    [line] = [
        at
        for at, text in enumerate(
            (PROGRAMS / "training.py").read_text().splitlines(), 1
        )
        if "# the fault" in text
    ]
    [fault] = [alarm for alarm in check.alarms() if alarm["rule"] == "device-fault"]
    frames = [
        (frame["function"], frame["line"])
        for related in fault["related"]
        for frame in related["stack"]
    ]
    assert ("faulty", line) in frames, frames
    return f"device-fault names training.py:{line}"


def operators(check):
    check.watch(python("training.py", "workers"))
    command = [check.offtrace, "report", "--format", "json", "out"]
    report = json.loads(check.run("report", command).stdout)
    times, lines = report["time"], report["lines"]
    on_device = times["kernel_ns"] + times["copy_ns"] + times["fill_ns"]
    for rows in lines, report["operators"]:
        assert sum(row["total_ns"] for row in rows) == on_device, rows
    assert all(row["place"]["file"].endswith("training.py") for row in lines), lines
    model = max(lines, key=lambda row: row["backward_ns"])
    text = (
        (PROGRAMS / "training.py").read_text().splitlines()[model["place"]["line"] - 1]
    )
    assert "model(batch)" in text and model["forward_ns"] > 0, model
    by_name = {row["name"]: row for row in report["operators"]}
    assert by_name["aten::mm"]["backward_ns"] > 0 < by_name["aten::addmm"]["forward_ns"]
    assert 0 < times["peak_in_use_bytes"] < times["peak_memory_bytes"], times
    return f"{len(by_name)} operators and {len(lines)} lines have all the device's time"


def conformance(check):
    suite = [check.offtrace, "devices", "--check", "cuda"]
    done = check.run("with-errors", [*suite, "--with-errors"])
    assert done.stdout.count("  unsupported ") == len(
        ["sub-devices", "images", "bad-images"]
    ), done.stdout
    assert "printf from a kernel: 42" in check.watch(suite).stdout
    check.assert_no_alarm()
    return done.stdout.strip().splitlines()[-1]


def interop(check):
    """The runtime's example, which `cargo xtask gpu` builds beside the command."""
    example = [check.offtrace.parent / "examples/interop"]
    # Naming OpenCL brings back NVIDIA's platform, which CUDA hides.
    both = {"ONEAPI_DEVICE_SELECTOR": "cuda:*;opencl:*"}
    bare = check.run("bare", example, **both).stdout
    assert check.watch(example, **both).stdout == bare, bare
    answers = dict(line.split(": ") for line in bare.splitlines())
    assert set(answers.values()) == {"[14.0, 18.0, 22.0, 26.0]"}, bare
    assert sum("cudarc" in direction for direction in answers) == len(["in", "out"])
    check.assert_no_alarm()
    return "; ".join(answers)


def verdicts(check):
    def report(program, kind):
        trace = ["run", "--layers", "trace", "--sample", "1ms", "-o", program, "--"]
        check.run(program, [check.offtrace, *trace, *python("bounds.py", program)])
        command = [check.offtrace, "report", "--format", "json", program]
        found = json.loads(check.run(f"{program}-report", command).stdout)
        assert found["verdict"]["kind"] == kind, found["verdict"]
        return found

    decoding, product = (
        report("decoding", "host-bound"),
        report("product", "device-bound"),
    )
    assert decoding["steps"]["count"] == 400, decoding["steps"]
    for row in decoding["gaps"]["frequent"][0], decoding["gaps"]["host_code"][0]:
        assert row["place"]["file"].endswith("bounds.py"), row
    launches = product["kernels"][0]["launches"][0]
    assert launches["registers"] > 0 < launches["occupancy_percent"] <= 100, launches
    return "; ".join(found["verdict"]["message"] for found in (decoding, product))


def same_as_bare(*command):
    return lambda check: check.same_as_bare(python(*command))


CHECKS = {
    **{f"torch-{mode}": same_as_bare("training.py", mode) for mode in TRAINING},
    "jax": same_as_bare("jax_step.py"),
    "cupy": same_as_bare("cupy_arrays.py"),
    "triton": same_as_bare("triton_softmax.py"),
    "nvcc": nvcc,
    "nvcc-per-thread": lambda check: nvcc(
        check, "--default-stream=per-thread", "--cudart=shared"
    ),
    "opencl": opencl,
    "devices": devices,
    "beside-torch-profiler": beside_torch_profiler,
    "beside-jax-profiler": beside_jax_profiler,
    "python-frames": python_frames,
    "operators": operators,
    "conformance": conformance,
    "interop": interop,
}
# These checks compare times, so they have the GPU to themselves.
ALONE = {"against-torch-profiler": against_torch_profiler, "verdicts": verdicts}


def main():
    names = [*CHECKS, *ALONE, "benchmark"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("offtrace", type=Path, help="the command")
    parser.add_argument(
        "checks", nargs="*", default=names, help=f"some of: {' '.join(names)}"
    )
    parser.add_argument(
        "--output", type=Path, help="a new folder for the logs and traces"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.checks) - set(names):
        parser.error(f"no such check: {' '.join(unknown)}")
    offtrace, folder = (
        options.offtrace.resolve(),
        (options.output or Path(tempfile.mkdtemp())).resolve(),
    )
    folder.mkdir(exist_ok=True)

    def failed(name):
        start, failures = time.monotonic(), []
        try:
            summary = {**CHECKS, **ALONE}[name](Check(offtrace, folder / name))
        except (
            AssertionError,
            OSError,
            LookupError,
            ValueError,
            subprocess.SubprocessError,
        ):
            summary, failures = traceback.format_exc(limit=-1), [name]
        print(
            f"{'FAILED' if failures else 'ok':6} {name} ({time.monotonic() - start:.0f} s): {summary}",
            flush=True,
        )
        return failures

    failures = []
    for group, workers in [(CHECKS, os.cpu_count()), (ALONE, 1)]:
        with ThreadPoolExecutor(workers) as pool:
            for names in pool.map(
                failed, [name for name in group if name in options.checks]
            ):
                failures += names
    if "benchmark" in options.checks:
        failures += benchmark.measure(offtrace, folder / "benchmark")
    print(f"failed: {', '.join(failures) or 'none'}; logs and traces are in {folder}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
