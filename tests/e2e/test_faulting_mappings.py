"""A fault in a mapping names that mapping. test_bugs.py checks the stacks and the fixed variants."""

import pytest
from harness import assert_marked_lines, build_program, run_whofreed
from managed import SOURCES, build_java


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("read_only_mapping", "wrote to a read-only mapping of read_only_mapping that main ("),
        ("protected_page", "wrote to memory that main (protected_page.c:10) had made read-only"),
        ("truncated_file", "read past the end of the file in a mapping of memfd:table that main ("),
    ],
)
def test_summary_names_the_mapping(name, expected):
    assert expected in run_whofreed(build_program(f"bugs/{name}.c")).get_only_error("crash")["summary"]


def test_hotspot_error_handler_keeps_the_unmapping():
    command, directory = build_java("UnmappedFile.java")
    finding = run_whofreed(*command, cwd=directory).get_only_error("use-after-free")
    assert_marked_lines(finding, SOURCES / "UnmappedFile.java")
