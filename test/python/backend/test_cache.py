"""A cache that is damaged, foreign or unwritable costs a compilation, and never a wrong result."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl

from tilewright.backend.compiler import host_target

pytestmark = pytest.mark.usefixtures("on_cpu", "cache")


@triton.jit
def fill(x, VALUE: tl.constexpr):
    tl.store(x, VALUE)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def launch(value=0x12345678):
    """As a new process would. Gives whether the cache served, and the folder of the kernel."""
    fill.device_caches.clear()
    x, hits = torch.zeros(1, dtype=torch.int32), []
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.listener = lambda *, cache_hit, **rest: hits.append(cache_hit)
        kernel = fill[(1,)](x, value)
    assert x.item() == value
    return *hits, Path(kernel.metadata_group["fill.o"]).parent


def flip_a_bit(data):
    """In the object file, one of the value that the kernel stores."""
    at = max(data.find((0x12345678).to_bytes(4, "little")), 0) or len(data) // 2
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "empty": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "one bit": lambda path: path.write_bytes(flip_a_bit(path.read_bytes())),
    "no text": lambda path: path.write_bytes(b"\xff\xfe\xfd"),
    "other json": lambda path: path.write_text('{"child_paths": [1]}'),
    "missing": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_mended(damage):
    was_hit, folder = launch()
    files = sorted(folder.iterdir())
    assert not was_hit
    assert {"fill.o", "fill.json", "__grp__fill.json"} < {file.name for file in files}
    for file in files:
        DAMAGE[damage](file)
        assert [launch()[0], launch()[0]] == [False, True], file


def transplant(source, target):
    """Copies a whole entry, and mends the paths in it."""
    shutil.copytree(source, target, dirs_exist_ok=True)
    group = target / "__grp__fill.json"
    group.write_text(group.read_text().replace(source.name, target.name))
    assert json.loads(group.read_text())["child_paths"]["fill.o"] == str(target / "fill.o")


def test_another_kernels_files_are_not_run():
    transplant(launch(1)[1], launch(2)[1])
    assert not launch(2)[0]


@pytest.mark.parametrize("other", [("avx512bf16", "sapphirerapids"), ("baseline", "nocona")])
def test_a_cache_from_another_processor(monkeypatch, other):
    with monkeypatch.context() as patch:
        patch.setattr("tilewright.backend.compiler.host_target", lambda: other)
        fill.device_caches.clear()
        kernel = fill.warmup(torch.int32, 5, grid=(1,))
    assert kernel.metadata.arch == other[0]
    was_hit, folder = launch(5)
    assert was_hit == (other == host_target())
    if not was_hit:
        transplant(Path(kernel.metadata_group["fill.o"]).parent, folder)
        assert not launch(5)[0]


def test_a_writer_killed_before_any_of_its_files(cache):
    def die_at_rename(count):
        def replace(*paths, rename=os.replace):
            nonlocal count
            if (count := count - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            rename(*paths)

        os.replace = replace
        launch()

    for renames in range(len(list(launch()[1].iterdir()))):
        shutil.rmtree(cache)
        if (child := os.fork()) == 0:
            try:
                die_at_rename(renames)
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        assert [launch()[0], launch()[0]] == [False, True]


def unwritable(cache, code):
    """File modes do not stop root, so the system calls fail here instead."""

    def mkdir(path, *rest, stock=os.mkdir, **named):
        if Path(path).is_relative_to(cache) and not Path(path).exists():
            raise OSError(code, os.strerror(code), path)
        stock(path, *rest, **named)

    return mock.patch.object(os, "mkdir", mkdir)


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC])
def test_a_read_only_or_full_cache_still_serves(cache, code):
    launch(1)
    (launch(2)[1] / "fill.o").write_bytes(b"")
    message = f"cannot be written.*{os.strerror(code)}"
    with unwritable(cache, code):
        assert launch(1)[0]
        with pytest.warns(RuntimeWarning, match=message) as warned:
            assert [launch(damaged_or_new)[0] for damaged_or_new in (2, 3)] == [False, False]
    assert sum(warning.category is RuntimeWarning for warning in warned) == 1


def test_a_cache_folder_that_cannot_exist(cache):
    cache.write_text("a file")
    with pytest.warns(RuntimeWarning, match="cannot be written"):
        assert not launch()[0]
