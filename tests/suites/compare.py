#!/usr/bin/env python3
"""Run another project's test suite natively and under whofreed, and list each outcome that differs.

The suite is split into parts, and each part's results are saved. So a run can be interrupted and resumed, and
deleting a part's files runs it again. Each part runs in a network namespace with only loopback.
"""

import argparse
import collections
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
MODES = {"native": None, "run": [], "exact": ["--exact"]}
LOOPBACK_ONLY_PREFIX = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]
TIMEOUT_SECONDS = 3600


class CPython:
    def __init__(self, python):
        self.python = python

    def list_parts(self):
        return subprocess.check_output([self.python, "-m", "test", "--list-tests"], text=True).split()

    def get_command(self, part, results_path):
        # A network namespace does not confine a virtual machine's own sockets.
        options = ["--timeout=900", "--ignore=*VSOCK*", "--junit-xml", results_path]
        return [self.python, "-m", "test", *options, part]


class Package:
    """A package that ships its pytest suite. Its own `test()` excludes the same markers."""

    def __init__(self, python, name):
        self.python = python
        script = f"import {name}; print({name}.__path__[0])"
        self.root = Path(subprocess.check_output([python, "-c", script], text=True).strip())

    def list_parts(self):
        directories = {path.parent for path in self.root.rglob("test_*.py")}
        return sorted(".".join(directory.relative_to(self.root).parts) for directory in directories)

    def get_command(self, part, results_path):
        files = sorted(self.root.joinpath(*part.split(".")).glob("test_*.py"))
        marker_expression = "not slow and not network and not db"
        pytest = [self.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--rootdir", self.root]
        return [*pytest, "-m", marker_expression, "--junitxml", results_path, *files]


def run_part(suite, part, mode, options):
    results_path, report, log = (
        options.into / f"{part}.{mode}.{extension}" for extension in ("xml", "json", "log")
    )
    if log.exists():
        return
    whofreed_prefix = (
        [] if mode == "native" else [options.whofreed, "run", *MODES[mode], "--json", report, "--"]
    )
    command = [
        *LOOPBACK_ONLY_PREFIX,
        "env",
        "-uPYTHONDONTWRITEBYTECODE",
        "timeout",
        str(TIMEOUT_SECONDS),
        *whofreed_prefix,
        *suite.get_command(part, results_path),
    ]
    partial_log = log.with_suffix(".partial")
    with tempfile.TemporaryDirectory() as directory, partial_log.open("w") as output:
        subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    partial_log.rename(log)


def read_outcomes(path):
    if not path.exists():
        return {"(the whole part)": "gave no results"}
    outcomes = {}
    for case in ElementTree.parse(path).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        name = f"{case.get('classname', '')} {case.get('name')}".strip()
        outcomes[re.sub(r" at 0x\w+", "", name)] = outcome
    return outcomes


def print_summary(parts, mode, directory):
    """Prints each outcome that differs in `mode`. Returns True if none differs and there is no error."""
    counts = {"native": collections.Counter(), mode: collections.Counter()}
    finished_parts = [
        part
        for part in parts
        if all((directory / f"{part}.{mode_name}.log").exists() for mode_name in counts)
    ]
    difference_count = 0
    for part in finished_parts:
        native, instrumented = (read_outcomes(directory / f"{part}.{mode_name}.xml") for mode_name in counts)
        counts["native"].update(native.values())
        counts[mode].update(instrumented.values())
        changed_names = [
            name for name in sorted({*native, *instrumented}) if native.get(name) != instrumented.get(name)
        ]
        for name in changed_names[:10]:
            print(f"{part}: {name}: {native.get(name)} natively, {instrumented.get(name)} watched")
        report = directory / f"{part}.{mode}.json"
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
        errors = [finding for finding in findings if finding["severity"] == "error"]
        for finding in errors:
            print(f"{part}: {finding['kind']}: {finding['summary']}")
        difference_count += len(changed_names) + len(errors)
    print(f"{len(finished_parts)} of {len(parts)} parts")
    for name, counter in counts.items():
        print(f"{name}:", ", ".join(f"{count} {outcome}" for outcome, count in sorted(counter.items())))
    return difference_count == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="cpython, or a package such as numpy or pandas")
    parser.add_argument("--python", required=True, help="an interpreter that has the suite installed")
    parser.add_argument(
        "--into", required=True, type=lambda text: Path(text).resolve(), help="output directory"
    )
    parser.add_argument("--whofreed", default=ROOT / "build/release/bin/whofreed")
    parser.add_argument("--sides", nargs="*", choices=MODES, default=["native", "run"], help="modes to run")
    parser.add_argument("--exact", action="store_true", help="summarize the runs under --exact")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth part")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    suite = CPython(options.python) if options.suite == "cpython" else Package(options.python, options.suite)
    options.into.mkdir(parents=True, exist_ok=True)
    parts = suite.list_parts()[options.every - 1 :: options.every]
    with ThreadPoolExecutor(options.jobs) as pool:
        futures = [
            pool.submit(run_part, suite, part, mode, options) for part in parts for mode in options.sides
        ]
        for future in futures:
            future.result()
    sys.exit(
        not print_summary(
            parts, "exact" if options.exact or "exact" in options.sides else "run", options.into
        )
    )


if __name__ == "__main__":
    main()
