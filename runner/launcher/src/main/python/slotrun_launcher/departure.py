"""Learns that a warm step has succeeded, before the kernel has freed its memory.

That freeing takes a fifth of a small step's time, and a third of one with pandas loaded. So the step renames itself and
closes its pipes just before it exits. That wakes the supervisor, which asks the kernel whether it is really gone. A
step that imitates this can only choose its own exit code, as it could anyway.
"""

from __future__ import annotations

import os
import time

from . import kernel, processes

_NAME = b"slotrun-exit-0"
EXITING = 4  # PF_EXITING: the thread will never run its program again
_MICROS_A_TICK = 1_000_000 // os.sysconf("SC_CLK_TCK")


def cost_of_success(worker: int, proc: int) -> int | None:
    """Microseconds of processor time, if the worker announced success, is exiting, and leaves no thread or process."""
    try:
        name, _, rest = kernel.read_file(f"{worker}/stat", proc).partition(b" (")[2].rpartition(b") ")
        fields = rest.split(None, 18)
        keeper, flags, threads = int(fields[1]), int(fields[6]), int(fields[17])
        if name != _NAME or not flags & EXITING or threads != 1:
            return None
        # The id that clock_getcpuclockid gives. `stat` counts in ticks, which are longer than a small step.
        own = time.clock_gettime_ns(~worker << 3 | 2) // 1000
        # In this order, because a worker's children become its keeper's.
        if kernel.read_file(f"{worker}/task/{worker}/children", proc):
            return None
        if kernel.read_file(f"{keeper}/task/{keeper}/children", proc) != b"%d " % worker:
            return None
        # The keeper has reaped an orphan, or by now the worker. Its own report counts each of them once.
        if _reaped_ticks(processes.status(keeper, proc)):
            return None
        return own + _MICROS_A_TICK * _reaped_ticks(fields)
    except OSError:
        return None


def _reaped_ticks(status: list[bytes]) -> int:
    return int(status[13]) + int(status[14])
