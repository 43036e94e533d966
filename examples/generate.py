"""Answers a prompt with a Llama from the Hugging Face hub, on the kernels of llama_kernels.py.

It needs `transformers`, for the weights and the tokenizer. It runs on a GPU if there is one.
"""

import argparse
import contextlib
import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, TextStreamer

import tilewright
from llama import BITS, Config, Llama

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Explain why the sky is blue, and why sunsets are red."


def convert(source: PreTrainedModel, precision: str, context: int, device: str) -> Llama:
    given = source.config
    if given.model_type != "llama" or given.hidden_act != "silu":
        raise ValueError("the model must be a Llama, with SwiGLU")
    if given.attention_bias or given.mlp_bias:
        raise ValueError("the model must have no biases")
    if given.rope_parameters["rope_type"] not in ("default", "linear", "llama3"):
        raise ValueError("the model's rotary embedding must be a rotation at fixed rates")
    config = Config(
        layers=given.num_hidden_layers,
        heads=given.num_attention_heads,
        kv_heads=given.num_key_value_heads,
        eps=given.rms_norm_eps,
        rates=source.model.rotary_emb.inv_freq,
    )
    return Llama(config, source.state_dict(), precision, context, device)


def encode(tokenizer: AutoTokenizer, prompt: str) -> list[int]:
    if not tokenizer.chat_template:
        return tokenizer.encode(prompt)
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    parser.add_argument("--precision", choices=BITS, default="fp32", help="of the weights")
    parser.add_argument("--tokens", type=int, default=128, help="the most that are generated")
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument(
        "--check", action="store_true", help="fail unless transformers gives the same tokens"
    )
    args = parser.parse_args()
    if args.tokens < 1:
        parser.error("--tokens must be at least 1")

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    source = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    prompt = encode(tokenizer, args.prompt)
    model = convert(source, args.precision, len(prompt) + args.tokens - 1, args.device)
    ends = torch.tensor(source.generation_config.eos_token_id or []).flatten().tolist()

    answer, times = [], []
    printer = TextStreamer(tokenizer, skip_special_tokens=True)
    with tilewright.cpu() if args.device == "cpu" else contextlib.nullcontext():
        for token in model.generate(prompt):
            answer.append(token)
            times.append(time.perf_counter())
            printer.put(torch.tensor([token]))
            if token in ends:
                break
    printer.end()
    # The first two tokens wait for the compiler.
    if len(times) > 2:
        print(f"{(len(times) - 2) / (times[-1] - times[1]):.0f} tokens a second", file=sys.stderr)

    if not args.check:
        return 0
    expected = source.generate(torch.tensor([prompt]), max_new_tokens=args.tokens, do_sample=False)
    is_equal = answer == expected[0, len(prompt) :].tolist()
    verdict = "equal" if is_equal else "differ from"
    print(f"the {len(answer)} tokens {verdict} those of transformers", file=sys.stderr)
    return 0 if is_equal else 1


if __name__ == "__main__":
    sys.exit(main())
