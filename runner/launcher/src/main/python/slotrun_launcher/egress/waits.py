"""Blocking `connect` calls, each held until its connection is made or fails."""

from __future__ import annotations

import errno
import os
import select
import socket
import struct
import time
from typing import NamedTuple

from ..loop import Loop
from .calls import Call, NotYet, failure

_MAX_WAITS = 1024
LOOK_EVERY_SECONDS = 0.02
_TIME = struct.Struct("ll")
# The kernel turns it into EINTR, or makes the call again, as the signal's handler has asked.
_INTERRUPTED = 512


def await_room(call: Call, connecting: socket.socket) -> None:
    """For a Unix listener whose queue is full. No event tells when that ends."""
    if call.has_signal():
        call.answer(error=_INTERRUPTED)
    elif _deadline(call, connecting) < time.monotonic():
        call.answer(error=errno.EAGAIN)
    else:
        raise NotYet


def _deadline(call: Call, connecting: socket.socket) -> float:
    seconds, micros = _TIME.unpack(connecting.getsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _TIME.size))
    return call.began + float(seconds + micros / 1e6 or "inf")


class _Wait(NamedTuple):
    call: Call
    connecting: socket.socket
    deadline: float


class Waits:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._waits: dict[int, _Wait] = {}
        self._is_looking = False

    def close(self) -> None:
        for wait in self._waits.values():
            wait.connecting.close()

    def add(self, call: Call, connecting: socket.socket) -> None:
        inode = os.fstat(connecting.fileno()).st_ino
        if inode in self._waits:
            raise failure(errno.EALREADY)
        if len(self._waits) >= _MAX_WAITS:
            raise failure(errno.EAGAIN)
        held = socket.socket(fileno=os.dup(connecting.fileno()))
        self._waits[inode] = _Wait(call, held, _deadline(call, connecting))

        def on_outcome(_events: int) -> None:
            self._end(inode, held.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))

        self._loop.watch(held.fileno(), on_outcome, select.EPOLLOUT)
        self._look_later()

    def drop(self, inode: int) -> None:
        """For a socket on which `connect` is called again."""
        if inode in self._waits and not self._waits[inode].call.is_waiting():
            self._end(inode, 0)

    def _end(self, inode: int, error: int) -> None:
        call, connecting, _ = self._waits.pop(inode)
        self._loop.forget(connecting.fileno())
        connecting.close()
        call.answer(error=error)

    def _look_later(self) -> None:
        if self._waits and not self._is_looking:
            self._is_looking = True
            self._loop.later(LOOK_EVERY_SECONDS, self._look)

    def _look(self) -> None:
        """Once the gate has a call, the kernel lets no handled signal interrupt it. So that is done here."""
        self._is_looking = False
        for inode, (call, _, deadline) in list(self._waits.items()):
            if not call.is_waiting() or call.has_signal():
                self._end(inode, _INTERRUPTED)
            elif deadline < time.monotonic():
                self._end(inode, errno.EINPROGRESS)
        self._look_later()
