"""Trains a small transformer to sort digits, with torch.compile's Triton kernels on the CPU."""

import copy
import sys
from collections.abc import Callable

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch import nn

import tilewright

DIGITS, LENGTH, WIDTH, STEPS = 10, 12, 32, 40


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


def main() -> int:
    torch._inductor.config.cpu_backend = "triton"
    torch.manual_seed(0)
    model, batches = Sorter(), torch.randint(DIGITS, (STEPS, 16, LENGTH))
    compiled = train(model, torch.compile, batches)
    eager = train(model, lambda module: module, batches)
    for step in range(0, STEPS, 8):
        print(f"step {step:2}   loss {compiled[step]:.5f}   eager {eager[step]:.5f}")
    return 0 if torch.allclose(compiled, eager, rtol=1e-4) else 1


if __name__ == "__main__":
    with tilewright.cpu():
        sys.exit(main())
