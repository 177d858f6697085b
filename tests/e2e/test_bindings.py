"""The same two bugs, written with each of the popular binding tools."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    build_crate,
    build_program,
    create_temporary_directory,
    get_native_output,
    get_python,
    get_venv_python,
    run_whofreed,
)

PYTHON_VERSION = "3.15"
SOURCES = PROGRAMS / "extensions"
SCRIPTS = {
    "missing-gil": "import binding; print(binding.length([1, 2]))",
    "over-release": "import binding\nclass Item: pass\nitems = [Item()]; binding.first(items); del items",
}


def get_build_python():
    return get_venv_python(get_python(PYTHON_VERSION), "pybind11==3.1.0", "nanobind==3.1.0", "cython==3.3.2")


def get_package_directory(name):
    return Path(
        get_native_output(get_build_python(), "-c", f"import {name}; print({name}.__path__[0])").strip()
    )


def build_with_cargo(fixed):
    return build_crate(SOURCES / "pyo3", get_build_python(), *["--features=fixed"] * fixed) / "libbinding.so"


def build_with_compiler(tool, fixed):
    flags = [
        "-O0",
        "-DNDEBUG",
        "-shared",
        "-fPIC",
        f"-I{get_python(PYTHON_VERSION).parents[1]}/include/python{PYTHON_VERSION}",
        *["-DFIXED"] * fixed,
    ]
    if tool == "cython":
        generated_source = create_temporary_directory() / "binding.c"
        subprocess.run(
            [get_build_python(), "-m", "cython", "-3", SOURCES / "binding.pyx", "-o", generated_source],
            check=True,
        )
        return build_program(generated_source, *flags)
    package_directory = get_package_directory(tool)
    if tool == "nanobind":
        flags += [f"{package_directory}/src/nb_combined.cpp", f"-I{package_directory}/ext/robin_map/include"]
    return build_program(SOURCES / f"with_{tool}.cpp", f"-I{package_directory}/include", *flags)


@functools.cache
def build_module(tool, fixed):
    directory = create_temporary_directory()
    shutil.copy(
        build_with_cargo(fixed) if tool == "pyo3" else build_with_compiler(tool, fixed),
        directory / "binding.so",
    )
    return directory


@pytest.mark.parametrize("kind", SCRIPTS)
@pytest.mark.parametrize("tool", ["pybind11", "nanobind", "cython", "pyo3"])
def test_binding(tool, kind):
    run_whofreed(
        get_python(PYTHON_VERSION), "-c", SCRIPTS[kind], cwd=build_module(tool, False)
    ).get_only_error(kind)
    for options in ([], ["--exact"]):
        run_whofreed(
            get_python(PYTHON_VERSION), "-c", SCRIPTS[kind], cwd=build_module(tool, True), options=options
        ).assert_clean()
