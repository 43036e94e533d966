"""The Llama of examples/generate.py, tiny and with random weights, against plain PyTorch."""

import contextlib
import functools

import pytest
import torch
import torch.nn.functional as F

import tilewright
from llama import BITS, GROUP, PROMPT_ROWS, Config, Llama, quantize
from nvidia import needs_gpu, pretended_gpu

# No size is a power of two unless it must be, and the vocabulary ends inside a panel.
WIDTH, HIDDEN, HEAD, WORDS = 96, 160, 64, 75
CONFIG = Config(layers=2, heads=6, kv_heads=2, eps=1e-5, rates=1e4 ** -(torch.arange(32) / 32))

each_precision = pytest.mark.parametrize("precision", BITS)


@functools.cache
def weights_for(precision):
    """Weights that this precision holds exactly, so that one tolerance serves all."""
    torch.manual_seed(0)

    def matrix(outputs, inputs, bits=BITS[precision]):
        limit = 2 ** (min(bits, 16) - 1)
        codes = torch.randint(1 - limit, limit, (outputs, inputs // GROUP, GROUP))
        codes.scatter_(-1, torch.randint(GROUP, (*codes.shape[:2], 1)), -limit)
        scales = (torch.randn(*codes.shape[:2], 1) * 2 / limit / inputs**0.5).half()
        return (codes * scales.float()).flatten(1)

    queries, keys = CONFIG.heads * HEAD, CONFIG.kv_heads * HEAD
    weights = {
        "model.embed_tokens": torch.randn(WORDS, WIDTH),
        "model.norm": torch.rand(WIDTH) + 0.5,
        "lm_head": matrix(WORDS, WIDTH, max(BITS[precision], 8)),
    }
    for index in range(CONFIG.layers):
        layer = {
            "input_layernorm": torch.rand(WIDTH) + 0.5,
            "self_attn.q_proj": matrix(queries, WIDTH),
            "self_attn.k_proj": matrix(keys, WIDTH),
            "self_attn.v_proj": matrix(keys, WIDTH),
            "self_attn.o_proj": matrix(WIDTH, queries),
            "post_attention_layernorm": torch.rand(WIDTH) + 0.5,
            "mlp.gate_proj": matrix(HIDDEN, WIDTH),
            "mlp.up_proj": matrix(HIDDEN, WIDTH),
            "mlp.down_proj": matrix(WIDTH, HIDDEN),
        }
        weights |= {f"model.layers.{index}.{name}": value for name, value in layer.items()}
    return {f"{name}.weight": value for name, value in weights.items()}


def reference(weights, ids):
    """The logits after each token."""
    angles = (torch.arange(len(ids))[:, None] * CONFIG.rates).repeat(1, 2)

    def rotate(x):
        low, high = x.chunk(2, -1)
        return x * angles.cos() + torch.cat((-high, low), -1) * angles.sin()

    def norm(x, name):
        return F.rms_norm(x, [WIDTH], weights[f"{name}.weight"], CONFIG.eps)

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T

    x = weights["model.embed_tokens.weight"][ids]
    for layer in (f"model.layers.{index}" for index in range(CONFIG.layers)):
        y = norm(x, f"{layer}.input_layernorm")
        q, k, v = (
            linear(y, f"{layer}.self_attn.{name}_proj").unflatten(1, (-1, HEAD)).transpose(0, 1)
            for name in "qkv"
        )
        y = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
        x = x + linear(y.transpose(0, 1).flatten(1), f"{layer}.self_attn.o_proj")
        y = norm(x, f"{layer}.post_attention_layernorm")
        y = F.silu(linear(y, f"{layer}.mlp.gate_proj")) * linear(y, f"{layer}.mlp.up_proj")
        x = x + linear(y, f"{layer}.mlp.down_proj")
    return linear(norm(x, "model.norm"), "lm_head")


@each_precision
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_logits(precision, device):
    weights, pieces = weights_for(precision), [1, PROMPT_ROWS + 7, 1, 1, 5, 1]
    ids = torch.randint(WORDS, (sum(pieces),), generator=torch.Generator().manual_seed(0))
    model, expected = Llama(CONFIG, weights, precision, len(ids), device), reference(weights, ids)
    with tilewright.cpu() if device == "cpu" else contextlib.nullcontext():
        for piece in ids.split(pieces):
            found = model(piece.tolist()).cpu()
            torch.testing.assert_close(found, expected[model.length - 1], rtol=1e-4, atol=1e-4)


def test_generation_fills_the_context_and_starts_anew(on_cpu):
    weights, prompt = weights_for("fp32"), [3, 1, 4]
    model = Llama(CONFIG, weights, "fp32", 12, "cpu")
    answer = list(model.generate(prompt))
    assert answer == reference(weights, prompt + answer[:-1]).argmax(1)[2:].tolist()
    assert len(answer) == 10
    with pytest.raises(ValueError, match="room for 0"):
        model([1])
    assert list(model.generate(prompt)) == answer


@pytest.mark.parametrize("tokens", [1, 5])
def test_the_kernels_compile_for_a_gpu(tokens):
    with pretended_gpu() as launched:
        Llama(CONFIG, weights_for("int4"), "int4", 80, "cpu")([1] * tokens)
    assert len(launched) == 5 * CONFIG.layers + 1


@pytest.mark.parametrize("bits", [4, 8])
def test_quantizing_misses_by_a_step_at_most(bits):
    groups = torch.randn(200, GROUP, generator=torch.Generator().manual_seed(0))
    groups[0] = 0
    codes, scales = quantize(groups, bits)
    step = groups.abs().amax(1, keepdim=True) / 2 ** (bits - 1)
    # Only the weights that lie opposite the largest can miss by more than half.
    assert ((codes * scales.float() - groups).abs() <= 1.1 * step).all()
    assert ((codes * scales.float() - groups).abs() > 0.6 * step).float().mean() < 0.01
