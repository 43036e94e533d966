"""Runs other libraries' own GPU tests, unedited and checked, on the virtual device.

    python suites.py FOLDER [SUITE ...]

The libraries go into FOLDER, and so do the journals. Delete a journal to run its suite again.
"""

import argparse
import collections
import concurrent.futures
import os
import re
import subprocess
import sys
import tarfile
import urllib.parse
import urllib.request
from pathlib import Path
from typing import NamedTuple

import sample

HERE = Path(__file__).parent
LEAST_SHARE = 0.95


class Suite(NamedTuple):
    # A release on PyPI, or a commit on GitHub where the release has no tests.
    source: str
    tests: str
    # For pip, without their dependencies.
    packages: str = ""
    # A release on PyPI that has no wheel. The tests need its Python alone.
    unbuilt: str = ""


LIGER = "liger_kernel==0.8.7"
SUITES = {
    "liger": Suite(LIGER, "test/transformers"),
    # On Hopper, it refuses to run some kernels under Triton 3.6.
    "fla": Suite(
        "fla-org/flash-linear-attention@bc3b101d", "tests/modules tests/ops", "triton==3.7.1"
    ),
    "mamba": Suite(
        "state-spaces/mamba@e9594ce1",
        "tests/ops/triton tests/test_determinism.py",
        unbuilt="causal_conv1d==1.7.0",
    ),
    "vllm": Suite(
        "vllm==0.35.0",
        (HERE / "vllm-tests.txt").read_text(),
        # Some tests need `-x` to give -0.0, as it does from Triton 3.8.
        "vllm==0.35.0 compressed-tensors==0.20.1 xgrammar==0.2.9 torchvision==0.26.0 triton==3.8.0",
    ),
    "sample": Suite(
        LIGER, " ".join(f"test/transformers/test_{name}.py" for name in ("dyt", "tvd", "softmax"))
    ),
}


def install(target, *words):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target"]
    subprocess.run([*command, target, *words], check=True)


def unpack_release(source, folder, wanted):
    """pip would build the source distribution to read its metadata."""
    name, version = source.split("==")
    ask = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    index = os.environ.get("PIP_INDEX_URL") or subprocess.getoutput(" ".join(ask) + " 2>/dev/null")
    page = f"{(index or 'https://pypi.org/simple').rstrip('/')}/{name.replace('_', '-')}/"
    links = urllib.request.urlopen(page).read().decode()
    link = re.search(rf'href="([^"#]*{name}-{re.escape(version)}\.tar\.gz)', links)[1]
    stream = urllib.request.urlopen(urllib.parse.urljoin(page, link))
    with tarfile.open(fileobj=stream, mode="r|gz") as archive:
        for member in archive:
            member.name = member.name.partition("/")[2]
            if member.name.startswith(wanted):
                archive.extract(member, folder, filter="data")


def prepare(suite, root):
    """Gives the folder of its tests, and the path that they need."""
    folder = root / re.split("[=@]", suite.source.rpartition("/")[2])[0]
    if not folder.exists() and "@" in suite.source:
        repository, commit = suite.source.split("@")
        subprocess.run(
            ["git", "clone", "-q", f"https://github.com/{repository}", folder], check=True
        )
        subprocess.run(["git", "-C", folder, "checkout", "-q", commit], check=True)
    elif not folder.exists():
        # Its own copy of the package would hide the installed one.
        unpack_release(suite.source, folder, ("test", "src"))
    common, own = root / "common-packages", root / f"{folder.name}-packages"
    if not common.exists():
        install(common, "--requirement", HERE / "common-requirements.txt")
    if suite.packages and not own.exists():
        if (listed := HERE / f"{folder.name}-requirements.txt").exists():
            install(own, "--requirement", listed)
        install(own, "--no-deps", "--only-binary", ":all:", *suite.packages.split())
    if suite.unbuilt and not own.exists():
        unpack_release(suite.unbuilt, own, suite.unbuilt.partition("==")[0] + "/")
    return folder, [HERE, folder, own, common]


def run(name, folder, path, journal):
    variables = {"PYTHONPATH": os.pathsep.join(map(str, path)), "OMP_NUM_THREADS": "1"}
    variables |= {"HF_HUB_OFFLINE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "tilewright", "run", "--cuda", "sm_90", "--check", "-m"]
    command += ["pytest", "-p", "sample", "-c", os.devnull, "--rootdir", ".", "--confcutdir", "."]
    command += ["--continue-on-collection-errors", f"--journal={journal}"]
    with journal.with_suffix(".log").open("w") as log:
        words = [*command, *SUITES[name].tests.split()]
        subprocess.run(words, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)


def report(name, journal):
    """Whether enough pass. A test that failed counts even if it had launched no kernel yet."""
    counts, causes = collections.Counter(), collections.defaultdict(list)
    for test, row in sample.read(journal).items():
        is_idle = row["outcome"] == "passed" and not row["launches"]
        counts["passed without a kernel" if is_idle else row["outcome"]] += 1
        if row["outcome"] != "passed":
            causes[row["outcome"], row["cause"].partition("\n")[0][:200]].append(test)
    tried = sum(counts[outcome] for outcome in ("passed", "failed", "cut", "crashed"))
    print(f"{name}: {counts['passed']} of {tried} pass; {dict(counts)}")
    for (outcome, cause), tests in sorted(causes.items()):
        print(f"{len(tests):5} {outcome}: {cause} ({tests[0].rpartition('/')[2][:70]})")
    return tried > 0 and counts["passed"] >= LEAST_SHARE * tried


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("names", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    arguments = parser.parse_args()
    root, names = arguments.folder, arguments.names or [n for n in SUITES if n != "sample"]
    root.mkdir(parents=True, exist_ok=True)
    journals = {name: root / f"{name}.jsonl" for name in names}
    prepared = {name: prepare(SUITES[name], root) for name in names}
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda name: run(name, *prepared[name], journals[name]), names))
    return not all([report(name, journal) for name, journal in journals.items()])


if __name__ == "__main__":
    sys.exit(main())
