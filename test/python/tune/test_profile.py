"""The profile as a file: what opens, what is refused, and what is never lost."""

import fcntl
import json
import multiprocessing
import os
import runpy
from pathlib import Path

import pytest
import triton

import tilewright
from tilewright import ProfileError, cli
from tilewright._tune import profile
from tilewright._tune.profile import Profile
from tune import workloads
from tune.workloads import Bench, choices, launch_add, process

# As the first release with profiles wrote it. Never change this file.
FORMAT_1 = Path(__file__).with_name("format-1.json")
ENTRY = {"name": "k", "kernel": "0", "gpu": "g", "triton": "3.6.0", "programs": 1}
ENTRY |= {"constants": {}, "options": {}}


def profile_with(**fields):
    return json.dumps({"format": 1, "kernels": [ENTRY | fields], "configs": []})


def warps_under(path, **named):
    with process(path, **named) as launched:
        launch_add()
    return launched[0].num_warps


def test_a_profile_of_format_1_is_followed_and_kept(path):
    path.write_bytes(FORMAT_1.read_bytes())
    assert warps_under(path) == (8 if triton.__version__ == "3.6.0" else 4)
    Profile(path).add("kernels", [])
    assert path.read_bytes() == FORMAT_1.read_bytes()


@pytest.fixture
def tuned(path):
    with process(path, Bench(lambda metadata: 10 - (metadata.num_warps == 8))):
        launch_add()
    return path


@pytest.mark.parametrize(
    "edit",
    [
        {"gpu": "NVIDIA H200"},
        {"triton": "3.5.0"},
        {"kernel": "0123456789abcdef"},
        {"options": {"num_warps": 8, "of_a_later_release": 1}},
        {"constants": {"gone": 1}},
    ],
)
def test_a_stale_entry_is_ignored_and_stays(tuned, edit):
    contents = json.loads(tuned.read_text()) | {"note": "for the nightly job"}
    contents["kernels"][0] |= edit
    tuned.write_text(json.dumps(contents))
    assert warps_under(tuned) == 4
    assert warps_under(tuned, bench=Bench(lambda metadata: metadata.num_warps != 2 or 0.5)) == 2
    after = json.loads(tuned.read_text())
    assert contents["kernels"][0] in after["kernels"] and after["note"] == contents["note"]


def test_an_entry_outlives_the_kernels_place(tuned, tmp_path):
    moved = tmp_path / "moved.py"
    moved.write_text("\n" * 9 + Path(workloads.__file__).read_text())
    with process(tuned) as launched:
        launch_add(kernel=triton.jit(runpy.run_path(str(moved))["add_rows"]))
    assert launched[0].num_warps == 8


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_that_windows_has_saved_opens(tuned, encoding):
    tuned.write_text(tuned.read_text(), encoding, newline="\r\n")
    assert warps_under(tuned) == 8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (profile_with()[:40], "not JSON: .* line 1"),
        ("<<<<<<< HEAD\n" + profile_with(), "not JSON"),
        ("[]", "no tuning profile"),
        ('{"name": "a package"}', "no tuning profile"),
        ('{"format": 2}', "has format 2"),
        ('{"format": 1, "kernels": {}}', '"kernels" must be a list'),
        ('{"format": 1, "kernels": [{}]}', 'entry 1 of "kernels" has no "name"'),
        (profile_with(constants={"n": "4"}), '"constants" cannot be'),
        (profile_with(options={"num_warps": 3}), '"num_warps" cannot be 3'),
    ],
)
@pytest.mark.parametrize("bench", [None, Bench(None)])
def test_a_damaged_profile_is_named_and_left_alone(path, text, cause, bench):
    path.write_text(text)
    with process(path, bench), pytest.raises(tilewright.ProfileError, match=f"{path}: .*{cause}"):
        launch_add()
    assert path.read_text() == text and list(path.parent.iterdir()) == [path]


def test_a_missing_profile_is_a_warning_and_a_missing_folder_an_error(path):
    with pytest.warns(RuntimeWarning, match="there is no profile"):
        assert warps_under(path) == 4
    with pytest.raises(tilewright.ProfileError, match="cannot be written: No such file"):
        warps_under(path / "below", bench=Bench(None))


def add_twenty(path, name):
    for programs in range(20):
        Profile(path).add("kernels", [ENTRY | {"name": name, "programs": programs}, ENTRY])


def test_processes_add_to_one_profile_through_a_link(path):
    path.touch(0o640)
    (link := path.with_name("link.json")).symlink_to(path)
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=add_twenty, args=(link, name)) for name in "abcd"]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert len(choices(path)) == 81 and link.is_symlink() and path.stat().st_mode & 0o777 == 0o640


def test_the_command_checks_the_profile_before_it_runs_the_script(path, capsys):
    path.write_text("{")
    assert cli.main(["tune", "--profile", str(path), __file__]) == 1
    assert "is not JSON" in capsys.readouterr().err


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(path, path)])
def test_what_is_no_file_is_neither_read_nor_replaced(path, make):
    make(path)
    with pytest.raises(ProfileError, match="not a regular file"):
        Profile(str(path))


def test_a_repeated_key_is_damage(path):
    path.write_text('{"format": 1, "kernels": [], "configs": [], "kernels": []}')
    with pytest.raises(ProfileError, match="same key twice"):
        Profile(str(path))


def test_a_folder_that_stays_locked_is_reported(path, monkeypatch):
    monkeypatch.setattr(profile, "_LOCK_SECONDS", 0)
    fcntl.flock(folder := os.open(path.parent, os.O_RDONLY), fcntl.LOCK_EX)
    with pytest.raises(ProfileError, match="keeps its folder locked"):
        Profile(str(path)).add("kernels", [])
    os.close(folder)


def test_only_1_turns_tuning_on(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_TUNE", "off")
    with pytest.raises(ProfileError, match="use 0 or 1"):
        profile.is_tuning()
