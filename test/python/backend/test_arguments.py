"""How the arguments of a launch reach a kernel, and what happens to wrong ones."""

import collections

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilewright

pytestmark = pytest.mark.usefixtures("on_cpu")


@triton.jit
def put(out, value):
    tl.store(out, value)


def compiled_put(pointer, scalar):
    return triton.compile(triton.compiler.ASTSource(put, {"out": pointer, "value": scalar}))


@pytest.mark.parametrize(
    ("name", "dtype", "value"),
    [
        ("u1", torch.bool, True),
        ("i8", torch.int8, -128),
        ("u8", torch.uint8, 255),
        ("i16", torch.int16, -300),
        ("i32", torch.int32, -(2**31)),
        ("u32", torch.uint32, 2**32 - 1),
        ("i64", torch.int64, -(2**63)),
        ("u64", torch.uint64, 2**64 - 1),
        ("fp16", torch.float16, 0.3),
        ("bf16", torch.bfloat16, 0.3),
        ("fp32", torch.float32, 0.3),
        ("fp64", torch.float64, 0.3),
    ],
)
def test_scalars_keep_their_value(name, dtype, value):
    out = torch.zeros(1, dtype=dtype)
    compiled_put(f"*{name}", name)[1, 1, 1](out, value)
    assert out.item() == torch.tensor(value, dtype=dtype).item()


def test_tuples_constants_and_none():
    @triton.jit
    def kernel(nothing, pair, SCALE: tl.constexpr, one, nested, empty, last):
        tl.store(pair.out, pair.value * SCALE + one + nested[0] + nested[1][1] + last)
        tl.store(nested[1][0], nested[2])

    first, second = torch.zeros(1), torch.zeros(1)
    pair = collections.namedtuple("Pair", "out value")(first, 2.0)
    kernel[(1,)](None, pair, 1000, 1, (20, (second, 1), 7.5), (), 300)
    assert (first.item(), second.item()) == (2322, 7.5)


@pytest.mark.parametrize("pair", [(5,), (5, 6, 7), 5, (5, (6,))], ids=str)
def test_a_compiled_kernel_refuses_another_tuple(pair):
    @triton.jit
    def add_pair(out, pair):
        tl.store(out, pair[0] + pair[1])

    out = torch.zeros(1, dtype=torch.int32)
    compiled = add_pair[(1,)](out, (2, 3))
    with pytest.raises(TypeError, match=r"add_pair: argument `pair.*`: expected .* tuple"):
        compiled[(1, 1, 1)](out, pair)
    with pytest.raises(TypeError, match="takes 2 arguments, but got 3"):
        compiled[(1, 1, 1)](out, (5, 6), 7)
    assert out.item() == 5


def test_host_descriptor_between_other_arguments():
    @triton.jit
    def kernel(out, source, row):
        at = tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8)[None, :]
        tl.store(out + at, source.load([row, 8]))

    source, out = torch.randn(5, 12), torch.zeros(4, 8)
    kernel[(1,)](out, TensorDescriptor(source, [5, 12], [12, 1], [4, 8], padding="nan"), 2)
    expected = torch.nn.functional.pad(source[2:, 8:], (0, 4, 0, 1), value=torch.nan)
    torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)


def test_a_kernel_may_share_a_name_with_the_c_library():
    @triton.jit
    def fmod(x, y):
        tl.store(x, tl.load(x) % tl.load(y))

    x = torch.tensor([7.5], dtype=torch.float64)
    fmod[(1,)](x, torch.tensor([2.0], dtype=torch.float64))
    assert x.item() == 1.5


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((torch.zeros(1, device="meta"), 1), ValueError, "`out`: .* this tensor is on meta"),
        (("text", 1), TypeError, "`out`: expected a tensor, but got str"),
        ((torch.zeros(1), 1.5), TypeError, "`value`: 'float' object"),
        ((torch.zeros(1), 2**32), OverflowError, "`value`: 4294967296 does not fit in 32 bits"),
    ],
)
def test_a_wrong_argument_is_named(arguments, kind, message):
    with pytest.raises(kind, match=rf"test_arguments.py:\d+: put: argument {message}"):
        compiled_put("*i32", "i32")[1, 1, 1](*arguments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_tensor_is_refused():
    with pytest.raises(ValueError, match="`out`: .* this tensor is on cuda:0"):
        put[(1,)](torch.zeros(1, device="cuda"), 2.0)


def test_wrong_number_of_arguments():
    with pytest.raises(TypeError, match="takes 2 arguments, but got 1"):
        compiled_put("*i32", "i32")[1, 1, 1](torch.zeros(1))


@pytest.mark.parametrize(
    ("size", "kind"), [(-1, ValueError), (2**31, ValueError), (2.0, TypeError)]
)
def test_wrong_grid(size, kind):
    with pytest.raises(kind, match=f"a grid size must be .* not {size}"):
        put[(size,)](torch.zeros(1), 2.0)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize("disguise", [np.asarray, OnlyDlpack])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float64"])
def test_wrap_shares_memory(disguise, dtype):
    array = np.zeros((4, 6), dtype)
    wrapped = tilewright.wrap(disguise(array[1:, 2::2]))
    assert (wrapped.shape, wrapped.stride(), wrapped.stride(1)) == ((3, 2), (6, 2), 2)
    put[(1,)](wrapped, True)
    assert np.argwhere(array == 1).tolist() == [[1, 2]]


def test_wrap_takes_bfloat16_through_dlpack():
    tensor = torch.zeros(2, dtype=torch.bfloat16)
    put[(1,)](tilewright.wrap(tensor), 2.5)
    assert tensor.tolist() == [2.5, 0]


@pytest.mark.parametrize(
    ("array", "kind", "message"),
    [
        ([1, 2], TypeError, "NumPy or DLPack array, but got list"),
        (np.zeros(2, np.complex64), TypeError, "no type for elements of complex64"),
        (np.zeros(2, ">f4"), ValueError, "native byte order"),
        (np.zeros(9, np.uint8)[1:].view(np.float32), ValueError, "aligned"),
    ],
)
def test_wrap_refuses(array, kind, message):
    with pytest.raises(kind, match=message):
        tilewright.wrap(array)
