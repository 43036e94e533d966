"""The versions for small and aligned sizes agree with the original, on each side of their tests."""

import importlib.util
import random

import pytest
import torch
import triton
import triton.language as tl

from nvidia import STOCK, compile_for, generic_form, launcher_on_cpu, needs_gpu, on_gpu
from tilewright import _native

FORCED = {"force-indices": 1}
LIMITS = [0, 1 << 26, 1 << 27, 1 << 29, 1 << 30, 1 << 31, 1 << 32, 1 << 62]
EDGES = sorted({sign * limit + step for limit in LIMITS for sign in (1, -1) for step in (-1, 0, 1)})


def rewritten_ttir(kernel, arguments, folder):
    ttir = generic_form(compile_for(90, STOCK, kernel, *arguments).asm["ttir"], folder)
    result = _native.translate("nvidia-ttir", ttir, **FORCED)
    assert "added a version" in result.remarks
    return result.output.decode()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


def both_launchers(kernel, grid, arguments, device, folder):
    """The original and the rewritten kernel, for arguments that specialize as these do."""
    if device == "cpu":
        ttir = rewritten_ttir(kernel, arguments, folder)
        return [launcher_on_cpu(kernel, grid, ir, folder) for ir in (None, ttir)]
    launchers = []
    for side in (STOCK, FORCED):
        with on_gpu(kernel, side):
            compiled = kernel.warmup(*arguments, grid=grid)
        launchers.append(compiled[(*grid, 1, 1)[:3]])
    assert "added a version" in compiled.metadata.tilewright_remarks
    return launchers


def random_kernel(seed, folder):
    """Stores a few random index expressions. `a` and `b` are its only divisors."""
    rng = random.Random(seed)
    width = "tl.int64" if seed % 3 else "tl.int32"
    values, lines = ["i"], []
    for number in range(10):
        x, y = values[-1 - min(rng.randrange(3), number)], rng.choice([*values, "c", "d"])
        d = rng.choice(["a", "b", "a", "b", "7"])
        divisions = [f"{x} // {d}", f"{x} % {d}", f"{x} - {x} // {d} * {d}"]
        others = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"tl.minimum({x}, {y})", f"{x} & 1023"]
        clamps = [f"tl.where({x} < 0, 0, {x})", f"tl.where({x} >= {y}, {y}, {x} - 3)"]
        choice = rng.choice(divisions * 2 + others + clamps) if number else "i // a"
        lines += [f"v{number} = {choice}", f"tl.store(out + {number} * 1024 + lanes, v{number})"]
        values.append(f"v{number}")
    parameters = ", ".join(f"{name}: {width}" for name in ["start", *"abcd"])
    body = [
        "lanes = tl.program_id(0) * 512 + tl.arange(0, 512)",
        "i = start + tl.arange(0, 512)",
        *lines,
    ]
    path = folder / f"indices{seed}.py"
    path.write_text(
        "import triton\nimport triton.language as tl\n"
        "@triton.jit(do_not_specialize=['start', *'abcd'])\n"
        f"def kernel(out, {parameters}):\n" + "".join(f"    {line}\n" for line in body)
    )
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel, 63 if seed % 3 else 31


@pytest.mark.parametrize("seed", range(6))
def test_random_index_arithmetic(seed, device, tmp_path):
    kernel, bits = random_kernel(seed, tmp_path)
    outputs = [torch.zeros(10 * 1024, dtype=torch.int64, device=device) for _ in range(2)]
    launchers = both_launchers(kernel, (2,), (outputs[0], 0, 1, 1, 0, 0), device, tmp_path)
    rng = random.Random(seed)
    edges = [edge for edge in EDGES if abs(edge) < 1 << bits]

    def draw():
        return rng.choice(edges) if rng.random() < 0.15 else rng.getrandbits(rng.randrange(1, 28))

    for _ in range(200):
        start, a, b, c, d = (draw() for _ in range(5))
        for launch, out in zip(launchers, outputs, strict=True):
            launch(out, start, a or 1, b or -1, c, d)
        assert torch.equal(*outputs), (start, a, b, c, d)


