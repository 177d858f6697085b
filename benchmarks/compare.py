#!/usr/bin/env python3
"""Time programs natively, under whofreed, with ASan preloaded and under Valgrind, side by side."""

import argparse
import os
import statistics
import sys
from pathlib import Path

from measure import MAX_CPU_SECONDS, WHOFREED, Sample, Tool, compile_program, make_tools, measure_command

# The test harness installs runtimes and packages.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import harness
import managed

WHOFREED_TOOLS = ["run", "exact"]
BASELINE_PREFIX = "baseline "
SLOW_TOOLS = {"exact", "valgrind"}  # one sample each, regardless of --repeat
WORKLOADS = {
    path.name: path
    for pattern in ("benchmarks/workloads/*.*", "tests/programs/managed/RuntimeSignals.*")
    for path in sorted(harness.ROOT.glob(pattern))
}
MANAGED_ROUNDS = "600"
JAVA_VERSION = "17"
# Below this native CPU time, the table shows wall time instead.
MIN_CPU_SECONDS = 0.05

SamplesByTool = dict[str, list[Sample]]


def get_interpreter(script: Path) -> Path:
    requirements = harness.read_header_field(script, "needs")
    if requirements == ["torch"]:  # PyPI's build depends on gigabytes of CUDA libraries
        return Path(harness.get_python("3.12", "pytorch-cpu"))
    return Path(
        harness.get_venv_python(harness.get_python("3.12"), *requirements)
        if requirements
        else harness.get_python("3.12")
    )


def get_command(workload: Path, python: str | None) -> list[object]:
    match workload.suffix:
        case ".py":
            return [python or get_interpreter(workload), workload]
        case ".cpp":
            return [compile_program(workload, harness.create_temporary_directory())]
        case ".cs":
            return [*managed.build_csharp(workload), MANAGED_ROUNDS]
        case ".java":
            # Without -Xmx the JVM sizes its heap from its own timings, which dominates any other difference.
            java, *arguments = managed.build_java(workload, JAVA_VERSION)[0]
            return [java, "-Xmx200m", *arguments, MANAGED_ROUNDS]
    return [workload]


def collect_samples(command: list[str], tools: dict[str, Tool], repeat: int) -> SamplesByTool:
    """Interleaves the tools and alternates their order, so that load and order affect all of them equally."""
    samples: SamplesByTool = {name: [] for name in tools}
    for iteration in range(repeat):
        for name in reversed(tools) if iteration % 2 else tools:
            if iteration == 0 or name.removeprefix(BASELINE_PREFIX) not in SLOW_TOOLS:
                samples[name].append(measure_command(tools[name], command))
    return samples


def compute_median_cpu_seconds(samples: list[Sample]) -> float:
    return statistics.median(sample.cpu_seconds for sample in samples)


def format_cost(name: str, samples: SamplesByTool, expected_output: bytes) -> str:
    wall_seconds = statistics.median(sample.wall_seconds for sample in samples[name])
    if any(sample.exit_status != 0 for sample in samples[name]):
        return f"over {MAX_CPU_SECONDS} s" if wall_seconds >= MAX_CPU_SECONDS else "fails"
    native_cpu_seconds = compute_median_cpu_seconds(samples["native"])
    if native_cpu_seconds < MIN_CPU_SECONDS:
        cost = f"{wall_seconds * 1000:.1f} ms wall"
    elif name == "native":
        cost = f"{native_cpu_seconds:.2f} s"
    else:
        cost = f"{compute_median_cpu_seconds(samples[name]) / native_cpu_seconds:.2f}x"
    peak_megabytes = max(sample.peak_megabytes for sample in samples[name])
    output_differs = any(sample.output != expected_output for sample in samples[name])
    return f"{cost}, {peak_megabytes:.0f} MB{' (other output)' if output_differs else ''}"


def format_baseline_ratio(name: str, samples: SamplesByTool) -> str:
    """Formats the median CPU time of the tool `name` as a multiple of the baseline build's."""
    current, baseline = samples[name], samples[BASELINE_PREFIX + name]
    if any(sample.exit_status != 0 for sample in current + baseline):
        return "fails"
    return f"{compute_median_cpu_seconds(current) / compute_median_cpu_seconds(baseline):.3f}"


def resolve_workload(argument: str) -> Path:
    path = Path(argument) if Path(argument).exists() else WORKLOADS.get(argument)
    if path is None:
        raise argparse.ArgumentTypeError(f"{argument} is neither a file nor one of {', '.join(WORKLOADS)}")
    return path.resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        type=resolve_workload,
        help=f"a .py or .cpp file, a program, or one of {', '.join(WORKLOADS)} (default: all of these)",
    )
    parser.add_argument("--whofreed", default=str(WHOFREED))
    parser.add_argument("--baseline", metavar="WHOFREED", help="a second build, to measure side by side")
    parser.add_argument("--python", help="for .py workloads (default: CPython 3.12 with what each needs)")
    parser.add_argument(
        "--tools",
        nargs="+",
        choices=[*WHOFREED_TOOLS, "asan", "valgrind"],
        default=["run", "asan", "valgrind"],
    )
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    if options.baseline and set(options.tools).isdisjoint(WHOFREED_TOOLS):
        parser.error("--baseline requires run or exact in --tools")
    return options


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    options = parse_options()
    names = ["native", *options.tools]
    baseline_names = [name for name in names if options.baseline and name in WHOFREED_TOOLS]
    os.environ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"

    headings = [*names, *(BASELINE_PREFIX + name for name in baseline_names)]
    headings += [f"{name} / baseline" for name in baseline_names]
    print_row("", *headings)
    print_row(*["---"] * (len(headings) + 1))
    for workload in options.workloads or WORKLOADS.values():
        command = [str(argument) for argument in get_command(workload, options.python)]
        available_tools = make_tools(options.whofreed, Path(command[0]))
        tools = {name: available_tools[name] for name in names}
        tools |= {BASELINE_PREFIX + name: make_tools(options.baseline)[name] for name in baseline_names}
        expected_output = measure_command(tools["native"], command).output  # also warms the file cache
        samples = collect_samples(command, tools, options.repeat)
        print_row(
            f"`{workload.name}`",
            *(format_cost(name, samples, expected_output) for name in tools),
            *(format_baseline_ratio(name, samples) for name in baseline_names),
        )


if __name__ == "__main__":
    main()
