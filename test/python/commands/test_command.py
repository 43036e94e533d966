"""The `tilewright` command: its help, `doctor`, and its answers to bad input."""

import importlib.metadata
import os
import platform
import re

import pytest

import tilewright
from tilewright import cli
from tilewright.backend.compiler import ALL_LEVELS, LEVELS, host_target

FOREIGN = next(level for level in ALL_LEVELS if level not in LEVELS)


@pytest.fixture
def command(capsys, monkeypatch):
    """Gives the exit status, and all that was printed."""
    for name in list(os.environ):
        if name.startswith("TILEWRIGHT_"):
            monkeypatch.delenv(name)

    def run(*words, **variables):
        host_target.cache_clear()
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            try:
                status = cli.main(words)
            except SystemExit as stop:
                status = stop.code
        return status, "".join(capsys.readouterr())

    yield run
    host_target.cache_clear()


def test_version(command):
    assert command("--version") == (0, f"tilewright {importlib.metadata.version('tilewright')}\n")
    assert tilewright.__version__ == importlib.metadata.version("tilewright")


def test_help_lists_commands_that_each_have_their_own(command):
    status, text = command("--help")
    names = re.findall(r"^    ([\w-]+)", text, re.MULTILINE)
    assert status == 0
    assert {"doctor", "explain", "linalg", "guard-divrem"} <= set(names)
    for name in names:
        status, own = command(name, "--help")
        assert status == 0
        assert own.startswith(f"usage: tilewright {name}")
    assert command() == (2, text)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["expalin"], 2, "invalid choice: 'expalin'"),
        (["doctor", "now"], 2, "unrecognized arguments: now"),
        (["explain"], 2, "name the script to run"),
        (["explain", "missing.py"], 2, "there is no file missing.py"),
        (["explain", "--target", "h100", __file__], 2, "'h100' is neither an NVIDIA GPU"),
        (["explain", __file__, "--target"], 2, "expected one argument"),
        (["linalg", "missing.ttir"], 1, "No such file or directory: 'missing.ttir'"),
        (["guard-divrem", __file__], 1, f"{__file__}:1:"),
    ],
)
def test_bad_input(command, words, status, message):
    found, text = command(*words)
    assert (found, message in text) == (status, True), text


@pytest.mark.parametrize(
    ("variable", "value", "status", "line"),
    [
        ("TILEWRIGHT_CPU", LEVELS[0], 0, f"processor   {LEVELS[0]}, because TILEWRIGHT_CPU says"),
        ("TILEWRIGHT_CPU", FOREIGN, 1, f"is {FOREIGN}, but this processor runs at most"),
        ("TILEWRIGHT_CPU", "pentium", 1, "processor   error: 'pentium' is not a value of"),
        ("TILEWRIGHT_THREADS", "many", 1, "'many' is not a value of TILEWRIGHT_THREADS"),
        ("TILEWRIGHT_GPU", "0", 0, "GPU passes  off, because TILEWRIGHT_GPU is 0"),
        ("TILEWRIGHT_GPU", "off", 1, "GPU passes  error: on, since 'off' is not a value of"),
        ("TILEWRIGHT_CHECK", "0", 0, "checks      off"),
        ("TILEWRIGHT_CHECK", "1", 0, "checks      bounds, division, races, reads"),
        ("TILEWRIGHT_CHECK", "every", 1, "checks      error: 'every' is not a value of"),
        ("TILEWRIGHT_CHECKS", "1", 0, "TILEWRIGHT_CHECKS means nothing: is it TILEWRIGHT_CHECK?"),
        ("TILEWRIGHT_WAIT_SECONDS", "9", 0, "variables   TILEWRIGHT_WAIT_SECONDS=9"),
        ("TILEWRIGHT_WAIT_SECONDS", "forever", 1, "'forever' is not a value of TILEWRIGHT_WAIT"),
        ("TRITON_DEFAULT_BACKEND", "cpu", 0, "cpu, because TRITON_DEFAULT_BACKEND says so"),
        ("TRITON_DEFAULT_BACKEND", "tpu", 1, "names 'tpu', which Triton does not have"),
        ("TRITON_INTERPRET", "1", 0, "back end    Triton's interpreter"),
        ("TRITON_CACHE_DIR", f"{__file__}/cache", 0, "which cannot be written"),
    ],
)
def test_doctor(command, variable, value, status, line):
    found, text = command("doctor", **{variable: value})
    assert (found, line in text) == (status, True), text
    assert len(text.splitlines()) == 10


@pytest.mark.parametrize(
    ("library", "fault"),
    [(("glibc", "2.12"), "is too old: it has glibc 2.12"), (("", ""), "has no glibc")],
)
def test_doctor_on_a_system_that_cannot_load_the_library(command, monkeypatch, library, fault):
    monkeypatch.setattr(platform, "libc_ver", lambda: library)
    status, text = command("doctor")
    assert status == 1
    assert re.match(rf"tilewright: this system {fault}, and .* needs glibc 2\.\d\d or later", text)
