"""The kernels of `sixth_llm_cases`. All tensors are contiguous."""

import triton
import triton.language as tl

LOG2E = tl.constexpr(1.4426950408889634)


@triton.jit
def softmax_step(scores, v, top, total, acc):
    """One step of online softmax. The scores are in units of log 2."""
    new_top = tl.maximum(top, tl.max(scores, 1))
    p = tl.exp2(scores - new_top[:, None])
    decay = tl.exp2(top - new_top)
    return new_top, total * decay + tl.sum(p, 1), tl.dot(p.to(v.dtype), v, acc * decay[:, None])


@triton.jit
def packed_prefill(
    Q, K, V, Out, Lse, Starts, scale,
    H: tl.constexpr, HK: tl.constexpr, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    # The longest rows start first, which shortens the last wave.
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * BM
    head, seq = tl.program_id(1), tl.program_id(2)
    start = tl.load(Starts + seq)
    length = tl.load(Starts + seq + 1) - start
    if first >= length:
        return
    m, n, d = first + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    rows = (start + m) * H + head
    q = tl.load(Q + rows[:, None] * D + d[None, :], mask=m[:, None] < length, other=0.0)
    kv = ((start + n[:, None]) * HK + head // (H // HK)) * D + d[None, :]
    top, total = tl.full([BM], float("-inf"), tl.float32), tl.zeros([BM], tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    for at in range(0, first, BN):
        k = tl.load(K + kv + at * HK * D)
        scores = tl.dot(q, tl.trans(k)) * (scale * LOG2E)
        top, total, acc = softmax_step(scores, tl.load(V + kv + at * HK * D), top, total, acc)
    # Only the diagonal needs masks.
    for at in range(first, tl.minimum(first + BM, length), BN):
        live = (at + n)[:, None] < length
        k = tl.load(K + kv + at * HK * D, mask=live, other=0.0)
        scores = tl.dot(q, tl.trans(k)) * (scale * LOG2E)
        scores = tl.where(m[:, None] >= at + n[None, :], scores, float("-inf"))
        v = tl.load(V + kv + at * HK * D, mask=live, other=0.0)
        top, total, acc = softmax_step(scores, v, top, total, acc)
    tl.store(Out + rows[:, None] * D + d[None, :], acc / total[:, None], mask=m[:, None] < length)
    tl.store(Lse + rows, (top + tl.log2(total)) / LOG2E, mask=m < length)


@triton.jit
def paged_window(
    Q, K, V, Out, Sinks, Table, Starts, Lengths, scale, table_stride,
    HK: tl.constexpr, GROUP: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr,
    WINDOW: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    first, kv_head, seq = tl.program_id(0) * (BM // GROUP), tl.program_id(1), tl.program_id(2)
    start = tl.load(Starts + seq)
    new = tl.load(Starts + seq + 1) - start
    if first >= new:
        return
    length = tl.load(Lengths + seq)
    cached = length - new
    # The heads of a group share a tile, so that they read each page once.
    m, d = tl.arange(0, BM), tl.arange(0, D)
    token, head = first + m // GROUP, kv_head * GROUP + m % GROUP
    qo = ((start + token) * HK * GROUP + head)[:, None] * D + d[None, :]
    q = tl.load(Q + qo, mask=token[:, None] < new, other=0.0)
    top, total = tl.load(Sinks + head) * LOG2E, tl.full([BM], 1.0, tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    low = tl.maximum(cached + first - WINDOW + 1, 0)
    high = tl.minimum(cached + first + BM // GROUP, length)
    for tile in range(low // BN, tl.cdiv(high, BN)):
        n = tile * BN + tl.arange(0, BN)
        page = tl.load(Table + seq * table_stride + n // PAGE, mask=n < high, other=0)
        slot = ((page.to(tl.int64) * PAGE + n % PAGE) * HK + kv_head) * D
        k = tl.load(K + slot[None, :] + d[:, None], mask=n[None, :] < high, other=0.0)
        v = tl.load(V + slot[:, None] + d[None, :], mask=n[:, None] < high, other=0.0)
        back = (cached + token)[:, None] - n[None, :]
        scores = tl.dot(q, k) * (scale * LOG2E)
        scores = tl.where((back >= 0) & (back < WINDOW), scores, float("-inf"))
        top, total, acc = softmax_step(scores, v, top, total, acc)
    tl.store(Out + qo, acc / total[:, None], mask=token[:, None] < new)


@triton.jit
def token_decode(
    Q, K, V, Parts, Lse, Slots, Starts, scale,
    HK: tl.constexpr, GROUP: tl.constexpr, D: tl.constexpr, SPLITS: tl.constexpr,
    BH: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    seq, kv_head, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    start = tl.load(Starts + seq)
    length = tl.load(Starts + seq + 1) - start
    share = tl.cdiv(tl.cdiv(length, SPLITS), BN) * BN
    end = tl.minimum((split + 1) * share, length)
    h, d = tl.arange(0, BH), tl.arange(0, D)
    rows = (seq * HK + kv_head) * GROUP + h
    q = tl.load(Q + rows[:, None] * D + d[None, :], mask=h[:, None] < GROUP, other=0.0)
    top, total = tl.full([BH], float("-inf"), tl.float32), tl.zeros([BH], tl.float32)
    acc = tl.zeros([BH, D], tl.float32)
    for at in range(split * share, end, BN):
        n = at + tl.arange(0, BN)
        slot = (tl.load(Slots + start + n, mask=n < end, other=0) * HK + kv_head) * D
        k = tl.load(K + slot[None, :] + d[:, None], mask=n[None, :] < end, other=0.0)
        scores = tl.where(n[None, :] < end, tl.dot(q, k) * (scale * LOG2E), float("-inf"))
        v = tl.load(V + slot[:, None] + d[None, :], mask=n[:, None] < end, other=0.0)
        top, total, acc = softmax_step(scores, v, top, total, acc)
    # An empty split stores zeros, with a weight of zero.
    total = tl.where(total > 0, total, 1.0)
    part = rows * SPLITS + split
    tl.store(Parts + part[:, None] * D + d[None, :], acc / total[:, None], mask=h[:, None] < GROUP)
    tl.store(Lse + part, top + tl.log2(total), mask=h < GROUP)


@triton.jit
def merge_splits(Parts, Lse, Out, D: tl.constexpr, SPLITS: tl.constexpr):
    part, d = tl.program_id(0) * SPLITS + tl.arange(0, SPLITS), tl.arange(0, D)
    lse = tl.load(Lse + part)
    weight = tl.exp2(lse - tl.max(lse, 0))
    out = tl.sum(tl.load(Parts + part[:, None] * D + d[None, :]) * weight[:, None], 0)
    tl.store(Out + tl.program_id(0) * D + d, out / tl.sum(weight, 0))


@triton.jit
def fused_backward(
    Q, K, V, DO, Lse, Delta, DQ, DK, DV, scale, T,
    D: tl.constexpr, OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """A program owns a tile of keys and then a tile of queries, which evens out the work."""
    first, base = tl.program_id(0) * OWN, tl.program_id(1).to(tl.int64) * T
    own, d = first + tl.arange(0, OWN), tl.arange(0, D)
    tile = (base + own[:, None]) * D + d[None, :]
    k, v = tl.load(K + tile), tl.load(V + tile)
    dk, dv = tl.zeros([OWN, D], tl.float32), tl.zeros([OWN, D], tl.float32)
    for at in range(first, T, STEP):
        m = at + tl.arange(0, STEP)
        step = (base + m[:, None]) * D + d[None, :]
        q, do = tl.load(Q + step), tl.load(DO + step)
        p = tl.exp(tl.dot(k, tl.trans(q)) * scale - tl.load(Lse + base + m)[None, :])
        p = tl.where(m[None, :] >= own[:, None], p, 0.0)
        dv += tl.dot(p.to(do.dtype), do)
        ds = p * (tl.dot(v, tl.trans(do)) - tl.load(Delta + base + m)[None, :])
        dk += tl.dot(ds.to(q.dtype), q)
    tl.store(DK + tile, dk * scale)
    tl.store(DV + tile, dv)
    q, do = tl.load(Q + tile), tl.load(DO + tile)
    lse, delta = tl.load(Lse + base + own), tl.load(Delta + base + own)
    dq = tl.zeros([OWN, D], tl.float32)
    for at in range(0, first + OWN, STEP):
        n = at + tl.arange(0, STEP)
        step = (base + n[None, :]) * D + d[:, None]
        kt, vt = tl.load(K + step), tl.load(V + step)
        p = tl.where(own[:, None] >= n[None, :], tl.exp(tl.dot(q, kt) * scale - lse[:, None]), 0.0)
        ds = p * (tl.dot(do, vt) - delta[:, None])
        dq += tl.dot(ds.to(kt.dtype), tl.trans(kt))
    tl.store(DQ + tile, dq * scale)


@triton.jit
def grouped_tile(M, N, BM: tl.constexpr, BN: tl.constexpr):
    """Walks eight rows of tiles at a time, so that neighbours share operands in L2."""
    width = 8 * tl.cdiv(N, BN)
    first, within = tl.program_id(0) // width * 8, tl.program_id(0) % width
    height = tl.minimum(tl.cdiv(M, BM) - first, 8)
    return first + within % height, within // height


@triton.jit
def linear_gelu(
    X, W, Bias, Pre, Out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    row, col = grouped_tile(M, N, BM, BN)
    m, n, k = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN), tl.arange(0, BK)
    xs, ws = X + m[:, None] * K + k[None, :], W + k[:, None] * N + n[None, :]
    acc = tl.zeros([BM, BN], tl.float32)
    for step in range(tl.cdiv(K, BK)):
        left = K - step * BK
        x = tl.load(xs, mask=(m[:, None] < M) & (k[None, :] < left), other=0.0)
        w = tl.load(ws, mask=(k[:, None] < left) & (n[None, :] < N), other=0.0)
        acc = tl.dot(x, w, acc)
        xs += BK
        ws += BK * N
    acc += tl.load(Bias + n, mask=n < N, other=0.0).to(tl.float32)[None, :]
    out, live = m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    # The backward pass needs the activation's input.
    tl.store(Pre + out, acc, mask=live)
    gelu = acc * tl.sigmoid(1.5957691216 * (acc + 0.044715 * acc * acc * acc))
    tl.store(Out + out, gelu, mask=live)


@triton.jit
def asymmetric_w8a8(
    X, W, XScale, XZero, WScale, WSum, Out, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    row, col = grouped_tile(M, N, BM, BN)
    m, n, k = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN), tl.arange(0, BK)
    # Edge tiles wrap around, so that the loop masks only K.
    xs, ws = X + (m % M)[:, None] * K + k[None, :], W + (n % N)[None, :] * K + k[:, None]
    acc = tl.zeros([BM, BN], tl.int32)
    for at in range(0, K, BK):
        x = tl.load(xs + at, mask=k[None, :] < K - at, other=0)
        w = tl.load(ws + at, mask=k[:, None] < K - at, other=0)
        acc += tl.dot(x, w, out_dtype=tl.int32)
    acc -= tl.load(XZero + m % M)[:, None] * tl.load(WSum + n % N)[None, :]
    out = acc.to(tl.float32) * tl.load(XScale + m % M)[:, None] * tl.load(WScale + n % N)[None, :]
    tl.store(Out + m[:, None] * N + n[None, :], out, mask=(m[:, None] < M) & (n[None, :] < N))


@triton.jit
def blockwise_fp8(
    X, W, XScale, WScale, Out, M, N: tl.constexpr, K: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """X has a scale for each 1 x BLOCK strip, and W for each BLOCK x BLOCK square."""
    row, col = grouped_tile(M, N, BM, BN)
    m, n, k = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN), tl.arange(0, BLOCK)
    xs, ws = X + m[:, None] * K + k[None, :], W + n[None, :] * K + k[:, None]
    acc = tl.zeros([BM, BN], tl.float32)
    for step in range(K // BLOCK):
        x, w = tl.load(xs, mask=m[:, None] < M, other=0.0), tl.load(ws)
        x_scale = tl.load(XScale + m * (K // BLOCK) + step, mask=m < M, other=0.0)
        w_scale = tl.load(WScale + n // BLOCK * (K // BLOCK) + step)
        acc += tl.dot(x, w) * x_scale[:, None] * w_scale[None, :]
        xs += BLOCK
        ws += BLOCK
    tl.store(Out + m[:, None] * N + n[None, :], acc, mask=m[:, None] < M)


@triton.jit
def unpack_awq(words):
    # Each word holds eight columns, the even ones in its low half.
    column = tl.arange(0, words.shape[1] * 8) % 8
    words = tl.interleave(words, words)
    words = tl.interleave(words, words)
    words = tl.interleave(words, words)
    return (words >> (column // 2 * 4 + column % 2 * 16)[None, :]) & 15


@triton.jit
def awq_split_k(
    X, W, Zeros, Scales, Parts, M, N, K, GROUP: tl.constexpr, SPLITS: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    col, row, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    m, n = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    packed = col * (BN // 8) + tl.arange(0, BN // 8)
    acc = tl.zeros([BM, BN], tl.float32)
    for at in range(split * BK, K, SPLITS * BK):
        k = at + tl.arange(0, BK)
        x = tl.load(X + m[:, None] * K + k[None, :], mask=m[:, None] < M, other=0.0)
        w = unpack_awq(tl.load(W + k[:, None] * (N // 8) + packed[None, :]))
        zero = unpack_awq(tl.load(Zeros + at // GROUP * (N // 8) + packed[None, :]))
        scale = tl.load(Scales + at // GROUP * N + n[None, :])
        acc = tl.dot(x, (w - zero).to(x.dtype) * scale, acc)
    tl.store(Parts + (split * M + m[:, None]) * N + n[None, :], acc, mask=m[:, None] < M)


@triton.jit
def add_splits(Parts, Out, size, SPLITS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for split in tl.static_range(SPLITS):
        total += tl.load(Parts + split * size + at, mask=at < size, other=0.0)
    tl.store(Out + at, total, mask=at < size)


@triton.jit
def experts_swiglu(
    X, W, Out, Sorted, Experts, Used, capacity, pairs, N, K,
    TOP: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Sorted lists (token, choice) pairs by expert, padded to whole tiles with `pairs`."""
    row, col = grouped_tile(capacity, N, BM, BN)
    if row * BM >= tl.load(Used):
        return
    pair = tl.load(Sorted + row * BM + tl.arange(0, BM)).to(tl.int64)
    live = pair[:, None] < pairs
    n, k = col * BN + tl.arange(0, BN), tl.arange(0, BK)
    xs = X + pair[:, None] // TOP * K + k[None, :]
    gates = W + tl.load(Experts + row).to(tl.int64) * 2 * N * K + n[None, :] * K + k[:, None]
    ups = gates + N * K
    gate, up = tl.zeros([BM, BN], tl.float32), tl.zeros([BM, BN], tl.float32)
    for _ in range(tl.cdiv(K, BK)):
        x = tl.load(xs, mask=live, other=0.0)
        gate = tl.dot(x, tl.load(gates), gate)
        up = tl.dot(x, tl.load(ups), up)
        xs += BK
        gates += BK
        ups += BK
    tl.store(Out + pair[:, None] * N + n[None, :], gate * tl.sigmoid(gate) * up, mask=live)


@triton.jit
def lora_input_gradient(
    DY, W, DH, A, DX, scaling, M, N, K,
    RANK: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """DX = DY @ W + scaling * DH @ A, where DH is the gradient at the adapter's narrow middle."""
    row, col = grouped_tile(M, N, BM, BN)
    m, n = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    acc = tl.zeros([BM, BN], tl.float32)
    for step in range(tl.cdiv(K, BK)):
        k = step * BK + tl.arange(0, BK)
        dy = tl.load(DY + m[:, None] * K + k[None, :], mask=m[:, None] < M, other=0.0)
        acc += tl.dot(dy, tl.load(W + k[:, None] * N + n[None, :]))
    r = tl.arange(0, RANK)
    dh = tl.load(DH + m[:, None] * RANK + r[None, :], mask=m[:, None] < M, other=0.0)
    acc += tl.dot((dh * scaling).to(dh.dtype), tl.load(A + r[:, None] * N + n[None, :]))
    tl.store(DX + m[:, None] * N + n[None, :], acc, mask=m[:, None] < M)
