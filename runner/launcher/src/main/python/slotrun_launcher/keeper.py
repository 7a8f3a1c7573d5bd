"""Ends a command's whole tree on a host without pid namespaces, by adopting every orphan."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import select
import time
from contextlib import suppress

from . import kernel
from .ticket import ORPHAN_GRACE_SECONDS, Ticket


def fork_below_keeper(work: Ticket, note: int) -> None:
    """Returns in the worker. This process stays, and exits with the worker's code once it has no descendant."""
    code = 125
    try:
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        os.setsid()
        worker = os.fork()
    except OSError:
        os._exit(code)
    if worker == 0:
        os.setpgid(0, 0)
        return
    try:
        kernel.close_all_but(work.lifeline, note)
        _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        code = _wait(worker, work.lifeline)
        if _reap() and _has_orphans_after_grace():
            os.write(note, b"+")
    finally:
        _kill_descendants()
        os._exit(code)


def read_note(note: int) -> bool:
    """Whether the keeper, now dead, had to end processes that outlived the command."""
    with kernel.closing(note):
        os.set_blocking(note, False)
        with suppress(BlockingIOError):
            return bool(os.read(note, 1))
    return False


def _wait(worker: int, lifeline: int) -> int:
    """The lifeline closes when the supervisor cancels the command, or dies."""
    events = select.poll()
    events.register(lifeline, select.POLLIN)
    events.register(kernel.open_process(worker), select.POLLIN)
    while lifeline not in dict(events.poll(50)):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == worker:
                return kernel.exit_code(ended[1])
    _kill_descendants()
    return 128 + 9


def _reap() -> bool:
    """Whether a child is still alive."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _has_orphans_after_grace() -> bool:
    deadline = time.monotonic() + ORPHAN_GRACE_SECONDS
    while _reap():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.003)
    return False


def _kill_descendants() -> None:
    # Only children, whose pids cannot be reused before they are reaped. Their own children then become ours.
    while _reap():
        for child in _children():
            with suppress(OSError):
                if os.getpgid(child) != os.getpgrp():
                    os.killpg(os.getpgid(child), _signal.SIGKILL)
            with suppress(ProcessLookupError):
                os.kill(child, _signal.SIGKILL)
        time.sleep(0.0005)


def _children() -> list[int]:
    with suppress(FileNotFoundError):
        return [int(pid) for pid in kernel.read_file("/proc/thread-self/children").split()]
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if int(kernel.read_file(f"/proc/{name}/stat").rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found
