#!/usr/bin/env python3
"""Checks the two rules about the tree that no compiler does.

- No folder of lib/ and no module of python/ depends on itself through others. The files directly
  in a folder are a unit of their own, apart from its subfolders.
- In lib/ and runtime/, only a target's own code names an instruction set or a chip. Comments may.
"""

import argparse
import ast
import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

# Who depends, on what, and the line that says so.
Dependency = tuple[str, str, str]

TARGET_CODE = re.compile(r"lib/[CG]PU/Target/|runtime/Processor\.")
HARDWARE = re.compile(
    r"(?<![a-z0-9])(avx\d*|sse\d|x86|amx|vnni|aarch64|neon|sve|zen ?\d|znver\d|skylake"
    r"|volta|turing|ampere|hopper|blackwell|[abh][12]00|sm ?_?\d+)(?![a-z])"
)
STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def files(root: Path, folder: str, *suffixes: str) -> Iterator[tuple[Path, str]]:
    for path in sorted((root / folder).rglob("*")):
        if path.suffix in suffixes:
            yield path.relative_to(root), path.read_text("utf-8")


def includes(root: Path) -> Iterator[Dependency]:
    for path, text in files(root, "lib", ".cpp", ".h", ".td"):
        for number, line in enumerate(text.splitlines(), 1):
            if found := re.match(r'#?include "(.+)/', line):
                yield str(path.parent), f"lib/{found[1]}", f"{path}:{number}: {line}"


def imports(root: Path) -> Iterator[Dependency]:
    """Those inside functions too."""
    modules = {
        ".".join(path.with_suffix("").parts[1:]).removesuffix(".__init__"): (path, text)
        for path, text in files(root, "python", ".py", ".pyi")
    }
    for module, (path, text) in modules.items():
        for node in ast.walk(ast.parse(text)):
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                package = ".".join(path.parts[1:-1])
                source = resolve_name("." * node.level + (node.module or ""), package)
                members = [f"{source}.{alias.name}" for alias in node.names]
                names = [name if name in modules else source for name in members]
            for name in names:
                yield module, name, f"{path}:{node.lineno}: {ast.unparse(node)}"


def cycles(dependencies: Iterator[Dependency]) -> Iterator[str]:
    graph: dict[str, dict[str, str]] = {}
    for user, used, line in dependencies:
        if user != used:
            graph.setdefault(user, {}).setdefault(used, line)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        lines = [graph[user][used] for user, used in itertools.pairwise(cycle)]
        yield "\n    ".join([f"cycle: {' -> '.join(cycle)}", *lines])
        del graph[cycle[-2]][cycle[-1]]  # to find the next


def hardware_names(root: Path) -> Iterator[str]:
    for path, text in (*files(root, "lib", ".cpp", ".h"), *files(root, "runtime", ".cpp", ".h")):
        if TARGET_CODE.match(str(path)):
            continue
        code = STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        words = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", code).lower()  # hasAvx2 is "has avx2"
        for number, line in enumerate(words.splitlines(), 1):
            if found := HARDWARE.search(line):
                yield f"{path}:{number}: only a target may name '{found[0]}'"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    root = parser.parse_args().root
    faults = [*cycles(includes(root)), *cycles(imports(root)), *hardware_names(root)]
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
