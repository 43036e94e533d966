"""Kernels to tune, and a GPU whose timings a test decides."""

import contextlib
import json
from unittest import mock

import torch
import triton
import triton.language as tl

from nvidia import pretended_gpu
from tilewright._tune import probe, profile, trials

GPU = "NVIDIA H100 80GB HBM3"


def add_rows(x, out, n, cols, seed):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(out + i, i < n) + tl.load(x + i // cols, i < n) + seed, i < n)


def sum_rows(x, out, cols):
    j, total = tl.arange(0, 1024), tl.zeros([1024], tl.float32)
    for start in range(0, cols, 1024):
        total += tl.load(x + tl.program_id(0) * cols + start + j, start + j < cols, 0.0)
    tl.store(out + tl.program_id(0), tl.sum(total))


def launch_add(programs=8, cols=48, kernel=None):
    kernel = kernel or triton.jit(add_rows)
    kernel[(programs,)](torch.zeros(64), torch.zeros(64), 1024 * programs, cols, 7)
    return kernel


def is_folded(metadata):
    return "are constants" in getattr(metadata, "tilewright_remarks", "")


class Bench:
    """Trials in which a function of the metadata gives each binary's time, error and bits."""

    def __init__(self, time, error=lambda metadata: 0.0, bits=lambda metadata: 0):
        self.time, self.error, self.bits, self.tunings = time, error, bits, 0
        self.probes, self.share_of_loads = 0, 1.0

    @contextlib.contextmanager
    def __call__(self, grid, arguments, written):
        self.grid, self.arguments, self.written = grid, arguments, written
        self.tunings += 1
        yield self

    def probe(self, recipe, slots):
        self.probes += 1
        assert "st.global" in probe.build(recipe, {1: (1 << 40, 2 << 40, True)}, 3 << 40).asm["ptx"]
        return self.share_of_loads

    def take_as_reference(self, binary):
        assert not hasattr(binary.metadata, "tilewright_changed")

    def outcome(self, binary):
        return trials.Outcome(self.error(binary.metadata), self.bits(binary.metadata))

    def microseconds(self, binaries, repeats):
        return [self.time(binary.metadata) for binary in binaries]


@contextlib.contextmanager
def process(path, bench=None, gpu=GPU, capability=90):
    """As a new process, which tunes if it has a bench. Gives the metadata of its launches."""
    variables = {"TILEWRIGHT_PROFILE": str(path), "TILEWRIGHT_TUNE": "1" if bench else "0"}
    profile._open.cache_clear()
    with (
        mock.patch.dict("os.environ", variables),
        mock.patch.object(torch.cuda, "get_device_name", lambda device: gpu),
        mock.patch.object(trials, "trials_of", bench or mock.Mock(side_effect=AssertionError)),
        pretended_gpu(capability) as launched,
    ):
        yield launched


def choices(path):
    entries = json.loads(path.read_text())["kernels"]
    return [(each["programs"], each["constants"], each["options"]) for each in entries]
