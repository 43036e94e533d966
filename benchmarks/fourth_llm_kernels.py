"""The kernels of `fourth_llm_cases.py`."""

import triton
import triton.language as tl


# Serving: new tokens attend to a cached prefix in a token pool, and then to each other.
@triton.jit
def extend(
    Q,
    K,
    V,
    Out,
    K_pool,
    V_pool,
    qo_indptr,
    kv_indptr,
    kv_indices,
    sm_scale,
    kv_group_num,
    stride_qt,
    stride_qh,
    stride_kt,
    stride_kh,
    stride_pt,
    stride_ph,
    HEAD: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    seq, head, block_m = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    kv_head = head // kv_group_num
    q_start = tl.load(qo_indptr + seq)
    len_new = tl.load(qo_indptr + seq + 1) - q_start
    kv_start = tl.load(kv_indptr + seq)
    len_prefix = tl.load(kv_indptr + seq + 1) - kv_start
    offs_d = tl.arange(0, BLOCK_D)
    offs_n = tl.arange(0, BLOCK_N)
    offs_m = block_m * BLOCK_M + tl.arange(0, BLOCK_M)
    mask_m = offs_m < len_new
    mask_d = offs_d < HEAD
    offs_q = (q_start + offs_m[:, None]) * stride_qt + head * stride_qh + offs_d[None, :]
    q = tl.load(Q + offs_q, mask=mask_m[:, None] & mask_d[None, :], other=0.0)
    acc = tl.zeros([BLOCK_M, BLOCK_D], dtype=tl.float32)
    denom = tl.zeros([BLOCK_M], dtype=tl.float32)
    e_max = tl.zeros([BLOCK_M], dtype=tl.float32) - float("inf")

    for start_n in range(0, len_prefix, BLOCK_N):
        start_n = tl.multiple_of(start_n, BLOCK_N)
        mask_n = start_n + offs_n < len_prefix
        loc = tl.load(kv_indices + kv_start + start_n + offs_n, mask=mask_n, other=0)
        k = tl.load(
            K_pool + loc[None, :] * stride_pt + kv_head * stride_ph + offs_d[:, None],
            mask=mask_n[None, :] & mask_d[:, None],
            other=0.0,
        )
        qk = tl.dot(q.to(k.dtype), k) * sm_scale
        qk = tl.where(mask_m[:, None] & mask_n[None, :], qk, float("-inf"))
        row_max = tl.max(qk, 1)
        new_max = tl.maximum(tl.where(row_max == float("-inf"), -1e20, row_max), e_max)
        rescale = tl.exp(e_max - new_max)
        p = tl.exp(qk - new_max[:, None])
        denom = denom * rescale + tl.sum(p, 1)
        v = tl.load(
            V_pool + loc[:, None] * stride_pt + kv_head * stride_ph + offs_d[None, :],
            mask=mask_n[:, None] & mask_d[None, :],
            other=0.0,
        )
        acc = acc * rescale[:, None] + tl.dot(p.to(v.dtype), v)
        e_max = new_max

    end_n = tl.minimum(len_new, (block_m + 1) * BLOCK_M)
    for start_n in range(0, end_n, BLOCK_N):
        start_n = tl.multiple_of(start_n, BLOCK_N)
        cols = start_n + offs_n
        mask_n = cols < end_n
        k = tl.load(
            K + (q_start + cols[None, :]) * stride_kt + kv_head * stride_kh + offs_d[:, None],
            mask=mask_n[None, :] & mask_d[:, None],
            other=0.0,
        )
        qk = tl.dot(q, k, out_dtype=tl.float32) * sm_scale
        visible = (offs_m[:, None] >= cols[None, :]) & mask_m[:, None] & mask_n[None, :]
        qk = tl.where(visible, qk, float("-inf"))
        row_max = tl.max(qk, 1)
        new_max = tl.maximum(tl.where(row_max == float("-inf"), -1e20, row_max), e_max)
        rescale = tl.exp(e_max - new_max)
        p = tl.exp(qk - new_max[:, None])
        denom = denom * rescale + tl.sum(p, 1)
        v = tl.load(
            V + (q_start + cols[:, None]) * stride_kt + kv_head * stride_kh + offs_d[None, :],
            mask=mask_n[:, None] & mask_d[None, :],
            other=0.0,
        )
        acc = acc * rescale[:, None] + tl.dot(p.to(v.dtype), v)
        e_max = new_max
    tl.store(Out + offs_q, acc / denom[:, None], mask=mask_m[:, None] & mask_d[None, :])


# Serving: the first stage of a split decode step with latent attention.
@triton.jit
def latent_decode(
    Q,
    Cache,
    Table,
    Lens,
    Partial,
    Lse,
    sm_scale,
    stride_qb,
    stride_qh,
    stride_ct,
    stride_tb,
    num_heads,
    RANK: tl.constexpr,
    ROPE: tl.constexpr,
    PAGE: tl.constexpr,
    SPLITS: tl.constexpr,
    BLOCK_H: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    batch, split = tl.program_id(0), tl.program_id(2)
    heads = tl.program_id(1) * BLOCK_H + tl.arange(0, BLOCK_H)
    mask_h = heads < num_heads
    offs_c = tl.arange(0, RANK)
    offs_r = RANK + tl.arange(0, ROPE)
    q_base = Q + batch * stride_qb + heads[:, None] * stride_qh
    q_nope = tl.load(q_base + offs_c[None, :], mask=mask_h[:, None], other=0.0)
    q_rope = tl.load(q_base + offs_r[None, :], mask=mask_h[:, None], other=0.0)
    seq_len = tl.load(Lens + batch)
    per_split = tl.cdiv(seq_len, SPLITS)
    begin = per_split * split
    end = tl.minimum(begin + per_split, seq_len)
    m = tl.full([BLOCK_H], float("-inf"), tl.float32)
    total = tl.zeros([BLOCK_H], tl.float32)
    acc = tl.zeros([BLOCK_H, RANK], tl.float32)
    if end > begin:
        for start in range(begin, end, BLOCK_N):
            offs_n = start + tl.arange(0, BLOCK_N)
            live = offs_n < end
            page = tl.load(Table + batch * stride_tb + offs_n // PAGE, mask=live, other=0)
            loc = page * PAGE + offs_n % PAGE
            c = tl.load(Cache + loc[None, :] * stride_ct + offs_c[:, None], live[None, :], 0.0)
            r = tl.load(Cache + loc[None, :] * stride_ct + offs_r[:, None], live[None, :], 0.0)
            qk = tl.dot(q_nope, c)
            qk += tl.dot(q_rope, r)
            qk = tl.where(mask_h[:, None] & live[None, :], qk * sm_scale, float("-inf"))
            new_m = tl.maximum(tl.max(qk, 1), m)
            rescale = tl.exp(m - new_m)
            p = tl.exp(qk - new_m[:, None])
            acc *= rescale[:, None]
            acc += tl.dot(p.to(c.dtype), tl.trans(c))
            total = total * rescale + tl.sum(p, 1)
            m = new_m
        slot = (batch * num_heads + heads) * SPLITS + split
        tl.store(
            Partial + slot[:, None] * RANK + offs_c[None, :],
            acc / total[:, None],
            mask=mask_h[:, None],
        )
        tl.store(Lse + slot, m + tl.log(total), mask=mask_h)


# Training: the keys' and values' gradients of causal attention.
@triton.jit
def attn_bwd_dkdv(
    Q,
    K,
    V,
    DO,
    DK,
    DV,
    Lse,
    Delta,
    sm_scale,
    stride_b,
    stride_t,
    stride_h,
    num_heads,
    seq_len,
    D: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    start_n = tl.program_id(0) * BLOCK_N
    bh = tl.program_id(1)
    base = (bh // num_heads).to(tl.int64) * stride_b + (bh % num_heads) * stride_h
    offs_n = start_n + tl.arange(0, BLOCK_N)
    offs_d = tl.arange(0, D)
    offs_kv = base + offs_n[:, None] * stride_t + offs_d[None, :]
    mask_n = offs_n < seq_len
    k = tl.load(K + offs_kv, mask=mask_n[:, None], other=0.0)
    v = tl.load(V + offs_kv, mask=mask_n[:, None], other=0.0)
    dk = tl.zeros([BLOCK_N, D], tl.float32)
    dv = tl.zeros([BLOCK_N, D], tl.float32)
    for start_m in range(start_n, seq_len, BLOCK_M):
        offs_m = start_m + tl.arange(0, BLOCK_M)
        mask_m = offs_m < seq_len
        offs_q = base + offs_m[:, None] * stride_t + offs_d[None, :]
        q = tl.load(Q + offs_q, mask=mask_m[:, None], other=0.0)
        do = tl.load(DO + offs_q, mask=mask_m[:, None], other=0.0)
        lse = tl.load(Lse + bh * seq_len + offs_m, mask=mask_m, other=0.0)
        delta = tl.load(Delta + bh * seq_len + offs_m, mask=mask_m, other=0.0)
        s_t = tl.dot(k, tl.trans(q))
        p_t = tl.math.exp2(s_t * (sm_scale * 1.44269504) - lse[None, :] * 1.44269504)
        p_t = tl.where((offs_m[None, :] >= offs_n[:, None]) & mask_m[None, :], p_t, 0.0)
        dv += tl.dot(p_t.to(do.dtype), do)
        dp_t = tl.dot(v, tl.trans(do))
        ds_t = p_t * (dp_t - delta[None, :])
        dk += tl.dot(ds_t.to(q.dtype), q)
    tl.store(DK + offs_kv, (dk * sm_scale).to(DK.dtype.element_ty), mask=mask_n[:, None])
    tl.store(DV + offs_kv, dv.to(DV.dtype.element_ty), mask=mask_n[:, None])


# Serving: each request's LoRA adapter, from the hidden size down to its rank.
@triton.jit
def lora_shrink(
    X,
    W,
    Out,
    seg_indptr,
    adapter_ids,
    ranks,
    K,
    stack,
    stride_xm,
    stride_wl,
    stride_wn,
    stride_om,
    MAX_N: tl.constexpr,
    BLOCK_S: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    request = tl.program_id(1)
    adapter = tl.load(adapter_ids + request)
    rank = tl.load(ranks + adapter)
    if rank == 0:
        return
    seg_start = tl.load(seg_indptr + request)
    seg_len = tl.load(seg_indptr + request + 1) - seg_start
    N = tl.minimum(MAX_N, rank * stack)
    num_pid_n = tl.cdiv(N, BLOCK_N)
    pid_s = tl.program_id(0) // num_pid_n
    pid_n = tl.program_id(0) % num_pid_n
    if pid_s * BLOCK_S >= seg_len:
        return
    offs_s = pid_s * BLOCK_S + tl.arange(0, BLOCK_S)
    offs_n = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_k = tl.arange(0, BLOCK_K)
    x_ptrs = X + (seg_start + offs_s[:, None]) * stride_xm + offs_k[None, :]
    w_ptrs = W + adapter * stride_wl + offs_n[None, :] * stride_wn + offs_k[:, None]
    acc = tl.zeros((BLOCK_S, BLOCK_N), tl.float32)
    for k in range(0, tl.cdiv(K, BLOCK_K)):
        left = K - k * BLOCK_K
        x = tl.load(x_ptrs, mask=(offs_s[:, None] < seg_len) & (offs_k[None, :] < left), other=0.0)
        w = tl.load(w_ptrs, mask=(offs_k[:, None] < left) & (offs_n[None, :] < N), other=0.0)
        acc += tl.dot(x, w)
        x_ptrs += BLOCK_K
        w_ptrs += BLOCK_K
    tl.store(
        Out + (seg_start + offs_s[:, None]) * stride_om + offs_n[None, :],
        acc.to(Out.dtype.element_ty),
        mask=(offs_s[:, None] < seg_len) & (offs_n[None, :] < N),
    )


# Serving: 4-bit weights with a scale and a zero for each group.
@triton.jit
def w4a16(
    A,
    B,
    C,
    Scales,
    Zeros,
    M,
    N,
    K,
    stride_am,
    stride_bk,
    stride_cm,
    stride_sg,
    stride_zg,
    group_size,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid = tl.program_id(0)
    num_pid_m = tl.cdiv(M, BLOCK_M)
    offs_m = (pid % num_pid_m) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = (pid // num_pid_m) * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_k = tl.arange(0, BLOCK_K)
    a_ptrs = A + offs_m[:, None] * stride_am + offs_k[None, :]
    b_ptrs = B + (offs_k[:, None] // 8) * stride_bk + offs_n[None, :]
    shift = (offs_k % 8) * 4
    zero_shift = (offs_n % 8) * 4
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, tl.cdiv(K, BLOCK_K)):
        a = tl.load(a_ptrs, mask=offs_m[:, None] < M, other=0.0)
        b = tl.load(b_ptrs)
        group = k * BLOCK_K // group_size
        scale = tl.load(Scales + group * stride_sg + offs_n)
        zero = (tl.load(Zeros + group * stride_zg + offs_n // 8) >> zero_shift) & 0xF
        b = (((b >> shift[:, None]) & 0xF) - zero[None, :]).to(tl.float16) * scale[None, :]
        acc += tl.dot(a, b)
        a_ptrs += BLOCK_K
        b_ptrs += (BLOCK_K // 8) * stride_bk
    tl.store(
        C + offs_m[:, None] * stride_cm + offs_n[None, :],
        acc.to(tl.float16),
        mask=(offs_m[:, None] < M) & (offs_n[None, :] < N),
    )


# Serving: int8 by int8, with a scale for each token and channel, and a bias.
@triton.jit
def w8a8(
    A,
    B,
    C,
    ScaleA,
    ScaleB,
    Bias,
    M,
    N,
    K,
    stride_am,
    stride_ak,
    stride_bk,
    stride_bn,
    stride_cm,
    stride_cn,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
):
    pid = tl.program_id(0)
    grid_m, grid_n = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    width = GROUP_M * grid_n
    first_m = pid // width * GROUP_M
    height = tl.minimum(grid_m - first_m, GROUP_M)
    offs_m = (first_m + pid % width % height) * BLOCK_M + tl.arange(0, BLOCK_M).to(tl.int64)
    offs_n = (pid % width // height) * BLOCK_N + tl.arange(0, BLOCK_N).to(tl.int64)
    offs_k = tl.arange(0, BLOCK_K).to(tl.int64)
    mask_m, mask_n = offs_m < M, offs_n < N
    a_ptrs = A + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
    b_ptrs = B + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.int32)
    for _ in range(0, tl.cdiv(K, BLOCK_K)):
        mask_k = offs_k < K
        a = tl.load(a_ptrs, mask=mask_m[:, None] & mask_k[None, :], other=0)
        b = tl.load(b_ptrs, mask=mask_k[:, None] & mask_n[None, :], other=0)
        acc = tl.dot(a, b, acc, out_dtype=tl.int32)
        offs_k += BLOCK_K
        a_ptrs += BLOCK_K * stride_ak
        b_ptrs += BLOCK_K * stride_bk
    c = acc.to(tl.float32) * tl.load(ScaleA + offs_m, mask_m)[:, None]
    c = (c * tl.load(ScaleB + offs_n, mask_n)[None, :]).to(C.dtype.element_ty)
    c += tl.load(Bias + offs_n, mask_n)[None, :]
    tl.store(
        C + offs_m[:, None] * stride_cm + offs_n[None, :] * stride_cn,
        c,
        mask=mask_m[:, None] & mask_n[None, :],
    )


# Training: the state that each chunk of a state-space layer adds.
@triton.jit
def chunk_state(
    X,
    B,
    States,
    Dt,
    DaCumsum,
    hdim,
    dstate,
    chunk_size,
    seqlen,
    nchunks,
    nheads,
    heads_per_group,
    stride_xb,
    stride_xt,
    stride_xh,
    stride_bb,
    stride_bt,
    stride_bg,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    batch = tl.program_id(1).to(tl.int64) // nchunks
    chunk = tl.program_id(1).to(tl.int64) - batch * nchunks
    head = tl.program_id(2)
    num_pid_n = tl.cdiv(dstate, BLOCK_N)
    offs_m = tl.program_id(0) // num_pid_n * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.program_id(0) % num_pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_k = tl.arange(0, BLOCK_K)
    X += batch * stride_xb + chunk * chunk_size * stride_xt + head * stride_xh
    B += batch * stride_bb + chunk * chunk_size * stride_bt + head // heads_per_group * stride_bg
    row = ((batch * nheads + head) * nchunks + chunk) * chunk_size
    x_ptrs = X + offs_m[:, None] + offs_k[None, :] * stride_xt
    b_ptrs = B + offs_n[None, :] + offs_k[:, None] * stride_bt
    last = tl.load(DaCumsum + row + chunk_size - 1)
    limit = tl.minimum(chunk_size, seqlen - chunk * chunk_size)
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, limit, BLOCK_K):
        live = offs_k < limit - k
        x = tl.load(x_ptrs, mask=(offs_m[:, None] < hdim) & live[None, :], other=0.0)
        b = tl.load(b_ptrs, mask=live[:, None] & (offs_n[None, :] < dstate), other=0.0)
        da = tl.load(DaCumsum + row + k + offs_k, mask=live, other=0.0)
        dt = tl.load(Dt + row + k + offs_k, mask=live, other=0.0)
        b = b.to(tl.float32) * (tl.exp(tl.minimum(last - da, 0.0)) * dt)[:, None]
        acc += tl.dot(x, b.to(X.dtype.element_ty))
        x_ptrs += BLOCK_K * stride_xt
        b_ptrs += BLOCK_K * stride_bt
    States += ((batch * nchunks + chunk) * nheads + head) * hdim * dstate
    tl.store(
        States + offs_m[:, None] * dstate + offs_n[None, :],
        acc,
        mask=(offs_m[:, None] < hdim) & (offs_n[None, :] < dstate),
    )


# Training: a chunk's output in gated linear attention. Sizes are constants, as is usual there.
@triton.jit(do_not_specialize=["T"])
def linear_attn_out(
    q,
    k,
    v,
    h,
    g,
    o,
    scale,
    T,
    H: tl.constexpr,
    K: tl.constexpr,
    V: tl.constexpr,
    BT: tl.constexpr,
    BK: tl.constexpr,
    BV: tl.constexpr,
):
    i_v, i_t, i_bh = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    i_b, i_h = i_bh // H, i_bh % H
    bos = i_b * T
    q += (bos * H + i_h) * K
    k += (bos * H + i_h) * K
    v += (bos * H + i_h) * V
    o += (bos * H + i_h) * V
    h += ((i_b * tl.cdiv(T, BT) + i_t) * H + i_h).to(tl.int64) * K * V
    o_t = i_t * BT + tl.arange(0, BT)
    o_v = i_v * BV + tl.arange(0, BV)
    m_t = o_t < T
    b_o = tl.zeros([BT, BV], tl.float32)
    b_A = tl.zeros([BT, BT], tl.float32)
    for i_k in range(tl.cdiv(K, BK)):
        o_k = i_k * BK + tl.arange(0, BK)
        m_k = o_k < K
        b_q = tl.load(q + o_t[:, None] * (H * K) + o_k[None, :], m_t[:, None] & m_k[None, :], 0.0)
        b_k = tl.load(k + o_t[None, :] * (H * K) + o_k[:, None], m_t[None, :] & m_k[:, None], 0.0)
        b_h = tl.load(h + o_k[:, None] * V + o_v[None, :], m_k[:, None] & (o_v[None, :] < V), 0.0)
        b_o += tl.dot(b_q, b_h)
        b_A += tl.dot(b_q, b_k)
    b_g = tl.load(g + (bos + o_t) * H + i_h, m_t, 0.0)
    b_o = b_o * tl.exp(b_g)[:, None]
    b_A = b_A * tl.exp(b_g[:, None] - b_g[None, :])
    b_A = tl.where((o_t[:, None] >= o_t[None, :]) & m_t[:, None] & m_t[None, :], b_A, 0.0)
    offs = o_t[:, None] * (H * V) + o_v[None, :]
    mask = m_t[:, None] & (o_v[None, :] < V)
    b_v = tl.load(v + offs, mask, 0.0)
    b_o = b_o * scale + tl.dot(b_A.to(b_v.dtype), b_v) * scale
    tl.store(o + offs, b_o.to(o.dtype.element_ty), mask)


# Training: the language model's head and its log-sum-exp, without storing the logits.
@triton.jit
def linear_lse(
    Hidden,
    Weight,
    Labels,
    Lse,
    Picked,
    num_tokens,
    vocab,
    hidden_size,
    per_split,
    stride_hm,
    stride_wn,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    split = tl.program_id(1)
    offs_m = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_k = tl.arange(0, BLOCK_K)
    mask_m = offs_m < num_tokens
    labels = tl.load(Labels + offs_m, mask=mask_m, other=-100)
    m = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    picked = tl.zeros((BLOCK_M,), tl.float32)
    end = tl.minimum((split + 1) * per_split, vocab)
    for start_n in range(split * per_split, end, BLOCK_N):
        offs_n = start_n + tl.arange(0, BLOCK_N)
        h_ptrs = Hidden + offs_m[:, None] * stride_hm + offs_k[None, :]
        w_ptrs = Weight + offs_n[:, None] * stride_wn + offs_k[None, :]
        logits = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in range(0, tl.cdiv(hidden_size, BLOCK_K)):
            mask_k = offs_k[None, :] < hidden_size - k * BLOCK_K
            h = tl.load(h_ptrs, mask=mask_m[:, None] & mask_k, other=0.0)
            w = tl.load(w_ptrs, mask=(offs_n[:, None] < end) & mask_k, other=0.0)
            logits = tl.dot(h, w.trans(), logits)
            h_ptrs += BLOCK_K
            w_ptrs += BLOCK_K
        picked += tl.sum(tl.where(offs_n[None, :] == labels[:, None], logits, 0.0), 1)
        logits = tl.where(offs_n[None, :] < end, logits, float("-inf"))
        new_m = tl.maximum(m, tl.max(logits, 1))
        total = total * tl.exp(m - new_m) + tl.sum(tl.exp(logits - new_m[:, None]), 1)
        m = new_m
    tl.store(Lse + split * num_tokens + offs_m, m + tl.log(total), mask=mask_m)
    tl.store(Picked + split * num_tokens + offs_m, picked, mask=mask_m)


# Serving: experts over contiguous segments of tokens, in fp8 with a scale for each block.
@triton.jit
def grouped_fp8(
    A,
    B,
    C,
    ScaleA,
    ScaleB,
    seg_indptr,
    tile_indptr,
    num_experts,
    N,
    K,
    stride_am,
    stride_be,
    stride_bn,
    stride_sam,
    stride_sbe,
    stride_sbn,
    GROUP_N: tl.constexpr,
    GROUP_K: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid_n, pid_m = tl.program_id(0), tl.program_id(1)
    if pid_m >= tl.load(tile_indptr + num_experts):
        return
    expert = 0
    for e in range(num_experts):
        if pid_m >= tl.load(tile_indptr + e):
            expert = e
    m_start = tl.load(seg_indptr + expert) + (pid_m - tl.load(tile_indptr + expert)) * BLOCK_M
    m_end = tl.load(seg_indptr + expert + 1)
    offs_m = m_start + tl.arange(0, BLOCK_M)
    offs_n = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_k = tl.arange(0, BLOCK_K)
    rows = tl.where(offs_m < m_end, offs_m, m_start)
    cols = offs_n % N
    a_ptrs = A + rows[:, None] * stride_am + offs_k[None, :]
    b_ptrs = B + expert.to(tl.int64) * stride_be + cols[:, None] * stride_bn + offs_k[None, :]
    sa_ptrs = ScaleA + rows * stride_sam
    sb_ptrs = ScaleB + expert * stride_sbe + cols // GROUP_N * stride_sbn
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, tl.cdiv(K, BLOCK_K)):
        a = tl.load(a_ptrs, mask=offs_k[None, :] < K - k * BLOCK_K, other=0.0)
        b = tl.load(b_ptrs, mask=offs_k[None, :] < K - k * BLOCK_K, other=0.0)
        group = k * BLOCK_K // GROUP_K
        acc += (
            tl.dot(a, b.T) * tl.load(sa_ptrs + group)[:, None] * tl.load(sb_ptrs + group)[None, :]
        )
        a_ptrs += BLOCK_K
        b_ptrs += BLOCK_K
    tl.store(
        C + offs_m[:, None] * N + offs_n[None, :],
        acc.to(C.dtype.element_ty),
        mask=(offs_m[:, None] < m_end) & (offs_n[None, :] < N),
    )
