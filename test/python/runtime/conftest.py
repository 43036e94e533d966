"""Runs a script in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    def run(*parts, **environment):
        script = tmp_path / "script.py"
        script.write_text("".join(map(textwrap.dedent, parts)))
        done = subprocess.run(
            [sys.executable, script],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
