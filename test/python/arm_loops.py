"""Judges the inner loops of matmuls with llvm-mca, for a Neoverse V2: `python -m arm_loops`."""

import re
import tempfile
from pathlib import Path

import numpy as np
import triton
import triton.language as tl

from emulated import compile_ahead
from exported import TOOLS, run_tool
from tilewright import wrap

# For each type, the core's fastest multiplication. It starts four of any in each cycle.
FASTEST = {"float32": "fmla", "int8": "smmla"}
PER_CYCLE, ITERATIONS = 4, 200


@triton.jit
def product(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    i = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    j = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + i * K + k[None, :], (i < M) & (k[None, :] < K), 0)
        right = tl.load(b + k[:, None] * N + j, (k[:, None] < K) & (j < N), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + i * N + j, total, (i < M) & (j < N))


def innermost_loops(library):
    """The instructions of each loop that has no branch but its last."""
    command = TOOLS / "llvm-objdump", "--no-show-raw-insn", "--disassemble-symbols=kernel_product"
    listing = re.findall(r"^ +(\w+):\s+([^/\n]*)", run_tool(*command, library, text=""), re.M)
    branch = re.compile(r"0x(\w+) <.*")
    addresses = [address for address, _ in listing]
    for last, (_, text) in enumerate(listing):
        if (found := branch.search(text)) and found[1] in addresses[:last]:
            body = [line for _, line in listing[addresses.index(found[1]) : last]]
            if not any(map(branch.search, body)):
                yield [*body, branch.sub(".", text)]


def judge(element, blocks):
    """For each loop that multiplies: how many multiplications, and their share of the peak."""
    operand = wrap(np.empty(1, element))
    sums = wrap(np.empty(1, np.int32 if element == "int8" else element))
    values = dict(zip(product.arg_names, (operand, operand, sums, 0, 0, 0, *blocks), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        compile_ahead(product, "neonbf16", folder, values)
        loops = list(innermost_loops(Path(folder, "libkernel.a")))
    mca = TOOLS / "llvm-mca", "-mtriple=aarch64", "-mcpu=neoverse-v2", f"-iterations={ITERATIONS}"
    for loop in loops:
        # Those with fewer are the version for a single live row.
        if (count := sum(line.startswith(FASTEST[element]) for line in loop)) >= 16:
            cycles = int(
                re.search(r"Total Cycles: +(\d+)", run_tool(*mca, text="\n".join(loop)))[1]
            )
            yield count, count * ITERATIONS / (cycles * PER_CYCLE)


if __name__ == "__main__":
    for element, name in FASTEST.items():
        for blocks in [(32, 32, 64), (64, 64, 64), (128, 128, 64), (128, 128, 128)]:
            loops = (f"{share:.1%} ({count} {name})" for count, share in judge(element, blocks))
            print(f"{element:8}{'x'.join(map(str, blocks)):12}", ", ".join(loops))
