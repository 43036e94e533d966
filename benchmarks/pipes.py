"""The pipe examples on a Hopper GPU, beside cuBLAS, plain Triton and PyTorch.

python benchmarks/pipes.py [matmul] [attention] [cursors]
"""

import csv
import functools
import itertools
import math
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel
from triton.tools.tensor_descriptor import TensorDescriptor

from tilewright import _gpu

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import pipe_attention
import pipe_fp8_einsum
import pipe_matmul


def side_by_side(calls, rounds=7, milliseconds=30):
    """Median times. The calls take turns, because the card's clock follows its temperature."""
    times = {name: [] for name in calls}
    for turn in range(rounds):
        for name in reversed(calls) if turn % 2 else calls:
            time = triton.testing.do_bench(calls[name], 5, milliseconds, return_mode="median")
            times[name].append(time)
    return {name: statistics.median(each) for name, each in times.items()}


def report(title, operations, calls):
    times = side_by_side(calls)
    print(title)
    for name, time in times.items():
        ratio = f"pipes are {time / times['pipes']:.3f}x" if name != "pipes" else ""
        print(f"  {name:60} {time:8.4f} ms {operations / time / 1e9:5.0f} TFLOP/s  {ratio}")


def matmul():
    for size in (4096, 8192):
        a, b = torch.randn(2, size, size, device="cuda", dtype=torch.float16)
        calls = {
            "pipes": functools.partial(pipe_matmul.matmul, a, b),
            "cuBLAS": functools.partial(torch.matmul, a, b),
        }
        torch.testing.assert_close(calls["pipes"](), calls["cuBLAS"](), atol=2e-2, rtol=2e-3)
        report(f"fp16 matmul, {size} cubed", 2 * size**3, calls)


@triton.jit
def plain_blocks(state, q, k, v, head, rows, begin, end, scale, N, BN: tl.constexpr,
                 MASK: tl.constexpr, TMA: tl.constexpr):  # fmt: skip
    result, total, peak = state
    D: tl.constexpr = q.shape[1]
    block = tl.arange(0, BN)[:, None] * D + tl.arange(0, D)[None, :]
    for column in range(begin, end, BN):
        first = head * N + tl.multiple_of(column, BN)
        scores = tl.dot(q, (k.load([first, 0]) if TMA else tl.load(k + first * D + block)).T)
        if MASK:
            scores = tl.where(column + tl.arange(0, BN) <= rows[:, None], scores, -1e30)
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_peak[:, None])
        decay, peak = tl.exp2(peak - new_peak), new_peak
        total = total * decay + tl.sum(weights, 1)
        values = v.load([first, 0]) if TMA else tl.load(v + first * D + block)
        result = tl.dot(weights.to(q.dtype), values, result * decay[:, None])
    return result, total, peak


@triton.jit
def plain_kernel(q, k, v, out, scale, N, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
                 CAUSAL: tl.constexpr, TMA: tl.constexpr):  # fmt: skip
    """Flash attention without pipes, for lengths that the blocks divide."""
    head, row = tl.program_id(1), (tl.num_programs(0) - 1 - tl.program_id(0)) * BM
    rows = row + tl.arange(0, BM)
    block = (head * N + rows[:, None]) * D + tl.arange(0, D)[None, :]
    queries = q.load([head * N + row, 0]) if TMA else tl.load(q + block)
    zeros = tl.zeros((BM,), tl.float32)
    state = tl.zeros((BM, D), tl.float32), zeros, zeros - float("inf")
    end = row // BN * BN if CAUSAL else N
    state = plain_blocks(state, queries, k, v, head, rows, 0, end, scale, N, BN, False, TMA)
    if CAUSAL:
        state = plain_blocks(
            state, queries, k, v, head, rows, end, row + BM, scale, N, BN, True, TMA
        )
    result = (state[0] / state[1][:, None]).to(queries.dtype)
    if TMA:
        out.store([head * N + row, 0], result)
    else:
        tl.store(out + block, result)


