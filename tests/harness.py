"""Builds test programs, provides interpreters and runs whofreed."""

import asyncio
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

lazy import pytest
lazy import rattler

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
WHOFREED = str(ROOT / os.environ.get("WHOFREED", "build/test/bin/whofreed"))
AGENT_LIBRARY = Path(WHOFREED).parents[1] / "lib/whofreed/libwhofreed-agent.so"
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "whofreed-tests"
SYSTEM_PYTHON = "/usr/bin/python3"
FINDINGS_EXIT_CODE = 66

MODES = {
    "run": [],
    "run-mprotect": ["--guards", "mprotect"],
    "no-guards": ["--guards", "off"],
    "exact": ["--exact"],
    "exact-mprotect": ["--exact", "--guards", "mprotect"],
}

# program: (default version, argument that prints the version, conda-forge package)
TOOLS = {
    "go": ("1.27", "version", "go-nocgo"),
    "javac": ("25", "--version", "openjdk"),
    "node": ("26", "--version", "nodejs"),
    "rustc": ("1.100", "--version", "rust"),
}

_temporary_root = tempfile.TemporaryDirectory(prefix="whofreed-tests-")


@dataclass
class RunResult:
    exit_status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def errors(self):
        return [finding for finding in self.report["findings"] if finding["severity"] == "error"]

    @property
    def unwatched(self):
        return " ".join(self.report["coverage"]["unwatched"])

    def get_only_error(self, kind):
        assert [finding["kind"] for finding in self.errors] == [kind], self.stderr
        assert self.exit_status == FINDINGS_EXIT_CODE
        assert kind in self.stderr
        return self.errors[0]

    def assert_clean(self):
        assert (self.exit_status, self.report["findings"]) == (0, []), self.stderr


def run_whofreed(*command, subcommand="run", options=(), prefix=(), whofreed=WHOFREED, timeout=120, **kwargs):
    with tempfile.TemporaryDirectory() as directory:
        report_path = Path(directory) / "report.json"
        argv = [
            *prefix,
            whofreed,
            subcommand,
            *options,
            "--json",
            report_path,
            *["--"] * (subcommand != "inspect"),
            *command,
        ]
        kwargs.setdefault("cwd", directory)
        process = subprocess.run(
            argv, capture_output=True, text=True, errors="replace", timeout=timeout, **kwargs
        )
        assert report_path.exists(), process.stderr
        shell_status = 128 - process.returncode if process.returncode < 0 else process.returncode
        return RunResult(shell_status, process.stdout, process.stderr, json.loads(report_path.read_text()))


def run_inspect(target, **kwargs):
    return run_whofreed(str(target), subcommand="inspect", **kwargs)


def generate_core_dump(directory, *command):
    """Runs `command` in `directory` and returns its core file. core_pattern must be a relative core*."""
    script = 'ulimit -c unlimited; exec "$@"'
    subprocess.run(["sh", "-c", script, "sh", *command], cwd=directory, capture_output=True)
    (core,) = directory.glob("core*")
    return core


def get_native_output(*command, **kwargs):
    return subprocess.check_output(command, text=True, **kwargs)


def create_temporary_directory():
    return Path(tempfile.mkdtemp(dir=_temporary_root.name))


@functools.cache
def build_program(source, *flags, suffix=""):
    source = PROGRAMS / source
    program = create_temporary_directory() / (source.stem + suffix)
    if source.suffix == ".rs":
        compiler = [find_tool("rustc"), "--edition=2024", "-O", "-g"]
    else:
        driver = ["gcc"] if source.suffix == ".c" else ["g++", "-std=c++23"]
        compiler = [*driver, "-O2", "-g", "-w", "-pthread"]
    subprocess.run([*compiler, source, "-o", program, *flags], check=True)
    return program


def get_or_create_cached_directory(key, populate):
    """Returns the cached directory for `key`. On a miss, one test process calls `populate` to create it."""
    prefix = CACHE_DIRECTORY / hashlib.sha256(key.encode()).hexdigest()[:12]
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            populate(prefix)
            (prefix / "ready").touch()
    return prefix


