"""Builds and runs the cases in golden/fingerprints.toml."""

import subprocess
import tomllib

from harness import ROOT, build_program, create_temporary_directory, get_python, run_whofreed
from managed import get_jdk_bin_directory

GOLDEN = ROOT / "tests/golden"
SOURCES = GOLDEN / "programs"
CASES = tomllib.loads((GOLDEN / "fingerprints.toml").read_text())
# The last release in which None and static types are mortal.
PYTHON_VERSION = "3.11"
BUILD_FLAGS = {
    "debug": [],
    "source-missing": [f"-fdebug-prefix-map={SOURCES}=/nonexistent"],
    "installed": [f"-fdebug-prefix-map={SOURCES}=/usr/lib/golden"],
    "symbols-only": ["-g0"],
    "stripped": ["-s", "-rdynamic", "-Wl,--section-start=.fixed_address=0x200000"],
    "static": ["-static"],
}


def build_unoptimized(source_name, *flags, suffix=""):
    """Compiles with -O0, so that frames and line numbers do not depend on the compiler's version."""
    return build_program(SOURCES / source_name, "-O0", "-U_FORTIFY_SOURCE", *flags, suffix=suffix)


def build_library():
    return build_unoptimized("library.c", "-shared", "-fPIC", suffix=".so")


def get_python_command(*flags):
    interpreter = get_python(PYTHON_VERSION)
    include_directory = interpreter.parents[1] / f"include/python{PYTHON_VERSION}"
    module = build_unoptimized(
        "extension.cpp", "-shared", "-fPIC", f"-I{include_directory}", *flags, suffix=".so"
    )
    return ["env", f"PYTHONPATH={module.parent}", interpreter, "-S", SOURCES / "script.py"]


def get_java_command():
    class_directory = create_temporary_directory()
    subprocess.run(
        [get_jdk_bin_directory("25") / "javac", "-d", class_directory, SOURCES / "DoubleFree.java"],
        check=True,
    )
    options = ["-Xint", "--enable-native-access=ALL-UNNAMED", "-cp", class_directory]
    return [get_jdk_bin_directory("25") / "java", *options, "DoubleFree", build_library()]


def get_conflict_command():
    libraries = [
        build_unoptimized("conflict.c", "-shared", "-fPIC", f"-DFIELD_COUNT={count}", suffix=".so")
        for count in (1, 2)
    ]
    return [build_unoptimized("conflict.c", "-DFIELD_COUNT=0"), *libraries]


def get_command(case):
    flags = BUILD_FLAGS[case.get("build", "debug")]
    match case["program"]:
        case "native.c":
            return [build_unoptimized("native.c", *flags), case["argument"]]
        case "leak.c" | "overflow.c":
            return [build_unoptimized(case["program"], *flags)]
        case "library_client.c":
            return [build_unoptimized("library_client.c", build_library()), case["argument"]]
        case "conflict.c":
            return get_conflict_command()
        case "script.py":
            return [*get_python_command(*flags), case["argument"]]
        case "DoubleFree.java":
            return get_java_command()
    raise ValueError(f"unknown program {case['program']!r}")


def run_case(name):
    case = CASES[name]
    options = ["--config", "/dev/null", "--halt", *case.get("options", [])]
    return run_whofreed(*get_command(case), options=options, cwd=GOLDEN)
