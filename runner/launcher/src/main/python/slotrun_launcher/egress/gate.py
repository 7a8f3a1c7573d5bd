"""The gate's process. A command can make any call on it wait, so each has a thread of its own."""

from __future__ import annotations

import _socket
import json
import os
import select
import signal
import threading
import time
from contextlib import suppress

from .. import kernel
from ..settings import Settings
from .attendant import Attendant
from .passages import MAX_ORDER_BYTES

_NUDGE, _STUCK_SECONDS = signal.SIGUSR1, 2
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
    if settings.slots:
        # Its threads act as slots, which have none of root's groups.
        os.setgroups([])
    pace = _Pace()
    attendants: list[Attendant] = []
    signal.signal(_NUDGE, lambda *_: None)
    while True:
        if select.select([supervisor], [], [], _STUCK_SECONDS if attendants else None)[0]:
            message, descriptors = kernel.receive_descriptors(supervisor, MAX_ORDER_BYTES)
            if not message:
                return
            attendant = Attendant(settings, proc, json.loads(message), descriptors, pace.rest_after)
            attendants.append(attendant)
            attendant.start_or_refuse()
        attendants = [attendant for attendant in attendants if attendant.is_alive()]
        for attendant in attendants:
            # A command can give a socket a linger time, and have the gate be the last to close it.
            if attendant.native_id and time.monotonic() - attendant.busy_since > _STUCK_SECONDS:
                with suppress(OSError):
                    kernel.signal_thread(attendant.native_id, _NUDGE)
