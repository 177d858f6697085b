"""torch.compile with CUDA graphs, and a training step that is captured by hand."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(256, 512), nn.LayerNorm(512), nn.GELU(), nn.Linear(512, 256)).cuda()
optimizer = torch.optim.Adam(model.parameters(), capturable=True)
compiled_model = torch.compile(model, mode="reduce-overhead", dynamic=False)
for step in range(30):
    optimizer.zero_grad()
    loss = compiled_model(torch.randn(64 << (step // 15), 256, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
print(f"{loss.item():.4f}")
del loss

static_input = torch.randn(64, 256, device="cuda")
warmup_stream = torch.cuda.Stream()
warmup_stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(warmup_stream):
    for _ in range(3):
        optimizer.zero_grad()
        model(static_input).square().mean().backward()
        optimizer.step()
torch.cuda.current_stream().wait_stream(warmup_stream)
graph = torch.cuda.CUDAGraph()
optimizer.zero_grad()
with torch.cuda.graph(graph):
    static_loss = model(static_input).square().mean()
    static_loss.backward()
    optimizer.step()
for _ in range(30):
    static_input.copy_(torch.randn(64, 256, device="cuda"))
    graph.replay()
print(f"{static_loss.item():.4f}")
