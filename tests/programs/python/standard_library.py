"""A correct program that exercises much of the standard library."""

import asyncio
import concurrent.futures
import decimal
import faulthandler
import hashlib
import json
import multiprocessing
import pickle
import sqlite3
import subprocess
import sys
import tracemalloc
import zlib


async def yield_then_return(value):
    await asyncio.sleep(0)
    return value


def main():
    faulthandler.enable()
    tracemalloc.start()
    rows = [{"id": i, "price": str(decimal.Decimal(i) / 7)} for i in range(2000)]
    tracemalloc.stop()
    print(hashlib.sha256(zlib.decompress(zlib.compress(json.dumps(rows).encode()))).hexdigest())
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        print(sum(pool.map(lambda row: pickle.loads(pickle.dumps(row))["id"], rows)))
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
    print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchall())
    print(asyncio.new_event_loop().run_until_complete(yield_then_return(5)))
    print(sum(eval("lambda: [%d]" % i)()[0] for i in range(500)))
    print(subprocess.check_output([sys.executable, "-c", "print(1)"]))


if __name__ == "__main__":
    main()
