"""What the kernel has counted of one command's writes."""

from __future__ import annotations

from contextlib import suppress

from . import departure, kernel, processes
from .disk_shares import UNKNOWN
from .settings import Settings


class WriteCounters:
    def __init__(self, keeper: int, uid: int, settings: Settings, proc: int) -> None:
        self._keeper, self._uid, self._settings, self._proc = keeper, uid, settings, proc

    def read(self) -> tuple[int, int]:
        """What its processes, the reaped ones too, wrote to block devices, and what they wrote to anything."""
        # Or it would seem to write nothing.
        if not processes.can_be_listed(self._proc):
            return UNKNOWN, UNKNOWN
        to_devices = to_anything = 0
        for pid in processes.tree_of(self._keeper, self._proc):
            try:
                words = _counters(pid, self._uid, self._settings, self._proc).split()
                counts = dict(zip(words[::2], map(int, words[1::2])))
                to_devices += counts[b"write_bytes:"]
                to_anything += counts[b"wchar:"]
            except (OSError, KeyError):
                # A process can close its counters to the launcher, and then answers for all.
                with suppress(OSError):
                    if pid != self._keeper and not int(processes.status(pid, self._proc)[6]) & departure.EXITING:
                        return UNKNOWN, UNKNOWN
        return to_devices, to_anything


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
