"""A pytest plugin that skips a test when it turns out to need a real GPU."""

import re
from collections.abc import Generator
from typing import Any

import pytest

from tilewright._virtual import NeedsGpu

_COMPILED_OPERATOR = "it needs the compiled CUDA operator {}"
_REASONS = [
    (AttributeError, r"'_OpNamespace' '(\w+)' object has no attribute '(\w+)'", _COMPILED_OPERATOR),
    (
        NotImplementedError,
        r"Could not run '(\w+)::([\w.]+)' .* 'CPU' backend\. This",
        _COMPILED_OPERATOR,
    ),
    (ImportError, r"(libcu\w+\.so[.\d]*): cannot open", "it needs code that is linked with {}"),
    (OSError, r"(libcu\w+\.so[.\d]*): cannot open", "it needs code that is linked with {}"),
]


def reason_to_skip(error: BaseException | None) -> str | None:
    while error is not None:
        if isinstance(error, NeedsGpu):
            return str(error)
        for kind, pattern, reason in _REASONS:
            if isinstance(error, kind) and (found := re.search(pattern, str(error))):
                return reason.format("::".join(found.groups()))
        error = error.__cause__
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, Any]:
    report = yield
    if report.failed and call.excinfo and (reason := reason_to_skip(call.excinfo.value)):
        path, line, _ = item.reportinfo()
        report.outcome = "skipped"
        report.longrepr = str(path), (line or 0) + 1, f"Skipped: virtual device: {reason}"
    return report
