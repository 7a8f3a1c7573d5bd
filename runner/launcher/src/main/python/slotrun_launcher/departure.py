"""Learns that a warm step has succeeded, before the kernel has freed its memory.

That freeing takes a fifth of a small step's time, and a third of one with pandas loaded. So the step renames itself and
closes its pipes just before it exits. That wakes the supervisor, which asks the kernel whether it is really gone. A
step that imitates this can only choose its own exit code, as it could anyway.
"""

from __future__ import annotations

from . import kernel

_NAME = b"slotrun-exit-0"
EXITING = 4  # PF_EXITING: the thread will never run its program again


def has_succeeded(worker: int, proc: int) -> bool:
    """Whether the worker announced success, is exiting, and leaves no thread or process."""
    try:
        name, _, rest = kernel.read_file(f"{worker}/stat", proc).partition(b" (")[2].rpartition(b") ")
        fields = rest.split(None, 18)
        keeper, flags, threads = int(fields[1]), int(fields[6]), int(fields[17])
        if name != _NAME or not flags & EXITING or threads != 1:
            return False
        # In this order, because a worker's children become its keeper's.
        if kernel.read_file(f"{worker}/task/{worker}/children", proc):
            return False
        return kernel.read_file(f"{keeper}/task/{keeper}/children", proc) == b"%d " % worker
    except OSError:
        return False
