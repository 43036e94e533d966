"""What Triton's language has gained since 3.6, and hints whose spelling in the IR has changed."""

import pytest
import torch
import triton
import triton.language as tl

import tilewright

pytestmark = pytest.mark.usefixtures("on_cpu")
needs_atomic_load = pytest.mark.skipif(
    not hasattr(tl, "atomic_load"), reason="this Triton has no atomic loads, stores or polls"
)


def test_cache_hints_and_constant_pointers():
    @triton.jit
    def kernel(x: tl.const, out):
        i = tl.arange(0, 8)
        value = tl.load(x + i, cache_modifier=".cg", eviction_policy="evict_last")
        tl.debug_barrier()
        tl.store(out + i, value, cache_modifier=".wb")

    x, out = torch.arange(8.0), torch.zeros(8)
    kernel[(1,)](x, out)
    assert torch.equal(out, x)


@needs_atomic_load
@pytest.mark.parametrize("dtype", [torch.int16, torch.float32, torch.int64])
def test_atomic_load_and_store(dtype):
    @triton.jit
    def kernel(x, out):
        i = tl.arange(0, 8)
        tl.atomic_store(out + i, tl.atomic_load(x + i, i < 5) + tl.atomic_load(x + 4), i < 5)

    x, out = torch.arange(5, dtype=dtype), torch.full((8,), -1, dtype=dtype)
    kernel[(1,)](x, out)
    assert (x.tolist(), out.tolist()) == ([0, 1, 2, 3, 4], [4, 5, 6, 7, 8, -1, -1, -1])


@needs_atomic_load
def test_a_poll_waits_for_the_program_before():
    @triton.jit
    def kernel(ready, chain):
        link = tl.program_id(0)
        flags = ready + link * 4 + tl.arange(0, 2)[:, None] * 2 + tl.arange(0, 2)[None, :]
        seen = tl.atomic_poll(flags, 1).to(tl.int32)
        tl.store(chain + link + 1, tl.load(chain + link) + tl.sum(seen))
        tl.atomic_store(flags + 4, 1)

    ready, chain = torch.zeros(1001, 4, dtype=torch.int32), torch.zeros(1001, dtype=torch.int32)
    ready[0] = 1
    kernel[(1000,)](ready, chain)
    assert chain.tolist() == list(range(0, 4001, 4))


@needs_atomic_load
def test_a_poll_with_a_timeout_is_refused():
    @triton.jit
    def kernel(flag):
        tl.store(flag, tl.atomic_poll(flag, 1, timeout_ns=100))

    with pytest.raises(tilewright.CompileError, match="'tt.atomic_poll' is not supported"):
        kernel[(1,)](torch.zeros(1, dtype=torch.int32))


@needs_atomic_load
def test_approximate_division_in_a_dependent_launch():
    @triton.jit
    def kernel(x):
        tl.extra.cuda.gdc_wait()
        tl.store(x, tl.fdiv(tl.load(x), 3.0, approx=True))
        tl.extra.cuda.gdc_launch_dependents()

    x = torch.ones(1)
    kernel[(1,)](x)
    assert x == torch.ones(1) / 3
