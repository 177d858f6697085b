"""`pytest --whofreed`."""

import json
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from gpu_programs import build_driver_double
from harness import ROOT, WHOFREED, build_program

SUITE = """
import ctypes, os, subprocess, warnings, pytest
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
blocks = []

def test_frees():
    blocks.append(ctypes.c_void_p(libc.malloc(4000)))
    libc.free(blocks[0])

def test_warns(): warnings.warn("sample warning")
def test_uses(): libc.free(blocks[0])
def test_crashes(): ctypes.string_at(8)
def test_exits(): os._exit(3)

@pytest.mark.parametrize("variant", ["é", "<b>"])
def test_twice(variant):
    block = ctypes.c_void_p(libc.malloc(9))
    libc.free(block)
    libc.free(block)

def test_child(): subprocess.run([os.environ["BUGGY_PROGRAM"]])
def test_asserts(): assert 1 == 2
def test_skips(): pytest.skip("sample skip")
def test_last(): pass
"""
EXPECTED_FAILURES = {
    "test_uses",
    "test_crashes",
    "test_exits",
    "test_twice[\\xe9]",
    "test_twice[<b>]",
    "test_child",
    "test_asserts",
}


def run_pytest(directory, source, *options):
    (directory / "test_it.py").write_text(source)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")} | {
        "PYTHONPATH": str(ROOT / "python"),
        "PATH": f"{Path(WHOFREED).parent}:{os.environ['PATH']}",
        "BUGGY_PROGRAM": str(build_program("bugs/double_free.c")),
    }
    command = [sys.executable, "-m", "pytest", "-p", "pytest_whofreed", "--junitxml=out.xml", *options]
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=120
    )
    cases = ET.parse(directory / "out.xml").findall("*/testcase")
    return process, {
        case.get("name"): "".join(
            element.text or "" for element in case if element.tag in ("failure", "error")
        )
        for case in cases
    }


@pytest.mark.parametrize("options", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_each_finding_fails_its_own_test(options, tmp_path):
    process, failure_texts = run_pytest(
        tmp_path, SUITE, "--whofreed", "--whofreed-json", "found.json", *options
    )
    assert {name for name, text in failure_texts.items() if text} == EXPECTED_FAILURES, process.stdout
    assert (process.returncode, len(failure_texts)) == (1, 11)
    assert "It was freed earlier, during test_it.py::test_frees." in failure_texts["test_uses"]
    assert "read through a null pointer" in failure_texts["test_crashes"]
    assert "double_free.c" in failure_texts["test_child"]
    assert "sample warning" in process.stdout
    assert len(json.loads((tmp_path / "found.json").read_text())["findings"]) == 4


def test_several_xdist_workers(tmp_path):
    _, failure_texts = run_pytest(tmp_path, SUITE, "--whofreed", "-n", "2", "-k", "twice or warns or last")
    assert {name for name, text in failure_texts.items() if text} == {"test_twice[\\xe9]", "test_twice[<b>]"}


def test_plugin_is_inactive_without_its_option(tmp_path):
    source = (
        "import os, sys\ndef test_it(): assert 'LD_PRELOAD' not in os.environ and 'ctypes' not in sys.modules"
    )
    assert run_pytest(tmp_path, source, "-p", "no:xdist")[0].returncode == 0


@pytest.mark.parametrize(
    ("source", "options", "exit_status", "expected_text"),
    [
        ("def test_it(): print('hello')", ["-s"], 0, "hello"),
        ("def test_it(): pass", ["-k", "other"], 5, "1 deselected"),
        ("import nothing_at_all", [], 2, "No module named"),
        ("def test_a(): assert 0\ndef test_b(): pass", ["-x"], 1, "1 failed in"),
        (SUITE, ["-x", "-k", "crashes or last"], 1, "1 failed"),
        (SUITE + "test_twice(0)", ["-k", "last"], 1, "double-free"),
        ("import ctypes; ctypes.string_at(8)", [], 139, "null pointer"),
    ],
    ids=[
        "output",
        "nothing selected",
        "bad import",
        "first failure",
        "first crash",
        "bug in an import",
        "crash in an import",
    ],
)
def test_exit_status_and_output(source, options, exit_status, expected_text, tmp_path):
    process, _ = run_pytest(tmp_path, source, "--whofreed", *options)
    assert (process.returncode, expected_text in process.stdout) == (exit_status, True), (
        process.stdout + process.stderr
    )
    assert process.stdout.count("test session starts") == 1


def test_suppressed_finding_fails_nothing(tmp_path):
    (tmp_path / "whofreed.toml").write_text('[[suppress]]\nkind = "double-free"')
    process, _ = run_pytest(tmp_path, SUITE, "--whofreed", "-k", "twice")
    assert (process.returncode, "1 finding was suppressed" in process.stdout) == (0, True), process.stdout


def test_gpu_finding_fails_the_test_that_queued_the_work(tmp_path):
    source = "import ctypes\n"
    for name, flags in [("fixed", ["-DFIXED"]), ("buggy", []), ("last", ["-DFIXED"])]:
        library = build_program(
            "gpu/cuda_stream_ordered_free.c", "-shared", "-fPIC", *flags, *build_driver_double(), suffix=".so"
        )
        source += f"def test_{name}(): ctypes.CDLL({str(library)!r}).main(0, None)\n"
    process, failure_texts = run_pytest(tmp_path, source, "--whofreed-gpu")
    assert {name for name, text in failure_texts.items() if text} == {"test_buggy"}, process.stdout
    assert "consume_block" in failure_texts["test_buggy"]


DOUBLE_FREE_MODULE = (
    SUITE.partition("blocks = []")[0]
    + """
def use_block(free_count):
    block = ctypes.c_void_p(libc.malloc(32))
    for _ in range(free_count): libc.free(block)
"""
)


@pytest.mark.parametrize("options", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_each_subtest_with_a_finding_fails(options, tmp_path):
    source = (
        DOUBLE_FREE_MODULE
        + """
def test_it(subtests):
    for index, free_count in enumerate([2, 2, 1]):
        with subtests.test(index=index): use_block(free_count)
"""
    )
    process, _ = run_pytest(tmp_path, source, "--whofreed", "-v", *options)
    assert set(re.findall(r"SUBFAILED\(index='?(\d)", process.stdout)) == {"0", "1"}, process.stdout
    assert (process.returncode, "contains 2 failed subtests" in process.stdout) == (1, True)


def test_finding_survives_a_clean_rerun(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "from _pytest.runner import runtestprotocol\n"
        "def pytest_runtest_protocol(item, nextitem):\n"
        "    runtestprotocol(item, nextitem=nextitem, log=False)\n"
    )
    source = (
        DOUBLE_FREE_MODULE
        + """
free_counts = [1, 2]
def test_flaky(): use_block(free_counts.pop())
def test_clean(): use_block(1)
"""
    )
    process, failure_texts = run_pytest(tmp_path, source, "--whofreed")
    assert "double-free" in failure_texts["test_flaky"], process.stdout
    assert (process.returncode, failure_texts["test_clean"]) == (1, "")
