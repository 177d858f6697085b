"""Settings files, suppressions and debuginfod."""

import functools
import http.server
import os
import re
import shutil
import subprocess
import threading

import pytest
from harness import WHOFREED, build_program, get_function_names, get_native_output, run_whofreed


def run_in_directory(directory, *options):
    return run_whofreed(build_program("two_bugs.c"), options=options, cwd=directory)


def test_printed_suppressions_suppress(tmp_path):
    suppressions = re.findall(
        r"\[\[suppress]]\n.*\n.*\n", run_in_directory(tmp_path, "--print-suppressions").stderr
    )
    (tmp_path / "whofreed.toml").write_text(suppressions[0])
    result = run_in_directory(tmp_path, "--halt")
    result.get_only_error("double-free")
    assert "use-after-free" not in result.stderr
    (tmp_path / "whofreed.toml").write_text("".join(suppressions) + '[[suppress]]\nmodule = "libnone*"\n')
    result = run_in_directory(tmp_path)
    assert (result.exit_status, result.errors) == (result.report["outcome"]["exit_code"], [])
    assert result.stderr.endswith("2 findings were suppressed. Unused suppressions: whofreed.toml:7.\n")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("rule", "expected_error_count"),
    [
        ('kind = "double-free"', 1),
        ('function = "ma?n"', 0),
        ('file = "two_bugs.c"', 0),
        ('function = "main"\nmodule = "libc*"', 2),
    ],
)
def test_pyproject_with_bom_and_crlf(rule, expected_error_count, tmp_path):
    text = f"[project]\nname = 'é'\n[[tool.whofreed.suppress]]\n{rule}\n"
    (tmp_path / "pyproject.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "deep/er").mkdir(parents=True)
    assert len(run_in_directory(tmp_path / "deep/er").errors) == expected_error_count


@pytest.mark.parametrize("subcommand", ["run", "hunt"])
def test_fill_can_be_disabled(subcommand, tmp_path):
    (tmp_path / "whofreed.toml").write_text("fill = false\n[hunt]\nbudget = 1")
    result = run_whofreed(build_program("bugs/uninitialized_field.cpp"), subcommand=subcommand, cwd=tmp_path)
    assert result.report["coverage"]["processes"] == 1
    assert "uninitialized-use" not in result.stderr


def test_suppressed_finding_does_not_hide_a_crash(tmp_path):
    (tmp_path / "whofreed.toml").write_text('[[suppress]]\nkind = "double-free"')
    script = (
        "import ctypes as c; l = c.CDLL(None); l.strdup.restype = c.c_void_p; p = c.c_void_p(l.strdup(b''))\n"
    )
    run_whofreed(
        "/usr/bin/python3", "-c", script + "l.free(p); l.free(p); c.string_at(8)", cwd=tmp_path
    ).get_only_error("crash")


def test_command_line_overrides_the_file(tmp_path):
    (tmp_path / "whofreed.toml").write_text('exact = true\nerror-exitcode = 9\nlog = "found.txt"')
    result = run_in_directory(tmp_path)
    assert (result.exit_status, result.report["mode"], result.stderr) == (9, "exact", "")
    assert "double-free" in (tmp_path / "found.txt").read_text()
    assert run_in_directory(tmp_path, "--error-exitcode", "8").exit_status == 8
    assert run_in_directory(tmp_path, "--config", "/dev/null").exit_status == 66


def test_invalid_pyproject_without_whofreed_table_is_ignored(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.other\n")
    run_whofreed("true", cwd=tmp_path).assert_clean()


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("\nexcat = true", "2: unknown key `excat`"),
        ('exact = "yes"', "1: `exact` must be true or false"),
        ("timeout = -1", "1: `timeout` must be in the range"),
        ("timeout = nan", "1: `timeout` must be in the range"),
        ('[[suppress]]\nreason = "why"', "1: this suppression would match everything"),
        ('[[suppress]]\nkind = "use_after_free"', "2: 'use_after_free' is not a kind"),
        ("[hunt]\njob = 2", "2: unknown key `job`"),
        ("exact: true", "1: "),
    ],
)
def test_invalid_setting(text, expected_text, tmp_path):
    (tmp_path / "whofreed.toml").write_text(text)
    process = subprocess.run([WHOFREED, "run", "--", "true"], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 125
    assert process.stderr.startswith(f"whofreed: whofreed.toml:{expected_text}")


def test_debuginfod_is_queried_only_when_the_user_opts_in(tmp_path):
    unstripped_program = build_program("bugs/double_free.c", "-Wl,--build-id")
    build_id = re.search(r"Build ID: (\w+)", get_native_output("readelf", "-n", unstripped_program))[1]
    (tmp_path / "buildid" / build_id).mkdir(parents=True)
    shutil.copy(unstripped_program, tmp_path / "buildid" / build_id / "debuginfo")
    subprocess.run(["strip", unstripped_program, "-o", tmp_path / "stripped"], check=True)
    requested_paths = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requested_paths.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server_url = f"http://127.0.0.1:{server.server_port}"
        environment = os.environ | {
            "DEBUGINFOD_URLS": server_url,
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }
        result = run_whofreed("sh", "-c", "echo $DEBUGINFOD_URLS; ./stripped", env=environment, cwd=tmp_path)
        assert (requested_paths, result.stdout.split()[0]) == ([], server_url)
        assert "--debuginfod" in result.stderr
        result = run_whofreed(tmp_path / "stripped", options=["--debuginfod"], env=environment)
        server.shutdown()
    assert "main" in get_function_names(result.get_only_error("double-free"), "freed")
