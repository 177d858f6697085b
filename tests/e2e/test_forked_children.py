"""A child process that depends on a thread of its parent."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SYSTEM_PYTHON,
    WHOFREED,
    assert_marked_lines,
    build_program,
    get_frames,
    run_inspect,
    run_whofreed,
)

SOURCE = PROGRAMS / "forks/lost_threads.c"
TIMEOUT_OPTIONS = ["--timeout", "0.7"]


@pytest.mark.parametrize(
    ("scenario", "options", "kind", "expected"),
    [
        ("mutex", ["--halt"], "deadlock", "; thread 3 did not survive the fork at lost_threads.c:"),
        ("join", [], "crash", "(SIGSEGV); thread "),
        ("condition", TIMEOUT_OPTIONS, "hang", "; possibly because thread 2 did not survive"),
        ("openmp", TIMEOUT_OPTIONS, "hang", "; possibly because thread 2 did not survive"),
    ],
)
def test_finding_names_the_fork(scenario, options, kind, expected):
    finding = run_whofreed(build_program(SOURCE, "-fopenmp"), scenario, options=options).get_only_error(kind)
    assert expected in finding["summary"]
    assert_marked_lines(finding, SOURCE)
    run_whofreed(build_program(SOURCE, "-fopenmp", "-DFIXED"), scenario).assert_clean()


def test_python_line_of_the_fork():
    script = PROGRAMS / "forks/inherited_executor.py"
    result = run_whofreed(SYSTEM_PYTHON, script, options=["--timeout", "1.5"])
    assert_marked_lines(result.get_only_error("hang"), script)


def test_unrelated_crash_is_not_blamed_on_the_fork():
    finding = run_whofreed(build_program(SOURCE, "-fopenmp"), "null").get_only_error("crash")
    assert get_frames(finding, "culprit") == []


def test_inspect_names_the_fork():
    command = [WHOFREED, "run", "--", build_program(SOURCE, "-fopenmp"), "condition"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        child_pid = int(process.stdout.readline())
        try:
            while Path(f"/proc/{child_pid}/stat").read_text().split()[2] != "S":
                time.sleep(0.01)
            state = " ".join(run_inspect(child_pid).report["state"])
        finally:
            os.kill(child_pid, signal.SIGKILL)
    assert "thread 2 did not survive the fork at lost_threads.c:" in state
