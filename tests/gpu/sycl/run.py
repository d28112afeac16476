#!/usr/bin/env python3
"""SYCL on our CUDA adapter, on a real GPU: `run.py OFFTRACE PROGRAMS [PART...]`.

PROGRAMS is the folder that `cargo xtask gpu` builds. The parts are `features`, `rules` and `speed`; all by default.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = (HERE / "../../programs/sycl").resolve()
MARK = re.compile((HERE / "../../programs/mark.regex").read_text())
TIME_LIMIT = 60
# The layers of the cases that the default ones can't find.
GUARDED = ["overrun", "never_written", "input_never_written"]
# From PTX we don't tell a test of the work-item's range from a flag that makes an input optional.
NEED_SPIRV = ["input_never_written"]
# Two contexts of one GPU share their memory, so the wrong free succeeds, and the right one then throws.
FOLLOWED_BY = {"free_in_other_context": {"double-release", "crash"}}
# A row's work, what it is divided by, and its goal.
ROWS = [
    ("A launch, against CUDA's", "sycl launch", "cuda launch", 1.25),
    ("The same with no event", "sycl launch_without_event", "cuda launch", 1.25),
    (
        "A launch under trace,validate, against none",
        "watched launch",
        "sycl launch",
        1.6,
    ),
    ("A launch under validate, against none", "validated launch", "sycl launch", 1.6),
    (
        "Eight kernels out of order, against one",
        "sycl eight_kernels",
        "sycl one_kernel",
        1.3,
    ),
    *(
        (f"{title}, against CUDA's", f"sycl {name}", f"cuda {name}", 1.05)
        for name, title in [
            ("graph", "A graph of 100 kernels"),
            ("upload", "An upload"),
            ("download", "A download"),
            ("device_copy", "A copy on the device"),
            ("stream", "A stream kernel"),
            ("matrix_product", "A matrix product"),
        ]
    ),
]


class Suite:
    def __init__(self, offtrace, programs):
        self.offtrace, self.programs = (
            Path(offtrace).resolve(),
            Path(programs).resolve(),
        )
        self.folder = Path(tempfile.mkdtemp(prefix="offtrace-sycl-"))

    def run(self, program, *arguments, layers="trace,validate", **variables):
        """The exit status, the output, and the errors and warnings. With no layers, the door is idle."""
        folder = Path(
            tempfile.mkdtemp(
                dir=self.folder, prefix="-".join([Path(program).name, *arguments, ""])
            )
        )
        command = [self.programs / program, *arguments]
        if layers:
            command = [
                self.offtrace,
                "run",
                "-o",
                "out",
                "--layers",
                layers,
                "--",
                *command,
            ]
        else:
            script = 'eval "$("$0" env)"; OFFTRACE_ADAPTERS=cuda exec "$@"'
            command = ["sh", "-c", script, self.offtrace, *command]
        path = f"{self.programs}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
        done = subprocess.run(
            ["timeout", "-k", "2", str(TIME_LIMIT), *command],
            cwd=folder,
            env=os.environ | variables | {"LD_LIBRARY_PATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
        lines = [
            line
            for file in folder.glob("out/findings.jsonl")
            for line in file.read_text().splitlines()
        ]
        alarms = [
            finding
            for finding in map(json.loads, lines)
            if finding["severity"] != "note"
        ]
        return done.returncode, done.stdout + done.stderr, alarms

    def feature(self, program, name):
        """What is wrong with one feature, bare or under the layers."""
        for layers in ["", "trace,validate", "deep"]:
            status, output, alarms = self.run(program, name, layers=layers)
            if status or alarms or f"{name} ok" not in output:
                return f"under {layers or 'no layer'}:\n{output}"
        return ""

    def rule(self, name, rule, lines):
        """What is wrong with a fault's finding, or with its twin."""
        layers = "validate,memory" if name in GUARDED else "trace,validate"
        patience = {"OFFTRACE_HANG_AFTER": "1s"} if rule == "hang" else {}
        _, output, alarms = self.run("faults", name, layers=layers, **patience)
        calls = [call for alarm in alarms for call in [alarm, *alarm["related"]]]
        frames = [frame for call in calls for frame in call["stack"]]
        shown = {
            frame.get("line")
            for frame in frames
            if (frame.get("file") or "").endswith("faults.cpp")
        }
        if name not in NEED_SPIRV and (
            not lines <= shown
            or {alarm["rule"] for alarm in alarms}
            != {rule} | FOLLOWED_BY.get(name, set())
        ):
            return f"expected {rule} at lines {lines}:\n{output}"
        status, output, alarms = self.run("faults", name, "fixed", layers="deep")
        return f"the twin is not clean:\n{output}" if status or alarms else ""

    def features(self):
        for program in ["features", "extensions"]:
            for name in re.findall(
                r"FEATURE\((\w+)\)", (SOURCES / f"{program}.cpp").read_text()
            ):
                yield name, self.feature, (program, name)

    def rules(self):
        cases = {}
        for number, line in enumerate(
            (SOURCES / "faults.cpp").read_text().splitlines(), 1
        ):
            if mark := MARK.search(line):
                cases.setdefault((mark["case"], mark["rule"]), set()).add(number)
        return [
            (name, self.rule, (name, rule, lines))
            for (name, rule), lines in cases.items()
        ]

    def speed(self):
        """Prints the ratios, each from the best of three rounds that take turns."""
        cuda = self.folder / "speed"
        subprocess.run(
            ["nvcc", "-O2", "-arch=native", HERE / "speed.cu", "-o", cuda], check=True
        )
        runs = {
            "cuda": lambda: self.run(str(cuda), layers=""),
            "sycl": lambda: self.run("speed", layers=""),
            "watched": lambda: self.run("speed", "launch"),
            "validated": lambda: self.run("speed", "launch", layers="validate"),
        }
        best = {}
        for kind, run in 3 * list(runs.items()):
            status, output, alarms = run()
            if status or alarms:
                sys.exit(f"{kind}:\n{output}")
            for name, time in re.findall(r"^(\w+) ([\d.]+)$", output, re.MULTILINE):
                best[f"{kind} {name}"] = min(
                    float(time), best.get(f"{kind} {name}", float("inf"))
                )
        print(
            "| Work | µs | Beside, µs | Ratio | Goal |\n| --- | --- | --- | --- | --- |"
        )
        for title, work, base, goal in ROWS:
            print(
                f"| {title} | {best[work]:.2f} | {best[base]:.2f} | {best[work] / best[base]:.2f} | {goal} |"
            )


def main():
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    suite, parts = Suite(*sys.argv[1:3]), sys.argv[3:] or ["features", "rules", "speed"]
    checks = [
        check for part in parts if part != "speed" for check in getattr(suite, part)()
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = list(pool.map(lambda check: check[1](*check[2]), checks))
    for (name, _, _), problem in zip(checks, problems, strict=True):
        print(f"FAILED {name}: {problem}" if problem else f"ok     {name}")
    print(f"{problems.count('')} of {len(checks)} checks pass; see {suite.folder}")
    if "speed" in parts:
        suite.speed()
    return 1 if any(problems) else 0


if __name__ == "__main__":
    sys.exit(main())
