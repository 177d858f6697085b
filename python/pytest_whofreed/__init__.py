"""`pytest --whofreed`. Without that option, this module adds the option and nothing else."""

import os
from typing import Any, Optional

import pytest

# Set for the processes that run under whofreed: the directory that they share with their launcher.
SHARED_DIRECTORY_VARIABLE = "PYTEST_WHOFREED_DIRECTORY"


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("whofreed")
    group.addoption(
        "--whofreed", action="store_true", help="check the tests for lifetime bugs in native code"
    )
    group.addoption("--whofreed-exact", action="store_true", help="also put guard pages on every block")
    group.addoption("--whofreed-gpu", action="store_true", help="also check the memory of queued GPU work")
    group.addoption("--whofreed-leaks", action="store_true", help="also fail the tests that leak memory")
    group.addoption("--whofreed-json", metavar="FILE", help="also save whofreed's report")


def is_enabled(config: Any) -> bool:
    option = config.option
    return bool(
        option.whofreed or option.whofreed_exact or option.whofreed_gpu or option.whofreed_leaks
    ) and not (option.collectonly or option.help or option.version)


def pytest_cmdline_main(config: Any) -> Optional[int]:
    """xdist restarts crashed workers itself, so the whole session runs under whofreed."""
    if (
        not is_enabled(config)
        or SHARED_DIRECTORY_VARIABLE in os.environ
        or getattr(config.option, "dist", "no") == "no"
    ):
        return None
    from .launch import run_session

    return run_session(config)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    if not is_enabled(config):
        return
    if SHARED_DIRECTORY_VARIABLE in os.environ:
        from .instrumented import configure

        configure(config, os.environ[SHARED_DIRECTORY_VARIABLE])
    else:
        from .controller import Controller

        config.pluginmanager.register(Controller(config))
