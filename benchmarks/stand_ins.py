"""Import a few modules of a large package. Its other modules become inert stand-ins."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock


@dataclass
class StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    packages: Collection[str]
    is_real: Callable[[str], object]
    # What a stand-in gives for these names. Any other name is a mock.
    known: Mapping[str, Any]

    def load(self, name: str) -> ModuleType:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        return importlib.import_module(name)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name.partition(".")[0] not in self.packages or self.is_real(name):
            return None
        found = importlib.machinery.PathFinder.find_spec(name, path)
        spec = importlib.machinery.ModuleSpec(name, self, is_package=True)
        spec.submodule_search_locations = list(found and found.submodule_search_locations or [])
        return spec

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Any:
            child = f"{module.__name__}.{name}"
            if name.startswith("__"):
                raise AttributeError(name)
            if self.is_real(child):
                return importlib.import_module(child)
            return self.known[name] if name in self.known else MagicMock(name=child)

        module.__getattr__ = attribute
