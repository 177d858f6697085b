"""Job control, interactive programs and color, on a real pseudo-terminal."""

import os

import pexpect
import pytest
from harness import SYSTEM_PYTHON, WHOFREED, build_program


@pytest.fixture
def shell():
    environment = {"PATH": os.environ["PATH"], "PS1": "ready> ", "TERM": "xterm", "PYTHON_BASIC_REPL": "1"}
    # A test run that was started as a background job inherits an ignored SIGINT.
    with pexpect.spawn(
        "env --default-signal bash --norc --noediting", env=environment, encoding="utf-8", timeout=30
    ) as child:
        child.expect_exact("ready> ")
        yield child


def test_interactive_python_with_interrupt_and_suspend(shell):
    shell.sendline(f"{WHOFREED} run -- {SYSTEM_PYTHON} -q")
    shell.expect_exact(">>> ")
    shell.sendline("import time; print('asleep'.upper()); time.sleep(60)")
    shell.expect_exact("ASLEEP")
    shell.sendintr()
    shell.expect_exact("KeyboardInterrupt")
    shell.expect_exact(">>> ")
    for _ in range(2):
        shell.sendcontrol("z")
        shell.expect_exact("Stopped")
        shell.expect_exact("ready> ")
        shell.sendline("fg")
        shell.expect_exact("run --")
        shell.sendline("6 * 7 * 1001")
        shell.expect_exact("42042")
        assert "KeyboardInterrupt" not in shell.before
    shell.sendline("exit(5)")
    shell.expect_exact("nothing found")
    shell.sendline("echo status $?")
    shell.expect_exact("status 5")


def test_interrupt_gives_exit_status_130(shell):
    shell.sendline(f"{WHOFREED} run -- sh -c 'echo $((6 * 7))started; exec sleep 60'")
    shell.expect_exact("42started")
    shell.sendintr()
    shell.expect_exact("ready> ")
    shell.sendline("echo status $?")
    assert shell.expect([r"status 130", r"status \d+"]) == 0


@pytest.mark.parametrize(("setting", "is_colored"), [("", True), ("NO_COLOR=1", False), ("TERM=dumb", False)])
def test_color(shell, setting, is_colored):
    shell.sendline(f"{setting} {WHOFREED} run -- {build_program('bugs/double_free.c')}")
    shell.expect_exact("instrumented process")
    assert ("\x1b[" in shell.before) == is_colored
