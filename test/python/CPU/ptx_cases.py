"""Single PTX instructions on hard inputs. `python -m CPU.ptx_cases` records what a GPU gives."""

import concurrent.futures
import hashlib
import itertools
import json
import re
from pathlib import Path

import numpy as np
import torch
import triton
import triton.language as tl

RECORD = Path(__file__).with_name("ptx_digests.json")
COUNT = 8192
BITS = {"h": 16, "r": 32, "l": 64}


def expand(pattern):
    """`add.{s,u}32` stands for two instructions."""
    parts = [part.split(",") for part in re.split(r"[{}]", pattern)]
    return ["".join(choice) for choice in itertools.product(*parts)]


def register(kind):
    if "x2" in kind:
        return "r" if "16" in kind else "h"
    return {"8": "r", "16": "h", "32": "r", "64": "l"}[re.search(r"\d+$", kind)[0]]


def case(name, result, *sources, code=None):
    operands = ", ".join(f"${number}" for number in range(len(sources) + 1))
    return name, (code or f"{name} {operands};", result, sources)


def like_its_type(count, patterns):
    for name in itertools.chain(*map(expand, patterns.split())):
        yield case(name, *[name.rpartition(".")[2]] * (count + 1))


def conversions(patterns):
    for name in itertools.chain(*map(expand, patterns.split())):
        to, source = name.split(".")[-2:]
        yield case(name, to, *[source] * (1 + ("x2" in to and "x2" not in source)))


def tests(patterns):
    for name in itertools.chain(*map(expand, patterns.split())):
        kind, count = name.rpartition(".")[2], 1 + name.startswith("setp")
        operands = "p|q, $1, $2" if count == 2 else "p, $1"
        operands += ", !t" if re.search(r"\.(and|or|xor)\.", name) else ""
        code = f"""{{ .reg .pred p, q, t; .reg .b32 x; setp.gt.s32 t, ${count + 1}, 0;
            mov.pred q, t;
            {name} {operands}; selp.b32 x, 2, 0, q; @p or.b32 x, x, 1; mov.b32 $0, x; }}"""
        yield case(name, "b32", *[kind] * count, "s32", code=code)


EXACT = dict(
    itertools.chain(
        like_its_type(1, "{neg,abs}.{f32,ftz.f32,bf16x2,s16,s32} {sqrt,rcp}.{rn.f32,rz.f64}"),
        like_its_type(1, "{not,cnot,brev,popc,clz}.b32 brev.b64 bfind.{u32,s32,shiftamt.s32}"),
        like_its_type(2, "{add,mul}.{rn,rz,rm,rp}.f32 sub.{rn.ftz,rn.sat}.f32 mul.rn.ftz.f32"),
        like_its_type(2, "div.{rn.f32,rm.f32,rn.f64} add.rp.f64 copysign.f32"),
        like_its_type(2, "{add,mul}.rn.{f16,bf16x2,ftz.f16x2,sat.f16} sub.rn.bf16"),
        like_its_type(2, "{min,max}.{f32,NaN.f32,xorsign.abs.f32,NaN.xorsign.abs.f32,f16x2}"),
        like_its_type(
            2, "max.{NaN.bf16,f64,ftz.f32,s16x2} {min,max}.{s32,u32,s64} {and,or,xor}.b32"
        ),
        like_its_type(2, "{add,sub}.{s16,sat.s32,u64} mul.{lo,hi}.{s16,u32,s32,u64,s64}"),
        like_its_type(3, "fma.{rn.f32,rz.f32,rn.ftz.sat.f32,rn.f64,rn.f16x2,rn.bf16,rn.relu.f16}"),
        like_its_type(3, "mad.{lo.s32,hi.u32} sad.s32 dp4a.{s32.u32,u32.u32,s32.s32} prmt.b32"),
        like_its_type(3, "shf.{l,r}.{wrap,clamp}.b32 bfe.{u32,s32} slct.{b32.s32,f32.f32}"),
        like_its_type(4, "bfi.b32"),
        (case(name, name[-3:], name[-3:], "u32") for name in expand("sh{l.b,r.u,r.s}{16,32,64}")),
        [
            case("mul.wide.s32", "s64", "s32", "s32"),
            case("mad.wide.u16", "u32", "u16", "u16", "u32"),
        ],
        [case("bfe.s64", "s64", "s64", "u32", "u32"), case("clz.b64", "u32", "b64")],
        [case("lop3", *["b32"] * 4, code="lop3.b32 $0, $1, $2, $3, 0xE4;")],
        [case("set.ltu.f32.f32", *["f32"] * 3), case("set.ge.u32.f16x2", "u32", "f16x2", "f16x2")],
        tests("setp.{eq,lt,geu,ne,nan,le.ftz,gt.and}.f32 setp.{lt.s32,hs.xor.u32,gt.u16,le.f16x2}"),
        tests("testp.{finite,infinite,number,normal,subnormal}.f32"),
        conversions(
            "cvt.{u32.u16,s32.s16,u32.s8,s64.s32,u16.u32,s8.s32} cvt.sat.{u8,s8,u16,u32}.s32"
        ),
        conversions(
            "cvt.sat.{s32.u32,s16.u64} cvt.{rn,rz,rp}.f32.{s32,u64} cvt.rn.{f16.s32,f64.u32}"
        ),
        conversions("cvt.{rni,rzi,rmi,rpi}.{s32,f32}.f32 cvt.rni.{u8,s8,u16,u32,s64}.f32"),
        conversions("cvt.rzi.{s32.f16,u64.f64,s32.f64} cvt.{f32.f16,f32.bf16,f64.f32,sat.f32.f32}"),
        conversions(
            "cvt.{rn,rz}.{f16,bf16,f16x2,bf16x2,tf32}.f32 cvt.{rn,rm}.f32.f64 cvt.rn.f16.f64"
        ),
        conversions("cvt.rn.{relu,satfinite}.{f16,bf16x2}.f32 cvt.rna.{tf32,satfinite.tf32}.f32"),
        conversions("cvt.rn.satfinite.{e4m3x2,e5m2x2,relu.e4m3x2}.{f32,f16x2}"),
        conversions("cvt.rn.f16x2.{e4m3x2,e5m2x2} cvt.rn.relu.f16x2.e4m3x2"),
    )
)

