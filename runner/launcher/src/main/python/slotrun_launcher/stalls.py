"""Ends a command that waits for a process which the kernel has killed at the memory limit.

A pool of processes waits for that one's answer for ever. A command that goes on working has coped, and is left alone.
"""

from __future__ import annotations

from collections.abc import Callable

from .loop import Loop

_PAUSE = 1.0
_IDLE_PAUSES = 3
# Of the processor's, in all those pauses. A pool's own threads wake now and then.
_IDLE_TICKS = 5


class Stall:
    def __init__(
        self, has_lost_one: Callable[[], bool], ticks: Callable[[], int | None], end: Callable[[str], None]
    ) -> None:
        self._has_lost_one, self._ticks, self._end = has_lost_one, ticks, end
        self._used: list[int] = []

    def check(self) -> None:
        if self._has_lost_one():
            ticks = self._ticks()
            # On a busy host, or under a low limit on processors, one that works may get next to no ticks.
            self._used = [] if ticks is None else [*self._used[-_IDLE_PAUSES:], ticks]
            if len(self._used) > _IDLE_PAUSES and max(self._used) - min(self._used) < _IDLE_TICKS:
                self._end(
                    "one of the command's processes was killed at its memory limit, and the others then did nothing "
                    f"for {_IDLE_PAUSES * _PAUSE:g} s, so it was ended; use less, or raise memory_mb"
                )


class Stalls:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._commands: set[Stall] = set()
        self._is_due = False

    def add(self, command: Stall) -> None:
        self._commands.add(command)
        self._check_later()

    def remove(self, command: Stall) -> None:
        self._commands.discard(command)

    def _check_later(self) -> None:
        if self._commands and not self._is_due:
            self._is_due = True
            self._loop.later(_PAUSE, self._check)

    def _check(self) -> None:
        self._is_due = False
        self._check_later()
        for command in list(self._commands):
            command.check()
