#!/usr/bin/env python3
"""Compare how long `whofreed hunt` and rerunning the native command take to detect a rare bug."""

import argparse
import re
import statistics
import subprocess
import time
from pathlib import Path


def measure_time_to_crash(command: list[str], timeout: float) -> float:
    start = time.perf_counter()
    while (elapsed_seconds := time.perf_counter() - start) < timeout:
        if subprocess.run(command, capture_output=True).returncode < 0:
            return time.perf_counter() - start
    return elapsed_seconds


def measure_time_to_finding(whofreed: str, command: list[str], seed: int, timeout: float) -> float:
    hunt_command = [whofreed, "hunt", "--budget", str(timeout), "--seed", str(seed), "--", *command]
    match = re.search(
        r"Found in run \d+, after ([\d.]+) s",
        subprocess.run(hunt_command, capture_output=True, text=True).stderr,
    )
    return float(match[1]) if match else timeout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="+")
    parser.add_argument(
        "--whofreed", default=str(Path(__file__).resolve().parent.parent / "build/release/bin/whofreed")
    )
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--limit", type=float, default=60, help="timeout of one attempt, in seconds")
    options = parser.parse_args()
    iterations = range(options.repeat)
    native_seconds = statistics.median(
        measure_time_to_crash(options.command, options.limit) for _ in iterations
    )
    hunt_seconds = statistics.median(
        measure_time_to_finding(options.whofreed, options.command, 1 + 1001 * iteration, options.limit)
        for iteration in iterations
    )
    qualifier = "over " if native_seconds >= options.limit else ""
    print(f"native: {qualifier}{native_seconds:.2f} s, hunt: {hunt_seconds:.2f} s")


if __name__ == "__main__":
    main()
