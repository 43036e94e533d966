"""The buffers of a generated kernel, each with an inaccessible page on either side."""

import ctypes
import mmap

import numpy as np

from .model import kind

BUFFERS = {
    "words": "int32",
    "more_words": "int32",
    "chars": "int8",
    "shorts": "int16",
    "longs": "int64",
    "floats": "float32",
    "doubles": "float64",
    "halves": "float16",
    "out": "int32",
}
ELEMENTS = 4096


class Arena:
    def __init__(self):
        page = mmap.PAGESIZE
        sizes = [ELEMENTS * np.dtype(element).itemsize for element in BUFFERS.values()]
        self.bytes = np.frombuffer(mmap.mmap(-1, sum(sizes) + page * (len(sizes) + 1)), np.uint8)
        self.origin = self.bytes.ctypes.data
        self.kinds = np.zeros(len(self.bytes), np.uint8)
        self.spans, start = {}, page
        for name, size in zip(BUFFERS, sizes, strict=True):
            self.spans[name] = slice(start, start + size)
            self.kinds[self.spans[name]] = kind(np.dtype(BUFFERS[name]))
            start += size + page
        protect = ctypes.CDLL(None).mprotect
        for guard in np.flatnonzero(self.kinds[::page] == 0):
            assert protect(ctypes.c_void_p(self.origin + int(guard) * page), page, 0) == 0

    def buffer(self, name, contents=None):
        """The buffer itself, or its place in a copy of the arena's contents."""
        return (self.bytes if contents is None else contents)[self.spans[name]].view(BUFFERS[name])

    def random_contents(self, seed):
        rng, contents = np.random.default_rng(seed), np.zeros(len(self.bytes), np.uint8)
        for name in BUFFERS:
            self.buffer(name, contents)[:] = rng.integers(-100, 100, ELEMENTS)
        return contents
