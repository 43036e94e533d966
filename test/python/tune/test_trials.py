"""Comparing and restoring memory, and whole tunings on a GPU."""

import ctypes
import json
import math
import os
import subprocess
import sys
import textwrap

import pytest
import torch

import tilewright
from nvidia import needs_gpu
from places import ROOT
from tilewright._tune.trials import Untunable, redirect


def outcome_of(wanted, got):
    """After a kernel that writes the end of a larger allocation."""
    memory = torch.full((5000,), 100, dtype=wanted.dtype)
    (buffer,), (address,) = redirect([view := memory[-len(wanted) :]], [view])
    with tilewright.cpu():
        buffer.live.fill(buffer.original)
        ctypes.memmove(address, wanted.data_ptr(), wanted.nbytes)
        buffer.wanted.fill(buffer.live)
        ctypes.memmove(address, got.data_ptr(), got.nbytes)
        outcome = buffer.outcome()
    assert bool((memory == 100).all())
    return outcome


@pytest.mark.parametrize(
    ("dtype", "got", "least", "most"),
    [
        (torch.float32, [1, 0, math.nan], 0, 0),
        (torch.float32, [1 + 1e-6, -0.0, math.nan], 1e-9, 1),
        (torch.float32, [1 + 1e-6, 0, math.nan], 1e-9, 1),
        (torch.float32, [1.01, 0, math.nan], 1.1, 100),
        (torch.float32, [1, 0, 0], math.inf, math.inf),
        (torch.bfloat16, [1.0078, 0, math.nan], 1e-9, 1),
        (torch.bfloat16, [1.04, 0, math.nan], 1.1, 100),
    ],
)
def test_a_difference_is_measured_against_what_was_written(dtype, got, least, most):
    wanted = torch.tensor([1, 0, math.nan], dtype=dtype)
    assert least <= outcome_of(wanted, torch.tensor(got, dtype=dtype)).error <= most


def test_integers_must_be_equal_and_checksums_see_their_places():
    wanted = torch.tensor([1, 2, 3], dtype=torch.int8)
    same, swapped = outcome_of(wanted, wanted), outcome_of(wanted, wanted.flip(0))
    assert (same.error, swapped.error) == (0, math.inf)
    assert same.checksum == outcome_of(wanted, wanted).checksum != swapped.checksum


def test_a_large_value_that_agrees_excuses_no_other():
    assert outcome_of(torch.tensor([-1e9, 1, 2]), torch.tensor([-1e9, 1.1, 2])).error > 1


def test_all_views_of_a_written_allocation_move_to_one_copy():
    memory, other = torch.ones(5000), torch.ones(3)
    (buffer,), moved = redirect([memory[1:], other, memory[9:], 7, memory], [memory[1:], memory])
    first = buffer.live.data_ptr()
    assert moved[1] is other and [moved[n] for n in (0, 2, 3, 4)] == [
        first + 4,
        first + 36,
        7,
        first,
    ]
    assert first != memory.data_ptr() and (first - memory.data_ptr()) % 256 == 0


def test_an_address_alone_cannot_be_copied():
    with pytest.raises(Untunable, match="no tensor"):
        redirect([4096], [4096])


SCRIPT = """
    import hashlib, torch, triton
    from tune.workloads import add_rows, sum_rows

    torch.manual_seed(0)
    add, total = triton.jit(add_rows), triton.jit(sum_rows)
    x, out, sums = torch.rand(4 << 20).cuda(), torch.ones(1 << 20).cuda(), torch.zeros(4).cuda()

    def step():
        add[(1024,)](x, out, 1 << 20, 48, 7)
        total[(4,)](x, sums, 1 << 20)

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    graph.replay()
    added = x[torch.arange(1 << 20) // 48]
    assert torch.equal(out, 1 + added + 7 + added + 7)
    torch.testing.assert_close(sums, x.view(4, -1).sum(1))

    def centred(x):
        x = x.T.contiguous()
        return x - x.mean(1, keepdim=True)

    block = x[: 1000 * 1002].view(1000, 1002)
    result = torch.compile(centred, dynamic=True)(block)
    torch.testing.assert_close(result, centred(block))
    print(hashlib.sha256(torch.cat([sums, result.flatten()]).cpu().numpy()).hexdigest())
"""


@needs_gpu
def test_a_script_is_tuned_and_then_gives_the_same_bits_untimed(path):
    (script := path.with_name("script.py")).write_text(textwrap.dedent(SCRIPT))
    variables = os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    variables["PYTHONPATH"] = os.pathsep.join([str(ROOT / "test/python"), *sys.path])

    def run(*words, **more):
        done = subprocess.run([sys.executable, *words], env=variables | more, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout, done.stderr.decode()

    first, table = run("-m", "tilewright", "tune", "--profile", path, "--seconds", "5", script)
    entries = json.loads(written := path.read_text())["kernels"]
    names = {entry["name"].partition("_")[0] for entry in entries}
    assert names == {"add", "sum", "triton"} and "geometric mean" in table
    second, said = run(script, TILEWRIGHT_PROFILE=str(path))
    assert first == second and "tilewright:" not in said and path.read_text() == written
