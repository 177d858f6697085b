"""Times steady-state GPU training natively, under `run` and under `run --gpu`, and checks memory growth.

Run it with an interpreter that has PyTorch, torchvision and transformers, on a machine with an NVIDIA GPU.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOAD = [sys.executable, str(ROOT / "benchmarks/gpu_training.py")]


def run_workload(prefix: list[str], name: str) -> str:
    return subprocess.run([*prefix, *WORKLOAD, name], stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whofreed", default=str(ROOT / "build/release/bin/whofreed"))
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("workloads", nargs="*", default=["resnet50", "gpt2", "mlp"])
    options = parser.parse_args()
    run = [options.whofreed, "run", "--log", "/dev/null"]
    prefixes = {"native": [], "run": [*run, "--"], "run --gpu": [*run, "--gpu", "--"]}
    for name in options.workloads:
        samples = [
            [float(run_workload(prefix, name)) for prefix in prefixes.values()]
            for _ in range(options.samples)
        ]
        medians = [statistics.median(column) for column in zip(*samples, strict=True)]
        cells = (
            f"{tool} {seconds * 1000:.2f} ms ({seconds / medians[0]:.2f})"
            for tool, seconds in zip(prefixes, medians, strict=True)
        )
        print(f"{name}:", ", ".join(cells), flush=True)
    print(run_workload(prefixes["run --gpu"], "memory"), end="")


if __name__ == "__main__":
    main()
