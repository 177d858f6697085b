"""`run --gpu` on a real NVIDIA GPU, with stock wheels. GPU_PYTHON may name an interpreter that has them."""

import os
from pathlib import Path

import pytest
from gpu_programs import CUDA_BUGS, ORDERING_METHODS, check_gpu_bug, run_gpu_mode
from harness import PROGRAMS, build_program, get_native_output, get_python, get_venv_python

DIRECTORY = Path(__file__).parent
REAL_DRIVER = "-l:libcuda.so.1"
PACKAGES = ["torch", "cupy-cuda13x", "jax[cuda13]", "transformers"]


@pytest.fixture(scope="session")
def python():
    return os.environ.get("GPU_PYTHON") or get_venv_python(get_python("3.14"), *PACKAGES)


def list_programs(name):
    return pytest.mark.parametrize(
        "source", sorted((DIRECTORY / name).glob("*.py")), ids=lambda path: path.stem
    )


@pytest.mark.parametrize("source", CUDA_BUGS, ids=lambda source: source.stem)
def test_driver_api_bug(source):
    check_gpu_bug(run_gpu_mode(build_program(source, REAL_DRIVER)), source)
    run_gpu_mode(build_program(source, "-DFIXED", REAL_DRIVER)).assert_clean()


@pytest.mark.parametrize("method", ORDERING_METHODS)
def test_each_way_to_order_streams_is_observed(method):
    program = build_program(PROGRAMS / "gpu/cuda_stream_ordered_free.c", "-DFIXED", REAL_DRIVER)
    run_gpu_mode(program, method).assert_clean()


@list_programs("bugs")
def test_framework_bug(python, source):
    check_gpu_bug(run_gpu_mode(python, source), source)


@list_programs("bugs")
def test_fixed_variant_is_silent(python, source):
    run_gpu_mode(python, source, "fixed").assert_clean()


@list_programs("correct")
def test_correct_job_is_silent_and_unchanged(python, source):
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    result = run_gpu_mode(python, source, env=environment, timeout=600)
    result.assert_clean()
    assert "checked nothing" not in result.unwatched
    assert result.stdout == get_native_output(python, source, env=environment)
