"""Deadlocks, and the waits that only look like them."""

import re
import subprocess

import pytest
from harness import (
    FINDINGS_EXIT_CODE,
    PROGRAMS,
    SYSTEM_PYTHON,
    WHOFREED,
    build_program,
    get_frames,
    get_function_names,
    get_python,
    run_whofreed,
)

SCRIPT = PROGRAMS / "deadlocks/locks.py"
NATIVE_SUMMARIES = {
    "mutex": "waits for a mutex that thread",
    "self_lock": "a mutex that it itself holds",
    "writer": "a read-write lock that thread 3 holds",
    "reader": "a read-write lock that thread 3 holds for reading",
    "join": "waits for thread 3 to exit",
    "once": "a call_once that thread 3 is running",
    "static": "a static initializer that thread 3 is running",
    "loader": "the loader's lock, which thread 3 holds",
    "stream": "the lock of a stdio stream",
    "fork": "acquired by a thread that no longer exists",
}
PYTHON_SUMMARIES = {
    "lock": "a Python lock that thread 3 holds",
    "rlock": "a Python RLock that thread 3 holds",
    "join": "waits for thread 3 to exit",
    "gil": "waits for the GIL, which the main thread holds",
    "collection": "a Python lock that it itself holds",
}
VERSIONS = ["3.6", "3.8", "3.10", "system", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15", "3.15t"]


def detect_deadlock(*command):
    result = run_whofreed(*command, options=["--halt", "--timeout", "30"])
    assert not result.report["outcome"]["timed_out"], result.stderr
    return result.get_only_error("deadlock")


@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=["optimized", "with-frame-pointers"])
@pytest.mark.parametrize("name", NATIVE_SUMMARIES)
def test_native_cycle_is_detected(name, flags):
    finding = detect_deadlock(build_program("deadlocks/locks.cpp", *flags), name)
    assert NATIVE_SUMMARIES[name] in finding["summary"]
    for event in finding["events"]:
        assert any(frame.get("file", "").endswith("locks.cpp") for frame in event["frames"])
        assert event["frames"][-1]["function"] == "_start" or event["frames"][-1]["module"] == "libc.so.6"


@pytest.mark.parametrize("name", NATIVE_SUMMARIES)
def test_native_fixed_variant_is_silent(name):
    run_whofreed(build_program("deadlocks/locks.cpp"), name, "sequential").assert_clean()


@pytest.mark.parametrize(
    ("name", "version"),
    [
        (name, version)
        for name in PYTHON_SUMMARIES
        for version in VERSIONS
        if name != "gil" or not version.endswith("t")
    ],
)
def test_python_cycle_is_detected(name, version):
    finding = detect_deadlock(get_python(version), SCRIPT, name)
    assert PYTHON_SUMMARIES[name] in re.sub(' ".*?"', "", finding["summary"])  # 3.14 names its threads
    assert any(frame["language"] == "python" for frame in get_frames(finding, "blocked"))
    assert ("in a finalizer, during a garbage collection" in str(finding["remarks"])) == (
        name == "collection"
    )


def test_stack_through_frame_pointers_has_no_returned_frames():
    names = get_function_names(detect_deadlock(SYSTEM_PYTHON, SCRIPT, "gil"), "blocked")
    assert "ffi_call" in names
    assert "ConvParam" not in names


def test_unowned_locks_are_a_deadlock_when_all_threads_are_blocked():
    assert "acquired last" in detect_deadlock(SYSTEM_PYTHON, SCRIPT, "unowned_locks")["summary"]


def test_wait_in_a_finalizer_is_a_deadlock_only_at_the_timeout():
    result = run_whofreed(SYSTEM_PYTHON, SCRIPT, "finalizer", options=["--halt", "--timeout", "1.5"])
    assert "began in a finalizer" in str(result.get_only_error("deadlock")["remarks"])
    assert result.report["outcome"]["timed_out"]


@pytest.mark.parametrize(
    ("name", "expected_detail"),
    [
        ("idle_server", "waits for a signal from another thread; 2 more with the same stack"),
        ("idle_server", "waits for a connection"),
        ("idle_on_condition", "waits for thread 3 to exit"),
        ("idle_on_sleeping_owner", "a Python lock that thread 2 acquired last"),
        ("idle_on_computation", "holds the GIL and is running"),
    ],
)
def test_other_waits_are_a_hang(name, expected_detail):
    finding = run_whofreed(SYSTEM_PYTHON, SCRIPT, name, options=["--timeout", "1.2"]).get_only_error("hang")
    assert expected_detail in str([event["detail"] for event in finding["events"]])


def test_deadlock_is_reported_immediately_without_termination():
    command = [WHOFREED, "run", "--", build_program("deadlocks/locks.cpp"), "mutex"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "deadlock:" in line)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.terminate()
        assert process.wait(30) == FINDINGS_EXIT_CODE


def test_timeout_adds_no_hang_to_a_deadlock():
    result = run_whofreed(build_program("deadlocks/locks.cpp"), "mutex", options=["--timeout", "1.2"])
    assert [(finding["kind"], finding["count"]) for finding in result.report["findings"]] == [("deadlock", 1)]


def test_static_program_and_hunt_find_the_same_deadlock():
    detect_deadlock(build_program("deadlocks/locks.cpp", "-static"), "mutex")
    hunt_result = run_whofreed(
        build_program("deadlocks/locks.cpp"), "mutex", subcommand="hunt", options=["--budget", "3"]
    )
    assert (
        hunt_result.get_only_error("deadlock")["fingerprint"]
        == detect_deadlock(build_program("deadlocks/locks.cpp"), "mutex")["fingerprint"]
    )
