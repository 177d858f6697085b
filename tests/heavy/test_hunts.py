"""Hunts on real PyO3 and real OpenCL."""

from pathlib import Path

import pytest
from harness import (
    assert_marked_lines,
    build_crate,
    build_program,
    get_function_names,
    get_python,
    run_whofreed,
)

SOURCE_DIRECTORY = Path(__file__).parent


def run_hunt(*command, budget="60", **kwargs):
    return run_whofreed(*command, subcommand="hunt", options=["--budget", budget], **kwargs)


def test_pyo3_clone_without_the_gil():
    python_home = get_python("3.12").parents[1]
    host = build_crate(SOURCE_DIRECTORY / "pyo3_clone", get_python("3.12")) / "host"
    environment = {"PYTHONHOME": str(python_home), "LD_LIBRARY_PATH": f"{python_home}/lib"}
    finding = run_hunt(host, env=environment).get_only_error("over-release")
    assert_marked_lines(finding, SOURCE_DIRECTORY / "pyo3_clone/src/main.rs")
    assert "make" in get_function_names(finding, "allocated")
    assert any("update_counts" in (name or "") for name in get_function_names(finding, "used"))
    run_hunt(host, "fixed", budget="5", env=environment).assert_clean()


def test_opencl_buffer_freed_while_queued():
    finding = run_hunt(build_program(SOURCE_DIRECTORY / "opencl.c", "-lOpenCL"), "buffer").get_only_error(
        "use-after-free"
    )
    assert_marked_lines(finding, SOURCE_DIRECTORY / "opencl.c")


def test_opencl_callback_data_in_a_returned_frame():
    finding = run_hunt(build_program(SOURCE_DIRECTORY / "opencl.c", "-lOpenCL"), "callback").get_only_error(
        "use-after-return"
    )
    assert get_function_names(finding, "freed")[0] == "register_callback"
    assert "on_complete" in get_function_names(finding, "used")


@pytest.mark.parametrize("scenario", ["buffer", "callback"])
def test_opencl_fixed_variant_is_silent(scenario):
    run_hunt(
        build_program(SOURCE_DIRECTORY / "opencl.c", "-lOpenCL"), scenario, "fixed", budget="5"
    ).assert_clean()
