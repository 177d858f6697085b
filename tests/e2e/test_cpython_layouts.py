"""Compares the CPython layouts with each release's headers, and tests their verification at run time."""

import contextlib
import os
import shutil
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from cpython_members import UNDECLARED, get_expressions
from harness import (
    PROGRAMS,
    ROOT,
    WHOFREED,
    build_program,
    get_frames,
    get_native_output,
    get_python,
    run_inspect,
    run_whofreed,
)
from test_inspect import COLLECTING_SCRIPT, generate_core_with_gdb, start_process

FREE_THREADED = ["3.13t", "3.14t", "3.15t"]
VERSIONS = [*(f"3.{minor}" for minor in range(6, 16)), *FREE_THREADED]
WITH_DEBUG_OFFSETS = ["3.13", "3.14", "3.15", *FREE_THREADED]
COVERAGE_GAP = "is an unknown version or build"
WAIT_FOR_INPUT = "import os; print(os.getpid(), flush=True); input()"
DOUBLE_FREE = """import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
block = ctypes.c_void_p(libc.malloc(5000))
libc.free(block); libc.free(block)
"""


@pytest.fixture(scope="module")
def layouts():
    """{version: {name: value}} for every member and constant of cpython/layout.h."""
    program = build_program("layouts/print_layouts.cpp", "-std=c++26", "-freflection", "-O0", f"-I{ROOT}/src")
    values = defaultdict(dict)
    for version, name, value in map(str.split, get_native_output(program).splitlines()):
        values[version][name] = int(value)
    return values


def evaluate_expressions(interpreter, flags, expressions, values, output_directory):
    """Evaluates `expressions` with the interpreter's headers. In each, `value` is its entry in `values`."""
    include = get_native_output(
        interpreter, "-c", "import sysconfig; print(sysconfig.get_path('include'))"
    ).strip()
    statements = "".join(
        f'value = {values[name]}; printf("%lld\\n", (long long)({expression}));\n'
        for name, expression in expressions.items()
    )
    source = f'#include "header_values.h"\nint main() {{\nlong long value;\n{statements}}}\n'
    program = output_directory / "header_values"
    flags = [*flags, f"-I{PROGRAMS}/layouts", f"-I{include}", f"-I{include}/internal/mimalloc"]
    subprocess.run(["gcc", "-w", *flags, "-xc", "-", "-o", program], input=source, text=True, check=True)
    return dict(zip(expressions, map(int, get_native_output(program).split()), strict=True))


def test_every_layout_is_checked(layouts):
    assert sorted(layouts) == sorted(VERSIONS)


@pytest.mark.parametrize("version", VERSIONS)
def test_layout_matches_headers(version, layouts, tmp_path):
    values = layouts[version]
    expressions = get_expressions(int(version.rstrip("t")[2:]))
    assert values.keys() == expressions.keys() | UNDECLARED.keys(), "update tests/cpython_members.py"
    expressions = {name: expression for name, expression in expressions.items() if expression is not None}
    # Both builds of a release install the same headers, except for this macro in pyconfig.h.
    interpreter, flags = ("3.15", ["-DPy_GIL_DISABLED=1"]) if version == "3.15t" else (version, [])
    expected = evaluate_expressions(get_python(interpreter), flags, expressions, values, tmp_path)
    assert {name: values[name] for name in expressions} == expected


@pytest.mark.parametrize("name", UNDECLARED)
def test_undeclared_value_has_behavioral_test(name):
    file_name, test_name = UNDECLARED[name]
    assert f"def {test_name}(" in (ROOT / "tests/e2e" / file_name).read_text()


def copy_interpreter(version, output_directory, changed_entry_offset=None):
    """Returns the path of a copy of the executable, and the environment that it needs.

    With `changed_entry_offset`, the copy has another value at that offset in _Py_DebugOffsets.
    """
    original = get_python(version).resolve()
    copy = Path(shutil.copy(original, output_directory))
    if changed_entry_offset is not None:
        hex_version = int(get_native_output(original, "-c", "import sys; print(sys.hexversion)"))
        contents = bytearray(copy.read_bytes())
        contents[contents.index(struct.pack("8sQ", b"xdebugpy", hex_version)) + changed_entry_offset] ^= 1
        copy.write_bytes(contents)
    prefix = original.parent.parent
    return copy, os.environ | {"PYTHONHOME": str(prefix), "LD_LIBRARY_PATH": str(prefix / "lib")}


