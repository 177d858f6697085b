"""The allocators that real wheels bundle."""

import signal
import subprocess

import pytest
from harness import get_native_output, get_python, get_venv_python, run_whofreed

# Each script leaves the address of a freed buffer in `address`.
SCRIPTS = {
    "polars": """import polars
frame = polars.DataFrame({"x": range(100_000)}).with_columns(key=(polars.col("x") % 7).cast(str))
print(frame.group_by("key").sum().sort("key").rows())
series = frame["x"] * 2
address = series.to_numpy(allow_copy=False).ctypes.data
del series
""",
    "pyarrow": """import pyarrow, pyarrow.compute
array = pyarrow.array(range(100_000))
print(pyarrow.default_memory_pool().backend_name, pyarrow.compute.sum(array))
address = array.buffers()[1].address
del array
""",
}

# apache/arrow#50471: mimalloc crashes in a new thread once the thread that loaded it has exited.
THREAD_SCRIPT = """import threading, time
def allocate():
    import pyarrow
    pyarrow.array(range(1000))
for _ in range(4):
    thread = threading.Thread(target=allocate)
    thread.start()
    thread.join()
    time.sleep(0.1)
"""


def get_interpreter():
    return get_venv_python(get_python("3.12"), "duckdb", "numpy", "polars", "pyarrow")


@pytest.mark.parametrize("package", SCRIPTS)
def test_buffers_are_instrumented(package):
    command = [get_interpreter(), "-c", SCRIPTS[package]]
    result = run_whofreed(*command)
    result.assert_clean()
    assert result.stdout == get_native_output(*command)
    assert package in result.unwatched
    command[-1] += "import ctypes; ctypes.c_int64.from_address(address + 400_000).value"
    run_whofreed(*command).get_only_error("use-after-free")


def test_duckdb_is_named():
    result = run_whofreed(
        get_interpreter(), "-c", "import duckdb; print(duckdb.sql('select 6 * 7').fetchall())"
    )
    result.assert_clean()
    assert result.stdout == "[(42,)]\n"
    assert "duckdb" in result.unwatched


def test_crash_of_arrows_default_pool_is_not_hidden():
    command = [get_venv_python(get_python("3.12"), "pyarrow==25.0.0"), "-c", THREAD_SCRIPT]
    assert subprocess.run(command).returncode == -signal.SIGSEGV
    result = run_whofreed(*command)
    assert "mi_thread_init" in str(result.get_only_error("crash")["events"])
    assert "ARROW_DEFAULT_MEMORY_POOL" in result.unwatched
