"""Real TensorFlow and PyTorch, which are too large for the usual test run."""

from pathlib import Path

import pytest
from harness import (
    MODES,
    get_conda_prefix,
    get_function_names,
    get_native_output,
    get_python,
    get_venv_python,
    run_whofreed,
)

SOURCE_DIRECTORY = Path(__file__).parent


def test_tensorflow_snapshot_reader():
    interpreter = get_python("3.8", "tensorflow ==2.4.0", "numpy 1.19.*")
    finding = run_whofreed(interpreter, SOURCE_DIRECTORY / "snapshot.py").get_only_error("uninitialized-use")
    assert get_function_names(finding, "used")[0].endswith("Reader::~Reader")
    run_whofreed(interpreter, SOURCE_DIRECTORY / "snapshot.py", "fixed").assert_clean()


@pytest.mark.parametrize("mode", ["run", "exact"])
def test_pytorch_training_is_unchanged(mode):
    command = [get_python("3.12", "pytorch-cpu"), SOURCE_DIRECTORY / "train.py"]
    result = run_whofreed(*command, options=MODES[mode], timeout=900)
    result.assert_clean()
    assert result.stdout == get_native_output(*command)


@pytest.mark.parametrize(("version", "kinds"), [("3.8.2", ["traverse-mismatch"]), ("3.8.3", [])])
def test_mxnet_hook_handle(version, kinds):
    base = get_conda_prefix(f"python =={version}") / "bin/python3"
    result = run_whofreed(
        get_venv_python(base, "mxnet==1.6.0", "numpy<1.20"), SOURCE_DIRECTORY / "summary.py"
    )
    assert [finding["kind"] for finding in result.errors] == kinds, result.stderr
    assert [get_function_names(finding, "culprit") for finding in result.errors] == [
        ["odict_traverse"]
    ] * len(kinds)


@pytest.mark.parametrize("mode", ["run", "exact"])
@pytest.mark.parametrize("package", ["scientific", "tensorflow"])
def test_current_packages_are_silent(package, mode):
    requirements = {
        "scientific": ["numpy", "pandas", "scipy", "scikit-learn", "pyarrow", "pillow", "lxml"],
        "tensorflow": ["tensorflow-cpu", "numpy<2.6"],
    }
    command = [
        get_venv_python(get_python("3.12"), *requirements[package]),
        SOURCE_DIRECTORY / f"use_{package}.py",
    ]
    result = run_whofreed(*command, options=MODES[mode], timeout=900)
    result.assert_clean()
    assert result.stdout == get_native_output(*command)
