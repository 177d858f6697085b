""".NET and the JVM: their frames, their finalizers and their signals."""

import random
import shutil
import subprocess

import pytest
from harness import assert_marked_lines, get_frames, get_function_names, get_native_output, run_whofreed
from managed import CONTRACT_OPTIONS, SOURCES, build_csharp, build_java, get_managed_environment

JAVA_VERSIONS = ["17", "25"]
GC_STRESS_ENVIRONMENT = {"DOTNET_GCgen0size": "10000", "DOTNET_TieredCompilation": "0"}


def detect_use_after_free(*command, options=(), **kwargs):
    options = ["--collections", "--exact", "--halt", *options]
    return run_whofreed(*command, options=options, env=get_managed_environment(), **kwargs).get_only_error(
        "use-after-free"
    )


def test_hunt_explains_an_early_finalizer_in_csharp():
    result = run_whofreed(
        *build_csharp("EarlyFinalizer.cs"),
        "2",
        subcommand="hunt",
        options=["--budget", "20", *CONTRACT_OPTIONS],
        env=get_managed_environment(),
    )
    finding = result.get_only_error("use-after-free")
    assert_marked_lines(finding, SOURCES / "EarlyFinalizer.cs")
    assert finding["summary"].startswith(
        "the finalizer thread released a Widget in widget_free (EarlyFinalizer.cs:"
    )
    assert "The Wrapper became unreachable" in finding["remedy"]
    assert "GC.KeepAlive" in finding["remedy"]
    assert get_function_names(finding, "allocated")[1:4] == [
        "widget_new",
        "Wrapper..ctor",
        "EarlyFinalizer.ReadWithoutKeepAlive",
    ]
    assert {frame["language"] for frame in get_frames(finding, "used")} == {"native", "dotnet"}


def test_csharp_fixed_variant_is_silent():
    result = run_whofreed(
        *build_csharp("EarlyFinalizer.cs"),
        "1",
        "fixed",
        options=["--collections", "--exact", *CONTRACT_OPTIONS],
        env=get_managed_environment(),
    )
    result.assert_clean()
    assert result.stdout == "done\n"


@pytest.mark.parametrize("defect", ["mismatched", "corrupted"])
def test_unusable_pdb_loses_only_line_numbers(defect, tmp_path):
    dotnet, assembly = build_csharp("EarlyFinalizer.cs")
    shutil.copytree(assembly.parent, tmp_path, dirs_exist_ok=True)
    mismatched_pdb = build_csharp("RuntimeSignals.cs")[1].with_suffix(".pdb").read_bytes()
    (tmp_path / "EarlyFinalizer.pdb").write_bytes(
        mismatched_pdb if defect == "mismatched" else b"BSJB" + random.Random(1).randbytes(999)
    )
    finding = detect_use_after_free(dotnet, tmp_path / "EarlyFinalizer.dll", "10")
    assert "EarlyFinalizer.ReadWithoutKeepAlive" in get_function_names(finding, "used")
    assert not any("line" in frame for frame in get_frames(finding, "used") if frame["language"] == "dotnet")


@pytest.mark.parametrize("version", JAVA_VERSIONS)
@pytest.mark.parametrize("execution_mode", ["-Xint", "-Xcomp"])
def test_early_finalizer_in_java(version, execution_mode):
    (launcher, *arguments), directory = build_java("EarlyFinalizer.java", version)
    compile_options = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,EarlyFinalizer*::*"]
    finding = detect_use_after_free(
        launcher, execution_mode, *compile_options, *arguments, "finalizer", "20", cwd=directory
    )
    assert_marked_lines(finding, SOURCES / "EarlyFinalizer.java")
    assert "EarlyFinalizer.main" in get_function_names(finding, "used")
    assert "EarlyFinalizer$Finalized.finalize" in get_function_names(finding, "freed")
    assert "reachabilityFence" in finding["remedy"]


@pytest.mark.parametrize("version", JAVA_VERSIONS)
@pytest.mark.parametrize(("scenario", "wrapper"), [("cleaner", "wrapper"), ("buffer", "direct buffer")])
def test_java_cleaners(scenario, wrapper, version):
    command, directory = build_java("EarlyFinalizer.java", version)
    finding = detect_use_after_free(*command, scenario, "20", cwd=directory)
    assert finding["summary"].startswith("a cleaner thread released")
    assert f"The {wrapper} became unreachable" in finding["remedy"]


@pytest.mark.parametrize("version", JAVA_VERSIONS)
@pytest.mark.parametrize("scenario", ["finalizer", "cleaner", "buffer"])
def test_java_fixed_variant_is_silent(scenario, version):
    command, directory = build_java("EarlyFinalizer.java", version)
    run_whofreed(
        *command,
        scenario,
        "0.5",
        "fixed",
        options=["--collections", "--exact"],
        env=get_managed_environment(),
        cwd=directory,
    ).assert_clean()


@pytest.mark.parametrize("runtime", ["dotnet", *JAVA_VERSIONS])
def test_runtime_signal_handlers_still_work(runtime):
    command = [
        *(
            build_csharp("RuntimeSignals.cs")
            if runtime == "dotnet"
            else build_java("RuntimeSignals.java", runtime)[0]
        ),
        "20",
    ]
    result = run_whofreed(*command, env=get_managed_environment())
    result.assert_clean()
    assert result.stdout == get_native_output(*command, env=get_managed_environment())


def test_stack_overflow_terminates_dotnet_as_it_does_natively():
    command = [*build_csharp("RuntimeSignals.cs"), "overflow"]
    result = run_whofreed(*command, env=get_managed_environment())
    assert "Stack overflow" in result.stderr
    assert (
        result.report["outcome"]["signal"]
        == -subprocess.run(command, env=get_managed_environment(), capture_output=True).returncode
    )
    assert "RuntimeSignals.Recurse" in str(
        [event["frames"] for event in result.get_only_error("crash")["events"]]
    )


def test_shield_lets_the_job_finish_and_reports_deferred_releases():
    command = [*build_csharp("EarlyFinalizer.cs"), "4"]
    result = run_whofreed(
        *command,
        options=["--shield", *CONTRACT_OPTIONS],
        env=get_managed_environment(**GC_STRESS_ENVIRONMENT),
    )
    assert (result.stdout, result.report["outcome"]["exit_code"]) == ("done\n", 0)
    finding = result.get_only_error("use-after-free")
    assert_marked_lines(finding, SOURCES / "EarlyFinalizer.cs")
    assert "The shield had deferred" in finding["remarks"][0]
    run_whofreed(
        *build_csharp("EarlyFinalizer.cs"),
        "2",
        "fixed",
        options=["--shield", *CONTRACT_OPTIONS],
        env=get_managed_environment(**GC_STRESS_ENVIRONMENT),
    ).assert_clean()
