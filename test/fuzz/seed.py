"""Cuts the IR tests into a first corpus for the fuzzer, and lists their words as its dictionary."""

import hashlib
import re
import sys
from pathlib import Path

corpus, dictionary = map(Path, sys.argv[1:])
words = {"tt.atomic_load", "tt.atomic_store", "tt.atomic_poll", "tt.approx_divf", "ttg.barrier"}
tests = Path(__file__).parents[1]
for file in [
    *tests.rglob("*.mlir"),
    *tests.rglob("*.ttir"),
    *tests.parent.glob("examples/*/*.ttir"),
]:
    for case in file.read_text("utf-8").split("// -----"):
        text = re.sub(r"(?m)^\s*//.*\n", "", case)
        aliases = "".join(re.findall(r"(?m)^[#!].*\n", text))
        functions = re.findall(r"(?ms)^ *tt\.func .*?^\}", text)
        for seed in [text, *(aliases + function for function in functions)]:
            (corpus / hashlib.sha1(seed.encode()).hexdigest()).write_text(seed, "utf-8")
        words.update(re.findall(r"[!#]?\b[a-z]+\.[a-z_.]+|tensor<\w+>", text, re.ASCII))
dictionary.write_text("".join(f'"{word}"\n' for word in sorted(words)))
