"""The kernels of `fifth_llm_cases.py`."""

import triton
import triton.language as tl

LOG2E = tl.constexpr(1.4426950408889634)


@triton.jit
def mixed_batch_attention(
    out, q, k_cache, v_cache, block_table, seq_lens, query_starts, scale, num_seqs,
    table_stride: tl.int64, q_stride_t: tl.int64, q_stride_h: tl.int64,
    cache_stride_b: tl.int64, cache_stride_t: tl.int64, cache_stride_h: tl.int64,
    GROUP: tl.constexpr, PAGE: tl.constexpr, HEAD: tl.constexpr,
    BLOCK_Q: tl.constexpr, BLOCK_M: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    """Prompts and decode steps in one launch. A block holds all heads of a few tokens."""
    block, kv_head = tl.program_id(0), tl.program_id(1)
    left, right = 0, num_seqs
    while left < right:
        middle = (left + right) // 2
        if tl.load(query_starts + middle) // BLOCK_Q + middle <= block:
            left = middle + 1
        else:
            right = middle
    seq = left - 1
    q_start = tl.load(query_starts + seq)
    q_len = tl.load(query_starts + seq + 1) - q_start
    local = block - (q_start // BLOCK_Q + seq)
    if local * BLOCK_Q >= q_len:
        return

    m, d, t = tl.arange(0, BLOCK_M), tl.arange(0, HEAD), tl.arange(0, TILE)
    position = local * BLOCK_Q + m // GROUP
    head = kv_head * GROUP + m % GROUP
    q_offsets = (q_start + position)[:, None] * q_stride_t + head[:, None] * q_stride_h + d[None, :]
    live = position < q_len
    queries = tl.load(q + q_offsets, mask=live[:, None], other=0.0)
    seq_len = tl.load(seq_lens + seq)
    context = seq_len - q_len
    visible = tl.minimum(context + (local + 1) * BLOCK_Q, seq_len)

    top = tl.full([BLOCK_M], float("-inf"), tl.float32)
    total = tl.full([BLOCK_M], 1.0, tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD], tl.float32)
    for j in range(0, tl.cdiv(visible, TILE)):
        n = j * TILE + t
        inside = n < visible
        page = tl.load(block_table + seq * table_stride + n // PAGE).to(tl.int64)
        slot = page * cache_stride_b + (n % PAGE) * cache_stride_t + kv_head * cache_stride_h
        k = tl.load(k_cache + slot[None, :] + d[:, None], mask=inside[None, :], other=0.0)
        v = tl.load(v_cache + slot[:, None] + d[None, :], mask=inside[:, None], other=0.0)
        s = scale * tl.dot(queries, k)
        causal = n[None, :] <= context + position[:, None]
        s = tl.where(live[:, None] & causal, s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        new_top = tl.where(new_top > float("-inf"), new_top, 0.0)
        p = tl.exp(s - new_top[:, None])
        alpha = tl.exp(top - new_top)
        total = total * alpha + tl.sum(p, 1)
        acc = acc * alpha[:, None] + tl.dot(p.to(v.dtype), v)
        top = new_top
    tl.store(out + q_offsets, acc / total[:, None], mask=live[:, None])


@triton.jit
def alibi_forward(
    q, k, v, out, lse, slopes, scale, length, heads, stride_b, stride_t, stride_h,
    HEAD: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Causal attention for training, with a linear bias. It keeps the log of each row's sum."""
    start_m, pair = tl.program_id(0), tl.program_id(1)
    base = (pair // heads).to(tl.int64) * stride_b + (pair % heads) * stride_h
    m, n, d = start_m * BLOCK_M + tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N), tl.arange(0, HEAD)
    rows = base + m[:, None] * stride_t + d[None, :]
    queries = tl.load(q + rows, mask=m[:, None] < length, other=0.0)
    k_ptrs = k + base + n[:, None] * stride_t + d[None, :]
    v_ptrs = v + base + n[:, None] * stride_t + d[None, :]
    slope = tl.load(slopes + pair % heads) * LOG2E

    top = tl.full([BLOCK_M], float("-inf"), tl.float32)
    total = tl.zeros([BLOCK_M], tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD], tl.float32)
    for start in range(0, tl.minimum((start_m + 1) * BLOCK_M, length), BLOCK_N):
        start = tl.multiple_of(start, BLOCK_N)
        inside = (start + n)[:, None] < length
        keys = tl.load(k_ptrs + start * stride_t, mask=inside, other=0.0)
        distance = m[:, None] - (start + n)[None, :]
        s = tl.dot(queries, tl.trans(keys)) * (scale * LOG2E) - slope * distance
        s = tl.where(distance >= 0, s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        p = tl.exp2(s - new_top[:, None])
        alpha = tl.exp2(top - new_top)
        total = total * alpha + tl.sum(p, 1)
        values = tl.load(v_ptrs + start * stride_t, mask=inside, other=0.0)
        acc = tl.dot(p.to(values.dtype), values, acc * alpha[:, None])
        top = new_top
    tl.store(lse + pair * length + m, top + tl.log2(total), mask=m < length)
    tl.store(out + rows, acc / total[:, None], mask=m[:, None] < length)


@triton.jit
def selected_latent_attention(
    q, cache, chosen, partial, lse, scale, heads, topk, q_stride_t, q_stride_h, cache_stride,
    LATENT: tl.constexpr, ROPE: tl.constexpr, SPLITS: tl.constexpr,
    BLOCK_H: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """A decode step over the tokens that an indexer chose. A slot of -1 is padding."""
    token, split = tl.program_id(0), tl.program_id(2)
    h = tl.program_id(1) * BLOCK_H + tl.arange(0, BLOCK_H)
    c, r, live = tl.arange(0, LATENT), LATENT + tl.arange(0, ROPE), h < heads
    q_rows = q + token * q_stride_t + h[:, None] * q_stride_h
    q_latent = tl.load(q_rows + c[None, :], mask=live[:, None], other=0.0)
    q_rope = tl.load(q_rows + r[None, :], mask=live[:, None], other=0.0)
    share = tl.cdiv(topk, SPLITS)
    end = tl.minimum((split + 1) * share, topk)

    top = tl.full([BLOCK_H], -1e30, tl.float32)
    total = tl.zeros([BLOCK_H], tl.float32)
    acc = tl.zeros([BLOCK_H, LATENT], tl.float32)
    for start in range(split * share, end, BLOCK_N):
        n = start + tl.arange(0, BLOCK_N)
        slot = tl.load(chosen + token * topk + n, mask=n < end, other=-1)
        valid = slot[None, :] >= 0
        columns = cache + slot.to(tl.int64)[None, :] * cache_stride
        latent = tl.load(columns + c[:, None], mask=valid, other=0.0)
        rope = tl.load(columns + r[:, None], mask=valid, other=0.0)
        s = tl.dot(q_latent, latent) + tl.dot(q_rope, rope)
        s = tl.where(valid, s * scale, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        p = tl.exp(s - new_top[:, None])
        alpha = tl.exp(top - new_top)
        acc = acc * alpha[:, None] + tl.dot(p.to(latent.dtype), tl.trans(latent))
        total = total * alpha + tl.sum(p, 1)
        top = new_top
    total = tl.maximum(total, 1e-30)
    row = (token * heads + h) * SPLITS + split
    acc = acc / total[:, None]
    tl.store(partial + row[:, None] * LATENT + c[None, :], acc, mask=live[:, None])
    tl.store(lse + row, top + tl.log(total), mask=live)


@triton.jit
def fp8_cache_attention(
    q, k_cache, v_cache, k_scale, v_scale, block_table, seq_lens, partial, lse, scale, heads,
    table_stride, cache_stride_b, cache_stride_t, cache_stride_h,
    GROUP: tl.constexpr, PAGE: tl.constexpr, HEAD: tl.constexpr, SPLITS: tl.constexpr,
    BLOCK_H: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """The first stage of a split decode step, over a paged cache of 8-bit floats."""
    seq, kv_head, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    g, d = tl.arange(0, BLOCK_H), tl.arange(0, HEAD)
    row, live = seq * heads + kv_head * GROUP + g, g < GROUP
    queries = tl.load(q + row[:, None] * HEAD + d[None, :], mask=live[:, None], other=0.0)
    length = tl.load(seq_lens + seq)
    share = tl.cdiv(tl.cdiv(length, SPLITS), BLOCK_N) * BLOCK_N
    begin = split * share
    end = tl.minimum(begin + share, length)
    if begin >= end:
        return

    scale *= tl.load(k_scale)
    top = tl.full([BLOCK_H], float("-inf"), tl.float32)
    total = tl.zeros([BLOCK_H], tl.float32)
    acc = tl.zeros([BLOCK_H, HEAD], tl.float32)
    for start in range(begin, end, BLOCK_N):
        n = start + tl.arange(0, BLOCK_N)
        inside = n < end
        page = tl.load(block_table + seq * table_stride + n // PAGE, mask=inside, other=0)
        slot = page.to(tl.int64) * cache_stride_b + (n % PAGE) * cache_stride_t
        slot += kv_head * cache_stride_h
        k = tl.load(k_cache + slot[None, :] + d[:, None], mask=inside[None, :], other=0.0)
        s = tl.dot(queries, k.to(queries.dtype)) * scale
        s = tl.where(inside[None, :], s, float("-inf"))
        v = tl.load(v_cache + slot[:, None] + d[None, :], mask=inside[:, None], other=0.0)
        new_top = tl.maximum(top, tl.max(s, 1))
        p = tl.exp(s - new_top[:, None])
        alpha = tl.exp(top - new_top)
        acc = acc * alpha[:, None] + tl.dot(p.to(queries.dtype), v.to(queries.dtype))
        total = total * alpha + tl.sum(p, 1)
        top = new_top
    row = row * SPLITS + split
    acc *= (tl.load(v_scale) / total)[:, None]
    tl.store(partial + row[:, None] * HEAD + d[None, :], acc, mask=live[:, None])
    tl.store(lse + row, top + tl.log(total), mask=live)


@triton.jit
def packed_dq(
    q, k, v, do, dq, lse, delta, starts, scale, heads, q_stride, kv_stride,
    GROUP: tl.constexpr, HEAD: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """The queries' gradient of causal attention, over documents that are packed in one row."""
    start_m, head, doc = tl.program_id(0) * BLOCK_M, tl.program_id(1), tl.program_id(2)
    first = tl.load(starts + doc)
    length = tl.load(starts + doc + 1) - first
    if start_m >= length:
        return

    m, d = start_m + tl.arange(0, BLOCK_M), tl.arange(0, HEAD)
    live = m < length
    rows = (first + m)[:, None] * q_stride + head * HEAD + d[None, :]
    queries = tl.load(q + rows, mask=live[:, None], other=0.0)
    grads = tl.load(do + rows, mask=live[:, None], other=0.0)
    row_lse = tl.load(lse + (first + m) * heads + head, mask=live, other=0.0)
    row_delta = tl.load(delta + (first + m) * heads + head, mask=live, other=0.0)
    acc = tl.zeros([BLOCK_M, HEAD], tl.float32)
    for start in range(0, tl.minimum(start_m + BLOCK_M, length), BLOCK_N):
        n = start + tl.arange(0, BLOCK_N)
        offsets = (first + n)[:, None] * kv_stride + head // GROUP * HEAD + d[None, :]
        keys = tl.load(k + offsets, mask=n[:, None] < length, other=0.0)
        values = tl.load(v + offsets, mask=n[:, None] < length, other=0.0)
        p = tl.exp(tl.dot(queries, tl.trans(keys)) * scale - row_lse[:, None])
        p = tl.where(m[:, None] >= n[None, :], p, 0.0)
        ds = p * (tl.dot(grads, tl.trans(values)) - row_delta[:, None])
        acc += tl.dot(ds.to(keys.dtype), keys)
    tl.store(dq + rows, acc * scale, mask=live[:, None])


@triton.jit
def gptq_linear(
    x, packed, scales, packed_zeros, out, M, N, K, x_stride, w_stride, s_stride, z_stride,
    GROUP: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Eight weights along K share a word, as do eight zero points along N."""
    blocks_m = tl.cdiv(M, BLOCK_M)
    m = tl.program_id(0) % blocks_m * BLOCK_M + tl.arange(0, BLOCK_M)
    n = tl.program_id(0) // blocks_m * BLOCK_N + tl.arange(0, BLOCK_N)
    k = tl.arange(0, BLOCK_K)
    x_ptrs = x + m[:, None] * x_stride + k[None, :]
    w_ptrs = packed + (k[:, None] // 8) * w_stride + n[None, :]
    acc = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    for step in range(0, tl.cdiv(K, BLOCK_K)):
        group = step * BLOCK_K // GROUP
        a = tl.load(x_ptrs, mask=m[:, None] < M, other=0.0)
        factor = tl.load(scales + group * s_stride + n)
        zero = (tl.load(packed_zeros + group * z_stride + n // 8) >> (n % 8 * 4)) & 15
        w = (tl.load(w_ptrs) >> (k % 8 * 4)[:, None]) & 15
        acc += tl.dot(a, (w - zero[None, :]).to(a.dtype) * factor[None, :])
        x_ptrs += BLOCK_K
        w_ptrs += BLOCK_K // 8 * w_stride
    tl.store(out + m[:, None] * N + n[None, :], acc, mask=m[:, None] < M)


@triton.jit
def rowwise_fp8_linear(
    a, b, a_scale, b_scale, bias, out, M, N, K, a_stride, b_stride, out_stride,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
):  # fmt: skip
    """Each token and each output channel has a scale, which is applied at the end."""
    pid = tl.program_id(0)
    width = GROUP_M * tl.cdiv(N, BLOCK_N)
    first = pid // width * GROUP_M
    height = tl.minimum(tl.cdiv(M, BLOCK_M) - first, GROUP_M)
    m = (first + pid % width % height) * BLOCK_M + tl.arange(0, BLOCK_M)
    n = pid % width // height * BLOCK_N + tl.arange(0, BLOCK_N)
    k = tl.arange(0, BLOCK_K)
    a_ptrs = a + (m % M)[:, None] * a_stride + k[None, :]
    b_ptrs = b + (n % N)[None, :] * b_stride + k[:, None]
    acc = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    for step in range(0, tl.cdiv(K, BLOCK_K)):
        left = K - step * BLOCK_K
        x = tl.load(a_ptrs, mask=k[None, :] < left, other=0.0)
        w = tl.load(b_ptrs, mask=k[:, None] < left, other=0.0)
        acc = tl.dot(x, w, acc)
        a_ptrs += BLOCK_K
        b_ptrs += BLOCK_K
    acc *= tl.load(a_scale + m, mask=m < M)[:, None] * tl.load(b_scale + n, mask=n < N)[None, :]
    acc += tl.load(bias + n, mask=n < N)[None, :]
    inside = (m[:, None] < M) & (n[None, :] < N)
    tl.store(out + m[:, None] * out_stride + n[None, :], acc, mask=inside)


@triton.jit
def routed_down(
    x, w, out, gates, sorted_ids, block_experts, padded_count, N, K, capacity, valid_count,
    x_stride, w_stride_e, w_stride_n, out_stride,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
):  # fmt: skip
    """The second projection of many small experts, times the router's weight."""
    pid = tl.program_id(0)
    width = GROUP_M * tl.cdiv(N, BLOCK_N)
    first = pid // width * GROUP_M
    height = tl.minimum(tl.cdiv(capacity, BLOCK_M) - first, GROUP_M)
    pid_m, pid_n = first + pid % width % height, pid % width // height
    if pid_m * BLOCK_M >= tl.load(padded_count):
        return

    token = tl.load(sorted_ids + pid_m * BLOCK_M + tl.arange(0, BLOCK_M)).to(tl.int64)
    live = token < valid_count
    expert = tl.load(block_experts + pid_m).to(tl.int64)
    n, k = pid_n * BLOCK_N + tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_K)
    x_ptrs = x + token[:, None] * x_stride + k[None, :]
    w_ptrs = w + expert * w_stride_e + (n % N)[None, :] * w_stride_n + k[:, None]
    acc = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    for step in range(0, tl.cdiv(K, BLOCK_K)):
        left = K - step * BLOCK_K
        a = tl.load(x_ptrs, mask=live[:, None] & (k[None, :] < left), other=0.0)
        b = tl.load(w_ptrs, mask=k[:, None] < left, other=0.0)
        acc += tl.dot(a, b)
        x_ptrs += BLOCK_K
        w_ptrs += BLOCK_K
    acc *= tl.load(gates + token, mask=live, other=0.0)[:, None]
    inside = live[:, None] & (n[None, :] < N)
    tl.store(out + token[:, None] * out_stride + n[None, :], acc, mask=inside)


@triton.jit
def grouped_weight_gradient(
    dy, x, dw, starts, N, K, dy_stride, x_stride,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Each expert's gradient sums over its own tokens, which lie together."""
    expert, blocks_k = tl.program_id(1), tl.cdiv(K, BLOCK_K)
    n = tl.program_id(0) // blocks_k * BLOCK_N + tl.arange(0, BLOCK_N)
    k = tl.program_id(0) % blocks_k * BLOCK_K + tl.arange(0, BLOCK_K)
    begin, end = tl.load(starts + expert), tl.load(starts + expert + 1)
    acc = tl.zeros([BLOCK_N, BLOCK_K], tl.float32)
    for start in range(begin, end, BLOCK_M):
        m = (start + tl.arange(0, BLOCK_M))[:, None]
        g = tl.load(dy + m * dy_stride + n[None, :], mask=(m < end) & (n[None, :] < N), other=0.0)
        a = tl.load(x + m * x_stride + k[None, :], mask=(m < end) & (k[None, :] < K), other=0.0)
        acc = tl.dot(tl.trans(g), a, acc)
    dw += expert.to(tl.int64) * N * K
    tl.store(dw + n[:, None] * K + k[None, :], acc, mask=(n[:, None] < N) & (k[None, :] < K))


@triton.jit(do_not_specialize=["T"])
def gated_chunk_output(
    q, k, v, states, gates, out, scale, T,
    H: tl.constexpr, K: tl.constexpr, V: tl.constexpr,
    BT: tl.constexpr, BK: tl.constexpr, BV: tl.constexpr,
):  # fmt: skip
    """Gated linear attention: what the chunk's first state gives, and what its own tokens add."""
    i_v, chunk, pair = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    batch, head = pair // H, pair % H
    first = batch * T * H + head
    q, k, v, out = q + first * K, k + first * K, v + first * V, out + first * V
    states += ((batch * tl.cdiv(T, BT) + chunk) * H + head).to(tl.int64) * K * V
    carried = tl.zeros([BT, BV], tl.float32)
    scores = tl.zeros([BT, BT], tl.float32)
    for i_k in range(tl.cdiv(K, BK)):
        p_q = tl.make_block_ptr(q, (T, K), (H * K, 1), (chunk * BT, i_k * BK), (BT, BK), (1, 0))
        p_k = tl.make_block_ptr(k, (K, T), (1, H * K), (i_k * BK, chunk * BT), (BK, BT), (0, 1))
        p_h = tl.make_block_ptr(states, (K, V), (V, 1), (i_k * BK, i_v * BV), (BK, BV), (1, 0))
        queries = tl.load(p_q, boundary_check=(0, 1))
        carried += tl.dot(queries, tl.load(p_h, boundary_check=(0, 1)))
        scores += tl.dot(queries, tl.load(p_k, boundary_check=(0, 1)))
    t = chunk * BT + tl.arange(0, BT)
    g = tl.load(gates + first + t * H, mask=t < T, other=0.0)
    visible = (t[:, None] >= t[None, :]) & (t[:, None] < T)
    scores = tl.where(visible, scores * tl.exp(g[:, None] - g[None, :]), 0.0)
    p_v = tl.make_block_ptr(v, (T, V), (H * V, 1), (chunk * BT, i_v * BV), (BT, BV), (1, 0))
    p_o = tl.make_block_ptr(out, (T, V), (H * V, 1), (chunk * BT, i_v * BV), (BT, BV), (1, 0))
    values = tl.load(p_v, boundary_check=(0, 1), padding_option="zero")
    result = (carried * tl.exp(g)[:, None] + tl.dot(scores.to(values.dtype), values)) * scale
    tl.store(p_o, result.to(values.dtype), boundary_check=(0, 1))
