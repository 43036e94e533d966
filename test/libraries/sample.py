"""A pytest plugin that runs the smallest case of each test function, and notes it in a journal.

Each file runs in a forked child, so a test that crashes or takes too much ends only itself, and
what it leaves behind reaches no other file. Tests that the journal holds are not run again.
"""

import gc
import json
import math
import os
import signal
import time
from pathlib import Path

import triton
from _pytest.runner import runtestprotocol


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, required=True)
    parser.addoption("--seconds", type=int, default=60, help="of processor time for one case")
    parser.addoption("--gibibytes", type=int, default=12, help="of resident memory for one case")


def read(journal):
    """The last word on each test."""
    lines = journal.read_text().splitlines() if journal.exists() else []
    return {row["test"]: row for row in map(json.loads, lines)}


def note(journal, test, outcome, cause="", **more):
    with journal.open("a") as file:
        file.write(json.dumps({"test": test, "outcome": outcome, "cause": cause} | more) + "\n")


def size(item):
    def numbers(value):
        if isinstance(value, list | tuple):
            return [number for member in value for number in numbers(member)]
        return [value] if type(value) is int and value > 0 else []

    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return math.prod(numbers([v for name, v in parameters.items() if "seed" not in name]))


def smallest_cases(items):
    functions = {}
    for item in items:
        functions.setdefault(item.nodeid.partition("[")[0], []).append(item)
    return [min(cases, key=size) for cases in functions.values()]


def pytest_configure(config):
    class Collection:
        def pytest_collectreport(self, report):
            if not report.passed:
                cause = str(report.longrepr).strip().splitlines()[-1]
                note(config.option.journal, report.nodeid, f"file {report.outcome}", cause)

    config.pluginmanager.register(Collection())


def run(items, options):
    launches = []
    triton.knobs.runtime.launch_enter_hook.add(launches.append)
    for item in items:
        note(options.journal, item.nodeid, "died")
        launches.clear()
        signal.setitimer(signal.ITIMER_PROF, options.seconds)
        start = time.process_time()
        reports = runtestprotocol(item, log=False)
        last = next((report for report in reports if not report.passed), reports[-1])
        crash = getattr(last.longrepr, "reprcrash", None)
        cause = last.longrepr[2] if last.skipped and not crash else getattr(crash, "message", "")
        more = {"launches": len(launches), "seconds": round(time.process_time() - start, 1)}
        note(options.journal, item.nodeid, last.outcome, cause, **more, text=last.longreprtext)


def wait_for(child, options):
    """Gives the outcome and its cause for a case that the child has not finished."""
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
        if pages * os.sysconf("SC_PAGE_SIZE") > options.gibibytes << 30:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            return "cut", f"over {options.gibibytes} GiB"
        time.sleep(0.1)
    if os.waitstatus_to_exitcode(ended[1]) == -signal.SIGPROF:
        return "cut", f"over {options.seconds} s"
    return "crashed", f"wait status {ended[1]}"


def pytest_runtestloop(session):
    options, cases = session.config.option, smallest_cases(session.items)
    gc.freeze()  # some suites collect after every test
    gc.unfreeze = lambda: None
    while True:
        done = read(options.journal)
        if not (left := [item for item in cases if item.nodeid not in done]):
            return True
        if not (child := os.fork()):
            try:
                run([item for item in left if item.path == left[0].path], options)
            finally:
                os._exit(0)
        ending = wait_for(child, options)
        last = next(reversed(read(options.journal).values()))
        if last["outcome"] == "died":
            note(options.journal, last["test"], *ending)
