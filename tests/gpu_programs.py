"""Builds and checks the CUDA programs that run on the real driver and on its test double."""

import functools
import re

from harness import PROGRAMS, assert_marked_lines, build_program, read_header_field, run_whofreed

CUDA_BUGS = sorted(path for path in (PROGRAMS / "gpu").glob("cuda_*.c") if read_header_field(path, "remedy"))
ORDERING_METHODS = ["event", "stream", "context", "query", "callback"]


@functools.cache
def build_driver_double(*flags):
    """Returns the linker flags for a libcuda.so.1 that runs no work."""
    library = build_program(
        "gpu/cuda_double.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic", *flags, suffix=".so"
    )
    library = library.rename(library.with_name("libcuda.so.1"))
    return library, f"-Wl,-rpath,{library.parent}"


def run_gpu_mode(*command, options=(), **kwargs):
    return run_whofreed(*command, options=["--gpu", *options], **kwargs)


def check_gpu_bug(result, source):
    """Asserts that `result` has one finding, with the lines and the remedy that `source` names."""
    finding = result.get_only_error("use-after-free")
    assert len(result.report["findings"]) == 1, result.stderr
    assert_marked_lines(finding, source)
    assert all(word in finding["remedy"] for word in read_header_field(source, "remedy"))
    assert re.match(r"stream 0x|queue 0x|the default stream", finding["events"][0]["stream"])
    return finding
