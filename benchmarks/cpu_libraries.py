#!/usr/bin/env python3
"""Time other people's kernels on the CPU: Liger beside PyTorch eager, and the kernels of
torch.compile beside those of its own C++ back end. Every time covers forward and backward."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch import nn

from cpu import keep_freed_memory, milliseconds, race

sys.path.append(str(Path(__file__).parents[1] / "examples"))


def with_gradients(
    function: Callable[..., torch.Tensor], *inputs: torch.Tensor
) -> Callable[[], Any]:
    """Liger overwrites inputs and gradients, so both sides get fresh copies, timed too."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    upstream = torch.randn_like(function(*(x.clone() for x in leaves)))
    return lambda: torch.autograd.grad(
        function(*(x.clone() for x in leaves)), leaves, upstream.clone()
    )


def liger(*names: str) -> None:
    from liger_kernel.transformers import functional as ops

    labels = torch.randint(32000, (512,))
    cases: dict[str, tuple[Any, Any, list[tuple[int, ...]]]] = {
        "rms_norm": (
            lambda x, w: ops.liger_rms_norm(x, w, 1e-6),
            lambda x, w: F.rms_norm(x, (4096,), w, 1e-6),
            [(2048, 4096), (4096,)],
        ),
        "swiglu": (ops.liger_swiglu, lambda a, b: F.silu(a) * b, [(512, 11008)] * 2),
        "cross_entropy": (
            lambda x: ops.liger_cross_entropy(x, labels),
            lambda x: F.cross_entropy(x, labels),
            [(512, 32000)],
        ),
    }
    for name in names:
        ours, peer, shapes = cases[name]
        inputs = [torch.randn(shape) for shape in shapes]
        times = race(
            {"liger": with_gradients(ours, *inputs), "eager": with_gradients(peer, *inputs)}, 2
        )
        print(
            f"{name:14} threads={torch.get_num_threads()}  liger {times['liger']:6.1f} ms  "
            f"eager {times['eager']:6.1f} ms  speed {times['eager'] / times['liger']:.2f}x"
        )


def sorter() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    from train_transformer import DIGITS, LENGTH, Sorter

    digits = torch.randint(DIGITS, (512, LENGTH))
    return Sorter(), (digits, digits.sort().values)


def conv_net() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    layers = [nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.AvgPool2d(2)]
    return nn.Sequential(*layers), (torch.randn(32, 3, 32, 32),)


def inductor(*names: str) -> None:
    for name in names:
        calls, first = {}, {}
        for backend in ("triton", "cpp"):
            model, inputs = {"sorter": sorter, "conv_net": conv_net}[name]()
            compiled = torch.compile(model, options={"cpu_backend": backend})

            def step(compiled: Any = compiled, inputs: Any = inputs) -> None:
                compiled(*inputs).sum().backward()

            torch._inductor.config.cpu_backend = backend
            calls[backend], first[backend] = step, milliseconds(step) / 1e3
        times = race(calls, 3)
        print(
            f"{name:14}",
            *(f"{who} {ms:6.1f} ms, compiled in {first[who]:.0f} s " for who, ms in times.items()),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["liger", "inductor"])
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    if args.names:
        keep_freed_memory()
        {"liger": liger, "inductor": inductor}[args.part](*args.names)
        return

    def run(*words: str, **settings: str) -> None:
        if args.part in (None, words[0]):
            subprocess.run(
                [sys.executable, __file__, *words], env=os.environ | settings, check=True
            )

    # Liger's backward pass of RMSNorm is a single program on a CPU.
    run("liger", "rms_norm", OMP_NUM_THREADS="1", TILEWRIGHT_THREADS="1")
    run("liger", "swiglu", "cross_entropy")
    with tempfile.TemporaryDirectory() as cold:
        run("inductor", "sorter", "conv_net", TORCHINDUCTOR_CACHE_DIR=cold, TRITON_CACHE_DIR=cold)


if __name__ == "__main__":
    main()
