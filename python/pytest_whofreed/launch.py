"""Starts pytest again, under whofreed."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import pytest

from . import SHARED_DIRECTORY_VARIABLE


def find_whofreed() -> str:
    """Returns the program that was installed with this plugin, or else the one on PATH."""
    path = shutil.which(
        "whofreed", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    )
    if path is None:
        raise pytest.UsageError("--whofreed requires the whofreed program, which is not on PATH")
    return path


def start_pytest(
    config: Any,
    directory: Path,
    extra_environment: Optional[Dict[str, str]] = None,
    pass_fds: Tuple[int, ...] = (),
) -> "subprocess.Popen[bytes]":
    options = [
        "--json",
        str(directory / "report.json").replace("%", "%%"),
        "--log",
        os.devnull,
        "--error-exitcode",
        "0",
    ]
    if config.option.whofreed_exact:
        options.append("--exact")
    if config.option.whofreed_gpu:
        options.append("--gpu")
    if config.option.whofreed_leaks:
        options.append("--leaks")
    # `python -m pytest` puts the working directory on sys.path, and the `pytest` script does not.
    entry_point_arguments = (
        ["-m", "pytest"]
        if sys.argv[0].endswith("__main__.py")
        else ["-c", "import sys; del sys.path[0]; import pytest; sys.exit(pytest.main())"]
    )
    interpreter_flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    command = [sys.executable, *interpreter_flags, *entry_point_arguments, *config.invocation_params.args]
    environment = {**os.environ, SHARED_DIRECTORY_VARIABLE: str(directory), **(extra_environment or {})}
    return subprocess.Popen(
        [find_whofreed(), "run", *options, "--", *command],
        env=environment,
        pass_fds=pass_fds,
        cwd=str(config.invocation_params.dir),
    )


def wait_for_exit(process: "subprocess.Popen[bytes]") -> int:
    """Returns the status of `process` as a shell does. Ignores Ctrl-C, which the child reports too."""
    while True:
        try:
            status = process.wait()
            return 128 - status if status < 0 else status
        except KeyboardInterrupt:
            continue


def save_report(config: Any, report_paths: List[Path]) -> None:
    if config.option.whofreed_json and report_paths:
        output_path = str(Path(config.invocation_params.dir, config.option.whofreed_json))
        command = [find_whofreed(), "report", "--format", "json", "-o", output_path, *map(str, report_paths)]
        if subprocess.call(command) != 0:
            raise pytest.UsageError("--whofreed-json: the report was not saved to " + output_path)


def run_session(config: Any) -> int:
    from .findings import FindingReader

    with tempfile.TemporaryDirectory(prefix="pytest-whofreed-") as directory_name:
        directory = Path(directory_name)
        status = wait_for_exit(start_pytest(config, directory))
        finding_reader = FindingReader(directory)
        save_report(config, [finding_reader.path] if finding_reader.path.exists() else [])
        outcome = finding_reader.take_unattributed()
        print(outcome.text, end="")
        return status or int(outcome.is_failure)
