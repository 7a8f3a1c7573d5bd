"""Keeps commands from filling the memory of the unit or container that they share with the service.

The kernel would then kill the largest of their processes, which may be an innocent command's. Under Kubernetes'
`memory.oom.group`, or systemd's default `OOMPolicy`, everything would end.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from . import hierarchies, kernel
from .loop import Loop

_FASTEST_BYTES_A_SECOND = 8 << 30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.25
_MARGIN_BYTES = 256 << 20
# An ended command's temp files go only with its mounts.
_FREEING_SECONDS = 1.0
_RECLAIMABLE = (
    (b"total_active_file", b"total_inactive_file"),
    (b"active_file", b"inactive_file", b"slab_reclaimable"),
)


class Account(NamedTuple):
    """One cgroup's memory."""

    folder: str
    version: int

    def limit(self) -> int:
        with suppress(OSError, ValueError):
            return min(self._number("memory.limit_in_bytes", "memory.max"), _physical())
        return _physical()

    def charged(self) -> int:
        return self._number("memory.usage_in_bytes", "memory.current")

    def held(self) -> int:
        """What the kernel could not take back."""
        words = kernel.read_file(f"{self.folder}/memory.stat").split()
        counts = dict(zip(words[::2], words[1::2]))
        caches = sum(int(counts.get(name, 0)) for name in _RECLAIMABLE[self.version - 1])
        # On v1 the caches of names and inodes, which grow to the limit, are not told from the kernel's other memory.
        with suppress(FileNotFoundError):
            caches += int(kernel.read_file(f"{self.folder}/memory.kmem.usage_in_bytes"))
        return self.charged() - caches

    def swap_left(self) -> int:
        free = int(kernel.read_file("/proc/meminfo").partition(b"SwapFree:")[2].split()[0]) << 10
        # It may have no limit on swap. On v1, that is one on memory and swap together.
        with suppress(OSError, ValueError):
            left = self._number("memory.memsw.limit_in_bytes", "memory.swap.max")
            left -= self._number("memory.memsw.usage_in_bytes", "memory.swap.current")
            return max(0, min(free, left - (self.limit() - self.charged() if self.version == 1 else 0)))
        return free

    def _number(self, *by_version: str) -> int:
        return int(kernel.read_file(f"{self.folder}/{by_version[self.version - 1]}"))


def find_ceiling() -> Account | None:
    """The cgroup with the lowest limit, of those that hold this process."""
    found = hierarchies.find(("memory",))
    accounts = [Account(folder, hierarchy.version) for hierarchy in found for folder in hierarchy.lineage]
    return min((account for account in accounts if account.limit() < _physical()), key=Account.limit, default=None)


def available(ceiling: Account | None) -> int:
    return ceiling.limit() if ceiling else _physical()


def _physical() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class Watched(NamedTuple):
    held: Callable[[], int]
    end: Callable[[str], None]


class MemoryWatch:
    """Near the ceiling, it ends the largest command, if that holds more than is left."""

    def __init__(self, loop: Loop, ceiling: Account | None) -> None:
        self._loop, self._ceiling = loop, ceiling
        self._commands: set[Watched] = set()
        self._dying: Watched | None = None
        self._left_at_death, self._freed_at = 0, 0.0
        self._is_due = False

    def add(self, command: Watched) -> None:
        self._commands.add(command)
        self._check_after(_SHORTEST_PAUSE)

    def remove(self, command: Watched) -> None:
        self._commands.discard(command)

    def _check_after(self, seconds: float) -> None:
        if self._commands and not self._is_due and (ceiling := self._ceiling):
            self._is_due = True
            self._loop.later(min(max(seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE), lambda: self._check(ceiling))

    def _check(self, ceiling: Account) -> None:
        self._is_due = False
        limit = ceiling.limit()
        margin, left = min(_MARGIN_BYTES, limit // 4), limit - ceiling.charged()
        if left < margin:
            left = limit - ceiling.held()
        # What a dying command holds shows in none of its processes, and is about to be free.
        if self._dying in self._commands:
            self._left_at_death, self._freed_at = left, time.monotonic() + _FREEING_SECONDS
        elif self._commands and left < (self._left_at_death // 2 if time.monotonic() < self._freed_at else margin):
            left = self._make_room(ceiling, limit, margin, left)
        # The nearer the limit, the sooner.
        self._check_after(left / 2 / _FASTEST_BYTES_A_SECOND)

    def _make_room(self, ceiling: Account, limit: int, margin: int, left: int) -> int:
        """Returns what the commands may still take."""
        sizes = {command: command.held() for command in self._commands}
        largest = max(sizes, key=sizes.__getitem__)
        # Where there is swap, the commands' neighbours can stay at the limit for ever, and give way.
        room = left + min(ceiling.swap_left(), max(0, limit - left - sum(sizes.values())))
        if room < min(margin, sizes[largest]):
            self._dying = largest
            self._left_at_death, self._freed_at = left, time.monotonic() + _FREEING_SECONDS
            largest.end(
                f"the command held {sizes[largest] >> 20} MiB while its container or unit was near its limit of "
                f"{limit >> 20}, so it was ended; use less, or raise that limit"
            )
        return room
