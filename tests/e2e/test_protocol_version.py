"""A protocol version mismatch gives a clear error. The offsets are those of src/protocol."""

import subprocess
import sys

from harness import WHOFREED

INTERNAL_ERROR_EXIT_CODE = 125

# Sends the start of a Message as an agent of version 200 would, and waits until the connection closes.
OTHER_AGENT = """
import os, socket, struct
settings = bytes.fromhex(os.environ["WHOFREED_AGENT"].split(",")[0])
connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
connection.connect(b"\\0whofreed-" + settings[:8])
connection.send(struct.pack("I20x8s", 200, settings[8:16]))
connection.recv(1)
"""

# Executes a program with the settings that a supervisor of version 200 would pass.
OTHER_SUPERVISOR = """
import os
settings = os.environ["WHOFREED_AGENT"]
os.environ["WHOFREED_AGENT"] = settings[:66] + "c8" + settings[68:]
os.execv("/bin/echo", ["echo", "ran"])
"""

# Changes the version in its own StateHeader, and inspects itself.
INSPECTED_PROCESS = """
import ctypes, os, subprocess, sys
starts = (int(line.split("-")[0], 16) for line in open("/proc/self/maps"))
ctypes.c_uint8.from_address(next(start for start in starts if start >= 0x3000_0000_0000)).value = 200
PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, ctypes.c_long(-1)
ctypes.CDLL(None).prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0)
sys.exit(subprocess.call([sys.argv[1], "inspect", str(os.getpid())]))
"""


def run_script(script):
    command = [WHOFREED, "run", "--", sys.executable, "-c", script, WHOFREED]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_supervisor_rejects_agent_of_another_version():
    result = run_script(OTHER_AGENT)
    assert result.returncode == INTERNAL_ERROR_EXIT_CODE
    assert "loaded an agent with protocol version 200" in result.stderr


def test_agent_reports_settings_of_another_version_and_runs_the_program():
    result = run_script(OTHER_SUPERVISOR)
    assert result.stdout == "ran\n"
    assert "differs from that of the whofreed command" in result.stderr


def test_inspect_rejects_agent_of_another_version():
    result = run_script(INSPECTED_PROCESS)
    assert result.returncode == INTERNAL_ERROR_EXIT_CODE
    assert "has an agent with protocol version 200" in result.stderr
