"""Model-written kernels in the style of GPU libraries, with block sizes meant for an H100."""

import triton
import triton.language as tl


@triton.jit
def fp8_block_gemm(
    a_ptr,
    b_ptr,
    a_scale_ptr,
    b_scale_ptr,
    c_ptr,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
):
    """One scale for each 1 x BK strip of A and for each BN x BK block of B."""
    pid = tl.program_id(0)
    per_band = GROUP_M * tl.cdiv(N, BN)
    first = pid // per_band * GROUP_M
    height = min(tl.cdiv(M, BM) - first, GROUP_M)
    pid_m = first + pid % per_band % height
    pid_n = pid % per_band // height
    rm = pid_m * BM + tl.arange(0, BM)
    rn = pid_n * BN + tl.arange(0, BN)
    rk = tl.arange(0, BK)
    a_ptrs = a_ptr + (rm % M)[:, None] * K + rk[None, :]
    b_ptrs = b_ptr + (rn % N)[None, :] * K + rk[:, None]
    steps = tl.cdiv(K, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(steps):
        left = K - step * BK
        a = tl.load(a_ptrs, mask=rk[None, :] < left, other=0.0)
        b = tl.load(b_ptrs, mask=rk[:, None] < left, other=0.0)
        a_scale = tl.load(a_scale_ptr + (rm % M) * steps + step)
        b_scale = tl.load(b_scale_ptr + pid_n * steps + step)
        acc += tl.dot(a, b) * a_scale[:, None] * b_scale
        a_ptrs += BK
        b_ptrs += BK
    inside = (rm[:, None] < M) & (rn[None, :] < N)
    tl.store(c_ptr + rm[:, None] * N + rn[None, :], acc.to(tl.bfloat16), mask=inside)


@triton.jit
def nf4_linear(
    x_ptr,
    w_ptr,
    absmax_ptr,
    levels_ptr,
    y_ptr,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Each byte names two of sixteen levels, high nibble first. BK weights share a scale."""
    rn = tl.program_id(0) * BN + tl.arange(0, BN)
    rm = tl.program_id(1) * BM + tl.arange(0, BM)
    x_ptrs = x_ptr + rm[:, None] * K + tl.arange(0, BK)[None, :]
    w_ptrs = w_ptr + rn[:, None] * (K // 2) + tl.arange(0, BK // 2)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(K // BK):
        x = tl.load(x_ptrs, mask=rm[:, None] < M, other=0.0)
        pairs = tl.load(w_ptrs, mask=rn[:, None] < N, other=0)
        absmax = tl.load(absmax_ptr + rn * (K // BK) + step, mask=rn < N, other=0.0)
        codes = tl.interleave(pairs >> 4, pairs & 15).to(tl.int32)
        w = tl.load(levels_ptr + codes) * absmax[:, None]
        acc = tl.dot(x, tl.trans(w.to(x.dtype)), acc)
        x_ptrs += BK
        w_ptrs += BK // 2
    inside = (rm[:, None] < M) & (rn[None, :] < N)
    tl.store(y_ptr + rm[:, None] * N + rn[None, :], acc, mask=inside)


@triton.jit
def gate_up(x_ptr, w_ptr, y_ptr, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Both projections of a gated MLP, stacked in W, and the activation."""
    rn = tl.program_id(0) * BN + tl.arange(0, BN)
    rm = tl.program_id(1) * BM + tl.arange(0, BM)
    gate = tl.zeros((BM, BN), tl.float32)
    up = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        rk = k + tl.arange(0, BK)
        x_mask = (rm[:, None] < M) & (rk[None, :] < K)
        w_mask = (rk[:, None] < K) & (rn[None, :] < N)
        w_ptrs = w_ptr + rn[None, :] * K + rk[:, None]
        x = tl.load(x_ptr + rm[:, None] * K + rk[None, :], mask=x_mask, other=0.0)
        gate += tl.dot(x, tl.load(w_ptrs, mask=w_mask, other=0.0))
        up += tl.dot(x, tl.load(w_ptrs + N * K, mask=w_mask, other=0.0))
    inside = (rm[:, None] < M) & (rn[None, :] < N)
    tl.store(y_ptr + rm[:, None] * N + rn[None, :], gate * tl.sigmoid(gate) * up, mask=inside)


@triton.jit
def chunk_gla(
    q_ptr,
    k_ptr,
    v_ptr,
    g_ptr,
    o_ptr,
    scale,
    T,
    H: tl.constexpr,
    DK: tl.constexpr,
    DV: tl.constexpr,
    BT: tl.constexpr,
    BV: tl.constexpr,
):
    """Linear attention whose state decays by exp(g) at each token, a chunk at a time."""
    i_v, i_bh = tl.program_id(0), tl.program_id(1)
    first = i_bh // H * T * H + i_bh % H
    rt = tl.arange(0, BT)
    state = tl.zeros((DK, BV), tl.float32)
    for t in range(0, T, BT):
        p_q = tl.make_block_ptr(q_ptr + first * DK, (T, DK), (H * DK, 1), (t, 0), (BT, DK), (1, 0))
        p_k = tl.make_block_ptr(k_ptr + first * DK, (DK, T), (1, H * DK), (0, t), (DK, BT), (0, 1))
        p_v = tl.make_block_ptr(
            v_ptr + first * DV, (T, DV), (H * DV, 1), (t, i_v * BV), (BT, BV), (1, 0)
        )
        p_o = tl.make_block_ptr(
            o_ptr + first * DV, (T, DV), (H * DV, 1), (t, i_v * BV), (BT, BV), (1, 0)
        )
        q = tl.load(p_q, boundary_check=(0, 1), padding_option="zero") * scale
        k = tl.load(p_k, boundary_check=(0, 1), padding_option="zero")
        v = tl.load(p_v, boundary_check=(0, 1), padding_option="zero")
        g = tl.load(g_ptr + first + (t + rt) * H, mask=t + rt < T, other=0.0)
        so_far, whole = tl.cumsum(g, 0), tl.sum(g, 0)
        decay = tl.where(rt[:, None] >= rt[None, :], tl.exp(so_far[:, None] - so_far[None, :]), 0)
        scores = tl.dot(q, k, input_precision="ieee") * decay
        o = tl.dot(q, state, input_precision="ieee") * tl.exp(so_far)[:, None]
        o += tl.dot(scores, v, input_precision="ieee")
        tl.store(p_o, o, boundary_check=(0, 1))
        state *= tl.exp(whole)
        state += tl.dot(k, v * tl.exp(whole - so_far)[:, None], input_precision="ieee")


@triton.jit
def mla_split(
    q_ptr,
    cache_ptr,
    slots_ptr,
    lengths_ptr,
    part_ptr,
    lse_ptr,
    scale,
    max_length,
    H: tl.constexpr,
    LATENT: tl.constexpr,
    ROPE: tl.constexpr,
    SPLITS: tl.constexpr,
    BH: tl.constexpr,
    BN: tl.constexpr,
):
    """Latent attention over one piece of a sequence: all heads share a key that is the value."""
    seq, split = tl.program_id(0), tl.program_id(2)
    heads = tl.program_id(1) * BH + tl.arange(0, BH)
    live = heads < H
    rl, rr = tl.arange(0, LATENT), LATENT + tl.arange(0, ROPE)
    q_rows = q_ptr + (seq * H + heads[:, None]) * (LATENT + ROPE)
    q_latent = tl.load(q_rows + rl[None, :], mask=live[:, None], other=0.0)
    q_rope = tl.load(q_rows + rr[None, :], mask=live[:, None], other=0.0)
    length = tl.load(lengths_ptr + seq)
    piece = tl.cdiv(length, SPLITS)
    end = tl.minimum((split + 1) * piece, length)
    top = tl.full((BH,), float("-inf"), tl.float32)
    total = tl.zeros((BH,), tl.float32)
    acc = tl.zeros((BH, LATENT), tl.float32)
    for start in range(split * piece, end, BN):
        rn = start + tl.arange(0, BN)
        slots = tl.load(slots_ptr + seq * max_length + rn, mask=rn < end, other=0)
        columns = cache_ptr + slots[None, :].to(tl.int64) * (LATENT + ROPE)
        latent = tl.load(columns + rl[:, None], mask=rn[None, :] < end, other=0.0)
        rope = tl.load(columns + rr[:, None], mask=rn[None, :] < end, other=0.0)
        s = (tl.dot(q_latent, latent) + tl.dot(q_rope, rope)) * scale
        s = tl.where(rn[None, :] < end, s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1))
        p, shrink = tl.exp(s - new_top[:, None]), tl.exp(top - new_top)
        acc = acc * shrink[:, None] + tl.dot(p.to(latent.dtype), tl.trans(latent))
        total = total * shrink + tl.sum(p, 1)
        top = new_top
    at = (seq * H + heads) * SPLITS + split
    acc /= tl.where(total > 0, total, 1.0)[:, None]
    tl.store(part_ptr + at[:, None] * LATENT + rl[None, :], acc, mask=live[:, None])
    tl.store(lse_ptr + at, top + tl.log(total), mask=live)


@triton.jit
def mla_merge(part_ptr, lse_ptr, o_ptr, LATENT: tl.constexpr, SPLITS: tl.constexpr):
    row = tl.program_id(0)
    at, rl = row * SPLITS + tl.arange(0, SPLITS), tl.arange(0, LATENT)
    lse = tl.load(lse_ptr + at)
    weights = tl.exp(lse - tl.max(lse, 0))
    parts = tl.load(part_ptr + at[:, None] * LATENT + rl[None, :])
    tl.store(o_ptr + row * LATENT + rl, tl.sum(parts * weights[:, None], 0) / tl.sum(weights, 0))


@triton.jit
def dot_interaction(x_ptr, y_ptr, features, stride_y, D: tl.constexpr, BF: tl.constexpr):
    """A sample's dense feature, then the product of each pair of its features."""
    sample = tl.program_id(0).to(tl.int64)
    x_ptr += sample * features * D
    y_ptr += sample * stride_y
    rf, rd = tl.arange(0, BF), tl.arange(0, D)
    i, j = rf[:, None], rf[None, :]
    x = tl.load(x_ptr + i * D + rd[None, :], mask=i < features, other=0.0)
    gram = tl.dot(x, tl.trans(x), input_precision="ieee")
    tl.store(y_ptr + rd, tl.load(x_ptr + rd))
    tl.store(y_ptr + D + i * (i - 1) // 2 + j, gram, mask=(j < i) & (i < features))


@triton.jit
def ssm_step(
    state_ptr,
    x_ptr,
    dt_ptr,
    a_ptr,
    b_ptr,
    c_ptr,
    skip_ptr,
    z_ptr,
    new_state_ptr,
    y_ptr,
    channels,
    STATE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """One token of a selective state-space layer."""
    seq = tl.program_id(1)
    rc, rs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, STATE)
    live, at = rc < channels, seq * channels + rc
    x = tl.load(x_ptr + at, mask=live, other=0.0)
    z = tl.load(z_ptr + at, mask=live, other=0.0)
    dt = tl.load(dt_ptr + at, mask=live, other=0.0)
    dt = tl.where(dt <= 20.0, tl.log(1 + tl.exp(dt)), dt)
    a = tl.load(a_ptr + rc[:, None] * STATE + rs[None, :], mask=live[:, None], other=0.0)
    b = tl.load(b_ptr + seq * STATE + rs)
    c = tl.load(c_ptr + seq * STATE + rs)
    cells = at[:, None] * STATE + rs[None, :]
    state = tl.load(state_ptr + cells, mask=live[:, None], other=0.0)
    state = state * tl.exp(a * dt[:, None]) + (dt * x)[:, None] * b[None, :]
    tl.store(new_state_ptr + cells, state, mask=live[:, None])
    y = tl.sum(state * c[None, :], 1) + x * tl.load(skip_ptr + rc, mask=live, other=0.0)
    tl.store(y_ptr + at, y * z * tl.sigmoid(z), mask=live)


@triton.jit
def kv_cache_store(
    k_ptr,
    v_ptr,
    k_cache_ptr,
    v_cache_ptr,
    slots_ptr,
    stride_token,
    H: tl.constexpr,
    D: tl.constexpr,
    PAGE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Copies a token into caches of shape (pages, H, PAGE, D). A negative slot is padding."""
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots_ptr + token)
    if slot < 0:
        return
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = i < H * D
    source = token * stride_token + i
    target = ((slot // PAGE * H + i // D) * PAGE + slot % PAGE) * D + i % D
    tl.store(k_cache_ptr + target, tl.load(k_ptr + source, mask=live), mask=live)
    tl.store(v_cache_ptr + target, tl.load(v_ptr + source, mask=live), mask=live)


@triton.jit
def geglu_backward(dy_ptr, gate_ptr, up_ptr, dgate_ptr, dup_ptr, cols, BLOCK: tl.constexpr):
    rc = tl.arange(0, BLOCK)
    live, at = rc < cols, tl.program_id(0).to(tl.int64) * cols + rc
    dy = tl.load(dy_ptr + at, mask=live, other=0.0).to(tl.float32)
    x = tl.load(gate_ptr + at, mask=live, other=0.0).to(tl.float32)
    up = tl.load(up_ptr + at, mask=live, other=0.0).to(tl.float32)
    root = 0.7978845608028654  # of 2 / pi
    tanh = 2 * tl.sigmoid(2 * root * (x + 0.044715 * x * x * x)) - 1
    share = 0.5 * (1 + tanh)
    slope = share + 0.5 * x * (1 - tanh * tanh) * root * (1 + 3 * 0.044715 * x * x)
    tl.store(dgate_ptr + at, dy * up * slope, mask=live)
    tl.store(dup_ptr + at, dy * x * share, mask=live)


@triton.jit
def _join_moments(mean_a, m2_a, n_a, mean_b, m2_b, n_b):
    n, gap = n_a + n_b, mean_b - mean_a
    share = tl.where(n == 0, 0.0, n_b / n)
    return mean_a + gap * share, m2_a + m2_b + gap * gap * n_a * share, n


@triton.jit
def batch_norm_relu(x_ptr, w_ptr, b_ptr, y_ptr, N, C, HW, eps, BLOCK: tl.constexpr):
    """Training mode on NCHW: a program takes one channel's moments by Welford's method."""
    c = tl.program_id(0)
    mean = tl.zeros((BLOCK,), tl.float32)
    m2 = tl.zeros((BLOCK,), tl.float32)
    count = tl.zeros((BLOCK,), tl.float32)
    for n in range(N):
        for start in range(0, HW, BLOCK):
            i = start + tl.arange(0, BLOCK)
            x = tl.load(x_ptr + (n * C + c) * HW + i, mask=i < HW, other=0.0)
            count += (i < HW).to(tl.float32)
            gap = tl.where(i < HW, x - mean, 0.0)
            mean += gap / tl.maximum(count, 1.0)
            m2 += gap * (x - mean)
    mu, squares, total = tl.reduce((mean, m2, count), 0, _join_moments)
    gain = tl.load(w_ptr + c) * tl.rsqrt(squares / total + eps)
    bias = tl.load(b_ptr + c)
    for n in range(N):
        for start in range(0, HW, BLOCK):
            i = start + tl.arange(0, BLOCK)
            at = (n * C + c) * HW + i
            x = tl.load(x_ptr + at, mask=i < HW)
            tl.store(y_ptr + at, tl.maximum((x - mu) * gain + bias, 0.0), mask=i < HW)


@triton.jit
def shifted_windows(
    x_ptr, y_ptr, H, W, C, shift, WINDOW: tl.constexpr, BT: tl.constexpr, BC: tl.constexpr
):
    """Rolls an NHWC image up and left and cuts it into square windows."""
    window, image = tl.program_id(0), tl.program_id(1)
    rt, rc = tl.arange(0, BT), tl.program_id(2) * BC + tl.arange(0, BC)
    across = W // WINDOW
    row = (window // across * WINDOW + rt // WINDOW + shift) % H
    col = (window % across * WINDOW + rt % WINDOW + shift) % W
    source = (image * H + row) * W + col
    target = image * H * W + window * WINDOW * WINDOW + rt
    live = (rt[:, None] < WINDOW * WINDOW) & (rc[None, :] < C)
    x = tl.load(x_ptr + source[:, None] * C + rc[None, :], mask=live)
    tl.store(y_ptr + target[:, None] * C + rc[None, :], x, mask=live)


@triton.jit
def _corners(boxes_ptr, i, count):
    x0 = tl.load(boxes_ptr + i * 4, mask=i < count, other=0.0)
    y0 = tl.load(boxes_ptr + i * 4 + 1, mask=i < count, other=0.0)
    x1 = tl.load(boxes_ptr + i * 4 + 2, mask=i < count, other=1.0)
    y1 = tl.load(boxes_ptr + i * 4 + 3, mask=i < count, other=1.0)
    return x0, y0, x1, y1


@triton.jit
def box_iou(a_ptr, b_ptr, iou_ptr, M, N, BM: tl.constexpr, BN: tl.constexpr):
    rm = tl.program_id(0) * BM + tl.arange(0, BM)
    rn = tl.program_id(1) * BN + tl.arange(0, BN)
    ax0, ay0, ax1, ay1 = _corners(a_ptr, rm, M)
    bx0, by0, bx1, by1 = _corners(b_ptr, rn, N)
    w = tl.minimum(ax1[:, None], bx1[None, :]) - tl.maximum(ax0[:, None], bx0[None, :])
    h = tl.minimum(ay1[:, None], by1[None, :]) - tl.maximum(ay0[:, None], by0[None, :])
    shared = tl.maximum(w, 0.0) * tl.maximum(h, 0.0)
    areas = ((ax1 - ax0) * (ay1 - ay0))[:, None] + ((bx1 - bx0) * (by1 - by0))[None, :]
    inside = (rm[:, None] < M) & (rn[None, :] < N)
    tl.store(iou_ptr + rm[:, None] * N + rn[None, :], shared / (areas - shared), mask=inside)


@triton.jit
def csr_matvec(starts_ptr, columns_ptr, values_ptr, x_ptr, y_ptr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    end = tl.load(starts_ptr + row + 1)
    acc = tl.zeros((BLOCK,), tl.float32)
    for start in range(tl.load(starts_ptr + row), end, BLOCK):
        i = start + tl.arange(0, BLOCK)
        columns = tl.load(columns_ptr + i, mask=i < end, other=0)
        values = tl.load(values_ptr + i, mask=i < end, other=0.0)
        acc += values * tl.load(x_ptr + columns, mask=i < end, other=0.0)
    tl.store(y_ptr + row, tl.sum(acc, 0))


@triton.jit
def count_selected(keep_ptr, counts_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    keep = tl.load(keep_ptr + i, mask=i < n, other=0)
    tl.store(counts_ptr + tl.program_id(0), tl.sum(keep.to(tl.int32), 0))


@triton.jit
def write_selected(x_ptr, keep_ptr, ends_ptr, y_ptr, n, BLOCK: tl.constexpr):
    """`ends` is the running sum of the counts of `count_selected`."""
    pid = tl.program_id(0)
    i = pid * BLOCK + tl.arange(0, BLOCK)
    keep = tl.load(keep_ptr + i, mask=i < n, other=0).to(tl.int1)
    before = tl.load(ends_ptr + pid - 1, mask=pid > 0, other=0)
    place = before + tl.cumsum(keep.to(tl.int32), 0) - 1
    tl.store(y_ptr + place, tl.load(x_ptr + i, mask=i < n), mask=keep)


@triton.jit
def grouped_router(
    logits_ptr,
    weights_ptr,
    ids_ptr,
    GROUPS: tl.constexpr,
    SIZE: tl.constexpr,
    TOP_GROUPS: tl.constexpr,
    TOP: tl.constexpr,
):
    """A token's best experts within its best groups, with a softmax over the chosen."""
    token = tl.program_id(0)
    rg, re, rk = tl.arange(0, GROUPS), tl.arange(0, GROUPS * SIZE), tl.arange(0, TOP)
    logits = tl.reshape(tl.load(logits_ptr + token * GROUPS * SIZE + re), (GROUPS, SIZE))
    peaks = tl.max(logits, 1)
    allowed = tl.zeros((GROUPS,), tl.int1)
    for _ in tl.static_range(TOP_GROUPS):
        allowed |= rg == tl.argmax(tl.where(allowed, float("-inf"), peaks), 0)
    left = tl.reshape(tl.where(allowed[:, None], logits, float("-inf")), (GROUPS * SIZE,))
    chosen = tl.zeros((TOP,), tl.float32)
    for k in range(TOP):
        best, expert = tl.max(left, 0, return_indices=True)
        tl.store(ids_ptr + token * TOP + k, expert)
        chosen = tl.where(rk == k, best, chosen)
        left = tl.where(re == expert, float("-inf"), left)
    weights = tl.exp(chosen - tl.max(chosen, 0))
    tl.store(weights_ptr + token * TOP + rk, weights / tl.sum(weights, 0))
