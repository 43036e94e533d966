"""The verdict on one seed, from the PTX alone or from a run on the GPU too."""

import contextlib
import copy
import importlib.util
import json
import random
import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.nvidia.compiler import CUDABackend

from gpu_generator import kernels, model, ptx
from nvidia import STOCK, pretended_gpu, recipe_of
from seeds import AGREES, STOCK_IS_WRONG
from tilewright import CompileError, _gpu, _native
from tilewright._tune import probe, trials

POINTERS = 4
# Of `--tw-fold-arguments` and `--tw-check-candidate`.
REFUSALS = (
    "Triton might|another layout might|constant might|depends on the layout|this loop may load"
)
REWRITES = {
    "factors": " divides ",
    "masks": "holds in every lane",
    "small indices": "small indices: ",
    "small offsets": "small offsets: ",
    "extremes": "a minimum or a maximum",
    "byte indices": "bytes are held in 32 bits",
    "layouts": "layouts changed",
    "barriers": "keep accesses in order",
    "withheld": "withheld",
    "constants": "arguments that are constants",
}


def case_for(seed):
    rng = random.Random(seed)
    while True:
        case = kernels.draw(rng)
        with contextlib.suppress(model.Unfit):
            model.run(case)
            return case


def arguments_of(case, device):
    tensors = {}
    for buffer in (buffers := model.buffers_of(case)).values():
        padded = torch.from_numpy(np.pad(buffer.values, (buffer.skew, 0))).to(device)
        tensors.setdefault(id(buffer), padded[buffer.skew :])
    pointers = {name: tensors[id(buffer)][model.REACH :] for name, buffer in buffers.items()}
    return [*(pointers | case.scalars).values()], tensors[id(buffers["out"])]


def load_kernel(case, folder):
    (path := Path(folder) / "generated.py").write_text(case.source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.kernel


def launch(kernel, case, device):
    """Gives the binary that ran, and what it wrote."""
    kernel, (arguments, out) = triton.jit(kernel.fn), arguments_of(case, device)
    options = {"num_warps": case.warps, "debug": case.has_assertions, "sanitize_overflow": False}
    if case.is_warmed_up:
        kernel.warmup(*arguments, grid=(case.programs,), **options)
    compiled = kernel[(case.programs,)](*arguments, **options)
    return getattr(compiled, "variants", [compiled])[-1], out


def ways_to_compile(seed, case):
    """The case, and for odd seeds also as torch.compile or as the tuner would have it compiled."""
    rng, other = random.Random(-seed), copy.copy(case)
    other.is_warmed_up = False
    if seed % 4 == 1:
        other.options = {"ahead": 1}
    else:
        # Triton has already made a constant of each 1.
        left = [value for value in case.scalars.values() if type(value) is not int or value != 1]
        numbers = [f"{n}:{v}" for n, v in enumerate(left, POINTERS) if type(v) is int]
        constants = ",".join(each for each in numbers if rng.random() < 0.8)
        other.options = {"candidate": 1} | ({"constants": constants} if constants else {})
        other.warps = rng.choice([1, 2, 4, 8, 16])
    return [case, other][: 1 + seed % 2]


def depends_on_layout(recipe):
    """As a kernel with a false hint does."""
    try:
        _native.translate("nvidia-ttir", recipe.ttir, candidate=1)
    except CompileError as error:
        return bool(re.search(REFUSALS, str(error)))
    return False


def verdict_on_probe(kernel, case, stock_binary, on_gpu):
    """Where nothing strays, the tuner's probe must notice nothing, and give stock's result."""
    if not on_gpu:
        allocations = dict.fromkeys(range(POINTERS), (1 << 40, 2 << 40, True))
        with pretended_gpu():
            probe.build(recipe_of(stock_binary), allocations, 3 << 40)
        return AGREES
    with _gpu.compiling_with(STOCK):
        stock = launch(kernel, case, "cuda")[0]
    recipe, arguments = recipe_of(stock), arguments_of(case, "cuda")[0]
    slots = json.loads(_native.translate("nvidia-kernel", recipe.ttir).output)["report"]
    with trials.trials_of((case.programs, 1, 1), arguments, arguments[:POINTERS]) as running:
        running.take_as_reference(stock)
        try:
            running.probe(recipe, slots)
        except trials.Untunable as reason:
            return f"the probe says that {reason}"
        error = max(buffer.outcome().error for buffer in running.buffers)
    if error <= 1 or depends_on_layout(recipe):
        return AGREES
    return "the probe's result differs from stock's"


def verdict(seed, on_gpu=False):
    """`AGREES`, `STOCK_IS_WRONG` or a fault, and the remarks of our binary."""
    return verdict_on(case_for(seed), seed, on_gpu)


def verdict_on(case, seed, on_gpu=False):
    """The seed chooses the ways to compile."""
    accesses, want = model.run(case)
    case.scalars = {name: case.scalars[name] for name in kernels.PARAMETERS.split(", ")[POINTERS:]}
    sizes = [size for size in case.scalars.values() if isinstance(size, int)]

    def compiled(way, options):
        with contextlib.ExitStack() as stack:
            stack.enter_context(pretended_gpu(options=options))
            if not on_gpu:
                stack.enter_context(mock.patch.object(CUDABackend, "make_cubin", return_value=b"?"))
            return launch(kernel, way, "cpu")[0]

    def fault_in(binary):
        return ptx.wrong_width(binary, accesses, sizes) or ptx.lost_order(binary, case.ordered)

    def result(way, options):
        with _gpu.compiling_with(options):
            return launch(kernel, way, "cuda")[1].cpu().numpy()

    def judge(way):
        try:
            ours = compiled(way, way.options)
        except CompileError as error:
            if "candidate" not in way.options or not re.search(REFUSALS, str(error)):
                raise
            return AGREES, ""
        # A misaligned access would spoil the context, so nothing runs that the PTX condemns.
        fault, remarks = fault_in(ours), getattr(ours.metadata, "tilewright_remarks", "")
        if (fault or on_gpu) and fault_in(stock_binary):
            return STOCK_IS_WRONG, remarks
        fused, in_stock = ptx.fused_sums(ours), ptx.fused_sums(stock_binary)
        # LLVM may hoist a product out of two versions, and then leaves its fusion to ptxas.
        if not fault and (fused - in_stock if "added a version" in remarks else fused ^ in_stock):
            fault = "other sums are fused with a product than in stock's binary"
        if (
            on_gpu
            and not fault
            and (stock := result(case, STOCK)).tobytes() != result(way, way.options).tobytes()
        ):
            if not np.allclose(stock, want, rtol=2e-3, atol=2e-3):
                return STOCK_IS_WRONG, remarks
            fault = "the result differs from stock's"
        return fault and f"{fault}, with {way.options}" or AGREES, remarks

    with tempfile.TemporaryDirectory() as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        kernel = load_kernel(case, folder)
        try:
            stock_binary = compiled(case, STOCK)
        except RuntimeError:  # Some false hints make Triton's own passes fail.
            return STOCK_IS_WRONG, ""
        verdicts, remarks = zip(*map(judge, ways_to_compile(seed, case)), strict=True)
        if seed % 4 == 2 and verdicts == (AGREES,):
            verdicts = [verdict_on_probe(kernel, case, stock_binary, on_gpu)]
    return next((each for each in verdicts if each != AGREES), AGREES), "".join(remarks)


def describe(seed):
    case = case_for(seed)
    return f"{case.source}\n{vars(case) | {'lines': ...}}"
