"""Runs two ordinary Triton kernels on NumPy arrays, and prints their error and speed."""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import triton
import triton.language as tl

import tilewright


@triton.jit
def softmax_rows(source, target, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < width
    start = tl.program_id(0) * width
    values = tl.load(source + start + column, mask=inside, other=-float("inf"))
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(target + start + column, weights / tl.sum(weights, axis=0), mask=inside)


@triton.jit
def square_matmul(a, b, c, size, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, STEP):
        k = start + tl.arange(0, STEP)
        left = tl.load(a + rows * size + k[None, :], (rows < size) & (k[None, :] < size), 0.0)
        right = tl.load(
            b + k[:, None] * size + columns, (k[:, None] < size) & (columns < size), 0.0
        )
        total = tl.dot(left, right, total)
    tl.store(c + rows * size + columns, total, (rows < size) & (columns < size))


def numpy_softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def median_ms(call: Callable[[], object]) -> float:
    time.sleep(0.2)  # lets the other side's threads stop spinning
    times = []
    for _ in range(15):
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def compare(
    title: str,
    launch: Callable[[], object],
    out: np.ndarray,
    peer: Callable[..., np.ndarray],
    *inputs: np.ndarray,
) -> bool:
    launch()
    exact = peer(*(array.astype(np.float64) for array in inputs))
    error = np.abs(out - exact).max() / np.abs(exact).max()
    ours, numpys = median_ms(launch), median_ms(lambda: peer(*inputs))
    print(
        f"{title:20} error {error:.1e}   Tilewright {ours:7.2f} ms   NumPy {numpys:7.2f} ms"
        f"   speed {numpys / ours:.2f}x"
    )
    return bool(error < 1e-5)


def main() -> int:
    random = np.random.default_rng(0)
    wrap = tilewright.wrap

    x = random.standard_normal((4096, 1000), np.float32)
    y = np.empty_like(x)
    softmax_is_right = compare(
        "softmax 4096 x 1000",
        lambda: softmax_rows[(len(x),)](wrap(x), wrap(y), x.shape[1], BLOCK=1024),
        y,
        numpy_softmax,
        x,
    )

    a, b = random.standard_normal((2, 1024, 1024), np.float32)
    c = np.empty_like(a)
    tiles = triton.cdiv(len(a), 128)
    matmul_is_right = compare(
        "matmul 1024 x 1024",
        lambda: square_matmul[tiles, tiles](wrap(a), wrap(b), wrap(c), len(a), TILE=128, STEP=64),
        c,
        np.matmul,
        a,
        b,
    )
    return 0 if softmax_is_right and matmul_is_right else 1


if __name__ == "__main__":
    with tilewright.cpu():  # needed only on a machine that has a GPU
        sys.exit(main())
