"""Builds the C# and Java test programs, on runtimes from conda-forge."""

import functools
import json
import os
import shutil
import subprocess

from harness import PROGRAMS, build_program, create_temporary_directory, find_tool, get_conda_prefix

SOURCES = PROGRAMS / "managed"
CONTRACT_OPTIONS = ["--contract", SOURCES / "widget.toml"]


@functools.cache
def build_widget_library():
    library = build_program(
        "managed/widget.c", "-shared", "-fPIC", "-DWITH_JNI", "-fno-semantic-interposition"
    )
    return library.rename(library.with_name("libwidget.so"))


def get_managed_environment(**overrides):
    dotnet_settings = {
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_NOLOGO": "1",
    }
    return os.environ | dotnet_settings | {"LD_LIBRARY_PATH": str(build_widget_library().parent)} | overrides


def get_dotnet_root(version):
    return get_conda_prefix(f"dotnet-sdk {version}.*") / "lib/dotnet"


@functools.cache
def build_csharp(source, version="8", *flags):
    """Compiles `source` and returns its command. Calling csc directly avoids the need for a package feed."""
    root, assembly = get_dotnet_root(version), create_temporary_directory() / f"{(SOURCES / source).stem}.dll"
    references = [f"-r:{path}" for path in root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/System*.dll")]
    compiler = [
        root / "dotnet",
        next(root.glob("sdk/*/Roslyn/bincore/csc.dll")),
        "-nologo",
        "-optimize+",
        "-debug:portable",
    ]
    subprocess.run(
        [*compiler, *references, *flags, f"-out:{assembly}", SOURCES / source],
        env=get_managed_environment(),
        check=True,
    )
    framework = {"name": "Microsoft.NETCore.App", "version": f"{version}.0.0"}
    assembly.with_suffix(".runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": framework}})
    )
    return root / "dotnet", assembly


def get_jdk_bin_directory(version):
    return find_tool("javac", version).resolve().parent


@functools.cache
def build_java(source, version="25", *jars):
    """Compiles `source`. Returns its command, and a working directory that contains the source file."""
    directory = create_temporary_directory()
    source_copy = shutil.copy(SOURCES / source, directory)
    class_path = ":".join(map(str, [directory, *jars]))
    subprocess.run([get_jdk_bin_directory(version) / "javac", "-cp", class_path, source_copy], check=True)
    options = [
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "--enable-native-access=ALL-UNNAMED",
        "-cp",
        class_path,
    ]
    return (get_jdk_bin_directory(version) / "java", *options, (SOURCES / source).stem), directory
