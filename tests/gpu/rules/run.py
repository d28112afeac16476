#!/usr/bin/env python3
"""Checks the CUDA rules on a real GPU: `run.py OFFTRACE [PATTERN]`.

It compiles the runtime API cases beside it, and the driver API cases that CI runs on the mock. Each
must give its rule at its marked lines, and its twin must be silent. compute-sanitizer's answer is
printed beside each runtime API fault. The cases of the scripts are checked in the same way.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SOURCES = sorted(HERE.glob("*.cu")) + sorted((HERE / "../../programs/cuda").resolve().glob("*.c"))
SANITIZER = ["compute-sanitizer", "--track-stream-ordered-races=all"]
SCRIPTS = [HERE / "frameworks.py", HERE / "tensors.py"]
# The cases of tensors.py run on these too.
ALLOCATORS = ["expandable_segments:True", "backend:cudaMallocAsync"]
# These need the caching allocator's blocks, or have `use-before-alloc` as their first fault without it.
NOT_ASYNC = ("native", "triton_result_read_early")
MARK = re.compile((HERE / "../../programs/mark.regex").read_text())
DEEP = ["legal", "host_access", "frameworks", "kernels", "legal_kernels"]
# A checked kernel would skip the writes that the guards are there to find.
LAYERS = {"memory": "validate,memory"} | dict.fromkeys(DEEP, "deep")
# compute-sanitizer has a tool for each kind of fault.
TOOLS = {"leak": ["--leak-check=full"], "kernel-race": ["--tool=racecheck"], "divergent-barrier": ["--tool=synccheck"]}
TIME_LIMIT = 100
# compute-sanitizer hangs on some faults.
SANITIZER_TIME_LIMIT = 20

Finding = dict[str, Any]


@dataclass
class Case:
    """A marked case of a source file."""

    source: Path
    name: str
    rule: str
    # By marked line, the words that its finding must have, if any.
    lines: dict[int, str | None] = field(default_factory=dict)
    # PyTorch's setting, unless that is the default.
    allocator: str = ""

    def __str__(self) -> str:
        return f"{self.source.name}:{self.name} {self.allocator}".strip()


def cases_in(source: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if mark := MARK.search(line):
            name = mark["case"]
            case = cases.setdefault(name, Case(source, name, mark["rule"]))
            case.lines[number] = mark["text"]
    return [
        *cases.values(),
        *(
            replace(case, allocator=allocator)
            for case in cases.values()
            for allocator in ALLOCATORS
            if source.stem == "tensors" and not (case.name.startswith(NOT_ASYNC) and "Async" in allocator)
        ),
    ]


def execute(command: list[str], seconds: int, **variables: str) -> tuple[int, str]:
    limited = ["timeout", "-k", "2", str(seconds), *command]
    done = subprocess.run(limited, capture_output=True, text=True, env=os.environ | variables, check=False)
    return done.returncode, done.stdout + done.stderr


def shows(finding: Finding, source: Path, line: int, text: str | None) -> bool:
    if text and text not in finding["message"]:
        return False
    frames = finding["stack"] + [frame for call in finding["related"] for frame in call["stack"]]
    return any(frame.get("line") == line and (frame.get("file") or "").endswith(source.name) for frame in frames)


@dataclass
class Suite:
    """The command under test, and a folder for programs and results."""

    offtrace: str
    folder: Path

    def program(self, source: Path) -> str:
        return str(self.folder / source.name.replace(".", "_"))

    def compile(self, source: Path) -> None:
        usual = "-cudart=none" if source.suffix == ".c" else "-arch=native"
        options = re.findall(r"^// nvcc: (.*)", source.read_text(), re.MULTILINE) or [usual]
        # A source that doesn't compile fails its own cases.
        subprocess.run(["nvcc", "-g", str(source), "-lcuda", "-o", self.program(source), *options[0].split()], check=False)

    def command(self, case: Case) -> list[str]:
        if case.source.suffix == ".py":
            return [sys.executable, str(case.source), case.name]
        return [self.program(case.source), case.name]

    def watch(self, case: Case, *arguments: str) -> tuple[int, str, list[Finding]]:
        """The exit status, the output, and the errors and warnings."""
        out = self.folder / "-".join([*str(case).split(), *arguments])
        layers = LAYERS.get(case.source.stem, "validate")
        command = [self.offtrace, "run", "-o", str(out), "--layers", layers, "--", *self.command(case), *arguments]
        status, output = execute(command, TIME_LIMIT, OFFTRACE_HANG_AFTER="1s" if case.rule == "hang" else "60s", PYTORCH_CUDA_ALLOC_CONF=case.allocator)
        lines = [line for file in out.glob("findings.jsonl") for line in file.read_text().splitlines()]
        findings = [json.loads(line) for line in lines]
        return (status, output, [finding for finding in findings if finding["severity"] != "note"])

    def problem(self, case: Case) -> str:
        """What is wrong with offtrace's answer; empty if nothing is."""
        if case.rule != "none":
            _, output, alarms = self.watch(case)
            is_shown = all(any(shows(alarm, case.source, line, text) for alarm in alarms) for line, text in case.lines.items())
            if not is_shown or any(alarm["rule"] != case.rule for alarm in alarms):
                return f"expected {case.rule} at lines {list(case.lines)}:\n{output}"
        status, output, alarms = self.watch(case, "fixed")
        return f"the correct program is not clean:\n{output}" if status or alarms or "panicked" in output else ""

    def sanitizer(self, case: Case) -> str:
        """compute-sanitizer's first complaint."""
        if case.source.suffix != ".cu" or case.rule == "none":
            return "-"
        tool = TOOLS.get(case.rule, [])
        status, output = execute([*SANITIZER, *tool, *self.command(case)], SANITIZER_TIME_LIMIT)
        complaints = re.findall(r"^========= (?!COMPUTE-SANITIZER|ERROR SUMMARY|RACECHECK SUMMARY)(\S.*)", output, re.MULTILINE)
        return complaints[0][:110] if complaints else f"nothing (exit status {status})"

    def check(self, case: Case) -> str:
        problem = self.problem(case)
        print(f"{'FAILED' if problem else 'ok':6} | {case!s:50} | {case.rule:19} | {self.sanitizer(case)}", flush=True)
        return problem and f"---- {case}: {problem}"


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    cases = [case for source in [*SCRIPTS, *SOURCES] for case in cases_in(source)]
    cases = [case for case in cases if re.search(sys.argv[2] if sys.argv[2:] else "", str(case))]
    suite = Suite(sys.argv[1], Path(tempfile.mkdtemp(prefix="offtrace-rules-")))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(suite.compile, {case.source for case in cases} & set(SOURCES)))
        print(f"{'':6} | {'case':50} | {'rule':19} | compute-sanitizer")
        # A case that fills the GPU's memory would make those beside it fail.
        alone = [case for case in cases if "out_of_memory" in case.name]
        together = list(pool.map(suite.check, [case for case in cases if case not in alone]))
    problems = [problem for problem in [*together, *map(suite.check, alone)] if problem]
    print(*problems, f"{len(cases) - len(problems)} of {len(cases)} cases pass; see {suite.folder}", sep="\n")
    return 1 if problems or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
