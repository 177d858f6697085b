"""fork, seccomp, namespaces, system calls, signals and exec behave as they do natively."""

import ctypes
import signal
import subprocess

import pytest
from harness import (
    FINDINGS_EXIT_CODE,
    SYSTEM_PYTHON,
    build_program,
    get_frames,
    get_native_output,
    run_whofreed,
)

LIBSECCOMP_SCRIPT = """import ctypes, os
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(0x80000000))
for name in b"write brk mmap munmap mremap mprotect madvise exit_group".split():
    library.seccomp_rule_add(context, 0x7FFF0000, library.seccomp_syscall_resolve_name(name), 0)
os.write(1, b"%d %d" % (library.seccomp_load(context), sum(len(bytes(n << 12)) for n in range(300))))
os._exit(0)
"""


def build_scenarios(name):
    return build_program(f"process/{name}.c", "-O1", "-Wl,-z,now")


def assert_native_behavior(*command, options=()):
    result = run_whofreed(*command, options=[*options, "--timeout", "60"])
    result.assert_clean()
    assert result.stdout == get_native_output(*command) != ""
    return result


@pytest.mark.parametrize(
    "scenario",
    ["with_fork", "with_forkpty", "without_handlers", "with_clone", "with_system_call", "in_signal_handler"],
)
def test_fork_does_not_deadlock(scenario):
    assert assert_native_behavior(build_scenarios("forks"), scenario).report["coverage"]["processes"] == 31


@pytest.mark.parametrize(
    "scenario",
    [
        "with_prctl",
        "with_system_call",
        "with_libc_handle",
        "with_errors",
        "in_strict_mode",
        "in_later_thread",
        "in_synchronized_thread",
        "in_child",
        "after_exec",
        "after_vfork_child",
        "after_killed_children",
        "in_landlock_domain",
        "in_network_namespace",
        "in_namespace_without_descriptors",
    ],
)
def test_sandboxed_process_is_supervised(scenario):
    program = build_scenarios("sandboxes")
    assert_native_behavior(program, scenario)
    finding = run_whofreed(program, scenario, "buggy").get_only_error("double-free")
    assert any(frame.get("file", "").endswith("sandboxes.c") for frame in get_frames(finding, "used"))


def test_filter_from_libseccomp():
    assert_native_behavior(SYSTEM_PYTHON, "-c", LIBSECCOMP_SCRIPT)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [("exec_without_sockets", "seccomp filter"), ("exec_without_descriptors", "namespace")],
)
def test_unreachable_program_is_named(scenario, cause):
    program = build_scenarios("sandboxes")
    unwatched = assert_native_behavior(program, scenario).unwatched
    assert "/proc/self/exe was started" in unwatched
    assert cause in unwatched
    assert run_whofreed(program, scenario, "buggy").report["outcome"]["signal"] == signal.SIGABRT


@pytest.mark.parametrize("options", [[], ["--exact"]], ids=["run", "exact"])
def test_freed_buffers_in_system_calls(options):
    program = build_scenarios("system_calls")
    expected_output = assert_native_behavior(program, "buffers", options=options).stdout
    result = run_whofreed(program, "buffers", "buggy", options=options)
    assert result.stdout == expected_output
    assert {finding["kind"] for finding in result.errors} == {"use-after-free"}
    assert sum(finding["count"] for finding in result.errors) == len(expected_output.splitlines())


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("stream_buffer", "use-after-free"),
        ("tagged_pointer", "use-after-free"),
        ("uninitialized_pointer", "uninitialized-use"),
    ],
)
def test_indirect_buffer_in_system_call(scenario, kind):
    program = build_scenarios("system_calls")
    assert_native_behavior(program, scenario, options=["--exact"])
    run_whofreed(program, scenario, "buggy", options=["--exact"]).get_only_error(kind)


def test_interceptors_keep_arguments_and_other_definitions():
    library = build_program("process/definitions.c", "-DLIBRARY", "-shared", "-fPIC", suffix=".so")
    assert_native_behavior(build_program("process/definitions.c", "-Wl,--no-as-needed", str(library)))


def test_pointer_that_the_kernel_ignores_is_no_finding():
    assert_native_behavior(build_scenarios("system_calls"), "unused_pointers", options=["--exact"])


@pytest.mark.parametrize(
    "scenario", ["pending_signals", "waiting_thread", "temporary_masks", "inherited_masks", "restored_masks"]
)
def test_blocked_fault_signals(scenario):
    assert_native_behavior(build_scenarios("signals"), scenario)


def test_blocked_fault_ignores_the_handler():
    command = [build_scenarios("signals"), "blocked_fault"]
    assert subprocess.run(command).returncode == -signal.SIGSEGV
    assert run_whofreed(*command).report["outcome"]["signal"] == signal.SIGSEGV


@pytest.mark.parametrize(
    "scenario", ["handler_routes", "handler_with_full_mask", "handler_during_suspension"]
)
def test_handlers_do_not_hide_a_fault(scenario):
    program = build_scenarios("signals")
    expected_output = assert_native_behavior(program, scenario, options=["--exact"]).stdout
    result = run_whofreed(program, scenario, "buggy", options=["--exact"])
    result.get_only_error("use-after-free")
    assert result.stdout == expected_output


@pytest.mark.parametrize("method", ["system", "popen", "execveat", "SYS_execveat", "SYS_execve"])
def test_agent_follows_a_launch_without_environment(method):
    result = run_whofreed(build_scenarios("launches"), method, build_program("bugs/double_free.c"))
    assert (result.exit_status, result.errors[0]["kind"]) == (FINDINGS_EXIT_CODE, "double-free")


def test_optional_function_exists_only_if_libc_has_it():
    script = "import ctypes; print(hasattr(ctypes.CDLL(None), 'pidfd_spawnp'))"
    expected = hasattr(ctypes.CDLL("libc.so.6"), "pidfd_spawnp")
    assert run_whofreed(SYSTEM_PYTHON, "-c", script).stdout == f"{expected}\n"
