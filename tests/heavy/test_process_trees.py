"""Real launchers, and a real PyO3 deadlock."""

from pathlib import Path

import pytest
from harness import assert_marked_lines, build_crate, get_conda_prefix, get_python, run_whofreed

SOURCE_DIRECTORY = Path(__file__).parent


def get_launcher_command(name):
    if name == "mpirun":
        mpirun = get_conda_prefix("openmpi") / "bin/mpirun"
        return [
            mpirun,
            "--allow-run-as-root",
            "--oversubscribe",
            "-n",
            "2",
            get_python("3.12"),
            SOURCE_DIRECTORY / "ranks.py",
        ]
    interpreter = get_python("3.12", "pytorch-cpu")
    if name == "loader":
        return [interpreter, SOURCE_DIRECTORY / "ranks.py", "loader"]
    return [
        interpreter.with_name("torchrun"),
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        SOURCE_DIRECTORY / "ranks.py",
    ]


@pytest.mark.parametrize("name", ["loader", "torchrun", "mpirun"])
def test_workers_give_one_finding(name):
    assert run_whofreed(*get_launcher_command(name), timeout=600).get_only_error("double-free")["count"] == 2
    run_whofreed(*get_launcher_command(name), "fixed", timeout=600).assert_clean()


def test_pyo3_gil_deadlock():
    python_home = get_python("3.12").parents[1]
    host = build_crate(SOURCE_DIRECTORY / "pyo3_deadlock", get_python("3.12")) / "host"
    environment = {"PYTHONHOME": str(python_home), "LD_LIBRARY_PATH": f"{python_home}/lib"}
    result = run_whofreed(host, options=["--halt"], env=environment)
    assert "waits for the GIL, which the main thread holds" in result.get_only_error("deadlock")["summary"]
    assert_marked_lines(result.get_only_error("deadlock"), SOURCE_DIRECTORY / "pyo3_deadlock/src/main.rs")
    run_whofreed(host, "fixed", env=environment).assert_clean()
