"""scripts/check-structure.py, which `make lint` runs, finds what it is meant to."""

import subprocess
import sys

import pytest

from places import ROOT

SOUND = {
    "lib/CPU/Pipeline.cpp": '#include "CPU/Grid/Grid.h"\n#include "CPU/Pipeline.h"',
    "lib/CPU/Grid/Grid.h": '#include "mlir/IR/Value.h"\n// Measured with AVX2.\nint axes, sm;',
    "lib/CPU/Target/X86.cpp": 'auto name = "avx2";',
    "runtime/Processor.h": "enum { Avx2 };",
    "python/p/__init__.py": "from p import a",
    "python/p/a.py": "from p import b",
    "python/p/b.py": "import os",
}


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("lib/CPU/Grid/Grid.cpp", '#include "CPU/Grid/Grid.h"', None),
        ("lib/CPU/Grid/Grid.cpp", '#include "CPU/Pipeline.h"', "Grid.cpp:1: #include"),
        ("python/p/b.py", "def f():\n    import p.a", "b.py:2: import p.a"),
        ("python/p/b.py", "from . import a", "b.py:1: from . import a"),
        ("python/p/b.py", "from p import VERSION", "__init__.py:1: from p import a"),
        ("lib/CPU/Grid/Grid.cpp", "/* x86\n */ bool hasAvx512;", ":2: only a target may name"),
        ("runtime/Launch.cpp", 'auto name = "//sm_90";', "may name 'sm_90'"),
    ],
)
def test_faults_are_named(tmp_path, file, text, fault):
    for name, contents in (SOUND | {file: text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(contents)
    command = [sys.executable, ROOT / "scripts/check-structure.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (int(bool(fault)), "")
    assert fault in done.stdout if fault else not done.stdout
