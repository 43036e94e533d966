"""`tilewright explain` says what is true of the compiled code, for any script and target."""

import json
import re
import sys
import textwrap

import pytest
import torch
import triton
import triton.language as tl

from tilewright import cli
from tilewright._explain import launches, reports
from tilewright.backend.compiler import host_target

pytestmark = pytest.mark.usefixtures("on_cpu")

SCRIPT = """\
import sys, torch, triton, triton.language as tl

@triton.jit
def fetch(table, ids):
    return tl.load(table + ids)

@triton.autotune([triton.Config({"BLOCK": 64}, 2, 1), triton.Config({"BLOCK": 128}, 2, 1)], [])
@triton.jit
def lookup(table, ids, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    values = fetch(table, tl.load(ids + i, i < n))
    tl.store(out, tl.sum(tl.exp(values)))

@triton.jit
def flip(x, out, n):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    tl.store(
        out + j * n + i,
        tl.load(x + i * n + j),
    )

for _ in range(2):
    lookup[(1,)](torch.ones(9), torch.zeros(50, dtype=torch.int32), torch.zeros(1), 50)
flip[(1,)](torch.ones(64, 64), torch.ones(64, 64), 64, num_warps=8)
print("arguments", sys.argv[1:])
"""


@pytest.fixture
def explain(tmp_path, capfd, monkeypatch):
    """Runs the command in this process. The word SCRIPT stands for a file that holds `text`."""
    monkeypatch.setattr(sys, "argv", sys.argv[:])
    monkeypatch.setattr(sys, "path", sys.path[:])

    def run(*words, text=SCRIPT, name="script.py", status=0):
        (tmp_path / name).write_text(text)
        words = [str(tmp_path / name) if word == "SCRIPT" else word for word in words]
        assert cli.main(["explain", *words]) == status
        return capfd.readouterr()

    return run


def notes(kernel, topic):
    return [note for note in kernel["notes"] if note["topic"] == topic]


