"""No rewrite takes away the luck that makes a kernel right under stock Triton.

Without a GPU, the PTX for sm_90 is read. With one, the kernels run too.
"""

import functools
import multiprocessing
import re

import pytest
import torch
import triton
import triton.language as tl

import tilewright
from GPU import gpu_hazards as cases
from gpu_generator import check, kernels
from nvidia import OURS, STOCK, compile_for, needs_gpu, pretended_gpu
from tilewright import _gpu


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """A general binary that is already on disk would serve every launch."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


def binary_of(case, options):
    """The one that the case's launch runs."""
    kernels = []

    def jit(kernel):
        kernels.append(triton.jit(kernel.fn))
        return kernels[-1]

    with pretended_gpu(options=options):
        case(jit, "cpu")
        ((compiled, *_),) = kernels[0].device_caches.values()
        (kernel,) = compiled.values()
        return getattr(kernel, "variants", [kernel])[-1]


def ptx_of(case, options):
    return binary_of(case, options).asm["ptx"]


def run(case, options, device="cuda"):
    with _gpu.compiling_with(options):
        return case(lambda kernel: triton.jit(kernel.fn), device)


def wrong_elements(name, options, device="cuda"):
    got, want = run((cases.FATAL | cases.QUIET)[name], options, device)
    return int((got != want).sum())


@pytest.mark.parametrize("name", cases.FATAL | cases.QUIET)
def test_the_expected_values_are_those_of_the_cpu(name):
    with tilewright.cpu():
        assert wrong_elements(name, OURS, "cpu") == 0


@needs_gpu
@pytest.mark.parametrize("name", cases.QUIET)
def test_values(name):
    if wrong_elements(name, STOCK):
        pytest.skip("stock is wrong too")
    assert wrong_elements(name, OURS) == 0


