"""Prints the median seconds per training step, or with `memory` the resident memory over many launches."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch


def make_model(name: str) -> tuple[Any, Callable[[], Any]]:
    """Returns a model and a function that computes its loss on one batch."""
    if name == "resnet50":
        from torchvision.models import resnet50

        model = resnet50().cuda().to(memory_format=torch.channels_last)
        images = torch.randn(128, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
        return model, lambda: model(images).logsumexp(1).mean()
    if name == "gpt2":
        from transformers import GPT2Config, GPT2LMHeadModel

        model = GPT2LMHeadModel(GPT2Config()).cuda()
        tokens = torch.randint(50_000, (8, 1024), device="cuda")
        return model, lambda: model(tokens, labels=tokens).loss
    # So small that the GPU waits for the CPU.
    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(16))).cuda()
    inputs = torch.randn(32, 64, device="cuda")
    return model, lambda: model(inputs).square().mean()


def time_training(name: str) -> float:
    model, compute_loss = make_model(name)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    step_count = 100 if name == "mlp" else 5
    durations = []
    for _ in range(14):
        start = time.perf_counter()
        for _ in range(step_count):
            with torch.autocast("cuda", torch.bfloat16):
                loss = compute_loss()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        torch.cuda.synchronize()
        durations.append((time.perf_counter() - start) / step_count)
    return statistics.median(durations[4:])


def get_resident_megabytes(process_id: int) -> int:
    page_count = int(Path(f"/proc/{process_id}/statm").read_text().split()[1])
    return page_count * os.sysconf("SC_PAGE_SIZE") >> 20


def print_memory_growth() -> None:
    values, side_stream = torch.ones(1024, device="cuda"), torch.cuda.Stream()
    for launch_count in range(2, 400_001, 2):
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            doubled = values * 2
        torch.cuda.current_stream().wait_stream(side_stream)
        values = doubled / 2
        if launch_count % 100_000 == 0:
            process, supervisor = map(get_resident_megabytes, (os.getpid(), os.getppid()))
            print(f"after {launch_count} launches: process {process} MB, supervisor {supervisor} MB")


if sys.argv[1] == "memory":
    print_memory_growth()
else:
    print(time_training(sys.argv[1]))
