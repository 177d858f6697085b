#!/usr/bin/env python3
"""Time one scan of `run --leaks` on heaps of several shapes and sizes, in CPU seconds per GB of blocks."""

import argparse
import subprocess
import tempfile
from pathlib import Path

SHAPES = ["buffers", "list", "tree", "shuffled-tree", "shuffled-list"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whofreed", default="build/release/bin/whofreed")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[256, 1024])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "leak_scan")
        subprocess.run(["gcc", "-O2", "-fPIC", Path(__file__).with_suffix(".c"), "-o", program], check=True)
        command = [options.whofreed, "run", "--leaks", "--log", "/dev/null", "--", program]
        for shape in options.shapes:
            for megabytes in options.megabytes:
                seconds = float(subprocess.check_output([*command, shape, str(megabytes)]))
                print(f"{shape:14} {megabytes:6} MB {seconds:7.2f} s {seconds * 1024 / megabytes:6.2f} s/GB")


if __name__ == "__main__":
    main()
