"""Which files whofreed replaces, writes and quotes, and its limits on input."""

import json
import os
import resource
import subprocess

import pytest
from harness import SYSTEM_PYTHON, WHOFREED, build_program, run_inspect, run_whofreed

CRASHING_SCRIPT = "import ctypes\nctypes.string_at(0)  # SECRET\n"
BLOCKING_SCRIPT = "import sys\nprint(flush=True); sys.stdin.read()  # SECRET\n"


@pytest.fixture
def run_cli(tmp_path):
    def run_command(*arguments, **kwargs):
        return subprocess.run([WHOFREED, *arguments], cwd=tmp_path, capture_output=True, text=True, **kwargs)

    return run_command


@pytest.mark.parametrize("contents", ["print(1)\n", '{"version": 1, "findings": []}', "<!DOCTYPE html>\n"])
@pytest.mark.parametrize("option", ["--json", "--log", "-o"])
def test_foreign_file_is_not_replaced(option, contents, run_cli, tmp_path):
    run_cli("run", "--json", "saved.json", "--", "true")
    (tmp_path / "data").write_text(contents)
    arguments = (
        ["report", "saved.json", "-o", "data"] if option == "-o" else ["run", option, "data", "--", "true"]
    )
    process = run_cli(*arguments)
    assert (process.returncode, (tmp_path / "data").read_text()) == (125, contents)
    assert "is not a whofreed report" in process.stderr


def test_file_that_the_command_wrote_is_not_replaced(run_cli, tmp_path):
    assert run_cli("run", "--json", "data", "--", "sh", "-c", "echo result > data").returncode == 125
    assert (tmp_path / "data").read_text() == "result\n"


@pytest.mark.parametrize("format_name", ["text", "html", "sarif", "junit", "json"])
def test_every_format_is_replaceable(format_name, run_cli, tmp_path):
    run_cli("run", "--json", "clean.json", "--", "true")
    run_cli("run", "--json", "bugs.json", "--", build_program("two_bugs.c"))
    run_cli("inspect", "--json", "threads.json", str(os.getpid()))
    (tmp_path / "output").touch()
    for name in "clean.json", "bugs.json", "threads.json", "clean.json":
        assert run_cli("report", name, "--format", format_name, "-o", "output").returncode == 0


def test_reformatted_report_is_replaceable_and_shared_log_is_appended(run_cli, tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps(run_whofreed("true").report, sort_keys=True))
    (tmp_path / "server.log").write_text("started\n")
    assert run_cli("run", "--json", "saved.json", "--log", "server.log", "--", "true").returncode == 0
    assert (tmp_path / "server.log").read_text().startswith("started\nwhofreed: ")


def test_previous_report_is_replaced_before_the_command_starts(run_cli):
    run_cli("run", "--json", "saved.json", "--", build_program("two_bugs.c"))
    report = json.loads(run_cli("run", "--json", "saved.json", "--", "cat", "saved.json").stdout)
    assert (report["outcome"]["running"], report["findings"]) == (True, [])


@pytest.mark.parametrize("key", ["json", "log"])
@pytest.mark.parametrize("path", ["../outside", "parent/outside", "dangling", "%r/outside"])
def test_discovered_configuration_stays_in_its_directory(key, path, tmp_path):
    bundle = tmp_path / "bundle"
    bundle.mkdir()
    for name, target in {"parent": "..", "7": "..", "dangling": "../outside"}.items():
        (bundle / name).symlink_to(target)
    (bundle / "whofreed.toml").write_text(f'{key} = "{path}"')
    options = {"cwd": bundle, "env": os.environ | {"OMPI_COMM_WORLD_RANK": "7"}, "capture_output": True}
    assert subprocess.run([WHOFREED, "run", "--", "true"], **options).returncode == 125
    assert not (tmp_path / "outside").exists()
    assert (
        subprocess.run([WHOFREED, "run", "--config", "whofreed.toml", "--", "true"], **options).returncode
        == 0
    )


