"""A module's own allocator is redirected if that is safe, and is always named in the coverage."""

import os

import pytest
from harness import PROGRAMS, SYSTEM_PYTHON, assert_marked_lines, build_program, run_whofreed

SCRIPT = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).run_library(int(sys.argv[2])))"
NAMED = "appears to have an allocator of its own"
REDIRECTED = "bundles an allocator whose blocks whofreed replaced"
FAMILIES = ["-DMIMALLOC", "-DJEMALLOC"]


def build_library(*flags):
    allocator_source = str(PROGRAMS / "allocators/allocator.c")
    common_flags = ["-shared", "-fPIC", "-fvisibility=hidden"]
    return build_program("allocators/library.c", allocator_source, *common_flags, *flags, suffix=".so")


def run_library(library, has_bug=False, **kwargs):
    return run_whofreed(SYSTEM_PYTHON, "-c", SCRIPT, library, str(int(has_bug)), **kwargs)


def assert_correct_run(library, expected_gap):
    result = run_library(library)
    result.assert_clean()
    assert result.stdout == "7\n"
    gaps = result.report["coverage"]["unwatched"]
    assert [f"{library.name} {expected_gap}" in gap for gap in gaps] == [True] * bool(expected_gap), gaps


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "flags", [(), ("-DEARLY_BLOCK", "-fno-plt", "-Wa,-mrelax-relocations=no")], ids=["direct", "got"]
)
def test_allocator_is_redirected(family, flags):
    library = build_library(family, *flags)
    assert_correct_run(library, REDIRECTED)
    finding = run_library(library, has_bug=True, options=["--exact"]).get_only_error("use-after-free")
    assert_marked_lines(finding, PROGRAMS / "allocators/library.c")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("flag", ["-DINLINED", "-DUNSUPPORTED", "-DPOINTER", "-fvisibility=default", "-s"])
def test_allocator_that_cannot_be_redirected_is_named(family, flag):
    assert_correct_run(build_library(family, flag), NAMED)


def test_crash_inside_a_redirected_allocator_still_occurs():
    result = run_library(build_library(FAMILIES[0]), env=os.environ | {"CRASH_IN_ALLOCATOR": "1"})
    assert "_mi_take" in str(result.get_only_error("crash")["events"])
    assert REDIRECTED in result.unwatched


@pytest.mark.parametrize(("flag", "expected_gap"), [("-DMMAP", NAMED), ("-DSBRK", NAMED), ("-DSCRATCH", "")])
def test_unknown_allocator_is_named(flag, expected_gap):
    library = build_program("allocators/mapper.c", "-shared", "-fPIC", "-s", flag, suffix=".so")
    assert_correct_run(library, expected_gap)


@pytest.mark.parametrize(("configuration", "expected_gap"), [("arena", NAMED), ("system", "")])
def test_rust_global_allocator_is_named(configuration, expected_gap):
    flags = ["--crate-type=cdylib", "-Cstrip=symbols", f"--cfg={configuration}"]
    assert_correct_run(build_program("allocators/global_allocator.rs", *flags, suffix=".so"), expected_gap)


def test_anonymous_mmap_object_is_no_allocator():
    result = run_whofreed(SYSTEM_PYTHON, "-c", "import mmap; mmap.mmap(-1, 1 << 24, mmap.MAP_PRIVATE)")
    assert (result.exit_status, result.unwatched) == (0, "")


def test_plain_run_sets_only_the_agents_variables():
    result = run_whofreed("/usr/bin/env", env={})
    names = {line.partition("=")[0] for line in result.stdout.splitlines()}
    assert {name for name in names if not name.startswith("WHOFREED_")} == {"LD_PRELOAD"}
