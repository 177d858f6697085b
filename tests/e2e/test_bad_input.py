"""Each usage error and each coverage gap gets a message that names its cause."""

import json
import os
import shutil
import subprocess

import pytest
from harness import WHOFREED, build_program, get_native_output, run_whofreed

# Links against libc6-dev-i386 alone, because a GCC without multilib has no 32-bit libgcc or crtbegin.o.
I386_FLAGS = [
    "-m32",
    "-nostdlib",
    *(f"/usr/lib32/{name}" for name in ("Scrt1.o", "crti.o", "libc.so", "crtn.o")),
]


def run_cli(*arguments, **kwargs):
    return subprocess.run([WHOFREED, *arguments], capture_output=True, text=True, **kwargs)


@pytest.mark.parametrize(
    ("contents", "mode", "exit_status", "expected_text"),
    [
        (None, 0, 127, "No such file"),
        (b"#!/bin/sh\n", 0o644, 126, "not executable"),
        (b"#!/no/such/python\n", 0o755, 127, "interpreter /no/such/python"),
        (b"#!/bin/sh\r\necho\r\n", 0o755, 127, "carriage return"),
    ],
)
def test_command_that_cannot_run(tmp_path, contents, mode, exit_status, expected_text):
    if contents:
        (tmp_path / "job").write_bytes(contents)
        (tmp_path / "job").chmod(mode)
    result = run_whofreed(tmp_path / "job")
    assert (result.exit_status, expected_text in result.stderr) == (exit_status, True), result.stderr


def test_command_not_on_path_or_a_directory():
    assert (run_whofreed("no-such-command").exit_status, run_whofreed("/tmp").exit_status) == (127, 126)


@pytest.mark.parametrize("wrapper", [[], ["env"]])
@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["-static"], "statically linked"),
        (I386_FLAGS, "32-bit"),
        (["-fsanitize=address"], "libasan"),
    ],
)
def test_program_that_cannot_be_instrumented(flags, expected_text, wrapper):
    result = run_whofreed(*wrapper, build_program("bugs/read_after_free.c", "-DFIXED", *flags))
    result.assert_clean()
    assert result.stdout == "42\n"
    assert expected_text in result.unwatched
    assert expected_text in result.stderr
    assert result.stderr.count("\n") == 1


def test_setuid_program(tmp_path):
    program = shutil.which("mount")
    if os.getuid() == 0:
        program = shutil.copy("/bin/true", tmp_path)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
    assert "setuid" in run_whofreed(program, "--version").unwatched


def test_crash_of_an_uninstrumented_program():
    run_whofreed(build_program("bugs/null_pointer.c", "-static")).get_only_error("crash")


@pytest.mark.parametrize(
    ("flags", "expected_text"), [([], "private allocator"), (["-DPYTHON", "-rdynamic"], "Python 3.99.0")]
)
def test_coverage_gap_inside_the_program(flags, expected_text):
    result = run_whofreed(build_program("private_allocator.c", *flags))
    result.assert_clean()
    assert expected_text in result.stderr
    assert result.stdout == "done\n"


def test_user_preload_is_preserved():
    library = str(build_program("plugin.c", "-shared", "-fPIC"))
    result = run_whofreed("env", f"LD_PRELOAD={library}", "cat", "/proc/self/maps")
    assert library in result.stdout
    assert "libwhofreed-agent" in result.stdout


def test_user_preload_is_reported():
    library = str(build_program("plugin.c", "-shared", "-fPIC"))
    # The sanitized supervisor would otherwise reject a library that is preloaded before ASan.
    environment = os.environ | {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    result = run_whofreed(build_program("bugs/read_after_free.c"), env=environment)
    result.get_only_error("use-after-free")
    assert f"LD_PRELOAD also names {library}" in result.unwatched


def test_preloaded_allocator_is_reported():
    library = get_native_output("gcc", "-print-file-name=libjemalloc.so.2").strip()
    result = run_whofreed("env", f"LD_PRELOAD={library}", build_program("bugs/read_after_free.c"))
    result.get_only_error("use-after-free")
    assert "libjemalloc.so.2 is a private allocator" in result.unwatched


@pytest.mark.parametrize("path", ["missing/report.json", ".", "/proc/report.json"])
def test_unwritable_report_is_rejected_before_the_run(tmp_path, path):
    process = run_cli("run", "--json", path, "--", "touch", "ran", cwd=tmp_path)
    assert (process.returncode, list(tmp_path.iterdir())) == (125, [])
    assert f"cannot write the report to {path}" in process.stderr


def test_report_replaces_a_file_and_leaves_no_temporary_file(tmp_path):
    (tmp_path / "old é.json").write_text("whofreed: " + "x" * 9999)
    run_cli(
        "run", "--json", "old é.json", "--", "true", cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    (report_path,) = tmp_path.iterdir()
    assert json.loads(report_path.read_text())["findings"] == []


def test_report_to_standard_output():
    assert json.loads(run_cli("run", "--json", "/dev/stdout", "--", "true").stdout)["version"] == 1


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["run"], "after --"),
        (["run", "true"], "after --"),
        (["run", "--timeout", "soon", "--", "true"], "--timeout"),
        (["run", "--timeout", "nan", "--", "true"], "--timeout"),
        (["run", "--error-exitcode", "300", "--", "true"], "--error-exitcode"),
        (["run", "--fast", "--", "true"], "--fast"),
        (["run", "--exact", "--guards", "off", "--", "true"], "guard pages"),
    ],
)
def test_usage_error(arguments, expected_text):
    process = run_cli(*arguments)
    assert (process.returncode, expected_text in process.stderr) == (125, True), process.stderr
