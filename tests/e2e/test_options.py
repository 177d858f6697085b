"""The settings that the subcommands share, and the errors for invalid values."""

import re
import subprocess

import pytest
from harness import WHOFREED, build_program, generate_core_dump, run_inspect, run_whofreed
from test_inspect import inspect_until_error, start_process


def assert_printed_suppression_suppresses(target, kind, directory):
    result = run_inspect(target, options=["--print-suppressions"])
    result.get_only_error(kind)
    (suppression,) = re.findall(r"\[\[suppress]]\n.*\n.*\n", result.stderr)
    (directory / "whofreed.toml").write_text(suppression + '[[suppress]]\nkind = "hang"\n')
    result = run_inspect(target, cwd=directory)
    result.assert_clean()
    assert [finding["kind"] for finding in result.report["suppressed"]] == [kind]
    assert result.report["unused_suppressions"] == ["whofreed.toml:4"]
    assert "1 finding was suppressed." in result.stderr


def test_inspect_applies_suppressions_to_live_process(tmp_path):
    with start_process(build_program("deadlocks/locks.cpp"), "mutex") as process:
        inspect_until_error(process)
        assert_printed_suppression_suppresses(process.pid, "deadlock", tmp_path)


def test_inspect_applies_suppressions_to_core_file(tmp_path):
    core_path = generate_core_dump(tmp_path, build_program("bugs/null_pointer.c"))
    assert_printed_suppression_suppresses(core_path, "crash", tmp_path)


@pytest.mark.parametrize(
    ("subcommand", "options", "mode"),
    [("run", [], "run"), ("run", ["--exact"], "exact"), ("hunt", [], "hunt")],
)
def test_report_of_failed_launch_has_requested_mode(subcommand, options, mode):
    result = run_whofreed("no-such-command", subcommand=subcommand, options=options)
    assert (result.exit_status, result.report["mode"]) == (127, mode)


@pytest.mark.parametrize(
    ("file_contents", "options", "message"),
    [
        ("[hunt]\njobs = 1.5", [], "whofreed.toml:2: `jobs` must be an integer, got 1.5"),
        (
            "error-exitcode = 256",
            [],
            "whofreed.toml:1: `error-exitcode` must be in the range [0, 255], got 256",
        ),
        ("timeout = 0", [], "whofreed.toml:1: `timeout` must be in the range (0, 1e+09], got 0"),
        ("", ["--timeout", "1s"], "--timeout: must be a number, got '1s'"),
        ("", ["--seed", "-1"], "--seed: must be in the range [0, 4294967295], got '-1'"),
        ("", ["--guards", "all"], "--guards: must be one of auto, mprotect, off, got 'all'"),
        ("", ["--json", ""], "cannot write the report"),
        ("", ["--config", "."], "cannot read .: Is a directory"),
        ("", ["--config", "/dev/zero"], "cannot read /dev/zero: it is larger than 4 MB"),
    ],
)
def test_invalid_value_is_named_in_error(file_contents, options, message, tmp_path):
    (tmp_path / "whofreed.toml").write_text(file_contents)
    command = [WHOFREED, "run", *options, "--", "true"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 125
    assert message in process.stderr
