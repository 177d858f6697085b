"""Builds a module of tests/programs/extensions for an interpreter, and runs a script with it."""

import functools
import os

from harness import build_program, get_native_output, get_python, run_whofreed


@functools.cache
def get_config_variable(interpreter, name):
    script = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return get_native_output(interpreter, "-c", script).strip()


def run_with_module(version, module, script, *flags, **kwargs):
    interpreter = get_python(version)
    include_option = f"-I{get_config_variable(interpreter, 'INCLUDEPY')}"
    library = build_program(
        f"extensions/{module}.c", "-O1", "-shared", "-fPIC", include_option, *flags, suffix=".so"
    )
    environment = os.environ | {"PYTHONPATH": str(library.parent)}
    return run_whofreed(
        interpreter, "-S", "-c", f"from {module} import *\n{script}", env=environment, **kwargs
    )
