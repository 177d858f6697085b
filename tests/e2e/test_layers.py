"""Every include in src/ names its own layer or a lower one."""

import re
from pathlib import Path

import pytest

SOURCE_DIRECTORY = Path(__file__).resolve().parents[2] / "src"

# Lowest first. Directories in one row may not include each other. A subdirectory belongs to its parent's
# layer unless it has its own entry.
LAYERS = [
    ["arch"],
    ["protocol"],
    ["debug"],
    ["text"],
    ["runtimes"],
    # The agent. It and the supervisor share only the rows above.
    ["agent/base"],
    ["agent/thread"],
    ["agent/stacks"],
    ["agent/heap"],
    ["agent/contracts", "agent/stress"],
    ["agent/cpython", "agent/jit"],
    ["agent/gpu", "agent/hooks"],
    # The supervisor.
    ["os"],
    ["finding", "contracts", "gpu"],
    ["target", "report"],
    ["diagnose", "config"],
    ["supervise", "inspect"],
    ["hunt"],
    ["cli"],
]
# The layer of each subdirectory of src/runtimes/NAME.
RUNTIME_PART_LAYERS = {"agent": "agent/jit", "supervisor": "target"}
# The interpreter checks and their diagnoses include this runtime's headers.
PUBLIC_RUNTIME = "cpython"
RANKS = {layer: rank for rank, row in enumerate(LAYERS) for layer in row}
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+)"|<([^>]+)>)', re.MULTILINE)


def find_runtime(path):
    return path.parts[1] if path.parts[0] == "runtimes" and len(path.parts) > 2 else None


def find_layer(path):
    if find_runtime(path) and len(path.parts) > 3:
        return RUNTIME_PART_LAYERS.get(path.parts[2])
    return next((str(parent) for parent in path.parents if str(parent) in RANKS), None)


def is_allowed(layer, included_layer):
    if included_layer.startswith("agent/") and not layer.startswith("agent/"):
        return False
    return included_layer == layer or RANKS[included_layer] < RANKS[layer]


def find_violations(source_directory):
    violations = []
    for source in sorted(source_directory.rglob("*")):
        if source.suffix not in (".h", ".cpp"):
            continue
        path = source.relative_to(source_directory)
        layer = find_layer(path)
        if layer is None:
            violations.append(f"{path}: its directory is not in LAYERS")
            continue
        for quoted_name, bracketed_name in INCLUDE.findall(source.read_text()):
            name = quoted_name or bracketed_name
            # As in the compiler, a quoted name is first looked up beside the including file.
            is_relative = quoted_name and (source.parent / name).exists()
            included = ((source.parent if is_relative else source_directory) / name).resolve()
            if not included.is_relative_to(source_directory) or not (quoted_name or included.exists()):
                continue
            included_path = included.relative_to(source_directory)
            if find_runtime(included_path) not in (None, PUBLIC_RUNTIME, find_runtime(path)):
                violations.append(f"{path}: {name} is private to its runtime")
            included_layer = find_layer(included_path)
            if included_layer is not None and not is_allowed(layer, included_layer):
                violations.append(f"{path}: {layer} may not include {name}")
    return violations


def test_includes_point_downward():
    assert find_violations(SOURCE_DIRECTORY) == []


def test_every_layer_has_sources():
    assert [layer for layer in RANKS if not any((SOURCE_DIRECTORY / layer).rglob("*.h"))] == []


@pytest.mark.parametrize(
    ("path", "included", "expected"),
    [
        ("agent/heap/a.cpp", '"agent/base/b.h"', None),
        ("agent/heap/a.cpp", '"agent/heap/b.h"', None),
        ("agent/heap/a.cpp", "<vector>", None),
        ("agent/heap/a.cpp", '"agent/hooks/b.h"', "agent/heap may not include"),
        ("agent/heap/a.cpp", '"../hooks/b.h"', "agent/heap may not include"),
        ("agent/heap/a.cpp", "<agent/hooks/b.h>", "agent/heap may not include"),
        ("agent/stress/a.cpp", '"agent/contracts/b.h"', "agent/stress may not include"),
        ("agent/hooks/a.cpp", '"os/b.h"', "agent/hooks may not include"),
        ("cli/a.cpp", '"agent/base/b.h"', "cli may not include"),
        ("target/nested/a.h", '"diagnose/nested/b.h"', "target may not include"),
        ("runtimes/jvm/agent/a.cpp", '"agent/jit/b.h"', None),
        ("runtimes/jvm/agent/a.cpp", '"runtimes/jvm/supervisor/b.h"', "agent/jit may not include"),
        ("runtimes/jvm/supervisor/a.cpp", '"target/b.h"', None),
        ("runtimes/jvm/supervisor/a.cpp", '"diagnose/b.h"', "target may not include"),
        ("runtimes/jvm/a.h", '"target/b.h"', "runtimes may not include"),
        ("runtimes/dotnet/a.h", '"runtimes/jvm/b.h"', "private to its runtime"),
        ("target/a.cpp", '"runtimes/jvm/supervisor/b.h"', "private to its runtime"),
        ("runtimes/jvm/unlisted/a.h", "<vector>", "not in LAYERS"),
        ("agent/unlisted/a.h", "<vector>", "not in LAYERS"),
        ("unlisted/a.h", "<vector>", "not in LAYERS"),
    ],
)
def test_detects_planted_violation(tmp_path, path, included, expected):
    for name, text in (("agent/hooks/b.h", ""), (path, f"#include {included}\n")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    violations = find_violations(tmp_path.resolve())
    assert len(violations) == (expected is not None)
    assert all(expected in violation for violation in violations)
