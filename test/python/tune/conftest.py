import pytest

from tilewright._tune import report


@pytest.fixture(autouse=True)
def fresh_report(monkeypatch):
    monkeypatch.setattr(report, "_tuned", [])
    monkeypatch.setattr(report, "_untuned", {})
    monkeypatch.setattr(report, "_ensure_table", lambda: None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.json"
