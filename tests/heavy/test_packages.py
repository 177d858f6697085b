"""Each installation method, as an unprivileged user, and the docs' commands for a checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from harness import (
    FINDINGS_EXIT_CODE,
    ROOT,
    SYSTEM_PYTHON,
    build_program,
    get_conda_prefix,
    get_native_output,
    get_python,
    get_venv_python,
)

import docs

UNPRIVILEGED_PREFIX = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)


@pytest.fixture(scope="module")
def home():
    """An unprivileged user's home directory, which contains a Git repository of the working tree."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for file in get_native_output("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
            (directory / "checkout" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, directory / "checkout" / file)
        shutil.copy(ROOT / "examples/dangling_field.py", directory / "job.py")
        if UNPRIVILEGED_PREFIX:
            subprocess.run(["chown", "-R", "65534", directory], check=True)
        run_as_user(
            directory,
            "cd checkout; git init -q; git add -A; git -c user.name=t -c user.email=t@localhost commit -qm t",
        )
        run_as_user(directory, f"{SYSTEM_PYTHON} -m venv tools; tools/bin/pip -q install build pipx uv")
        yield directory


def run_as_user(home, script, exit_status=0):
    compiler_directory = Path(shutil.which("c++")).parent
    environment = os.environ | {
        "HOME": str(home),
        "PATH": f"{home}/tools/bin:{compiler_directory}:/usr/bin:/bin",
        "UV_NATIVE_TLS": "1",
    }
    process = subprocess.run(
        [*UNPRIVILEGED_PREFIX, "sh", "-ec", script], cwd=home, env=environment, capture_output=True, text=True
    )
    assert process.returncode == exit_status, process.stdout + process.stderr
    return process.stdout + process.stderr


def assert_explains(home, whofreed):
    assert "job.py:16 had freed" in run_as_user(
        home, f"{whofreed} run -- {SYSTEM_PYTHON} job.py", FINDINGS_EXIT_CODE
    )


def assert_reports_two_bugs(report_path):
    findings = json.loads(report_path.read_text())["findings"]
    assert [(finding["kind"], "main (two_bugs.c" in finding["summary"]) for finding in findings] == [
        ("use-after-free", True),
        ("double-free", True),
    ]


def assert_no_absolute_rpath(directory):
    """An absolute RPATH in a package would load libraries from a directory of the build machine."""
    binaries = [
        path for path in directory.rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"
    ]
    assert {"whofreed", "libwhofreed-agent.so"} <= {path.name for path in binaries}
    for binary in binaries:
        assert not re.search(r"R(UN)?PATH.*[\[:]/", get_native_output("readelf", "-d", binary)), binary


def assert_runs_on_stock_debian_12(package, directory):
    """Installs the .deb `package` with apt into a minimal Debian 12, and runs a buggy program there."""
    subprocess.run(["dpkg", "-x", package, directory / "contents"], check=True)
    assert_no_absolute_rpath(directory / "contents")
    hooks = [
        f"upload {package} /whofreed.deb",
        f"upload {build_program('two_bugs.c')} /bug",
        'chroot "$1" apt-get install -qq -y /whofreed.deb',
        'chroot "$1" chmod +x /bug',
        f'chroot "$1" whofreed run --json /found.json -- /bug; test $? = {FINDINGS_EXIT_CODE}',
        f"download /found.json {directory}/found.json",
    ]
    options = ["--variant=apt", *(f"--customize-hook={hook}" for hook in hooks)]
    subprocess.run(["mmdebstrap", *options, "bookworm", "/dev/null"], stdin=subprocess.DEVNULL, check=True)
    assert_reports_two_bugs(directory / "found.json")


@pytest.fixture(scope="module")
def wheel(home):
    subprocess.run([sys.executable, ROOT / "packaging/portable_wheel.py", "--out", home / "dist"], check=True)
    return next((home / "dist").glob("*manylinux_2_28_x86_64.whl"))


def test_wheel_through_pip_pipx_and_uvx(home, wheel):
    run_as_user(
        home, f"{SYSTEM_PYTHON} -m venv fresh; fresh/bin/pip -q install {wheel} pytest; pipx install {wheel}"
    )
    for whofreed in (
        "fresh/bin/whofreed",
        ".local/bin/whofreed",
        f"uvx --python {SYSTEM_PYTHON} --from {wheel} whofreed",
    ):
        assert_explains(home, whofreed)
    run_as_user(home, "echo 'def test_it(): import ctypes; ctypes.string_at(8)' >test_it.py")
    assert "null pointer" in run_as_user(home, "fresh/bin/pytest --whofreed test_it.py", 1)


