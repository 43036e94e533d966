#!/usr/bin/env python3
"""Time the decoding of examples/generate.py on the CPU, beside transformers and llama.cpp.

It needs `transformers` and `gguf` from PyPI, and llama.cpp's `llama-bench` on the path. Everyone
decodes as many tokens after a prompt of one length. The contenders take turns, and the medians
are compared. Ours and PyTorch's times include choosing each token, and llama.cpp's do not.

This has a folder of its own because `transformers` imports a package `kernels`, which
benchmarks/kernels.py would hide.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, StaticCache

import tilewright

sys.path.append(str(Path(__file__).parents[2] / "examples"))
from generate import MODEL, PROMPT, convert, encode
from llama import Llama

# Like ours, the quantized formats have an fp16 scale for 32 weights.
FORMATS = {"fp32": "F32", "int8": "Q8_0", "int4": "Q4_0"}


def write_gguf(source: PreTrainedModel, precision: str, path: Path) -> None:
    """A model for timing alone: it has no vocabulary, and its rotary pairs are not reordered."""
    config, writer = source.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in source.named_parameters():
        # As in ours, the matrix that gives the logits keeps 8 bits.
        is_spared = precision == "int4" and ".layers." not in name
        own = "fp32" if weights.dim() == 1 else "int8" if is_spared else precision
        kind = gguf.GGMLQuantizationType[FORMATS[own]]
        data = gguf.quantize(weights.detach().numpy(), kind)
        writer.add_tensor(names.get_name(name, (".weight",)), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_llama_cpp(path: Path, prompt: int, tokens: int, threads: int) -> float:
    options = f"-p 0 -d {prompt} -n {tokens} -t {threads} -ngl 0 -r 1 -o json".split()
    (run,) = json.loads(subprocess.check_output(["llama-bench", "-m", path, *options]))
    return run["avg_ts"]


def generate_eagerly(source: PreTrainedModel, prompt: list[int]) -> Iterator[int]:
    """A bare loop, which spares the peer the overheads of `generate`."""
    ids, cache = torch.tensor([prompt]), None
    while True:
        result = source(ids, cache=cache, logits_to_keep=1)
        ids, cache = result.logits.argmax(-1), result.cache
        yield int(ids)


def compiled_generator(source: PreTrainedModel, context: int) -> Callable:
    cache = StaticCache(source.config, max_cache_len=context)

    def step(ids: torch.Tensor) -> torch.Tensor:
        return source(ids, cache=cache, logits_to_keep=1).logits.argmax(-1)

    compiled = torch.compile(step, fullgraph=True, dynamic=False)

    def generate(prompt: list[int]) -> Iterator[int]:
        cache.reset()
        ids = step(torch.tensor([prompt]))
        while True:
            yield int(ids)
            ids = compiled(ids)

    return generate


def time_decoding(generate: Callable, prompt: list[int], tokens: int) -> float:
    stream = generate(prompt)
    next(stream)
    start = time.perf_counter()
    for _ in range(tokens):
        next(stream)
    return tokens / (time.perf_counter() - start)


def bytes_per_token(model: Llama) -> int:
    matrices = [model.last, *(part for layer in model.layers for part in layer[:4])]
    return sum(part.nbytes for matrix in matrices for part in matrix[:2] if part is not None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--eager-only", action="store_true", help="leave torch.compile out")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    source = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    prompt = encode(AutoTokenizer.from_pretrained(args.model), PROMPT)
    context = len(prompt) + args.tokens
    peers = {"eager": partial(generate_eagerly, source)}
    if not args.eager_only:
        peers["compiled"] = compiled_generator(source, context)
    models = {each: convert(source, each, context, "cpu") for each in FORMATS}
    ours = {each: model.generate for each, model in models.items()}

    timers, texts = {}, {}
    for name, generate in (peers | ours).items():
        texts[name] = list(itertools.islice(generate(prompt), args.tokens + 1))
        timers[name] = partial(time_decoding, generate, prompt, args.tokens)
    with tempfile.TemporaryDirectory() as folder:
        for precision, name in FORMATS.items():
            write_gguf(source, precision, path := Path(folder, f"{name}.gguf"))
            timers[name] = partial(time_llama_cpp, path, len(prompt), args.tokens, args.threads)
        order = [*peers, *itertools.chain(*FORMATS.items())]
        rounds = [{name: timers[name]() for name in order} for _ in range(args.rounds)]
    rates = {name: statistics.median(each[name] for each in rounds) for name in timers}

    print(f"tokens a second, for {args.tokens} after a prompt of {len(prompt)}")
    for name in peers:
        print(f"transformers, {name:9}{rates[name]:6.1f}")
    pytorch = max(rates[name] for name in peers)
    for precision, name in FORMATS.items():
        rate = rates[precision]
        print(
            f"Tilewright, {precision:11}{rate:6.1f}",
            f"({rate * bytes_per_token(models[precision]) / 1e9:.1f} GB/s of weights),",
            f"{rate / pytorch:.2f}x PyTorch,",
            f"{rate / rates[name]:.0%} of llama.cpp's {rates[name]:.1f} in {name}",
        )
    wrong = [name for name in ("fp32", *peers) if texts[name] != texts["eager"]]
    print("tokens unlike those of eager transformers:", ", ".join(wrong) or "none")
    return bool(wrong)


if __name__ == "__main__":
    with tilewright.cpu():
        sys.exit(main())
