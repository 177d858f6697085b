"""A batch that was copied on a side stream returns to that stream's pool while the main stream reads it."""
# remedy: record_stream

import sys

import torch

main_stream, copy_stream = torch.cuda.current_stream(), torch.cuda.Stream()
host_batch = torch.ones(512, 2048).pin_memory()
totals = []
for _ in range(8):
    with torch.cuda.stream(copy_stream):
        batch = host_batch.cuda(non_blocking=True)  # allocated
    main_stream.wait_stream(copy_stream)
    totals.append(batch.sum(0))  # used
    if "fixed" in sys.argv:
        batch.record_stream(main_stream)
    del batch  # freed
print(sum(totals).max().item())
