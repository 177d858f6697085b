#!/usr/bin/env python3
"""Time `whofreed inspect` beside PyStack's --native, and list the frames that only PyStack shows."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

IDLE_SCRIPT = """import sys, threading, time
{preamble}
def sleep_forever(): time.sleep(1000)
threading.Thread(target=sleep_forever, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""


def time_command(command: list[str], repeat: int) -> tuple[float, str]:
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        process = subprocess.run(command, capture_output=True, text=True)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), process.stdout


def find_missing_frames(pystack_text: str, whofreed_text: str) -> list[str]:
    """Returns the functions in `pystack_text` for which `whofreed_text` has no location and no name."""
    missing = []
    for file, line, function in re.findall(r'File "(.*)", line (\d+), in (\S+)', pystack_text):
        name = re.split(r"[(<.@]", function)[0].split("::")[-1]
        if f"{Path(file).name}:{line}" not in whofreed_text and (name == "" or name not in whofreed_text):
            missing.append(function)
    return sorted(set(missing))


def compare_inspectors(options: argparse.Namespace, interpreter: str, directory: Path) -> None:
    (directory / "idle.py").write_text(IDLE_SCRIPT.format(preamble=options.preamble))
    with subprocess.Popen(
        [interpreter, directory / "idle.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout is not None
        process.stdout.readline()
        subprocess.run(["gcore", "-o", directory / "core", str(process.pid)], capture_output=True, check=True)
        for subcommand, target in ("remote", str(process.pid)), ("core", f"{directory}/core.{process.pid}"):
            pystack_seconds, pystack_text = time_command(
                [
                    options.pystack,
                    subcommand,
                    target,
                    *[os.path.realpath(interpreter)] * (subcommand == "core"),
                    "--native",
                ],
                options.repeat,
            )
            whofreed_seconds, _ = time_command([options.whofreed, "inspect", target], options.repeat)
            whofreed_text = subprocess.run(
                [options.whofreed, "inspect", target], capture_output=True, text=True
            ).stderr
            missing = (
                json.dumps(find_missing_frames(pystack_text, whofreed_text))
                if "(Python)" in pystack_text
                else "PyStack failed"
            )
            print(
                f"{interpreter} {subcommand}: whofreed {whofreed_seconds:.3f} s, "
                f"PyStack {pystack_seconds:.3f} s, missing: {missing}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreters", nargs="+")
    parser.add_argument(
        "--whofreed", default=str(Path(__file__).resolve().parent.parent / "build/release/bin/whofreed")
    )
    parser.add_argument("--pystack", default="pystack")
    parser.add_argument("--preamble", default="", help="Python code to run first, such as an import")
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    for interpreter in options.interpreters:
        with tempfile.TemporaryDirectory() as directory:
            compare_inspectors(options, interpreter, Path(directory))


if __name__ == "__main__":
    main()
