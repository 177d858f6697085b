"""Install GCC 16, CMake and Python from conda-forge, for a distribution whose own are too old."""

import argparse
import asyncio
import shlex
from pathlib import Path

import rattler

ROOT = Path(__file__).resolve().parent.parent
GCC_SPEC = "gxx_impl_linux-64 16.*"
GCC_TARGET = "x86_64-conda-linux-gnu"


def install_gcc_environment(prefix: Path, specs: list[str]) -> None:
    """Install GCC and the conda-forge packages `specs` into `prefix`."""
    virtual_packages = rattler.VirtualPackage.detect()
    records = asyncio.run(
        rattler.solve(["conda-forge"], [GCC_SPEC, *specs], virtual_packages=virtual_packages)
    )
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    # This file gives every linked binary an RPATH to `prefix`, which must not reach a package.
    for specs_file in prefix.glob(f"lib/gcc/{GCC_TARGET}/*/specs"):
        specs_file.unlink()


def write_launcher(path: Path, *command: str | Path) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="its bin/ is what goes on PATH")
    directory = parser.parse_args().directory.resolve()
    python_version = (ROOT / ".python-version").read_text().strip()
    install_gcc_environment(directory / "conda", ["cmake >=4.4", f"python {python_version}.*"])

    # Only the required programs are exposed, so that the environment shadows nothing else on PATH.
    programs, launchers = directory / "conda/bin", directory / "bin"
    launchers.mkdir(exist_ok=True)
    for name in "cmake", "cpack", f"python{python_version}":
        write_launcher(launchers / name, programs / name)
    for name in "gcc-ar", "gcc-ranlib":
        write_launcher(launchers / name, programs / f"{GCC_TARGET}-{name}")
    # The test programs use the distribution's headers and libraries.
    for name in "cc", "c++", "gcc", "g++":
        write_launcher(launchers / name, programs / f"{GCC_TARGET}-{name}", "--sysroot=/")


if __name__ == "__main__":
    main()
