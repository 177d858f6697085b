"""Each program in programs/bugs declares its expected finding, and has a fixed variant under -DFIXED."""

import signal

import pytest
from harness import (
    MODES,
    PROGRAMS,
    assert_marked_lines,
    build_program,
    get_native_output,
    read_header_field,
    run_whofreed,
)

CASES = [
    pytest.param(source, mode, id=f"{source.stem}-{mode}")
    for source in sorted((PROGRAMS / "bugs").iterdir())
    for mode in read_header_field(source, "modes")
]


@pytest.mark.parametrize(("source", "mode"), CASES)
def test_bug_is_explained(source, mode):
    result = run_whofreed(build_program(source), options=MODES[mode])
    assert_marked_lines(result.get_only_error(*read_header_field(source, "expect")), source)
    assert len(result.report["findings"]) == 1, result.stderr
    if fatal_signals := read_header_field(source, "signal"):
        assert result.report["outcome"]["signal"] == signal.Signals[fatal_signals[0]]
    else:
        assert result.report["outcome"]["exit_code"] == 0
        assert result.stdout == get_native_output(build_program(source, "-DFIXED"))


@pytest.mark.parametrize(("source", "mode"), CASES)
def test_fixed_variant_is_silent(source, mode):
    fixed_variant = build_program(source, "-DFIXED")
    result = run_whofreed(fixed_variant, options=MODES[mode])
    result.assert_clean()
    assert result.stdout == get_native_output(fixed_variant)
    assert result.stderr.count("\n") == 1
    # An uninstrumented process is silent too.
    assert (result.report["coverage"]["processes"], result.unwatched) == (1, "")


def test_fingerprint_is_stable_across_modes_and_builds():
    programs = [build_program("bugs/dangling_pointer.c"), build_program("bugs/dangling_pointer.c", "-O0")]
    results = [run_whofreed(program, options=mode) for program in programs for mode in MODES.values()]
    assert len({result.get_only_error("use-after-free")["fingerprint"] for result in results}) == 1


def test_fingerprints_do_not_need_the_source(tmp_path):
    source = (PROGRAMS / "two_bugs.c").copy_into(tmp_path)
    program = build_program(source)
    with_source = [finding["fingerprint"] for finding in run_whofreed(program).errors]
    source.unlink()
    assert [finding["fingerprint"] for finding in run_whofreed(program).errors] == with_source
    assert len(set(with_source)) == 2


def test_one_bug_does_not_hide_the_next():
    result = run_whofreed(build_program("two_bugs.c"))
    assert [finding["kind"] for finding in result.errors] == ["use-after-free", "double-free"]
    assert result.stdout == "first 0\nsecond\n"


def test_repeats_are_counted():
    result = run_whofreed(build_program("bugs/double_free.c"))
    assert result.get_only_error("double-free")["count"] == 50
    assert "seen 50 times" in result.stderr


def test_call_into_closed_library():
    result = run_whofreed(build_program("plugin.c"), build_program("plugin.c", "-shared", "-fPIC"), "call")
    assert "unloaded" in result.get_only_error("use-after-free")["summary"]


def test_no_fill_leaves_uninitialized_fields_unchanged():
    run_whofreed(build_program("bugs/uninitialized_field.cpp"), options=["--no-fill"]).assert_clean()
