"""`cmake --install`, with the manual page and the completions. The packages' tests are heavy."""

import re
import subprocess

import pytest
from harness import ROOT, WHOFREED, build_program, get_native_output, run_whofreed

SUBCOMMANDS = ["run", "hunt", "inspect", "report"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("my prefix")
    subprocess.run(["cmake", "--install", ROOT / "build/test", "--prefix", directory], check=True)
    return directory


def test_installed_program_works(prefix):
    run_whofreed(build_program("bugs/read_after_free.c"), whofreed=prefix / "bin/whofreed").get_only_error(
        "use-after-free"
    )


def get_needed_libraries(binary):
    """Returns the names, without versions, of the shared libraries that `binary` links against."""
    return set(re.findall(r"NEEDED.*\[(.*)\.so", get_native_output("readelf", "-d", binary)))


def test_program_loads_no_shared_cpp_runtime(prefix):
    libraries = get_native_output("ldd", prefix / "bin/whofreed")
    assert "libdw" in libraries
    assert "libstdc++" not in libraries
    assert "libgcc_s" not in libraries


def test_agent_libraries_need_only_glibc(prefix):
    libraries = list((prefix / "lib/whofreed").rglob("*.so"))
    assert libraries
    for library in libraries:
        assert get_needed_libraries(library) <= {"ld-linux-x86-64", "libc", "libdl", "libpthread"}, library


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_option_is_in_the_manuals(subcommand, prefix):
    man_page = (prefix / "share/man/man1/whofreed.1").read_text().replace("\\-", "-")
    docs = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for option in set(re.findall(r"--[a-z][a-z-]+", get_native_output(WHOFREED, subcommand, "--help"))) - {
        "--help"
    }:
        assert option in man_page
        assert option in docs


def test_bash_completion(prefix):
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _whofreed "$1"; echo "${COMPREPLY[@]}"'
    completion_command = [
        "bash",
        "-c",
        script,
        prefix / "share/bash-completion/completions/whofreed",
        WHOFREED,
    ]
    assert get_native_output(*completion_command, "r") == "run report\n"
    assert get_native_output(*completion_command, "run", "--sh") == "--shield --shield-memory\n"
    assert get_native_output(*completion_command, "run", "--", "--sh") == "\n"


def test_zsh_completion(prefix):
    script = 'compadd() { print -- "$@" }; words=("$@"); CURRENT=$#; complete() { . "$FILE" }; complete'
    file = prefix / "share/zsh/site-functions/_whofreed"
    assert "--budget" in get_native_output(
        "env", f"FILE={file}", "zsh", "-fc", script, "zsh", WHOFREED, "hunt", "--b"
    )
