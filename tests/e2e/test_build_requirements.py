"""A build with an old toolchain or a missing library stops with one line that says what to install."""

import os
import subprocess
import sys

import pytest
from harness import ROOT


def get_error_line(command, **variables):
    """Runs `command`, which must fail, and returns its only line about a requirement."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    process = subprocess.run(command, cwd=ROOT, env=environment | variables, capture_output=True, text=True)
    assert process.returncode != 0
    lines = [line for line in process.stderr.splitlines() if "whofreed needs" in line]
    assert len(lines) == 1, process.stderr
    return lines[0]


def assert_rejects(line, program):
    assert f"GCC 16 and CMake 4.4, but {program} is " in line
    assert "conda-forge" in line
    assert "`make toolchain`" in line


@pytest.mark.parametrize("frontend", ["cmake", "make", "pip"])
def test_old_compiler(frontend, tmp_path):
    command = {
        "cmake": ["cmake", "-S", ROOT, "-B", tmp_path],
        "make": ["make"],
        "pip": [sys.executable, "-m", "pip", "install", "--target", tmp_path, ROOT],
    }[frontend]
    assert_rejects(get_error_line(command, CXX="/usr/bin/g++"), "/usr/bin/g++")


def test_old_cmake(tmp_path):
    line = get_error_line(["/usr/bin/cmake", "--preset", "release", "-B", tmp_path])
    assert_rejects(line, "/usr/bin/cmake")


def test_missing_library(tmp_path):
    only_empty_root = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"]
    line = get_error_line(["cmake", "-S", ROOT, "-B", tmp_path, *only_empty_root])
    assert "`make packages`" in line
    assert "apt-get install" in line
    assert "libdw-dev" in line


def test_users_build_does_not_treat_warnings_as_errors(tmp_path):
    subprocess.run(["cmake", "--preset", "release", "-B", tmp_path], cwd=ROOT, check=True)
    compile_commands = (tmp_path / "compile_commands.json").read_text()
    assert "-Wall" in compile_commands
    assert "-Werror" not in compile_commands