@triton.jit(do_not_specialize=["start", "divisor"])
def divide(out, start: tl.int64, divisor: tl.int64):
    lanes = tl.arange(0, 1024)
    i = tl.program_id(0) + start + lanes + lanes
    tl.store(out + lanes, i // divisor)
    tl.store(out + 1024 + lanes, i % divisor)


def test_division_by_multiplying_is_exact_for_the_largest_dividends(device, tmp_path):
    out = torch.zeros(2, 1024, dtype=torch.int64, device=device)
    _, launch = both_launchers(divide, (1,), (out, 0, 1), device, tmp_path)
    near_powers = [max(1, (1 << bits) + step) for bits in range(28) for step in (-1, 0, 1)]
    rng = random.Random(0)
    for divisor in [*range(1, 300), *near_powers, *(rng.getrandbits(27) | 1 for _ in range(300))]:
        start = max(0, ((1 << 30) - 1) // divisor * divisor - 1024)
        launch(out, start, divisor)
        dividends = start + 2 * torch.arange(1024, device=device)
        assert torch.equal(out, torch.stack([dividends // divisor, dividends % divisor])), divisor


@triton.jit(do_not_specialize=["cols", "pitch"])
def product(a, b, out, cols, pitch):
    i, j, k = tl.arange(0, 64), tl.arange(0, 64), tl.arange(0, 32)
    j = tl.max_contiguous(tl.multiple_of(j % cols, 64), 64)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, 128, 32):
        left = tl.load(a + i[:, None] * 128 + (start + k)[None, :])
        total += tl.dot(left, tl.load(b + (start + k)[:, None] * pitch + j[None, :]))
    column = tl.arange(0, 64)[None, :]
    tl.store(out + i[:, None] * 64 + column, total, column < cols)


def product_arguments(device):
    torch.manual_seed(0)
    a, b = (torch.randint(-4, 5, shape, device=device).half() for shape in [(64, 128), (128 * 70,)])
    return a, b, torch.zeros(64, 64, device=device)


def test_aligned_version_copies_asynchronously():
    stock, ours = (
        compile_for(90, side, product, *product_arguments("cpu"), 3, 3) for side in (STOCK, FORCED)
    )
    assert "4 divides 2 of the arguments" in ours.metadata.tilewright_remarks
    assert "contiguity = 4" in ours.asm["ttgir"] and "contiguity = 4" not in stock.asm["ttgir"]


def test_aligned_version_agrees_at_every_alignment(device, tmp_path):
    a, b, out = product_arguments(device)
    _, launch = both_launchers(product, (1,), (a, b, out, 3, 3), device, tmp_path)
    for cols, pitch in [(60, 68), (64, 64), (61, 68), (60, 62), (59, 59), (4, 0)]:
        launch(a, b, out.zero_(), cols, pitch)
        assert torch.equal(out[:, :cols], a.float() @ b.as_strided((128, cols), (pitch, 1)).float())


@triton.jit
def unravel(x, out, count: tl.int64, cols: tl.int64, row_stride: tl.int64, col_stride: tl.int64):
    i = tl.program_id(0).to(tl.int64) * 1024 + tl.arange(0, 1024)
    tl.store(
        out + i, tl.load(x + i // cols * row_stride + i % cols * col_stride, i < count), i < count
    )


@needs_gpu
@pytest.mark.parametrize(
    "rows, cols, first, strides",
    [
        pytest.param(2_150_000, 1001, 0, (0, 3), id="over 2^31 elements"),
        pytest.param(1_070_000, 1001, 0, (0, 3), id="just under 2^30"),
        pytest.param(50, 77, 9999, (-101, -1), id="negative strides"),
        pytest.param(50, 77, 3, (101, 2), id="misaligned"),
    ],
)
def test_copies_at_the_edges(rows, cols, first, strides):
    x = torch.randint(256, (10000,), dtype=torch.uint8, device="cuda")
    outputs = []
    for side in (STOCK, FORCED):
        outputs.append(torch.zeros(rows * cols + 1, dtype=torch.uint8, device="cuda")[1:])
        with on_gpu(unravel, side):
            unravel[(triton.cdiv(rows * cols, 1024),)](
                x[first:], outputs[-1], rows * cols, cols, *strides
            )
    assert torch.equal(*outputs)
    assert outputs[1][-1] == x[first + (rows - 1) * strides[0] + (cols - 1) * strides[1]]
