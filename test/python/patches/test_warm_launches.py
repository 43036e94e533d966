"""`kernel[grid](...)` in C++ does what Triton's `run` methods do, and falls back on them."""

import contextlib
import ctypes
import dataclasses
import gc
import inspect
import random
import struct
import sys
import types
import weakref
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl

from nvidia import needs_gpu, pretended_gpu
from tilewright import _dispatch, _drivers

SHIFT = tl.constexpr(3)
pytestmark = pytest.mark.usefixtures("on_cpu")


def affine(x, out, n, scale=2.0, BLOCK: tl.constexpr = 16):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) * scale + SHIFT, i < n)


def note(out, a, b, C: tl.constexpr):
    if a is not None:
        tl.store(out, (a + b + C).to(tl.float64))


@contextlib.contextmanager
def tritons_runs():
    """Gives a list that receives the class of each `run` of Triton's that is called."""
    seen = []

    def watch(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_name == "run" and "triton/runtime" in code.co_filename:
            seen.append(type(frame.f_locals["self"]).__name__)

    sys.setprofile(watch)
    try:
        yield seen
    finally:
        sys.setprofile(None)


@pytest.fixture
def warm():
    """A kernel that has been launched, and its tensors."""
    kernel, x, out = triton.jit(affine), torch.arange(64.0), torch.zeros(64)
    kernel[(4,)](x, out, 64)
    return kernel, x, out.zero_()


@pytest.fixture(autouse=True)
def stock_run(monkeypatch):
    """`tilewright explain`, which other tests run in this process, wraps `run` for good."""
    monkeypatch.setattr(triton.JITFunction, "run", inspect.unwrap(triton.JITFunction.run))


def test_a_warm_launch_runs_none_of_tritons_methods(warm):
    kernel, x, out = warm
    with tritons_runs() as seen:
        compiled = kernel[lambda meta: (meta["n"] // meta["BLOCK"],)](x, n=48, out=out)
    assert not seen and isinstance(compiled, triton.compiler.CompiledKernel)
    assert torch.equal(out, torch.where(x < 48, x * 2 + 3, 0))


def test_a_grid_function_sees_each_launchs_own_arguments(warm):
    (kernel, x, out), seen = warm, []
    for n, scale in [(48, 2.0), (32, 3.0), (32, 2.0), (48, 2.0)]:
        kernel[lambda meta: (seen.append(meta), 4)[1:]](x, out, n, scale)
        assert seen[-1] == {"x": x, "out": out, "n": n, "scale": scale, "BLOCK": 16}
    assert [meta["n"] for meta in seen] == [48, 32, 32, 48]


@pytest.mark.parametrize("grid", [torch.tensor([3]), {0: 3}, [3, 1], range(3, 4)])
def test_a_grid_is_anything_that_has_a_length_and_items(warm, grid):
    kernel, x, out = warm
    kernel[grid](x, out, 64)
    assert out.count_nonzero() == 48


def test_each_launch_gets_the_kernel_that_triton_would_pick():
    rng, out = random.Random(0), torch.zeros(4, dtype=torch.float64)
    kernel = triton.jit(note, do_not_specialize=["b"])
    firsts = [None, 0, 1, 2, 16, -16, 17, 2**31, 2**31 + 1, 1.0, 2.5, True]
    for _ in range(150):
        target, a, b = out[rng.randrange(2) :], rng.choice(firsts), rng.choice([1, 16, 2**40])
        constant = rng.choice([0, 5]) if a == 2 else 0
        named = {"C": constant} | ({"num_warps": 2} if a == 16 and b == 1 else {})
        ours = kernel[(1,)](target, a, b, **named)
        assert a is None or target[0] == pytest.approx(a + b + constant)
        assert ours is kernel.run(target, a, b, **named, grid=(1,), warmup=False)


def test_the_autotuner_and_heuristics_are_warm_too():
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    rules = {"scale": lambda named: float(named["BLOCK"]), "n": lambda named: named["n"] - 1}
    tuner = triton.autotune(configs, key=["n"])(triton.heuristics(rules)(triton.jit(affine)))
    x = torch.arange(64.0)
    for n, config in zip((33, 65), configs, strict=True):
        tuner.cache[n, "torch.float32", "torch.float32"] = config
    for is_warm in (False, True):
        for n, config in zip((33, 65), configs, strict=True):
            with tritons_runs() as seen:
                tuner[lambda meta: (64 // meta["BLOCK"],)](x, out=(out := torch.zeros(64)), n=n)
            assert seen == ([] if is_warm else ["JITFunction"]) and tuner.best_config is config
            assert torch.equal(out, torch.where(x < n - 1, x * config.kwargs["BLOCK"] + 3, 0))
    with tritons_runs() as seen:
        tuner[(2,)](x.double(), out=out, n=33)
    assert seen[0] == "Autotuner" and len(tuner.cache) == 3


def test_a_configuration_with_a_hook_goes_through_triton(warm):
    kernel, x, out = warm
    hook = mock.Mock()
    tuner = triton.autotune([triton.Config({"BLOCK": 16}, pre_hook=hook)], key=[])(kernel)
    for _ in range(3):
        tuner[(4,)](x, out, 64)
    assert hook.call_count == 3


@pytest.mark.parametrize("name", ["launch_enter_hook", "launch_exit_hook", "pre_run_hooks"])
def test_a_hook_that_is_added_later_is_called(warm, name):
    kernel, x, out = warm
    calls = (
        kernel.pre_run_hooks
        if name == "pre_run_hooks"
        else getattr(triton.knobs.runtime, name).calls
    )
    calls.append(hook := mock.Mock())
    try:
        kernel[(4,)](x, out, 64)
    finally:
        calls.remove(hook)
    assert hook.call_count == 1


def test_another_run_method_is_called(warm):
    kernel, x, out = warm
    with mock.patch.object(kernel, "run") as run:
        kernel[(4,)](x, out, n=64)
    run.assert_called_once_with(x, out, n=64, grid=(4,), warmup=False)


def test_a_cleared_cache_lets_go_of_the_kernel(warm):
    kernel, x, out = warm
    first = weakref.ref(kernel[(4,)](x, out, 64))
    kernel.device_caches["cpu"][0].clear()
    gc.collect()
    assert first() is None and kernel[(4,)](x, out, 64) is not None


def test_a_changed_global_is_an_error(warm, monkeypatch):
    kernel, x, out = warm
    monkeypatch.setitem(globals(), "SHIFT", tl.constexpr(4))
    with pytest.raises(RuntimeError, match="Global variable SHIFT has changed"):
        kernel[(4,)](x, out, 64)


def test_debug_mode_has_its_own_kernel(warm, monkeypatch):
    kernel, x, out = warm
    monkeypatch.setattr(triton.knobs.runtime, "debug", True)
    assert kernel[(4,)](x, out, 64).metadata.debug


@pytest.mark.parametrize(
    ("grid", "more", "named"),
    [
        ((), (64,), {}),
        (4, (64,), {}),
        (lambda meta: meta["missing"], (64,), {}),
        ((4,), (), {}),
        ((4,), (64, 2.0, 16, 0), {}),
        ((4,), (64,), {"n": 64}),
        ((4,), (64,), {"grid": (4,)}),
        ((4,), (64,), {"nonsense": 1}),
        ((4,), (2**70,), {}),
        ((4,), (object(),), {}),
    ],
)
def test_a_bad_launch_raises_what_it_would_under_triton(warm, grid, more, named):
    kernel, x, out = warm
    with pytest.raises(Exception) as stock:
        kernel.run(x, out, *more, grid=grid, warmup=False, **named)
    with pytest.raises(stock.type):
        kernel[grid](x, out, *more, **named)


def test_launches_keep_no_references():
    rules = {"scale": lambda named: 2.0}
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    tuner = triton.autotune(configs, key=["n"])(triton.heuristics(rules)(triton.jit(affine)))
    x, out, grid = torch.arange(64.0), torch.zeros(64), lambda meta: (2,)
    watched = [x, out, grid, tuner[grid](x, out, 32), tuner, tuner.fn, x.dtype, *configs]
    tuner[grid](x, out, 32)
    gc.collect()
    before, blocks = list(map(sys.getrefcount, watched)), sys.getallocatedblocks()
    for _ in range(2000):
        tuner[grid](x, out, 32)
    assert list(map(sys.getrefcount, watched)) == before
    assert sys.getallocatedblocks() - blocks < 500


def test_torch_compile_sees_through_heuristics():
    kernel = triton.heuristics({"scale": lambda named: 4.0})(triton.jit(affine))

    def scaled(x):
        out = torch.empty_like(x)
        kernel[(4,)](x, out, n=64, BLOCK=16)
        return out

    x = torch.arange(64.0)
    assert torch.equal(torch.compile(scaled, backend="eager", fullgraph=True)(x), x * 4 + 3)


def test_a_warm_launch_still_picks_its_variant():
    kernel, x = triton.jit(affine), torch.zeros(4096).half()
    with pretended_gpu() as launched:
        for n in (1000, 1001, 1000, 1001):
            with tritons_runs() as seen:
                kernel[(4,)](x, x.clone(), n, BLOCK=1024)
    assert not seen and launched[:2] == launched[2:] and launched[0] != launched[1]


class FakeDriver:
    """CUDA's four functions. A graph's nodes count from 1."""

    def __init__(self, count):
        self.launches, self.edges, self.stock = [], [], mock.Mock()
        self.capture, self.node, self.status = 0, ctypes.c_void_p(1), 0
        pointer, word = ctypes.c_void_p, ctypes.c_uint64

        def launch(config, function, parameters, extra):
            sizes = struct.unpack("7I", ctypes.string_at(config, 28))
            slots = (ctypes.POINTER(word) * (count + 2)).from_address(parameters)
            self.launches.append((sizes, function, [slot[0] for slot in slots]))
            self.node.value += 1
            return self.status

        def translate(result, attribute, address):
            word.from_address(result).value = address + 1
            return int(address == 13)

        def describe(stream, status, capture, graph, nodes, edges, length):
            ctypes.c_int.from_address(status).value = int(self.capture > 0)
            word.from_address(capture).value, word.from_address(length).value = self.capture, 1
            pointer.from_address(nodes).value = ctypes.addressof(self.node)
            return 0

        def depend(stream, nodes, edge, length, flags):
            self.edges.append(pointer.from_address(nodes).value)
            return 0

        pairs = [(launch, 4), (translate, 3), (describe, 7), (depend, 5)]
        self.functions = [ctypes.CFUNCTYPE(ctypes.c_int, *[pointer] * n)(f) for f, n in pairs]

    def bind(self, codes, waits=False):
        addresses = b"".join(map(bytes, self.functions))
        run = _dispatch.bind_cuda(self.stock, codes, 128, 512, waits, addresses)
        return lambda *given, grid=(3, 2, 1), hook=None: run(
            *grid, 5, 7, (), None, hook, None, *given
        )


def at(address):
    return types.SimpleNamespace(data_ptr=lambda: address)


def test_arguments_reach_the_driver_as_the_kernel_expects_them():
    driver = FakeDriver(7)
    driver.bind("PPxiq?fd")(at(4096), None, "constant", -2, 2**40, True, 1.0, 1.0)
    slots = [4097, 0, 2**64 - 2, 2**40, 1, 0x3F800000, 0x3FF << 52, 0, 0]
    assert driver.launches == [((3, 2, 1, 128, 1, 1, 512), 7, slots)] and not driver.stock.called


@pytest.mark.parametrize(
    ("address", "is_cuda", "is_asked"), [(2**40, True, 0), (2**40, False, 1), (4096, True, 1)]
)
def test_the_driver_is_asked_about_all_but_live_cuda_tensors(address, is_cuda, is_asked):
    driver, tensor = FakeDriver(1), at(address)
    tensor.is_cuda = is_cuda
    driver.bind("P")(tensor)
    assert driver.launches[0][2][0] == address + is_asked


def test_grid_arithmetic_is_tritons():
    assert triton.cdiv(7, 2) == triton.cdiv(tl.constexpr(7), y=2) == triton.cdiv(7, y=2) == 4
    assert type(triton.cdiv(7, 2, _semantic=object())) is tl.constexpr
    count = torch.compile(lambda x: x + triton.cdiv(len(x), 2), backend="eager", fullgraph=True)
    assert [count(torch.zeros(n))[0] for n in (3, 5, 8)] == [2, 3, 4]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ((at(13), 1), {}),
        ((object(), 1), {}),
        ((at(16), 2**31), {}),
        ((at(16), "1"), {}),
        ((at(16),), {}),
        ((at(16), 1), {"grid": (0, 1, 1)}),
        ((at(16), 1), {"hook": print}),
    ],
)
def test_tritons_launcher_gets_whatever_is_unusual(given, named):
    driver = FakeDriver(2)
    driver.bind("Pi")(*given, **named)
    assert not driver.launches and driver.stock.call_args.args[9:] == given


def test_tritons_launcher_reports_the_drivers_error():
    driver = FakeDriver(0)
    driver.status = 1
    driver.bind("")()
    assert driver.stock.call_count == 1


def test_only_two_captured_kernels_that_both_wait_may_overlap():
    driver = FakeDriver(0)
    waits, foreign = driver.bind("", waits=True), driver.bind("")
    waits(), waits()
    driver.capture = 1
    for launch in (waits, waits, foreign, waits, waits):  # the nodes 4 to 8
        launch()
    driver.capture = 2
    waits()
    assert driver.edges == [4, 7]


@triton.jit
def rotate(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + (i + 5 * BLOCK) % n, i < n) + 1, i < n)


@needs_gpu
@pytest.mark.parametrize("n", [1 << 13, 3 << 20])
def test_a_graph_keeps_its_order_beside_any_neighbour(n):
    """One neighbour is PyTorch's. Another may start early, and never waits."""
    buffers, rng = [torch.zeros(n, device="cuda") for _ in range(2)], random.Random(n)
    steps = rng.choices(["ours", "torch", "hasty"], [6, 1, 1], k=200)

    def chain():
        for number, step in enumerate(steps):
            x, out = buffers[number % 2], buffers[1 - number % 2]
            if step == "torch":
                torch.add(x.flip(0), 1, out=out)
            else:
                rotate[(n // 1024,)](x, out, n, 1024, launch_pdl=step == "hasty")

    with _drivers.in_thread(triton.runtime.driver.default):
        chain()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            chain()
    for _ in range(20):
        graph.replay()
    assert bool((buffers[0] == 21 * len(steps)).all())


@needs_gpu
def test_a_host_tensor_is_refused_after_warm_launches():
    x = torch.zeros(1024, device="cuda")
    with _drivers.in_thread(triton.runtime.driver.default):
        for _ in range(3):
            rotate[(1,)](x, x.clone(), 1024, 1024)
        with pytest.raises(ValueError, match="cpu tensor"):
            rotate[(1,)](x, x.cpu(), 1024, 1024)


def warmed(kernel):
    x, out = torch.ones(16), torch.zeros(16)
    for _ in range(3):
        compiled = kernel[(1,)](x, out, 16)
    return compiled, x, out


def with_scales(*scales):
    configs = [triton.Config({"scale": scale}) for scale in scales]
    return triton.autotune(configs, key=[])(triton.jit(affine))


def test_a_proxy_around_run_is_called():
    class Proxy:
        def __init__(self, wrapped):
            self.wrapped, self.calls = wrapped, []

        def __getattr__(self, name):
            return getattr(self.wrapped, name)

        def __call__(self, *args, **kwargs):
            self.calls.append(args)
            return self.wrapped(*args, **kwargs)

    kernel, hook = triton.jit(affine), Proxy(lambda metadata: None)
    kernel.run = Proxy(kernel.run)
    with mock.patch.object(triton.knobs.runtime, "launch_enter_hook", hook):
        warmed(kernel)
    warmed(kernel)
    assert (len(kernel.run.calls), len(hook.calls)) == (6, 3)


def test_a_mocked_launcher_lasts_as_long_as_its_patch():
    kernel = triton.jit(affine)
    for _ in range(2):
        idle = property(lambda compiled: lambda *arguments: None)
        with mock.patch.object(triton.compiler.CompiledKernel, "run", idle):
            assert warmed(kernel)[2][0] == 0
        assert warmed(kernel)[2][0] == 5


def test_an_autotuner_shows_its_arguments_during_a_launch():
    def grid(meta):
        assert tuner.nargs is tuner.nargs and list(tuner.nargs) == tuner.arg_names[:3]
        return (tuner.nargs["n"] // 16,)

    assert not hasattr(tuner := with_scales(2.0), "nargs")
    _, x, out = warmed(tuner)
    tuner[grid](x * 2, out, 16)
    assert out[0] == 7 and tuner.nargs is None
    with mock.patch.object(triton.Config, "all_kwargs", lambda config: {"scale": 4.0}):
        assert warmed(tuner)[2][0] == 7


def test_equal_options_of_two_types_differ():
    kernel = triton.jit(affine)
    _, x, out = warmed(kernel)
    assert len({id(kernel[(1,)](x, out, 16, num_stages=n)) for n in (1, True, 1, True)}) == 2


def test_a_configurations_options_replace_its_constants():
    kernel, config = triton.jit(affine), triton.Config({"num_stages": 1}, num_stages=2)
    compiled, x, out = warmed(triton.autotune([config], key=[])(kernel))
    assert compiled is kernel[(1,)](x, out, 16, **config.all_kwargs())


def test_a_tuners_key_may_be_spelled_at_run_time():
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    tuner = triton.autotune(configs, key=["".join(["sc", "ale"])])(triton.jit(affine))
    x, out = torch.arange(16.0), torch.zeros(16)
    for scale, config in zip((1.0, 2.0), configs, strict=True):
        tuner.cache[scale, "torch.float32", "torch.float32"] = config
    for scale in (1.0, 2.0, 1.0, 2.0):
        tuner[(1,)](x, out, 16, **{"".join(["sca", "le"]): scale})
        assert tuner.best_config is configs[int(scale) - 1] and len(tuner.cache) == 2


def test_a_constant_that_changes_in_place_is_compiled_anew():
    @dataclasses.dataclass(unsafe_hash=True)
    class Settings:
        start: int

    @triton.jit
    def step(x):
        return x + 1

    @triton.jit
    def put(out, STEP: tl.constexpr, SETTINGS: tl.constexpr):
        tl.store(out, STEP(SETTINGS.start))

    out, settings = torch.zeros(1), Settings(10)

    def results():
        return [(put[(1,)](out, step, settings), out.item())[1] for _ in range(3)]

    assert results() == [11] * 3
    settings.start = 20
    assert results() == [21] * 3
    step._unsafe_update_src(step.src.replace("x + 1", "x + 2"))
    assert results() == [22] * 3


def test_a_subclass_keeps_its_properties():
    class Recording(triton.runtime.Autotuner):
        best_config = property(lambda self: chosen[-1], lambda self, config: chosen.append(config))

    kernel, config, chosen = triton.jit(affine), triton.Config({}), []
    tuner = Recording(kernel, kernel.arg_names, [config], [], None, None)
    for _ in range(3):
        tuner[(1,)](torch.arange(16.0), torch.zeros(16), 16)
    assert chosen == [config] * 3


def test_a_cycle_of_wrappers_raises():
    wrapper = triton.heuristics({})(triton.jit(affine))
    wrapper.fn = wrapper
    with pytest.raises(RecursionError):
        warmed(wrapper)
