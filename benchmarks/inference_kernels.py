"""Inference kernels as they are written for a GPU."""

import triton
import triton.language as tl


@triton.jit
def gemv(w, x, y, N, K, w_n, BN: tl.constexpr, BK: tl.constexpr):
    """A tile of partial sums, reduced once after the loop."""
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    acc = tl.zeros((BN, BK), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        k = step * BK + tl.arange(0, BK)
        tile = tl.load(w + n[:, None] * w_n + k[None, :], (n[:, None] < N) & (k[None, :] < K), 0.0)
        acc += tile.to(tl.float32) * tl.load(x + k, k < K, 0.0).to(tl.float32)[None, :]
    tl.store(y + n, tl.sum(acc, 1), n < N)


@triton.jit
def _grouped(M, N, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr):
    """The tile of this program, in the order that keeps a GPU's L2 warm."""
    pid = tl.program_id(0)
    per_group = GROUP * tl.cdiv(N, BN)
    first = pid // per_group * GROUP
    height = tl.minimum(tl.cdiv(M, BM) - first, GROUP)
    return first + pid % per_group % height, pid % per_group // height


@triton.jit
def linear(
    x, w, bias, y, M, N, K, x_m, x_k, w_n, w_k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    pm, pn = _grouped(M, N, BM, BN, 8)
    m = pm * BM + tl.arange(0, BM)
    n = pn * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    xs = x + m[:, None] * x_m + k[None, :] * x_k
    ws = w + k[:, None] * w_k + n[None, :] * w_n
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        left = K - step * BK
        a = tl.load(xs, (m[:, None] < M) & (k[None, :] < left), 0.0)
        b = tl.load(ws, (k[:, None] < left) & (n[None, :] < N), 0.0)
        acc += tl.dot(a, b)
        xs += BK * x_k
        ws += BK * w_k
    acc += tl.load(bias + n, n < N, 0.0).to(tl.float32)[None, :]
    tl.store(y + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def scaled_int8(
    x, w, x_scale, w_scale, y, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """W8A8: a scale for each token and each output channel."""
    pm, pn = _grouped(M, N, BM, BN, 8)
    m = pm * BM + tl.arange(0, BM)
    n = pn * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.int32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        a = tl.load(x + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0)
        b = tl.load(w + n[None, :] * K + k[:, None], (n[None, :] < N) & (k[:, None] < K), 0)
        acc = tl.dot(a, b, acc, out_dtype=tl.int32)
    scale = tl.load(x_scale + m, m < M)[:, None] * tl.load(w_scale + n, n < N)[None, :]
    tl.store(
        y + m[:, None] * N + n[None, :],
        acc.to(tl.float32) * scale,
        (m[:, None] < M) & (n[None, :] < N),
    )


@triton.jit
def gptq(
    x,
    codes,
    zeros,
    scales,
    y,
    M,
    N,
    K,
    GROUP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Eight 4-bit weights to a word along K; eight zero points to a word along N."""
    m = tl.program_id(1) * BM + tl.arange(0, BM)
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    xs = x + m[:, None] * K + k[None, :]
    words = codes + (k[:, None] // 8) * N + n[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        group = step * BK // GROUP
        scale = tl.load(scales + group * N + n)
        zero = (tl.load(zeros + group * (N // 8) + n // 8) >> (n % 8 * 4)) & 15
        code = (tl.load(words) >> (k % 8 * 4)[:, None]) & 15
        b = (code - zero[None, :]).to(scale.dtype) * scale[None, :]
        acc += tl.dot(tl.load(xs, m[:, None] < M, 0.0), b)
        xs += BK
        words += BK // 8 * N
    tl.store(y + m[:, None] * N + n[None, :], acc, m[:, None] < M)


@triton.jit
def _eightfold(words):
    words = tl.interleave(words, words)
    words = tl.interleave(words, words)
    return tl.interleave(words, words)


@triton.jit
def awq(
    x,
    codes,
    zeros,
    scales,
    y,
    M,
    N,
    K,
    GROUP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Eight 4-bit weights to a word along N, even columns in its low half."""
    m = tl.program_id(1) * BM + tl.arange(0, BM)
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    word = tl.program_id(0) * (BN // 8) + tl.arange(0, BN // 8)
    lane = tl.arange(0, BN) % 8
    shift = (lane // 2 + lane % 2 * 4)[None, :] * 4
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        a = tl.load(x + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        code = tl.load(
            codes + k[:, None] * (N // 8) + word[None, :],
            (k[:, None] < K) & (word[None, :] < N // 8),
            0,
        )
        zero = tl.load(zeros + start // GROUP * (N // 8) + word[None, :], word[None, :] < N // 8, 0)
        scale = tl.load(scales + start // GROUP * N + n[None, :], n[None, :] < N, 0.0)
        b = ((_eightfold(code) >> shift) & 15) - ((_eightfold(zero) >> shift) & 15)
        acc = tl.dot(a, (b * scale).to(a.dtype), acc)
    tl.store(y + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def paged_decode(
    q,
    k_cache,
    v_cache,
    table,
    lengths,
    out,
    scale,
    table_row,
    KV_HEADS: tl.constexpr,
    SHARE: tl.constexpr,
    DIM: tl.constexpr,
    PAGE: tl.constexpr,
    BH: tl.constexpr,
    BN: tl.constexpr,
):
    """One new token for each sequence. Query heads that share a KV head are padded to BH rows."""
    seq, kv = tl.program_id(0), tl.program_id(1)
    h, d = tl.arange(0, BH), tl.arange(0, DIM)
    at = ((seq * KV_HEADS + kv) * SHARE + h[:, None]) * DIM + d[None, :]
    query = tl.load(q + at, h[:, None] < SHARE, 0.0)
    length = tl.load(lengths + seq)
    peak = tl.full((BH,), -float("inf"), tl.float32)
    total = tl.zeros((BH,), tl.float32)
    acc = tl.zeros((BH, DIM), tl.float32)
    for start in range(0, length, BN):
        t = start + tl.arange(0, BN)
        live = t < length
        page = tl.load(table + seq * table_row + t // PAGE, live, 0).to(tl.int64)
        slot = ((page * PAGE + t % PAGE) * KV_HEADS + kv) * DIM
        keys = tl.load(k_cache + slot[None, :] + d[:, None], live[None, :], 0.0)
        score = tl.where(live[None, :], tl.dot(query, keys) * scale, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(score, 1))
        p = tl.exp(score - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        values = tl.load(v_cache + slot[:, None] + d[None, :], live[:, None], 0.0)
        acc = acc * fade[:, None] + tl.dot(p.to(values.dtype), values)
        total = total * fade + tl.sum(p, 1)
        peak = new_peak
    tl.store(out + at, acc / total[:, None], h[:, None] < SHARE)


@triton.jit
def moe(
    x,
    w,
    y,
    gates,
    sorted_ids,
    block_experts,
    pairs,
    N,
    K,
    TOP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Pairs of token and expert are sorted by expert, and each expert's list is padded to BM."""
    pm, pn = tl.program_id(0) // tl.cdiv(N, BN), tl.program_id(0) % tl.cdiv(N, BN)
    pair = tl.load(sorted_ids + pm * BM + tl.arange(0, BM)).to(tl.int64)
    live = pair < pairs
    n = pn * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    xs = x + (pair // TOP)[:, None] * K + k[None, :]
    ws = w + tl.load(block_experts + pm).to(tl.int64) * N * K + (n % N)[None, :] * K + k[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        a = tl.load(xs, live[:, None] & (k[None, :] < K - start), 0.0)
        acc += tl.dot(a, tl.load(ws, k[:, None] < K - start, 0.0))
        xs += BK
        ws += BK
    acc *= tl.load(gates + pair, live, 0.0)[:, None]
    tl.store(y + pair[:, None] * N + n[None, :], acc, live[:, None] & (n[None, :] < N))


@triton.jit
def embedding_backward(grad, ids, table, tokens, width, BT: tl.constexpr, BD: tl.constexpr):
    t = tl.program_id(0) * BT + tl.arange(0, BT)
    d = tl.program_id(1) * BD + tl.arange(0, BD)
    live = (t[:, None] < tokens) & (d[None, :] < width)
    rows = tl.load(ids + t, t < tokens, 0)
    tl.atomic_add(
        table + rows[:, None] * width + d[None, :],
        tl.load(grad + t[:, None] * width + d[None, :], live),
        live,
    )


@triton.jit
def top_k(values, ids, top_values, top_ids, n, K: tl.constexpr, BLOCK: tl.constexpr):
    """The K largest of each chunk, by K rounds of argmax. A second launch merges the chunks."""
    row, chunk = tl.program_id(0), tl.program_id(1)
    j = chunk * BLOCK + tl.arange(0, BLOCK)
    part = tl.load(values + row * n + j, j < n, -float("inf"))
    to = (row * tl.num_programs(1) + chunk) * K
    for rank in range(K):
        value, at = tl.max(part, 0, return_indices=True)
        at += chunk * BLOCK
        part = tl.where(j == at, -float("inf"), part)
        tl.store(top_values + to + rank, value)
        if ids is None:
            tl.store(top_ids + to + rank, at)
        else:
            tl.store(top_ids + to + rank, tl.load(ids + row * n + at))
