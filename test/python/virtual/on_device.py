"""What a program may expect of a CUDA device. test_run.py runs these under `tilewright run`."""

import concurrent.futures
import copy
import io
import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn
from torch.utils.checkpoint import checkpoint

from tilewright import tle


@triton.jit
def scale_kernel(x, out, n, by, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) * by, i < n)


def scale(x, by=2.0):
    assert x.is_cuda and x.device == torch.device("cuda", 0)
    out = torch.empty(x.shape, device="cuda", dtype=x.dtype)
    scale_kernel[(triton.cdiv(x.numel(), 64),)](x.contiguous(), out, x.numel(), by, 64)
    return out


def doubled_sum(count=10):
    return scale(torch.ones(count, device="cuda")).sum().item()


def test_the_device_describes_itself():
    target = triton.runtime.driver.active.get_current_target()
    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    assert (
        target.backend == "cuda" and divmod(target.arch, 10) == torch.cuda.get_device_capability()
    )
    assert torch.accelerator.current_accelerator().type == "cuda"
    assert torch.cuda.get_device_properties(0).multi_processor_count > 0
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:1")


MAKERS = [
    lambda: torch.ones(3, device="cuda"),
    lambda: torch.ones(3, device=0),
    lambda: torch.ones(3).cuda(),
    lambda: torch.ones(3).to("cuda", torch.half),
    lambda: torch.ones(3).to(device=torch.device("cuda:0"), non_blocking=True),
    lambda: torch.ones(3).type_as(torch.ones(1, device="cuda")),
    lambda: torch.ones_like(torch.empty(3), device="cuda"),
    lambda: torch.as_tensor(np.ones(3), device="cuda"),
    lambda: torch.tensor([1, 1, 1], device="cuda"),
    lambda: torch.ones(1, device="cuda").new_ones(3),
    lambda: torch.ones(9, device="cuda")[torch.arange(3)] * torch.tensor(1.0),
    lambda: torch.ones(2, 3, device="cuda").max(0).values,
    lambda: copy.deepcopy(torch.ones(3, device="cuda")),
    lambda: nn.LayerNorm(3).cuda().weight.detach(),
]


@pytest.mark.parametrize("make", MAKERS)
def test_a_device_tensor_says_so_and_stays_apart(make):
    x = make()
    assert (x.is_cuda, x.is_cpu, x.get_device(), x[1:].device.type) == (True, False, 0, "cuda")
    assert "cuda:0" in repr(x) and scale(x).cpu().numpy().tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)
    with pytest.raises(TypeError, match="Use Tensor.cpu()"):
        x.numpy()


@pytest.mark.parametrize(
    "host",
    [lambda: torch.ones(3), lambda: torch.from_numpy(np.ones(3)), lambda: MAKERS[0]().cpu() + 1],
)
def test_a_missing_cuda_call_fails(host):
    x, out = host(), torch.ones(3, device="cuda")
    assert x.device.type == "cpu"
    with pytest.raises(ValueError, match=r"Pointer argument \(at 0\).*cpu tensor"):
        scale_kernel[(1,)](x, out, 3, 2.0, 64)
    with pytest.raises(RuntimeError, match="same device"):
        torch.cat([out, x])
    with pytest.raises(RuntimeError, match="indices should be"):
        x[out.long()]


def test_a_move_copies_and_a_kernel_reads_pinned_memory():
    host = torch.zeros(3)
    (device := host.cuda()).add_(1)
    device.cpu().add_(1)
    assert host.tolist() == [0] * 3 and device.tolist() == [1] * 3 and device.cuda() is device
    scale_kernel[(1,)](pinned := torch.full((3,), 4.0).pin_memory(), device, 3, 2.0, 64)
    assert pinned.is_pinned() and host.copy_(device).tolist() == [8] * 3 and not host.is_cuda


