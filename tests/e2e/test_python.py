"""Python frames and objects, on every supported interpreter and in every kind of host."""

import os
import shutil
import subprocess

import pytest
from harness import (
    AGENT_LIBRARY,
    MODES,
    PROGRAMS,
    SYSTEM_PYTHON,
    assert_marked_lines,
    build_program,
    get_frames,
    get_function_names,
    get_native_output,
    get_python,
    run_whofreed,
)

VERSIONS = [f"3.{minor}" for minor in range(6, 16)] + ["system"]
FREE_THREADED_VERSIONS = ["3.13t", "3.14t", "3.15t"]
DANGLING_ADDRESS_SCRIPT = PROGRAMS / "python/dangling_address.py"
EMBEDDING_SOURCES = PROGRAMS / "embedding"


def get_python_function_names(finding, role):
    return [frame["function"] for frame in get_frames(finding, role) if frame["language"] == "python"]


@pytest.mark.parametrize("mode", ["run", "exact"])
@pytest.mark.parametrize("version", VERSIONS)
def test_deallocated_object(version, mode):
    result = run_whofreed(get_python(version), "-I", DANGLING_ADDRESS_SCRIPT, options=MODES[mode])
    finding = result.get_only_error("use-after-free")
    assert_marked_lines(finding, DANGLING_ADDRESS_SCRIPT)
    names = [name.split(".<locals>.")[-1] for name in get_python_function_names(finding, "allocated")]
    assert names == ["Cache.fill", "<genexpr>", "call_each", "main", "<module>"]
    assert result.stdout == "4\n"
    run_whofreed(
        get_python(version), "-I", DANGLING_ADDRESS_SCRIPT, "fixed", options=MODES[mode]
    ).assert_clean()


@pytest.mark.parametrize("version", VERSIONS + FREE_THREADED_VERSIONS)
def test_deep_and_mixed_stacks(version):
    source = PROGRAMS / "python/deep_stack.py"
    finding = run_whofreed(get_python(version), source).get_only_error("double-free")
    assert_marked_lines(finding, source)
    used_names = [name or "" for name in get_function_names(finding, "used")]
    qsort_index = next(i for i, name in enumerate(used_names) if "qsort" in name)
    assert (
        used_names.index("compare")
        < qsort_index
        < used_names.index("<lambda>")
        < used_names.index("Thread.run")
    )


@pytest.mark.parametrize("mode", ["run", "exact"])
@pytest.mark.parametrize("version", VERSIONS + FREE_THREADED_VERSIONS)
def test_standard_library_program_is_unchanged(version, mode):
    command = [get_python(version), PROGRAMS / "python/standard_library.py"]
    result = run_whofreed(*command, options=MODES[mode], timeout=600)
    result.assert_clean()
    assert result.stdout == get_native_output(*command)


@pytest.mark.parametrize("flags", [["-X", "dev"], ["-X", "tracemalloc"], ["-X", "faulthandler"]])
def test_interpreter_options(flags):
    result = run_whofreed(SYSTEM_PYTHON, *flags, DANGLING_ADDRESS_SCRIPT, options=MODES["exact"])
    assert_marked_lines(result.get_only_error("use-after-free"), DANGLING_ADDRESS_SCRIPT)


def test_virtual_environment_and_script_with_bom_and_crlf(tmp_path):
    directory = tmp_path / "mes données 日本"
    subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", directory], check=True)
    (directory / "job.py").write_bytes(
        b"\xef\xbb\xbf" + DANGLING_ADDRESS_SCRIPT.read_bytes().replace(b"\n", b"\r\n")
    )
    result = run_whofreed(directory / "bin/python", "job.py", cwd=directory)
    frame = next(
        f for f in get_frames(result.get_only_error("use-after-free"), "freed") if f["origin"] == "user"
    )
    assert (frame["file"], frame["source"]) == (str(directory / "job.py"), "self.blob = None  # freed")


