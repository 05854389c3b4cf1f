"""Trains a small network. With an argument, PyTorch's own profiler counts the device's work."""

import json
import sys

import torch


def train() -> float:
    torch.manual_seed(1)
    layers = [torch.nn.Linear(1024, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(4096, 1024)
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        loss = model(batch.cuda()).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(float(loss.item()))
    return losses[-1]


def profile() -> dict[str, int]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as run:
        train()
    on_device = torch.autograd.DeviceType.CUDA
    names = [event.name for event in run.events() if event.device_type == on_device]
    return {
        "kernels": sum(not name.startswith(("Memcpy", "Memset")) for name in names),
        "to_device": sum("HtoD" in name for name in names),
        "from_device": sum("DtoH" in name for name in names),
    }


torch.cuda.init()
print(json.dumps(profile()) if len(sys.argv) > 1 else f"{train():.4f}")