def test_the_default_device():
    with torch.device("cuda"):
        assert nn.Linear(2, 2).weight.is_cuda and not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device("cuda")
    try:
        assert torch.arange(3).is_cuda and torch.tensor([1]).is_cuda
    finally:
        torch.set_default_device(None)
    assert not torch.arange(3).is_cuda


def test_saving_keeps_the_device():
    torch.save([torch.ones(2, device="cuda"), torch.ones(2)], file := io.BytesIO())
    for location, expected in [(None, [True, False]), ("cpu", [False] * 2), ("cuda", [True] * 2)]:
        file.seek(0)
        assert [x.is_cuda for x in torch.load(file, location)] == expected


class Scale(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, x):
        return scale(x)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, gradient):
        return scale(gradient)


def test_a_model_trains_under_autocast_with_kernels_in_its_backward_pass():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.1), nn.LayerNorm(8)).to("cuda")
    optimizer, scaler = torch.optim.AdamW(model.parameters(), 0.05), torch.amp.GradScaler()
    x, labels, losses = torch.randn(32, 8, device="cuda"), torch.arange(32).cuda() % 8, []
    for _ in range(20):
        with torch.autocast("cuda"):
            assert model[0](x).dtype == torch.half and model(x).dtype == torch.float32
            assert nn.Linear(8, 8)(x.cpu()).dtype == torch.float32
            loss = F.cross_entropy(checkpoint(Scale.apply, model(x), use_reentrant=False), labels)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer), scaler.update(), losses.append(loss.item())
    assert losses[-1] < losses[0] / 2 and model[0].weight.grad.is_cuda


def test_a_backward_pass_on_the_host_stays_there():
    seen, x = [], torch.ones(3, requires_grad=True)
    x.register_hook(lambda gradient: seen.append(gradient.device.type))
    (x * 2).sum().backward()
    (x.cuda() * 2).sum().backward()
    assert seen[0] == "cpu" and not x.grad.is_cuda and x.grad.tolist() == [4] * 3


def test_custom_operators_get_their_cuda_kernels():
    @torch.library.custom_op("on_device::scale", mutates_args=(), device_types="cuda")
    def operator(x: torch.Tensor) -> torch.Tensor:
        return scale(x)

    operator.register_autograd(lambda ctx, gradient: scale(gradient))
    x = torch.ones(3, device="cuda", requires_grad=True)
    torch.ops.on_device.scale(x).sum().backward()
    assert x.grad.tolist() == [2] * 3
    with pytest.raises(NotImplementedError):
        operator(torch.ones(3))
    operator.register_kernel("cpu", lambda x: x * 5)
    assert (operator(torch.ones(1)).item(), operator(x)[0].item()) == (5, 2)


def test_a_library_may_replace_pytorchs_own_operator():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("neg", lambda x: scale(x, -3.0), "CUDA")
        assert (-torch.ones(1, device="cuda")).item() == -3 and (-torch.ones(1)).item() == -1
    assert (-torch.ones(1, device="cuda")).item() == -1


def test_generators_repeat_and_leave_the_hosts_alone():
    torch.manual_seed(3)
    first, host = torch.rand(4, device="cuda"), torch.rand(4)
    torch.manual_seed(3)
    assert torch.equal(host, torch.rand(4)) and torch.equal(first, torch.rand(4, device="cuda"))
    with torch.random.fork_rng():
        inside = torch.randn(4, device="cuda")
    assert torch.equal(inside, torch.randn(4, device="cuda"))
    own = torch.Generator("cuda").manual_seed(1)
    state, drawn = own.get_state(), torch.empty(4, device="cuda").normal_(generator=own)
    assert isinstance(own, torch.Generator) and own.device.type == "cuda" and own.get_offset()
    assert torch.equal(drawn, torch.empty(4, device="cuda").normal_(generator=own.set_state(state)))
    with pytest.raises(RuntimeError, match="generator"):
        torch.rand(1, device="cuda", generator=torch.Generator())


