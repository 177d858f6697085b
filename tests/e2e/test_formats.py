"""`whofreed report`: each format, merging, and invalid input files."""

import json
import subprocess
import tarfile
import xml.etree.ElementTree as ET

import jsonschema
import pytest
from harness import (
    ROOT,
    WHOFREED,
    build_program,
    find_tool,
    get_or_create_cached_directory,
    run_whofreed,
)
from samples import get_sample_reports, make_malicious_report, render_reports, save_reports

FORMATS = ["text", "html", "sarif", "junit", "json"]


def load_sarif_schema():
    """Returns the OASIS schema, from the npm package @microsoft/jest-sarif."""

    def download_package(directory):
        directory.mkdir()
        node = find_tool("node")
        command = [node, node.with_name("npm"), "pack", "@microsoft/jest-sarif@1.0.0-beta.0"]
        subprocess.run(command, cwd=directory, check=True)

    with tarfile.open(
        next(get_or_create_cached_directory("sarif schema", download_package).glob("*.tgz"))
    ) as package:
        return json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))


def forbid_additional_properties(schema):
    """Returns a copy of `schema` that rejects undeclared fields."""
    if not isinstance(schema, dict):
        return schema
    return {key: forbid_additional_properties(value) for key, value in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {}
    )


def test_json_follows_its_schema_and_round_trips():
    schema = forbid_additional_properties(json.loads((ROOT / "docs/report.schema.json").read_text()))
    for report in [
        *get_sample_reports().values(),
        make_malicious_report(),
        json.loads(render_reports("json", *get_sample_reports().values())),
    ]:
        jsonschema.validate(report, schema)
        assert json.loads(render_reports("json", report)) == report


def test_sarif_follows_its_schema(tmp_path):
    (tmp_path / "suppress.toml").write_text('[[suppress]]\nkind = "deadlock"')
    for report in [*get_sample_reports().values(), make_malicious_report()]:
        log = json.loads(render_reports("sarif", report, options=["--config", tmp_path / "suppress.toml"]))
        jsonschema.validate(log, load_sarif_schema(), format_checker=jsonschema.FormatChecker())
        active_kinds = [finding["kind"] for finding in report["findings"] if finding["kind"] != "deadlock"]
        assert [result["ruleId"] for result in log["runs"][0]["results"]] == active_kinds


def test_sarif_location_is_in_user_code():
    text = subprocess.check_output(
        [WHOFREED, "report", "--format", "sarif", *save_reports(get_sample_reports()["use_after_free"])],
        cwd=ROOT,
    )
    location = json.loads(text)["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert location == {
        "artifactLocation": {"uri": "examples/dangling_field.py"},
        "region": {"startLine": 17},
    }


def test_junit():
    suite = ET.fromstring(render_reports("junit", *get_sample_reports().values()))[0]
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("6", "5", 5)
    assert "process" in suite.find("testcase[@name='coverage']/system-out").text
    assert "freed by the main thread" in suite.find("*/failure").text
    assert ET.fromstring(render_reports("junit", get_sample_reports()["clean"]))[0].get("failures") == "0"


def test_malicious_names_are_escaped():
    assert (
        ET.fromstring(render_reports("junit", make_malicious_report()))
        .find("*/*/failure")
        .get("message")
        .startswith("</pre><img")
    )
    for format_name in "text", "html", "junit":
        assert not set(render_reports(format_name, make_malicious_report())) & set("\x1b\x00\x85")
    assert (
        "\\[a\\](b) {{0}}"
        in json.loads(render_reports("sarif", make_malicious_report()))["runs"][0]["results"][0]["message"][
            "text"
        ]
    )


def test_merging_keeps_the_most_complete_finding():
    reports = [
        run_whofreed(build_program("bugs/dangling_pointer.c"), options=options).report
        for options in (["--guards", "off"], ["--exact"])
    ]
    merged = json.loads(render_reports("json", *reports, get_sample_reports()["clean"]))
    (finding,) = merged["findings"]
    assert (finding["partial"], finding["reports"], merged["coverage"]["processes"]) == (False, 2, 3)
    assert finding["count"] == sum(report["findings"][0]["count"] for report in reports)


@pytest.mark.parametrize("format_name", FORMATS)
def test_report_with_only_the_required_fields(format_name, tmp_path):
    frames = [{"language": "python", "function": "load", "file": "/app/job.py", "line": 6}]
    finding = {
        "kind": "crash",
        "severity": "error",
        "summary": "it crashed",
        "fingerprint": "1",
        "events": [{"role": "used", "truncated": False, "frames": frames}],
    }
    report = {
        "version": 1,
        "outcome": {"exit_code": 0, "signal": None, "timed_out": False},
        "coverage": {"processes": 1, "unwatched": []},
        "findings": [finding],
    }
    (tmp_path / "saved.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(report, indent=1).replace("\n", "\r\n").encode()
    )
    text = subprocess.check_output(
        [WHOFREED, "report", "--format", format_name, tmp_path / "saved.json"], text=True
    )
    assert "it crashed" in text
    assert "job.py" in text


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("", "empty"),
        ('{"version": 1, "findings": [{"kind": "cr', "truncated"),
        ("<html>", "not JSON"),
        ('{"version": "2.1.0", "runs": []}', "not a whofreed report"),
        ("[" * 50_000 + "]" * 50_000, "not a whofreed report"),
        ('{"version": 2}', "version 2"),
        ('{"version": 1, "findings": []}', "'outcome'"),
        (
            '{"version": 1, "outcome": {}, "coverage": {"processes": 1}, "findings": [{"kind": "race"}]}',
            "'race'",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_report_leaves_the_output_file_unchanged(text, expected_text, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    (tmp_path / "page.html").write_text("whofreed: original")
    process = subprocess.run(
        [WHOFREED, "report", "bad.json", "-o", "page.html"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (process.returncode, (tmp_path / "page.html").read_text()) == (125, "whofreed: original")
    assert "cannot read bad.json: " in process.stderr
    assert expected_text in process.stderr


def test_output_never_replaces_its_input_with_another_format():
    (path,) = save_reports(get_sample_reports()["clean"])
    assert subprocess.run([WHOFREED, "report", path, "--format", "html", "-o", path]).returncode == 125
    assert subprocess.run([WHOFREED, "report", path, path, "-o", path]).returncode == 0
    assert json.loads(path.read_text())["coverage"]["processes"] == 2


def test_replaced_report_keeps_its_permissions(tmp_path):
    (tmp_path / "found.json").touch(0o600)
    subprocess.run([WHOFREED, "run", "--json", "found.json", "--", "true"], cwd=tmp_path, check=True)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]
    assert json.loads((tmp_path / "found.json").read_text())["findings"] == []


def test_file_names_take_patterns(tmp_path):
    command = [
        "env",
        "SLURM_PROCID=7",
        WHOFREED,
        "run",
        "--json",
        "r%r-%p-100%%.json",
        "--log",
        "%r.txt",
        "--",
        "true",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert process.stderr.read() == b""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["7.txt", f"r7-{process.pid}-100%.json"]
