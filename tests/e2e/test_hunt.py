"""`whofreed hunt`: stress strategies, confirmation and reporting."""

import functools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    FINDINGS_EXIT_CODE,
    PROGRAMS,
    SYSTEM_PYTHON,
    WHOFREED,
    assert_marked_lines,
    build_program,
    get_extension_environment,
    get_frames,
    get_function_names,
    read_header_field,
    run_whofreed,
)

RACES = sorted((PROGRAMS / "races").iterdir())
MAX_REPLAY_COUNT = 50
MAX_HUNT_COUNT = 12

# A cycle owns a buffer, and only a collection between the two marked lines frees it.
CYCLE_SCRIPT = """
import ctypes, gc, sys
class Node: pass
gc.collect()
if sys.argv[1:]: gc.disable()
node = Node(); node.self = node; node.data = bytes(range(99)); address = id(node.data)
del node
filler = [Node() for _ in range(100)]
ctypes.string_at(address + 40, 4)
"""


def run_hunt(*command, budget="100", options=(), **kwargs):
    return run_whofreed(*command, subcommand="hunt", options=["--budget", budget, *options], **kwargs)


@functools.cache
def hunt_buggy_variant(source):
    return run_hunt(build_program(source), options=["--jobs", "2"])


def get_replay_options(hunt_result):
    """Returns the options of the replay command, in a form that applies to any build of the program."""
    options = hunt_result.stderr.splitlines()[-1].partition(" -- ")[0].partition("whofreed run")[2]
    # --watch names an allocation site by its address in one build, while --exact covers every site.
    return list(dict.fromkeys(re.sub(r"--watch \S+", "--exact", options).split()))


def find_reproducing_options(source):
    """A hunt can succeed by chance, with options that seldom reproduce, so further hunts use other seeds."""
    program = build_program(source)
    for attempt in range(MAX_HUNT_COUNT):
        seed_options = ["--jobs", "2", "--seed", str(attempt * 10_000)]
        hunt_result = run_hunt(program, options=seed_options) if attempt else hunt_buggy_variant(source)
        options = get_replay_options(hunt_result)
        if any(run_whofreed(program, options=options).errors for _ in range(MAX_REPLAY_COUNT)):
            return options
    pytest.fail(f"none of {MAX_HUNT_COUNT} hunts gave a replay command that reproduces {source.name}")


@pytest.mark.parametrize("source", RACES, ids=lambda path: path.stem)
def test_rare_bug_is_found(source):
    result = hunt_buggy_variant(source)
    assert_marked_lines(result.get_only_error(*read_header_field(source, "expect")), source)
    assert "With no stress options it reproduced in" in result.stderr


@pytest.mark.parametrize("source", RACES, ids=lambda path: path.stem)
def test_fixed_variant_is_silent(source):
    """A short hunt can miss the buggy variant too, so the test also replays the run that found the bug."""
    fixed_variant = build_program(source, "-DFIXED")
    options = find_reproducing_options(source)
    for _ in range(MAX_REPLAY_COUNT):
        run_whofreed(fixed_variant, options=options).assert_clean()
    result = run_hunt(fixed_variant, budget="1.5")
    result.assert_clean()
    assert "Runs with delay injection" in result.stderr


def test_collections_are_forced_unless_disabled():
    run_whofreed(SYSTEM_PYTHON, "-c", CYCLE_SCRIPT, options=["--exact"]).assert_clean()
    assert (
        "during a garbage collection"
        in run_hunt(SYSTEM_PYTHON, "-c", CYCLE_SCRIPT).get_only_error("use-after-free")["summary"]
    )
    run_whofreed(
        SYSTEM_PYTHON, "-c", CYCLE_SCRIPT, "disabled", options=["--exact", "--collections"]
    ).assert_clean()
    run_hunt(SYSTEM_PYTHON, "-c", CYCLE_SCRIPT, "disabled", budget="2").assert_clean()


