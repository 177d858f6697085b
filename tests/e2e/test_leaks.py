"""`--leaks`: unreachable blocks, and Python objects with more references than referrers."""

import functools
import os
import re
import signal
import subprocess
import sys

import pytest
from harness import (
    PROGRAMS,
    WHOFREED,
    assert_marked_lines,
    build_program,
    find_tool,
    get_frames,
    get_native_output,
    get_python,
    run_whofreed,
)
from managed import build_csharp, build_java, get_managed_environment
from test_pytest_plugin import run_pytest

SOURCES = PROGRAMS / "leaks"


def run_with_leaks(*command, options=(), **kwargs):
    return run_whofreed(*command, options=["--leaks", *options], **kwargs)


def build_native(*flags):
    """Compiles with -O0, because an optimizer removes an allocation whose result is lost."""
    return build_program(SOURCES / "native.c", "-O0", "-fno-builtin", *flags)


@functools.cache
def build_extension(interpreter, *flags):
    script = "import sysconfig; print(sysconfig.get_path('include'))"
    include_directory = get_native_output(interpreter, "-c", script).strip()
    flags = ["-O1", "-shared", "-fPIC", f"-I{include_directory}", *flags]
    return build_program(SOURCES / "references.c", *flags, suffix=".so")


def run_references(scenario, *flags, interpreter=sys.executable, **kwargs):
    environment = os.environ | {"PYTHONPATH": str(build_extension(interpreter, *flags).parent)}
    script = SOURCES / "call_references.py"
    return run_with_leaks(interpreter, "-S", script, scenario, env=environment, **kwargs)


def assert_root_line(finding, name):
    sources = [frame.get("source", "") for frame in get_frames(finding, "allocated")]
    assert any(source.endswith(f"root of {name}") for source in sources), sources


def get_leaked_count(finding):
    """A stale copy of a pointer can hide a few of the blocks."""
    return int(re.search(r"(\d+) (?:blocks|references)", finding["summary"])[1])


@pytest.mark.parametrize(
    ("scenario", "root_name", "expected_count"),
    [
        ("blocks", "blocks", 200),
        ("large", "blocks", 8),
        ("lists", "lists", 200),
        ("cycles", "lists", 200),
        ("child", "blocks", 200),
    ],
)
def test_root_of_each_lost_structure_is_reported(scenario, root_name, expected_count):
    finding = run_with_leaks(build_native(), scenario).get_only_error("leak")
    assert_root_line(finding, root_name)
    assert expected_count - 3 <= get_leaked_count(finding) <= expected_count
    run_with_leaks(build_native("-DFIXED"), scenario).assert_clean()


def test_leaks_are_not_checked_without_the_option():
    run_whofreed(build_native(), "blocks").assert_clean()


@pytest.mark.parametrize("scenario", ["once", "encoded"])
@pytest.mark.parametrize("options", [[], ["--exact"]], ids=["plain", "exact"])
def test_single_losses_and_encoded_pointers_are_silent(scenario, options):
    result = run_with_leaks(build_native(), scenario, options=options)
    result.assert_clean()
    assert "leaks" not in result.unwatched


@pytest.mark.parametrize("is_ptrace_denied", [False, True])
def test_registers_of_other_threads_are_roots(is_ptrace_denied):
    prefix = [build_program("deny_syscalls.c")] * is_ptrace_denied
    assert_root_line(
        run_with_leaks(build_native(), "threads", prefix=prefix).get_only_error("leak"), "blocks"
    )
    run_with_leaks(build_native("-DFIXED"), "threads", prefix=prefix).assert_clean()


