"""A child that changes to a user who cannot read the agent."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import WHOFREED, run_whofreed


@pytest.mark.skipif(os.geteuid() != 0, reason="changing the user requires root")
@pytest.mark.parametrize(("directory_mode", "has_gap"), [(0o700, True), (0o755, False)])
def test_unreadable_agent_is_a_coverage_gap(directory_mode, has_gap):
    with tempfile.TemporaryDirectory(dir="/tmp") as prefix:
        for relative_path in ("bin/whofreed", "lib/whofreed/libwhofreed-agent.so"):
            Path(prefix, relative_path).parent.mkdir(parents=True)
            shutil.copy(Path(WHOFREED).parent.parent / relative_path, Path(prefix, relative_path))
        Path(prefix).chmod(directory_mode)
        command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "true"]
        result = run_whofreed(*command, whofreed=Path(prefix, "bin/whofreed"))
    assert ("no permission to read" in result.unwatched) == has_gap, result.stderr