@functools.cache
def get_conda_prefix(*specs):
    """Returns a cached environment with the conda-forge packages `specs`."""

    async def install(prefix):
        virtual_packages = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], list(specs), virtual_packages=virtual_packages)
        await rattler.install(records, prefix, show_progress=False)

    return get_or_create_cached_directory(" ".join(specs), lambda prefix: asyncio.run(install(prefix)))


@functools.cache
def find_tool(name, version=None):
    """Returns `name` from PATH if it has `version`, or else from conda-forge. TOOLS has the defaults."""
    default_version, version_argument, package = TOOLS[name]
    version = version or default_version
    if path := shutil.which(name):
        output = subprocess.run([path, version_argument], capture_output=True, text=True).stdout
        if (match := re.search(r"\d[\d.]*", output)) and f"{match[0]}.".startswith(f"{version}."):
            return Path(path)
    return get_conda_prefix(f"{package} {version}.*") / "bin" / name


@functools.cache
def get_venv_python(interpreter, *requirements):
    """Returns the interpreter of a cached virtual environment with the PyPI packages `requirements`."""

    def install(prefix):
        subprocess.run([interpreter, "-m", "venv", prefix], check=True)
        subprocess.run([prefix / "bin/pip", "install", "--quiet", *requirements], check=True)

    return get_or_create_cached_directory(" ".join([str(interpreter), *requirements]), install) / "bin/python"


def get_python(version, *packages):
    """Returns the interpreter for `version`: "3.9", the free-threaded "3.14t", or "system" for Debian's."""
    if version == "system":
        return Path(SYSTEM_PYTHON)
    release = version.rstrip("t")
    variant = f"*_cp{version.replace('.', '')}" if int(release[2:]) >= 13 else "*_cpython"
    try:
        return get_conda_prefix(f"python {release}.* {variant}", *packages) / "bin/python3"
    except Exception as error:
        # Mirrors of conda-forge can lack the newest free-threaded build. Any other failure is an error.
        if version != "3.15t" or "No candidates were found for python " not in str(error):
            raise
        reason = f"CPython {version} is not tested: the conda-forge channel has no such build"
        warnings.warn(reason, stacklevel=1)
        pytest.skip(reason)


@functools.cache
def get_extension_environment(interpreter, *flags):
    """Returns environment variables with which `interpreter` can import the test extension `c_api`."""
    include_directory = get_native_output(
        interpreter, "-c", "import sysconfig; print(sysconfig.get_path('include'))"
    ).strip()
    module = build_program(
        "extensions/c_api.c", "-O1", "-shared", "-fPIC", f"-I{include_directory}", *flags, suffix=".so"
    )
    return os.environ | {"PYTHONPATH": str(module.parent)}


def build_crate(source, interpreter, *flags):
    """Builds the crate `source` outside the checkout, and returns its output directory."""
    project = shutil.copytree(source, CACHE_DIRECTORY / source.name, dirs_exist_ok=True)
    cargo = find_tool("rustc").with_name("cargo")
    environment = os.environ | {"PYO3_PYTHON": str(interpreter), "RUSTC": str(find_tool("rustc"))}
    subprocess.run([cargo, "build", "-q", *flags], cwd=project, env=environment, check=True)
    return project / "target/debug"


def get_frames(finding, role):
    return [frame for event in finding["events"] if event["role"] == role for frame in event["frames"]]


def get_function_names(finding, role):
    return [frame["function"] for frame in get_frames(finding, role)]


def read_header_field(source, key):
    """Returns the words after `// key:` or `# key:` in the opening comment of `source`."""
    match = re.search(rf"^(?://|#) {key}: (.*)$", source.read_text(), re.MULTILINE)
    return match[1].split() if match else []


def assert_marked_lines(finding, *sources):
    """Asserts that each line of `sources` that ends in a role comment is in that role's stack."""
    marked_line_count = 0
    for source in sources:
        for line_number, text in enumerate(source.read_text().splitlines(), 1):
            if match := re.search(r"(?://|#) (allocated|freed|used|culprit|blocked|reused)$", text):
                locations = [
                    (Path(frame.get("file", "")).name, frame.get("line"))
                    for frame in get_frames(finding, match[1])
                ]
                assert (source.name, line_number) in locations, (match[1], locations)
                marked_line_count += 1
    assert marked_line_count
