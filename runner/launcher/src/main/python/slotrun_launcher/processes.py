"""One command's processes, as /proc shows them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from . import kernel

_KIB_HELD = re.compile(rb"\nRss(?:Anon|Shmem):\s+(\d+)")


def can_be_listed(proc: int) -> bool:
    """It takes CONFIG_PROC_CHILDREN."""
    return os.access("thread-self/children", os.F_OK, dir_fd=proc)


def status(pid: int, proc: int) -> list[bytes]:
    """The fields of `stat` that follow the name."""
    return kernel.read_file(f"{pid}/stat", proc).rpartition(b") ")[2].split()


def parent_of(pid: int, proc: int) -> int:
    return int(status(pid, proc)[1])


def tree_of(top: int, proc: int) -> Iterator[int]:
    """A process's children are listed only once the caller is done with it."""
    waiting = [top]
    while waiting:
        pid = waiting.pop()
        yield pid
        with suppress(OSError), kernel.closing(os.open(f"{pid}/task", os.O_RDONLY, dir_fd=proc)) as threads:
            for thread in os.listdir(threads):
                with suppress(OSError):
                    waiting += map(int, kernel.read_file(f"{thread}/children", threads).split())


def memory_below(top: int, proc: int) -> int:
    """In bytes. A page that several of them share counts for each."""
    held = 0
    for pid in tree_of(top, proc):
        with suppress(OSError):
            held += sum(map(int, _KIB_HELD.findall(kernel.read_file(f"{pid}/status", proc))))
    return held << 10


def ticks_below(top: int, proc: int) -> int | None:
    """The processor time that they and their reaped children have used. None if one runs, or waits for its turn."""
    used = 0
    for pid in tree_of(top, proc):
        with suppress(OSError):
            fields = status(pid, proc)
            if fields[0] == b"R":
                return None
            used += sum(map(int, fields[11:15]))
    return used