def test_the_listing(explain, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    output = explain("SCRIPT").out
    assert output.count(f"lookup on {host_target()[0]} at ") == 1
    for excerpt in [
        """
        5 |     return tl.load(table + ids)
          |     ^ load table  gathered: the address depends on values from load ids (line 11)
        """,
        """
        12 |     tl.store(out, tl.sum(tl.exp(values)))
           |     ^ store out  scalar: one element
        """,
        "lanes: fuses load ids, load table, arithmetic of line 12 and the reduction",
        """
        20 |     )
           |     ^ load x     contiguous: 64 lanes in a row
           |     ^ transpose  a block of 64x64
        """,
    ]:
        lines = textwrap.dedent(excerpt).strip().splitlines()
        assert re.search(r"\n *".join(re.escape(line.strip()) for line in lines), output), output


def test_json_with_a_warm_cache_and_a_copied_file(explain):
    for name in ("first.py", "second.py"):
        captured = explain("SCRIPT", "-n", "3", "--json", "--", "--json", name=name)
        assert "arguments ['-n', '3', '--json']" in captured.err
        lookup, flip = json.loads(captured.out)["kernels"]
        assert (lookup["name"], lookup["line"], flip["line"]) == ("lookup", 9, 15)
        assert lookup["parameters"]["ids"] == "*i32"
        assert lookup["constants"]["BLOCK"] in ("64", "128")
        found = {(n["line"], *n["arguments"], n["verdict"]) for n in notes(lookup, "load")}
        assert found == {(11, "ids", "contiguous"), (5, "table", "gathered")}
        assert all(note["file"].endswith(name) for note in lookup["notes"])


def test_a_file_name_that_looks_like_a_remark(explain):
    name = "a:1:2: load `x`: é.py"
    lookup, _ = json.loads(explain("--json", "SCRIPT", name=name).out)["kernels"]
    assert {note["line"] for note in notes(lookup, "load")} == {5, 11}
    assert all(note["file"].endswith(name) for note in lookup["notes"])


def test_a_gpu_that_is_not_here(explain, monkeypatch):
    def on_gpu():
        kernels = json.loads(explain("--json", "--target", "sm_90", "SCRIPT").out)["kernels"]
        return [kernel for kernel in kernels if kernel["target"] == "sm_90"]

    lookup, flip = on_gpu()
    assert lookup["options"] == {"num_warps": 2, "num_stages": 1}
    assert flip["options"]["num_warps"] == 8
    assert notes(flip, "load")[0]["text"].startswith("16 bytes at a time")
    vetoes = [note for note in notes(flip, "layout") if note["verdict"] == "vetoed"]
    assert any("would lose coalescing" in note["text"] for note in vetoes)
    assert all(note["cost"]["before"] > 0 and note["line"] in range(17, 21) for note in vetoes)
    (summary,) = notes(flip, "layouts")
    assert summary["text"].startswith(f"kept (cost {summary['cost']['before']} ->")
    assert flip["stock"] == "no rewrite applies or would pay"

    monkeypatch.setenv("TILEWRIGHT_GPU", "0")
    assert on_gpu()[1]["stock"] == "TILEWRIGHT_GPU is 0"


MASKED = """\
import torch, triton, triton.language as tl
@triton.jit
def update(x, y, n):
    i = tl.arange(0, 1024)
    values = tl.load(x + i, i < n)
    values += tl.atomic_add(y + i, values, i < n)
    tl.store(x + i, values, i < n)
update[(1,)](torch.ones(512), torch.ones(512), 512)
"""


def test_gpu_instructions_stand_at_their_lines(explain):
    printed = explain("--json", "--target", "sm_90", "SCRIPT", text=MASKED).out
    (kernel,) = [kernel for kernel in json.loads(printed)["kernels"] if kernel["target"] == "sm_90"]
    for topic, line in [("load", 5), ("atomic", 6), ("store", 7)]:
        assert {note["line"] for note in notes(kernel, topic)} == {line}


def test_a_gpu_report_is_of_the_variant_that_the_launch_would_run(explain):
    printed = explain("--json", "--target", "sm_90", "SCRIPT", text=RAGGED).out
    (kernel,) = [kernel for kernel in json.loads(printed)["kernels"] if kernel["target"] == "sm_90"]
    (chosen,) = [note for note in notes(kernel, "indices") if note["verdict"] == "chosen"]
    assert "4 divides `count`" in chosen["text"]
    assert notes(kernel, "load")[0]["text"].startswith("8 bytes at a time")


RAGGED = """
import torch, triton, triton.language as tl

@triton.jit
def copy(x, out, count, BLOCK: tl.constexpr = 1024):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < count), i < count)

x = torch.ones(4100).half()
copy[lambda given: (triton.cdiv(4100, given["BLOCK"]),)](x, x.clone(), count=4100)
"""


def test_a_kernel_that_a_gpu_pass_changes_is_not_called_stock(explain):
    text = SCRIPT.replace("tl.load(ids + i, i < n)", "7 // tl.load(ids + i, i < n, 0)")
    text = text.replace("torch.zeros(50,", "torch.ones(50,")
    kernels = json.loads(explain("SCRIPT", "--json", "--target=sm_90", text=text).out)["kernels"]
    assert (kernels[1]["target"], kernels[1]["stock"]) == ("sm_90", None)
    assert any("divisor guarded" in note["text"] for note in notes(kernels[1], "indices"))


def test_a_target_that_refuses_the_kernel(explain):
    text = SCRIPT.replace("tl.exp(values)", "values.to(tl.float8e4nv).to(tl.float32)")
    captured = explain("SCRIPT", "--target", "sm_80", text=text, status=1)
    assert re.search(r"lookup on sm_80 .*cannot be compiled.*fp8e4nv", captured.out, re.DOTALL)
    assert "flip on sm_80" in captured.out


def test_scripts_that_fail_or_launch_nothing(explain):
    assert (
        explain("SCRIPT", text="exit(3)", status=3).out == "The script launched no Triton kernel.\n"
    )
    captured = explain("SCRIPT", text=SCRIPT + "1 / 0", status=1)
    assert "flip on" in captured.out
    assert "ZeroDivisionError" in captured.err
    assert "runpy" not in captured.err
    assert "SyntaxError" in explain("SCRIPT", text="def", status=1).err


def observe(call):
    found = []
    with launches.watching(lambda one: found.append(reports.make(one, reports.target_of(one)))):
        return call(), found


@triton.jit
def total(x, ids, out, n, HOW: tl.constexpr):
    i = tl.arange(0, 256)
    if HOW == "backwards":
        i = 255 - i
    elif HOW == "pairs":
        i = 2 * i
    elif HOW == "sparse":
        i = 9 * i
    elif HOW == "wrapped":
        i = (i + 5) % n
    elif HOW == "short period":
        i = i % 3
    elif HOW == "square":
        i = i * i % n
    elif HOW == "loaded":
        i = tl.load(ids + i)
    elif HOW == "scaled":
        i = i * (n - 99)
    elif HOW == "uniform":
        i = i * 0 + n
    tl.store(out, tl.sum(tl.load(x + i)))


@pytest.mark.parametrize(
    ("how", "verdict", "text", "loads_vectors"),
    [
        ("plain", "contiguous", "256 lanes in a row", True),
        ("backwards", "contiguous", "backwards", True),
        ("wrapped", "contiguous", "broken into runs by `%`", True),
        ("scaled", "tested", "which only run time knows", True),
        ("pairs", "strided", "2 elements apart, and are picked from whole vectors", True),
        ("sparse", "strided", "9 elements apart, and move one at a time", False),
        ("short period", "gathered", "period of 3", False),
        ("square", "gathered", "a product of two values", False),
        ("loaded", "gathered", "values from load `ids`", False),
        ("uniform", "broadcast", "read once", False),
    ],
)
def test_verdicts_are_true_of_the_code(how, verdict, text, loads_vectors):
    arguments = torch.ones(4000), torch.zeros(256, dtype=torch.int32), torch.zeros(1), 100, how
    kernel, (report,) = observe(lambda: total[(1,)](*arguments))
    (note,) = [note for note in report.notes if note.arguments == ["x"]]
    assert note.verdict == verdict
    assert text in note.text
    assert bool(re.search(r"load <\d\d? x float>", kernel.asm["llir"])) == loads_vectors


@pytest.mark.parametrize("is_irregular", [False, True])
def test_masks(is_irregular):
    @triton.jit
    def some(x, out, n, IRREGULAR: tl.constexpr):
        i = tl.arange(0, 1024)
        tl.store(out, tl.sum(tl.load(x + i, (i * i if IRREGULAR else i) < n)))

    _, (report,) = observe(lambda: some[(1,)](torch.ones(99), torch.zeros(1), 99, is_irregular))
    (note,) = [note for note in report.notes if note.topic == "load"]
    assert ("the mask becomes loop bounds" in note.text) != is_irregular


def test_rows_that_lie_anywhere_are_contiguous_and_prefetching_is_no_load():
    @triton.jit
    def bag(table, ids, out):
        j = tl.arange(0, 128)
        rows = tl.load(ids + tl.program_id(0) * 32 + tl.arange(0, 32))
        tl.store(out + j, tl.sum(tl.load(table + rows[:, None] * 128 + j[None, :]), 0))

    table, ids = torch.ones(32, 128), torch.arange(32)
    _, (report,) = observe(lambda: bag[(1,)](table, ids, torch.zeros(128)))
    loads = [(*note.arguments, note.text) for note in report.notes if note.topic == "load"]
    assert loads == [("ids", "32 lanes in a row"), ("table", "128 lanes in a row")]


def test_scatters_and_atomics():
    @triton.jit
    def spread(x, ids, out, counts):
        i = tl.arange(0, 64)
        at = tl.load(ids + i)
        tl.store(out + at, tl.load(x + i))
        tl.atomic_add(counts + at, 1)
        tl.store(x + i * 0, tl.load(out + i))

    x, ids = torch.ones(64), torch.arange(64)
    _, (report,) = observe(lambda: spread[(1,)](x, ids, x.clone(), ids.clone()))
    verdicts = {(note.topic, *note.arguments): note.verdict for note in report.notes}
    assert verdicts["store", "out"] == verdicts["store", "x"] == "scattered"
    assert verdicts["atomic", "counts"] == "lane by lane"


def test_kernels_of_torch_compile():
    from torch._inductor import config

    with config.patch(cpu_backend="triton", compile_threads=1):
        _, found = observe(lambda: torch.compile(lambda x: x.cos() * 3)(torch.ones(3000)))
    stores = [note for report in found for note in report.notes if note.topic == "store"]
    assert {(note.arguments[0], note.verdict) for note in stores} == {("out_ptr0", "contiguous")}
    # Inductor turns assertions on, but not those of overflow, which would each add a reduction.
    assert not any("reduction" in note.text for report in found for note in report.notes)
