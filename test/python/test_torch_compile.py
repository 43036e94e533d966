"""Models train through Inductor's Triton code on our back end, and match eager PyTorch."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.fixture(autouse=True)
def inductor():
    from torch._inductor import config

    torch.manual_seed(0)
    torch.compiler.reset()
    with config.patch(cpu_backend="triton", compile_threads=1):
        yield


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
