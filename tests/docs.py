"""Finds the commands in the docs, and runs them as a reader would.

A block that is fenced as `sh` runs in a directory with the example as job.py. A word after `sh` assigns it
to a heavy test of that name.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import FINDINGS_EXIT_CODE, ROOT, WHOFREED

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_blocks(fence):
    return [
        (page.name, text)
        for page in PAGES
        for text in re.findall(rf"^```{fence}\n(.*?)^```", page.read_text(), re.M | re.S)
    ]


def get_only_block(fence):
    ((_, text),) = find_blocks(fence)
    return text


def get_environment(*directories):
    path = ":".join(map(str, [*directories, Path(WHOFREED).parent, os.environ["PATH"]]))
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "MAKE"))} | {
        "PATH": path
    }


def run_commands(commands, directory, environment, timeout=300):
    """Runs `commands` in `directory` and returns their output. Each must succeed or report a finding."""
    shutil.copy(ROOT / "examples/dangling_field.py", directory / "job.py")
    script = f"trap 'status=$?; [ $status = {FINDINGS_EXIT_CODE} ] || exit $status' ERR\n{commands}\ntrue"
    process = subprocess.run(
        ["bash", "-c", script],
        cwd=directory,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
    )
    assert process.returncode == 0, process.stdout
    return process.stdout
