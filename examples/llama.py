"""A Llama with its weights repacked for the kernels of llama_kernels.py, with a KV cache."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
import triton

import llama_kernels as kernels

PANEL, GROUP = kernels.PANEL.value, kernels.GROUP.value
BITS = {"fp32": 32, "int8": 8, "int4": 4}
PROMPT_ROWS = 64


class Config(NamedTuple):
    layers: int
    heads: int
    kv_heads: int
    eps: float
    # For each pair of a head's values, the angle by which it turns from one token to the next.
    rates: torch.Tensor


class Matrix(NamedTuple):
    weights: torch.Tensor
    scales: torch.Tensor | None
    panels: int


class Layer(NamedTuple):
    qkv: Matrix
    out: Matrix
    gate_up: Matrix
    down: Matrix
    attention_gains: torch.Tensor
    mlp_gains: torch.Tensor
    cache: torch.Tensor


def quantize(groups: torch.Tensor, bits: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Codes and fp16 scales along the last axis. The largest weight gets the most negative code."""
    limit = 2 ** (bits - 1)
    scales = (groups.gather(-1, groups.abs().argmax(-1, keepdim=True)) / -limit).half()
    codes = (groups / scales.where(scales != 0, 1)).round().clamp(-limit, limit - 1)
    return codes.to(torch.int8), scales


def pack(matrix: torch.Tensor, bits: int, device: str) -> Matrix:
    """From `[outputs, inputs]` to the panels that the kernels read."""
    padded = F.pad(matrix, (0, 0, 0, -len(matrix) % PANEL))
    groups = padded.unflatten(1, (-1, GROUP))

    def in_panels(part: torch.Tensor) -> torch.Tensor:
        return part.flatten(1).unflatten(0, (-1, PANEL)).mT.contiguous().to(device)

    if bits == 32:
        return Matrix(in_panels(groups), None, len(padded) // PANEL)
    codes, scales = quantize(groups, bits)
    if bits == 4:
        nibbles = codes.unflatten(-1, (-1, 8)).int() & 15
        codes = (nibbles << torch.arange(28, -1, -4, dtype=torch.int32)).sum(-1, dtype=torch.int32)
    return Matrix(in_panels(codes), in_panels(scales), len(padded) // PANEL)


def interleave(even: torch.Tensor, odd: torch.Tensor, axis: int) -> torch.Tensor:
    return torch.stack((even, odd), axis + 1).flatten(axis, axis + 1)


class Llama:
    """Holds one text of up to `context` tokens. Set `length` to 0 to begin another.

    `weights` are in fp32, and have the names that `transformers` gives them.
    """

    def __init__(
        self,
        config: Config,
        weights: Mapping[str, torch.Tensor],
        precision: str,
        context: int,
        device: str,
    ) -> None:
        self.config, self.context, self.length = config, context, 0
        self.head, bits = 2 * len(config.rates), BITS[precision]
        self.hidden, self.width = weights["model.layers.0.mlp.up_proj.weight"].shape
        if self.width % GROUP or self.hidden % GROUP:
            raise ValueError(f"the model's widths must be multiples of {GROUP}")
        if self.head < PANEL or self.head.bit_count() != 1:
            raise ValueError(f"the size of a head must be a power of two, and at least {PANEL}")

        def make_layer(index: int) -> Layer:
            def of(name: str) -> torch.Tensor:
                return weights[f"model.layers.{index}.{name}.weight"]

            q, k, v, out = (of(f"self_attn.{name}_proj") for name in "qkvo")
            gate, up, down = (of(f"mlp.{name}_proj") for name in ("gate", "up", "down"))
            # Outputs that rotate together become neighbours, so that they share a panel.
            halves = torch.cat((q, k)).unflatten(0, (-1, self.head)).chunk(2, 1)
            qkv = torch.cat((interleave(*halves, 1).flatten(0, 1), v))
            gate_up = interleave(gate, up, 0)
            return Layer(
                *(pack(each, bits, device) for each in (qkv, out, gate_up, down)),
                *(of(f"{name}_layernorm").to(device) for name in ("input", "post_attention")),
                torch.zeros(2 * config.kv_heads, context, self.head, device=device),
            )

        self.layers = [make_layer(index) for index in range(config.layers)]
        # Errors in the last matrix reach the logits undiluted, so it keeps 8 bits.
        self.last = pack(weights["lm_head.weight"], max(bits, 8), device)
        self.last_gains = weights["model.norm.weight"].to(device)
        self.embeddings = weights["model.embed_tokens.weight"].to(device)
        angles = torch.arange(context)[:, None] * config.rates
        self.angles = interleave(angles.cos(), angles.sin(), 1).to(device)

    def __call__(self, ids: Sequence[int]) -> torch.Tensor:
        """Appends tokens to the text, and gives the logits of the next."""
        context, start, tokens = self.context, self.length, len(ids)
        if not 0 < tokens <= context - start:
            raise ValueError(f"got {tokens} tokens, with room for {context - start}")
        width, hidden, head = self.width, self.hidden, self.head
        _, heads, kv_heads, eps, _ = self.config
        rows = 1 if tokens == 1 else PROMPT_ROWS
        blocks = triton.cdiv(tokens, rows)

        x = F.embedding(torch.tensor(ids, device=self.embeddings.device), self.embeddings)
        queries, mixed = x.new_empty(2, tokens, heads * head)
        gated = x.new_empty(tokens, hidden)
        for qkv, out, gate_up, down, attention_gains, mlp_gains, cache in self.layers:
            kernels.project_qkv[qkv.panels, blocks](
                *(x, attention_gains, qkv.weights, qkv.scales, self.angles, queries, cache),
                *(start, tokens, context, width, eps, heads, kv_heads, head, rows),
            )
            kernels.attend[heads, blocks](
                queries, cache, mixed, start, tokens, context, heads, kv_heads, head, rows
            )
            kernels.project_and_add[out.panels, blocks](
                mixed, out.weights, out.scales, x, tokens, heads * head, rows
            )
            kernels.project_swiglu[gate_up.panels, blocks](
                x, mlp_gains, gate_up.weights, gate_up.scales, gated, tokens, width, eps, rows
            )
            kernels.project_and_add[down.panels, blocks](
                gated, down.weights, down.scales, x, tokens, hidden, rows
            )
        self.length += tokens

        weights, scales, panels = self.last
        logits = x.new_empty(panels * PANEL)
        kernels.project_logits[(panels,)](
            x[-1], self.last_gains, weights, scales, logits, width, eps
        )
        return logits[: len(self.embeddings)]

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        """Begins a new text, and gives the likeliest next token until the context is full."""
        self.length = 0
        yield (token := int(self(prompt).argmax()))
        while self.length < self.context:
            yield (token := int(self([token]).argmax()))
