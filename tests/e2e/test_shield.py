"""Contract trampolines preserve the calling convention, and the shield defers only memory-only releases."""

import pytest
from harness import PROGRAMS, SYSTEM_PYTHON, build_program, get_native_output, run_whofreed

RESOURCE_CONTRACT = """[[handle]]
type = "Resource"
create = ["resource_new"]
release = ["resource_free"]
use = ["resource_read", "resource_finish"]
"""
PER_HANDLE_KEYS = 'create_memory_only = ["resource_new_plain"]\nuse_with_effects = ["resource_attach"]'

RESOURCE_SCRIPT = """import ctypes, gc, sys
library = ctypes.PyDLL(sys.argv[1])
library.resource_new.restype = library.resource_new_plain.restype = ctypes.c_void_p
class Wrapper:
    def __init__(self, handle): self.handle, self.cycle = handle, self
    def __del__(self): library.resource_free(self.handle)
library.resource_finish(ctypes.c_void_p(library.resource_new()))
handle = ctypes.c_void_p(getattr(library, sys.argv[2])())
if "attach" in sys.argv: library.resource_attach(handle)
library.resource_read(handle)
Wrapper(handle)
gc.collect()
if "bug" in sys.argv: library.resource_read(handle)
print(ctypes.c_int.in_dll(library, "release_count").value)
"""

# The collector finalizes a connection in a transaction, or a statement that holds a read lock.
SQLITE_SCRIPT = """import gc, sqlite3
database = sqlite3.connect("data.db", timeout=0)
database.executescript("create table t(x); insert into t values (1), (2), (3)")
for statement in "insert into t values (4)", "select x from t":
    cycle = [sqlite3.connect("data.db").execute(statement)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    database.execute("insert into t values (5)")
    database.commit()
print(database.execute("select sum(x) from t").fetchone()[0])
"""


@pytest.mark.parametrize("options", [[], ["--shield"]], ids=str)
@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=str)
def test_arguments_and_results_pass_through(flags, options):
    library = build_program("contracts/abi.cpp", "-DLIBRARY", "-shared", "-fPIC", suffix=".so")
    program = build_program("contracts/abi.cpp", *flags, str(library))
    result = run_whofreed(program, options=[*options, "--contract", PROGRAMS / "contracts/abi.toml"])
    result.assert_clean()
    assert result.stdout == get_native_output(program)


def run_resource_script(directory, extra_keys, *arguments):
    contract_path = directory / "resource.toml"
    contract_path.write_text(RESOURCE_CONTRACT + extra_keys)
    library = build_program("contracts/resource.c", "-shared", "-fPIC", suffix=".so")
    command = [SYSTEM_PYTHON, "-c", RESOURCE_SCRIPT, library, *arguments]
    return run_whofreed(*command, options=["--shield", "--contract", contract_path])


@pytest.mark.parametrize(
    ("extra_keys", "arguments", "is_deferred"),
    [
        ("", ["resource_new"], False),
        ("memory_only = true", ["resource_new"], True),
        (PER_HANDLE_KEYS, ["resource_new"], False),
        (PER_HANDLE_KEYS, ["resource_new_plain"], True),
        (PER_HANDLE_KEYS, ["resource_new_plain", "attach"], False),
    ],
    ids=["default", "memory_only", "other_creator", "create_memory_only", "use_with_effects"],
)
def test_only_memory_only_releases_are_deferred(extra_keys, arguments, is_deferred, tmp_path):
    result = run_resource_script(tmp_path, extra_keys, *arguments)
    result.assert_clean()
    assert result.stdout == ("0\n" if is_deferred else "1\n")
    finding = run_resource_script(tmp_path, extra_keys, *arguments, "bug").get_only_error("use-after-free")
    assert (finding["object_type"], finding["count"]) == ("Resource", 1)
    assert ("The shield had deferred" in str(finding.get("remarks"))) == is_deferred


def test_sqlite_locks_are_released_by_the_collector():
    result = run_whofreed(SYSTEM_PYTHON, "-c", SQLITE_SCRIPT, options=["--shield"])
    result.assert_clean()
    assert result.stdout == "16\n"


def test_contract_applies_beyond_4096_modules(tmp_path):
    """Symbol lookups and stack capture each keep a table of modules."""
    filler = build_program("contracts/resource.c", "-shared", "-fPIC", "-s", suffix=".so")
    script = (
        "import ctypes, shutil, sys\n"
        "for index in range(4100):\n"
        "    ctypes.CDLL(shutil.copyfile(sys.argv[1], f'./{index}.so')).resource_new()\n"
        "ctypes.CDLL(sys.argv[2]).use_after_release()"
    )
    client = build_program(
        "contracts/resource_client.c", "-shared", "-fPIC", "-Wl,-z,now", str(filler), suffix=".so"
    )
    (tmp_path / "resource.toml").write_text(RESOURCE_CONTRACT.replace('create = ["resource_new"]\n', ""))
    options = ["--shield", "--contract", tmp_path / "resource.toml"]
    result = run_whofreed(SYSTEM_PYTHON, "-c", script, filler, client, options=options)
    assert result.get_only_error("use-after-free")["object_type"] == "Resource"
    assert result.unwatched == ""
