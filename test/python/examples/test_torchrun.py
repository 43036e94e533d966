"""examples/train_transformer.py trains in two processes, which talk over loopback."""

import os
import re
import subprocess
import sys

import pytest

from places import ROOT


def test_two_processes_train_as_one_does(tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    variables = {
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path),
        "TRITON_CACHE_DIR": str(tmp_path / "triton"),
    }
    done = subprocess.run(
        [*command, ROOT / "examples/train_transformer.py"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"loss (\S+) +eager (\S+)", done.stdout)
    losses, eager = ([float(text) for text in column] for column in zip(*rows, strict=True))
    assert losses == pytest.approx(eager, rel=1e-4)
    assert losses[-1] < 0.8 * losses[0]
    assert len(list(tmp_path.glob("triton/*/triton_*.o"))) > 5
