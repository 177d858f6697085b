"""Run clang-tidy on C++ source files, with the flags of the dev preset.

Parsing the standard headers takes most of the time, so the files that share a directory and flags are checked
as one translation unit. Test programs, which CMake does not build, are checked one by one.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
import pybind11

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIRECTORY = ROOT / "build/dev"

type Flags = tuple[str, ...]


def read_command_output(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def read_compile_flags() -> dict[Path, Flags]:
    """Return the flags of each file in the compilation database."""
    flags_by_source: dict[Path, Flags] = {}
    for entry in json.loads((BUILD_DIRECTORY / "compile_commands.json").read_text()):
        arguments = shlex.split(entry["command"])
        flags = arguments[1 : arguments.index("-o")]
        if "-Winvalid-pch" in flags:  # Clang cannot read GCC's precompiled header, whose options come last.
            del flags[flags.index("-Winvalid-pch") :]
        flags_by_source.setdefault(Path(entry["file"]).resolve(), tuple(flags))
    return flags_by_source


def get_test_program_flags() -> Flags:
    python_flags = read_command_output("/usr/bin/python3-config", "--includes").replace("-I", "-isystem")
    binding_flags = [f"-isystem{path}" for path in (pybind11.get_include(), nanobind.include_dir())]
    return ("-std=c++23", f"-I{ROOT}/src", "-DFIXED", *python_flags.split(), *binding_flags)


def create_translation_units(sources: list[Path], output_directory: Path) -> list[tuple[Path, Flags]]:
    """Return the main files and flags that cover `sources`. Batches are written to `output_directory`."""
    flags_by_source = read_compile_flags()
    batches: defaultdict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for source in sorted(filter(flags_by_source.__contains__, sources)):
        batches[source.parent, flags_by_source[source]].append(source)

    units = []
    for index, ((_, flags), batch) in enumerate(batches.items()):
        # The static analyzer checks included sources only if the main file's name contains UnifiedSource.
        main_file = output_directory / f"UnifiedSource{index}.cpp"
        main_file.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in batch))
        units.append((main_file, flags))
    test_program_flags = get_test_program_flags()
    return units + [(source, test_program_flags) for source in sources if source not in flags_by_source]


def main() -> int:
    gcc_directory = Path(read_command_output(os.environ.get("CXX", "c++"), "-print-libgcc-file-name")).parent
    clang_flags = [
        f"--gcc-install-dir={gcc_directory}",  # By itself Clang finds only the distribution's libstdc++.
        "-Wno-ignored-optimization-argument",
        *("-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"),
    ]

    def check_unit(unit: tuple[Path, Flags]) -> bool:
        main_file, flags = unit
        command = ["clang-tidy-22", "--quiet", str(main_file), "--", *flags, *clang_flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
        return result.returncode == 0

    sources = [Path(argument).resolve() for argument in sys.argv[1:]]
    # The batches must be inside the checkout, where clang-tidy finds .clang-tidy.
    with (
        tempfile.TemporaryDirectory(dir=BUILD_DIRECTORY) as directory,
        ThreadPoolExecutor(os.process_cpu_count()) as executor,
    ):
        results = list(executor.map(check_unit, create_translation_units(sources, Path(directory))))
    print(f"clang-tidy: {len(sources)} files in {len(results)} units, {results.count(False)} with errors")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
