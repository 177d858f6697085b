#!/usr/bin/env python3
"""Run this under whofreed to see whether memory stays flat through steady allocation, short-lived threads,
dlopen and dlclose, and freshly compiled code. It prints its own and its parent's memory ten times."""

import argparse
import ctypes
import itertools
import json
import os
import threading
import time
from pathlib import Path


def get_resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def run_iteration(iteration: int) -> None:
    source = (
        f"def make_{iteration}(n):\n    return [{{'text': 'x' * (i + {iteration % 97})}} for i in range(n)]"
    )
    namespace: dict[str, object] = {}
    exec(compile(f"{source}\nrows = make_{iteration}(300)", f"generated_{iteration}.py", "exec"), namespace)
    json.loads(json.dumps(namespace["rows"]))
    bytearray(70_000 + iteration * 4099 % 3_000_000)
    library = ctypes.CDLL("libresolv.so.2")
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    interval_seconds = parser.parse_args().minutes * 6
    iterations = itertools.count()
    print("| Seconds | Threads so far | Program, MB | Supervisor, MB |\n| --- | --- | --- | --- |")
    start = time.monotonic()
    for deadline in (interval_seconds * index for index in range(1, 11)):
        while time.monotonic() - start < deadline:
            thread = threading.Thread(target=run_iteration, args=[iteration := next(iterations)])
            thread.start()
            thread.join()
            time.sleep(0.004)
        memory = [f"{get_resident_megabytes(pid):.1f}" for pid in (os.getpid(), os.getppid())]
        print(f"| {deadline:.0f} | {iteration + 1} | {' | '.join(memory)} |", flush=True)


if __name__ == "__main__":
    main()
