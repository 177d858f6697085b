"""The command's parent observes the same descriptors and signals as it does natively."""

import json
import os
import select
import signal
import subprocess

import pytest
from harness import SYSTEM_PYTHON, WHOFREED


def start_script(script, *options, **kwargs):
    command = [WHOFREED, "run", *options, "--", SYSTEM_PYTHON, "-c", script]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **kwargs)


def assert_eof(descriptor):
    assert select.select([descriptor], [], [], 30)[0]
    assert os.read(descriptor, 100) == b""


def test_closed_descriptors_give_eof_while_the_command_runs():
    read_end, write_end = os.pipe()
    with start_script(
        f"import os; os.close(1); os.close({write_end}); os.read(0, 1)", pass_fds=[write_end]
    ) as process:
        os.close(write_end)
        assert_eof(process.stdout.fileno())
        assert_eof(read_end)
        assert process.poll() is None
    os.close(read_end)


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1"])
def test_json_destination_stays_open(path):
    with start_script("pass", "--json", path) as process:
        assert json.load(process.stdout)["outcome"]["exit_code"] == 0


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGABRT])
def test_whofreed_dies_of_the_commands_signal(signal_number):
    script = f"import ctypes, os; ctypes.CDLL(None).signal({signal_number}, None)\n"
    with start_script(script + f"os.kill(os.getpid(), {signal_number})", "--error-exitcode", "0") as process:
        assert process.wait(30) == -signal_number


def test_sigkill_terminates_the_command():
    with start_script("print(flush=True); input()") as process:
        process.stdout.readline()
        process.kill()
        assert_eof(process.stdout.fileno())


def test_each_signal_is_delivered_once():
    """Real-time signals are queued, so a duplicate is not merged, and they are dequeued in numeric order."""
    counted_signal, final_signal = signal.SIGRTMIN + 1, signal.SIGRTMIN + 2
    script = f"import signal; signals = [{counted_signal}, {final_signal}]\n"
    script += "signal.pthread_sigmask(signal.SIG_BLOCK, signals); print(flush=True)\n"
    script += f"while signal.sigwait(signals) != {final_signal}: print('received')"
    with start_script(script, start_new_session=True) as process:
        process.stdout.readline()
        os.killpg(process.pid, counted_signal)
        process.send_signal(counted_signal)
        process.send_signal(final_signal)
        assert process.stdout.read().split() == [b"received"] * 2