def test_timeout_reports_the_leaks_of_a_service():
    result = run_with_leaks(build_native(), "service", options=["--timeout", "0.5"])
    assert [finding["kind"] for finding in result.errors] == ["leak", "hang"]
    assert_root_line(result.errors[0], "blocks")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_reports_the_leaks_of_a_service(signal_number):
    # A shell starts background jobs with SIGINT ignored.
    command = ["env", "--default-signal", WHOFREED, "run", "--leaks", "--error-exitcode", "0"]
    command += ["--", build_native(), "service"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as supervisor:
        service_pid = int(supervisor.stdout.readline())
        os.kill(supervisor.pid if signal_number == signal.SIGTERM else service_pid, signal_number)
        assert "leak: lose_blocks" in supervisor.communicate(timeout=60)[1]
    assert supervisor.returncode in (-signal_number, 128 + signal_number)


def test_program_sees_the_default_signal_actions():
    script = "import signal; print([signal.getsignal(number) for number in (1, 2, 3, 15)])"
    command = [sys.executable, "-S", "-c", script]
    assert run_with_leaks(*command).stdout == get_native_output(*command)


def test_failed_allocation_has_a_leak_section():
    command = ["sh", "-c", 'ulimit -v 200000; exec "$@"', "sh", build_native(), "unbounded"]
    finding = run_whofreed(*command).get_only_error("out-of-memory")
    assert re.match(r"leaked \d+ MB through \d+ blocks", finding["events"][-1]["detail"])


def test_killed_command_is_a_coverage_gap():
    assert "not checked for leaks" in run_with_leaks("sh", "-c", "kill -9 $$").unwatched


@pytest.mark.parametrize("scenario", ["arguments", "shared", "results"])
def test_leaked_references_are_reported(scenario):
    finding = run_references(scenario).get_only_error("leak")
    assert_root_line(finding, scenario)
    assert finding["object_type"] == ("str" if scenario == "results" else "list")
    assert 190 <= get_leaked_count(finding) <= 200
    run_references(scenario, "-DFIXED").assert_clean()


@pytest.mark.parametrize("version", ["3.6", "3.11"])
def test_older_interpreters(version):
    interpreter = get_python(version)
    assert_root_line(run_references("arguments", interpreter=interpreter).get_only_error("leak"), "arguments")
    run_references("kept", interpreter=interpreter).assert_clean()


def test_uncollected_cycles_and_addresses_in_ints_are_silent():
    run_references("kept").assert_clean()


@pytest.mark.parametrize(
    ("scenario", "comment"),
    [
        ("native_objects", "takes the argument"),
        ("shared", "takes the argument"),
        ("results", "creates the text"),
    ],
)
def test_hunt_names_the_code_that_took_the_reference(scenario, comment):
    result = run_references(scenario, subcommand="hunt", options=["--budget", "30"])
    finding = result.get_only_error("leak")
    assert_root_line(finding, scenario)
    assert any(frame.get("source", "").endswith(comment) for frame in get_frames(finding, "culprit"))
    assert "whofreed run --leaks --watch" in result.stderr


@pytest.mark.parametrize("scenario", ["two_calls", "stored"])
def test_hunt_names_no_culprit_among_two_calls_that_keep_a_reference(scenario):
    result = run_references(scenario, subcommand="hunt", options=["--budget", "30"])
    finding = result.get_only_error("leak")
    assert [event["role"] for event in finding["events"]] == ["allocated", "refcount", "refcount"]


@pytest.mark.parametrize("source_name", ["HeldBlocks.java", "HeldBlocks.cs"])
def test_managed_heap_is_a_root(source_name):
    source = SOURCES / source_name
    command, directory = build_java(source) if source.suffix == ".java" else (build_csharp(source), SOURCES)
    result = run_with_leaks(*command, "lose", cwd=directory, env=get_managed_environment())
    finding = result.get_only_error("leak")
    assert_marked_lines(finding, source)
    assert get_leaked_count(finding) <= 200


def test_go_heap_is_a_root(tmp_path):
    command = [find_tool("go"), "build", "-buildvcs=false", "-o", tmp_path / "program"]
    subprocess.run(
        command, cwd=SOURCES / "go", env=os.environ | {"CGO_ENABLED": "1", "CC": "gcc"}, check=True
    )
    assert "lose_block" in run_with_leaks(tmp_path / "program").get_only_error("leak")["summary"]


def test_v8_heap_is_a_root():
    result = run_with_leaks(find_tool("node"), SOURCES / "held_blocks.js")
    result.assert_clean()
    assert "leaks" not in result.unwatched


LEAKING_SUITE = """
import ctypes, pytest
libc = ctypes.CDLL(None)
libc.malloc.restype = None

def lose_blocks(block_count):
    for _ in range(block_count):
        libc.malloc(100)

@pytest.fixture
def leaking_fixture():
    yield
    lose_blocks(50)

def test_leaks(): lose_blocks(50)
def test_is_correct(): assert [0] * 100
def test_leaks_again(): lose_blocks(50)
def test_leaks_in_teardown(leaking_fixture): pass
def test_last(): pass
"""


def test_pytest_fails_each_test_that_leaks(tmp_path):
    process, failure_texts = run_pytest(tmp_path, LEAKING_SUITE, "--whofreed-leaks")
    failed_names = {name for name, text in failure_texts.items() if "leak:" in text}
    assert failed_names == {"test_leaks", "test_leaks_again", "test_leaks_in_teardown"}, process.stdout
    assert (process.returncode, failure_texts["test_is_correct"], failure_texts["test_last"]) == (1, "", "")


def test_signal_handlers_of_the_leak_check_do_not_hide_a_deadlock():
    script = "import threading\nlock = threading.Lock()\nwith lock: lock.acquire()"
    options = ["--leaks", "--halt", "--timeout", "60"]
    run_whofreed(sys.executable, "-S", "-c", script, options=options).get_only_error("deadlock")
