"""Node.js and Go with cgo: programs run unchanged, and native bugs are explained with native frames."""

import functools
import os
import subprocess

import pytest
from harness import (
    PROGRAMS,
    assert_marked_lines,
    build_program,
    create_temporary_directory,
    find_tool,
    get_function_names,
    get_native_output,
    run_whofreed,
)

SOURCES = PROGRAMS / "runtimes"


def build_node_program(*flags):
    node = find_tool("node")
    include_directory = node.resolve().parents[1] / "include/node"
    addon = build_program(
        SOURCES / "node_addon.c", "-shared", "-fPIC", f"-I{include_directory}", *flags, suffix=".node"
    )
    return [node, SOURCES / "node_program.js", addon]


@functools.cache
def build_go_program(*flags):
    program = create_temporary_directory() / "cgo_program"
    environment = os.environ | {"CGO_ENABLED": "1", "CC": "gcc", "CGO_CPPFLAGS": " ".join(flags)}
    command = [find_tool("go"), "build", "-buildvcs=false", "-o", program]
    subprocess.run(command, cwd=SOURCES / "go", env=environment, check=True)
    return [program]


# runtime: (build function, source of the native bug, expected output)
RUNTIMES = {
    "node": (build_node_program, SOURCES / "node_addon.c", "RangeError\nRuntimeError\n4194304\n42\n42\n"),
    "go": (build_go_program, SOURCES / "go/native.c", "200\n42\n"),
}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_fixed_variant_runs_unchanged(runtime):
    build, _, expected_output = RUNTIMES[runtime]
    command = build("-DFIXED")
    result = run_whofreed(*command)
    result.assert_clean()
    assert result.stdout == get_native_output(*command) == expected_output
    assert (result.report["coverage"]["processes"], result.unwatched) == (1, "")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_native_bug_is_explained(runtime):
    build, source, expected_output = RUNTIMES[runtime]
    result = run_whofreed(*build())
    finding = result.get_only_error("use-after-free")
    assert_marked_lines(finding, source)
    assert get_function_names(finding, "freed")[:2] == ["free", "read_value"]
    assert result.stdout == expected_output


def test_fault_in_c_is_reported_although_go_exits():
    result = run_whofreed(*build_go_program(), env=os.environ | {"READ_NULL": "1"})
    assert "read through a null pointer (SIGSEGV)" in result.get_only_error("crash")["summary"]
    assert (result.stdout, result.report["outcome"]["exit_code"]) == ("200\n", 2)
