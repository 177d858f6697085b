"""A Triton kernel receives the address of a tensor that has been freed and replaced."""
# remedy: reference

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def copy_from_address(output, address, size: tl.constexpr):
    offsets = tl.arange(0, size)
    tl.store(output + offsets, tl.load(address.to(tl.pointer_type(tl.float32)) + offsets))


output = torch.zeros(1024, device="cuda")
source = torch.ones(1024, device="cuda")  # allocated
address = source.data_ptr()
if "fixed" not in sys.argv:
    del source  # freed
scratch = torch.zeros(1024, device="cuda")  # reused
copy_from_address[(1,)](output, address, 1024)  # used
print(output.max().item())
