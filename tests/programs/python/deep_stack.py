"""Frees a block hundreds of library frames down, inside a callback from native code, in a thread."""

import copy
import ctypes
import threading

libc = ctypes.CDLL("libc.so.6")
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
block = libc.malloc(24)


class Leaf:
    def __reduce_ex__(self, protocol):
        return libc.free, (block,)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    libc.free(block)  # used
    return 0


nested = Leaf()
for _ in range(150):
    nested = [nested]
copy.deepcopy(nested)  # freed
thread = threading.Thread(target=lambda: libc.qsort((ctypes.c_int * 2)(), 2, 4, compare))
thread.start()
thread.join()
