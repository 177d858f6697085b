"""Frees a block twice in each rank, or in each of a DataLoader's workers."""

import ctypes
import sys

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def free_block(_worker=None):
    block = ctypes.c_void_p(libc.malloc(48))
    libc.free(block)
    if "fixed" not in sys.argv:
        libc.free(block)


if "loader" in sys.argv:
    import torch

    print(sum(torch.utils.data.DataLoader(range(8), num_workers=2, worker_init_fn=free_block)))
else:
    free_block()
