"""What kernels with pipes become for Hopper. No GPU is needed."""

import re

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilewright
from nvidia import OURS, STOCK, compile_for
from tilewright import _compat, tle
from tle import pipe_kernels as kernels

pytestmark = pytest.mark.skipif(not _compat.has_hopper_pipes(), reason="Triton is too new")


def greedy_writer(capability, options, **launch):
    tile, result = (
        TensorDescriptor.from_tensor(torch.empty(64, 64, dtype=dtype), [rows, 64])
        for dtype, rows in ((torch.float16, 32), (torch.float32, 64))
    )
    return compile_for(capability, options, kernels.greedy_writer, tile, tile, result, 9, **launch)


def test_products_read_slots_in_place_and_overlap_the_next_wait():
    ttgir = greedy_writer(90, OURS).asm["ttgir"]
    assert ttgir.count("async_tma_copy_global_to_local") == 4
    assert "local_load" not in ttgir
    steps = r"scf\.for|test_wait|try_wait|isAsync = true|pendings = \d|scf\.yield"
    assert re.findall(steps, ttgir)[:7] == [
        *("scf.for", "test_wait", "try_wait", "isAsync = true", "pendings = 1", "scf.yield"),
        "pendings = 0",
    ]


def test_a_slot_that_changes_after_its_load_is_copied():
    x, out = torch.empty(3, 64, 64, dtype=torch.float16), torch.empty(64, 64)
    ttgir = compile_for(90, OURS, kernels.changed_after_load, x, out).asm["ttgir"]
    assert ttgir.count("ttng.warp_group_dot %") == 2
    assert ttgir.count("ttg.local_load") == 1


@pytest.mark.parametrize(("options", "divides"), [(OURS, False), ({"cursors": 0}, True)])
def test_positions_become_cursors(options, divides):
    x = torch.empty(64, 32)
    ttgir = compile_for(90, options, kernels.two_readers, x, x, x, 7, 9, 5).asm["ttgir"]
    assert bool(re.search("remsi|divsi", ttgir)) == divides


@triton.jit
def step(cursor):
    return cursor.advance()


def test_a_cursor_is_a_stage_and_a_phase():
    @triton.jit
    def kernel(n):
        writer = tle.pipe(capacity=3).writer()
        at = writer.cursor(0)
        for _ in range(n):
            writer.acquire(at)
            writer.commit(at)
            at = step(at)

    compiled = compile_for(90, OURS, kernel, 9)
    assert "pipe_cursor_3" in compiled.asm["source"]
    assert re.search(r"scf\.for .* -> \(i32, i1\)", compiled.asm["ttir"])
    assert not re.search("remsi|divsi", compiled.asm["ttir"])


@pytest.mark.parametrize(
    ("capability", "options", "launch", "message"),
    [
        (80, OURS, {}, "not on sm80"),
        (100, OURS, {}, "not on sm100"),
        (90, STOCK, {}, "TILEWRIGHT_GPU is 0"),
        (90, OURS, {"num_ctas": 2}, "needs num_ctas=1"),
        (90, OURS, {"num_warps": 2}, r"pipe_kernels.py:\d+:\d+: warp_specialize needs num_warps"),
        (90, OURS, {"num_warps": 32}, "the partitions need 36 warps"),
        (90, OURS, {"maxnreg": 24}, "need at least 8192 registers, but the program has 6144"),
    ],
)
def test_unsupported_launches(capability, options, launch, message):
    with pytest.raises((triton.CompilationError, tilewright.CompileError), match=message):
        greedy_writer(capability, options, **launch)


@triton.jit
def keep(out, values):
    tl.store(out + tl.arange(0, 16), values)


@triton.jit
def unsupported(x, CASE: tl.constexpr):
    buffer = tle.gpu.alloc([4096 if CASE == "memory" else 1, 16], tl.float32)
    if CASE == "atomic":
        tl.atomic_add(tle.gpu.local_ptr(buffer, (0, 0)), 1.0)
    if CASE == "tensor":
        values = tl.load(x + tl.arange(0, 16))
        tle.gpu.warp_specialize([(keep, (x, values)), (keep, (x, values))], [1], [24])


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        ("atomic", tilewright.CompileError, "atomics on shared memory"),
        ("tensor", tilewright.CompileError, "a worker cannot take a tensor"),
        ("memory", tilewright.CompileError, "the buffers need 262144 bytes"),
        ("memory", triton.OutOfResources, "the buffers need 262144 bytes"),
    ],
)
def test_unsupported_kernels(case, error, message):
    with pytest.raises(error, match=rf"test_pipes_hopper.py:\d+:\d+: {message}"):
        compile_for(90, OURS, unsupported, torch.empty(16), case)


def test_a_pipe_that_is_never_drained_pays_nothing_for_it():
    def barriers(kernel, *arguments):
        return compile_for(90, OURS, kernel, *arguments).asm["ptx"].count("mbarrier.init")

    x = torch.empty(64, 32)
    assert barriers(kernels.two_readers, x, x, x, 2, 2, 3) == 2 * 3
    assert barriers(kernels.drained_twice, x, 5, 3) == 2 * (3 + 1 + 1 + 1)


@pytest.mark.parametrize("box", [(2, 8, 128), (2, 2, 2, 4, 64)], ids=str)
def test_tma_copies_up_to_five_dimensions(box):
    x = torch.empty(box, dtype=torch.float16)
    descriptor = TensorDescriptor.from_tensor(x, list(box))
    compiled = compile_for(90, OURS, kernels.boxes, descriptor, descriptor, x, 3, (2, *box), 0)
    directions = re.findall(rf"cp\.async\.bulk\.tensor\.{len(box)}d\.(\w+)", compiled.asm["ptx"])
    assert set(directions) == {"shared", "global"}
    assert compiled.asm["ttgir"].count("ttg.local_load") == 1
