"""Real Java libraries, build tools, further releases, and runtimes that get only native frames."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from harness import (
    ROOT,
    assert_marked_lines,
    build_program,
    get_conda_prefix,
    get_function_names,
    get_native_output,
    get_or_create_cached_directory,
    run_whofreed,
)
from managed import (
    CONTRACT_OPTIONS,
    SOURCES,
    build_csharp,
    build_java,
    get_dotnet_root,
    get_managed_environment,
)

SOURCE_DIRECTORY = Path(__file__).parent
PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>
<TargetFramework>net8.0</TargetFramework><UseAppHost>false</UseAppHost></PropertyGroup></Project>"""
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId>
<version>1</version><properties><maven.compiler.source>25</maven.compiler.source>
<maven.compiler.target>25</maven.compiler.target></properties><dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>
</project>"""
JUNIT = """public class EarlyTest {
  @org.junit.Test public void twice() {
    System.loadLibrary("widget");
    long widget = EarlyFinalizer.create(1); // allocated
    EarlyFinalizer.destroy(widget); // freed
    EarlyFinalizer.destroy(widget); // used
  }
}"""
SCRIPTS = {
    "ruby": [
        "ruby",
        "-e",
        "def f; f; end; begin; f; rescue SystemStackError; p (1..10**6).map(&:to_s).size; end",
    ],
    "r-base": ["Rscript", "-e", "set.seed(1); print(sum(solve(matrix(runif(1e4), 100))))"],
}


def download_jar(artifact):
    def copy_dependency(directory):
        subprocess.run(
            ["mvn", "-q", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={directory}"],
            check=True,
        )

    return next(get_or_create_cached_directory(artifact, copy_dependency).glob("*.jar"))


def test_rocksdb_iterator_outlives_its_database():
    command, directory = build_java(
        SOURCE_DIRECTORY / "RocksDbIterator.java", "25", download_jar("org.rocksdb:rocksdbjni:11.14.0")
    )
    run_whofreed(*command, "fixed", cwd=directory).assert_clean()
    finding = run_whofreed(*command, cwd=directory).get_only_error("use-after-free")
    assert_marked_lines(finding, SOURCE_DIRECTORY / "RocksDbIterator.java")
    assert "RocksDB.close" in get_function_names(finding, "freed")


def test_jna_memory_is_freed_by_a_cleaner():
    command, directory = build_java(
        SOURCE_DIRECTORY / "JnaMemory.java", "21", download_jar("net.java.dev.jna:jna:5.19.1")
    )
    finding = run_whofreed(
        *command, options=CONTRACT_OPTIONS, cwd=directory, env=get_managed_environment()
    ).get_only_error("use-after-free")
    assert_marked_lines(finding, SOURCE_DIRECTORY / "JnaMemory.java")
    assert finding["summary"].startswith("a cleaner thread released")
    run_whofreed(*command, "fixed", cwd=directory, env=get_managed_environment()).assert_clean()


def test_mvn_test(tmp_path):
    (tmp_path / "pom.xml").write_text(POM)
    sources = tmp_path / "src/test/java"
    sources.mkdir(parents=True)
    shutil.copy(SOURCES / "EarlyFinalizer.java", sources)
    (sources / "EarlyTest.java").write_text(JUNIT)
    result = run_whofreed("mvn", "test", cwd=tmp_path, env=get_managed_environment(), timeout=600)
    assert_marked_lines(result.get_only_error("double-free"), sources / "EarlyTest.java")
    assert "BUILD SUCCESS" in result.stdout


def test_dotnet_run(tmp_path):
    (tmp_path / "shop.csproj").write_text(PROJECT)
    (tmp_path / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>"
    )
    shutil.copy(SOURCES / "EarlyFinalizer.cs", tmp_path)
    command = [get_dotnet_root("8") / "dotnet", "run", "-c", "Release", "--disable-build-servers", "--", "2"]
    result = run_whofreed(
        *command, subcommand="hunt", cwd=tmp_path, env=get_managed_environment(), timeout=300
    )
    assert_marked_lines(result.get_only_error("use-after-free"), tmp_path / "EarlyFinalizer.cs")


def test_dotnet_test():
    sdk = next(get_dotnet_root("8").glob("sdk/*/"))
    object_model_assembly = sdk / "Microsoft.VisualStudio.TestPlatform.ObjectModel.dll"
    dotnet, assembly = build_csharp(
        SOURCE_DIRECTORY / "Widgets.TestAdapter.cs",
        "8",
        "-target:library",
        "-unsafe",
        "-optimize-",
        f"-r:{object_model_assembly}",
    )
    result = run_whofreed(
        dotnet, "test", assembly, "--framework", ".NETCoreApp,Version=v8.0", env=get_managed_environment()
    )
    assert "Passed!" in result.stdout, result.stderr
    assert_marked_lines(result.get_only_error("double-free"), SOURCE_DIRECTORY / "Widgets.TestAdapter.cs")


@pytest.mark.parametrize("version", ["9", "10"])
def test_later_dotnet(version):
    result = run_whofreed(
        *build_csharp("EarlyFinalizer.cs", version),
        "2",
        subcommand="hunt",
        options=["--budget", "20"],
        env=get_managed_environment(),
    )
    assert_marked_lines(result.get_only_error("use-after-free"), SOURCES / "EarlyFinalizer.cs")


def test_onnx_runtime_contract():
    prefix = get_conda_prefix("onnxruntime-cpp * *cpu*")
    header_path = next(prefix.rglob("onnxruntime_c_api.h"))
    flags = [f"-I{header_path.parent}", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime"]
    program = build_program(SOURCE_DIRECTORY / "onnx.c", *flags)
    finding = run_whofreed(program).get_only_error("use-after-free")
    assert_marked_lines(finding, SOURCE_DIRECTORY / "onnx.c")
    assert (finding["object_type"], "ReleaseValue" in get_function_names(finding, "freed")) == (
        "OrtValue",
        True,
    )
    run_whofreed(program, "fixed", options=["--shield"]).assert_clean()
    slots = re.findall(r"(\w+)@(\d+)", str(tomllib.loads((ROOT / "contracts/onnxruntime.toml").read_text())))
    static_assertions = "".join(
        f"_Static_assert(__builtin_offsetof(OrtApi, {name}) == 8 * {slot});" for name, slot in slots
    )
    subprocess.run(
        ["gcc", "-fsyntax-only", "-include", header_path, "-xc", "-"],
        input=static_assertions,
        text=True,
        check=True,
    )


@pytest.mark.parametrize("package", SCRIPTS)
def test_other_runtimes_run_unchanged(package):
    command = [get_conda_prefix(package) / "bin" / SCRIPTS[package][0], *SCRIPTS[package][1:]]
    result = run_whofreed(*command)
    result.assert_clean()
    assert result.stdout == get_native_output(*command)
