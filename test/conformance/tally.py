"""A pytest plugin for running Triton's own language tests on the CPU.

It sorts each failure into a known exception or a real failure, keeps a journal so that a run can be
resumed, and ends with the counts that docs/compatibility.md quotes.
"""

import collections
import json
import random
import re
from pathlib import Path

import pytest

# A case is excused only if it ran, and failed in just this way: (test function, error, reason).
EXCEPTIONS = [
    (".*", r"(KeyError|Unknown key).*'(ptx|ttgir|sass|cubin)'", "inspects GPU code"),
    (".*", r"NVIDIA driver|not compiled with CUDA|No CUDA GPUs", "needs a GPU"),
    ("test_zero_strided_tensors", "invalid argument to exchangeDevice", "needs a GPU"),
    ("test_poison_return|test_disable_licm", r"assert '\S+' in '; ModuleID", "inspects GPU code"),
    ("test_pointer_arguments", "DID NOT RAISE", "expects a CPU tensor to be refused"),
]


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, help="log outcomes here; skip what it shows as done")
    parser.addoption("--sample", type=int, help="run only so many cases of each test function")


def pytest_configure(config):
    config.pluginmanager.register(Tally(config))


def case_name(nodeid):
    return nodeid[nodeid.rfind("/", 0, nodeid.index("::")) + 1 :]


class Tally:
    def __init__(self, config):
        self.sample = config.getoption("sample")
        self.journal = config.getoption("journal")
        self.is_worker = hasattr(config, "workerinput")
        self.outcomes = {}
        if self.journal and self.journal.exists():
            self.outcomes.update(map(json.loads, self.journal.read_text().splitlines()))
        done = [name for name, outcome in self.outcomes.items() if outcome != "failed"]
        self.done = set(config.workerinput["done"] if self.is_worker else done)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node):
        # A worker that replaces a crashed one must collect the same cases as the first did.
        node.workerinput["done"] = list(self.done)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.sample:
            functions = collections.defaultdict(list)
            for item in items:
                functions[item.path, item.originalname].append(item)
            items[:] = [
                item
                for cases in functions.values()
                for item in random.Random(0).sample(cases, len(cases))[: self.sample]
            ]
        items[:] = [item for item in items if case_name(item.nodeid) not in self.done]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed:
            error = f"{call.excinfo.exconly()}\n{call.excinfo.traceback[-1].statement}"
            for function, pattern, reason in EXCEPTIONS:
                if re.fullmatch(function, item.originalname) and re.search(pattern, error):
                    report.outcome, report.wasxfail = "skipped", reason
                    break
        return report

    def pytest_runtest_logreport(self, report):
        if self.is_worker or (report.when != "call" and report.passed):
            return
        outcome = "skips itself" if report.skipped else report.outcome
        if hasattr(report, "wasxfail"):
            known = any(report.wasxfail == reason for _, _, reason in EXCEPTIONS)
            outcome = report.wasxfail if known else "skips itself"
        self.outcomes[case_name(report.nodeid)] = outcome
        if self.journal:
            with self.journal.open("a") as journal:
                print(json.dumps([case_name(report.nodeid), outcome]), file=journal)

    def pytest_terminal_summary(self, terminalreporter):
        counts = collections.Counter(
            (name.partition("::")[0], outcome) for name, outcome in self.outcomes.items()
        )
        counts.update(("total", outcome) for outcome in self.outcomes.values())
        terminalreporter.section("conformance")
        for (file, outcome), count in sorted(counts.items()):
            terminalreporter.line(f"{file:28}{count:6}  {outcome}")

    def pytest_sessionfinish(self, session, exitstatus):
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self.outcomes:
            session.exitstatus = int("failed" in self.outcomes.values())
