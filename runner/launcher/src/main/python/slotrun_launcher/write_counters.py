"""What the kernel has counted of one command's writes."""

from __future__ import annotations

import os
from contextlib import suppress

from . import departure, kernel
from .disk_shares import UNKNOWN
from .settings import Settings


class WriteCounters:
    def __init__(self, worker: int, uid: int, settings: Settings, proc: int) -> None:
        self._worker, self._uid, self._settings, self._proc = worker, uid, settings, proc
        self._keeper = 0

    def read(self) -> tuple[int, int]:
        """What its processes, the reaped ones too, wrote to block devices, and what they wrote to anything."""
        # Without CONFIG_PROC_CHILDREN none of them would be found, and it would seem to write nothing.
        if not os.access("thread-self/children", os.F_OK, dir_fd=self._proc):
            return UNKNOWN, UNKNOWN
        try:
            self._keeper = self._keeper or int(_status(self._worker, self._proc)[1])
        except OSError:
            return 0, 0
        to_devices = to_anything = 0
        waiting = [self._keeper]
        while waiting:
            pid = waiting.pop()
            try:
                words = _counters(pid, self._uid, self._settings, self._proc).split()
                counts = dict(zip(words[::2], map(int, words[1::2])))
                to_devices += counts[b"write_bytes:"]
                to_anything += counts[b"wchar:"]
            except (OSError, KeyError):
                # A process can close its counters to the launcher, and then answers for all.
                with suppress(OSError):
                    if pid != self._keeper and not int(_status(pid, self._proc)[6]) & departure.EXITING:
                        return UNKNOWN, UNKNOWN
            waiting += _children(pid, self._proc)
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
