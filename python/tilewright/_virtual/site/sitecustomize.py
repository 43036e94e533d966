"""`tilewright run` puts this folder on PYTHONPATH, so that every Python below it starts here.

The virtual device is set up when PyTorch is imported, and costs other processes nothing.
"""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Any


class _BeforeTorch:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        if importlib.util.find_spec("tilewright"):
            importlib.import_module("tilewright")
        return importlib.util.find_spec(name)


sys.meta_path.insert(0, _BeforeTorch())
sys.path.remove(os.path.dirname(__file__))
# This module has hidden any other of its name.
_own = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _own)
