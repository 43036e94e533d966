"""Loading kernels into a process."""

import mmap

import torch
import triton
import triton.language as tl


@triton.jit
def cosine(x):
    tl.store(x, tl.cos(tl.load(x)))


def test_library_call_in_a_scattered_address_space():
    """What the loader maps on its own lands gigabytes from the code, as it does beside PyTorch."""
    x = torch.ones(1, dtype=torch.float64)
    cosine.warmup(x, grid=(1,))
    # Fill the gaps, put 4 GB after them, and reopen gaps that hold one page only.
    pages = [mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, prot=0) for _ in range(20_000)]
    with mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE, prot=0):
        for page in pages[:200:2]:
            page.close()
        cosine[(1,)](x)
    torch.testing.assert_close(x, torch.ones_like(x).cos())
