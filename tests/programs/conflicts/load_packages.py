"""Usage: load_packages.py FIRST_LIBRARY global|local SECOND_LIBRARY STATEMENT"""

import ctypes
import sys

first = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL if sys.argv[2] == "global" else ctypes.RTLD_LOCAL)
second = ctypes.CDLL(sys.argv[3])


def call_for_pointer(function):
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function())


exec(sys.argv[4])
