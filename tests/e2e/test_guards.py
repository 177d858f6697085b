"""Guard pages on old kernels, and when their memory or mappings are exhausted."""

from harness import MODES, build_program, run_whofreed


def test_without_ptrace_or_guard_advice():
    result = run_whofreed(
        build_program("bugs/read_after_free.c"),
        options=["--exact"],
        prefix=[build_program("deny_syscalls.c")],
    )
    result.get_only_error("use-after-free")
    assert result.stdout == "42\n"


def test_guard_memory_is_exhausted():
    result = run_whofreed(build_program("fragmented_heap.c"), options=["--exact", "--guard-memory", "8"])
    result.get_only_error("use-after-free")
    assert "out of memory for guard pages" in result.unwatched


def test_max_map_count_is_exhausted():
    with open("/proc/sys/vm/max_map_count") as limit_file:
        exhausts_mappings = int(limit_file.read()) // 2 < 120_000
    result = run_whofreed(build_program("fragmented_heap.c"), options=MODES["exact-mprotect"])
    assert "read" in result.get_only_error("use-after-free")["summary"]
    assert ("vm.max_map_count" in result.unwatched) == exhausts_mappings
