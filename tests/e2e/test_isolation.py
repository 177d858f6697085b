"""Other allocators, restricted environments and other users."""

import os
import subprocess

import pytest
from harness import (
    SYSTEM_PYTHON,
    WHOFREED,
    assert_marked_lines,
    build_program,
    get_native_output,
    run_whofreed,
)

ALIGNED_NEW_SOURCE = """#include <cstdio>
#include <string>
#include <vector>
struct alignas(128) Aligned { long value = 7; };
int main(int argc, char**) {
  std::vector<std::string> words(1000, std::string(99, 'x'));
  delete[] new (std::nothrow) Aligned[3];
  Aligned* volatile object = new Aligned;  // allocated
  if (argc == 1) delete object;  // freed
  std::printf("%ld\\n", object->value);  // used
}
"""
UNAUTHENTICATED_CLIENT_SCRIPT = """import socket, sys
peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
peer.connect("\\0" + sys.argv[1])
peer.send(bytes.fromhex(sys.argv[2]))
assert peer.recv(99) == b""
"""
# Captures a real agent's message with a zeroed token, and prints it after the supervisor's socket name.
MESSAGE_CAPTURE_SCRIPT = """import os, socket, subprocess, sys
name = b"listener"
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind(b"\\0whofreed-" + name)
listener.listen()
settings = os.environ["WHOFREED_AGENT"]
subprocess.Popen(["true"], env={**os.environ, "WHOFREED_AGENT": name.hex() + "00" * 8 + settings[32:]})
print("whofreed-" + bytes.fromhex(settings[:16]).decode(), listener.accept()[0].recv(9999).hex(), flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("linking", ["preloaded", "linked", "linked with BIND_NOW"])
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_operators_of_other_allocators_are_intercepted(allocator, linking, tmp_path):
    (tmp_path / "aligned.cpp").write_text(ALIGNED_NEW_SOURCE)
    flags = {
        "preloaded": [],
        "linked": [f"-l:{allocator}"],
        "linked with BIND_NOW": [f"-l:{allocator}", "-Wl,-z,now"],
    }[linking]
    program = build_program(tmp_path / "aligned.cpp", "-Wl,--no-as-needed", *flags)
    command = ["env", *[f"LD_PRELOAD={allocator}"] * (linking == "preloaded"), program]
    assert_marked_lines(run_whofreed(*command).get_only_error("use-after-free"), tmp_path / "aligned.cpp")
    run_whofreed(*command, "fixed").assert_clean()


def test_library_loaded_with_deepbind():
    script = "import ctypes, os; z = ctypes.CDLL('libz.so.1', os.RTLD_DEEPBIND)\n"
    script += "z.gzopen.restype = ctypes.c_void_p\n"
    script += "print(z.gzclose(ctypes.c_void_p(z.gzopen(b'/dev/null', b'w'))))"
    result = run_whofreed(SYSTEM_PYTHON, "-c", script)
    result.assert_clean()
    assert result.stdout == get_native_output(SYSTEM_PYTHON, "-c", script)


def test_needs_no_temporary_directory():
    environment = os.environ | {"TMPDIR": "/proc/nowhere", "HOME": "/proc/nowhere"}
    run_whofreed(build_program("bugs/double_free.c"), env=environment, cwd="/proc").get_only_error(
        "double-free"
    )


def test_message_without_the_token_is_ignored():
    command = [WHOFREED, "run", "--", SYSTEM_PYTHON, "-c", MESSAGE_CAPTURE_SCRIPT]
    as_other_user = ["setpriv", "--reuid=65534"] * (os.geteuid() == 0)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        subprocess.run(
            [
                *as_other_user,
                SYSTEM_PYTHON,
                "-c",
                UNAUTHENTICATED_CLIENT_SCRIPT,
                *process.stdout.readline().split(),
            ],
            cwd="/",
            check=True,
        )
        assert "nothing found in 1 instrumented process" in process.communicate()[1]
