"""Builds what the GPU benchmarks compare with: libraries that do only what any tracer, or any checker, must do."""

import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def cupti_alone(folder: Path) -> str:
    """A library that takes CUPTI's records and drops them."""
    cupti = Path(shutil.which("nvcc") or "").resolve().parents[1] / "extras/CUPTI"
    library = str(folder / "libcupti_alone.so")
    command = ["nvcc", "-O2", "-shared", "-Xcompiler", "-fPIC", "-o", library]
    command += [str(HERE / "cupti_alone.cpp"), f"-I{cupti}/include"]
    command += [f"-L{cupti}/lib64", "-lcupti", "-Xlinker", f"-rpath={cupti}/lib64"]
    subprocess.run(command, check=True)
    return library


def plugin(source: Path, library: Path, *options: str) -> str:
    """Builds a plug-in from its C source."""
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}/layer/plugin/include"]
    subprocess.run([*command, *options, source, "-o", library], check=True)
    return str(library)


def call_sites_alone(folder: Path) -> str:
    """A plug-in that reads the call site of each command, and checks nothing."""
    source = ROOT / "xtask/bench/programs/least_checker.c"
    return plugin(source, folder / "libleast_checker.so")
