"""Without xdist: runs the tests in an instrumented worker, and starts another after each crash."""

import json
import os
import select
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any, Iterator, List, Optional

import pytest

from . import launch
from .findings import FindingReader, TestOutcome
from .instrumented import PIPE_VARIABLE, make_label


def read_lines(pipe: int, worker: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """Yields lines from `pipe` until `worker` exits. A test's forked child may keep `pipe` open longer."""
    partial_line = b""
    while True:
        has_exited = worker.poll() is not None
        if select.select([pipe], [], [], 0 if has_exited else 0.2)[0]:
            chunk = os.read(pipe, 1 << 16)
            if not chunk:
                return
            *complete_lines, partial_line = (partial_line + chunk).split(b"\n")
            yield from complete_lines
        elif has_exited:
            return


class Controller:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.started_nodeids: List[str] = []
        self.current_test: Optional[List[Any]] = None
        self.is_finished = False
        self.unattributed_outcomes: List[TestOutcome] = []

    def pytest_collection(self) -> bool:
        """Only the worker imports the tests, because an import can crash too."""
        return True

    def pytest_runtestloop(self, session: Any) -> bool:
        with tempfile.TemporaryDirectory(prefix="pytest-whofreed-") as directory_name:
            report_paths: List[Path] = []
            status = 0
            while not (self.is_finished or session.shouldfail or session.shouldstop):
                directory = Path(directory_name, str(len(report_paths)))
                status = self.run_worker(session, directory)
                report_paths.append(directory / "report.json")
            launch.save_report(self.config, [path for path in report_paths if path.exists()])
        session.testsfailed += sum(outcome.is_failure for outcome in self.unattributed_outcomes)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if status not in (
            pytest.ExitCode.OK,
            pytest.ExitCode.TESTS_FAILED,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            pytest.exit(f"the instrumented pytest process exited with status {status}", returncode=status)
        session.testsfailed = session.testsfailed or int(status == pytest.ExitCode.TESTS_FAILED)
        return True

    def run_worker(self, session: Any, directory: Path) -> int:
        directory.mkdir()
        (directory / "started").write_text(json.dumps(self.started_nodeids))
        read_descriptor, write_descriptor = os.pipe()
        worker = launch.start_pytest(
            self.config, directory, {PIPE_VARIABLE: str(write_descriptor)}, (write_descriptor,)
        )
        os.close(write_descriptor)
        try:
            for line in read_lines(read_descriptor, worker):
                self.handle_message(session, *json.loads(line))
        finally:
            os.close(read_descriptor)
            status = launch.wait_for_exit(worker)
        finding_reader = FindingReader(directory)
        if self.current_test is not None and not self.is_finished:
            self.report_crash(
                self.current_test, finding_reader.take_for_label(make_label(self.current_test[0])), status
            )
            status = pytest.ExitCode.TESTS_FAILED
        else:
            self.is_finished = True
        self.unattributed_outcomes.append(finding_reader.take_unattributed())
        return status

    def handle_message(self, session: Any, message_type: str, payload: Any) -> None:
        hook = self.config.hook
        if message_type == "total":
            session.testscollected = payload
        elif message_type == "deselected":
            hook.pytest_deselected(items=[session] * payload)
        elif message_type == "start":
            self.current_test = payload
            self.started_nodeids.append(payload[0])
            hook.pytest_runtest_logstart(nodeid=payload[0], location=tuple(payload[1]))
        elif message_type == "finish":
            self.current_test = None
            hook.pytest_runtest_logfinish(nodeid=payload[0], location=tuple(payload[1]))
        elif message_type in ("report", "collected"):
            report = hook.pytest_report_from_serializable(config=self.config, data=payload)
            if isinstance(report.longrepr, list):  # JSON turned a skip's tuple into a list
                report.longrepr = tuple(report.longrepr)
            (hook.pytest_runtest_logreport if message_type == "report" else hook.pytest_collectreport)(
                report=report
            )
        elif message_type == "warning":
            text, file, line, when, nodeid = payload
            message = warnings.WarningMessage(text, Warning, file, line)
            hook.pytest_warning_recorded.call_historic(
                kwargs={"warning_message": message, "when": when, "nodeid": nodeid, "location": None}
            )
        elif message_type == "error":
            self.unattributed_outcomes.append(TestOutcome(payload + "\n", True))
        self.is_finished = self.is_finished or message_type == "end"

    def report_crash(self, test: List[Any], outcome: TestOutcome, status: int) -> None:
        nodeid, location = test[0], tuple(test[1])
        text = outcome.text.lstrip() or f"The process exited with status {status} during this test."
        self.config.hook.pytest_runtest_logreport(
            report=pytest.TestReport(nodeid, location, {}, "failed", text, "call")
        )
        self.config.hook.pytest_runtest_logreport(
            report=pytest.TestReport(nodeid, location, {}, "passed", None, "teardown")
        )
        self.config.hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
        self.current_test = None

    def pytest_unconfigure(self) -> None:
        print("".join(outcome.text for outcome in self.unattributed_outcomes), end="")