FLOATS = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
FLOATS |= {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "tf32": torch.float32}


def inputs_of(kind, seed):
    """A third each of random bits, of edges, and of numbers of ordinary size."""
    stream = hashlib.shake_128(f"{kind} {seed}".encode()).digest(COUNT * 24)
    noise, picks, sizes = np.frombuffer(stream, np.int64).reshape(3, COUNT).copy()
    whole = getattr(torch, f"int{BITS[register(kind)]}")
    values, third = torch.from_numpy(noise).to(whole), COUNT // 3
    if (dtype := FLOATS.get(kind.removesuffix("x2"))) and dtype.itemsize > 1:
        limits, values = torch.finfo(dtype), values.view(dtype)
        edges = [
            0,
            1,
            0.5,
            1.5,
            2.5,
            448,
            464,
            65520,
            2**31,
            np.inf,
            np.nan,
            limits.max,
            limits.tiny,
        ]
        edges = np.array([*edges, limits.tiny / 2, 2.0**-9, 2.0**-10]) * [[1], [-1]]
        ordinary = (noise % 4096 - 2048) * 2.0 ** (sizes % 24 - 20)
    else:
        edges = np.array([0, 1, 7, 8, 15, 16, 31, 32, 33, 63, 64, 127, 128, 255, 256, 2**15, 2**31])
        edges, ordinary = np.stack([edges, -edges, edges - 1]), noise % 70
    values[:third] = torch.from_numpy(edges.ravel()[picks[:third] % edges.size]).to(values.dtype)
    values[third : 2 * third] = torch.from_numpy(ordinary[:third]).to(values.dtype)
    return values.view(whole)


@triton.jit
def assemble(out, sources, CODE: tl.constexpr, CONSTRAINTS: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    loaded = [tl.load(source + i) for source in sources]
    result = tl.inline_asm_elementwise(CODE, CONSTRAINTS, loaded, out.dtype.element_ty, True, 1)
    tl.store(out + i, result)


def run(code, result, sources, device="cpu"):
    inputs = tuple(inputs_of(kind, seed).to(device) for seed, kind in enumerate(sources))
    out = torch.empty(COUNT, dtype=getattr(torch, f"int{BITS[register(result)]}"), device=device)
    assemble[(COUNT // 256,)](out, inputs, code, "=" + ",".join(map(register, (result, *sources))))
    return out.cpu()


def without_payloads(bits, result):
    """PTX leaves open which NaN an instruction gives."""
    if not (dtype := FLOATS.get(result.removesuffix("x2"))):
        return bits
    members = bits.view(getattr(torch, f"int{8 * dtype.itemsize}"))
    return members.masked_fill(bits.view(dtype).double().isnan(), -1)


def digest(name, device="cpu"):
    bits = without_payloads(run(*EXACT[name], device), EXACT[name][1])
    return hashlib.sha256(bits.numpy().tobytes()).hexdigest()[:12]


if __name__ == "__main__":
    with concurrent.futures.ThreadPoolExecutor() as pool:
        digests = dict(zip(EXACT, pool.map(digest, EXACT, itertools.repeat("cuda")), strict=True))
    RECORD.write_text(json.dumps({"gpu": torch.cuda.get_device_name()} | digests, indent=1) + "\n")
