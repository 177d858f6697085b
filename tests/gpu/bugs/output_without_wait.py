"""A side stream writes a new tensor whose memory the main stream has not finished with."""
# remedy: wait_stream

import sys

import torch

side_stream = torch.cuda.Stream()
temporary = torch.ones(1 << 20, device="cuda")  # allocated
result = temporary * 2  # used
del temporary  # freed
output = torch.empty(1 << 20, device="cuda")  # reused
if "fixed" in sys.argv:
    side_stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side_stream):
    output.fill_(7)
torch.cuda.synchronize()
print(result.max().item())
