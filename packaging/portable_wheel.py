#!/usr/bin/env python3
"""Build a manylinux_2_28 wheel, with conda-forge's compiler and libraries for that glibc."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from conda_toolchain import GCC_TARGET, ROOT, install_gcc_environment

SYSTEM_LIBRARY_DIRECTORY = Path("/usr/lib/x86_64-linux-gnu")
SYSROOT_SPEC = "sysroot_linux-64 2.28.*"
LIBRARY_PACKAGES = ["elfutils", "libdeflate", "cli11", "nlohmann_json", "tomlplusplus"]
# The conda-forge packages whose code is in the wheel, as a shared library or linked statically.
SHIPPED_PACKAGES = {"bzip2", "libgcc", "liblzma", "libstdcxx", "libzlib", "zstd", *LIBRARY_PACKAGES}


def link_system_libraries(prefix: Path) -> None:
    """Add Zydis and libiberty, which conda-forge lacks. Debian's builds need no glibc newer than 2.28."""
    for name in "Zydis", "Zycore", "libiberty":
        (prefix / "include" / name).symlink_to(f"/usr/include/{name}")
    for library in [*SYSTEM_LIBRARY_DIRECTORY.glob("libZydis.so*"), SYSTEM_LIBRARY_DIRECTORY / "libiberty.a"]:
        (prefix / "lib" / library.name).symlink_to(library)


def collect_licenses(prefix: Path, output_directory: Path) -> None:
    for record_path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(record_path.read_text())
        if record["name"] not in SHIPPED_PACKAGES:
            continue
        package_directory = output_directory / record["name"]
        package_directory.mkdir(parents=True)
        (package_directory / "origin").write_text(
            "{name} {version} ({build}) from conda-forge, under {license}\n".format(**record)
        )
        if (license_directory := Path(record["extracted_package_dir"], "info/licenses")).exists():
            shutil.copytree(license_directory, package_directory, dirs_exist_ok=True)


def build_wheel(prefix: Path, license_directory: Path, output_directory: Path) -> None:
    cmake_definitions = {
        # Setting the flags replaces the build's --sysroot=/, so the compiler uses its glibc 2.28 sysroot.
        "CMAKE_C_FLAGS": f"-isystem{prefix}/include",
        "CMAKE_CXX_FLAGS": f"-isystem{prefix}/include",
        # bundle.cmake resolves libraries through this, and would otherwise copy the system's.
        "CMAKE_BUILD_RPATH": f"{prefix}/lib",
    }
    environment = os.environ | {
        "CC": f"{prefix}/bin/{GCC_TARGET}-gcc",
        "CXX": f"{prefix}/bin/{GCC_TARGET}-g++",
        "LDFLAGS": f"-Wl,-rpath-link,{prefix}/lib",
        "CMAKE_PREFIX_PATH": str(prefix),
        "CMAKE_ARGS": " ".join(f"-D{name}={value}" for name, value in cmake_definitions.items()),
        "WHOFREED_EXTRA_LICENSES": str(license_directory),
    }
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "-w", output_directory, ROOT],
        env=environment,
        check=True,
    )
    (wheel,) = output_directory.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag=manylinux_2_28_x86_64", wheel],
        check=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", dest="output_directory", type=Path, default=ROOT / "dist")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        prefix, license_directory, wheel_directory = (
            Path(directory, name) for name in ("toolchain", "licenses", "wheel")
        )
        install_gcc_environment(prefix, [SYSROOT_SPEC, *LIBRARY_PACKAGES])
        link_system_libraries(prefix)
        collect_licenses(prefix, license_directory)
        build_wheel(prefix, license_directory, wheel_directory)
        shutil.copytree(wheel_directory, options.output_directory, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
