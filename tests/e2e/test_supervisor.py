"""Exit statuses, process trees, timeouts and halting."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    FINDINGS_EXIT_CODE,
    SYSTEM_PYTHON,
    WHOFREED,
    build_program,
    get_frames,
    get_native_output,
    run_whofreed,
)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:  # ENOENT or ESRCH: the process has been reaped
        return False


def test_clean_run():
    result = run_whofreed(
        "sh", "-c", 'cat; printf "%s|" "$@"; exit 7', "sh", "[a,b]", "--exact", "--", "", input="in"
    )
    assert (result.exit_status, result.stdout) == (7, "in[a,b]|--exact|--||")
    assert result.report["version"] == 1
    assert result.report["outcome"].items() >= {"exit_code": 7, "signal": None, "timed_out": False}.items()
    assert result.report["coverage"].items() >= {"processes": 2, "unwatched": []}.items()
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_external_kill_is_no_finding(signal_number):
    result = run_whofreed("sh", "-c", f"kill -{signal_number} $$")
    assert (result.exit_status, result.report["findings"]) == (128 + signal_number, [])


@pytest.mark.parametrize(("error_exitcode", "exit_status"), [("9", 9), ("0", 3)])
def test_error_exitcode(error_exitcode, exit_status):
    assert (
        run_whofreed(build_program("two_bugs.c"), options=["--error-exitcode", error_exitcode]).exit_status
        == exit_status
    )


@pytest.mark.parametrize(
    "scenario", ["system", "posix_spawn", "vfork", "execl", "execle", "execvp", "fexecve"]
)
def test_children_are_followed(scenario):
    result = run_whofreed(build_program("launcher.c"), scenario, build_program("bugs/read_after_free.c"))
    assert result.get_only_error("use-after-free")["program"] == "read_after_free"


def test_same_bug_in_many_processes_is_one_finding():
    result = run_whofreed(
        "sh", "-c", f"for i in 1 2 3 4; do {build_program('bugs/read_after_free.c')} & done; wait"
    )
    assert result.get_only_error("use-after-free")["count"] == 4


@pytest.mark.parametrize(
    ("next_command", "severity", "exit_status"), [("true", "note", 0), ("false", "error", FINDINGS_EXIT_CODE)]
)
def test_child_crash(next_command, severity, exit_status):
    result = run_whofreed("sh", "-c", f"{build_program('bugs/null_pointer.c')}; {next_command}")
    assert ([f["severity"] for f in result.report["findings"]], result.exit_status) == (
        [severity],
        exit_status,
    )


def test_orphan_is_reported_and_continues(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    script = f"(read x <fifo; {build_program('bugs/dangling_pointer.c')} >fifo) >/dev/null 2>&1 & echo $!"
    result = run_whofreed("sh", "-c", script, cwd=tmp_path)
    assert f"Process {result.stdout.strip()} (sh) is still running" in result.unwatched
    (tmp_path / "fifo").write_text("go\n")
    assert (tmp_path / "fifo").read_text() == "d\n"


def test_timeout_shows_each_thread_and_kills_all_descendants(tmp_path):
    (tmp_path / "job.py").write_text(
        "import subprocess, threading, time\n"
        "print(subprocess.Popen(['setsid', 'sleep', '600']).pid, flush=True)\n"
        "threading.Thread(target=lambda: time.sleep(600)).start()\n"
        "while True: time.monotonic()\n"
    )
    result = run_whofreed(SYSTEM_PYTHON, tmp_path / "job.py", options=["--timeout", "1.5"])
    lines = {f["line"] for f in get_frames(result.get_only_error("hang"), "blocked") if f["origin"] == "user"}
    assert lines == {3, 4}
    assert result.report["outcome"]["timed_out"]
    assert not is_running(int(result.stdout))


def test_timeout_does_not_kill_unrelated_processes():
    script = f"sleep 60 >/dev/null 2>&1 & echo $!; exec {WHOFREED} run --timeout 0.2 -- sleep 60"
    unrelated_pid = int(subprocess.run(["sh", "-c", script], capture_output=True, timeout=30).stdout)
    assert is_running(unrelated_pid)
    os.kill(unrelated_pid, signal.SIGKILL)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_forwarded(signal_number):
    script = f"import signal, sys, time; signal.signal({signal_number}, lambda *_: sys.exit(42))\n"
    script += "print(flush=True); time.sleep(60)"
    with subprocess.Popen(
        [WHOFREED, "run", "--", SYSTEM_PYTHON, "-c", script], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal_number)
        assert process.wait(30) == 42


def test_grandchild_outlives_a_killed_supervisor():
    script = "import ctypes, sys; b = bytes(range(99)); a = id(b); del b\n"
    script += "print(flush=True); input(); print(len(ctypes.string_at(a, 8)))"
    command = [WHOFREED, "run", "--exact", "--", "sh", "-c", '"$@"; true', "sh", SYSTEM_PYTHON, "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        while is_running(process.pid):
            time.sleep(0.01)
        assert process.communicate(b"\n", timeout=30)[0] == b"8\n"


def test_halt_stops_at_the_first_finding():
    result = run_whofreed(build_program("two_bugs.c"), options=["--halt"])
    result.get_only_error("use-after-free")
    assert result.stdout == ""


def test_halt_with_core(tmp_path):
    """conftest.py sets the soft RLIMIT_CORE to 0, so whofreed must raise it."""
    program = build_program("two_bugs.c")
    result = run_whofreed(program, options=["--core"], cwd=tmp_path)
    result.get_only_error("use-after-free")
    assert result.report["outcome"]["signal"] == signal.SIGABRT
    (core,) = tmp_path.glob("core*")
    assert f"{tmp_path}/core" in result.stderr
    assert "two_bugs.c:8" in get_native_output("gdb", "-batch", "-ex", "backtrace", program, core)


def test_halt_with_core_reports_a_hard_limit_of_zero(tmp_path):
    result = run_whofreed(
        build_program("two_bugs.c"), options=["--core"], prefix=["prlimit", "--core=0:0"], cwd=tmp_path
    )
    result.get_only_error("use-after-free")
    assert "ulimit -Hc" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_halt_with_gdb():
    result = run_whofreed(build_program("bugs/other_thread.c"), options=["--gdb"], input="quit\n")
    result.get_only_error("use-after-free")
    assert "print_value (value=" in result.stdout


@pytest.mark.parametrize("seed", range(12))
def test_corrupted_target(seed):
    result = run_whofreed(
        build_program("corrupt_agent_state.c"),
        str(seed),
        options=["--timeout", "5", *(["--guards", "off"] * (seed % 2))],
    )
    assert result.exit_status == FINDINGS_EXIT_CODE, result.stderr


def test_install_path_with_special_characters(tmp_path):
    install_prefix = tmp_path / "my tools: é"
    for relative_path in ("bin/whofreed", "lib/whofreed/libwhofreed-agent.so"):
        (install_prefix / relative_path).parent.mkdir(parents=True)
        shutil.copy(Path(WHOFREED).parent.parent / relative_path, install_prefix / relative_path)
    result = run_whofreed(
        "env", "-i", build_program("bugs/read_after_free.c"), whofreed=install_prefix / "bin/whofreed"
    )
    result.get_only_error("use-after-free")
