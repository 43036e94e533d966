"""Draws a kernel, in one of the ways that people write it, with a launch that is right for it."""

import dataclasses
import itertools
import re

import torch

HEADER = "import triton\nimport triton.language as tl\n\n\n@triton.jit\n"
PAGE = 16


@dataclasses.dataclass
class Case:
    source: str
    grid: tuple
    arguments: dict
    options: dict
    # If no sum of floats depends on a layout, results must have stock's bits.
    is_exact: bool


def source_of(arguments, lines):
    body = "\n".join(f"    {line}" for text in lines if text for line in text.split("\n"))
    return f"{HEADER}def kernel({', '.join(arguments)}):\n{body}\n"


def indented(*lines):
    return "\n".join(f"    {line}" for text in lines if text for line in text.split("\n"))


def integers(values):
    return torch.tensor(list(values), dtype=torch.int32)


def cdiv(a, b):
    return -(-a // b)


def in_any_order(rng, axes):
    """Lines that name the program's ids, and the grid."""
    names = rng.sample(sorted(axes), len(axes))
    lines = [f"{name} = tl.program_id({axis})" for axis, name in enumerate(names)]
    return "\n".join(lines), tuple(axes[name] for name in names)


def at_most(rng, a, b):
    return rng.choice([f"({a} <= {b})", f"({b} >= {a})", f"({a} < {b} + 1)", f"({a} - ({b}) < 1)"])


def find_sequence(rng, queries, rows, heads):
    """Lines that set `seq`, `block` and `head`, and the grid."""
    style, longest = rng.choice(["axis", "search", "division"]), cdiv(max(queries), rows)
    if style == "axis":
        return in_any_order(rng, {"seq": len(queries), "block": longest, "head": heads})
    if style == "division":
        each = max(4, longest + rng.choice([0, 1]))
        ids, grid = in_any_order(rng, {"flat": len(queries) * each, "head": heads})
        return f"{ids}\nseq = flat // {each}\nblock = flat % {each}", grid
    ids, grid = in_any_order(rng, {"flat": sum(queries) // rows + len(queries), "head": heads})
    flat = rng.choice(["flat", re.search(r"flat = (.*)", ids)[1]])
    search = f"""\
left = 0
right = tl.load(starts - 1)
while left < right:
    middle = (left + right) // 2
    if tl.load(starts + middle) // {rows} + middle <= {flat}:
        left = middle + 1
    else:
        right = middle
seq = left - 1
block = flat - (tl.load(starts + seq) // {rows} + seq)"""
    return f"{ids}\n{search}", grid


def attention(rng):
    rows, width = rng.choice([16, 16, 32, 64, 128, 128]), rng.choice([16, 32, 64, 64])
    depth, group = rng.choice([16, 32, 64]), rng.choice([1, 2, 4])
    heads = group * rng.choice([1, 2])
    queries = [rng.choice([0, 1, 3, rows, rng.randint(1, 300)]) for _ in range(rng.randint(1, 4))]
    queries[rng.randrange(len(queries))] = rng.randint(1, 300)
    lengths = [count + rng.choice([0, 0, 64, rng.randint(1, 200)]) for count in queries]
    is_causal, window = rng.random() < 0.75, rng.choice([0, 0, 0, 5, 70, 150])
    is_paged, has_bias = rng.random() < 0.4, rng.random() < 0.25
    skips_window, counts_tiles = window and rng.random() < 0.7, rng.random() < 0.4
    carries = not is_paged and rng.random() < 0.4
    # Positions may start anywhere, and wrap.
    origin = rng.choice([0, 0, 0, -100, 2**31 - 150])
    position = ".to(tl.int64)" if rng.random() < 0.2 else ""

    room = cdiv(max(lengths), 64) * 64 + 64
    pages = torch.randperm(len(queries) * room // PAGE).view(len(queries), -1)
    slots = torch.arange(len(queries) * room).view(len(queries), room)
    if is_paged:
        slots = (pages[..., None] * PAGE + torch.arange(PAGE)).flatten(1)
    dtype = rng.choice([torch.float16, torch.bfloat16])
    k, v = (torch.full((slots.numel(), heads // group, depth), torch.nan) for _ in range(2))
    for used, length in zip(slots, lengths, strict=True):
        k[used[:length]], v[used[:length]] = torch.randn(2, length, *k.shape[1:])
    arguments = {
        "out": torch.zeros(sum(queries), heads, depth),
        "sums": torch.zeros(sum(queries), heads),
        "q": torch.randn(sum(queries), heads, depth).to(dtype),
        "k": k.to(dtype),
        "v": v.to(dtype),
        "bias": torch.randn(sum(queries), room),
        "starts": integers([len(queries), *itertools.accumulate(queries, initial=0)])[1:],
        "lengths": integers(lengths),
        "table": pages.int(),
        "origin": origin,
        "scale": depth**-0.5,
    }

    ids, grid = find_sequence(rng, queries, rows, heads)
    last = f"tl.minimum(length, length - count + (block + 1) * {rows})" if is_causal else "length"
    first = f"tl.maximum(length - count + block * {rows} - {window}, 0)" if skips_window else "0"
    if skips_window and (counts_tiles or is_paged or rng.random() < 0.7):
        first += f" // {width} * {width}"
    loop = f"for n in range(first, last, {width}):"
    if counts_tiles:
        loop = f"for j in range(first // {width}, tl.cdiv(last, {width})):\n    n = j * {width}"
    slot = f"seq * {room} + columns"
    if is_paged:
        page = f"tl.load(table + seq * {room // PAGE} + columns // {PAGE})"
        slot = f"{page}.to(tl.int64) * {PAGE} + columns % {PAGE}"
    pitch = k[0].numel()
    offsets = f"({slot})[:, None] * {pitch} + head // {group} * {depth} + d[None, :]"
    bound = rng.choice(["last", "length"])
    key, query = "(origin + columns[None, :])", "(origin + places[:, None])"
    tests = [f"(columns[None, :] < {bound})"]
    tests += [at_most(rng, key, query)] * is_causal
    tests += [at_most(rng, f"{query} - {key}", window)] * bool(window)
    tests += ["is_row[:, None]"] * (rng.random() < 0.3)
    mask = " & ".join(rng.sample(tests, len(tests)))
    masking = rng.choice(
        [
            f"s = tl.where({mask}, s, -1e30)",
            f"s = tl.where(~({mask}), -1e30, s)",
            f"s += tl.where({mask}, 0.0, -1e30)",
            "\n".join(f"s = tl.where({test}, s, -1e30)" for test in tests),
        ]
    )
    keys, values = (f"tl.load({at} + offsets, (columns < {bound})[:, None], 0.0)" for at in "kv")
    # Latent attention uses its keys as values, and may load them as columns.
    as_columns = f"tl.load(k + offsets.T, (columns < {bound})[None, :], 0.0).T"
    keys, values = rng.choice([(keys, values)] * 3 + [(keys, "keys"), *[(as_columns, "keys")] * 2])
    step = [
        f"keys = {keys}",
        "s = tl.dot(block_q, keys.T) * scale",
        f"s += tl.load(bias + token[:, None] * {room} + columns[None, :], is_row[:, None], 0.0)"
        * has_bias,
        masking,
        "s = s * 0.7 + 0.3" * (rng.random() < 0.2),
        "top = tl.maximum(highest, tl.max(s, 1))",
        "p = tl.where(s > -1e29, tl.exp(s - top[:, None]), 0.0)",
        "decay = tl.exp(highest - top)",
        "total = total * decay + tl.sum(p, 1)",
        f"values = {values}",
        "acc = tl.dot(p.to(values.dtype), values, acc * decay[:, None])",
        "highest = top",
    ]
    if is_causal and rng.random() < 0.2:
        step = [f"if tl.max(tl.max(({mask}).to(tl.int32), 1), 0) != 0:", indented(*step)]
    body = indented(
        f"columns = (n + tl.arange(0, {width})){position}" * (not carries),
        f"offsets = {offsets}" * (not carries),
        *step,
        f"columns += {width}\noffsets += {width * pitch}" * carries,
    )
    work = [
        f"row = block * {rows} + tl.arange(0, {rows})\nis_row = row < count",
        f"token = start + row\nplaces = (length - count + row){position}",
        f"d = tl.arange(0, {depth})",
        f"where = (token[:, None] * {heads} + head) * {depth} + d[None, :]",
        "block_q = tl.load(q + where, is_row[:, None], 0.0)",
        f"highest = tl.full([{rows}], -1e30, tl.float32)",
        f"total = tl.zeros([{rows}], tl.float32)\nacc = tl.zeros([{rows}, {depth}], tl.float32)",
        f"first = {first}\nlast = {last}",
        f"columns = (first + tl.arange(0, {width})){position}\noffsets = {offsets}" * carries,
        loop,
        body,
        "acc /= tl.maximum(total, 1e-9)[:, None]",
        rng.choice(
            [
                "tl.store(out + where, acc, is_row[:, None])",
                "tl.store((out + where).T, acc.T, is_row[None, :])",
            ]
        ),
        f"tl.store(sums + token * {heads} + head, total, is_row)" * (rng.random() < 0.5),
    ]
    sizes = "start = tl.load(starts + seq)\ncount = tl.load(starts + seq + 1) - start"
    guarded = rng.choice(
        [
            [f"if block * {rows} >= count:\n    return", *work],
            [f"if count == 0:\n    return\nif block * {rows} >= count:\n    return", *work],
            [f"if block * {rows} < count:", indented(*work)],
            work if not has_bias else [f"if block * {rows} >= count:\n    return", *work],
        ]
    )
    lines = [ids, sizes, "length = tl.load(lengths + seq)", *guarded]
    return Case(source_of(arguments, lines), grid, arguments, launch_options(rng), False)


def unpacking(rng, done):
    """The type of some quantized weights `y`, and how a kernel unpacks them."""
    mask = rng.choice([3, 15, 15, 127, 255, 0x5A])
    field = f"(y{rng.choice(['', ' >> 4', ' >> c[None, :] % 2 * 4'])} & {min(mask, 127)})"
    wide = f"(y.to(tl.int32) & {rng.choice([mask, 1023, 2047])})"
    loaded = f"(tl.load(order + {done} // group + c, c < k, 3)[None, :] & {mask})"
    zero = rng.choice(["0", "8", f"(c[None, :] & {mask})", "y.to(tl.int8)", loaded, loaded])
    forms = [f"{field} - {zero}", f"{wide} - {zero}", "y.to(tl.int8)", "y.to(tl.uint8)"]
    return rng.choice([torch.int8, torch.uint8, torch.int16, torch.int32]), rng.choice(forms)


def matmul(rng):
    rows, columns = rng.choice([16, 16, 32, 64, 64, 128]), rng.choice([32, 64, 128])
    depth = rng.choice([32, 64])
    m = rng.choice([rows, 4 * rows, rng.randint(1, 200)])
    n = rng.choice([columns, 2 * columns, rng.randint(1, 200)])
    k = rng.choice(
        [0, depth * 5, depth * rng.randint(1, 9), rng.randint(1, 25) * 16, rng.randint(1, 400)]
    )
    dtype = rng.choice([torch.float16, torch.bfloat16, torch.int8])
    is_scaled = dtype != torch.int8 and rng.random() < 0.5
    group = rng.choice([columns, 2 * columns, 16, 48])
    wraps, carries, is_triangular = (rng.random() < chance for chance in (0.5, 0.6, 0.2))
    pitch = cdiv(k + 1, 16) * 16 if rng.random() < 0.7 else k
    arguments = {
        "out": torch.randint(-9, 9, (m, n)).float(),
        "a": torch.randint(-3, 4, (m, max(pitch, 1))).to(dtype),
        "b": torch.randint(-3, 4, (n, max(pitch, 1))).to(dtype),
        "scales": torch.randn(cdiv(n, group) + 8, cdiv(k, depth) + 1),
        "order": torch.randint(max(k, 1), (2 * k + 1,)).to(rng.choice([torch.int32, torch.int64])),
        **{"m": m, "n": n, "k": k, "pitch": max(pitch, 1), "group": group},
    }
    ids, grid = in_any_order(rng, {"i": cdiv(m, rows), "j": cdiv(n, columns)})
    loop, done = rng.choice(
        [
            (f"for done in range(0, end, {depth}):", "done"),
            (f"for trip in range(tl.cdiv(end, {depth})):", f"trip * {depth}"),
        ]
    )
    unpacked = ""
    if dtype != torch.int8 and rng.random() < 0.4:
        packed, unpacked = unpacking(rng, done)
        arguments["b"] = torch.randint(2**31, arguments["b"].shape).to(packed)
    inside = rng.choice([f"(ks < end - {done})", f"({done} + ks < end)", "(ks < left)"])
    moved = "" if carries else f" + {done}"
    gathered = f" + (tl.load(order + {done} + ks, {inside}, 0) - {done} - ks)[:, None]"
    gathered *= rng.random() < 0.25
    scale = "scale_at" if carries else f"scale_at + {done} // {depth}"
    lines = [
        ids,
        f"r = i * {rows} + tl.arange(0, {rows})\nc = j * {columns} + tl.arange(0, {columns})",
        f"ks = tl.arange(0, {depth})",
        f"a_at = a + (r{' % m' * wraps})[:, None] * pitch + ks[None, :]",
        f"b_at = b + (c{' % n' * wraps})[None, :] * pitch + ks[:, None]",
        f"scale_at = scales + (c{' % n' * wraps}) // {rng.choice(['group', group])}"
        f" * {arguments['scales'].stride(0)}",
        f"acc = tl.zeros([{rows}, {columns}], tl.{'int32' if dtype == torch.int8 else 'float32'})",
        f"end = tl.minimum(k, (i + 1) * {rows})" if is_triangular else "end = k",
        "left = end",
        loop,
        indented(
            f"x = tl.load(a_at{moved}, {inside}[None, :]{' & (r < m)[:, None]' * (not wraps)}, 0)",
            f"y = tl.load(b_at{moved}{gathered}, {inside}[:, None]"
            f"{' & (c < n)[None, :]' * (not wraps)}, 0)",
            f"y = ({unpacked}).to(x.dtype)" * bool(unpacked),
            f"x = tl.where({done} + ks[None, :] <= r[:, None], x, 0).to(y.dtype)" * is_triangular,
            f"acc += tl.dot(x, y){f' * tl.load({scale})[None, :]' * is_scaled}",
            f"a_at += {depth}\nb_at += {depth}\nscale_at += 1" * carries,
            f"left -= {depth}",
        ),
        "at = out + r[:, None] * n + c[None, :]\nmask = (r < m)[:, None] & (c < n)[None, :]",
        rng.choice(["tl.store(at, acc, mask)", "tl.store(at, acc + tl.load(at, mask), mask)"]),
    ]
    return Case(source_of(arguments, lines), grid, arguments, launch_options(rng), True)


def launch_options(rng):
    return {"num_warps": rng.choice([2, 4, 4, 8]), "num_stages": rng.choice([1, 2, 3])}


def draw(rng):
    torch.manual_seed(rng.getrandbits(32))
    return rng.choice([attention, matmul])(rng)
