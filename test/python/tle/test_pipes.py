"""Kernels with pipes give the right answers, on the CPU and on a Hopper GPU."""

import runpy

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilewright
from places import ROOT
from tilewright import _compat, tle
from tle import pipe_kernels as kernels
from versions import has_block_pointers

has_hopper = torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
needs_hopper = pytest.mark.skipif(
    not (has_hopper and _compat.has_hopper_pipes()), reason="needs a Hopper GPU"
)
describe = TensorDescriptor.from_tensor


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_hopper)], autouse=True)
def device(request):
    torch.manual_seed(0)
    with torch.device(request.param):
        if request.param == "cuda":
            yield
        else:
            with tilewright.cpu():
                yield


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"pipe_{name}.py"))


def integers(*shape, dtype=torch.float16):
    """Small enough that every sum of products is exact."""
    return torch.randint(-4, 5, shape).to(dtype)


def test_matmul_example():
    matmul = example("matmul")["matmul"]
    for M, N, K in ((129, 264, 72), (1000, 520, 328)):
        a, b = integers(M, K), integers(K, N)
        assert torch.equal(matmul(a, b), (a.float() @ b.float()).half())


def test_einsum_example_is_the_same_with_iterations_and_cursors():
    einsum = example("fp8_einsum")
    operands = einsum["random_operands"](70, 3, 200, 1200, torch.get_default_device())
    result = einsum["einsum"](*operands)
    torch.testing.assert_close(
        result.double(), einsum["reference"](*operands), atol=5e-2, rtol=1e-2
    )
    assert torch.equal(result, einsum["einsum"](*operands, cursors=True))


@pytest.mark.parametrize(("causal", "width"), [(False, 128), (True, 64)])
def test_attention_example(causal, width):
    attention = example("attention")["attention"]
    for length in (77, 333):
        q, k, v = torch.randn(3, 2, 3, length, width).half()
        expected = torch.nn.functional.scaled_dot_product_attention(
            q.double(), k.double(), v.double(), is_causal=causal
        )
        torch.testing.assert_close(
            attention(q, k, v, causal).double(), expected, atol=2e-3, rtol=2e-3
        )


def test_one_shot_close_and_results():
    for n in (0, 1, 3, 4, 50):
        q, k, out = integers(64, 64), integers(50, 64, 64), torch.empty(64, 64)
        count = torch.empty(1, dtype=torch.int32)
        kernels.until_closed[(1,)](q, k, out, count, n)
        assert torch.equal(out, q.float() @ k[:n].float().sum(0).T)
        assert torch.equal(count[0], torch.tensor(n, dtype=torch.int32))


@pytest.mark.parametrize("stages", [1, 3])
def test_software_pipeline(stages):
    for K in (8, 64, 1000):
        a, b, c = integers(K, 64), integers(K, 64), torch.empty(64, 64)
        operands = describe(a, [32, 64]), describe(b, [32, 64]), describe(c, [64, 64])
        kernels.software_pipeline[(1,)](*operands, K, stages)
        assert torch.equal(c, a.float().T @ b.float())


@pytest.mark.parametrize("capacity", [1, 4, 5])
def test_named_readers_and_nested_counters(capacity):
    for rows, columns in ((0, 3), (1, 1), (7, 9)):
        x = torch.randn(64, 32)
        same, twice = torch.zeros(2, 64, 32)
        kernels.two_readers[(1,)](x, same, twice, rows, columns, capacity)
        x[rows * columns :] = 0
        assert torch.equal(same, x)
        assert torch.equal(twice, 2 * x)


def test_pipes_that_share_a_buffer():
    x, out = integers(90, 64), torch.zeros(90, 64).half()
    # Eight tiles are two whole cycles of both phases, so the second start counts from 0 again.
    kernels.round_trip[(1,)](describe(x, [16, 64]), describe(out, [16, 64]), 8)
    assert torch.equal(out, -x)


@pytest.mark.parametrize(
    ("dtype", "rows", "columns"),
    [
        (torch.float16, 16, 256),
        (torch.bfloat16, 32, 16),
        (torch.int8, 8, 64),
        (torch.float32, 4, 32),
        (torch.int64, 8, 8),
    ],
)
def test_indexed_and_masked_pointers(dtype, rows, columns):
    x, order = torch.randint(0, 100, (rows, columns)).to(dtype), torch.randperm(rows)
    out, last = torch.empty_like(x), torch.empty(1, dtype=dtype)
    kernels.shuffle[(1,)](x, order, out, last, columns - 3, rows, columns)
    expected = x[order].flip(1)
    expected[:, -3:], expected[0] = -1, 7
    assert torch.equal(out, expected)
    assert torch.equal(last[0], expected[-1, 1])


