"""Variants that are chosen at launch: which one runs, and that it computes what the original does.

Without a GPU, a pretended one chooses the variant, and the CPU runs the TTIR made for it.
"""

import errno
import random
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl

from backend.test_cache import unwritable
from GPU.test_gpu_indices import EDGES, FORCED, divide, random_kernel, unravel
from nvidia import (
    OURS,
    STOCK,
    compile_for,
    generic_form,
    launcher_on_cpu,
    needs_gpu,
    on_gpu,
    pretended_gpu,
)
from tilewright import _compat, _gpu_launch, _native


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """A general kernel that is already on disk would serve every launch."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


@triton.jit
def copy_rows(x, out, cols, pitch, out_pitch):
    j = tl.arange(0, 1024)
    row = tl.load(x + tl.program_id(0) * pitch + j, j < cols)
    tl.store(out + tl.program_id(0) * out_pitch + j, row, j < cols)


def halves(count=1 << 16, device="cpu"):
    return torch.arange(count, device=device).remainder(2039).half(), torch.zeros(count).half().to(
        device
    )


def remarks_of(kernel, grid, *arguments, options=None):
    with pretended_gpu(options=options or {}) as launched:
        kernel[grid](*arguments)
    return launched[0].tilewright_remarks


@triton.jit
def rotate(x, out, count):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + (i + 1024) % count, i < count), i < count)


def test_a_plain_stream_is_not_asked_about_its_storage():
    x, out = torch.zeros(4096), torch.zeros(4096)
    with pretended_gpu():
        for target in (out, x):
            kept = rotate[(4,)](x, target, 4096)
    assert len(kept.variants) == 1


def test_each_launch_runs_a_variant_that_its_sizes_satisfy():
    x, out = halves()
    with pretended_gpu() as launched:
        # As FlagGems does: one launch through the JIT, and the rest through what it returned.
        kept = copy_rows[(4,)](x, out, 1000, 1000, 1000)
        for size in (1004, 1002, 1001, 1000):
            kept[(4, 1, 1)](x, out, size, size, size)
    divisors = [
        {d for d in (2, 4, 8) if f"{d} divides `cols`" in m.tilewright_remarks} for m in launched
    ]
    assert divisors == [{8}, {4}, {2}, set(), {8}]
    widths = ["ld.global.v4.b32" in variant.asm["ptx"] for variant in kept.variants]
    assert widths == [True, False, False, False]
    assert "general" not in vars(kept)


def test_the_number_of_variants_is_bounded():
    x, out = halves()
    sizes = [(a, b, c) for a in (1000, 1004, 1001) for b in (1000, 1002, 999) for c in (1004, 1001)]
    with pretended_gpu() as launched:
        for given in sizes:
            kept = copy_rows[(4,)](x, out, *given)
    assert len(kept.variants) <= _gpu_launch.MOST_VARIANTS + 1
    for given, metadata in zip(sizes, launched, strict=True):
        for name, size in zip(("cols", "pitch", "out_pitch"), given, strict=True):
            claimed = [
                d for d in (2, 4, 8) if f"{d} divides `{name}`" in metadata.tilewright_remarks
            ]
            assert all(size % divisor == 0 for divisor in claimed)


def test_the_binary_that_users_see_is_right_for_every_launch():
    with pretended_gpu():
        kept = copy_rows[(4,)](*halves(), 1000, 1000, 1000)
        assert "divides" not in kept.metadata.tilewright_remarks
        assert "ld.global.v" not in kept.asm["ptx"]
        kept._init_handles()
        assert kept.function is not None and kept.name == "copy_rows"


def test_no_launch_compiles_after_a_warm_up():
    with pretended_gpu() as launched:
        warm = copy_rows.warmup(*halves(), 1000, 1000, 1000, grid=(1,))
        assert copy_rows[(4,)](*halves(), 1002, 1002, 1002) is warm
    assert launched == [warm.metadata]


def test_arguments_that_are_not_to_be_specialized_make_no_variants():
    kernel = triton.jit(copy_rows.fn, do_not_specialize=["cols"])
    assert "divides" not in remarks_of(kernel, (4,), *halves(), 1000, 1000, 1000)


def test_the_front_end_runs_once_for_all_variants_and_processes():
    remarks = remarks_of(copy_rows, (4,), *halves(), 1000, 1000, 1000)
    with mock.patch.object(triton.compiler.ASTSource, "make_ir", side_effect=AssertionError):
        assert remarks_of(copy_rows, (4,), *halves(), 1000, 1000, 1000) == remarks
        assert "2 divides" in remarks_of(copy_rows, (4,), *halves(), 1002, 1002, 1002)


def binary_for(size):
    with pretended_gpu():
        (variant,) = copy_rows[(4,)](*halves(), size, size, size).variants
    return variant.asm["cubin"]


DAMAGE = {
    "empty": lambda data: b"",
    "cut early": lambda data: data[: int(0.3 * len(data))],
    "cut late": lambda data: data[: int(0.9 * len(data))],
    # The number of a predicate: `j < cols` becomes `j <= cols`.
    "one bit": lambda data: data.replace(b"predicate = 2", b"predicate = 3"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_ttir_in_the_cache_is_made_again(damage, tmp_path):
    binary = binary_for(1000)
    (file,) = tmp_path.rglob("tilewright.ttir")
    whole = file.read_bytes()
    file.write_bytes(DAMAGE[damage](whole))
    assert file.read_bytes() != whole
    assert binary_for(1000) == binary
    assert file.read_bytes() == whole


def test_a_damaged_variant_is_made_again(tmp_path):
    binary = binary_for(1000)
    (file,) = tmp_path.rglob("copy_rows.cubin")
    file.write_bytes(binary[:-1])
    assert binary_for(1000) == binary


@pytest.mark.parametrize("options", [STOCK, OURS], ids=["stock", "ours"])
def test_a_read_only_cache_that_would_serve_stock_serves_every_launch(options, tmp_path):
    with pretended_gpu(options=options):
        copy_rows[(4,)](*halves(), 1000, 1000, 1000)
    with (
        unwritable(tmp_path / "cache", errno.EROFS),
        pytest.warns(RuntimeWarning, match="cannot be written"),
    ):
        assert "2 divides" in remarks_of(copy_rows, (4,), *halves(), 1002, 1002, 1002)
        assert compile_for(90, OURS, copy_rows, *halves(), 1002, 1002, 1002).asm["cubin"]


def test_ttir_that_a_users_hook_made_is_never_taken_for_the_plain_one():
    def hook(backend=None, stages=None, *rest):
        if stages is None:
            return "inclusive", "inclusive"
        stock = stages["ttir"]

        def make_masks_inclusive(module, metadata):
            text = _compat.generic_text(stock(module, metadata)).encode()
            return _compat.parse_module(DAMAGE["one bit"](text), module.context)

        stages["ttir"] = make_masks_inclusive

    def is_inclusive(hook):
        with pretended_gpu(), triton.knobs.runtime.scope():
            triton.knobs.runtime.add_stages_inspection_hook = hook
            kept = copy_rows[(4,)](*halves(), 1000, 1000, 1000)
            return "cmpi sle" in getattr(kept, "variants", [kept])[0].asm["ttir"]

    assert [is_inclusive(each) for each in (hook, None, hook)] == [True, False, True]


@pytest.mark.parametrize("hook", [print, mock.Mock(calls=[])], ids=["function", "with calls"])
def test_launch_hooks_see_the_variant(hook):
    with pretended_gpu(), triton.knobs.runtime.scope():
        kept = copy_rows[(4,)](*halves(), 1000, 1000, 1000)
        triton.knobs.runtime.launch_enter_hook = hook
        assert kept.launch_metadata((4,), 0, *halves(), 2, 2, 2).get()["name"] == "copy_rows"


@triton.jit
def shifted_rows(x, out, shift, cols, pitch):
    lanes = tl.arange(0, 1024)
    i = lanes + shift
    tl.store(out + lanes, tl.load(x + i // cols * pitch + i % cols))


@pytest.mark.parametrize("shift, is_told", [(64, True), (-64, False)])
def test_triton_is_not_told_of_a_divisor_whose_dividends_may_be_negative(shift, is_told):
    remarks = remarks_of(shifted_rows, (1,), *halves(), shift, 12, 12, options=FORCED)
    assert ("divides `cols`" in remarks) == is_told


@triton.jit
def false_hint(x, out, cols, pitch):
    lanes = tl.arange(0, 1024)
    j = tl.max_contiguous(tl.multiple_of(lanes % cols, 1024), 1024)
    tl.store(out + lanes, tl.load(x + tl.program_id(0) * pitch + j))


@pytest.mark.parametrize("cols, divisor", [(1000, 8), (1002, 2), (1001, None)])
def test_no_vector_crosses_the_size_behind_a_hint(cols, divisor):
    remarks = remarks_of(false_hint, (1,), *halves(), cols, 1000)
    assert f"{divisor} divides `pitch`" in remarks if divisor else "divides" not in remarks


@triton.jit
def reads_its_own_writes(x, out, cols):
    j = tl.arange(0, 1024)
    tl.store(x + j, 1.0, j < cols)
    tl.store(out + j, tl.load(x + j))


def test_a_kernel_that_reads_its_own_writes_keeps_its_widths():
    assert "would let threads race" in remarks_of(reads_its_own_writes, (1,), *halves(), 1000)


@triton.jit
def normalize_rows(x, out, rows, share):
    j = tl.arange(0, 4096)
    for row in range(tl.program_id(0) * share, min(rows, (tl.program_id(0) + 1) * share)):
        values = tl.load(x + row * 4096 + j)
        tl.store(out + row * 4096 + j, values - tl.max(values))


@pytest.mark.parametrize(
    "programs, share, gap, is_pipelined",
    [
        pytest.param(4, 8, 32, True, id="apart"),
        pytest.param(4, 8, 31, False, id="one row in common"),
        pytest.param(4, 8, 0, False, id="in place"),
        pytest.param(16, 2, 32, False, id="short loops"),
        pytest.param(9999, 8, 32, False, id="many programs"),
    ],
)
def test_loads_go_ahead_only_if_that_pays_and_no_store_meets_them(
    programs, share, gap, is_pipelined
):
    x, _ = halves(1 << 18)
    with pretended_gpu():
        (variant,) = normalize_rows[(programs,)](x, x[gap * 4096 :], 32, share).variants
    assert ("async_copy_global_to_local" in variant.asm["ttgir"]) == is_pipelined


@triton.jit
def bounded_sums(x, out, first, count, limit):
    total, j = tl.zeros((256,), tl.float32), tl.program_id(0) * 256 + tl.arange(0, 256) + first
    for _ in range(count):
        total += tl.load(x + (j & 255), (j >= 0) & (j < limit), 0.0)
        j += 3
    tl.store(out + tl.arange(0, 256) + tl.program_id(0) * 256, total)


class OnCpu:
    """Launches on the CPU the TTIR of the variant that a GPU would choose."""

    def __init__(self, kernel, folder):
        self.kernel, self.folder, self.launchers = kernel, folder, {}

    def remarks_and_launch(self, grid, *arguments):
        if not self.launchers:
            with pretended_gpu(options=FORCED):
                self.kept = self.kernel[grid](*arguments)
            self.ttir = generic_form(self.kept.variants[0].asm["ttir"], self.folder)
        answers = self.kept.key_of(*(*grid, 1, 1)[:3], *arguments)
        if answers not in self.launchers:
            options = _gpu_launch.guard_options(self.kept.src) | FORCED | {"answers": answers}
            result = _native.translate("nvidia-ttir", self.ttir, **options)
            (folder := self.folder / str(answers)).mkdir()
            text = result.output.decode() or None
            self.launchers[answers] = (
                result.remarks,
                launcher_on_cpu(self.kernel, grid, text, folder),
            )
        remarks, launch = self.launchers[answers]
        launch(*arguments)
        return remarks


def agree_with_stock(kernel, grid, make, launches, device, folder):
    """Gives the remarks of all the variants that ran. `make` gives the tensors, the output last."""
    if device == "cpu":
        stock = launcher_on_cpu(kernel, grid, None, folder)
        ours = OnCpu(kernel, folder).remarks_and_launch
    else:
        with on_gpu(kernel, STOCK):
            stock = kernel[grid](*make(), *launches[0])[(*grid, 1, 1)[:3]]
        with on_gpu(kernel, FORCED):
            kept = kernel[grid](*make(), *launches[0])

        def ours(grid, *arguments):
            kept[(*grid, 1, 1)[:3]](*arguments)
            return kept.variant_for(grid, arguments).metadata.tilewright_remarks

    seen = set()
    for scalars in launches:
        want, got = make(), make()
        stock(*want, *scalars)
        seen.add(ours(grid, *got, *scalars))
        assert torch.equal(got[-1], want[-1]), scalars
    return seen


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.mark.parametrize("seed", range(10, 13))
def test_random_index_arithmetic(seed, device, tmp_path):
    kernel, bits = random_kernel(seed, tmp_path)
    rng = random.Random(seed)
    edges = [edge for edge in EDGES if abs(edge) < 1 << bits]

    def draw():
        return rng.choice(edges) if rng.random() < 0.15 else rng.getrandbits(rng.randrange(1, 28))

    launches = [(0, 1, 1, 0, 0)]
    launches += [(draw(), draw() or 1, draw() or -1, draw(), draw()) for _ in range(200)]

    def make():
        return [torch.zeros(10 * 1024, dtype=torch.int64, device=device)]

    seen = agree_with_stock(kernel, (2,), make, launches, device, tmp_path)
    assert {"keep within 32 bits" in remarks for remarks in seen} == {True, False}


@triton.jit(do_not_specialize=["cols", "a", "b", "back"])
def distances(out, cols: tl.int64, a: tl.int64, b: tl.int64, back: tl.int64):
    i = tl.arange(0, 1024)
    far = out + (i // cols * a * b + i % cols - 3 * back * b)
    tl.store(out + i, far.to(tl.int64) - out.to(tl.int64))


def test_offsets_have_32_bits_only_in_launches_in_which_they_fit(device, tmp_path):
    def make():
        return [torch.zeros(1024, dtype=torch.int64, device=device)]

    edge = (1 << 31) // 3
    launches = [(256, 5, 7, 0), (256, 1 << 20, 1 << 20, 1 << 20), (256, 1 << 20, 1 << 20, 0)]
    launches += [(256, edge // 1024 + step, 1024, 0) for step in (-1, 0, 1)]
    seen = agree_with_stock(distances, (1,), make, launches, device, tmp_path)
    assert {"small offsets" in remarks for remarks in seen} == {True, False}


@triton.jit
def split_rows(out, parts: tl.int64, cols: tl.int64, length):
    for start in range(0, length, 1024):
        i = start + tl.arange(0, 1024)
        tl.store(out + i, (i + tl.program_id(0) * parts) // cols % 5, i < length)


def test_a_dividend_may_be_the_sum_of_two_offsets(device, tmp_path):
    def make():
        return [torch.zeros(3000, dtype=torch.int64, device=device)]

    assert "small indices: " in remarks_of(split_rows, (9,), make()[0].cpu(), 3, 7, 3000)
    launches = [(3, 7, 3000), (3, (1 << 27) - 1, 2999), (-3, -7, 1001)]
    seen = agree_with_stock(split_rows, (1,), make, launches, device, tmp_path)
    assert {"keep within 32 bits" in remarks for remarks in seen} == {True, False}


def test_extreme_divisors_and_negative_dividends(device, tmp_path):
    largest = [(1 << bits) - 1 for bits in (27, 31, 32, 63)]
    divisors = [sign * size for size in (1, 2, 3, 1 << 27, *largest) for sign in (1, -1)]
    starts = [0, -1, -1000, (1 << 30) - 2047, 1 << 30, -(1 << 31), (1 << 63) - 2047, 1 - (1 << 63)]
    launches = [(start, divisor) for start in starts for divisor in divisors]

    def make():
        return [torch.zeros(2, 1024, dtype=torch.int64, device=device)]

    seen = agree_with_stock(divide, (1,), make, launches, device, tmp_path)
    assert {"keep within 32 bits" in remarks for remarks in seen} == {True, False}


def test_masks_go_only_where_they_hold_in_every_lane(device, tmp_path):
    launches = [
        (first, count, limit)
        for first in (3, -1, 7, (1 << 31) - 521, (1 << 31) - 515)
        for count in (3, 5, -3)
        for limit in (first + 511 + 3 * count + step for step in (-3, -2, 0, 1))
        if limit < 1 << 31 and limit % 16
    ]

    def make():
        return torch.arange(256.0, device=device), torch.zeros(512, device=device)

    seen = agree_with_stock(bounded_sums, (2,), make, launches, device, tmp_path)
    assert {remarks.count("holds in every lane") for remarks in seen} == {0, 1, 2}


@needs_gpu
@pytest.mark.parametrize("first", [0, 1, 4], ids=lambda first: f"a view from element {first}")
def test_every_alignment_agrees(first, tmp_path):
    sizes = [1000, 1004, 1002, 1001]
    launches = [(size, size, size) for size in sizes] + [
        (1000, -1004, 1002),
        (1004, 1000, 1008 + 4),
    ]

    def make():
        x, out = halves(device="cuda")
        return x[8192 + first :], out[first:]

    agree_with_stock(copy_rows, (4,), make, launches, "cuda", tmp_path)


@needs_gpu
def test_negative_dividends_and_false_hints_agree(tmp_path):
    def make():
        x, out = halves(device="cuda")
        return x[32768:], out

    launches = [(shift, cols, 20) for shift in (64, -64, -512) for cols in (12, -12, 1000, 6)]
    agree_with_stock(shifted_rows, (1,), make, launches, "cuda", tmp_path)
    launches = [(cols, 1000) for cols in (1000, 1004, 1002, 1001)]
    agree_with_stock(false_hint, (1,), make, launches, "cuda", tmp_path)


@needs_gpu
@pytest.mark.parametrize("gap", [32, 31, 1, 0])
def test_pipelined_loops_agree(gap):
    results = []
    for side in (STOCK, {}):
        x, _ = halves(1 << 18, "cuda")
        with on_gpu(normalize_rows, side):
            normalize_rows[(1,)](x, x[gap * 4096 :], 32, 32)
        results.append(x)
    assert torch.equal(*results)


@needs_gpu
def test_a_cuda_graph_captures_known_and_new_variants():
    x, out = halves(device="cuda")
    graph = torch.cuda.CUDAGraph()
    with on_gpu(copy_rows, {}):
        copy_rows[(4,)](x, torch.empty_like(out), 1000, 1000, 1000)
        with torch.cuda.graph(graph):
            copy_rows[(4,)](x, out, 1000, 1000, 1000)
            kept = copy_rows[(4,)](x[8192:], out[8192:], 1001, 1001, 1001)
    x += 1
    graph.replay()
    assert len(kept.variants) == 2
    assert torch.equal(out[:4000], x[:4000]) and torch.equal(out[8192:][:4004], x[8192:][:4004])


def test_a_grid_beyond_32_bits_gets_the_test_inside_the_kernel():
    x = torch.zeros(8, dtype=torch.uint8)
    for count, expected in [(1 << 29, "keep within 32 bits"), (1 << 32, "added a version")]:
        assert expected in remarks_of(unravel, (count // 1024,), x, x, count, 1001, 3, 3)


def test_stock_triton_has_no_variants():
    with pretended_gpu(options=STOCK):
        assert not hasattr(copy_rows[(4,)](*halves(), 1000, 1000, 1000), "variants")


@triton.jit
def sum_columns(x, out, width, ROWS: tl.constexpr, COLS: tl.constexpr):
    i, j = tl.arange(0, ROWS)[:, None], tl.arange(0, COLS)
    total = tl.zeros([COLS], tl.float32)
    for start in range(0, width, ROWS):
        total += tl.sum(tl.load(x + (start + i) * width + j, j < width, 0.0).to(tl.float32), 0)
    tl.store(out + j, total, j < width)


@pytest.mark.parametrize(
    ("rows", "cols", "told"), [(4, 128, []), (16, 128, [2]), (64, 128, [4]), (4, 1024, [8])]
)
def test_a_small_block_is_not_widened_across_its_sum(rows, cols, told):
    remarks = remarks_of(sum_columns, (9,), halves()[0], torch.zeros(1), cols - 8, rows, cols)
    assert [d for d in (2, 4, 8) if f"{d} divides `width`" in remarks] == told


def test_a_sum_down_columns_leaves_a_layout_whose_lanes_share_banks():
    with pretended_gpu():
        kernel = sum_columns[(9,)](halves()[0], torch.zeros(1), 256, 4, 256)
    ttgir = getattr(kernel, "variants", [kernel])[0].asm["ttgir"]
    assert "sizePerThread = [1, 8]" not in ttgir
