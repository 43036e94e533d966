"""Inline PTX and `tl.extra.cuda` on the CPU."""

import json

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import cuda

import tilewright
from CPU import ptx_cases
from nvidia import needs_gpu
from places import line_of
from tilewright import _drivers

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.mark.parametrize("name", ptx_cases.EXACT)
def test_an_instruction_gives_the_bits_that_a_gpu_gave(name):
    assert ptx_cases.digest(name) == json.loads(ptx_cases.RECORD.read_text())[name]


def pair(x, y, out, CODE: tl.constexpr, CONSTRAINTS: tl.constexpr, PACK: tl.constexpr):
    i = tl.arange(0, 8)[:, None] * 64 + tl.arange(0, 64)
    given = [tl.load(x + i), tl.load(y + i)]
    tl.store(
        out + i,
        tl.inline_asm_elementwise(CODE, CONSTRAINTS, given, out.dtype.element_ty, True, PACK),
    )


def apply(code, constraints, x, y, dtype, pack=1):
    out = torch.empty(512, dtype=dtype, device=x.device)
    triton.jit(pair)[(1,)](x, y, out, code, constraints, pack, num_warps=1)
    return out


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("tanh.approx.f32", torch.tanh),
        ("sin.approx.f32", torch.sin),
        ("cos.approx.ftz.f32", torch.cos),
        ("ex2.approx.ftz.f32", torch.exp2),
        ("lg2.approx.f32", torch.log2),
        ("rcp.approx.ftz.f32", torch.reciprocal),
        ("rsqrt.approx.f32", torch.rsqrt),
        ("sqrt.approx.f32", torch.sqrt),
    ],
)
def test_an_approximation_is_the_function(name, reference):
    x = torch.linspace(0.1, 3, 512)
    torch.testing.assert_close(apply(f"{name} $0, $1;", "=f,f,f", x, x, x.dtype), reference(x))


@pytest.mark.parametrize(
    "expression",
    [
        "(0xF0 & 0xCC) | 0xAA",
        "0xF0 ^ 0xCC & ~0xAA | 1",
        "1 << 2 + 3 * 2 >> 1",
        "-1 + 2 - 3 - 4",
        "100 / 7 % 4 * -(2)",
        "1 << 40 | 5",
    ],
)
def test_an_integer_operand_may_be_an_expression(expression):
    value = eval(expression.replace("/", "//"))  # Python ranks these operators as C does
    x = torch.arange(512, dtype=torch.int32)
    got = apply(f"xor.b32 $0, $1, {expression};", "=r,r,r", x, x, x.dtype)
    assert torch.equal(got, (x.long() ^ value).int())


def test_the_table_of_lop3_may_be_an_expression():
    x, y = torch.randint(1 << 31, (2, 512), dtype=torch.int32)
    code = "lop3.b32 $0, $1, $2, 0x64006400, (0xf0 & 0xcc) | 0xaa;"
    assert torch.equal(apply(code, "=r,r,r", x, y, x.dtype), x & y | 0x64006400)


def test_a_rounded_product_is_not_fused_with_a_sum():
    @triton.jit
    def kernel(x, out):
        a = tl.load(x + tl.arange(0, 64))
        square = tl.inline_asm_elementwise(
            "mul.rn.f32 $0, $1, $1;", "=f,f", [a], tl.float32, True, 1
        )
        tl.store(out + tl.arange(0, 64), square - 1.0)

    kernel[(1,)](x := 1 + torch.arange(64) * 2.0**-17, out := torch.empty(64))
    assert torch.equal(out, x * x - 1)


# No GPU that we test on has these, so the reference is the list of each format's numbers.
@pytest.mark.parametrize(
    ("name", "exponent", "fraction"), [("e2m1", 2, 1), ("e2m3", 2, 3), ("e3m2", 3, 2)]
)
def test_the_smallest_floats_round_to_even_and_saturate(name, exponent, fraction):
    codes, bias = torch.arange(1 << exponent + fraction), (1 << exponent - 1) - 1
    powers, mantissas = codes >> fraction, codes % (1 << fraction) / (1 << fraction)
    numbers = (mantissas + (powers > 0)) * 2.0 ** (powers.clamp(min=1) - bias)
    x = torch.cat([numbers, (numbers[1:] + numbers[:-1]) / 2, torch.linspace(0, 40, 512)])[:512]
    distances = (x[:, None] - numbers).abs().double() + codes % 2 * 1e-9
    code = f"""{{ .reg .b{8 if name == "e2m1" else 16} c; .reg .b32 both; .reg .b16 low, high;
        cvt.rn.satfinite.{name}x2.f32 c, $2, $1; cvt.rn.f16x2.{name}x2 both, c;
        mov.b32 {{low, high}}, both; sub.f16 $0, low, high; }}"""
    assert torch.equal(
        apply(code, "=h,f,f", x, -x, torch.half), 2 * numbers[distances.argmin(1)].half()
    )


@pytest.mark.parametrize(("rounding", "whole"), [("rz", torch.floor), ("rp", torch.ceil)])
def test_scales_are_powers_of_two(rounding, whole):
    x = 2 ** torch.linspace(-126, 126.75, 512).double().mul(4).round().div(4)
    code = f"""{{ .reg .b16 c; cvt.{rounding}.satfinite.ue8m0x2.f32 c, 0.0, $1;
        cvt.rn.bf16x2.ue8m0x2 $0, c; }}"""
    got = apply(code, "=r,f,f", x.float(), x.float(), torch.bfloat16)
    assert torch.equal(got.double(), 2 ** whole(x.log2().mul(4).round() / 4))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    with _drivers.in_thread(triton.runtime.driver.default if request.param == "cuda" else None):
        yield request.param


