"""Two packages bundle different versions of one library, and a Python script loads both."""

import functools
import os
import shutil

import pytest
from harness import (
    PROGRAMS,
    SYSTEM_PYTHON,
    build_program,
    create_temporary_directory,
    generate_core_dump,
    get_frames,
    run_inspect,
    run_whofreed,
)

SCRIPT = PROGRAMS / "conflicts/load_packages.py"
LOAD_LINES = {6, 7}
OLD, SAME_SONAME, NEW, CLIENT = "old/libold.so", "same/libtable.so", "new/libtable.so", "new/client.so"


def install_module(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(build_program(f"conflicts/{source}", "-shared", "-fPIC", *flags), path)


@functools.cache
def build_packages():
    root = create_temporary_directory() / "site-packages"
    for name, version in (OLD, 1), (SAME_SONAME, 1), (NEW, 2):
        install_module(root / name, "table.c", f"-DVERSION={version}", f"-Wl,-soname,{name.split('/')[1]}")
    install_module(root / CLIENT, "client.c", "-O0", "-DVERSION=2", root / NEW, "-Wl,-rpath,$ORIGIN")
    return root


def get_command(first, scope, statement, second=CLIENT):
    return [
        SYSTEM_PYTHON,
        "-S",
        SCRIPT,
        build_packages() / first,
        scope,
        build_packages() / second,
        statement,
    ]


def get_load_lines(finding):
    return {
        frame["line"] for frame in get_frames(finding, "allocated") if frame.get("file") == str(SCRIPT)
    } & LOAD_LINES


@pytest.mark.parametrize(
    ("scope", "statement", "variables", "expected"),
    [
        ("global", "second.pass_table()", {}, f"call of table_get_first from {CLIENT} is bound"),
        ("global", "second.read_created_table()", {}, f"call of table_create from {CLIENT} is bound"),
        ("global", "second.free_buffer()", {}, f"call of table_free_buffer from {CLIENT} is bound"),
        ("global", "second.free_names()", {}, f"call of table_copy_name from {CLIENT} is bound"),
        ("global", "second.table_get_default()", {}, "variable table_defaults"),
        ("global", "pass", {"TABLE_USES_CACHE": "1"}, "variable table_cache"),
        ("local", "second.table_release_name(call_for_pointer(first.table_get_name))", {}, "received data"),
        ("local", "pass", {"TABLE_IS_LOADED": "no"}, "aborted during its initialization"),
    ],
)
def test_conflict_names_both_files_and_imports(scope, statement, variables, expected):
    result = run_whofreed(*get_command(OLD, scope, statement), env=os.environ | variables)
    finding = result.get_only_error("library-conflict")
    assert OLD in finding["summary"]
    assert NEW in finding["summary"]
    assert expected in " ".join(finding["remarks"])
    assert get_load_lines(finding) == LOAD_LINES


def test_null_access_on_the_other_copys_data_is_a_hint():
    statement = "second.table_get_first(call_for_pointer(first.table_create))"
    finding = run_whofreed(*get_command(OLD, "local", statement)).get_only_error("crash")
    assert f"Hint: The copy of the library in {NEW} received data" in " ".join(finding["remarks"])


def test_file_shadowed_by_the_same_soname():
    finding = run_whofreed(*get_command(SAME_SONAME, "local", "second.pass_table()")).get_only_error(
        "library-conflict"
    )
    assert finding["summary"].startswith(f"{SAME_SONAME} conflicts with {NEW}: ")
    assert f"{NEW} was never loaded." in " ".join(finding["remarks"])


@pytest.mark.parametrize(
    ("statement", "options"),
    [("second.lock_twice()", ["--halt"]), ("second.wait_for_table()", ["--timeout", "1.5"])],
)
def test_wait_in_the_wrong_copy(statement, options):
    result = run_whofreed(*get_command(OLD, "global", statement), options=options)
    assert get_load_lines(result.get_only_error("library-conflict")) == LOAD_LINES


def test_core_of_an_uninstrumented_process(tmp_path):
    core = generate_core_dump(tmp_path, *get_command(OLD, "global", "second.pass_table()"))
    finding = run_inspect(core).get_only_error("library-conflict")
    assert finding["summary"].startswith(f"{OLD} conflicts with {NEW}: ")
    assert f"as a dependency of {CLIENT}" in " ".join(finding["remarks"])


def test_harmless_duplicate_is_silent():
    statement = (
        "second.pass_table(); second.read_created_table(); second.lock_twice(); first.table_get_default()"
    )
    run_whofreed(*get_command(OLD, "local", statement)).assert_clean()


@pytest.mark.parametrize(
    ("scope", "statement", "has_hint"),
    [
        ("local", "first.table_create(); second.table_get_first(None)", True),
        ("global", "second.read_value(None)", True),
        ("global", "second.read_shared_table()", True),
        ("global", "second.visit_value(None)", False),
    ],
)
def test_crash_without_evidence_gets_at_most_a_hint(scope, statement, has_hint):
    finding = run_whofreed(*get_command(OLD, scope, statement)).get_only_error("crash")
    assert any(remark.startswith("Hint: ") for remark in finding.get("remarks", [])) == has_hint


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("first.format_number(); second.format_number()", "library-conflict"),
        ("second.throw_error()", "crash"),
        ("second.advance_null_iterator()", "crash"),
    ],
)
def test_statically_linked_libstdcxx(statement, kind):
    install_module(build_packages() / "static/streams.so", "streams.cpp", "-O0", "-static-libstdc++")
    install_module(build_packages() / "shared/streams.so", "streams.cpp", "-O0")
    run_whofreed(*get_command("static/streams.so", "local", statement, "shared/streams.so")).get_only_error(
        kind
    )


@pytest.mark.parametrize("variants", [["PRODUCER", "CONSUMER"], ["WEAK_DEFAULT"]])
def test_names_that_plugins_share_are_no_conflict(variants):
    plugins = [build_program("conflicts/plugins.c", f"-D{name}", "-shared", "-fPIC") for name in variants]
    run_whofreed(build_program("conflicts/plugins.c", "-rdynamic"), *plugins).get_only_error("crash")
