"""Keeps the loader able to recognise the packages' shared libraries in each step.

glibc knows a loaded file by its device and inode. Every command has its own overlay on the packages, with a device
number of its own. So a `dlopen` by another spelling of the path would load a second copy, or with `RTLD_NOLOAD` none.
"""

from __future__ import annotations

import ctypes
import os
import struct

from . import native

_IDENTITY = struct.Struct("2Q")
# The public start of glibc's `struct link_map`, which a handle points to: address, name, dynamic section, next.
_LINK = struct.Struct("4P")


class Libraries:
    """Made in the base, after its imports."""

    def __init__(self, packages: str) -> None:
        self._path, self._device = b"", 0
        self._notes: list[memoryview] = []
        link = native.api._handle if packages else 0
        while link:
            _, name, _, following = _LINK.unpack(native.memory_at(link, _LINK.size))
            if (path := ctypes.string_at(name)).startswith(native.encoded(packages + "/")) and os.path.exists(path):
                self._find_note(link, path)
            link = following

    def renumber(self) -> None:
        if self._notes and (device := os.stat(self._path).st_dev) != self._device:
            for note in self._notes:
                note[0] = device

    def _find_note(self, link: int, path: bytes) -> None:
        """The place of the two numbers is private to glibc, so they are found by their values."""
        status = os.stat(path)
        record = native.memory_at(link, native.api.malloc_usable_size(ctypes.c_void_p(link)))
        at = bytes(record).find(_IDENTITY.pack(status.st_dev, status.st_ino))
        if at >= 0:
            self._path, self._device = path, status.st_dev
            self._notes.append(record[at : at + 8].cast("Q"))
