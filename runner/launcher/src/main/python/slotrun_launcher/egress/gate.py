"""The gate's process. A command can make any call on it wait, so each has a thread of its own."""

from __future__ import annotations

import _socket
import json
import os
import select
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress
from typing import Any

from .. import kernel
from ..loop import Loop
from ..settings import Settings
from .calls import Listener
from .dialer import Dialer
from .insides import Inside, OwnNetwork, SharedNetwork
from .lookups import Lookups
from .notes import Notes
from .reach import Reach
from .routes import Routes

_MAX_ORDER_BYTES = 256 << 10
# The gate's work is charged to no command's cgroup, so each user's is held to this.
_SHARE_OF_A_CORE, _BURST_SECONDS = 0.25, 2.0


class _Pace:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._paid_at: dict[str, float] = {}

    def rest_after(self, user: str, seconds: float) -> float:
        now = time.monotonic()
        with self._lock:
            if user not in self._paid_at:
                self._paid_at = {other: at for other, at in self._paid_at.items() if at > now}
            paid_at = self._paid_at[user] = max(now, self._paid_at.get(user, 0)) + seconds / _SHARE_OF_A_CORE
        return paid_at - now - _BURST_SECONDS / _SHARE_OF_A_CORE


def serve(settings: Settings, supervisor: _socket.socket) -> None:
    proc = kernel.new_filesystem("proc") if settings.namespaces else os.open("/proc", os.O_PATH)
    pace = _Pace()
    while (received := kernel.receive_descriptors(supervisor, _MAX_ORDER_BYTES))[0]:
        order, descriptors = json.loads(received[0]), received[1]
        threading.Thread(target=_attend, args=(settings, proc, pace, order, descriptors), daemon=True).start()


def _attend(settings: Settings, proc: int, pace: _Pace, order: dict[str, Any], descriptors: list[int]) -> None:
    """Serves one command until its last process is gone."""
    with ExitStack() as stack:
        # The supervisor takes the end of the notes to mean that the rest is closed.
        notes = Notes(stack.enter_context(kernel.closing(descriptors.pop(1))))
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        loop = stack.enter_context(closing(Loop()))
        listener = Listener(descriptors[0], proc)
        reach = Reach(order["reach"], stack.enter_context(closing(Routes())))
        lookups = stack.enter_context(closing(Lookups(loop, reach, notes)))
        for resolver in descriptors[2:]:
            lookups.serve_datagrams(socket.socket(fileno=os.dup(resolver)))
        inside: Inside = (
            OwnNetwork(settings, order["uid"], descriptors[1])
            if settings.namespaces
            else SharedNetwork(settings, order["uid"])
        )
        stack.callback(inside.close)
        dialer = stack.enter_context(closing(Dialer(loop, inside, reach, lookups, notes, proc)))
        is_running = True

        def on_call(events: int) -> None:
            nonlocal is_running
            is_running = bool(events & select.EPOLLIN)
            # Its caller may have been interrupted meanwhile.
            with suppress(FileNotFoundError):
                if is_running:
                    dialer.serve(listener.receive())

        loop.watch(descriptors[0], on_call)
        worked = time.thread_time()
        while is_running:
            loop.turn()
            before, worked = worked, time.thread_time()
            if (rest := pace.rest_after(order["user"], worked - before)) > 0:
                time.sleep(rest)
