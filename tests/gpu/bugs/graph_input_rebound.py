"""The name of a graph's static input is rebound, instead of copying into it."""
# remedy: copy_

import sys

import torch

model = torch.nn.Linear(256, 256).cuda().requires_grad_(False)
static_input = torch.zeros(64, 256, device="cuda")  # allocated
model(static_input)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    static_output = model(static_input)
batch = torch.ones(64, 256, device="cuda")
if "fixed" in sys.argv:
    static_input.copy_(batch)
else:
    static_input = batch  # freed
graph.replay()  # used
print(torch.allclose(static_output, model(batch), atol=1e-4))
