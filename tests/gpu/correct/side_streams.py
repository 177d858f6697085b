"""PyTorch's documented ways to share tensors between streams."""

import torch
from torch import nn

torch.manual_seed(0)
main_stream = torch.cuda.current_stream()
side_stream = torch.cuda.Stream()
embedding = nn.Embedding(1000, 256, scale_grad_by_freq=True).cuda()
model = nn.Sequential(nn.Linear(256, 512), nn.LayerNorm(512), nn.GELU(), nn.Linear(512, 256)).cuda()
optimizer = torch.optim.Adam([*model.parameters(), *embedding.parameters()])
total = torch.zeros((), device="cuda")


def prefetch_batch():
    with torch.cuda.stream(side_stream):
        batch = torch.randn(4096, 256).pin_memory().cuda(non_blocking=True)
        batch = torch.cat([batch[:2048] - batch.mean(0), batch[2048:].t().contiguous().t()])
        torch._foreach_mul_([batch], 0.5)
    return batch


next_batch = prefetch_batch()
for step in range(40):
    main_stream.wait_stream(side_stream)
    batch = next_batch
    batch.record_stream(main_stream)
    next_batch = prefetch_batch()
    output = model(batch + embedding(torch.randint(1000, (4096,), device="cuda")))
    optimizer.zero_grad()
    output.square().mean().backward()
    optimizer.step()

    statistics = output.detach() * 2
    side_stream.wait_stream(main_stream)
    with torch.cuda.stream(side_stream):
        total += (statistics.t() @ statistics).abs().mean() + statistics.sum(0).softmax(0).max()
    if step % 3 == 0:
        statistics.record_stream(side_stream)
        del statistics
    elif step % 3 == 1:
        del statistics
        main_stream.wait_stream(side_stream)
    else:
        event = side_stream.record_event()
        while not event.query():
            pass
        del statistics
torch.cuda.synchronize()
print(f"{total.item():.0f}", torch.cuda.memory_allocated())
