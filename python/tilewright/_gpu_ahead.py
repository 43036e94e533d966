"""Variants for a caller that compiles in one process and launches in another, as Inductor does.

The compiler takes the likely answers to a few guards. Such a binary is wrong for other launches,
and says so in its metadata. `Guarded` compiles another when one comes.
"""

import contextlib
import dataclasses
from typing import Any

import triton
from triton import knobs

from tilewright import _compat, _gpu, _gpu_launch
from tilewright._tune import profile
from tilewright._tune.kernel import following_profile


def compiling(function: Any, signature: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
    options = _gpu.current_options()
    is_guardable = _gpu_launch.are_plain(signature) and not any(
        each.do_not_specialize or each.do_not_specialize_on_alignment for each in function.params
    )
    # Other variants come from the TTIR that is kept with the binary.
    has_ttir = not knobs.compilation.store_binary_only
    if options is not None and is_guardable and has_ttir and not _gpu_launch.has_one_binary({}):
        options = options | {"ahead": 1}
    return _gpu.compiling_with(options)


def needs_launcher(kernel: Any) -> bool:
    metadata = kernel.metadata
    is_profiled = metadata.target.backend == "cuda" and profile.current() is not None
    return is_profiled or hasattr(metadata, "tilewright_answers")


def _frozen(option: Any) -> Any:
    """Metadata has been JSON, and Triton hashes its options."""
    return tuple(map(_frozen, option)) if isinstance(option, list) else option


class Guarded:
    """Looks like `binary`, but its launches go to one that is right for them."""

    def __init__(self, binary: Any, warps: int) -> None:
        self._binary, metadata = binary, binary.metadata._asdict()
        options = {k: _frozen(v) for k, v in metadata.items() if k in _compat.gpu_option_names()}
        options |= {"num_warps": warps}  # the metadata counts specialized ones too
        recipe = _gpu_launch.Recipe(binary.src, metadata["target"], options, triton.compile)
        recipe = dataclasses.replace(recipe.with_ttir_of(binary), is_ahead=True)
        kernel = binary
        if "tilewright_answers" in metadata:
            kernel = _gpu_launch.Variants(recipe, (_gpu.current_options() or {}) | {"ahead": 1})
            kernel.compiled[metadata["tilewright_answers"]] = binary
        kernel = following_profile(kernel, recipe)
        if isinstance(kernel, _gpu_launch.Switch):
            self.run, self.launch_metadata = kernel.launch, kernel.launch_metadata

    def __getattr__(self, name: str) -> Any:
        return getattr(self._binary, name)
