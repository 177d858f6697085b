"""Correct programs behave as they do natively."""

import pytest
from harness import MODES, PROGRAMS, build_program, get_native_output, run_whofreed


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", sorted((PROGRAMS / "correct").iterdir()), ids=lambda path: path.stem)
def test_correct_program_is_unchanged(source, mode):
    result = run_whofreed(build_program(source), options=MODES[mode])
    result.assert_clean()
    assert result.stdout == get_native_output(build_program(source))


def test_limited_address_space():
    result = run_whofreed("sh", "-c", f"ulimit -v 200000; exec {build_program('bugs/read_after_free.c')}")
    result.get_only_error("use-after-free")
