"""Pins released behavior: fingerprints, and reports, settings and contracts of format version 1.

The fingerprints, programs, JSON and TOML files in tests/golden never change; only add to them. After a
deliberate change to the text report, regenerate the expected text and review its diff:

    pytest tests/e2e/test_golden.py -k text_report --update-golden
"""

import json
import re
import shutil
import subprocess

import pytest
from golden_cases import CASES, GOLDEN, get_command, run_case
from harness import ROOT, WHOFREED, run_whofreed

SAVED_REPORTS = sorted((GOLDEN / "reports").glob("*.json"))
CONFIGURED_EXIT_CODE = 70


def render_report(path, format_name, config="/dev/null"):
    command = [WHOFREED, "report", "--config", config, "--format", format_name, path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def assert_preserved(saved, actual, path="report"):
    """Asserts that `actual` has every value in `saved`. Later releases may add fields to `actual`."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert key in actual, path
            assert_preserved(value, actual[key], f"{path}.{key}")
    elif isinstance(saved, list):
        assert len(actual) == len(saved), path
        for index, value in enumerate(saved):
            assert_preserved(value, actual[index], f"{path}[{index}]")
    else:
        assert actual == saved, path


def test_every_kind_has_a_fingerprint_and_a_saved_report():
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    kinds = set(schema["$defs"]["finding"]["properties"]["kind"]["enum"])
    assert {case["kind"] for case in CASES.values()} == kinds
    saved_findings = [
        finding for path in SAVED_REPORTS for finding in json.loads(path.read_text())["findings"]
    ]
    assert {finding["kind"] for finding in saved_findings} == kinds


@pytest.mark.parametrize("name", CASES)
def test_fingerprint_is_unchanged(name):
    result = run_case(name)
    assert result.get_only_error(CASES[name]["kind"])["fingerprint"] == CASES[name]["fingerprint"], (
        result.stderr
    )


@pytest.mark.parametrize("path", SAVED_REPORTS, ids=lambda path: path.stem)
def test_saved_report_loads_without_loss(path):
    assert_preserved(json.loads(path.read_text()), json.loads(render_report(path, "json")))


@pytest.mark.parametrize("path", SAVED_REPORTS, ids=lambda path: path.stem)
def test_text_report_matches_expected_file(path, pytestconfig):
    text = render_report(path, "text")
    if pytestconfig.getoption("--update-golden"):
        path.with_suffix(".txt").write_text(text)
    assert text == path.with_suffix(".txt").read_text()


@pytest.fixture(params=["whofreed.toml", "pyproject.toml"])
def config_path(request, tmp_path):
    """A copy of golden/settings, with the settings in either of the two supported files."""
    shutil.copytree(GOLDEN / "settings", tmp_path, dirs_exist_ok=True)
    if request.param == "pyproject.toml":
        settings = (tmp_path / "whofreed.toml").read_text()
        (tmp_path / "whofreed.toml").unlink()
        nested_settings = re.sub(r"^\[+", r"\g<0>tool.whofreed.", settings, flags=re.MULTILINE)
        (tmp_path / "pyproject.toml").write_text("[tool.whofreed]\n" + nested_settings)
    return tmp_path / request.param


def test_suppressions_match_saved_fingerprints(config_path):
    path = GOLDEN / "reports/all_kinds.json"
    report = json.loads(render_report(path, "json", config_path))
    expected = [finding["fingerprint"] for finding in json.loads(path.read_text())["findings"]]
    assert (report["findings"], [finding["fingerprint"] for finding in report["suppressed"]]) == (
        [],
        expected,
    )


@pytest.mark.parametrize("name", ["use-after-free", "double-free", "invalid-free-through-wrapper"])
def test_suppressions_match_live_findings(name, config_path):
    report = run_whofreed(*get_command(CASES[name]), cwd=config_path.parent).report
    assert report["findings"] == []
    assert [finding["fingerprint"] for finding in report["suppressed"]] == [CASES[name]["fingerprint"]]


@pytest.mark.parametrize("handle_type", ["Database", "Cursor", "Session"])
def test_settings_and_contracts_take_effect(handle_type, config_path):
    command = get_command({"program": "library_client.c", "argument": handle_type})
    process = subprocess.run([WHOFREED, "run", "--", *command], cwd=config_path.parent)
    report = json.loads(config_path.with_name("report.json").read_text())
    assert (process.returncode, report["mode"]) == (CONFIGURED_EXIT_CODE, "exact")
    assert report["outcome"]["halted"]
    assert [finding["object_type"] for finding in report["findings"]] == [handle_type]
    assert handle_type in config_path.with_name("report.log").read_text()
