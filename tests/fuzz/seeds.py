"""Writes real inputs into the directory sys.argv[1], as the fuzzer's seed corpus."""

import json
import sys
from pathlib import Path

from harness import PROGRAMS, ROOT, SYSTEM_PYTHON, build_program, run_whofreed
from managed import build_csharp

PDB_PREFIX, REPORT_PREFIX, CONTRACT_PREFIX = b"\4", b"\5", b"\6"


def serialize_truncated(report):
    for event in report["findings"][0]["events"]:
        del event["frames"][2:]
    return json.dumps(report).encode()


seeds = [bytes([reader_index]) + bytes(range(reader_index, 250, 3)) for reader_index in range(4)]
seeds.append(PDB_PREFIX + build_csharp("EarlyFinalizer.cs")[1].with_suffix(".pdb").read_bytes())
seeds.append(REPORT_PREFIX + serialize_truncated(run_whofreed(build_program("bugs/double_free.c")).report))
seeds.append(
    REPORT_PREFIX
    + serialize_truncated(
        run_whofreed(SYSTEM_PYTHON, PROGRAMS / "deadlocks/locks.py", "lock", options=["--halt"]).report
    )
)
seeds += [CONTRACT_PREFIX + path.read_bytes() for path in sorted((ROOT / "contracts").iterdir())]
Path(sys.argv[1]).mkdir(exist_ok=True)
for index, seed in enumerate(seeds):
    Path(sys.argv[1], f"seed-{index}").write_bytes(seed)
