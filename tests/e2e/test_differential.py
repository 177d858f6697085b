"""Generated programs have the same output and status natively and under whofreed, unless there is a finding.

For a longer run, give a range of seeds: WHOFREED_DIFFERENTIAL_SEEDS=100:600.
"""

import os
import subprocess

import pytest
from differential import BUGS, generate_script
from harness import MODES, build_program, run_whofreed

SEEDS = range(*map(int, os.environ.get("WHOFREED_DIFFERENTIAL_SEEDS", "0:4").split(":")))
CORRECT_SCRIPTS_PER_SEED = 3
# Every mode detects these, whatever the block's size is.
ALWAYS_FOUND_KINDS = {
    "double-free": "double-free",
    "invalid-free": "invalid-free",
    "freed-source-in-system-call": "use-after-free",
    "freed-destination-in-system-call": "use-after-free",
}


@pytest.fixture
def make_command(tmp_path):
    def write_script(seed, bug=None):
        script = tmp_path / f"{seed}.txt"
        script.write_text(generate_script(seed, bug))
        return [build_program("differential/interpreter.c", "-O1"), script]

    return write_script


def run_natively(command):
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=command[1].parent)
    return process.stdout, 128 - process.returncode if process.returncode < 0 else process.returncode


@pytest.mark.parametrize("mode", ["run", "exact", "exact-mprotect"])
@pytest.mark.parametrize("seed", SEEDS)
def test_correct_program_is_unchanged(seed, mode, make_command):
    for script_seed in range(seed * CORRECT_SCRIPTS_PER_SEED, (seed + 1) * CORRECT_SCRIPTS_PER_SEED):
        command = make_command(script_seed)
        result = run_whofreed(*command, options=MODES[mode])
        assert result.report["findings"] == [], result.stderr
        assert (result.stdout, result.exit_status) == run_natively(command), command
        assert result.stdout.count("line") == 6


@pytest.mark.parametrize("bug", BUGS)
@pytest.mark.parametrize("seed", SEEDS)
def test_buggy_program_is_unchanged_or_has_a_finding(seed, bug, make_command):
    command = make_command(seed, bug)
    result = run_whofreed(*command)
    if bug in ALWAYS_FOUND_KINDS:
        assert ALWAYS_FOUND_KINDS[bug] in [finding["kind"] for finding in result.errors], result.stderr
    elif not result.report["findings"]:
        assert (result.stdout, result.exit_status) == run_natively(command), command
