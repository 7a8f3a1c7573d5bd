"""Tells the supervisor that a warm step has succeeded, before the kernel has freed its memory.

That freeing takes a fifth of a small step's time, and a third of one with pandas loaded. So the worker renames itself
and closes its pipes just before it exits. That wakes the supervisor, which asks the kernel whether it is really gone. A
step that imitates this can only choose its own exit code, as it could anyway.
"""

from __future__ import annotations

import fcntl
import os

from . import kernel

_NAME = b"slotrun-exit-0"
_EXITING = 4  # PF_EXITING: the thread will never run its program again


def sign_in(connection: int) -> None:
    """Leaves the worker's pid on the connection, where the supervisor can read it when it needs it."""
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())


def announce_success() -> None:
    """The caller exits next. Closing everything here also frees its locks before anyone is told."""
    kernel.prctl(kernel.PR_SET_NAME, _NAME)
    kernel.syscall("close_range", 436, 0, 0x7FFFFFFF, 0)


def has_succeeded(connection: int, proc: int) -> bool:
    """Whether the worker announced success, is exiting, and leaves no thread or child."""
    pid = fcntl.fcntl(connection, fcntl.F_GETOWN)
    try:
        name, _, rest = kernel.read_file(f"{pid}/stat", proc).partition(b" (")[2].rpartition(b") ")
        fields = rest.split(None, 18)
        flags, threads = int(fields[6]), int(fields[17])
        if name != _NAME or not flags & _EXITING or threads != 1:
            return False
        return not kernel.read_file(f"{pid}/task/{pid}/children", proc)
    except OSError:
        return False
