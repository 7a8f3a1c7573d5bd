"""The supervisor's side of the starter."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

from . import kernel, programs
from .egress.passages import start_gate
from .loop import Loop
from .settings import Settings
from .ticket import Ticket


class Starter:
    def __init__(self, settings: Settings, loop: Loop) -> None:
        """The starter is the gate's child."""
        self._channel, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        # Made after the sockets, the program's descriptor is above those that are replaced here.
        with kernel.closing(programs.starter()) as program:
            self.gate = start_gate(settings, loop, lambda: _spawn(program, theirs.fileno()))
        theirs.close()
        loop.watch(self._channel.fileno(), lambda _: sys.exit("the launcher's starter ended"))

    def start(self, ticket: Ticket) -> None:
        ticket.send(self._channel)


def _spawn(program: int, channel: int) -> None:
    streams = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDONLY, 0) for number in range(3)]
    os.posix_spawn(
        f"/proc/self/fd/{program}",
        ["slotrun-starter"],
        {},
        file_actions=[*streams, (os.POSIX_SPAWN_DUP2, channel, 3)],
        setsigmask=(),
        setsigdef=_signal.valid_signals(),
    )