def test_a_load_is_a_snapshot():
    x, out = integers(3, 64, 64), torch.empty(64, 64)
    kernels.changed_after_load[(1,)](x, out)
    assert torch.equal(out, (x[0] + x[2]).float() @ x[1].float())


def test_a_reader_frees_its_slot_before_it_blocks():
    a, b, c = integers(640, 64), integers(640, 64), torch.empty(64, 64)
    operands = describe(a, [32, 64]), describe(b, [32, 64]), describe(c, [64, 64])
    kernels.greedy_writer[(1,)](*operands, 20)
    assert torch.equal(c, a.float().T @ b.float())


@pytest.mark.skipif(not has_block_pointers(), reason="this Triton has no block pointers")
def test_block_pointers_and_a_spin_lock():
    x, out = integers(6, 8, 16, dtype=torch.float32), torch.empty(8, 16)
    kernels.spins_on_a_flag[(1,)](x, torch.zeros(1, dtype=torch.int32), out, 6)
    assert torch.equal(out, x[0::2].sum(0) - x[1::2].sum(0))


@triton.jit
def add_with_flag(total, flag, value, _):
    return total + value + tl.load(flag.to(tl.pointer_type(tl.int32)), volatile=True), flag


@triton.jit
def sum_flags(out, flag, n):
    i = tl.arange(0, 8)
    while n > 0:
        total, _ = tl.reduce((i, flag.to(tl.int64) + 0 * i), 0, add_with_flag)
        tl.store(out, tl.load(out) + total)
        n -= 1


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_partition_may_poll_inside_a_reduction():
    @triton.jit
    def kernel(out, flag, n):
        tle.gpu.warp_specialize(
            [(sum_flags, (out, flag, n)), (sum_flags, (out + 1, flag, n + 1))], [1], [24]
        )

    out = torch.zeros(2, dtype=torch.int32)
    kernel[(1,)](out, torch.full((1,), 5, dtype=torch.int32), 2)
    assert out.tolist() == [turns * (28 + 7 * 5) for turns in (2, 3)]


@pytest.mark.parametrize("capacity", [1, 3])
def test_a_drained_buffer_is_used_again(capacity):
    for n in (0, 7):
        out = torch.zeros(2, 2, 32)
        kernels.drained_twice[(1,)](out, n, capacity)
        rows = torch.arange(32.0) * n + n * (n - 1) / 2
        assert torch.equal(out, torch.stack([rows + 100, rows + 101])[:, None].expand(2, 2, 32))


def test_layout_hints_flat_offsets_and_pipeline():
    x, out = torch.randn(3, 8, 16), torch.zeros(3, 128)
    kernels.reversed_tiles[(1,)](x, out, 3)
    assert torch.equal(out, x.reshape(3, 128).flip(1))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", [torch.int32, torch.float32])
def test_cumsum_is_exclusive(dtype, reverse):
    x = integers(4, 64, dtype=dtype)
    x[0, 0 if reverse else -1] = 2**30
    before, totals = torch.empty_like(x), torch.empty(4, dtype=dtype)
    kernels.exclusive_sums[(1,)](x, before, totals, reverse)
    ordered = x.flip(1) if reverse else x
    expected = torch.nn.functional.pad(ordered.cumsum(1, dtype=dtype)[:, :-1], (1, 0))
    assert torch.equal(before, expected.flip(1) if reverse else expected)
    assert torch.equal(totals[1:], x[1:].sum(1, dtype=dtype))


@pytest.mark.parametrize("box", [(2, 8, 128), (2, 2, 4, 16), (2, 2, 2, 4, 64)], ids=str)
def test_boxes_of_up_to_five_dimensions(box):
    x = integers(3 * box[0], *box[1:])
    out, lasts = torch.zeros_like(x), x.new_zeros(3, box[-1])
    descriptors = describe(x, list(box)), describe(out, list(box))
    kernels.boxes[(1,)](*descriptors, lasts, 3, (2, *box), x.numel() // 3 - box[-1])
    assert torch.equal(out, x + 1) and torch.equal(lasts, x.view(3, -1, box[-1])[:, -1])
