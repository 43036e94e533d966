"""The `run` command."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HEAD = "import torch, triton\nimport triton.language as tl\n"


def run(*words):
    command = [sys.executable, "-m", "tilewright", "run", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def written(path, text):
    path.write_text(HEAD + textwrap.dedent(text))
    return path


def test_a_program_sees_a_cuda_device():
    tests = Path(__file__).with_name("on_device.py")
    result = run("--check", "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", tests)
    assert result.returncode == 0, result.stdout
    assert "torch.compile compiled nothing" in result.stderr


def test_the_run_ends_with_a_tally_and_the_programs_status(tmp_path):
    tests = written(
        tmp_path / "test_library.py",
        """
        from triton.experimental import gluon

        @triton.jit
        def fill(x):
            tl.store(x + tl.arange(0, 8), 1)

        @triton.jit
        def shuffle(x):
            text: tl.constexpr = "shfl.sync.bfly.b32 $0, $1, 1, 31, -1;"
            tl.store(x, tl.inline_asm_elementwise(text, "=r,r", [tl.load(x)], tl.int32, True, 1))

        @gluon.jit
        def low(x):
            pass

        def ints(n):
            return torch.zeros(n, dtype=torch.int32, device="cuda")

        def test_sound():
            assert torch.cuda.get_device_capability() == (8, 0)
            fill[(1,)](ints(8))

        def test_short():
            fill[(1,)](ints(7))

        def test_refused():
            shuffle[(1,)](ints(1))

        def test_gluon():
            low[(1,)](ints(1))

        def test_compiled():
            torch.ops._C.rms_norm(ints(1))

        def test_extension():
            __import__("causal_conv1d_cuda").causal_conv1d_fwd(ints(1))
        """,
    )
    result = run("--cuda", "sm_80", "--check", "-m", "pytest", "-rs", "--rootdir", tmp_path, tests)
    assert result.returncode == 1
    assert "2 failed, 1 passed, 3 skipped" in result.stdout
    assert "Gluon kernels need a real GPU" in result.stdout
    assert "it needs the compiled CUDA operator _C::rms_norm" in result.stdout
    assert "operator causal_conv1d_cuda.causal_conv1d_fwd" in result.stdout
    assert "tilewright: 1 kernels run, 1 checked, 2 refused" in result.stderr
    assert "'shfl.sync.bfly.b32' is not supported" in result.stderr
    assert "faulty: fill: " in result.stderr


def test_all_configs_finds_a_wrong_configuration(tmp_path):
    script = written(
        tmp_path / "tuned.py",
        """
        @triton.autotune([triton.Config({"BLOCK": n}) for n in (128, 256, 64)], key=[])
        @triton.jit
        def bump(x, n, BLOCK: tl.constexpr):
            i = tl.arange(0, BLOCK)
            tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)

        x = torch.zeros(int(__import__("sys").argv[1]), device="cuda")
        bump[(1,)](x, len(x))
        assert (x == 1).all() and bump.best_config.kwargs["BLOCK"] == 128
        """,
    )
    assert run(script, 100).returncode == 0
    assert run("--all-configs", script, 60).returncode == 0
    result = run("--all-configs", script, 100)
    assert result.returncode == 1
    assert "two configurations of `bump` disagree on `x` in 36 of 100 elements" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"), [(["--cuda", "gfx942", "x.py"], "is no NVIDIA GPU"), ([], "script")]
)
def test_a_wrong_command_is_refused(words, cause):
    result = run(*words)
    assert result.returncode == 2
    assert cause in result.stderr
