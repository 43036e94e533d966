"""Models train through Inductor's Triton code on our back end, and match eager PyTorch."""

import copy

import pytest
import torch
import torch.nn.functional as F
import triton
from torch import nn
from torch._inductor.runtime.benchmarking import Benchmarker
from torch._inductor.utils import fresh_cache
from torch.nn.attention.flex_attention import flex_attention

from nvidia import idle_gpu

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.fixture(autouse=True)
def inductor():
    from torch._inductor import config

    torch.manual_seed(0)
    torch.compiler.reset()
    # Two graphs go to C++. Inductor would try out the compiler for a minute first.
    quick = {"cpp.vec_isa_ok": True, "cpp_cache_precompile_headers": False}
    with config.patch({"cpu_backend": "triton", "compile_threads": 1} | quick):
        yield config


def transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 32), layer, nn.Linear(32, 10))
    return model, lambda size: (torch.randint(50, (3, size)), torch.randint(10, (3, size)))


def conv_net():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 12, 3), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(12, 10)),
    )
    return model, lambda size: (torch.randn(size, 3, 14, 14), torch.randint(10, (size,)))


def loss_of(model, inputs, labels):
    return F.cross_entropy(model(inputs).flatten(0, -2), labels.flatten())


def train(model, loss_function, batches):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        losses.append(loss_function(model, *batch))
        losses[-1].backward()
        optimizer.step()
    return losses, model.state_dict()


@pytest.mark.parametrize(("build", "dynamic"), [(transformer, True), (conv_net, False)])
def test_training_matches_eager(build, dynamic, launches):
    model, make_batch = build()
    batches = [make_batch(size) for size in ((9, 13, 7, 21) if dynamic else (6,) * 4)]
    compiled = torch.compile(loss_of, dynamic=dynamic, fullgraph=True)
    found = train(copy.deepcopy(model), compiled, batches)
    assert len(set(launches)) > 5
    torch.testing.assert_close(found, train(model, loss_of, batches), rtol=1e-4, atol=1e-5)


def test_max_autotune_beside_a_gpu(inductor, launches):
    a, b = torch.randn(48, 40), torch.randn(40, 24)
    compiled = torch.compile(lambda a, b: (a @ b).relu(), mode="max-autotune")
    # Two of the matmul's configurations take the same path as all.
    with inductor.patch({"test_configs.max_mm_configs": 2}), fresh_cache(), idle_gpu():
        torch.testing.assert_close(compiled(a, b), (a @ b).relu())
    assert any("mm" in name for name in launches)


@pytest.fixture
def counted_times(monkeypatch, inductor, launches):
    """Each launch takes a millisecond, so one fused kernel beats two whatever the machine does."""

    def time(benchmarker, call, **durations):
        before = len(launches)
        call()
        return float(len(launches) - before)

    monkeypatch.setattr(Benchmarker, "benchmark_cpu", time)
    only_ours = {"max_autotune_gemm_backends": "TRITON", "test_configs.max_mm_configs": 2}
    with fresh_cache(), torch.no_grad(), inductor.patch(only_ours):
        yield


@pytest.mark.parametrize(("rows", "dynamic"), [(1, False), (150, True)])
def test_max_autotune_fuses_a_matmul_and_its_epilogue(counted_times, launches, rows, dynamic):
    model, x = nn.Sequential(nn.Linear(72, 136), nn.GELU()), torch.randn(rows, 72)
    compiled = torch.compile(model, mode="max-autotune", dynamic=dynamic)
    compiled(x)
    launches.clear()
    torch.testing.assert_close(compiled(x), model(x))
    (name,) = launches
    assert name.startswith("triton_tem_fused_addmm_gelu")


def test_max_autotune_keeps_the_bias_of_a_convolution(counted_times):
    model, x = nn.Conv2d(4, 8, 3), torch.randn(1, 4, 9, 9)
    torch.testing.assert_close(torch.compile(model, options={"max_autotune": True})(x), model(x))


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() == "DEFAULT", reason="needs AVX2")
def test_flex_attention():
    q, k, v = torch.randn(3, 1, 2, 128, 16)
    with fresh_cache(), pytest.warns(RuntimeWarning, match="no flex_attention"):
        found = torch.compile(flex_attention)(q, k, v)
    torch.testing.assert_close(found, F.scaled_dot_product_attention(q, k, v))


def test_the_cpp_wrapper(inductor):
    x = torch.randn(100)
    with (
        fresh_cache(),
        inductor.patch(cpp_wrapper=True),
        pytest.warns(RuntimeWarning, match="no cpp_wrapper"),
    ):
        assert torch.equal(torch.compile(lambda x: x * 2)(x), x * 2)


def test_compiling_a_cpu_model_leaves_the_gpu_active(launches):
    x = torch.ones(64)
    with idle_gpu() as ran:
        torch.testing.assert_close(torch.compile(lambda x: x.sin() + 1)(x), x.sin() + 1)
        assert triton.runtime.driver.active.get_current_target().backend == "cuda"
    assert launches and not ran


def test_a_model_may_ask_for_the_active_driver():
    def model(x):
        return x + triton.runtime.driver.active.get_current_stream()

    assert torch.compile(model, fullgraph=True, backend="eager")(torch.ones(1)) == 1
