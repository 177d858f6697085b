"""The heap changes no result without a finding, and continues after one only with the true contents."""

import os
import signal
import subprocess

import pytest
from harness import AGENT_LIBRARY, MODES, build_program, run_whofreed


@pytest.mark.parametrize("scenario", ["new-blocks", "after-other-frees", "growing-block", "heap-information"])
@pytest.mark.parametrize("mode", ["no-guards", "run"])
def test_result_is_native(scenario, mode):
    result = run_whofreed(build_program("native_contents.c"), scenario, options=MODES[mode])
    result.assert_clean()
    assert result.stdout == ("30\n" if scenario == "heap-information" else "0\n")


@pytest.mark.parametrize("scenario", ["compared-pointer", "compared-pointer-after-thread"])
def test_compared_dangling_pointer_is_not_tagged(scenario):
    result = run_whofreed(build_program("native_contents.c"), scenario, options=MODES["no-guards"])
    assert result.stdout == "5000\n"


def test_exact_run_fills_every_block():
    result = run_whofreed(build_program("native_contents.c"), "new-blocks", options=["--exact"])
    assert int(result.stdout) > 0


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("small", "use-after-free"),
        ("large", "use-after-free"),
        ("system-call", "use-after-free"),
        ("realloc", "double-free"),
        ("interior-realloc", "invalid-free"),
    ],
)
def test_lost_contents_terminate_the_process(scenario, kind):
    result = run_whofreed(build_program("lost_contents.c"), scenario, options=["--exact"])
    finding = result.get_only_error(kind)
    assert "terminated" in " ".join(finding["remarks"])
    assert (result.stdout, result.report["outcome"]["signal"]) == ("", signal.SIGABRT)


@pytest.mark.parametrize("attribute", ["dontfork", "wipeonfork", "protection", "lock", "file"])
@pytest.mark.parametrize(
    ("size", "mode"), [(8192, "no-guards"), (8192, "exact"), (1 << 18, "no-guards"), (1 << 18, "run")]
)
def test_reused_pages_have_no_attributes(attribute, size, mode):
    result = run_whofreed(build_program("page_attributes.c"), attribute, str(size), options=MODES[mode])
    result.assert_clean()
    assert result.stdout == "status 0, file d, locked 0\n"


@pytest.mark.parametrize("cache_mode", ["intercept", "mallopt"])
@pytest.mark.parametrize(("size", "mode"), [(20_000, "run"), (20_000, "exact"), (2_000_000, "run")])
def test_registration_cache_has_no_stale_entry(cache_mode, size, mode):
    program = build_program("registration_cache.c", "-rdynamic")
    result = run_whofreed(program, cache_mode, str(size), options=MODES[mode])
    result.assert_clean()
    assert result.stdout == "0 stale\n"


@pytest.mark.parametrize(
    "command", [["bugs/double_free.c"], ["bugs/interior_free.c"], ["overflows.c", "live-neighbors", "24"]]
)
def test_heap_error_without_supervisor_aborts(command):
    environment = os.environ | {"LD_PRELOAD": str(AGENT_LIBRARY)}
    result = subprocess.run(
        [build_program(command[0]), *command[1:]], env=environment, capture_output=True, text=True
    )
    assert result.returncode == -signal.SIGABRT
    assert "no supervisor" in result.stderr


def test_clean_result_counts_guarded_blocks():
    program = build_program("native_contents.c")
    plain, exact = (
        run_whofreed(program, "heap-information", options=MODES[mode]) for mode in ("run", "exact")
    )
    coverage = plain.report["coverage"]
    assert 0 < coverage["guarded_allocations"] < 1000 < 20_000 <= coverage["allocations"] < 20_100
    assert (
        f"{coverage['guarded_allocations']} of {coverage['allocations']} blocks had guard pages"
        in plain.stderr
    )
    assert "--exact" in plain.stderr
    assert exact.report["coverage"]["guarded_allocations"] == exact.report["coverage"]["allocations"]
