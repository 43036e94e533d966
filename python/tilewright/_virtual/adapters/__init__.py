"""What single libraries need. Chiefly, they do not import without their compiled CUDA code."""

import re
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from tilewright._virtual import NeedsGpu

_EXTENSIONS = re.compile(
    r"vllm\.(_C|_C_stable_libtorch|_moe_C\w*|vllm_flash_attn\._vllm_fa2_C)"
    r"|selective_scan_cuda|causal_conv1d_cuda"
)


class Extensions:
    """Finds an empty module for each of those. Its functions raise when they are called."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if _EXTENSIONS.fullmatch(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default will do."""

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Any:
            def refuse(*_: Any, **__: Any) -> NoReturn:
                raise NeedsGpu(f"it needs the compiled CUDA operator {module.__name__}.{name}")

            if name.startswith("__"):
                raise AttributeError(name)
            return refuse

        vars(module)["__getattr__"] = attribute