@pytest.mark.parametrize(
    "draw",
    [
        lambda device, generator: torch.rand(64, device=device, generator=generator),
        lambda device, generator: torch.empty(64, device=device).normal_(generator=generator),
        lambda device, generator: torch.poisson(torch.full((64,), 9.0, device=device), generator),
    ],
)
def test_a_generator_serves_its_own_side_alone(draw):
    for side, other in (("cuda", "cpu"), ("cpu", "cuda")):
        generator = torch.Generator(side)
        first, again = (draw(side, generator.manual_seed(1)) for _ in range(2))
        assert torch.equal(first, again) and not torch.equal(first, draw(side, generator))
        with pytest.raises(RuntimeError, match=f"'{other}' device type for generator but found"):
            draw(other, generator)


def test_streams_and_events():
    side, start, end = torch.cuda.Stream(), *(torch.cuda.Event(enable_timing=True) for _ in "ab")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.cuda.device(0):
        assert torch.cuda.current_stream() == side
        start.record(), doubled_sum(), end.record()
    torch.cuda.synchronize()
    assert (
        start.elapsed_time(end) > 0 and torch.cuda.current_stream() == torch.cuda.default_stream()
    )


def test_a_graph_runs_when_it_is_replayed_and_only_then():
    x, count = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda")
    scale(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        count += 1
        scale_kernel[(1,)](count, count, 4, 2.0, 64)
        out = scale(x + 1).view(2, 2).sum(0)
    assert count.tolist() == [0] * 4
    for value in (2, 3):
        x.fill_(value)
        graph.replay()
        assert out.tolist() == [4 * (value + 1)] * 2
    assert count.tolist() == [6] * 4


@pytest.mark.parametrize("read", ["item", "tolist"])
def test_a_capture_cannot_wait_for_a_result(read):
    x = torch.ones(1, device="cuda")
    with pytest.raises(RuntimeError, match="captur"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        getattr(x, read)()


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: triton.reinterpret(x, tl.uint32)])
def test_a_graph_keeps_the_addresses_that_it_captured(wrap):
    x, out = (torch.full((4,), value, dtype=torch.int32, device="cuda") for value in (1, 0))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        scale_kernel[(1,)](wrap(x), out, 4, 2, 64)
    captured, x.data = x.data, torch.full_like(x, 5)
    captured.fill_(3)
    graph.replay()
    assert out.tolist() == [6] * 4


def test_the_host_cannot_take_a_result_or_give_a_gradient():
    with pytest.raises(RuntimeError, match="same device"):
        torch.tensor(0.0).add_(torch.ones((), device="cuda"))
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(3, device="cuda").grad = torch.ones(3)
    assert torch.ones((), device="cuda").add_(torch.tensor(2.0)).item() == 3


def test_ragged_batches_keep_their_lengths_on_the_host():
    x, lengths = torch.ones(3, 2, 4, device="cuda"), torch.tensor([3, 2])
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths)
    padded, again = nn.utils.rnn.pad_packed_sequence(nn.GRU(4, 4).cuda()(packed)[0])
    assert packed.data.is_cuda and padded.is_cuda and again.is_cpu and again.equal(lengths)
    nested = torch.nested.nested_tensor([x[0], x[:, 0]], layout=torch.jagged, device="cuda")
    assert nested.values().is_cuda and nested.offsets().tolist() == [0, 2, 5]


@pytest.mark.parametrize(
    ("left", "right"), [((), ()), ((16, 1), (1, 256)), ((16, 2), (2, 2))], ids=str
)
def test_a_scaled_matmul_takes_scales_for_rows_and_blocks(left, right):
    a, b = (torch.randint(3, (rows, 256), device="cuda").float() for rows in (16, 256))
    scales = [torch.randint(1, 4, shape, device="cuda").float() for shape in (left, right)]
    want = [
        matrix * F.interpolate(torch.atleast_2d(each)[None, None], matrix.shape)[0, 0]
        for matrix, each in zip((a, b.T), scales, strict=True)
    ]
    a, b = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
    assert torch._scaled_mm(a, b.T, *scales, out_dtype=torch.float32).equal(want[0] @ want[1])