@needs_gpu
@pytest.mark.parametrize("name", cases.FATAL)
def test_addresses(name):
    """In a process of its own, since a misaligned address spoils the CUDA context."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        if pool.apply(wrong_elements, (name, STOCK)):
            pytest.skip("stock is wrong too")
        assert pool.apply(wrong_elements, (name, OURS)) == 0


@needs_gpu
@pytest.mark.parametrize("name", cases.LIKE_STOCK)
def test_bits_equal_stock(name):
    assert torch.equal(run(cases.LIKE_STOCK[name], OURS), run(cases.LIKE_STOCK[name], STOCK))


def wide_loads(ptx):
    return set(re.findall(r"ld\.global\.v\d|cp\.async\.ca\b", ptx))


@pytest.mark.parametrize("name", [*cases.FATAL, "negative_remainder"])
def test_no_vector_loads_from_addresses_that_are_misaligned_or_apart(name):
    case = (cases.FATAL | cases.QUIET)[name]
    assert wide_loads(ptx_of(case, OURS)) <= wide_loads(ptx_of(case, STOCK))


def has_barrier_before_store(ptx):
    return "bar.sync" in ptx[ptx.index("ld.global") : ptx.index("st.global")]


def shift_after_warm_up(jit, device):
    a, kernel = torch.zeros(2, 1024).half(), jit(cases.shift_in_place)
    kernel.warmup(a, a.clone(), 3, 15, 63, 3, "two arguments", grid=(2,))


@pytest.mark.parametrize(
    "case",
    [*(functools.partial(cases.in_place, route) for route in cases.ROUTES), shift_after_warm_up],
    ids=[*cases.ROUTES, "any launch"],
)
def test_a_barrier_between_a_load_and_a_store_of_one_buffer_stays(case):
    if not has_barrier_before_store(ptx_of(case, STOCK)):
        pytest.skip("this Triton has no barrier there")
    assert has_barrier_before_store(ptx_of(case, OURS))


@triton.jit
def copy_rows(x, out, cols):
    j = tl.program_id(0) * cols + tl.arange(0, 1024)
    tl.store(out + j, tl.load(x + j, tl.arange(0, 1024) < cols), tl.arange(0, 1024) < cols)


def test_only_a_launch_whose_arguments_share_storage_pays_for_a_barrier():
    x, kernel = torch.zeros(8192), triton.jit(copy_rows.fn)
    with pretended_gpu():
        kernel[(4,)](x, x.clone(), 1000)
        apart, shared = kernel[(4,)](x, x[128:], 1000).variants
    assert wide_loads(apart.asm["ptx"]) and wide_loads(shared.asm["ptx"])
    assert [has_barrier_before_store(each.asm["ptx"]) for each in (apart, shared)] == [False, True]


@triton.jit
def publish(x, out, flag, rows, cols):
    i, j = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    tl.store(out + i * 64 + j, tl.load(x + i * 64 + j))
    tile = tl.load(x + tl.minimum(i, rows) * cols + tl.minimum(j, cols))
    total = tl.sum(tl.sum(tile + tl.load(x + i * 64 + j), 1))
    tl.store(out + 1024 + i * 64 + j, total)
    tl.atomic_xchg(flag, 1)


def test_a_store_comes_before_the_atomic_that_announces_it_in_every_warp():
    x = torch.zeros(4096, dtype=torch.int32)
    ours = compile_for(90, {"force": 1}, publish, x, x.clone(), x.clone(), 15, 63)
    ptx = ours.asm["ptx"]
    assert "layouts changed" in ours.metadata.tilewright_remarks
    assert "bar.sync" in ptx[ptx.rindex("st.global") : ptx.index("atom.global")]


def test_a_store_that_is_read_back_through_a_branch_keeps_its_threads():
    stock, ours = (ptx_of(cases.own_store_read_back, side) for side in (STOCK, OURS))
    first_store = re.compile(r"st\.global\S+")
    assert first_store.search(ours)[0] == first_store.search(stock)[0]


def test_dropping_a_mask_fuses_no_product_with_a_sum():
    stock, ours = (ptx_of(cases.affine, side).count("fma.rn") for side in (STOCK, OURS))
    assert ours == stock


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_generated_kernels_by_their_ptx(first):
    verdicts = {seed: check.verdict(seed)[0] for seed in range(first, first + 10)}
    assert check.AGREES in verdicts.values()
    assert set(verdicts.values()) <= {check.AGREES, check.STOCK_IS_WRONG}, verdicts


LOADS_IN_A_LOOP = [
    "v = tl.load(x + (1024 - i)[:, None] * a + (((j % c) - (j % c) // c * c) << 1)[None, :])",
    "for k in range(0, 9 * a, a):",
    "    v = tl.maximum(v, tl.load(x + (i + k)[:, None] + j[None, :]))",
]
ONE_LOAD = ["v = tl.load(x + i[:, None] * c + j[None, :], live, 0)"]


@pytest.mark.parametrize(
    ("rows", "loads", "sizes", "programs", "warps"),
    [
        (8, LOADS_IN_A_LOOP, (60, 76, 104, 184, 152, 158), 3, 4),
        (16, ONE_LOAD, (52, 152, 136, 104, 304, 124), 2, 1),
    ],
)
def test_a_conversion_that_parts_a_product_from_its_sum_moves_data(
    rows, loads, sizes, programs, warps
):
    lines = [
        f"i = tl.program_id(0) * {rows} + tl.arange(0, {rows})",
        f"j = tl.arange(0, {1024 // rows})",
        "live = (i < n)[:, None] & (j < m)[None, :]",
        *loads,
        "w = tl.load(y + (i[:, None] + j * b), live, 0)",
        "v = v * scale + w",
        "tl.store(out + i[:, None] * pitch + j[None, :], v, live)",
    ]
    scalars = dict(
        zip(kernels.PARAMETERS.split(", ")[check.POINTERS :], (*sizes, 1.1, 0.3), strict=True)
    )
    case = kernels.Case(lines, scalars=scalars, programs=programs, warps=warps)
    assert check.verdict_on(case, seed=1)[0] == check.AGREES


@needs_gpu
@pytest.mark.parametrize("seed", range(60, 90))
def test_generated_kernels_on_the_gpu(seed):
    assert check.verdict(seed, on_gpu=True)[0] in (check.AGREES, check.STOCK_IS_WRONG)


@triton.jit
def write_or_read(x, out, cols, writes):
    j = tl.arange(0, 1024)
    if writes > 2:
        tl.store(x + j, 1.0)
    else:
        tl.store(out + j, tl.load(x + j, j < cols))


def test_a_store_in_the_other_branch_keeps_no_load_narrow():
    with pretended_gpu(options={"force-indices": 1}):
        (variant,) = write_or_read[(1,)](torch.zeros(1024), torch.zeros(1024), 1000, 0).variants
    assert wide_loads(variant.asm["ptx"])
