"""Correct code that resembles a bug, and findings that must claim no more than their evidence."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from extension_modules import get_config_variable, run_with_module
from harness import (
    PROGRAMS,
    SYSTEM_PYTHON,
    build_program,
    get_frames,
    run_inspect,
    run_whofreed,
)

LOCK_SCRIPT = PROGRAMS / "deadlocks/released_locks.py"
NEW_PID_NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]


def test_locks_released_from_outside_the_cycle_are_no_deadlock():
    scenarios = [
        "timer_releases_own_lock",
        "timer_releases_cycle",
        "signal_handler_releases_cycle",
        "child_process_releases_cycle",
    ]

    def run_scenario(name):
        return run_whofreed(SYSTEM_PYTHON, LOCK_SCRIPT, name, "1.5")

    with ThreadPoolExecutor(len(scenarios)) as pool:
        for result in pool.map(run_scenario, scenarios):
            result.assert_clean()


@pytest.mark.parametrize("name", ["nothing_releases_own_lock", "nothing_releases_cycle"])
def test_lock_that_nothing_can_release_is_a_deadlock(name):
    result = run_whofreed(SYSTEM_PYTHON, LOCK_SCRIPT, name, "0", options=["--halt", "--timeout", "30"])
    assert "Hint only" not in str(result.get_only_error("deadlock"))
    assert not result.report["outcome"]["timed_out"]


def test_inspect_gives_only_a_hint_while_a_timer_can_release_the_lock():
    command = [SYSTEM_PYTHON, LOCK_SCRIPT, "timer_releases_cycle", "600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        results = (run_inspect(process.pid) for _ in range(20))
        result = next((result for result in results if result.report["findings"]), None)
        process.kill()
    assert (result.exit_status, result.errors) == (0, [])
    assert "Hint only" in result.stderr


@pytest.mark.parametrize("name", ["mutex", "reader"])
def test_lock_owners_in_a_pid_namespace(name):
    program = build_program("deadlocks/locks.cpp")
    result = run_whofreed(*NEW_PID_NAMESPACE, program, name, options=["--halt", "--timeout", "30"])
    assert "that thread 3 holds" in result.get_only_error("deadlock")["summary"]


def test_inspect_finds_lock_owners_in_a_pid_namespace():
    with subprocess.Popen([*NEW_PID_NAMESPACE, build_program("deadlocks/locks.cpp"), "mutex"]) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        results = (run_inspect(int(pid)) for _ in range(2000) for pid in children.read_text().split())
        result = next((result for result in results if result.errors), None)
        process.kill()
    assert len(result.get_only_error("deadlock")["events"]) == 2
    assert "no longer exists" not in result.stderr


@pytest.mark.parametrize("version", ["system", "3.15"])
def test_only_harmful_calls_without_the_gil_are_reported(version):
    run_with_module(version, "harmless_calls", "read_immutable_without_gil(b'abc')").assert_clean()
    run_with_module(version, "harmless_calls", "change_refcount_without_gil([])").get_only_error(
        "missing-gil"
    )


def test_only_harmful_calls_after_shutdown_are_reported():
    run_with_module("system", "harmless_calls", "free_memory_at_exit()").assert_clean()
    run_with_module("3.15", "harmless_calls", "start_thread_at_exit()").assert_clean()
    for version, script in ("3.15", "free_memory_at_exit()"), ("system", "release_container_at_exit()"):
        run_with_module(version, "harmless_calls", script).get_only_error("use-after-shutdown")


def test_exit_handler_order_is_not_blamed_on_the_interpreter():
    result = run_with_module("system", "harmless_calls", "read_freed_buffer_at_exit()", options=["--exact"])
    summary = result.get_only_error("use-after-free")["summary"]
    assert "free_buffer" in summary
    assert "interpreter" not in summary


def test_thread_state_attached_through_a_pointer():
    version = get_config_variable(SYSTEM_PYTHON, "VERSION")
    host = build_program(
        "embedding/borrowing_host.c", f"-I/usr/include/python{version}", f"-lpython{version}"
    )
    run_whofreed(host).assert_clean()


@pytest.mark.parametrize("options", [[], ["--exact"]], ids=["run", "exact"])
def test_interpreter_is_restarted_and_reloaded(options):
    library = get_config_variable(SYSTEM_PYTHON, "INSTSONAME")
    result = run_whofreed(build_program("embedding/reloading_host.c"), library, options=options)
    result.assert_clean()
    assert result.stdout == "2000\n" * 12


@pytest.mark.parametrize(("argument", "severity"), [("related", "note"), ("unrelated", "error")])
def test_crash_is_a_note_only_if_the_earlier_finding_caused_it(argument, severity):
    result = run_whofreed(build_program("crash_after_finding.c", "-O0"), argument, options=["--exact"])
    assert [(finding["kind"], finding["severity"]) for finding in result.report["findings"]] == [
        ("use-after-free", "error"),
        ("crash", severity),
    ]


@pytest.mark.parametrize("acquisition", ["acquire_object(Item())", "acquire_result(lambda: Item())"])
def test_release_of_an_owned_reference_is_no_culprit(acquisition):
    script = f"class Item: pass\n{acquisition}\nrelease_object()\nget_object()"
    watched_site = run_with_module("system", "balanced_owner", script, options=["--exact"]).errors[0]["watch"]
    result = run_with_module("system", "balanced_owner", script, options=["--watch", watched_site])
    finding = result.get_only_error("over-release")
    assert get_frames(finding, "refcount")
    assert not get_frames(finding, "culprit")
