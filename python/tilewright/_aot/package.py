"""The files that `tilewright aot` writes.

Only the library's name, an ASCII identifier, reaches code. All else stands in comments.
"""

import re
from pathlib import Path

import tilewright
from tilewright._aot.signature import Parameter

# Rises if the files' names or the shape of the launch function ever change.
FORMAT = 1

_HEADER = """\
/* {origin}, compiled for {level} by Tilewright {version}.
 * Signature: {signature}
 *
 * lib{name}.a holds this kernel and Tilewright's runtime, and no third party's library.
 * Link it with -lm -ldl -pthread. */

#ifndef TILEWRIGHT_FORMAT_{name}
#define TILEWRIGHT_FORMAT_{name} {format}

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Runs a grid and waits for it. Any thread may call this. Returns NULL, or why the launch was
 * refused or stopped: text that stays valid. */
const char *{name}_launch(
    int32_t grid_x, int32_t grid_y, int32_t grid_z{parameters});

#ifdef __cplusplus
}}
#endif

#endif
"""

_CMAKE = """\
# Written by Tilewright {version}. Defines the target {name}::{name}.

set({name}_TILEWRIGHT_FORMAT {format})
if(NOT TARGET {name}::{name})
  add_library({name}::{name} STATIC IMPORTED)
  set_target_properties({name}::{name} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/lib{name}.a"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}"
    INTERFACE_LINK_LIBRARIES "-lm;-ldl;-pthread")
endif()
"""


def _comment(text: str) -> str:
    """One line of ASCII that neither opens nor ends a C comment, and holds no trigraph."""
    escaped = text.encode("unicode_escape").decode()
    return re.sub(r"(?<=\*)/|/(?=\*)|(?<=\?)\?", lambda found: f"\\x{ord(found[0]):x}", escaped)


def write(
    folder: Path, name: str, origin: str, level: str, parameters: list[Parameter], archive: bytes
) -> None:
    facts = {"name": name, "version": tilewright.__version__, "format": FORMAT}
    # A parameter may be called `new` or `errno`, so the prototype names none.
    declarations = [
        f"{p.c_type} /* {_comment(f'{p.name}: {p}')} */" for p in parameters if p.is_passed
    ]
    header = _HEADER.format(
        origin=_comment(origin),
        level=level,
        signature=_comment(", ".join(f"{p.name}={p}" for p in parameters)),
        parameters="".join(f",\n    {declaration}" for declaration in declarations),
        **facts,
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"lib{name}.a").write_bytes(archive)
    (folder / f"{name}.h").write_text(header, "ascii")
    (folder / f"{name}Config.cmake").write_text(_CMAKE.format(**facts), "ascii")
