"""Compiles a kernel for AArch64 with `tilewright aot`, and runs it in a C program under qemu."""

import inspect
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

from tilewright import cli

COMPILER, QEMU = "aarch64-linux-gnu-gcc", "qemu-aarch64-static"
IS_AVAILABLE = all(map(shutil.which, (COMPILER, QEMU)))
# For each level, a processor that has no more.
PROCESSORS = {"neon": "cortex-a53", "neondot": "neoverse-n1", "neonbf16": "max"}

MAIN = """
#include "kernel.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

/* The file, between two pages that fault. */
static void *array(const char *path, size_t bytes) {{
  char *room = mmap(0, bytes + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mmap(room + 4096, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
              open(path, O_RDWR), 0);
}}

int main(void) {{
  const char *error = kernel_launch({arguments});
  return error ? fputs(error, stderr), 1 : 0;
}}
"""


def compile_ahead(kernel, level, folder, values):
    """Writes the library `kernel`. `values` has the arguments by name."""

    def entry(parameter):
        value = values[parameter.name]
        if parameter.is_constexpr:
            return repr(value)
        return "i32" if isinstance(value, int) else value.dtype.name.replace("int", "i")

    pointer = {name: "*" for name, value in values.items() if hasattr(value, "data_ptr")}
    signature = ",".join(pointer.get(each.name, "") + entry(each) for each in kernel.params)
    where = f"{inspect.getsourcefile(kernel.fn)}:{kernel.__name__}"
    options = "--signature", signature, "--cpu", level, "--name", "kernel", "-o", str(folder)
    with mock.patch.object(sys, "path", list(sys.path)):
        assert cli.main(["aot", where, *options]) == 0


def launch(level, folder, kernel, grid, *arguments, processor=None, **keywords):
    """As `kernel[grid](...)`, with contiguous arrays from `wrap`. Raises the launch's error."""
    values = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
    compile_ahead(kernel, level, folder, values)

    arrays, passed = {}, [*grid, 1, 1][:3]
    for name in (each.name for each in kernel.params if not each.is_constexpr):
        if isinstance(values[name], int):
            passed.append(values[name])
            continue
        arrays[name] = memoryview(values[name]._bits()).cast("B")
        Path(folder, f"{name}.bin").write_bytes(arrays[name])
        passed.append(f'array("{name}.bin", {len(arrays[name])})')
    Path(folder, "main.c").write_text(MAIN.format(arguments=", ".join(map(str, passed))))
    # Without libgcc, of which the archive must need nothing.
    link = "libkernel.a", "-nodefaultlibs", "-lm", "-lc"
    subprocess.run([COMPILER, "main.c", *link, "-o", "main"], cwd=folder, check=True)

    machine = "-L", "/usr/aarch64-linux-gnu", "-cpu", processor or PROCESSORS[level]
    done = subprocess.run(
        [QEMU, *machine, "main"], cwd=folder, capture_output=True, text=True, timeout=120
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    for name, contents in arrays.items():
        contents[:] = Path(folder, f"{name}.bin").read_bytes()