def test_discovered_configuration_cannot_enable_debuginfod(run_cli, tmp_path):
    (tmp_path / "whofreed.toml").write_text("debuginfod = true")
    environment = os.environ | {"DEBUGINFOD_URLS": ""}
    process = run_cli("run", "--", "true", env=environment)
    assert (process.returncode, "cannot enable debuginfod" in process.stderr) == (0, True)
    assert (
        "DEBUGINFOD_URLS" in run_cli("run", "--config", "whofreed.toml", "--", "true", env=environment).stderr
    )


def test_pyproject_may_use_toml_1_1(run_cli, tmp_path):
    dots = "." * 99
    other_table = (
        f'[tool.other]\na = {{\n b = "\\e\\x41\\"{dots}", # {dots}\n}}\nc = 07:30\nd = """\n{dots}""""\n'
    )
    (tmp_path / "pyproject.toml").write_text(other_table + '[tool.whofreed]\njson = "saved.json"\n')
    assert run_cli("run", "--", "true").returncode == 0
    assert (tmp_path / "saved.json").exists()


@pytest.mark.parametrize("part", ["a", '"="'])
def test_deep_dotted_key_is_rejected(part, run_cli, tmp_path):
    (tmp_path / "whofreed.toml").write_text("\n" + ".".join([part] * 200_000) + " = 1")
    process = run_cli("run", "--", "true")
    assert (process.returncode, "whofreed.toml:2: a dotted key" in process.stderr) == (125, True)


@pytest.mark.parametrize("unit", ["values", "members"])
def test_oversized_report_is_rejected(unit, run_cli, tmp_path):
    value = [0] * 3_000_000 if unit == "values" else dict.fromkeys(range(100_000))
    (tmp_path / "saved.json").write_text(json.dumps(value))
    process = run_cli("report", "saved.json")
    assert (process.returncode, unit in process.stderr) == (125, True)


def test_report_that_exceeds_the_memory_limit_is_rejected(run_cli):
    process = run_cli(
        "report", "/dev/zero", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28))
    )
    assert (process.returncode, "available memory" in process.stderr) == (125, True)


def test_sarif_has_only_active_results_with_physical_locations(run_cli, tmp_path):
    (tmp_path / "whofreed.toml").write_text('[[suppress]]\nkind = "use-after-free"')
    run_cli("run", "--json", "saved.json", "--", build_program("two_bugs.c", "-s"))
    assert json.loads((tmp_path / "saved.json").read_text())["suppressed"]
    (result,) = json.loads(run_cli("report", "saved.json", "--format", "sarif").stdout)["runs"][0]["results"]
    assert result["ruleId"] == "double-free"
    for location in result["locations"] + result.get("relatedLocations", []):
        assert location["physicalLocation"]["artifactLocation"]["uri"]


@pytest.mark.parametrize(("umask", "is_quoted"), [(0o022, False), (0o077, True)])
def test_private_source_is_quoted_only_in_a_private_report(umask, is_quoted, run_cli, tmp_path):
    (tmp_path / "job.py").write_text(CRASHING_SCRIPT)
    (tmp_path / "job.py").chmod(0o600)
    run_cli("run", "--json", "saved.json", "--", SYSTEM_PYTHON, "job.py", umask=umask)
    run_cli("report", "saved.json", "-o", "page.html", umask=0o022)
    for path in tmp_path / "saved.json", tmp_path / "page.html":
        assert ("SECRET" in path.read_text(), path.stat().st_mode & 0o777) == (is_quoted, 0o666 & ~umask)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can inspect another user's process")
@pytest.mark.parametrize("user_id", [0, 65534])
def test_inspect_quotes_only_what_the_target_can_read(user_id, tmp_path):
    tmp_path.chmod(0o700)
    (tmp_path / "job.py").write_text(BLOCKING_SCRIPT)
    code = f"exec(compile({BLOCKING_SCRIPT!r}, {str(tmp_path / 'job.py')!r}, 'exec'))"
    with subprocess.Popen(
        [SYSTEM_PYTHON, "-c", code], user=user_id, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        text = json.dumps(run_inspect(process.pid).report)
    assert ("job.py" in text, "SECRET" in text) == (True, user_id == 0)
