"""Classification of aborts, OOM kills and failed allocations."""

import os
import re
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SYSTEM_PYTHON,
    build_program,
    get_frames,
    get_function_names,
    get_python,
    run_whofreed,
)

LEAK_SCRIPT = """cache = []
def grow_cache():
    cache.append(b"x" * {size})
while True:
    grow_cache()
"""


@pytest.fixture
def cgroup_prefix():
    """A command prefix that moves into a new memory cgroup of 200 MB, beneath the test's own."""
    membership = Path("/proc/self/cgroup").read_text()
    cgroup_v1_match = re.search(r":memory:(.*)", membership)
    root = Path("/sys/fs/cgroup/memory" if cgroup_v1_match else "/sys/fs/cgroup")
    parent_cgroup = root / (cgroup_v1_match or re.search("0::(.*)", membership))[1].lstrip("/")
    if not cgroup_v1_match and Path("/run/systemd/system").exists():
        yield [
            "systemd-run",
            *["--user"] * (os.geteuid() != 0),
            "--scope",
            "-q",
            "-pMemoryMax=200M",
            "-pMemorySwapMax=0",
            "-pOOMPolicy=continue",
        ]
        return
    directory = (parent_cgroup if parent_cgroup.exists() else root) / f"whofreed-test-{os.getpid()}"
    directory.mkdir()
    (directory / ("memory.limit_in_bytes" if cgroup_v1_match else "memory.max")).write_text("200M")
    (directory / ("memory.swappiness" if cgroup_v1_match else "memory.swap.max")).write_text("0")
    yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', directory / "cgroup.procs"]
    directory.rmdir()


@pytest.mark.parametrize(
    ("scenario", "expected_text"),
    [
        ("throw", "threw an uncaught std::invalid_argument"),
        ("rethrow", "threw an uncaught std::invalid_argument"),
        ("terminate", "called std::terminate"),
        ("assert", "failed an assertion"),
        ("handled_allocation_failure", "aborted"),
    ],
)
def test_abort_is_explained(scenario, expected_text):
    assert (
        expected_text
        in run_whofreed(build_program("terminations/aborts.cpp"), scenario).get_only_error("crash")["summary"]
    )


def test_rust_aborts():
    program = build_program("terminations/panics.rs", "-Cpanic=abort")
    assert "panics.rs:5) panicked" in run_whofreed(program, "panic").get_only_error("crash")["summary"]
    assert run_whofreed(program, "memory").get_only_error("out-of-memory")["block_size"] == 1 << 46


@pytest.mark.parametrize("version", ["3.8", "system", "3.15"])
def test_python_fatal_error_is_quoted(version):
    script = "import ctypes; ctypes.pythonapi.Py_FatalError(b'the ' + b'end')"
    assert (
        "fatal Python error: the end"
        in run_whofreed(get_python(version), "-c", script).get_only_error("crash")["summary"]
    )
    abort_result = run_whofreed(get_python(version), "-X", "faulthandler", "-c", "import os; os.abort()")
    assert "aborted" in abort_result.get_only_error("crash")["summary"]


def test_abort_after_a_failed_allocation():
    assert (
        "allocate_or_abort"
        in run_whofreed(build_program("terminations/aborts.cpp"), "allocation_failure").get_only_error(
            "out-of-memory"
        )["summary"]
    )
    finding = run_whofreed(build_program("terminations/aborts.cpp"), "bad_alloc").get_only_error(
        "out-of-memory"
    )
    assert any("fill_cache" in name for name in get_function_names(finding, "allocated") if name)


@pytest.mark.parametrize("size", [200, 3_000_000])
def test_oom_kill_is_reported(cgroup_prefix, size):
    result = run_whofreed(
        *cgroup_prefix, SYSTEM_PYTHON, "-c", LEAK_SCRIPT.format(size=f"({size} + len(cache) % 2)")
    )
    finding = result.get_only_error("out-of-memory")
    assert "limit of 200 MB" in finding["summary"]
    assert next(f["line"] for f in get_frames(finding, "allocated") if f["language"] == "python") == 3
    live_megabytes = int(re.search(r"(\d+) MB", finding["events"][0]["detail"])[1])
    assert 100 < live_megabytes + (finding["own_bytes"] >> 20) < 220
    assert finding["growth"][-1]["bytes"] > 4 * finding["growth"][0]["bytes"]


def test_oom_kill_has_a_leak_section(cgroup_prefix):
    program = build_program("leaks/native.c", "-O0", "-fno-builtin")
    result = run_whofreed(*cgroup_prefix, program, "unbounded", options=["--leaks"])
    detail = result.get_only_error("out-of-memory")["events"][-1]["detail"]
    assert 50 < int(re.match(r"leaked (\d+) MB", detail)[1]) <= 150


def test_oom_kill_of_a_child_is_reported_when_the_parent_succeeds(cgroup_prefix):
    result = run_whofreed(
        *cgroup_prefix,
        "sh",
        "-c",
        '"$0" -c "$1"; true',
        SYSTEM_PYTHON,
        LEAK_SCRIPT.format(size="(99999 + len(cache))"),
    )
    assert result.get_only_error("out-of-memory")["program"] == "python3"


def test_sigkill_without_oom_is_no_finding(cgroup_prefix):
    result = run_whofreed(
        *cgroup_prefix, SYSTEM_PYTHON, "-c", "import os; buffer = b'x' * (150 << 20); os.kill(os.getpid(), 9)"
    )
    assert (result.exit_status, result.report["findings"]) == (137, [])


def test_earlier_oom_kill_is_not_attributed_to_a_later_sigkill(cgroup_prefix):
    script = '"$0" -c "$1"; sleep 1; kill -9 $$'
    result = run_whofreed(
        *cgroup_prefix, "sh", "-c", script, SYSTEM_PYTHON, LEAK_SCRIPT.format(size="(99999 + len(cache))")
    )
    assert result.get_only_error("out-of-memory")["count"] == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_eight_workers_give_one_finding(method):
    command = [SYSTEM_PYTHON, PROGRAMS / "python/workers.py", method]
    assert run_whofreed(*command, "free").get_only_error("double-free")["count"] == 8
    crash_result = run_whofreed(*command, "crash")
    assert [(f["kind"], f["severity"], f["count"]) for f in crash_result.report["findings"]] == [
        ("crash", "note", 8)
    ]
    assert crash_result.exit_status == 0
    run_whofreed(*command, "nothing").assert_clean()


def test_daemon_is_instrumented():
    script = f"(setsid env -i {build_program('bugs/double_free.c')} &) | cat"
    run_whofreed("sh", "-c", script).get_only_error("double-free")
