"""Each patch of Triton and Inductor applies, or says that it did not."""

import os
import re
import subprocess
import sys

import pytest

from places import ROOT
from tilewright._triton import patching

# Triton finds no back end of ours by itself, so the script can change it before the patches come.
UNPATCHED = {"TRITON_BACKENDS_IN_TREE": "1"}
CHANGED_TRITON = """
import sys, warnings, triton
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime import Autotuner

stock = CUDABackend.add_stages
CUDABackend.hash = lambda self, salt: ""
del Autotuner.do_bench
with warnings.catch_warnings(record=True) as caught:
    from tilewright import cli
(warning,) = caught
print(warning.category.__name__, warning.message)
assert CUDABackend.add_stages is stock and "cache" not in vars(Autotuner)
sys.modules["torch"] = None
sys.exit(cli.main(["doctor"]))
"""


def python(script, **variables):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("first", ["triton", "tilewright", "torch._inductor.compile_fx"])
def test_every_patch_applies_whatever_is_imported_first(first):
    done = python(
        f"import {first}, importlib\n"
        "from tilewright._triton.patching import PATCHES, outcomes\n"
        "usual = [name for name in PATCHES if not name.startswith('virtual_')]\n"
        "for name in usual: importlib.import_module(PATCHES[name].after)\n"
        "assert [outcomes[name] for name in usual] == [None] * len(usual), outcomes"
    )
    assert done.returncode == 0, done.stderr
    assert "did not apply" not in done.stderr


def test_no_patch_imports_pytorch_or_loads_the_library():
    done = python("import sys, triton; print('torch' in sys.modules, *open('/proc/self/maps'))")
    assert done.stdout.startswith("False")
    assert "libtilewright" not in done.stdout


def test_one_warning_and_the_doctor_name_the_patches_that_did_not_apply():
    done = python(CHANGED_TRITON, **UNPATCHED)
    assert done.stdout, done.stderr
    warning, *rows = done.stdout.splitlines()
    (row,) = (row for row in rows if row.startswith("triton      error: "))
    assert warning.startswith("RuntimeWarning ")
    for text in (warning, row):
        assert re.findall(r"(\w+) \(\w+Error: ", text) == ["gpu_passes", "tuning_by_device"]
        assert "CUDABackend.hash(self), but it takes (self, salt)" in text
    assert done.returncode == 1


def test_a_patch_of_inductor_is_checked_when_its_module_arrives():
    done = python(
        "import triton, torch._inductor.config as config\n"
        "del config._config['max_autotune_gemm_backends']\n"
        "import torch._inductor.compile_fx"
    )
    assert done.returncode == 0, done.stderr
    assert re.search(
        r"did not apply: inductor_settings \(.*max_autotune_gemm_backends", done.stderr
    )


def test_the_manual_lists_every_patch():
    section = (ROOT / "docs/compatibility.md").read_text().split("## Patches")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE)) == set(patching.PATCHES)
