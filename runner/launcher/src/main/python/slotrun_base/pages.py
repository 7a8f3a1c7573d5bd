"""Takes page faults out of a step's time.

A step shares its base's memory until it writes, and each first touch of a page costs a fault. For a small step that is
most of its time. So one step notes which pages it used, and later workers load those while they wait for a request.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator

from . import native

PAGE = os.sysconf("SC_PAGE_SIZE")
_RANGE = struct.Struct("QQ")
# By a pagemap entry's last byte, whose top three bits say: present, swapped, and still the file's.
OWN = bytes(int(byte >> 5 in (0b100, 0b010)) for byte in range(256))
_SHARED = bytes(int(byte >> 5 == 0b101) for byte in range(256))


def states(pagemap: int, start: int, end: int) -> bytes:
    return os.pread(pagemap, (end - start) // PAGE * 8, start // PAGE * 8)[7::8]


def runs(marks: bytes, start: int) -> Iterator[tuple[int, int]]:
    """The address and length of each run of pages that are marked 1."""
    end, marks = 0, marks + b"\0"
    while (first := marks.find(1, end)) >= 0:
        end = marks.find(0, first)
        yield start + first * PAGE, (end - first) * PAGE


class Usage:
    """Made in the base, so that taking notes in a step touches few pages that the step itself did not."""

    def __init__(self) -> None:
        lines = (line.split() for line in native.read_file("/proc/self/maps").splitlines())
        bounds = ([int(bound, 16) for bound in line[0].split(b"-")] for line in lines if line[1][0] == ord("r"))
        self._areas = [(start, end) for start, end in bounds if end - start < 1 << 30 and end < 1 << 47]

    def note(self) -> bytes:
        """The ranges that were written, an empty one, then those that were only read."""
        pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
        # All are read before any is looked at.
        found = [(start, states(pagemap, start, end)) for start, end in self._areas]
        os.close(pagemap)
        written, read = (
            b"".join(_RANGE.pack(*run) for start, marks in found for run in runs(marks.translate(kind), start))
            for kind in (OWN, _SHARED)
        )
        return written + bytes(_RANGE.size) + read