def test_a_histogram_of_integers():
    counts = torch.histc(torch.tensor([0, 2, 2, 3], device="cuda"), 4, 0, 3)
    assert counts.is_cuda and counts.dtype == torch.int64 and counts.tolist() == [1, 0, 2, 1]


def test_an_operator_made_of_a_kernel_passes_opcheck():
    @torch.library.triton_op("tests::doubled", mutates_args=())
    def doubled(x: torch.Tensor) -> torch.Tensor:
        torch.library.wrap_triton(scale_kernel)[(1,)](x, out := torch.zeros_like(x), 4, 2.0, 64)
        return out

    assert set(torch.library.opcheck(doubled, (torch.ones(4, device="cuda"),)).values()) == {
        "SUCCESS"
    }


def test_threads_and_child_processes_have_the_device():
    spawning = multiprocessing.get_context("spawn")
    with concurrent.futures.ThreadPoolExecutor() as threads, spawning.Pool(1) as processes:
        assert threads.submit(doubled_sum).result() == processes.apply(doubled_sum) == 20
    code = "import triton, torch; assert torch.ones(1).cuda().is_cuda"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_torch_compile_gives_the_eager_result():
    assert torch.compile(lambda x: scale(x) + 1)(torch.ones(1, device="cuda")).item() == 3


def test_an_autotuner_skips_a_configuration_that_does_not_compile():
    @triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 16, 32)], key=[])
    @triton.jit
    def increment(x, BLOCK: tl.constexpr):
        tl.static_assert(BLOCK >= 16)
        i = tl.arange(0, BLOCK)
        tl.store(x + i, tl.load(x + i, i < 16) + 1, i < 16)

    increment[(1,)](x := torch.zeros(16, device="cuda"))
    assert x.tolist() == [1] * 16 and increment.best_config.kwargs == {"BLOCK": 16}


def test_kernels_see_the_gpu_as_their_target():
    @triton.jit
    def ask(out):
        tl.store(out, tl.target_info.is_cuda() + tl.target_info.cuda_capability_geq(9, 0))

    ask[(1,)](out := torch.zeros(1, dtype=torch.int32, device="cuda"))
    assert out.item() == 1 + (torch.cuda.get_device_capability() >= (9, 0))


def test_autocast_leaves_an_out_argument_alone():
    a, out = torch.ones(4, 4, device="cuda"), torch.zeros(4, 4, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        torch.addmm(out, a, a, out=out)
    assert out.dtype == torch.float32 and (out == 4).all()


def test_the_hosts_autocast_leaves_the_device_alone():
    host, device = torch.ones(4, 4), torch.ones(4, 4, device="cuda")
    with torch.autocast("cpu", torch.bfloat16):
        assert (device @ device).dtype == torch.float32
        assert F.conv1d(device, device[..., None]).dtype == torch.float32
        with torch.autocast("cuda", torch.half):
            assert (device @ device).dtype == torch.half
            assert F.conv1d(device, device[..., None]).dtype == torch.half
            assert (host @ host).dtype == torch.bfloat16


def test_results_of_vmap_stay_on_the_device():
    assert torch.vmap(lambda row: row + 1)(torch.ones(3, 4, device="cuda")).is_cuda


def test_a_launch_takes_the_options_of_a_gpu():
    x = torch.ones(64, device="cuda")
    scale_kernel[(1,)](x, x, 64, 3.0, 64, launch_pdl=True, maxnreg=64)
    assert (x == 3).all()


def test_a_checkpoint_recomputes_parameters_and_new_tensors():
    model = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 1)).cuda()
    x = torch.ones(3, 4, device="cuda", requires_grad=True)
    (wanted,) = torch.autograd.grad(model(x).sum(), x)
    checkpoint(model, x, use_reentrant=False).sum().backward()
    assert torch.equal(x.grad, wanted)


