"""Takes page faults out of a step's time.

A fork shares the zygote's memory until it writes, and each first write to a page costs a fault and a copy. For a small
step that is most of its time. So one worker notes which pages it wrote, and later workers copy those in bulk, while
they wait for their requests.
"""

from __future__ import annotations

import ctypes
import os
import struct
from contextlib import suppress

from . import kernel

_PAGE = os.sysconf("SC_PAGE_SIZE")
_POPULATE_WRITE = 23
_MAX_RANGES = 1000
_RANGE = struct.Struct("QQ")
# In a pagemap entry's last byte: the page is present, and mapped by this process alone.
_OWN_COPY = bytes(int(byte & 0x81 == 0x81) for byte in range(256))

_madvise = kernel.libc.madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class HotPages:
    """Made in the zygote. The notes pass through a file in memory, which every worker closes before its step runs."""

    def __init__(self) -> None:
        self._file = kernel.file_in_memory("hot-pages")
        self.ranges = b""
        self._writable: list[tuple[int, int]] = []
        for line in kernel.read_file("/proc/self/maps").decode(errors="replace").splitlines():
            addresses, rights = line.split()[:2]
            start, end = (int(address, 16) for address in addresses.split("-"))
            if rights == "rw-p":
                self._writable.append((start, end - start))

    def load(self) -> None:
        """In the zygote, until a worker has left its notes."""
        self.ranges = os.pread(self._file, _MAX_RANGES * _RANGE.size, 0)

    def note(self) -> None:
        ranges = []
        with suppress(OSError):
            # All are read before any is looked at, which writes pages that no step needs.
            pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
            maps = [os.pread(pagemap, size // _PAGE * 8, start // _PAGE * 8) for start, size in self._writable]
            for (start, _), entries in zip(self._writable, maps):
                own, end = entries[7::8].translate(_OWN_COPY) + b"\0", 0
                while (first := own.find(1, end)) >= 0:
                    end = own.find(0, first)
                    ranges.append(_RANGE.pack(start + first * _PAGE, (end - first) * _PAGE))
        os.pwrite(self._file, b"".join(ranges[:_MAX_RANGES]), 0)

    def copy(self) -> None:
        try:
            count = len(self.ranges) // _RANGE.size
            own = kernel.open_process(os.getpid())
            kernel.syscall("process_madvise", 440, own, self.ranges, count, _POPULATE_WRITE, 0)
        except OSError:
            # Before Linux 6.13, one call for each range. Before 5.14 these fail too, and the faults come later.
            for start, size in _RANGE.iter_unpack(self.ranges):
                _madvise(start, size, _POPULATE_WRITE)
