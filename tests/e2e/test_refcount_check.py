"""The reference count check: running frames, traversals with side effects, and one error for one bug."""

import pytest
from extension_modules import run_with_module
from harness import get_function_names

PRELUDE = "import gc\nclass Item: pass\n"
VERSIONS = ["3.6", "3.10", "system", "3.13", "3.15"]

# Each kind of frame holds `item` during a collection, and so does a container.
FRAMES_SCRIPT = """import sys
def collect(item, *others):
    sys._getframe()
    gc.collect()
def generate(item):
    yield collect(item, item)
def capture(item):
    def get_item(): return item
    list(generate(item))
    return [collect(alias) for alias in [get_item()]]
class Finalized:
    def __del__(self): gc.collect()
def release(item, finalized): pass
items = [Item()]
capture(items[0])
release(items[0], Finalized())
"""


def find_only_error(version, script, kind):
    run_with_module(version, "traversals", PRELUDE + script, "-DFIXED").assert_clean()
    return run_with_module(version, "traversals", PRELUDE + script).get_only_error(kind)


@pytest.mark.parametrize("version", VERSIONS)
def test_local_variable_does_not_hide_an_extra_visit(version):
    script = "def main():\n item = Item(); holder = make_holder(item); gc.collect()\nmain()"
    finding = find_only_error(version, FRAMES_SCRIPT + script, "traverse-mismatch")
    assert get_function_names(finding, "culprit") == ["traverse_holder"]


def test_traversal_that_deallocates():
    finding = find_only_error(
        "system", "holder = make_holder([[], []], True); gc.collect()", "traverse-mismatch"
    )
    assert "traverse_holder deallocated a list" in finding["summary"]


def test_one_bug_that_damages_many_objects_is_one_error():
    script = "items = [\n" + " Item(),\n" * 12 + "]\ncopy = copy_list(items); gc.collect()"
    assert find_only_error("system", script, "over-release")["count"] > 1
