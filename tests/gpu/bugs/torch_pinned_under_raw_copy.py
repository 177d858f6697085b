"""A pinned tensor is recycled under a copy that PyTorch's host allocator does not know of."""
# remedy: synchronize

import sys

import cupy
import torch

stream = cupy.cuda.Stream(non_blocking=True)
destination = cupy.empty(1 << 20, "float32")
source = torch.ones(1 << 20, pin_memory=True)  # allocated
destination.data.copy_from_host_async(source.data_ptr(), source.nbytes, stream)  # used
if "fixed" in sys.argv:
    stream.synchronize()
del source  # freed
scratch = torch.zeros(1 << 20, pin_memory=True)  # reused
stream.synchronize()
print(float(destination.max()))
