"""`whofreed inspect`, on processes that it did not start and on cores."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from harness import (
    PROGRAMS,
    SYSTEM_PYTHON,
    WHOFREED,
    assert_marked_lines,
    build_program,
    generate_core_dump,
    get_frames,
    get_function_names,
    get_python,
    run_inspect,
)

SCRIPT = PROGRAMS / "deadlocks/locks.py"
VERSIONS = ["3.8", "3.9", "3.10", "system", "3.12", "3.13", "3.14", "3.15"]
COLLECTING_SCRIPT = """import gc, sys, threading
class SlowFinalizer:
    def __del__(self):
        print(flush=True)
        sum(range(10**15))
def collect():
    cycle = [SlowFinalizer()]; cycle.append(cycle); del cycle
    gc.collect()
threading.Thread(target=collect).start()
sys.stdin.read()
"""


def allow_tracing():
    import ctypes

    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY, for Yama


@contextlib.contextmanager
def start_process(*command, **kwargs):
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=allow_tracing, **kwargs
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def inspect_until_error(process):
    for _ in range(100):
        time.sleep(0.15)
        if (result := run_inspect(process.pid)).errors:
            break
    return result


def generate_core_with_gdb(process, directory):
    subprocess.run(["gcore", "-o", directory / "dump", str(process.pid)], capture_output=True, check=True)
    return directory / f"dump.{process.pid}"


@pytest.mark.parametrize("version", VERSIONS)
def test_threads_gil_and_collector(version, tmp_path):
    with start_process(get_python(version), "-c", COLLECTING_SCRIPT) as process:
        process.stdout.readline()
        time.sleep(0.1)
        results = [run_inspect(process.pid), run_inspect(generate_core_with_gdb(process, tmp_path))]
    for result in results:
        result.assert_clean()
        gil_thread = next(
            thread for thread in result.report["threads"] if "holds the GIL" in thread["detail"]
        )
        names = [frame["function"] or "" for frame in gil_thread["frames"]]
        python_lines = [frame["line"] for frame in gil_thread["frames"] if frame["language"] == "python"]
        assert python_lines[:2] == [5, 8]
        assert names.index("collect") - next(i for i, name in enumerate(names) if "__del__" in name) > 2
        assert "A garbage collection is in progress." in result.stderr
        assert "self._target(*self._args, **self._kwargs)" in result.stderr


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["lock", "gil"])
def test_python_deadlock(name, version):
    with start_process(get_python(version), SCRIPT, name) as process:
        assert len(inspect_until_error(process).get_only_error("deadlock")["events"]) == 2


@pytest.mark.parametrize("name", ["mutex", "once", "static"])
def test_native_deadlock_in_a_live_process_and_in_a_core(name, tmp_path):
    with start_process(build_program("deadlocks/locks.cpp"), name) as process:
        live_finding = inspect_until_error(process).get_only_error("deadlock")
        assert (
            run_inspect(generate_core_with_gdb(process, tmp_path)).get_only_error("deadlock")["fingerprint"]
            == live_finding["fingerprint"]
        )


def test_process_continues_after_inspection():
    script = "import ctypes, select; e = select.epoll(); e.register(0); print(flush=True);"
    script += "print(ctypes.CDLL(None).epoll_wait(e.fileno(), bytes(64), 1, -1))"
    with start_process(SYSTEM_PYTHON, "-c", script) as process:
        process.stdout.readline()
        for _ in range(3):
            result = run_inspect(process.pid)
        assert "waits for input" in result.stderr
        assert process.communicate(b"x", timeout=30)[0] == b"1\n"


def test_stopped_process_stays_stopped():
    with start_process("cat") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        assert "is stopped" in run_inspect(process.pid).stderr
        assert "is stopped" in run_inspect(process.pid).stderr


def test_traced_process_still_shows_its_waits():
    tracer_script = "import ctypes, sys; input(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0))"
    with (
        start_process(build_program("deadlocks/locks.cpp"), "self_lock") as process,
        start_process(SYSTEM_PYTHON, "-c", tracer_script, str(process.pid)) as tracer_process,
    ):
        assert tracer_process.stdout.read(1) == b"0"
        result = inspect_until_error(process)
    assert "main" in get_function_names(result.get_only_error("deadlock"), "blocked")
    assert f"process {tracer_process.pid} is already tracing it" in result.unwatched


def test_denied_attach_names_the_cause():
    undumpable_script = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(flush=True); input()"
    drop_capabilities = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    with start_process(SYSTEM_PYTHON, "-c", undumpable_script) as process:
        process.stdout.readline()
        result = run_inspect(process.pid, prefix=drop_capabilities)
    assert result.exit_status == 125
    assert "could not be read" in result.stderr
    assert len(result.report["threads"]) == 1


def test_process_that_exits_during_inspection():
    for milliseconds in range(12):
        with start_process("sleep", f"0.0{milliseconds:02}") as process:
            inspector = subprocess.run(
                [WHOFREED, "inspect", str(process.pid)], capture_output=True, text=True
            )
            assert inspector.returncode == 0 or "terminated" in inspector.stderr, inspector.stderr
            assert process.wait() == 0


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        (["-c", "import ctypes; ctypes.string_at(8)"], "read through a null pointer"),
        (["-X", "faulthandler", "-c", "import ctypes; ctypes.string_at(8)"], "read through a null pointer"),
        (
            ["-c", "import ctypes; ctypes.CDLL(None).PyThreadState_Get()"],
            "fatal Python error: the function must be called with the GIL held",
        ),
    ],
)
def test_crash_in_a_core(command, expected_text, tmp_path):
    finding = run_inspect(generate_core_dump(tmp_path, SYSTEM_PYTHON, *command)).get_only_error("crash")
    assert expected_text in finding["summary"]
    assert any(frame["language"] == "python" for frame in get_frames(finding, "used"))


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("dangling_pointer.c", "use-after-free", ["--core"]),
        ("uninitialized_field.cpp", "uninitialized-use", []),
    ],
)
def test_core_of_an_instrumented_process_has_all_stacks(name, kind, options, tmp_path):
    core = generate_core_dump(tmp_path, WHOFREED, "run", *options, "--", build_program(f"bugs/{name}"))
    assert_marked_lines(run_inspect(core).get_only_error(kind), PROGRAMS / "bugs" / name)


@pytest.fixture
def program_and_core(tmp_path):
    program = build_program("terminations/aborts.cpp").copy(tmp_path / "my prögram", preserve_metadata=True)
    return program, generate_core_dump(tmp_path, program, "throw")


def test_missing_or_changed_program(program_and_core):
    program, core = program_and_core
    assert "parse" in run_inspect(core).get_only_error("crash")["summary"]
    shutil.copy(build_program("deadlocks/locks.cpp"), program)
    changed_result = run_inspect(core)
    program.unlink()
    for result, expected_text in (changed_result, "is not the file"), (run_inspect(core), "is missing"):
        assert "std::invalid_argument" in result.get_only_error("crash")["summary"]
        assert f"{program} {expected_text}" in result.unwatched
        assert "locks.cpp" not in result.stderr


def test_truncated_or_corrupted_core(program_and_core):
    _, core = program_and_core
    contents = core.read_bytes()
    core.write_bytes(contents[: len(contents) // 2])
    result = run_inspect(core)
    assert "truncated" in result.unwatched
    assert "SIGABRT" in result.get_only_error("crash")["summary"]
    generator = random.Random(1)
    for size in [0, 30, 500, *[len(contents)] * 30]:
        corrupted = bytearray(contents[:size])
        for _ in range(size and 200):
            corrupted[generator.randrange(min(size, 9000))] = generator.choice(
                [0, 255, generator.randrange(256)]
            )
        core.write_bytes(corrupted)
        process = subprocess.run([WHOFREED, "inspect", core], capture_output=True, timeout=60)
        assert process.returncode in (0, 66) or b"cannot inspect" in process.stderr, process.stderr


@pytest.mark.parametrize(
    ("target", "expected_text"),
    [
        ("4194303", "no such process"),
        ("nowhere", "No such file"),
        ("/bin/sh", "not a core"),
        ("/", "not a core"),
    ],
)
def test_invalid_target(target, expected_text):
    process = subprocess.run([WHOFREED, "inspect", target], capture_output=True, text=True)
    assert (process.returncode, expected_text in process.stderr) == (125, True)