def test_an_autotuners_hook_runs_before_its_kernel_is_compiled():
    from triton.tools.tensor_descriptor import TensorDescriptor

    def set_block(named):
        named["tiles"].block_shape = [named["BLOCK"]]

    @triton.autotune([triton.Config({"BLOCK": n}, pre_hook=set_block) for n in (8, 16)], key=[])
    @triton.jit
    def fill(tiles, BLOCK: tl.constexpr):
        tiles.store([0], tl.full([BLOCK], 1, tl.float32))

    x = torch.zeros(8, device="cuda")
    fill[(1,)](TensorDescriptor.from_tensor(x, [4]))
    assert (x == 1).all()


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_numbers_again(reentrant):
    x = torch.ones(1, 64, 1, 1, device="cuda", requires_grad=True)
    y = checkpoint(lambda x: F.dropout2d(F.dropout(x)), x, use_reentrant=reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, y)


def test_layers_draw_from_the_devices_generator():
    def draw():
        torch.cuda.manual_seed(1)
        return F.gumbel_softmax(nn.Linear(8, 8, device="cuda").weight)

    host = torch.get_rng_state()
    assert torch.equal(draw(), draw()) and torch.equal(host, torch.get_rng_state())
    device = torch.cuda.get_rng_state()
    F.relu(torch.ones(1, device="cuda"))
    assert torch.equal(device, torch.cuda.get_rng_state())


def test_a_graph_reads_pinned_memory_again_but_keeps_its_scalars():
    pinned, factor = torch.zeros(4, 3).pin_memory(), torch.tensor(2.0)
    norm, graph = nn.BatchNorm1d(3).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        norm(y := pinned.to("cuda", non_blocking=True) * factor)
    pinned.fill_(5), factor.fill_(7)
    graph.replay()
    assert (y == 10).all()
    torch.testing.assert_close(norm.running_mean, torch.ones(3, device="cuda"))


def test_tensors_without_data_may_be_on_the_device():
    from torch.testing._internal.two_tensor import TwoTensor

    @torch.library.custom_op("tests::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)
    twice.register_autograd(lambda context, gradient: twice(gradient))
    ones = torch.ones(2, 4, device="cuda")
    torch.library.opcheck(twice, (ones.clone().requires_grad_(),))
    model = nn.Linear(4, 4).cuda()
    assert torch.equal(torch.export.export(model, (ones,)).module()(ones), model(ones))
    pair = TwoTensor(ones, ones.clone(), requires_grad=True)
    (pair * 2).sum().backward()
    assert pair.detach().is_cuda and (pair.grad.a == 2).all()


def test_calls_that_would_reach_for_cudas_libraries():
    x = torch.ones(1, 2, 4, 8, device="cuda")
    x.record_stream(torch.cuda.Stream())
    assert nn.LSTM(8, 8).cuda()(x[0])[0].is_cuda
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        torch.testing.assert_close(F.scaled_dot_product_attention(x, x, x), x)


def test_a_kernel_may_have_buffers():
    @triton.jit
    def flip(x):
        buffer, i = tle.gpu.alloc([16], tl.int64), tl.arange(0, 16)
        tl.store(tle.gpu.local_ptr(buffer), tl.load(x + i))
        tl.store(x + i, tl.load(tle.gpu.local_ptr(buffer, offsets=15 - i)))

    flip[(1,)](x := torch.arange(16, device="cuda"))
    assert x.tolist() == list(range(15, -1, -1))


def test_tritons_cublas_computes_without_a_driver():
    from triton._C.libtriton import nvidia

    a, b, out = torch.arange(12.0, device="cuda").half().view(3, 2, 2)
    cublas = nvidia.cublas.CublasLt(torch.empty(64, dtype=torch.uint8, device="cuda"))
    cublas.matmul(a, b, out)
    cublas.gemm(a, b, out, out, 2.0, -1.0)
    assert torch.equal(out, a @ b.T)
