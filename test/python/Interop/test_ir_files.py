"""IR files read the same however an editor or a shell has saved them."""

import subprocess

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from places import ROOT
from tilewright import _compat, _native
from tilewright.backend.compiler import CpuBackend
from tilewright.cli import main

TESTS = ROOT / "test"
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.fixture(params=SAVED)
def both(request, tmp_path):
    """Gives what `read` makes of a clean file, after checking that of the other."""

    def compare(read, text):
        clean, other = tmp_path / "clean", tmp_path / "größe 核"
        clean.write_bytes(text.encode())
        other.write_bytes(SAVED[request.param](text))
        result = read(clean).replace(str(clean).encode(), b"FILE")
        assert read(other).replace(str(other).encode(), b"FILE") == result
        return result

    return compare


@pytest.fixture
def command(capsysbinary):
    def reader(name):
        def read(path):
            main([name, str(path)])
            return b"".join(capsysbinary.readouterr())

        return read

    return reader


def test_tilewright_opt(both):
    def read(path):
        return subprocess.check_output([_native.PACKAGE / "tilewright-opt", path])

    output = both(read, (TESTS / "Interop/Inputs/generic.ttir").read_text("utf-8"))
    assert rb'@"gr\C3\B6\C3\9Fe"' in output
    assert b"parent = #ttg.blocked<{sizePerThread" in output


def test_the_export(both, command):
    text = (TESTS.parent / "examples/c_api/axpy.ttir").read_text().replace("@axpy", '@"größe"')
    assert rb'func.func @"gr\C3\B6\C3\9Fe"' in both(command("linalg"), text)
    assert b"FILE:4:14: " in both(command("linalg"), text.replace("tt.get_program_id", "what"))


def test_the_export_of_descriptors_which_triton_reads_first(both, command):
    @triton.jit
    def clear(x):
        tl.make_tensor_descriptor(x, [16], [1], [16]).store([0], tl.zeros([16], tl.float32))

    backend = CpuBackend(GPUTarget("cpu", "baseline", 32))
    source = triton.compiler.ASTSource(clear, {"x": "*fp32"})
    text = str(_compat.run_front_end(source, backend, backend.parse_options({})))
    assert "!tt.tensordesc" in text
    assert b"func.func @clear" in both(command("linalg"), text)


def test_llvm_ir(both, command):
    text = (TESTS / "Transforms/Inputs/masked-division.ll").read_text()
    assert b"freeze" in both(lambda path: command("guard-divrem")(path).split(b"\n", 2)[2], text)
