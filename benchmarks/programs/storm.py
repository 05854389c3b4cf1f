#!/usr/bin/env python3
"""Launches small operations, under PyTorch's profiler if asked. Prints the nanoseconds for each."""

import contextlib
import os
import time

import torch

COUNT = 20_000


def storm() -> float:
    data = torch.zeros(1, device="cuda")
    start = time.perf_counter_ns()
    for _ in range(COUNT):
        data.neg_()
    torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) / COUNT


storm()
with contextlib.ExitStack() as stack:
    if "WITH_TORCH_PROFILER" in os.environ:
        stack.enter_context(torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]))
    storm()
    print(storm())
