"""Declares patches, and applies each as soon as the module that it waits for has been imported.

    @patch("triton.compiler.CompiledKernel._init_handles(self)")
    def name_of_the_patch(stock):
        return [lambda kernel: stock(kernel)]

The function gets what its targets are now, and gives their replacements. If any target is not as
declared, or the function raises, nothing is replaced.
"""

import functools
import inspect
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

PATCHES: dict[str, "patch"] = {}
# By name, for each patch that has been tried: why it did not apply, or None.
outcomes: dict[str, str | None] = {}


class patch:
    """Waits for the module `after`. If `when()` is then false, the patch is not needed."""

    def __init__(
        self, *targets: str, after: str = "triton", when: Callable[[], bool] | None = None
    ) -> None:
        self.targets, self.after, self.when = targets, after, when

    def __call__(self, replace: Callable[..., Sequence[Any]]) -> None:
        self.replace = replace
        PATCHES[replace.__name__] = self


def _find(target: str) -> tuple[Any, str, Any]:
    """The owner, the name and the value of `owner.name(parameters)`, which may end in `...`.

    A target without brackets is an attribute that the methods give each instance.
    """
    path, brackets, parameters = target.partition("(")
    place, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(place)
    methods = filter(inspect.isfunction, vars(owner).values())
    if not brackets and any(name in each.__code__.co_names for each in methods):
        return owner, name, None
    value = getattr(owner, name)
    function = getattr(value, "fget", getattr(value, "func", value))  # of a property
    found, expected = list(inspect.signature(function).parameters), re.findall(r"\w+", parameters)
    if expected != (found[: len(expected)] if "..." in parameters else found):
        raise TypeError(f"expected {target}, but it takes ({', '.join(found)})")
    return owner, name, value


def _apply(each: patch) -> str | None:
    try:
        if each.when and not each.when():
            return None
        found = [_find(target) for target in each.targets]
        replacements = each.replace(*(stock for _, _, stock in found))
    except Exception as error:  # whatever it is, Triton must still import
        return f"{type(error).__name__}: {error}"
    for (owner, name, stock), new in zip(found, replacements, strict=True):
        setattr(owner, name, functools.wraps(stock)(new) if inspect.isfunction(new) else new)
    return None


def _waiting(module: str) -> list[str]:
    return [name for name, each in PATCHES.items() if each.after == module and name not in outcomes]


def describe_failures(tried: dict[str, str | None]) -> str:
    failed = "; ".join(f"{name} ({why})" for name, why in tried.items() if why)
    return failed and f"these patches of Tilewright did not apply: {failed}"


def _apply_all(module: str) -> None:
    tried = {name: _apply(PATCHES[name]) for name in _waiting(module)}
    outcomes.update(tried)
    if failed := describe_failures(tried):
        warnings.warn(failed, RuntimeWarning, 1)


class _Spec(ModuleSpec):
    """Notices the end of an import, even of one that began before this package's did."""

    def __setattr__(self, name: str, value: Any) -> None:
        # Other threads wait for the module until this flag is cleared.
        if name == "_initializing" and not value and self.name in sys.modules:
            _apply_all(self.name)
        super().__setattr__(name, value)


class _Finder:
    """Lets the other finders find a module that a patch waits for, and watches its import."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for other in sys.meta_path[sys.meta_path.index(self) + 1 :] if _waiting(name) else ():
            if spec := other.find_spec(name, path, target):
                spec.__class__ = _Spec
                return spec
        return None


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    for module in dict.fromkeys(each.after for each in PATCHES.values()):
        spec: Any = getattr(sys.modules.get(module), "__spec__", None)
        if getattr(spec, "_initializing", False):
            spec.__class__ = _Spec
        elif spec:
            _apply_all(module)
