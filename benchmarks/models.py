#!/usr/bin/env python3
"""Time small real models on the CPU: eager, Inductor's C++ back end, and Inductor on Tilewright.

Times are minima of processor time over interleaved calls on one thread, or of wall time with
--threads. Compile times are processor seconds, the C++ compiler's included; they are cold if
TORCHINDUCTOR_CACHE_DIR and TRITON_CACHE_DIR are empty. Inductor's own start is paid beforehand.
"""

import argparse
import os
import statistics
import sys
import time
import types

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch import nn

from cpu import keep_freed_memory

WIDTH, HEADS, KV_HEADS, HEAD, HIDDEN, VOCAB, CONTEXT = 768, 12, 4, 64, 2048, 8000, 1024


def rotate(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


class LlamaLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.RMSNorm(WIDTH, 1e-5), nn.RMSNorm(WIDTH, 1e-5)
        self.qkv = nn.Linear(WIDTH, (HEADS + 2 * KV_HEADS) * HEAD, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.gate, self.up = (nn.Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)
        for name in ("keys", "values"):
            self.register_buffer(name, torch.randn(1, KV_HEADS, CONTEXT, HEAD))

    def forward(self, x, at, cos, sin):
        q, k, v = (
            self.qkv(self.norm1(x))
            .unflatten(-1, (-1, HEAD))
            .transpose(1, 2)
            .split((HEADS, KV_HEADS, KV_HEADS), 1)
        )
        q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        self.keys[:, :, at], self.values[:, :, at] = k, v
        if len(at) > 1:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            seen = torch.arange(CONTEXT) <= at[:, None]
            y = F.scaled_dot_product_attention(q, self.keys, self.values, seen, enable_gqa=True)
        x = x + self.out(y.transpose(1, 2).flatten(2))
        y = self.norm2(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.layers = (
            nn.Embedding(VOCAB, WIDTH),
            nn.ModuleList(LlamaLayer() for _ in range(2)),
        )
        self.norm, self.head = nn.RMSNorm(WIDTH, 1e-5), nn.Linear(WIDTH, VOCAB, bias=False)
        self.register_buffer("rates", 10000 ** -(torch.arange(0, HEAD, 2) / HEAD))

    def forward(self, tokens, at):
        x, angle = self.embed(tokens), (at[:, None] * self.rates).repeat(1, 2)
        for layer in self.layers:
            x = layer(x, at, angle.cos().to(x.dtype), angle.sin().to(x.dtype))
        return self.head(self.norm(x[:, -1])).log_softmax(-1)


class BertLayer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x, live):
        q, k, v = (
            f(x).unflatten(-1, (self.heads, -1)).transpose(1, 2) for f in (self.q, self.k, self.v)
        )
        y = F.scaled_dot_product_attention(q, k, v, live[:, None, None])
        x = self.norm1(x + self.out(y.transpose(1, 2).flatten(2)))
        return self.norm2(x + self.mlp(x))


class Bert(nn.Module):
    """A sentence encoder of MiniLM's width, with mean pooling."""

    def __init__(self, width=384):
        super().__init__()
        self.words, self.places, self.norm = (
            nn.Embedding(VOCAB, width),
            nn.Embedding(512, width),
            nn.LayerNorm(width),
        )
        self.layers = nn.ModuleList(BertLayer(width, 12) for _ in range(2))

    def forward(self, tokens, live):
        x = self.norm(self.words(tokens) + self.places(torch.arange(tokens.shape[1])))
        for layer in self.layers:
            x = layer(x, live)
        return F.normalize((x * live[..., None]).sum(1) / live.sum(1, True))


class ResNet(nn.Module):
    """The stem and one bottleneck of ResNet-50."""

    def __init__(self):
        super().__init__()

        def conv(before, after, side, stride=1):
            return nn.Conv2d(before, after, side, stride, side // 2, bias=False), nn.BatchNorm2d(
                after
            )

        self.stem = nn.Sequential(*conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.body = nn.Sequential(
            *conv(64, 64, 1), nn.ReLU(), *conv(64, 64, 3), nn.ReLU(), *conv(64, 256, 1)
        )
        self.skip = nn.Sequential(*conv(64, 256, 1))

    def forward(self, x):
        x = self.stem(x)
        return F.relu(self.body(x) + self.skip(x)).mean((2, 3))


class ConvNeXt(nn.Module):
    """The stem and one block of ConvNeXt V2."""

    def __init__(self, width=96):
        super().__init__()
        self.stem, self.spatial = (
            nn.Conv2d(3, width, 4, 4),
            nn.Conv2d(width, width, 7, padding=3, groups=width),
        )
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.gain = nn.Parameter(torch.rand(4 * width))

    def forward(self, x):
        x = self.norm1(self.stem(x).permute(0, 2, 3, 1))
        y = F.gelu(self.up(self.norm2(self.spatial(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))))
        energy = torch.linalg.vector_norm(y, dim=(1, 2), keepdim=True)
        y = y + self.gain * y * energy / (energy.mean(-1, True) + 1e-6)
        return (x + self.down(y)).mean((1, 2))


MODELS = {
    "llama_prefill": lambda: (Llama(), (torch.randint(VOCAB, (1, 128)), torch.arange(128))),
    "llama_decode": lambda: (Llama(), (torch.randint(VOCAB, (1, 1)), torch.tensor([700]))),
    "bert": lambda: (
        Bert(),
        (torch.randint(VOCAB, (4, 128)), torch.arange(128) < torch.randint(64, 129, (4, 1))),
    ),
    "resnet": lambda: (ResNet(), (torch.randn(2, 3, 224, 224),)),
    "convnext": lambda: (ConvNeXt(), (torch.randn(2, 3, 224, 224),)),
}


def processor_seconds() -> float:
    return sum(os.times()[:4])


def with_own_code(model, name):
    """Dynamo keeps what it compiled with the code object, so each back end needs its own."""

    def forward(*inputs):
        return model(*inputs)

    code = forward.__code__.replace(co_name=name)
    return types.FunctionType(code, globals(), closure=forward.__closure__)


def print_profile(who, call, inputs):
    with torch.profiler.profile() as profile:
        for _ in range(15):
            call(*inputs)
    seen: dict[str, list[float]] = {}
    for event in profile.events():
        seen.setdefault(event.name, []).append(event.self_cpu_time_total)
    costs = {key: sorted(us)[len(us) // 2] * len(us) / 15 for key, us in seen.items()}
    for key in sorted(costs, key=costs.get, reverse=True)[:12]:
        print(f"    {who:7}{costs[key]:8.0f} us  {len(seen[key]) // 15:2} x {key[:100]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--backends", default="triton,cpp")
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument(
        "--freeze", action="store_true", help="Inductor's freezing, as for deployment"
    )
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--mode", help="torch.compile's mode, such as max-autotune")
    parser.add_argument(
        "--profile", action="store_true", help="list the costliest operators and kernels"
    )
    args = parser.parse_args()

    keep_freed_memory()
    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    config = torch._inductor.config
    config.compile_threads, config.freezing = 1, args.freeze
    config.cpp.enable_kernel_profile = args.profile
    clock = time.process_time if args.threads == 1 else time.perf_counter
    start = processor_seconds()
    torch.compile(lambda x: x @ x)(torch.ones(32, 32))
    print(f"Inductor's start: {processor_seconds() - start:.1f} s", flush=True)

    wrong, speeds = [], []
    for name in args.names or MODELS:
        torch.manual_seed(0)
        torch._dynamo.reset()
        model, inputs = MODELS[name]()
        model.eval()
        if args.bf16:
            model, inputs = (
                model.bfloat16(),
                [t.bfloat16() if t.is_floating_point() else t for t in inputs],
            )
        calls, notes, expected = {"eager": model}, {"eager": ""}, model(*inputs).float()
        for backend in args.backends.split(","):
            config.cpu_backend = backend
            own = with_own_code(model, backend)
            calls[backend] = torch.compile(
                own, dynamic=args.dynamic, mode=args.mode, fullgraph=True
            )
            start = processor_seconds()
            error = (calls[backend](*inputs).float() - expected).norm() / expected.norm()
            notes[backend] = (
                f" (compiled in {processor_seconds() - start:.1f} s, error {error:.0e})"
            )
            if not error < (2e-2 if args.bf16 else 1e-4):
                wrong.append(f"{name} on {backend}")
        best = dict.fromkeys(calls, float("inf"))
        for _ in range(args.rounds):
            for who, call in calls.items():
                for _ in range(2):
                    start = clock()
                    call(*inputs)
                    best[who] = min(best[who], clock() - start)
        print(
            f"{name:14}",
            *(f" {who} {best[who] * 1e3:.2f} ms{notes[who]}" for who in calls),
            flush=True,
        )
        if {"triton", "cpp"} <= set(best):
            speeds.append(best["cpp"] / best["triton"])
            print(f"{'':15}speed over C++ {speeds[-1]:.2f}x", flush=True)
        if args.profile:
            for who in args.backends.split(","):
                print_profile(who, calls[who], inputs)
    if speeds:
        print(f"geometric mean over C++: {statistics.geometric_mean(speeds):.2f}x")
    print("wrong:", ", ".join(wrong) or "none")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
