"""Cases for `cpu.py --cases second_cases`: model-written kernels of many kinds.

Where a job has two results, they share one buffer and the peer returns them apart.
"""

import torch
import torch.nn.functional as F
from triton import cdiv, next_power_of_2

import second_kernels as kernels
from cpu_cases import Case, Dim
from inference_cases import BF16, _fastest, _multiple, _never_compiled, aten


def fp8_block_gemm(dim: Dim) -> Case:
    m, n, k = dim(128), _multiple(dim(1024), 128), _multiple(dim(1536), 128)
    a, b = ((64 * torch.randn(rows, k)).to(torch.float8_e4m3fn) for rows in (m, n))
    a_scale, b_scale = ((torch.rand(rows, k // 128) + 0.5) / 64 for rows in (m, n // 128))
    inputs, out = (a, b, a_scale, b_scale), torch.empty(m, n, dtype=BF16)
    every_value = torch.arange(256, dtype=torch.uint8).view(a.dtype).float()

    def scaled(a, b, a_scale, b_scale):
        a = a.view(m, -1, 128) * a_scale[..., None]
        b = b.view(n // 128, 128, -1, 128) * b_scale[:, None, :, None]
        return F.linear(a.view(m, k), b.view(n, k))

    def widened(a, b, *scales):
        return scaled(a.float(), b.float(), *scales).to(BF16)

    def looked_up(a, b, *scales):
        a, b = (every_value.index_select(0, t.view(torch.uint8).flatten().int()) for t in (a, b))
        return scaled(a, b, *scales).to(BF16)

    grid = (cdiv(m, 64) * cdiv(n, 128),)
    return Case(
        lambda: kernels.fp8_block_gemm[grid](*inputs, out, m, n, k, 64, 128, 128, 8),
        out,
        _fastest(inputs, widened, looked_up),
        inputs,
        flops=2 * m * n * k,
        exact=scaled,
    )


def nf4_b4(dim: Dim) -> Case:
    """The levels are quantiles of the normal distribution, as NF4's are."""
    m, n, k = 4, dim(2048), _multiple(dim(2048), 64)
    x, out = torch.randn(m, k, dtype=BF16), torch.empty(m, n, dtype=BF16)
    w, absmax = torch.randint(256, (n, k // 2), dtype=torch.uint8), torch.rand(n, k // 64) + 0.5
    levels = torch.erfinv(torch.linspace(-0.935, 0.935, 16))
    levels /= levels.max()
    level_pairs, inputs = torch.cartesian_prod(levels, levels), (x, w, absmax)

    def weights(w, absmax):
        return (F.embedding(w.int(), level_pairs).view(n, -1, 64) * absmax[..., None]).view(n, k)

    def by_byte(x, w, absmax):
        return F.linear(x.float(), weights(w, absmax)).to(BF16)

    def by_word(x, w, absmax):  # fetches both levels as one 64-bit word
        pairs = level_pairs.view(torch.int64).flatten().index_select(0, w.flatten().int())
        scaled = pairs.view(torch.float32).view(n, -1, 64) * absmax[..., None]
        return F.linear(x.float(), scaled.view(n, k)).to(BF16)

    grid = (cdiv(n, 64), cdiv(m, 16))
    return Case(
        lambda: kernels.nf4_linear[grid](*inputs, levels, out, m, n, k, 16, 64, 64),
        out,
        _fastest(inputs, by_byte, by_word),
        inputs,
        flops=2 * m * n * k,
        exact=lambda x, w, absmax: F.linear(x, weights(w, absmax.float()).to(BF16).double()),
    )


def gate_up_b16(dim: Dim) -> Case:
    m, n, k = 16, dim(2816), dim(1024)
    x, w = torch.randn(m, k, dtype=BF16), torch.randn(2 * n, k, dtype=BF16) * k**-0.5
    out = torch.empty(m, n, dtype=BF16)

    def plain(x, w):
        gate, up = F.linear(x, w).chunk(2, 1)
        return F.silu(gate) * up

    def widened(x, w):
        return plain(x.float(), w.float()).to(BF16)

    return Case(
        lambda: kernels.gate_up[(cdiv(n, 64), cdiv(m, 16))](x, w, out, m, n, k, 16, 64, 128),
        out,
        _fastest((x, w), plain, widened),
        (x, w),
        flops=4 * m * n * k,
        exact=plain,
    )


def chunk_gla(dim: Dim) -> Case:
    batch, length, heads, dk, dv, chunk = 2, dim(1024), 4, 64, 128, 64
    q, k, v, out = (torch.randn(batch, length, heads, d) for d in (dk, dk, dv, dv))
    g, scale = F.logsigmoid(torch.randn(batch, length, heads)) / 16, dk**-0.5

    def chunked(q, k, v, g):
        q, k, v, g = (
            F.pad(t.transpose(1, 2), (0, 0, 0, -length % chunk)).unflatten(2, (-1, chunk))
            for t in (q * scale, k, v, g[..., None])
        )
        g = g.cumsum(3)
        whole = g[..., -1:, :]
        gains, decays = (k * (whole - g).exp()).mT @ v, whole.exp()
        states = [torch.zeros_like(gains[:, :, 0])]
        for i in range(gains.shape[2] - 1):
            states.append(torch.addcmul(gains[:, :, i], states[-1], decays[:, :, i]))
        o = (q @ k.mT * (g - g.mT).exp()).tril() @ v + (q * g.exp()) @ torch.stack(states, 2)
        return o.flatten(2, 3)[:, :, :length].transpose(1, 2)

    def quadratic(q, k, v, g):
        q, k, v, g = (t.transpose(1, 2) for t in (q * scale, k, v, g.cumsum(1)[..., None]))
        return ((q @ k.mT * (g - g.mT).exp()).tril() @ v).transpose(1, 2)

    grid = (dv // 64, batch * heads)
    return Case(
        lambda: kernels.chunk_gla[grid](q, k, v, g, out, scale, length, heads, dk, dv, chunk, 64),
        out,
        chunked,
        (q, k, v, g),
        flops=2 * g.numel() * (chunk * (dk + dv) + 2 * dk * dv),
        exact=quadratic,
    )


def mla_decode(dim: Dim) -> Case:
    """fp16 inside, since rounding the softmax to bf16 would not meet cpu.py's tolerance."""
    batch, longest, heads, latent, rope, splits = dim(6), dim(1024), 16, 512, 64, 4
    q = torch.randn(batch, heads, latent + rope, dtype=torch.float16)
    cache = torch.randn(batch * longest, latent + rope, dtype=torch.float16)
    slots = torch.randperm(batch * longest, dtype=torch.int32).view(batch, longest)
    lengths = torch.randint(longest * 7 // 8, longest + 1, (batch,), dtype=torch.int32)
    parts, lse = torch.empty(batch, heads, splits, latent), torch.empty(batch, heads, splits)
    inputs, out = (q, cache, slots, lengths), torch.empty(batch, heads, latent, dtype=BF16)
    scale = 192**-0.5

    def launch():
        kernels.mla_split[(batch, cdiv(heads, 16), splits)](
            *inputs, parts, lse, scale, longest, heads, latent, rope, splits, 16, 32
        )
        kernels.mla_merge[(batch * heads,)](parts, lse, out, latent, splits)

    def gathered(q, cache, slots, lengths):
        keys = F.embedding(slots, cache).to(q.dtype)
        past_end = torch.arange(longest) >= lengths[:, None, None]
        scores = (q * scale @ keys.mT).masked_fill_(past_end, float("-inf"))
        return scores.softmax(2) @ keys[..., :latent]

    def widened(q, *rest):
        return gathered(q.float(), *rest).to(BF16)

    flops = 2 * int(lengths.sum()) * heads * (2 * latent + rope)
    return Case(launch, out, _fastest(inputs, gathered, widened), inputs, flops, gathered)


def dlrm_interact(dim: Dim) -> Case:
    batch, features, width = dim(2048), 27, 128
    i, j = torch.tril_indices(features, features, -1)
    x, out = torch.randn(batch, features, width), torch.empty(batch, width + len(i))
    below = i * features + j
    return Case(
        lambda: kernels.dot_interaction[(batch,)](x, out, features, out.stride(0), width, 32),
        out,
        lambda x: torch.cat((x[:, 0], torch.bmm(x, x.mT).flatten(1)[:, below]), 1),
        (x,),
        flops=2 * x.numel() * features,
    )


def ssm_step(dim: Dim) -> Case:
    batch, channels, size = dim(32), dim(5120), 16
    x, dt, z = (torch.randn(batch, channels) for _ in range(3))
    b, c = (torch.randn(batch, size) for _ in range(2))
    state, a = torch.randn(batch, channels, size), -torch.randn(channels, size).exp()
    inputs = (state, x, dt, a, b, c, torch.randn(channels), z)
    out = torch.empty(state.numel() + x.numel())
    new_state, y = out.split((state.numel(), x.numel()))

    def step(state, x, dt, a, b, c, skip, z):
        dt = F.softplus(dt)
        state = torch.addcmul(state * (dt[..., None] * a).exp_(), (dt * x)[..., None], b[:, None])
        return state, (torch.bmm(c[:, None], state.mT)[:, 0] + x * skip) * F.silu(z)

    grid = (cdiv(channels, 32), batch)
    return Case(
        lambda: kernels.ssm_step[grid](*inputs, new_state, y, channels, size, 32),
        out,
        step,
        inputs,
        exact=lambda *inputs: torch.cat([t.flatten() for t in step(*inputs)]),
    )


def kv_cache_store(dim: Dim) -> Case:
    """A prefill that fills every page, with keys and values cut from one projection."""
    pages, page, heads, width = dim(256), 16, 8, 128
    k, v = torch.randn(pages * page, 6, heads, width, dtype=BF16)[:, 4:].unbind(1)
    slots = (torch.randperm(pages)[:, None] * page + torch.arange(page)).flatten()
    out = torch.empty(2, pages, heads, page, width, dtype=BF16)
    k_cache, v_cache = out
    caches = [torch.empty_like(cache) for cache in out]

    def assigned(k, v, slots):
        for cache, new in zip(caches, (k, v), strict=True):
            cache[slots // page, :, slots % page] = new
        return caches

    def as_words(k, v, slots):  # indexing costs by the element, so wider ones are faster
        for cache, new in zip(caches, (k, v), strict=True):
            cache.view(torch.int64)[slots // page, :, slots % page] = new.view(torch.int64)
        return caches

    def exact(k, v, slots):
        return torch.stack((k, v))[:, slots.argsort()].unflatten(1, (pages, page)).transpose(2, 3)

    grid = (len(slots), cdiv(heads * width, 1024))
    return Case(
        lambda: kernels.kv_cache_store[grid](
            k, v, k_cache, v_cache, slots, k.stride(0), heads, width, page, 1024
        ),
        out,
        _fastest((k, v, slots), assigned, as_words),
        (k, v, slots),
        exact=exact,
    )


def geglu_bwd(dim: Dim) -> Case:
    rows, cols = dim(192), dim(9216)
    inputs = tuple(torch.randn(rows, cols, dtype=BF16) for _ in range(3))
    out = torch.empty(2, rows, cols, dtype=BF16)
    dgate, dup = out

    def backward(dy, gate, up):
        return (
            aten.gelu_backward(dy * up, gate, approximate="tanh"),
            dy * F.gelu(gate, approximate="tanh"),
        )

    return Case(
        lambda: kernels.geglu_backward[(rows,)](*inputs, dgate, dup, cols, next_power_of_2(cols)),
        out,
        backward,
        inputs,
        exact=lambda *inputs: torch.stack(backward(*inputs)),
    )


def batch_norm_relu(dim: Dim) -> Case:
    n, c, side = dim(32), dim(128), dim(28)
    x, w, b = torch.randn(n, c, side, side) + 1, torch.randn(c), torch.randn(c)
    out = torch.empty_like(x)
    return Case(
        lambda: kernels.batch_norm_relu[(c,)](x, w, b, out, n, c, side * side, 1e-5, 1024),
        out,
        lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True).relu_(),
        (x, w, b),
    )


def swin_windows(dim: Dim) -> Case:
    batch, side, c, window, shift = dim(16), _multiple(dim(56), 7), 96, 7, 3
    across = side // window
    x = torch.randn(batch, side, side, c)
    out = torch.empty(batch * across**2, window**2, c)

    def rolled(x):
        x = x.roll((-shift, -shift), (1, 2)).view(len(x), across, window, across, window, -1)
        return x.transpose(2, 3).reshape(-1, window**2, x.shape[-1])

    order = rolled(torch.arange(batch * side * side).view(batch, side, side, 1)).flatten()

    def gathered(x):
        return x.view(-1, c).index_select(0, order).view(out.shape)

    grid = (across**2, batch, cdiv(c, 128))
    return Case(
        lambda: kernels.shifted_windows[grid](x, out, side, side, c, shift, window, 64, 128),
        out,
        _fastest((x,), rolled, gathered),
        (x,),
    )


def box_iou(dim: Dim) -> Case:
    m, n = dim(1000), dim(3000)
    a, b = ((torch.rand(count, 2, 2) * 400 + 8).cumsum(1).flatten(1) for count in (m, n))
    out = torch.empty(m, n)

    def iou(a, b):
        ax0, ay0, ax1, ay1 = a.t().contiguous()[..., None]
        bx0, by0, bx1, by1 = b.t().contiguous()
        w = torch.minimum(ax1, bx1).sub_(torch.maximum(ax0, bx0)).clamp_(min=0)
        h = torch.minimum(ay1, by1).sub_(torch.maximum(ay0, by0)).clamp_(min=0)
        shared = w.mul_(h)
        return shared.div_(((ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0)).sub_(shared))

    grid = (cdiv(m, 32), cdiv(n, 128))
    return Case(lambda: kernels.box_iou[grid](a, b, out, m, n, 32, 128), out, iou, (a, b))


def csr_matvec(dim: Dim) -> Case:
    """Rows have about a hundred entries, and some have many more."""
    n = dim(40000)
    rows = torch.repeat_interleave((torch.randn(n) * 0.7 + 4.4).exp().long())
    cells = (rows * n + torch.randint(n, rows.shape)).unique()
    starts, columns = torch.searchsorted(cells, torch.arange(n + 1) * n).int(), (cells % n).int()
    inputs, out = (starts, columns, torch.randn(len(cells)), torch.randn(n)), torch.empty(n)

    @_never_compiled
    def sparse(starts, columns, values, x):
        return torch.sparse_csr_tensor(starts, columns, values, (n, n), check_invariants=False) @ x

    return Case(lambda: kernels.csr_matvec[(n,)](*inputs, out, 128), out, sparse, inputs)


def masked_select(dim: Dim) -> Case:
    n = dim(1500) * dim(1000)
    x, keep = torch.randn(n), torch.rand(n) < 0.3
    counts, out = torch.empty(cdiv(n, 2048), dtype=torch.int32), torch.empty(int(keep.sum()))

    def launch():
        kernels.count_selected[(len(counts),)](keep, counts, n, 2048)
        kernels.write_selected[(len(counts),)](x, keep, counts.cumsum(0), out, n, 2048)

    def by_index(x, keep):
        return x.index_select(0, keep.nonzero()[:, 0])

    peer = _fastest((x, keep), torch.masked_select, by_index)
    return Case(launch, out, _never_compiled(peer), (x, keep))


def moe_router(dim: Dim) -> Case:
    """The check is of the weights."""
    tokens, groups, size, top_groups, top = dim(4096), 8, 32, 4, 8
    logits, out = torch.randn(tokens, groups, size), torch.empty(tokens, top)
    ids = torch.empty(tokens, top, dtype=torch.int32)

    def route(logits):
        best_groups = logits.amax(2).topk(top_groups, sorted=False).indices
        barred = logits.new_full((tokens, groups), float("-inf")).scatter_(1, best_groups, 0)
        chosen, experts = (logits + barred[..., None]).flatten(1).topk(top)
        return chosen.softmax(1), experts

    return Case(
        lambda: kernels.grouped_router[(tokens,)](logits, out, ids, groups, size, top_groups, top),
        out,
        route,
        (logits,),
        exact=lambda logits: route(logits)[0],
    )


CASES = {
    case.__name__: case
    for case in (
        fp8_block_gemm,
        nf4_b4,
        gate_up_b16,
        chunk_gla,
        mla_decode,
        dlrm_interact,
        ssm_step,
        kv_cache_store,
        geglu_bwd,
        batch_norm_relu,
        swin_windows,
        box_iou,
        csr_matvec,
        masked_select,
        moe_router,
    )
}
