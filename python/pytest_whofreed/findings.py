"""Reads the report that whofreed updates during the run, and attributes its findings to tests."""

import json
import subprocess
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from .launch import find_whofreed

Json = Dict[str, Any]


class TestOutcome(NamedTuple):
    text: str
    is_failure: bool


class FindingReader:
    def __init__(self, directory: Path) -> None:
        self.path = directory / "report.json"
        self.attribution_log = directory / "attributed"  # several processes append to it
        self.file_version: Optional[Tuple[int, int]] = None
        self.report: Json = {"findings": []}

    def read_findings(self) -> List[Json]:
        file_status = self.path.stat() if self.path.exists() else None
        if file_status is not None and (file_status.st_ino, file_status.st_mtime_ns) != self.file_version:
            self.file_version = (file_status.st_ino, file_status.st_mtime_ns)
            self.report = json.loads(self.path.read_bytes())
        findings: List[Json] = self.report["findings"]
        return findings

    def read_attributions(self) -> Set[Tuple[str, str]]:
        """Returns the fingerprint and label of each occurrence that a test's report has shown."""
        lines = self.attribution_log.read_text().splitlines() if self.attribution_log.exists() else []
        return {(fingerprint, label) for fingerprint, label in map(json.loads, lines)}

    def take_for_label(self, test_label: str) -> TestOutcome:
        """Returns the outcome of the new occurrences under `test_label`, with or without a suffix ` #N`."""
        occurrences = {
            (finding["fingerprint"], label)
            for finding in self.read_findings()
            for label in finding["labels"]
            if label == test_label or label.rpartition(" #")[0] == test_label
        }
        if occurrences:
            occurrences -= self.read_attributions()
            with self.attribution_log.open("a") as log_file:
                log_file.write("".join(json.dumps(occurrence) + "\n" for occurrence in occurrences))
        fingerprints = {fingerprint for fingerprint, _ in occurrences}
        findings = [finding for finding in self.report["findings"] if finding["fingerprint"] in fingerprints]
        return (
            self.render_outcome(findings, {**self.report, "suppressed": [], "unused_suppressions": []})
            if findings
            else TestOutcome("", False)
        )

    def take_unattributed(self) -> TestOutcome:
        """Returns the outcome of the findings outside any test, such as a bug in an import or at exit."""
        attributed = {fingerprint for fingerprint, _ in self.read_attributions()}
        findings = [finding for finding in self.read_findings() if finding["fingerprint"] not in attributed]
        has_footnotes = (
            self.report.get("suppressed")
            or self.report.get("unused_suppressions")
            or self.report.get("coverage", {}).get("unwatched")
        )
        return (
            self.render_outcome(findings, self.report)
            if findings or (has_footnotes and not self.read_findings())
            else TestOutcome("", False)
        )

    def render_outcome(self, findings: List[Json], report: Json) -> TestOutcome:
        command = [find_whofreed(), "report", "--config", "/dev/null", "/dev/stdin"]
        text = subprocess.check_output(command, input=json.dumps({**report, "findings": findings}).encode())
        return TestOutcome(
            text.decode(errors="replace"), any(finding["severity"] == "error" for finding in findings)
        )


def attach_outcome(outcome: TestOutcome, report: Any) -> None:
    """Adds `outcome` to `report`. A test that has already failed keeps its message and gets a section."""
    if outcome.is_failure and not report.failed:
        report.outcome, report.longrepr = "failed", outcome.text.lstrip()
        vars(report).pop("wasxfail", None)
    elif outcome.text:
        report.sections.append(("whofreed", outcome.text))
