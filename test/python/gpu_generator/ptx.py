"""What a compiled kernel does to global memory, by line of its source."""

import re

import numpy as np

from tilewright._tune.search import fusions_of

MOVE = re.compile(
    r"\b(?:ld|st|atom|red)(?:\.[\w:]+)*?\.global\S*?(?:\.v(\d))?\.[bufs]\D*(\d+)(x2)?\s"
)
COPY = re.compile(r"cp\.async\.c[ag]\.shared\.global.*\], (\w+)")


def events(ptx):
    """In order, (line, bytes) for each access and (None, None) for each barrier."""
    line, is_inline = None, False
    for text in ptx.splitlines():
        if "inline asm" in text:
            is_inline = "begin" in text
        elif place := re.match(r"\s*\.loc\s+\d+ (\d+)", text):
            # From Triton 3.8 on, the lines of inline assembly count up from that of its source.
            line = line if is_inline else int(place[1])
        elif move := MOVE.search(text):
            yield line, int(move[1] or 1) * int(move[2]) // (4 if move[3] else 8)
        elif copy := COPY.search(text):
            yield line, int(copy[1], 0)
        elif re.search(r"\bbar(rier)?\.(cta\.)?sync", text):
            yield None, None


def fused_sums(binary):
    """The places in the source of the sums that round once with a product."""
    return {place for place, is_fused in fusions_of(binary) if is_fused}


def is_vector(memory, offsets, mask, width):
    """Whether, along some axis, each group of lanes is all off, or on, adjacent and aligned."""
    for axis, size in enumerate(offsets.shape):
        if size % width:
            continue
        at, on = (np.moveaxis(a, axis, -1).reshape(-1, width) for a in (offsets, mask))
        at = at[on.any(1)] + memory.skew
        if (on == on[:, :1]).all() and (at == at[:, :1] // width * width + np.arange(width)).all():
            return True
    return False


def wrong_width(binary, accesses, sizes):
    found = set(events(binary.asm["ptx"])) - {(None, None)}
    assert found, "no access was recognized in the PTX"
    remarks = getattr(binary.metadata, "tilewright_remarks", "")
    if "added a version for when 4 divides" in remarks and any(s % 4 or s < 0 for s in sizes):
        # The kernel's test may fail, so only the narrowest access of each line is sure to run.
        found = dict(sorted(found, reverse=True)).items()
    for line, size in sorted(found):
        for memory, offsets, mask in accesses[line]:
            width = size // memory.values.itemsize
            if width > 1 and not is_vector(memory, offsets, mask, width):
                return f"line {line} moves {width} lanes that are misaligned, apart or partly off"
    return None


def layout_at(ttgir, line):
    """Of the access on that line."""
    places = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", ttgir, re.MULTILINE))
    for text, place in re.findall(r"tt\.(?:load|store|atomic_rmw) (.*) loc\((#loc\d*)\)", ttgir):
        while named := re.search(r"#loc\d*", place):
            place = places[named[0]]
        if f'":{line}:' in place:
            return re.search(r"ptr<\w+>, (#\w+)", text)[1]
    raise AssertionError(f"no access on line {line}")


def lost_order(binary, ordered):
    if ordered is None:
        return None
    first, second, is_lane_for_lane = ordered
    letters = {first: "1", second: "2", None: "|"}
    order = "".join(letters.get(line, "") for line, _ in events(binary.asm["ptx"]))
    # Each version of the body has both accesses.
    if re.fullmatch(r"\|*((1\|*)+\|(2\|*)+)+", order):
        return None
    ttgir = binary.asm["ttgir"]
    if is_lane_for_lane and layout_at(ttgir, first) == layout_at(ttgir, second):
        return None
    return f"nothing orders line {second} after line {first}"
