"""Prints reports as source lines with notes below them."""

import collections
import dataclasses
import linecache
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence

from tilewright import _source
from tilewright._explain.reports import Note, Report

# Lines without notes are shown if no more than this many stand together.
_LONGEST_GAP = 10
_WIDEST = 120
_MARGIN = 8
_BOLD, _FAINT, _RED, _GREEN, _YELLOW, _CYAN = 1, 2, 31, 32, 33, 36
_FAST = ("contiguous", "broadcast", "scalar", "chosen")
_ORDER = ("load", "transpose", "dot", "atomic", "store", "loop")


def _paint(text: str, colour: int) -> str:
    is_wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\033[{colour}m{text}\033[0m" if is_wanted and text else text


def _width() -> int:
    return max(60, min(shutil.get_terminal_size((100, 0)).columns, _WIDEST))


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 30), break_long_words=False, break_on_hyphens=False)


def _short(file: str) -> str:
    relative = os.path.relpath(file)
    return file if relative.startswith("..") else relative


def _label(note: Note) -> str:
    return " ".join([note.topic, "|".join(note.arguments)]).strip()


def _note_lines(notes: Sequence[Note], indent: int) -> Iterator[str]:
    """Notes on one line read in the order in which things happen."""
    # Several phases may weigh one layout, and refuse it for one reason.
    notes = list(
        {n.text.split("(")[0] if n.verdict == "vetoed" else id(n): n for n in notes}.values()
    )
    column = max((len(_label(note)) for note in notes), default=0) + 2
    for note in sorted(notes, key=lambda n: (*_ORDER, n.topic).index(n.topic)):
        text = f"{note.verdict}: {note.text}" if note.verdict else note.text
        text = re.sub(r"\b(load|store|atomic|or) `(.*?)`", r"\1 \2", text)
        label = _paint(f"^ {_label(note):{column}}", _CYAN)
        for line in _wrap(text, _width() - _MARGIN - indent - column - 2):
            if note.verdict and label.strip():
                colour = _GREEN if note.verdict in _FAST else _YELLOW
                line = line.replace(note.verdict, _paint(note.verdict, colour), 1)
            yield _paint("      | ", _FAINT) + " " * indent + label + line
            label = " " * (column + 2)


def _source_lines(file: str, notes: Sequence[Note]) -> Iterator[str]:
    """Notes stand below the whole of their statement."""
    below: dict[range, list[Note]] = collections.defaultdict(list)
    for note in notes:
        below[_source.statement(file, note.line or 0)].append(note)
    heads = {_source.statement(file, _source.function(file, lines[0])) for lines in below}
    shown = 0
    for lines in sorted({*below, *heads}, key=min):
        first = lines[0]
        if shown and lines not in heads and first - shown <= _LONGEST_GAP + 1:
            first = shown + 1
        elif shown:
            yield _paint("  ... |", _FAINT)
        for number in range(first, lines.stop):
            text = linecache.getline(file, number).rstrip()
            yield (_paint(f"{number:5} | ", _FAINT) + text).rstrip()
        text = linecache.getline(file, lines[0])
        yield from _note_lines(below[lines], min(len(text) - len(text.lstrip()), 16))
        shown = lines[-1]


def _signature(report: Report) -> list[str]:
    typed = [f"{name}: {kind}" for name, kind in report.parameters.items()]
    fixed = [f"{name}={value}" for name, value in (report.constants | report.options).items()]
    unbroken = ", ".join(item.replace(" ", "\0") for item in typed + fixed)
    return [line.replace("\0", " ") for line in _wrap(unbroken, _width() - 7)]


def _section(variants: Sequence[Report]) -> Iterator[str]:
    report = variants[0]
    where = f" at {_short(report.file)}:{report.line}" if report.file else ""
    yield _paint(f"{report.name} on {report.target}", _BOLD) + where
    for variant in variants:
        for i, line in enumerate(_signature(variant)):
            yield _paint(("  with " if i == 0 else " " * 7) + line, _FAINT)
    if report.error:
        yield _paint("  cannot be compiled:", _RED)
        yield textwrap.indent(report.error, "    ")
    if report.stock:
        yield f"  {_paint('left to stock Triton:', _YELLOW)} {report.stock}"

    files: dict[str | None, list[Note]] = {report.file: []}
    for note in report.notes:
        placed = (
            note if note.line else dataclasses.replace(note, file=report.file, line=report.line)
        )
        files.setdefault(placed.file, []).append(placed)
    for file, notes in files.items():
        if notes:
            yield f"\n  in {_short(file)}" if file and file != report.file else ""
            yield from _source_lines(file or "", notes)


def show(reports: Sequence[Report]) -> None:
    """Launches of one kernel about which there is the same to say share a section."""
    sections: dict[str, list[Report]] = {}
    for r in reports:
        key = repr((r.name, r.file, r.line, r.target, r.stock, r.error, r.notes))
        sections.setdefault(key, []).append(r)
    text = "".join("\n" + "\n".join(_section(variants)) + "\n" for variants in sections.values())
    encoding = sys.stdout.encoding or "utf-8"
    text = text or "The script launched no Triton kernel.\n"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
