"""Handle contracts under each method of symbol binding, and the shield."""

import subprocess

import pytest
from harness import (
    SYSTEM_PYTHON,
    WHOFREED,
    build_program,
    get_function_names,
    get_native_output,
    run_whofreed,
)
from managed import CONTRACT_OPTIONS, SOURCES, build_widget_library, get_managed_environment

BINDINGS = {
    "ctypes": "import ctypes; lib = ctypes.CDLL('libwidget.so'); lib.widget_new.restype = ctypes.c_void_p\n"
    "new = lambda value: ctypes.c_void_p(lib.widget_new(value))\n",
    "cffi": "import cffi; ffi = cffi.FFI(); lib = ffi.dlopen('libwidget.so')\n"
    "ffi.cdef('void* widget_new(long); void widget_free(void*); long widget_read(void*);')\n"
    "new = lib.widget_new\n",
}
SQLITE_SCRIPT = """import ctypes
lib = ctypes.CDLL("libsqlite3.so.0"); db = ctypes.c_void_p()
lib.sqlite3_open(b":memory:", ctypes.byref(db))
lib.sqlite3_close(db)
lib.sqlite3_errcode(db)
"""
# Each cycle's finalizer releases a widget, in a collection. The peak resident size is printed twice.
FINALIZER_LOOP_SCRIPT = """import gc, time, resource
class Owner:
    def __init__(self): self.handle, self.cycle = new(5), self
    def __del__(self): lib.widget_free(self.handle)
for seconds in 2.5, 2.5:
    end = time.time() + seconds
    while time.time() < end:
        Owner(), bytearray(20000)
    print(resource.getrusage(0).ru_maxrss)
"""


def assert_reports_widget(result):
    finding = result.get_only_error("use-after-free")
    assert "a Widget that widget_free" in finding["summary"]
    assert (
        get_function_names(finding, "freed").count("widget_free")
        == get_function_names(finding, "allocated").count("widget_new")
        == 1
    )


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,now", "-fno-plt"), ("-no-pie", "-fno-pic")], ids=str)
def test_bound_by_the_linker(flags):
    program = build_program(
        "managed/widget_client.c", *flags, f"-L{build_widget_library().parent}", "-lwidget"
    )
    assert_reports_widget(
        run_whofreed(
            "env", "-i", f"LD_LIBRARY_PATH={build_widget_library().parent}", program, options=CONTRACT_OPTIONS
        )
    )
    for options in CONTRACT_OPTIONS, ["--shield", *CONTRACT_OPTIONS]:
        result = run_whofreed(program, "fixed", options=options, env=get_managed_environment())
        result.assert_clean()
        assert result.stdout == "43212.5\n7\n"


@pytest.mark.parametrize("binding", BINDINGS)
def test_bound_by_dlsym(binding):
    script = BINDINGS[binding] + "widget = new(7); lib.widget_free(widget); lib.widget_read(widget)"
    assert_reports_widget(
        run_whofreed(SYSTEM_PYTHON, "-c", script, options=CONTRACT_OPTIONS, env=get_managed_environment())
    )


def test_shipped_contract_needs_no_option():
    finding = run_whofreed(SYSTEM_PYTHON, "-c", SQLITE_SCRIPT, options=["--exact"]).get_only_error(
        "use-after-free"
    )
    assert finding["object_type"] == "sqlite3"


@pytest.mark.parametrize("options", [[], ["--shield"]])
def test_library_under_contract_is_unchanged(options):
    script = "import sqlite3; print(sqlite3.connect(':memory:').execute('select ? * 2', [1.25]).fetchall())"
    result = run_whofreed(SYSTEM_PYTHON, "-c", script, options=options)
    result.assert_clean()
    assert result.stdout == "[(2.5,)]\n"


def test_shield_preserves_freed_memory_across_many_allocations():
    script = BINDINGS["ctypes"] + "widget = new(7); lib.widget_free(widget)\n"
    script += "for _ in range(200000): lib.widget_free(new(1))\nprint(lib.widget_read(widget))"
    assert (
        run_whofreed(SYSTEM_PYTHON, "-c", script, options=["--shield"], env=get_managed_environment()).stdout
        == "7\n"
    )


def test_shield_reports_a_double_free_and_continues():
    result = run_whofreed(build_program("bugs/double_free.c"), options=["--shield"])
    result.get_only_error("double-free")
    assert result.stdout == get_native_output(build_program("bugs/double_free.c", "-DFIXED"))


def test_shield_stays_within_its_memory_limit():
    options = ["--shield", "--shield-memory", "64", *CONTRACT_OPTIONS]
    result = run_whofreed(
        SYSTEM_PYTHON,
        "-c",
        BINDINGS["ctypes"] + FINALIZER_LOOP_SCRIPT,
        options=options,
        env=get_managed_environment(),
    )
    result.assert_clean()
    assert all(int(kilobytes) < 160_000 for kilobytes in result.stdout.split())


def test_contract_with_bom_and_crlf(tmp_path):
    path = tmp_path / "mon contrat é.toml"
    path.write_bytes(b"\xef\xbb\xbf" + (SOURCES / "widget.toml").read_bytes().replace(b"\n", b"\r\n"))
    program = build_program("managed/widget_client.c", f"-L{build_widget_library().parent}", "-lwidget")
    assert_reports_widget(run_whofreed(program, options=["--contract", path], env=get_managed_environment()))


@pytest.mark.parametrize(
    ("text", "line", "expected_text"),
    [
        ('[[handle]]\ntype = "A\n', 2, "string"),
        ('[[handle]]\ntype = "A"\nrelaese = ["f"]\n', 3, "unknown key `relaese`"),
        ('\n[[handle]]\ntype = "A"\n', 2, "no `release`"),
        ('[[handle]]\nrelease = "f"\n', 1, "no `type`"),
        ('[[handle]]\ntype = "A"\nrelease = [1]\n', 3, "list of strings"),
        ('[[handle]]\ntype = "A"\nrelease = [\n"f()"]\n', 4, "not the name of a C function"),
        ('[[handle]]\ntype = "A"\nrelease = "f"\nuse = "g(0)"\n', 4, "must be in the range [1, 16], got 0"),
        ('[[handle]]\ntype = "A"\nrelease = "f"\nowner = "B"\n', 4, "owner B"),
        ('[handle]\ntype = "A"\n', 1, "double brackets"),
        ("", 1, "no [[handle]]"),
    ],
)
def test_malformed_contract(text, line, expected_text, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    process = subprocess.run(
        [WHOFREED, "run", "--contract", "bad.toml", "--", "touch", "ran"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, (tmp_path / "ran").exists()) == (125, False)
    assert process.stderr.startswith(f"whofreed: bad.toml:{line}: ")
    assert expected_text in process.stderr
