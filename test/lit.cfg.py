"""Runs the IR tests. `tilewright-opt` and `tilewright` are taken from PATH."""

import os

import lit.formats

config.name = "tilewright"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".ll", ".test"]
config.excludes = ["python", "unit", "Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.test_source_root, os.pardir, "build", "lit")

# FileCheck, not and mlir-opt must be those of LLVM 22, where Debian keeps them by default.
llvm_tools = os.environ.get("LLVM_TOOLS", "/usr/lib/llvm-22/bin")
config.environment["PATH"] = os.pathsep.join([llvm_tools, os.environ["PATH"]])
for name in {"PYTHONPATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"} & set(os.environ):
    config.environment[name] = os.environ[name]
