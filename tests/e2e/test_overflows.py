"""Reads and writes outside a live block. The programs in programs/correct are the silent counterparts."""

import signal

import pytest
from harness import MODES, PROGRAMS, assert_marked_lines, build_program, get_python, run_whofreed

SIZES = [1, 20, 32, 1000, 4096, 100_000]


def run_scenario(scenario, size, options, subcommand="run"):
    program = build_program("overflows.c")
    return run_whofreed(program, scenario, str(size), options=options, subcommand=subcommand)


def get_roles(finding):
    return [event["role"] for event in finding["events"]]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("scenario", ["free", "realloc", "exit"])
def test_canary_detects_one_byte(scenario, size):
    result = run_scenario(scenario, size, MODES["no-guards"])
    finding = result.get_only_error("heap-overflow")
    assert "a write went 1 byte past the end" in finding["summary"]
    assert "allocate_buffer" in finding["summary"]
    assert (finding["block_size"], finding["count"], result.stdout) == (size, 1, "done\n")


@pytest.mark.parametrize("size", SIZES)
def test_canary_detects_underflow(size):
    finding = run_scenario("underflow", size, MODES["no-guards"]).get_only_error("heap-overflow")
    assert "1 byte before the start" in finding["summary"]


def test_canary_detects_arithmetic_in_place():
    run_scenario("arithmetic", 64, MODES["no-guards"]).get_only_error("heap-overflow")


def test_canary_is_checked_at_crash():
    result = run_scenario("crash", 20, MODES["no-guards"])
    assert [finding["kind"] for finding in result.errors] == ["heap-overflow", "crash"]


@pytest.mark.parametrize("size", [24, 64, 3900])
def test_overflow_into_freed_neighbor_is_no_use_after_free(size):
    result = run_scenario("freed-neighbor", size, MODES["no-guards"])
    assert [finding["kind"] for finding in result.report["findings"]] == ["heap-overflow"]
    assert result.stdout == "done\n"


@pytest.mark.parametrize("mode", ["exact", "exact-mprotect"])
def test_overflow_through_guard_page_into_freed_neighbor(mode):
    result = run_scenario("freed-neighbor", 64, MODES[mode])
    assert [finding["kind"] for finding in result.report["findings"]] == ["heap-overflow"]


def test_damaged_live_neighbor_terminates_the_process():
    result = run_scenario("live-neighbors", 24, MODES["no-guards"])
    finding = result.get_only_error("heap-overflow")
    assert get_roles(finding) == ["allocated", "allocated"]
    assert "overwrote at least 1 live block" in " ".join(finding["remarks"])
    assert "terminated" in " ".join(finding["remarks"])
    assert (result.report["outcome"]["signal"], result.stdout) == (signal.SIGABRT, "")


def test_overflow_that_a_checksum_reveals_terminates_the_process():
    result = run_scenario("through-freed-neighbor", 40, MODES["no-guards"])
    result.get_only_error("heap-overflow")
    assert (result.report["outcome"]["signal"], result.stdout) == (signal.SIGABRT, "")


@pytest.mark.parametrize("size", [20_000, 100_000])
def test_locked_block_keeps_its_canaries(size):
    run_scenario("locked", size, MODES["no-guards"]).get_only_error("heap-overflow")


@pytest.mark.parametrize("mode", ["exact", "exact-mprotect"])
@pytest.mark.parametrize("size", [32, 4096, 100_000, 40_000_000])
def test_guard_page_gives_the_instruction(size, mode):
    result = run_scenario("free", size, MODES[mode])
    finding = result.get_only_error("heap-overflow")
    assert_marked_lines(finding, PROGRAMS / "overflows.c")
    assert (finding["events"][0]["detail"], result.stdout) == (f"wrote 1 byte at offset {size}", "done\n")


@pytest.mark.parametrize("scenario", ["read", "copy"])
def test_guard_page_detects_read(scenario):
    assert (
        "read past the end"
        in run_scenario(scenario, 64, ["--exact"]).get_only_error("heap-overflow")["summary"]
    )


def test_vector_read_is_silent():
    run_scenario("vector-read", 64, ["--exact"]).assert_clean()


def test_system_call_transfers_all_bytes_and_is_reported():
    result = run_scenario("system-call", 64, ["--exact"])
    result.get_only_error("heap-overflow")
    assert result.stdout == "4\ndone\n"


def test_fingerprint_is_the_same_with_and_without_the_instruction():
    results = [run_scenario("free", 32, MODES[mode]) for mode in ("no-guards", "exact")]
    assert len({result.get_only_error("heap-overflow")["fingerprint"] for result in results}) == 1


@pytest.mark.parametrize(("scenario", "size"), [("free", 21), ("free", 100_001), ("underflow", 32)])
def test_hunt_finds_the_instruction(scenario, size):
    finding = run_scenario(scenario, size, [], subcommand="hunt").get_only_error("heap-overflow")
    assert_marked_lines(finding, PROGRAMS / "overflows.c")


def test_hunt_finds_read_before_the_start():
    finding = run_scenario("under-read", 32, [], subcommand="hunt").get_only_error("heap-overflow")
    assert "read before the start" in finding["summary"]


def test_overflow_of_a_mapping_is_a_crash():
    run_scenario("mapping", 8192, []).get_only_error("crash")


def test_empty_python_block_has_one_byte():
    script = (
        "import ctypes; api = ctypes.pythonapi; api.PyMem_Malloc.restype = ctypes.c_void_p;"
        "ctypes.memset(api.PyMem_Malloc(ctypes.c_size_t(0)), 1, 1)"
    )
    run_whofreed(get_python("system"), "-c", script).assert_clean()
