"""Eight workers with the same bug, whose parent ignores their exit statuses."""

import ctypes
import multiprocessing
import sys

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def run_worker(scenario):
    block = ctypes.c_void_p(libc.malloc(48))
    libc.free(block)
    if scenario == "free":
        libc.free(block)
    if scenario == "crash":
        ctypes.string_at(8)


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=run_worker, args=(sys.argv[2],)) for _ in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
