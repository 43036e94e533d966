"""Makes Triton's disk cache safe for the entries that we add to it.

Triton writes each file atomically, but trusts whatever it reads, and fails if it cannot write. Our
files run as code, or are compiled to it. And on a GPU we compile under other keys than stock, and
for more launches, so a read-only cache that holds all that stock needs may lack what we do.
"""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import triton

_DIGEST = ".sha256"
_warn_once = functools.cache(warnings.warn)


@functools.cache
def _spare_folder(process: int) -> Path:
    folder = tempfile.mkdtemp(prefix="tilewright-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:  # a forked child inherits this handler
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


class Entry:
    """One kernel's files, kept by Triton's cache manager. Each group carries a digest.

    The digest covers the key, and so our build and the target: files that were damaged, or that
    were made for something else, are a miss.
    """

    def __init__(self, key: str) -> None:
        self.key = key
        self.manager = functools.cache(lambda: triton.runtime.cache.get_cache_manager(key))
        self.written: dict[str, tuple[str, bytes]] = {}
        self.is_writable = True

    def _digest(self, files: dict[str, bytes]) -> bytes:
        parts = sorted((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
        return hashlib.sha256(repr((self.key, parts)).encode()).hexdigest().encode()

    def _try_writing(self, method: str, *arguments: Any) -> Any:
        """Calls the manager. From its first failure on, this does nothing and gives None."""
        try:
            return getattr(self.manager(), method)(*arguments) if self.is_writable else None
        except OSError as error:
            self.is_writable = False
            folder = triton.knobs.cache.dir
            _warn_once(f"kernels cannot be written to {folder}: {error.strerror}", RuntimeWarning)

    def read(self, filename: str) -> bytes | None:
        """What `write` has kept, if it is intact."""
        try:
            path = self.manager().get_file(filename)
            digest, _, contents = (Path(path).read_bytes() if path else b"").partition(b"\n")
        except OSError:
            return None
        return contents if digest == self._digest({filename: contents}) else None

    def write(self, filename: str, contents: bytes) -> None:
        """As one file that starts with its digest: PyTorch takes every group for a binary."""
        self.put(self._digest({filename: contents}) + b"\n" + contents, filename)

    # The rest is what `triton.compile` asks of a cache manager.

    def get_group(self, filename: str) -> dict[str, str] | None:
        try:
            paths = dict(self.manager().get_group(filename) or {})
            digest = Path(paths.pop(filename + _DIGEST)).read_bytes()
            files = {name: Path(path).read_bytes() for name, path in paths.items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None  # a damaged list of files raises any of these
        return paths if digest == self._digest(files) else None

    def get_file(self, filename: str) -> str | None:
        return self.written[filename][0] if filename in self.written else None

    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        contents = data if isinstance(data, bytes) else str(data).encode()
        path = self._try_writing("put", contents, filename)
        if not self.is_writable:
            # Triton reads the kernel back from files.
            path = Path(tempfile.mkdtemp(dir=_spare_folder(os.getpid())), filename)
            path.write_bytes(contents)
        self.written[filename] = str(path), contents
        return str(path)

    def put_group(self, filename: str, group: dict[str, str]) -> None:
        files = {name: contents for name, (_, contents) in self.written.items() if name in group}
        digest = self._try_writing("put", self._digest(files), filename + _DIGEST)
        self._try_writing("put_group", filename, {**group, filename + _DIGEST: digest})
