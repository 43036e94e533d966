"""Trains a small transformer to sort digits, with torch.compile's Triton kernels on the CPU.

Under `torchrun --standalone --nproc-per-node 2`, each process takes a share of every batch, and
gloo averages their gradients. Either way, the losses must be those of eager PyTorch in one process.
"""

import copy
import os
import sys
from collections.abc import Callable

import torch
import torch._inductor.config
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import tilewright

DIGITS, LENGTH, WIDTH, STEPS, BATCH = 10, 12, 32, 40, 16


class Sorter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.digits = nn.Embedding(DIGITS, WIDTH)
        self.places = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.layer = nn.TransformerEncoderLayer(
            WIDTH, 4, 2 * WIDTH, dropout=0, activation="gelu", batch_first=True
        )
        self.head = nn.Linear(WIDTH, DIGITS)

    def forward(self, digits: torch.Tensor, answers: torch.Tensor) -> torch.Tensor:
        scores = self.head(self.layer(self.digits(digits) + self.places))
        return F.cross_entropy(scores.flatten(0, 1), answers.flatten())


def train(model: nn.Module, prepare: Callable, batches: torch.Tensor) -> torch.Tensor:
    model = copy.deepcopy(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    forward, losses = prepare(model), []
    for digits in batches:
        optimizer.zero_grad()
        loss = forward(digits, digits.sort().values)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def train_together(model: nn.Module, batches: torch.Tensor) -> torch.Tensor:
    """Trains on this process's share, and gives the mean losses of all."""
    dist.init_process_group("gloo")
    rank, processes = dist.get_rank(), dist.get_world_size()
    if BATCH % processes:
        sys.exit(f"{processes} processes cannot share a batch of {BATCH} evenly")
    share = batches.chunk(processes, 1)[rank]
    losses = train(model, lambda module: torch.compile(DistributedDataParallel(module)), share)
    dist.all_reduce(losses)
    dist.destroy_process_group()
    return losses / processes


def main() -> int:
    torch._inductor.config.cpu_backend = "triton"
    torch.manual_seed(0)
    model, batches = Sorter(), torch.randint(DIGITS, (STEPS, BATCH, LENGTH))
    if dist.is_torchelastic_launched():
        compiled = train_together(model, batches)
    else:
        compiled = train(model, torch.compile, batches)
    eager = train(model, lambda module: module, batches)
    if os.environ.get("RANK", "0") == "0":
        for step in range(0, STEPS, 8):
            print(f"step {step:2}   loss {compiled[step]:.5f}   eager {eager[step]:.5f}")
    return 0 if torch.allclose(compiled, eager, rtol=1e-4) else 1


if __name__ == "__main__":
    with tilewright.cpu():
        sys.exit(main())