def test_neighbours_share_a_register(device):
    x, y = torch.arange(512, device=device).byte(), torch.arange(512.0, device=device).half()
    code = "{ .reg .b32 t; prmt.b32 t, $2, 0, 0x0123; prmt.b32 $0, t, 0, 0x4140; mov.b32 $1, $3; }"
    out = apply(code, "=r,=r,r,r,r", x, y, torch.int16, pack=4).view(-1, 4)
    assert torch.equal(out[:, :2], x.view(-1, 4).flip(1)[:, :2].short())
    assert torch.equal(out[:, 2:].contiguous().view(torch.half), y.view(-1, 4)[:, :2])


def test_branches_and_guards_spare_lanes_their_accesses(device):
    @triton.jit
    def kernel(x, out, total, n):
        i = tl.arange(0, 128)
        code: tl.constexpr = """{ .reg .pred p; .reg .b32 a<2>; mov.b32 $0, -1;
            setp.lt.s32 p, $4, $5; @!p bra DONE;  // the rest would be out of bounds
            ld.global.nc.v2.b32 {a0, a1}, [$1 + 8];
            st.global.v2.b32 [$2], {a1, a0};
            red.global.add.s32 [$3], a0;
            fence.sc.gpu; mov.b32 $0, a1;
            DONE: }"""
        given = [x + 2 * i, out + 2 * i, total, i, n]
        last = tl.inline_asm_elementwise(code, "=r,l,l,l,r,r", given, tl.int32, False, 1)
        tl.store(total + 1 + i, last)

    x = torch.arange(12, dtype=torch.int32, device=device)
    kernel[(1,)](x, out := x.new_zeros(10), total := x.new_zeros(129), 5)
    assert torch.equal(out, x[2:].view(5, 2).flip(1).flatten())
    assert total.tolist() == [30, 3, 5, 7, 9, 11] + [-1] * 123


def test_checked_mode_sees_an_access_in_ptx(monkeypatch):
    @triton.jit
    def kernel(x):
        tl.inline_asm_elementwise("st.global.b32 [$1 + 4], 0;", "=r,l", [x], tl.int32, False, 1)

    monkeypatch.setenv("TILEWRIGHT_CHECK", "1")
    with pytest.raises(tilewright.KernelError, match="out-of-bounds store to `x` at offset 1"):
        kernel[(1,)](torch.zeros(1))


def test_a_trap_raises():
    @triton.jit
    def kernel(n):
        code: tl.constexpr = "{ .reg .pred p; setp.gt.s32 p, $1, 4; @p trap; }"
        tl.inline_asm_elementwise(code, "=r,r", [n], tl.int32, False, 1)

    kernel[(1,)](3)
    with pytest.raises(tilewright.KernelError, match="'trap' ran"):
        kernel[(1,)](5)


@pytest.mark.parametrize(
    ("code", "constraints", "cause"),
    [
        ("shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", "=r,r,r", "instruction 'shfl.sync.bfly.b32'"),
        ("ld.shared.b32 $0, [$1];", "=r,r,r", "instruction 'ld.shared.b32'"),
        ("add.cc.u32 $0, $1, $2;", "=r,r,r", "instruction 'add.cc.u32'"),
        ("cvt.rs.f16x2.f32 $0, $1, $2, $2;", "=r,r,r", "instruction 'cvt.rs.f16x2.f32'"),
        (
            "AGAIN: bra AGAIN;",
            "=r,r,r",
            "'bra' is not supported on the CPU, unless it leads forward",
        ),
        ("mov.u32 $0, %tid.x;", "=r,r,r", "operand '%tid.x'"),
        ("lop3.b32 $0, $1, $2, $2, 1 && 2;", "=r,r,r", "operand '1 && 2'"),
        ("mov.b32 $0, -8 >> 1;", "=r,r,r", "operand '-8 >> 1'"),
        ("mov.b32 $0, 1 / 0;", "=r,r,r", "operand '1 / 0'"),
        ("mov.b32 $0, (1;", "=r,r,r", r"operand '\(1'"),
        ("add.s32 $0, $1;", "=r,r,r", "lacks an operand"),
        ("mov.b32 t, $1; }", "=r,r,r", "'t', which is no register"),
        ("mov.b32 $0, $1;", "=r,r", "needs 3 constraints"),
        ("v_mov_b32 $0, $1", "=v,v,v", "is no PTX"),
    ],
)
def test_the_rest_is_refused_by_name_and_line(code, constraints, cause):
    x = torch.zeros(512, dtype=torch.int32)
    with pytest.raises(tilewright.CompileError, match=cause) as caught:
        apply(code, constraints, x, x, x.dtype)
    assert str(caught.value).startswith(line_of(triton.jit(pair), "inline_asm"))


def test_a_kernel_may_ask_about_its_launch():
    @triton.jit
    def ask(out):
        cuda.gdc_wait()
        start = cuda.globaltimer()
        tl.store(out, cuda.num_warps())
        tl.store(out + 1, cuda.num_threads())
        tl.store(out + 2, cuda.smid())
        cuda.gdc_launch_dependents()
        tl.store(out + 3, (start > 0) & (cuda.globaltimer() >= start))

    ask[(1,)](out := torch.full((4,), -1), num_warps=8, launch_pdl=True)
    assert out.tolist() == [8, 256, 0, 1]
