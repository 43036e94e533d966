"""What a tuning process prints: a line as each kernel starts, and a table at the end."""

import atexit
import functools
import statistics
import sys

from tilewright._tune.profile import Entry

IDLE = "its launches so far skip most of its loads"

_tuned: list[tuple[Entry, float]] = []
_untuned: dict[str, str] = {}


def _say(text: str) -> None:
    _ensure_table()
    print(f"tilewright: {text}", file=sys.stderr, flush=True)


def start(name: str, programs: int) -> None:
    _say(f"tuning {name} on {programs} programs")


def finish(entry: Entry, seconds: float) -> None:
    _tuned.append((entry, seconds))
    if _untuned.get(entry["name"]) == IDLE:
        del _untuned[entry["name"]]
    times = entry["microseconds"]
    _say(f"tuned {entry['name']} from {times['default']} to {times['tuned']} us in {seconds:.0f} s")


def refuse(name: str, reason: str) -> None:
    if name not in _untuned:
        _untuned[name] = reason
        _say(f"{name} is left untuned: {reason}")


def _choice(entry: Entry) -> str:
    options = [f"{name}={value}".lower() for name, value in entry["options"].items()]
    folded = [f"{len(entry['constants'])} constants"] if entry["constants"] else []
    return ", ".join(options + folded) or "default"


def table() -> str:
    width = max(map(len, ["kernel", *_untuned, *(entry["name"] for entry, _ in _tuned)]))
    lines = [f"{'kernel':{width}}  stock us  default us  tuned us   speed  seconds  choice"]
    speeds = []
    for entry, seconds in _tuned:
        stock, default, tuned = (entry["microseconds"][k] for k in ("stock", "default", "tuned"))
        speeds.append(stock / tuned)
        lines.append(
            f"{entry['name']:{width}}{stock:10.1f}{default:12.1f}{tuned:10.1f}{speeds[-1]:7.2f}x"
            f"{seconds:9.1f}  {_choice(entry)}"
        )
    lines += [f"{name:{width}}  untuned: {reason}" for name, reason in _untuned.items()]
    if speeds:
        mean, median = statistics.geometric_mean(speeds), statistics.median(s for _, s in _tuned)
        lines.append(f"{mean:.2f}x stock in the geometric mean; {median:.1f} s in the median")
    return "\n".join(lines)


@functools.cache
def _ensure_table() -> None:
    atexit.register(lambda: print(table(), file=sys.stderr))