@contextlib.contextmanager
def start_waiting_interpreter(*command, environment):
    """Yields the started process and the interpreter's process id."""
    with start_process(*command, "-c", WAIT_FOR_INPUT, env=environment) as process:
        yield process, int(process.stdout.readline())
        process.communicate(b"\n", timeout=30)


def assert_python_frames(result, stack, is_supported):
    languages = {frame["language"] for frame in stack}
    assert languages == ({"native", "python"} if is_supported else {"native"})
    assert (COVERAGE_GAP in result.unwatched) != is_supported


def assert_snapshot(result, is_supported):
    assert_python_frames(result, result.report["threads"][0]["frames"], is_supported)


@pytest.mark.parametrize("is_supported", [True, False], ids=["unchanged", "changed"])
@pytest.mark.parametrize("version", WITH_DEBUG_OFFSETS)
def test_layout_is_verified_in_run_inspect_and_core(version, is_supported, layouts, tmp_path):
    entry_offset = None if is_supported else layouts[version]["debug_entries.frame.back"]
    interpreter, environment = copy_interpreter(version, tmp_path, entry_offset)
    result = run_whofreed(interpreter, "-c", DOUBLE_FREE, env=environment)
    assert_python_frames(result, get_frames(result.get_only_error("double-free"), "allocated"), is_supported)
    with start_waiting_interpreter(interpreter, environment=environment) as (process, process_id):
        assert_snapshot(run_inspect(process_id), is_supported)
        assert_snapshot(run_inspect(generate_core_with_gdb(process, tmp_path)), is_supported)


@pytest.mark.parametrize(
    "entry",
    [
        "kDebugCookieOffset",
        "kDebugFreeThreadedOffset",
        "debug_entries.thread.status",
        "debug_entries.code.bytecode_copies",
        "debug_entries.object.header_size",
        "debug_entries.unicode.compact_data",
        "debug_entries.type_name",
        "debug_entries.type_flags",
    ],
)
def test_each_group_of_entries_is_verified(entry, layouts, tmp_path):
    interpreter, environment = copy_interpreter("3.15", tmp_path, layouts["3.15"][entry])
    with start_waiting_interpreter(interpreter, environment=environment) as (_, process_id):
        assert_snapshot(run_inspect(process_id), is_supported=False)


@pytest.mark.parametrize("is_supported", [True, False], ids=["unchanged", "changed"])
def test_layout_is_verified_after_executable_is_deleted(is_supported, layouts, tmp_path):
    entry_offset = None if is_supported else layouts["3.14t"]["debug_entries.frame.back"]
    interpreter, environment = copy_interpreter("3.14t", tmp_path, entry_offset)
    with start_waiting_interpreter(interpreter, environment=environment) as (_, process_id):
        interpreter.unlink()
        assert_snapshot(run_inspect(process_id), is_supported)


def test_inspect_reports_layout_that_agent_rejected(layouts, tmp_path):
    interpreter, environment = copy_interpreter("3.15", tmp_path, layouts["3.15"]["debug_entries.frame.back"])
    command = [WHOFREED, "run", "--", interpreter]
    with start_waiting_interpreter(*command, environment=environment) as (_, process_id):
        assert_snapshot(run_inspect(process_id), is_supported=False)


@pytest.mark.parametrize("version", FREE_THREADED)
def test_free_threaded_frames_and_collector(version, tmp_path):
    with start_process(get_python(version), "-c", COLLECTING_SCRIPT) as process:
        process.stdout.readline()
        results = [run_inspect(process.pid), run_inspect(generate_core_with_gdb(process, tmp_path))]
    for result in results:
        result.assert_clean()
        stack = result.report["threads"][1]["frames"]
        assert [frame["line"] for frame in stack if frame["language"] == "python"][:2] in ([4, 8], [5, 8])
        assert "it is free-threaded" in result.stderr
        assert "A garbage collection is in progress." in result.stderr
    with start_waiting_interpreter(get_python(version), environment=None) as (_, process_id):
        assert "The garbage collector is idle." in run_inspect(process_id).stderr
