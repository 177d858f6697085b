"""Stack capture and symbols."""

import shutil
import subprocess

import pytest
from harness import ROOT, build_program, get_frames, get_function_names, run_whofreed


def detect_double_free(program, *arguments):
    return run_whofreed(program, *arguments).get_only_error("double-free")


@pytest.mark.parametrize("variant", ["plain", "framed"])
def test_capture_agrees_with_backtrace(variant):
    result = run_whofreed(ROOT / f"build/test/bin/stack-check-{variant}")
    result.assert_clean()
    assert result.stdout == "20000 stacks match\n"


def test_inlined_and_demangled_frames():
    finding = detect_double_free(build_program("symbols.cpp"))
    assert get_function_names(finding, "freed")[:4] == [
        "free",
        "shop::Basket<int>::free_items",
        "shop::check_out",
        "main",
    ]
    assert get_frames(finding, "freed")[1]["inlined"]


def test_separate_debug_file(tmp_path):
    program = shutil.copy(build_program("symbols.cpp"), tmp_path)
    subprocess.run(["objcopy", "--only-keep-debug", program, tmp_path / "symbols.debug"], check=True)
    subprocess.run(
        ["objcopy", "--strip-all", "--add-gnu-debuglink=symbols.debug", program], cwd=tmp_path, check=True
    )
    assert "shop::Basket<int>::free_items" in get_function_names(detect_double_free(program), "freed")


def test_stripped_frame_does_not_take_an_adjacent_symbol():
    finding = detect_double_free(build_program("symbols.cpp", "-s", "-rdynamic", "-fno-toplevel-reorder"))
    stripped, caller = get_frames(finding, "freed")[1:3]
    assert (stripped["function"], stripped["module"], caller["function"]) == (None, "symbols", "main")
    assert stripped["offset"] > 0


def test_frames_of_an_unloaded_library():
    finding = detect_double_free(build_program("plugin.c"), build_program("plugin.c", "-shared", "-fPIC"))
    assert get_function_names(finding, "allocated")[:3] == ["malloc", "make_widget", "main"]
