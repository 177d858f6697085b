"""A raw kernel receives the address of a CuPy array that has been freed and replaced."""
# remedy: reference

import sys

import cupy

kernel = cupy.RawKernel('extern "C" __global__ void copy(double *in, double *out) { *out = *in; }', "copy")
output = cupy.zeros(1)
source = cupy.ones(1000)  # allocated
address = source.data.ptr
if "fixed" not in sys.argv:
    del source  # freed
scratch = cupy.full(1000, 7.0)  # reused
kernel((1,), (1,), (cupy.uint64(address), output))  # used
print(float(output[0]))