def plain_attention(q, k, v, causal, BM, BN, warps, stages, tma, launch=True):
    (N, D), out = q.shape[-2:], torch.empty_like(q)
    operands = [
        TensorDescriptor.from_tensor(tensor.view(-1, D), [rows, D]) if tma else tensor
        for tensor, rows in ((q, BM), (k, BN), (v, BN), (out, BM))
    ]
    with _gpu.compiling_with(None):
        plain_kernel.run(
            *(*operands, math.log2(math.e) / math.sqrt(D), N, D, BM, BN, causal, tma),
            grid=(N // BM, q.shape[:-2].numel()),
            warmup=not launch,
            num_warps=warps,
            num_stages=stages,
        )
    return out


def best_plain_attention(q, k, v, causal):
    shapes = ((64, 4), (128, 4), (128, 8), (256, 8), (256, 16))
    calls = {
        f"Triton: {BM}x{BN}, {warps} warps, {stages} stages, {'TMA' if tma else 'pointers'}": (
            functools.partial(plain_attention, q, k, v, causal, BM, BN, warps, stages, tma)
        )
        for (BM, warps), BN, stages, tma in itertools.product(shapes, (64, 128), (2, 3, 4), (0, 1))
    }
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda call: call(launch=False), calls.values()))
    times = {}
    for name, call in calls.items():
        try:
            times[name] = triton.testing.do_bench(call, 1, 5, return_mode="min")
        except triton.OutOfResources:
            continue
    finalists = side_by_side({name: calls[name] for name in sorted(times, key=times.get)[:3]}, 3)
    best = min(finalists, key=finalists.get)
    return {best: calls[best]}


def pytorch_attention(backend, q, k, v, causal):
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


def attention():
    for causal, (batch, length) in itertools.product((False, True), ((4, 4096), (1, 16384))):
        q, k, v = torch.randn(3, batch, 32, length, 128, device="cuda", dtype=torch.float16)
        calls = {"pipes": functools.partial(pipe_attention.attention, q, k, v, causal)}
        calls |= best_plain_attention(q, k, v, causal)
        for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
            call = functools.partial(pytorch_attention, backend, q, k, v, causal)
            calls[f"PyTorch: {backend.name}"] = call
        for other in calls.values():
            torch.testing.assert_close(calls["pipes"](), other(), atol=2e-3, rtol=2e-3)
        operations = (2 if causal else 4) * q.numel() * length
        report(f"fp16 attention, {list(q.shape)}, causal={causal}", operations, calls)


def cursor_forms():
    """Each form of the einsum: its name, a call that is valid until the next form, its result."""
    operands = pipe_fp8_einsum.random_operands(64, 16, 1024, 7168, "cuda")
    for name, explicit, automatic in (("absolute", 0, 0), ("explicit", 1, 0), ("automatic", 0, 1)):
        pipe_fp8_einsum.einsum_kernel.device_caches.clear()
        with _gpu.compiling_with({"cursors": automatic}):
            call = functools.partial(pipe_fp8_einsum.einsum, *operands, cursors=bool(explicit))
            yield name, call, call()


def count_instructions():
    metric = "smsp__inst_executed.sum"
    profile = ["ncu", "--csv", "--clock-control=none", "-k", "einsum_kernel", "--metrics", metric]
    try:
        run = subprocess.run([*profile, sys.executable, __file__, "launch"], capture_output=True)
    except FileNotFoundError:
        return ["Nsight Compute is not installed"] * 3
    rows = [row[-1] for row in csv.reader(run.stdout.decode().splitlines()) if metric in row]
    return [f"{row} instructions" for row in rows] or ["Nsight Compute read no counters"] * 3


def cursors():
    graphs, results, loaded = {}, [], []
    for name, call, result in cursor_forms():
        graphs[name] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[name]):
            call()
        results.append(result)
        loaded.append((call, dict(pipe_fp8_einsum.einsum_kernel.device_caches)))
    assert all(torch.equal(result, results[0]) for result in results)
    times = side_by_side({name: graph.replay for name, graph in graphs.items()}, rounds=21)
    print("fp8 einsum, b=64 h=16 d=1024 r=7168, 7 stages")
    for (name, time), count in zip(times.items(), count_instructions(), strict=True):
        print(f"  {name:10} {time * 1000:7.2f} us  {count}")


if __name__ == "__main__":
    if sys.argv[1:] == ["launch"]:
        list(cursor_forms())
        sys.exit()
    print(torch.cuda.get_device_name(), "triton", triton.__version__, "torch", torch.__version__)
    for case in (matmul, attention, cursors):
        if case.__name__ in (sys.argv[1:] or [case.__name__]):
            case()
