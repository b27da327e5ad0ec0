"""Trains a small network with DistributedDataParallel. Rank 0 then trains it again alone, and compares the losses."""

import statistics
import time

import torch
import torch.distributed as dist
from torch import nn

STEPS, BATCH, FEATURES, WIDTH = 8, 8, 32, 128


def make_model() -> nn.Module:
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))


def train(model: nn.Module, inputs: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, list[float]]:
    """Returns each step's loss, and its time in seconds."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses, times = [], []
    for _ in range(STEPS):
        began = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
        losses.append(loss.item())
    return torch.tensor(losses), times


dist.init_process_group("mpi")
rank, ranks = dist.get_rank(), dist.get_world_size()
inputs = torch.randn(BATCH, FEATURES, generator=torch.Generator().manual_seed(2))
targets = inputs[:, :1] * inputs[:, 1:2]

# Each rank sees only its share of the batch, so it can follow the run on one host only by the others' gradients.
losses, times = train(nn.parallel.DistributedDataParallel(make_model()), inputs[rank::ranks], targets[rank::ranks])
dist.all_reduce(losses)
losses /= ranks
dist.destroy_process_group()

if rank == 0:
    alone, _ = train(make_model(), inputs, targets)
    for step in range(STEPS):
        print(f"step {step}: {times[step] * 1e6:.0f} us, loss {losses[step]:.6f}, on one host {alone[step]:.6f}")
    print(f"median step: {statistics.median(times) * 1e6:.0f} us")
    print(f"largest difference in loss: {(losses - alone).abs().max():.2e}")
