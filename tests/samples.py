"""Real reports of several kinds, generated once per process for the tests of the report formats."""

import copy
import functools
import json
import subprocess

from harness import (
    PROGRAMS,
    ROOT,
    SYSTEM_PYTHON,
    WHOFREED,
    build_program,
    create_temporary_directory,
    generate_core_dump,
    get_extension_environment,
    run_inspect,
    run_whofreed,
)

INJECTION_TEXT = '</pre><img src=x onerror="document.title=1">&amp; ]]> \x1b[2J\x00\x85\ufffe [a](b) {0}'
OVER_RELEASE_SCRIPT = (
    "import c_api\nclass A: pass\nitem = A(); other = [item]\n"
    "c_api.decref_argument(item)\ndel item\nprint(other)"
)


@functools.cache
def get_sample_reports():
    hunt_result = run_whofreed(
        SYSTEM_PYTHON,
        "-c",
        OVER_RELEASE_SCRIPT,
        subcommand="hunt",
        options=["--budget", "20"],
        env=get_extension_environment(SYSTEM_PYTHON),
    )
    return {
        "use_after_free": run_whofreed(SYSTEM_PYTHON, ROOT / "examples/dangling_field.py").report,
        "over_release": hunt_result.report,
        "deadlock": run_whofreed(
            SYSTEM_PYTHON, PROGRAMS / "deadlocks/locks.py", "gil", options=["--halt"]
        ).report,
        "memory": run_whofreed(build_program("terminations/aborts.cpp"), "bad_alloc").report,
        "core": run_inspect(
            generate_core_dump(
                create_temporary_directory(), build_program("terminations/aborts.cpp"), "throw"
            )
        ).report,
        "clean": run_whofreed("true").report,
    }


def make_malicious_report():
    """Returns a report in which every free-text field starts with markup and control characters."""
    enum_keys = {"kind", "severity", "role", "language", "origin", "mode", "fingerprint"}

    def inject_text(value, key=None):
        if isinstance(value, dict):
            return {name: inject_text(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [inject_text(item, key) for item in value]
        return INJECTION_TEXT + value if isinstance(value, str) and key not in enum_keys else value

    report = copy.deepcopy(get_sample_reports()["core"])
    report["findings"] = [
        finding
        for name in ("use_after_free", "over_release", "deadlock")
        for finding in get_sample_reports()[name]["findings"]
    ]
    return inject_text(report)


def save_reports(*reports):
    directory = create_temporary_directory()
    paths = [directory / f"répo rt {index}.json" for index in range(len(reports))]
    for path, report in zip(paths, reports, strict=True):
        path.write_text(json.dumps(report))
    return paths


def render_reports(format_name, *reports, options=()):
    return subprocess.check_output(
        [WHOFREED, "report", "--format", format_name, *options, *save_reports(*reports)], text=True
    )
