"""The event loop of the supervisor and the gate. asyncio would triple the launcher's start-up time."""

from __future__ import annotations

import select
import sys
import time
from collections.abc import Callable


class Loop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._handlers: dict[int, Callable[[int], None]] = {}
        self._forgotten: set[int] = set()
        self._timers: list[tuple[float, Callable[[], None]]] = []

    def watch(self, descriptor: int, handler: Callable[[int], None], events: int = select.EPOLLIN) -> None:
        (self._epoll.modify if descriptor in self._handlers else self._epoll.register)(descriptor, events)
        self._handlers[descriptor] = handler

    def forget(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self._epoll.unregister(descriptor)
            self._forgotten.add(descriptor)

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self._timers.append((time.monotonic() + seconds, action))
        self._timers.sort(key=lambda timer: timer[0])

    def close(self) -> None:
        self._epoll.close()

    def run_forever(self) -> None:
        while True:
            self.turn()

    def turn(self) -> None:
        self._forgotten.clear()
        wait = max(0, self._timers[0][0] - time.monotonic()) if self._timers else -1
        for descriptor, events in self._epoll.poll(wait, 64):
            # Its number may already belong to something else.
            if descriptor not in self._forgotten:
                try:
                    self._handlers[descriptor](events)
                except Exception as error:
                    _report(error)
                    self.forget(descriptor)
        while self._timers and self._timers[0][0] <= time.monotonic():
            try:
                self._timers.pop(0)[1]()
            except Exception as error:
                _report(error)


def _report(error: Exception) -> None:
    """A fault in one command's handler costs that command its answer, and must not end every other."""
    sys.excepthook(type(error), error, error.__traceback__)