def test_wheel_on_python_3_6(wheel):
    interpreter = get_venv_python(get_python("3.6"), "pip>=21", "pytest")
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run([interpreter, "-m", "pip", "install", "-q", "--prefix", directory, wheel], check=True)
        Path(directory, "test_it.py").write_text("def test_it(): import ctypes; ctypes.string_at(8)")
        environment = os.environ | {
            "PATH": f"{directory}/bin:/usr/bin:/bin",
            "PYTHONPATH": f"{directory}/lib/python3.6/site-packages",
        }
        command = [interpreter, "-m", "pytest", "--whofreed", "test_it.py"]
        process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert (process.returncode, "null pointer" in process.stdout) == (1, True), (
        process.stdout + process.stderr
    )


def test_wheel_contents(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    licensed_packages = {path.name for path in tmp_path.glob("*.data/data/share/doc/whofreed/bundled/*/")}
    assert {"elfutils", "libiberty-dev", "libstdcxx", "tomlplusplus"} <= licensed_packages
    assert not list(tmp_path.rglob("libstdc++*"))
    assert_no_absolute_rpath(tmp_path)


def test_wheel_in_a_root_with_only_glibc_2_28(wheel, tmp_path):
    toolchain = get_conda_prefix("gcc_impl_linux-64 16.*", "sysroot_linux-64 2.28.*")
    root_directory = tmp_path / "system"
    (root_directory / "proc").mkdir(parents=True)
    shutil.copytree(
        toolchain / "x86_64-conda-linux-gnu/sysroot/lib64",
        root_directory / "lib64",
        ignore=lambda _, names: [n for n in names if ".so" not in n],
        symlinks=True,
    )
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--ignore-installed",
            "--prefix",
            root_directory / "usr",
            wheel,
        ],
        check=True,
    )
    compiler = toolchain / "bin/x86_64-conda-linux-gnu-gcc"
    subprocess.run(
        [compiler, "-g", "-w", "-pthread", ROOT / "tests/programs/two_bugs.c", "-o", root_directory / "bug"],
        check=True,
    )
    unshare_command = [
        "unshare",
        *["--map-root-user"] * (os.geteuid() != 0),
        "--pid",
        "--fork",
        f"--root={root_directory}",
        "--mount-proc=/proc",
    ]
    assert (
        subprocess.run(
            [*unshare_command, "/usr/bin/whofreed", "run", "--json", "/found.json", "--", "/bug"]
        ).returncode
        == FINDINGS_EXIT_CODE
    )
    assert_reports_two_bugs(root_directory / "found.json")


@pytest.mark.parametrize("source_kind", ["sdist", "git"])
def test_from_source(source_kind, home):
    run_as_user(home, "pyproject-build --sdist -o source checkout")
    source = "source/*.tar.gz" if source_kind == "sdist" else f"git+file://{home}/checkout"
    run_as_user(home, f"{SYSTEM_PYTHON} -m venv {source_kind}; {source_kind}/bin/pip -q install {source}")
    assert_explains(home, f"{source_kind}/bin/whofreed")
    assert "lib/whofreed/libdw" in run_as_user(home, f"ldd {source_kind}/bin/whofreed")


def test_commands_for_a_checkout(home, tmp_path):
    checkout = shutil.copytree(home / "checkout", tmp_path / "checkout")
    subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--system-site-packages", tmp_path / "venv"], check=True)
    environment = docs.get_environment(
        tmp_path / "venv/bin", get_venv_python(SYSTEM_PYTHON, "pystack").parent
    ) | {"HOME": str(tmp_path)}
    # Dry-run the slow targets: the tests would recurse, and the wheel has separate tests.
    dry_run_prelude = (
        'make() { case $1 in test*|wheel|format|benchmark) set -- -n "$@";; esac; env make "$@"; }\n'
    )
    for _, commands in docs.find_blocks("sh checkout"):
        docs.run_commands(dry_run_prelude + commands, checkout, environment, timeout=1800)
    shutil.copytree(tmp_path / ".local", home / "installed")
    assert_explains(home, "installed/bin/whofreed")
    assert_runs_on_stock_debian_12(next(checkout.glob("dist/*.deb")), tmp_path)


def test_make_toolchain_replaces_the_distributions_compiler(home, tmp_path):
    checkout = shutil.copytree(home / "checkout", tmp_path / "checkout")
    environment = docs.get_environment() | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    subprocess.run(["make", "toolchain", "tools", "deb"], cwd=checkout, env=environment, check=True)
    assert_runs_on_stock_debian_12(next(checkout.glob("dist/*.deb")), tmp_path)
