#!/usr/bin/env python3
"""Regenerates the parts of docs/ that come from the code. `make docs` runs it.

Such a part lies between `<!-- generated: NAME -->` and `<!-- end -->`, and `PARTS` says how to make
it. `tilewright-opt`, `llvm-tblgen` and `llvm-config` are taken from PATH.
"""

import argparse
import difflib
import json
import re
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KERNEL = "examples/walkthrough/normalize"


def run(*command: str) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)}: {done.stderr}")
    return done.stdout


def source() -> str:
    text = (ROOT / f"{KERNEL}.py").read_text()
    return f"```python\n{text[text.index('@triton.jit') :]}```"


def excerpt(passes: str, *wanted: str) -> str:
    """Lines of the kernel's IR after `passes`. Each of `wanted` is a pattern for the next line to
    show, or `first .. last` for several."""
    flags = "--mlir-print-local-scope --mlir-print-unique-ssa-ids --mlir-use-nameloc-as-prefix"
    lines = run("tilewright-opt", f"{KERNEL}.ttir", *passes.split(), *flags.split()).splitlines()

    def find(pattern: str, start: int) -> int:
        found = next((i for i in range(start, len(lines)) if re.search(pattern, lines[i])), None)
        return sys.exit(f"no line has '{pattern}' after {passes}") if found is None else found

    shown, end = [], 0
    for patterns in wanted:
        first, _, last = patterns.partition(" .. ")
        begin = find(first, end)
        if shown and begin > end:
            indent = max(re.match(" *", line)[0] for line in (lines[end], lines[begin - 1]))
            shown.append(indent + "...")
        end = (find(last, begin + 1) if last else begin) + 1
        shown += lines[begin:end]
    text = textwrap.dedent("\n".join(shown))
    text = re.sub(r"indexing_maps = .*?, (?=iterator_types)", "..., ", text)
    text = re.sub(r" \{alignment = 1 : i\d+\}| attributes \{.*\}", "", text)
    # Numbered afresh, so that a change elsewhere in the kernel leaves an excerpt as it is.
    numbers: dict[str, int] = {}
    text = re.sub(
        r"%(\d+|arg\d+|[a-z]+_\d+)\b",
        lambda name: f"%{numbers.setdefault(name[0], len(numbers))}",
        text,
    )
    return f"```mlir\n{text}\n```"


def records(file: str, kind: str) -> tuple[list[dict], dict]:
    """The definitions of a TableGen class, in the order of the file, and all records by name."""
    includes = run("llvm-config", "--includedir").strip()
    found = json.loads(run("llvm-tblgen", "--dump-json", "-I", includes, "-I", "lib", file))
    members = [found[name] for name in found["!instanceof"][kind]]
    return sorted(members, key=lambda record: int(record["!locs"][0].split(":")[1])), found


def passes(file: str) -> str:
    rows = ["| Pass | What it does | Options |", "|---|---|---|"]
    members, found = records(file, "PassBase")
    for record in members:
        options = ", ".join(f"`{found[option['def']]['argument']}`" for option in record["options"])
        rows.append(f"| `--{record['argument']}` | {record['summary']} | {options} |")
    return "\n".join(rows)


def operations(file: str) -> str:
    sections = []
    members, found = records(file, "TW_Op")

    def describe(constraint: dict, name: str) -> str:
        record = found[constraint["def"]]
        kind = re.sub(r"(\d+)-bit signless integer", r"i\1", record["summary"])
        kind = re.sub("signless | of any type values", "", kind)
        is_optional = "Optional" in record["!superclasses"] or record.get("isOptional")
        return f"`{name}` ({'optional ' if is_optional else ''}{kind})"

    for record in members:
        name = f"tw.{record['opName']}"
        text = f"{record['summary']}.\n{textwrap.dedent(record['description']).strip()}".strip()
        sections += [f"### `{name}`", text]
        if record["assemblyFormat"]:
            syntax = " ".join(record["assemblyFormat"].replace("attr-dict", "").split())
            sections.append(f"```\n{name} {syntax}".rstrip() + "\n```")
        for verb, values in (("Takes", record["arguments"]), ("Gives", record["results"])):
            if described := ", ".join(describe(*value) for value in values["args"]):
                sections.append(f"{verb} {described}.")
    return "\n\n".join(sections)


LINALG = "--tw-flatten-kernel --tw-decouple-pointers --tw-triton-to-linalg=lane-wise --cse"
PROGRAMS = f"{LINALG} --tw-loop-over-programs"
FUSED = f"{PROGRAMS} --tw-fuse --cse"
VECTORS = f"{FUSED} --tw-tile-for-cpu --tw-vectorize"
LLVM = f"{VECTORS} --tw-expand-math --cse --tw-lower-to-llvm"

PARTS = {
    "kernel": source,
    "ttir": partial(excerpt, "", r"tt.addptr .*tensor .. tt.load"),
    "linalg": partial(excerpt, LINALG, r"ins\(.*xi64>, tensor<1024xi1>\) outs .. }"),
    "programs": partial(excerpt, PROGRAMS, "func.func", "scf.for", "muli .*%n", "tw.programs"),
    "fused": partial(
        excerpt,
        FUSED,
        '"reduction"',
        "cmpi .. tw.combine",
        "} -> tensor<f32> .. tensor.extract",
        '"parallel"',
        "tw.read .. divf",
        "tw.write",
        "^ +}$",
    ),
    "vectors": partial(
        excerpt,
        f"{VECTORS} --cse --canonicalize",
        "scf.for .*vector<32xf32>",
        "llvm.load .. }",
        "scf.for .*vector<8xf32>",
        "llvm.load .. }",
        "scf.for .*vector<8xf32>",
        "cmpi .*vector<8xi32>",
        "masked.load .. ^ +}$",
    ),
    "llvm": partial(excerpt, LLVM, "llvm.func"),
    "variant": partial(excerpt, "--tw-specialize-indices=answers=8", "tt.func"),
    "shared passes": partial(passes, "lib/Transforms/Passes.td"),
    "linalg passes": partial(passes, "lib/ToLinalg/Passes.td"),
    "CPU passes": partial(passes, "lib/CPU/Passes.td"),
    "GPU passes": partial(passes, "lib/GPU/Passes.td"),
    "lane operations": partial(operations, "lib/Dialect/TW/Ops.td"),
    "pipe operations": partial(operations, "lib/Dialect/TW/PipeOps.td"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a page is out of date")
    checks = parser.parse_args().check
    unused, changes = dict(PARTS), []
    for page in sorted((ROOT / "docs").glob("*.md")):
        old = page.read_text("utf-8")
        new = re.sub(
            r"(<!-- generated: ([\w ]+) -->).*?(<!-- end -->)",
            lambda part: f"{part[1]}\n\n{unused.pop(part[2])()}\n\n{part[3]}",
            old,
            flags=re.DOTALL,
        )
        if checks:
            changes += difflib.unified_diff(old.splitlines(True), new.splitlines(True), page.name)
        elif new != old:
            page.write_text(new, "utf-8")
    if unused:
        print(f"No page has a place for: {', '.join(unused)}.")
    if changes:
        print(*changes, "\nThe docs are out of date. Run `make docs`.", sep="")
    return bool(unused or changes)


if __name__ == "__main__":
    sys.exit(main())
