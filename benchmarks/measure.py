"""Runs one command natively or under a tool, and measures its time and memory."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

WHOFREED = Path(__file__).resolve().parents[1] / "build/release/bin/whofreed"
MAX_CPU_SECONDS = 600  # for one process
# A preexec_fn would make subprocess use fork instead of vfork, and add a copy of this process to each sample.
CPU_LIMIT_PREFIX = ["prlimit", f"--cpu={MAX_CPU_SECONDS}"]


@dataclass
class Tool:
    prefix: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass
class Sample:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float
    output: bytes
    exit_status: int


def find_library(name: str) -> str:
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def make_tools(whofreed: str, program: Path | None = None) -> dict[str, Tool]:
    # ASan needs libstdc++ to be preloaded, and a conda environment needs its bundled copy.
    bundled_libstdcxx = program.resolve().parent.parent / "lib/libstdc++.so.6" if program else None
    libstdcxx = (
        bundled_libstdcxx
        if bundled_libstdcxx and bundled_libstdcxx.exists()
        else find_library("libstdc++.so")
    )
    # Without this setting neither tool would see Python's objects, which whofreed does.
    python_environment = {"PYTHONMALLOC": "malloc"}
    asan_environment = {
        "LD_PRELOAD": f"{find_library('libasan.so')}:{libstdcxx}",
        "ASAN_OPTIONS": "detect_leaks=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:handle_segv=0",
    }
    return {
        "native": Tool(),
        "run": Tool([whofreed, "run", "--"]),
        "exact": Tool([whofreed, "run", "--exact", "--"]),
        "asan": Tool([], python_environment | asan_environment),
        "valgrind": Tool(
            ["valgrind", "-q", "--undef-value-errors=no", "--trace-children=yes"], python_environment
        ),
    }


def compile_program(source: Path, output_directory: Path) -> str:
    subprocess.run(
        ["g++", "-std=c++23", "-O2", "-pthread", source, "-o", output_directory / source.stem], check=True
    )
    return str(output_directory / source.stem)


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_command(tool: Tool, command: list[str]) -> Sample:
    """CPU time covers every process, the supervisor too, unless the program prints `timed: SECONDS` for a
    part of itself. Memory is the largest process's peak."""
    # Without bytecode every import would be a compilation.
    settings = ["-uPYTHONDONTWRITEBYTECODE", *(f"{name}={value}" for name, value in tool.environment.items())]
    with tempfile.NamedTemporaryFile("r") as peak_file:
        # A child's peak starts at its parent's, so a small parent measures it.
        timer = ["time", "-q", "-f", "%M", "-o", peak_file.name]
        argv = [*CPU_LIMIT_PREFIX, *timer, "env", *settings, *tool.prefix, *command]
        cpu_seconds_before, start = get_children_cpu_seconds(), time.perf_counter()
        process = subprocess.run(argv, capture_output=True)
        wall_seconds = time.perf_counter() - start
        cpu_seconds = get_children_cpu_seconds() - cpu_seconds_before
        peak_megabytes = int(peak_file.read()) / 1024
    stderr = process.stderr.decode(errors="replace")
    if process.returncode != 0:
        print(f"{argv!r} failed:\n{stderr[-2000:]}", file=sys.stderr)
    timed_match = re.search(r"^timed: (\S+)$", stderr, re.MULTILINE)
    return Sample(
        float(timed_match[1]) if timed_match else cpu_seconds,
        wall_seconds,
        peak_megabytes,
        process.stdout,
        process.returncode,
    )
