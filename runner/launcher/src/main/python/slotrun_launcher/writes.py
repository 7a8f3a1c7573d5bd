"""The limit on what one command adds to the disks.

No quota works on every file system or without root. So free space is watched, and a command is charged for its fall,
but never for more than the kernel says that its processes wrote. Rewriting a file, or a hole in one, costs nothing.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from . import departure, kernel
from .loop import Loop
from .settings import Settings
from .wire import Request

_FASTEST_BYTES_A_SECOND = 4 << 30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
# A command that wrote no more than this is not why a disk is full.
_BLAMELESS_BYTES = 8 << 20
_UNKNOWN = 1 << 62


class _Disk:
    def __init__(self, opened: int, path: str, device: int) -> None:
        self.opened, self.path = opened, path
        self.is_block_device = os.major(device) != 0
        self.taken = self.left = self._free = 0
        self.measure()

    def measure(self) -> None:
        with suppress(OSError):
            space = os.fstatvfs(self.opened)
            free = space.f_bfree * space.f_frsize
            self.taken = max(0, self.taken + self._free - free)
            self._free, self.left = free, space.f_bavail * space.f_frsize if space.f_blocks else _UNKNOWN


class WriteMeter:
    """A command may take its limit, and never more of a disk than it leaves to others."""

    def __init__(
        self, loop: Loop, request: Request, written: Callable[[], tuple[int, int]], on_excess: Callable[[str], None]
    ) -> None:
        self._loop, self._limit, self._written, self._on_excess = loop, request.write_mb << 20, written, on_excess
        self._disks: dict[int, _Disk] = {}
        for path in [grant.path for grant in request.grants if grant.writable] if request.guarded else [request.cwd]:
            with suppress(OSError):
                device = os.lstat(path).st_dev
                if device not in self._disks:
                    self._disks[device] = _Disk(kernel.open_without_links(path), path, device)
        self._check_later()

    def close(self) -> None:
        while self._disks:
            os.close(self._disks.popitem()[1].opened)

    def _check_later(self) -> None:
        if self._disks:
            disks = self._disks.values()
            room = min(self._limit - sum(d.taken for d in disks), *((d.left - d.taken) // 2 for d in disks))
            self._loop.later(min(max(room / _FASTEST_BYTES_A_SECOND, _SHORTEST_PAUSE), _LONGEST_PAUSE), self._check)

    def _check(self) -> None:
        for disk in self._disks.values():
            disk.measure()
        if self._excess():
            to_devices, to_anything = self._written()
            for disk in self._disks.values():
                disk.taken = min(disk.taken, to_devices if disk.is_block_device else max(to_devices, to_anything))
        if why := self._excess():
            self.close()
            self._on_excess(why)
        self._check_later()

    def _excess(self) -> str:
        if sum(disk.taken for disk in self._disks.values()) > self._limit:
            return f"the command wrote over {self._limit >> 20} MiB, so it was ended; raise write_mb or --max-write"
        for disk in self._disks.values():
            if disk.taken > max(disk.left, _BLAMELESS_BYTES):
                return (
                    f"the command took {disk.taken >> 20} MiB of the disk of {disk.path} and left {disk.left >> 20}, "
                    "so it was ended; write less, or make room there"
                )
        return ""


def written_by(worker: int, uid: int, settings: Settings, proc: int) -> tuple[int, int]:
    """What a command's processes, the reaped ones too, wrote to block devices, and what they wrote to anything."""
    try:
        keeper = int(_status(worker, proc)[1])
    except OSError:
        return 0, 0
    to_devices = to_anything = 0
    waiting = [keeper]
    while waiting:
        pid = waiting.pop()
        try:
            words = _counters(pid, uid, settings, proc).split()
            counts = dict(zip(words[::2], map(int, words[1::2])))
            to_devices += counts[b"write_bytes:"]
            to_anything += counts[b"wchar:"]
        except (OSError, KeyError):
            # A process can close its counters to the launcher, and then answers for all.
            with suppress(OSError):
                if pid != keeper and not int(_status(pid, proc)[6]) & departure.EXITING:
                    return _UNKNOWN, _UNKNOWN
        waiting += _children(pid, proc)
    return to_devices, to_anything


def _status(pid: int, proc: int) -> list[bytes]:
    return kernel.read_file(f"{pid}/stat", proc).rpartition(b") ")[2].split()


def _counters(pid: int, uid: int, settings: Settings, proc: int) -> bytes:
    try:
        return kernel.read_file(f"{pid}/io", proc)
    except PermissionError:
        if not settings.slots:
            raise
    # A container's root may not look into another user's process.
    kernel.set_file_identity(uid, settings.group)
    try:
        return kernel.read_file(f"{pid}/io", proc)
    finally:
        kernel.set_file_identity(0, 0)


def _children(pid: int, proc: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError), kernel.closing(os.open(f"{pid}/task", os.O_RDONLY, dir_fd=proc)) as threads:
        for thread in os.listdir(threads):
            with suppress(OSError):
                found += map(int, kernel.read_file(f"{thread}/children", threads).split())
    return found
