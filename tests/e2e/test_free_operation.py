"""A summary says how a block was freed from the intercepted function, whatever the symbols are called."""

import re

import pytest
from harness import SYSTEM_PYTHON, build_program, run_whofreed

CONTRACT = """
[[handle]]
type = "Widget"
create = ["widget_new"]
release = ["widget_dealloc"]
use = ["widget_read"]
"""

SCRIPT = """
import ctypes, gc, sys
library = ctypes.PyDLL(sys.argv[1])
library.widget_new.restype = ctypes.c_void_p
class Wrapper:
    def __init__(self):
        self.handle, self.cycle = ctypes.c_void_p(library.widget_new()), self
    def __del__(self):
        library.widget_dealloc(self.handle)
handle = Wrapper().handle
gc.collect()
library.widget_read(handle)
"""


def test_release_function_named_dealloc_is_not_a_resize(tmp_path):
    library = build_program("managed/dealloc_widget.c", "-shared", "-fPIC", suffix=".so")
    contract_path = tmp_path / "widget.toml"
    contract_path.write_text(CONTRACT)
    result = run_whofreed(
        SYSTEM_PYTHON, "-c", SCRIPT, library, options=["--shield", "--contract", contract_path]
    )
    finding = result.get_only_error("use-after-free")
    assert re.search(r"a Widget that widget_dealloc .*had freed", finding["summary"])
    assert "resiz" not in finding["remedy"].lower()


@pytest.mark.parametrize(
    ("second_call", "expected_detail"),
    [("free(block)", "freed it again"), ("realloc(block, 64)", "resized it")],
)
def test_double_free_distinguishes_realloc(second_call, expected_detail):
    script = (
        "import ctypes; libc = ctypes.CDLL(None); libc.malloc.restype = ctypes.c_void_p\n"
        f"block = ctypes.c_void_p(libc.malloc(32)); libc.free(block); libc.{second_call}"
    )
    finding = run_whofreed(SYSTEM_PYTHON, "-c", script).get_only_error("double-free")
    assert finding["events"][0]["detail"] == expected_detail
