"""The plugin's hooks in a process that runs under whofreed."""

import ctypes
import json
import os
from pathlib import Path
from typing import Any, Generator, List, Optional

import pytest

from . import SHARED_DIRECTORY_VARIABLE
from .findings import FindingReader, TestOutcome, attach_outcome

# Set for a controller's worker: the pipe for its reports.
PIPE_VARIABLE = "PYTEST_WHOFREED_PIPE"


def set_label(text: str) -> None:
    os.environ["WHOFREED_LABEL"] = text  # for the programs that a test starts
    getattr(ctypes.CDLL(None), "whofreed_label", lambda _: None)(text.encode(errors="replace"))


def check_leaks() -> None:
    """Reports the leaks since the previous call, under the current label. Does nothing without --leaks."""
    getattr(ctypes.CDLL(None), "whofreed_check_leaks", lambda: None)()


def make_label(nodeid: str) -> str:
    """Truncates `nodeid` to 990 bytes: whofreed keeps 1,000 of a label, and ` #N` may follow."""
    return nodeid.encode(errors="replace")[:990].decode(errors="ignore")


class FindingAttributor:
    """Sets a label while each test runs, and fails the test on the findings with that label."""

    def __init__(self, directory: Path) -> None:
        self.finding_reader = FindingReader(directory)
        self.label = ""
        self.failure_count = 0
        self.last_failure: Optional[TestOutcome] = None
        self.earlier_attempt_failure: Optional[TestOutcome] = None

    def pytest_collection_finish(self) -> None:
        check_leaks()  # so that the first test is not blamed for the collection

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self.label, self.failure_count = make_label(item.nodeid), 0
        self.last_failure = None
        set_label(self.label)
        yield
        set_label("")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # A scan is slow, and a teardown without fixtures runs no code of the test.
        if report.when == "call" or (report.when == "teardown" and getattr(item, "fixturenames", None)):
            check_leaks()
        set_label(self.label)  # returns once the GPU work that was queued has been checked
        outcome = self.finding_reader.take_for_label(make_label(item.nodeid))
        if report.when == "setup":  # a plugin that reruns a test discards the reports of its earlier attempts
            self.earlier_attempt_failure = self.last_failure
        if outcome.is_failure:
            self.last_failure, self.earlier_attempt_failure = outcome, None
            # whofreed publishes a repeated finding only under a new label, and a later subtest may repeat it.
            self.failure_count += 1
            self.label = f"{make_label(item.nodeid)} #{self.failure_count + 1}"
            set_label(self.label)
        elif self.earlier_attempt_failure is not None and (report.when != "setup" or not report.passed):
            outcome = TestOutcome(self.earlier_attempt_failure.text + outcome.text, True)
            self.earlier_attempt_failure = None
        attach_outcome(outcome, report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any) -> None:
        report.longrepr = (
            f"{report.longrepr}\n{self.finding_reader.take_for_label(make_label(crashitem)).text}"
        )


class Worker:
    """Runs the tests that earlier workers did not start, and sends their reports to the controller."""

    def __init__(self, config: Any, directory: Path, pipe: int) -> None:
        os.set_inheritable(pipe, False)
        self.config, self.pipe, self.pid = config, pipe, os.getpid()
        self.started_nodeids = set(json.loads((directory / "started").read_text()))

    def send_message(self, message_type: str, payload: Any) -> None:
        if os.getpid() == self.pid:
            with open(self.pipe, "w", closefd=False) as pipe:
                pipe.write(json.dumps([message_type, payload], default=str) + "\n")

    def send_report(self, message_type: str, report: Any) -> None:
        self.send_message(
            message_type, self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        )

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and not self.started_nodeids:
            self.send_report("collected", report)

    def pytest_deselected(self, items: List[Any]) -> None:
        if not self.started_nodeids:
            self.send_message("deselected", len(items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        self.send_message("total", len(session.items))
        session.items[:] = [item for item in session.items if item.nodeid not in self.started_nodeids]

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self.send_message("start", [nodeid, location])

    @pytest.hookimpl(trylast=True)  # the terminal reporter's hook fails a test that has failed subtests
    def pytest_runtest_logreport(self, report: Any) -> None:
        self.send_report("report", report)

    def pytest_runtest_logfinish(self, nodeid: str, location: Any) -> None:
        self.send_message("finish", [nodeid, location])

    def pytest_warning_recorded(self, warning_message: Any, when: str, nodeid: str) -> None:
        if when != "config":
            text = f"{warning_message.category.__name__}: {warning_message.message}"
            self.send_message(
                "warning", [text, warning_message.filename, warning_message.lineno, when, nodeid]
            )

    def pytest_internalerror(self, excrepr: Any) -> None:
        self.send_message("error", str(excrepr))

    def pytest_sessionfinish(self) -> None:
        self.send_message("end", None)


def configure(config: Any, directory_name: str) -> None:
    directory = Path(directory_name)
    config.pluginmanager.register(FindingAttributor(directory))
    if PIPE_VARIABLE not in os.environ:
        return
    # A pytest that a test starts must not act as a worker of this session.
    del os.environ[SHARED_DIRECTORY_VARIABLE]
    config.pluginmanager.register(Worker(config, directory, int(os.environ.pop(PIPE_VARIABLE))))
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is not None:
        reporter._tw._file = open(os.devnull, "w")  # noqa: SIM115 (the controller prints the output)
        config.add_cleanup(reporter._tw._file.close)