def test_replay_command_quotes_its_arguments():
    result = run_hunt(
        "sh", "-c", f'test "$0" = "it\'s\n$ odd" && exec {build_program("races/late_read.c")}', "it's\n$ odd"
    )
    environment = os.environ | {"PATH": f"{Path(WHOFREED).parent}:{os.environ['PATH']}"}
    assert (
        subprocess.run(["bash", "-c", result.stderr.splitlines()[-1]], env=environment).returncode
        == FINDINGS_EXIT_CODE
    )


def test_failing_command_is_no_finding_and_gets_no_input():
    result = run_hunt("sh", "-c", "cat; echo output; exit 3", budget="1")
    result.assert_clean()
    assert result.stdout == ""
    assert "failed in" in result.stderr


def test_budget_interrupts_a_run():
    run_hunt("sleep", "600", budget="1").assert_clean()


def test_timeout_without_stress_is_a_hang():
    run_hunt("sleep", "600", options=["--timeout", "0.2"]).get_only_error("hang")


def test_missing_command():
    assert run_hunt("no-such-command").exit_status == 127


def test_interrupt_keeps_earlier_findings(tmp_path):
    os.mkfifo(tmp_path / "second_run")
    program = build_program("bugs/double_free.c")
    script = f"test -e seen && echo >second_run && exec sleep 600; touch seen; exec {program}"
    with subprocess.Popen(
        [WHOFREED, "hunt", "--json", "out.json", "--", "sh", "-c", script], cwd=tmp_path
    ) as process:
        (tmp_path / "second_run").read_text()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == FINDINGS_EXIT_CODE
    assert json.loads((tmp_path / "out.json").read_text())["findings"][0]["kind"] == "double-free"


@pytest.mark.parametrize(
    ("call", "culprit"),
    [
        ("c_api.decref_argument(item)", "decref_argument"),
        ("box = c_api.wrap_borrowed(item); del box", "wrap_borrowed"),
    ],
)
def test_unbalanced_release_is_the_culprit(call, culprit):
    script = (
        f"import c_api\nclass Item: pass\nitem = Item(); other = [item]\n{call}\ndel item\nprint(other[0])"
    )
    result = run_hunt(SYSTEM_PYTHON, "-c", script, env=get_extension_environment(SYSTEM_PYTHON))
    finding = result.get_only_error("over-release")
    assert culprit in get_function_names(finding, "culprit")
    assert [event["detail"] for event in finding["events"] if event["role"] == "refcount"][-1] == "-1 to 0"
    run_hunt(
        SYSTEM_PYTHON, "-c", script, budget="2", env=get_extension_environment(SYSTEM_PYTHON, "-DFIXED")
    ).assert_clean()


UNDERFLOW_SCRIPT = """import c_api
class Item: pass
references = [None] * 50000
del references
item = Item()
for _ in range(100000):
    item.field = {0}
    item.field = 1
    c_api.return_borrowed({0})
"""


@pytest.mark.parametrize("static_object", ["None", "c_api.Correct"])
def test_static_refcount_underflow_has_a_culprit(static_object):
    command = [SYSTEM_PYTHON, "-c", UNDERFLOW_SCRIPT.format(static_object)]
    hunt_finding = run_hunt(*command, env=get_extension_environment(SYSTEM_PYTHON)).get_only_error(
        "over-release"
    )
    without_watchpoints = ["--halt", "--watch", hunt_finding["watch"], "--guards", "mprotect"]
    single_step_result = run_whofreed(
        *command, options=without_watchpoints, env=get_extension_environment(SYSTEM_PYTHON)
    )
    for finding in hunt_finding, single_step_result.get_only_error("over-release"):
        assert [f["line"] for f in get_frames(finding, "culprit") if f["language"] == "python"] == [9]
        assert get_frames(finding, "refcount")
    run_hunt(*command, budget="1.5", env=get_extension_environment(SYSTEM_PYTHON, "-DFIXED")).assert_clean()


def test_hunt_without_a_completed_run_names_the_stuck_line(tmp_path):
    (tmp_path / "job.py").write_text("import time\ntime.sleep(600)\n")
    result = run_hunt(SYSTEM_PYTHON, tmp_path / "job.py", budget="3")
    result.assert_clean()
    assert re.search(r"No run completed.*job\.py:2", result.unwatched)
    assert "No run completed" not in run_hunt("true", budget="2").unwatched
