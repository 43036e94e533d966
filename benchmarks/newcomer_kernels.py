"""Training and inference kernels as a newcomer writes them for an H100."""

import triton
import triton.language as tl


@triton.jit
def conv_nchw(
    x,
    w,
    bias,
    y,
    batch,
    C,
    H,
    W,
    F,
    R: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """An implicit matmul: pixels by filters, summed over channels and taps. Same padding."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    f = tl.program_id(1) * BN + tl.arange(0, BN)
    image, row, col = m // (H * W), m // W % H, m % W
    live = m < batch * H * W
    K = C * R * R
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        c = k // (R * R)
        i = row[:, None] + (k // R % R - R // 2)[None, :]
        j = col[:, None] + (k % R - R // 2)[None, :]
        inside = live[:, None] & (k < K)[None, :] & (i >= 0) & (i < H) & (j >= 0) & (j < W)
        a = tl.load(x + ((image[:, None] * C + c[None, :]) * H + i) * W + j, inside, 0.0)
        b = tl.load(w + f[None, :] * K + k[:, None], (f < F)[None, :] & (k < K)[:, None], 0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")
    acc += tl.load(bias + f, f < F, 0.0)[None, :]
    at = (image[:, None] * F + f[None, :]) * H * W + (row * W + col)[:, None]
    tl.store(y + at, acc, live[:, None] & (f < F)[None, :])


@triton.jit
def conv_nhwc(
    x,
    w,
    bias,
    y,
    batch,
    C,
    H,
    W,
    F,
    R: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Channels last in the images and in the filters, with a bias and a ReLU."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    f = tl.program_id(1) * BN + tl.arange(0, BN)
    image, row, col = m // (H * W), m // W % H, m % W
    live = m < batch * H * W
    steps = tl.cdiv(C, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(R * R * steps):
        tap = step // steps
        c = step % steps * BK + tl.arange(0, BK)
        i, j = row + tap // R - R // 2, col + tap % R - R // 2
        inside = live & (i >= 0) & (i < H) & (j >= 0) & (j < W)
        pixel = (image * H + i) * W + j
        a = tl.load(x + pixel[:, None] * C + c[None, :], inside[:, None] & (c < C)[None, :], 0.0)
        ws = w + (f[None, :] * R * R + tap) * C + c[:, None]
        acc = tl.dot(a, tl.load(ws, (f < F)[None, :] & (c < C)[:, None], 0.0), acc)
    acc = tl.maximum(acc + tl.load(bias + f, f < F, 0.0).to(tl.float32)[None, :], 0.0)
    tl.store(y + m[:, None] * F + f[None, :], acc, live[:, None] & (f < F)[None, :])


@triton.jit
def split_k(
    grad,
    x,
    dw,
    M,
    N,
    K,
    SPLIT: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """A linear layer's weight gradient: K, the tokens, is long and the output is small."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.program_id(2) * BK + tl.arange(0, BK)
    gs = grad + k[None, :] * M + m[:, None]
    xs = x + k[:, None] * N + n[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK * SPLIT)):
        left = K - step * BK * SPLIT
        a = tl.load(gs, (m[:, None] < M) & (k[None, :] < left), 0.0)
        b = tl.load(xs, (k[:, None] < left) & (n[None, :] < N), 0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")
        gs += BK * SPLIT * M
        xs += BK * SPLIT * N
    live = (m[:, None] < M) & (n[None, :] < N)
    tl.atomic_add(dw + m[:, None] * N + n[None, :], acc, live, sem="relaxed")


@triton.jit
def batched_matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    batch = tl.program_id(2).to(tl.int64)
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    lhs = tl.make_block_ptr(a + batch * M * K, (M, K), (K, 1), (m, 0), (BM, BK), (1, 0))
    rhs = tl.make_block_ptr(b + batch * K * N, (K, N), (N, 1), (0, n), (BK, BN), (1, 0))
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        p = tl.load(lhs, boundary_check=(0, 1), padding_option="zero")
        q = tl.load(rhs, boundary_check=(0, 1), padding_option="zero")
        acc = tl.dot(p, q, acc)
        lhs = tl.advance(lhs, (0, BK))
        rhs = tl.advance(rhs, (BK, 0))
    to = tl.make_block_ptr(c + batch * M * N, (M, N), (N, 1), (m, n), (BM, BN), (1, 0))
    tl.store(to, acc.to(c.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def w8a16(x, w, scales, y, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """int8 weights, N by K, with a scale for each output channel."""
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    m = tl.program_id(1) * BM + tl.arange(0, BM)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        a = tl.load(x + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        b = tl.load(w + n[:, None] * K + k[None, :], (n[:, None] < N) & (k[None, :] < K), 0)
        acc = tl.dot(a, tl.trans(b.to(a.dtype)), acc)
    acc *= tl.load(scales + n, n < N, 0.0).to(tl.float32)[None, :]
    tl.store(y + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def window_attention(
    q, k, v, out, L, window, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """Each query sees itself and the `window - 1` keys before it."""
    first, head = tl.program_id(0) * BM, tl.program_id(1) * L * D
    m, d = first + tl.arange(0, BM), tl.arange(0, D)
    at = head + m[:, None] * D + d[None, :]
    query = tl.load(q + at, m[:, None] < L, 0.0)
    peak = tl.full((BM,), -1e30, tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    low = tl.maximum(first - window + 1, 0) // BN * BN
    for start in range(low, tl.minimum(first + BM, L), BN):
        n = start + tl.arange(0, BN)
        keys = tl.load(k + head + n[None, :] * D + d[:, None], n[None, :] < L, 0.0)
        score = tl.dot(query, keys, input_precision="ieee") * (scale * 1.4426950408889634)
        gap = m[:, None] - n[None, :]
        score = tl.where((gap >= 0) & (gap < window), score, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(score, 1))
        p = tl.exp2(score - new_peak[:, None])
        fade = tl.exp2(peak - new_peak)
        values = tl.load(v + head + n[:, None] * D + d[None, :], n[:, None] < L, 0.0)
        acc = tl.dot(p, values, acc * fade[:, None], input_precision="ieee")
        total = total * fade + tl.sum(p, 1)
        peak = new_peak
    tl.store(out + at, acc / total[:, None], m[:, None] < L)


@triton.jit
def attention_delta(out, grad, delta, rows, D: tl.constexpr, BM: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    at = m[:, None] * D + tl.arange(0, D)[None, :]
    live = m[:, None] < rows
    product = tl.load(out + at, live, 0.0) * tl.load(grad + at, live, 0.0)
    tl.store(delta + m, tl.sum(product, 1), m < rows)


@triton.jit
def attention_backward(
    q,
    k,
    v,
    grad,
    lse,
    delta,
    dq,
    dk,
    dv,
    L,
    scale,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """Causal. A program owns a block of keys, and adds its share to the queries' gradient."""
    first, head = tl.program_id(0) * BN, tl.program_id(1) * L
    n, d = first + tl.arange(0, BN), tl.arange(0, D)
    key_at = (head + n[:, None]) * D + d[None, :]
    keys = tl.load(k + key_at, n[:, None] < L, 0.0)
    values = tl.load(v + key_at, n[:, None] < L, 0.0)
    key_grad = tl.zeros((BN, D), tl.float32)
    value_grad = tl.zeros((BN, D), tl.float32)
    for start in range(first // BM * BM, L, BM):
        m = start + tl.arange(0, BM)
        at = (head + m[:, None]) * D + d[None, :]
        query = tl.load(q + at, m[:, None] < L, 0.0)
        g = tl.load(grad + at, m[:, None] < L, 0.0)
        score = tl.dot(query, tl.trans(keys), input_precision="ieee") * scale
        p = tl.exp(score - tl.load(lse + head + m, m < L, 0.0)[:, None])
        p = tl.where(m[:, None] >= n[None, :], p, 0.0)
        value_grad += tl.dot(tl.trans(p), g, input_precision="ieee")
        dp = tl.dot(g, tl.trans(values), input_precision="ieee")
        ds = p * (dp - tl.load(delta + head + m, m < L, 0.0)[:, None]) * scale
        key_grad += tl.dot(tl.trans(ds), query, input_precision="ieee")
        share = tl.dot(ds, keys, input_precision="ieee")
        tl.atomic_add(dq + at, share, m[:, None] < L, sem="relaxed")
    tl.store(dk + key_at, key_grad, n[:, None] < L)
    tl.store(dv + key_at, value_grad, n[:, None] < L)


@triton.jit
def multi_lora(
    x,
    down,
    up,
    base,
    adapters,
    y,
    L,
    N,
    K,
    alpha,
    RANK: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """Adds to each sequence the low-rank update of the adapter that it names."""
    t, seq = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1)
    m, live, r = seq * L + t, t[:, None] < L, tl.arange(0, RANK)
    adapter = tl.load(adapters + seq)
    small = tl.zeros((BM, RANK), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        a = tl.load(x + m[:, None] * K + k[None, :], live & (k[None, :] < K), 0.0)
        b = tl.load(down + (adapter * RANK + r[None, :]) * K + k[:, None], k[:, None] < K, 0.0)
        small = tl.dot(a, b, small, input_precision="ieee")
    small *= alpha
    for start in range(0, N, BN):
        n = start + tl.arange(0, BN)
        u = tl.load(up + (adapter * N + n[None, :]) * RANK + r[:, None], n[None, :] < N, 0.0)
        at, inside = m[:, None] * N + n[None, :], live & (n[None, :] < N)
        update = tl.dot(small, u, input_precision="ieee")
        tl.store(y + at, tl.load(base + at, inside, 0.0) + update, inside)


@triton.jit
def layer_norm_backward(grad, x, weight, mean, rstd, dx, partial, rows, N, BLOCK: tl.constexpr):
    """Each program keeps partial sums of the weight's and the bias's gradients over its rows."""
    pid = tl.program_id(0)
    n = tl.arange(0, BLOCK)
    live = n < N
    w = tl.load(weight + n, live, 0.0)
    dw = tl.zeros((BLOCK,), tl.float32)
    db = tl.zeros((BLOCK,), tl.float32)
    each = tl.cdiv(rows, tl.num_programs(0))
    for row in range(pid * each, tl.minimum((pid + 1) * each, rows)):
        g = tl.load(grad + row * N + n, live, 0.0)
        r = tl.load(rstd + row)
        normed = (tl.load(x + row * N + n, live, 0.0) - tl.load(mean + row)) * r
        wg = w * g
        c1, c2 = tl.sum(normed * wg) / N, tl.sum(wg) / N
        tl.store(dx + row * N + n, (wg - normed * c1 - c2) * r, live)
        dw += g * normed
        db += g
    tl.store(partial + 2 * pid * N + n, dw, live)
    tl.store(partial + (2 * pid + 1) * N + n, db, live)


@triton.jit
def group_norm_silu(x, weight, bias, y, area, per_group, groups, eps, BLOCK: tl.constexpr):
    pid = tl.program_id(0)
    size = per_group * area
    x += pid * size
    y += pid * size
    sums = tl.zeros((BLOCK,), tl.float32)
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, size, BLOCK):
        i = start + tl.arange(0, BLOCK)
        value = tl.load(x + i, i < size, 0.0).to(tl.float32)
        sums += value
        squares += value * value
    mean = tl.sum(sums) / size
    rstd = tl.rsqrt(tl.sum(squares) / size - mean * mean + eps)
    for start in range(0, size, BLOCK):
        i = start + tl.arange(0, BLOCK)
        channel = pid % groups * per_group + i // area
        normed = (tl.load(x + i, i < size, 0.0).to(tl.float32) - mean) * rstd
        z = normed * tl.load(weight + channel, i < size) + tl.load(bias + channel, i < size)
        tl.store(y + i, z * tl.sigmoid(z), i < size)


@triton.jit
def distill_loss(student, teacher, loss, V, coldness, BLOCK: tl.constexpr):
    """KL(teacher || student) of each row of logits, in one pass."""
    row = tl.program_id(0).to(tl.int64)
    s_peak, t_peak = -float("inf"), -float("inf")
    s_total, t_total, cross = 0.0, 0.0, 0.0
    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        s = tl.load(student + row * V + j, j < V, -float("inf")) * coldness
        t = tl.load(teacher + row * V + j, j < V, -float("inf")) * coldness
        s_new, t_new = tl.maximum(s_peak, tl.max(s)), tl.maximum(t_peak, tl.max(t))
        s_total = s_total * tl.exp(s_peak - s_new) + tl.sum(tl.exp(s - s_new))
        p, fade = tl.exp(t - t_new), tl.exp(t_peak - t_new)
        t_total = t_total * fade + tl.sum(p)
        cross = cross * fade + tl.sum(tl.where(j < V, p * (t - s), 0.0))
        s_peak, t_peak = s_new, t_new
    tl.store(loss + row, cross / t_total + s_peak - t_peak + tl.log(s_total / t_total))


@triton.jit
def _compose(gate_a, value_a, gate_b, value_b):
    return gate_a * gate_b, value_a * gate_b + value_b


@triton.jit
def gated_scan(gates, x, h, L, D, BT: tl.constexpr, BD: tl.constexpr):
    """h[t] = gates[t] * h[t - 1] + x[t], as in a linear recurrent layer."""
    d = tl.program_id(0) * BD + tl.arange(0, BD)
    t = tl.arange(0, BT)
    state = tl.zeros((BD,), tl.float32)
    for start in range(0, L, BT):
        at = (tl.program_id(1) * L + start + t[:, None]) * D + d[None, :]
        live = (start + t[:, None] < L) & (d[None, :] < D)
        pairs = tl.load(gates + at, live, 1.0), tl.load(x + at, live, 0.0)
        decay, local = tl.associative_scan(pairs, 0, _compose)
        states = local + decay * state[None, :]
        tl.store(h + at, states, live)
        state = tl.sum(tl.where(t[:, None] == BT - 1, states, 0.0), 0)


@triton.jit
def min_p_sample(logits, uniform, temperature, tokens, V, log_min_p, BLOCK: tl.constexpr):
    """Gumbel-max sampling among the tokens at least min_p times as likely as the likeliest."""
    row = tl.program_id(0).to(tl.int64)
    heat = tl.load(temperature + row)
    peaks = tl.full((BLOCK,), -float("inf"), tl.float32)
    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        peaks = tl.maximum(peaks, tl.load(logits + row * V + j, j < V, -float("inf")))
    floor = tl.max(peaks) / heat + log_min_p
    best, token = -float("inf"), 0
    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        z = tl.load(logits + row * V + j, j < V, -float("inf")) / heat
        noise = -tl.log(-tl.log(tl.load(uniform + row * V + j, j < V, 0.5)))
        value, at = tl.max(tl.where(z >= floor, z + noise, -float("inf")), 0, return_indices=True)
        token = tl.where(value > best, start + at, token)
        best = tl.maximum(best, value)
    tl.store(tokens + row, token)


@triton.jit
def fake_quantize(x, y, groups, GROUP: tl.constexpr, ROWS: tl.constexpr):
    """MXFP8 and back, for quantization-aware training: a power-of-two scale for each group."""
    g = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    at = g[:, None] * GROUP + tl.arange(0, GROUP)[None, :]
    value = tl.load(x + at, g[:, None] < groups, 0.0).to(tl.float32)
    peak = tl.maximum(tl.max(tl.abs(value), 1), 1e-12)
    scale = (peak.to(tl.int32, bitcast=True) & 0x7F800000).to(tl.float32, bitcast=True) / 256
    code = tl.clamp(value / scale[:, None], -448.0, 448.0).to(tl.float8e4nv)
    tl.store(y + at, code.to(tl.float32) * scale[:, None], g[:, None] < groups)


@triton.jit
def grid_sample(x, grid, y, points, C, H, W, BP: tl.constexpr, BC: tl.constexpr):
    """Bilinear, zeros outside, corners not aligned; NCHW."""
    p, image = tl.program_id(0) * BP + tl.arange(0, BP), tl.program_id(2)
    c = tl.program_id(1) * BC + tl.arange(0, BC)
    where = grid + (image * points + p) * 2
    u = ((tl.load(where, p < points, 0.0) + 1) * W - 1) / 2
    v = ((tl.load(where + 1, p < points, 0.0) + 1) * H - 1) / 2
    left, top = tl.floor(u), tl.floor(v)
    plane = image * C + c[:, None]
    live = (c[:, None] < C) & (p[None, :] < points)
    acc = tl.zeros((BC, BP), tl.float32)
    for corner in tl.static_range(4):
        i, j = top + corner // 2, left + corner % 2
        share = (1 - tl.abs(v - i)) * (1 - tl.abs(u - j))
        inside = (i >= 0) & (i < H) & (j >= 0) & (j < W)
        pixel = i.to(tl.int32) * W + j.to(tl.int32)
        value = tl.load(x + plane * H * W + pixel[None, :], live & inside[None, :], 0.0)
        acc += value * share[None, :]
    tl.store(y + plane * points + p[None, :], acc, live)