def test_stack_through_imports_reaches_user_code(tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    shutil.copy(DANGLING_ADDRESS_SCRIPT, packages / "level0.py")
    for level in range(1, 20):
        (packages / f"level{level}.py").write_text(f"import level{level - 1}\n")
    (tmp_path / "job.py").write_text("\nimport level19\n")
    environment = os.environ | {"PYTHONPATH": str(packages)}
    result = run_whofreed(SYSTEM_PYTHON, tmp_path / "job.py", options=MODES["exact"], env=environment)
    user_frames = [
        f for f in get_frames(result.get_only_error("use-after-free"), "freed") if f["origin"] == "user"
    ]
    assert [frame["source"] for frame in user_frames] == ["import level19"]


@pytest.mark.parametrize("version", ["3.8", "system"])
def test_new_code_in_an_exit_function_prints_nothing(version):
    script = "import atexit, time\natexit.register(exec, 'time.sleep(0.1); x = [str(id)]\\n' * 3, globals())"
    assert run_whofreed(get_python(version), "-c", script).stderr.count("\n") == 1


def test_faulthandler_still_reports():
    result = run_whofreed(SYSTEM_PYTHON, "-X", "faulthandler", "-c", "import ctypes; ctypes.string_at(8)")
    assert "null pointer" in result.get_only_error("crash")["summary"]
    assert "Fatal Python error: Segmentation fault" in result.stderr


def test_no_python_variable_is_exported():
    """Children would inherit a variable such as PYTHONMALLOC, which free-threaded builds reject."""
    # os.environ is a copy from start-up, so only a child sees what the agent sets after that.
    command = [SYSTEM_PYTHON, "-c", "import os; os.system('env')"]
    environment = {"PATH": os.defpath}
    result = run_whofreed(*command, env=environment)
    result.assert_clean()
    names = {line.partition("=")[0] for line in result.stdout.splitlines()}
    assert "WHOFREED_AGENT" in names
    assert [name for name in names if "PYTHON" in name] == []


def test_no_python_symbol_is_exported():
    """A preloaded C API symbol would make every process look like Python, and override a shared libpython."""
    listing = get_native_output("nm", "--dynamic", "--defined-only", "--format=just-symbols", AGENT_LIBRARY)
    assert "malloc" in listing.split()
    assert [symbol for symbol in listing.split() if symbol.startswith(("Py", "_Py"))] == []


def build_host(linking):
    """Builds the embedding host for `linking`. Returns its command and its PYTHONHOME."""
    if linking == "static":
        directory = get_native_output(f"{SYSTEM_PYTHON}-config", "--configdir").strip()
        (archive,) = (name for name in os.listdir(directory) if name.endswith("-pic.a"))
        archive_flags = ["-Wl,--whole-archive", f"{directory}/{archive}", "-Wl,--no-whole-archive"]
        return [
            build_program("embedding/host.cpp", "-rdynamic", *archive_flags, "-lz", "-lexpat", "-lm")
        ], "/usr"
    prefix = get_python("3.12").parent.parent
    library = f"{prefix}/lib/libpython3.12.so"
    link_flags = ["-Wl,--no-as-needed", library, f"-Wl,-rpath,{prefix}/lib"]
    if linking == "rust":
        return [build_program("embedding/host.rs", *(f"-Clink-arg={flag}" for flag in link_flags))], prefix
    return (
        [build_program("embedding/host.cpp"), library]
        if linking == "dlopen"
        else [build_program("embedding/host.cpp", *link_flags)]
    ), prefix


@pytest.mark.parametrize("linking", ["static", "shared", "dlopen", "rust"])
def test_embedded(linking):
    command, python_home = build_host(linking)
    settings = {
        "PYTHONHOME": str(python_home),
        "PYTHONPATH": str(EMBEDDING_SOURCES),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    finding = run_whofreed(*command, env=os.environ | settings).get_only_error("use-after-free")
    assert_marked_lines(
        finding,
        EMBEDDING_SOURCES / "factory.py",
        EMBEDDING_SOURCES / ("host.rs" if linking == "rust" else "host.cpp"),
    )
    names = get_function_names(finding, "allocated")
    assert names.index("make_reply") < names.index(
        "host::handle_request" if linking == "rust" else "(anonymous namespace)::handle_request"
    )


COMPILE_LOOP_SCRIPT = """import ctypes, sys
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
for i in range(int(sys.argv[1])):
    namespace = {"libc": libc}
    exec(compile(f"def make_{i}(): return libc.malloc(5000)", "<loop>", "exec"), namespace)
    block = namespace.pop(f"make_{i}")()
    libc.free(block)
libc.free(block)
"""


@pytest.mark.parametrize("version", ["3.8", "3.15"])
@pytest.mark.parametrize(("count", "name"), [(12_000, "make_11999"), (17_000, "<generated>")])
def test_unbounded_number_of_code_objects(version, count, name):
    result = run_whofreed(get_python(version), "-c", COMPILE_LOOP_SCRIPT, str(count))
    assert get_python_function_names(result.get_only_error("double-free"), "allocated") == [name, "<module>"]
    assert (name in result.unwatched) == (name == "<generated>")


@pytest.mark.parametrize("version", VERSIONS[VERSIONS.index("3.10") :])
def test_only_gc_is_imported(version):
    script = "import sys; print(sorted({*sys.modules} - {'gc'})); import atexit; atexit.register(print, 1)"
    assert run_whofreed(get_python(version), "-Ic", script).stdout == get_native_output(
        get_python(version), "-Ic", script
    )
