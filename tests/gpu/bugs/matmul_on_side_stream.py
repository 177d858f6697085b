"""An input of a cuBLAS product on a side stream is freed without record_stream."""
# remedy: record_stream

import sys

import torch

side_stream = torch.cuda.Stream()
weights = torch.ones(1024, 1024, device="cuda", dtype=torch.bfloat16)
inputs = torch.ones(1024, 1024, device="cuda", dtype=torch.bfloat16)  # allocated
side_stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side_stream):
    outputs = inputs @ weights  # used
if "fixed" in sys.argv:
    inputs.record_stream(side_stream)
del inputs  # freed
scratch = torch.zeros(1024, 1024, device="cuda", dtype=torch.bfloat16)  # reused
torch.cuda.synchronize()
print(outputs.max().item())
