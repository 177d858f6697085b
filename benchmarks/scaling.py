#!/usr/bin/env python3
"""Time `whofreed run` with ten times the allocations, objects, threads or processes."""

import argparse
import statistics
import tempfile
from pathlib import Path

from measure import WHOFREED, compile_program, make_tools, measure_command

# Rounds for each thread, live objects for each thread, threads and processes.
CONFIGURATIONS = {
    "one thread": (4_000_000, 100_000, 1, 1),
    "two threads": (4_000_000, 100_000, 2, 1),
    "10x allocations": (40_000_000, 100_000, 1, 1),
    "10x live objects": (4_000_000, 1_000_000, 1, 1),
    "10x threads": (4_000_000, 100_000, 10, 1),
    "10x processes": (4_000_000, 100_000, 1, 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whofreed", default=str(WHOFREED))
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    tools = [make_tools(options.whofreed)[name] for name in ("native", "run")]
    print("| | Native, wall | `run`, wall | CPU time | Native MB | `run` MB |")
    print("| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as directory:
        program = compile_program(Path(__file__).with_suffix(".cpp"), Path(directory))
        for name, parameters in CONFIGURATIONS.items():
            iterations = [
                [measure_command(tool, [program, *map(str, parameters)]) for tool in tools]
                for _ in range(options.repeat)
            ]
            samples_by_tool = list(zip(*iterations, strict=True))
            wall_cells = [
                f"{statistics.median(sample.wall_seconds for sample in samples):.2f} s"
                for samples in samples_by_tool
            ]
            native, instrumented = (
                statistics.median(sample.cpu_seconds for sample in samples) for samples in samples_by_tool
            )
            memory_cells = [
                f"{max(sample.peak_megabytes for sample in samples):.0f}" for samples in samples_by_tool
            ]
            print(
                "|",
                " | ".join([name, *wall_cells, f"{instrumented / native:.2f}x", *memory_cells]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
