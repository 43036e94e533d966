"""The text of kernels, for messages and listings."""

import ast
import functools
import linecache


@functools.lru_cache(maxsize=16)
def _nodes(text: str) -> list[ast.stmt]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    except (SyntaxError, ValueError):
        return []


def _around(file: str, line: int) -> list[ast.stmt]:
    """The statements that hold the line, outermost first. A decorator is part of its function."""
    return [
        node
        for node in _nodes("".join(linecache.getlines(file)))
        if min(n.lineno for n in [node, *getattr(node, "decorator_list", ())]) <= line
        and line <= (node.end_lineno or 0)
    ]


def statement(file: str, line: int) -> range:
    """The lines of the statement at `line`; of a compound one, only those of its head."""
    if not (nodes := _around(file, line)):
        return range(line, line + 1)
    first, last = nodes[-1].lineno, nodes[-1].end_lineno or line
    if body := getattr(nodes[-1], "body", None):
        last = max(first, body[0].lineno - 1)
        while last > first and linecache.getline(file, last).strip()[:1] in ("", "#"):
            last -= 1
    return range(first, last + 1)


def function(file: str, line: int) -> int:
    """The line of the `def` that holds `line`."""
    functions = [node for node in _around(file, line) if isinstance(node, ast.FunctionDef)]
    return functions[-1].lineno if functions else line
