"""The limit on what one command adds to the disks.

No quota works on every file system or without root. So free space is watched, and a command is charged for its fall,
but never for more than the kernel says that its processes wrote. Rewriting a file, or a hole in one, costs nothing.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from . import kernel
from .disk_shares import BLAMELESS_BYTES, UNKNOWN, DiskShares
from .loop import Loop
from .wire import Request

_FASTEST_BYTES_A_SECOND = 4 << 30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25


class _Disk:
    """One disk, as one command has used it."""

    def __init__(self, opened: int, path: str, device: int, shares: DiskShares) -> None:
        self.opened, self.path, self.shares = opened, path, shares
        self.is_block_device = os.major(device) != 0
        self.taken = self.charged = self._free = 0
        self.measure()

    def measure(self) -> None:
        with suppress(OSError):
            self.shares.observe(os.fstatvfs(self.opened))
            self.taken = max(0, self.taken + self._free - self.shares.free)
            self._free = self.shares.free


class WriteMeter:
    """A command may take its limit, its user's share, and never more of a disk than it leaves to others."""

    def __init__(
        self,
        loop: Loop,
        request: Request,
        shares: dict[int, DiskShares],
        written: Callable[[], tuple[int, int]],
        on_excess: Callable[[str], None],
    ) -> None:
        self._loop, self._limit, self._written, self._on_excess = loop, request.write_mb << 20, written, on_excess
        self._user = request.user
        self._most_written = UNKNOWN
        self._disks: dict[int, _Disk] = {}
        for path in [grant.path for grant in request.grants if grant.writable] if request.guarded else [request.cwd]:
            with suppress(OSError):
                device = os.lstat(path).st_dev
                if device not in self._disks:
                    of_device = shares.get(device) or shares.setdefault(device, DiskShares())
                    self._disks[device] = _Disk(kernel.open_without_links(path), path, device, of_device)
        self._is_tight = any(disk.shares.is_tight for disk in self._disks.values())
        # Why the command may write nothing at all, if that is so. It still runs, for it may remove files.
        self.barred = self._over_share("may only remove files")
        self._check_later()

    def close(self) -> None:
        if self._is_tight:
            self._measure()
        while self._disks:
            os.close(self._disks.popitem()[1].opened)

    def _check_later(self) -> None:
        if self._disks:
            disks = self._disks.values()
            rooms = (min((d.shares.left - d.taken) // 2, d.shares.room_for(self._user)) for d in disks)
            room = min(self._limit - sum(d.taken for d in disks), *rooms)
            self._loop.later(min(max(room / _FASTEST_BYTES_A_SECOND, _SHORTEST_PAUSE), _LONGEST_PAUSE), self._check)

    def _check(self) -> None:
        has_grown = self._measure()
        if why := self._excess() or (has_grown and self._over_share("was ended")):
            self._on_excess(why)
            self.close()
        self._check_later()

    def _measure(self) -> bool:
        """Charges the user, and says whether there was anything to charge."""
        disks = self._disks.values()
        for disk in disks:
            disk.measure()
        self._is_tight = any(disk.shares.is_tight for disk in disks)
        self._most_written = UNKNOWN
        if self._excess() or (self._is_tight and any(disk.taken > disk.charged for disk in disks)):
            to_devices, to_anything = self._written()
            self._most_written = max(to_devices, to_anything)
            for disk in disks:
                disk.taken = min(disk.taken, to_devices if disk.is_block_device else self._most_written)
        has_grown = False
        for disk in disks:
            if disk.shares.is_tight and disk.taken > disk.charged:
                disk.shares.charge(self._user, disk.taken - disk.charged)
                has_grown = True
            disk.charged = disk.taken
        return has_grown and not self.barred

    def _excess(self) -> str:
        # Subvolumes and overlays are devices of their own, which all show one disk's fall.
        if min(sum(disk.taken for disk in self._disks.values()), self._most_written) > self._limit:
            return f"the command wrote over {self._limit >> 20} MiB, so it was ended; raise write_mb or --max-write"
        for disk in self._disks.values():
            if disk.taken > max(disk.shares.left, BLAMELESS_BYTES):
                return (
                    f"the command took {disk.taken >> 20} MiB of the disk of {disk.path} and left "
                    f"{disk.shares.left >> 20}, so it was ended; write less, or make room there"
                )
        return ""

    def _over_share(self, outcome: str) -> str:
        for disk in self._disks.values():
            if disk.shares.room_for(self._user) < 0:
                return (
                    f"this user's commands took {disk.shares.taken_by(self._user) >> 20} MiB of the disk of "
                    f"{disk.path} and left {disk.shares.left >> 20}, so this one {outcome}; "
                    "make room there"
                )
        return ""
