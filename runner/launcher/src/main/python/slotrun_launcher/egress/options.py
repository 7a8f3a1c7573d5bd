"""Carries a socket's options over to the one that takes its place."""

from __future__ import annotations

import socket

_LARGEST_BYTES = 16
_MAX_REMEMBERED = 256
# What clients set before they connect. A buffer's size is not among them: setting one ends its tuning.
_OF_SOCKET = (socket.SO_KEEPALIVE, socket.SO_LINGER, socket.SO_OOBINLINE, socket.SO_RCVTIMEO, socket.SO_SNDTIMEO)
_OF_TCP = (socket.TCP_NODELAY, socket.TCP_USER_TIMEOUT, socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
_CARRIED = [*((socket.SOL_SOCKET, name) for name in _OF_SOCKET), *((socket.IPPROTO_TCP, name) for name in _OF_TCP)]

Values = list[tuple[int, int, bytes]]


class Options:
    """Remembers those of the latest sockets, for a client that tries one again after it failed."""

    def __init__(self) -> None:
        self._given: dict[int, Values] = {}

    def of(self, own: socket.socket | None, inode: int) -> Values:
        if own is None:
            return self._given.get(inode, [])
        every = ((level, name, own.getsockopt(level, name, _LARGEST_BYTES)) for level, name in _CARRIED)
        return [option for option in every if any(option[2])]

    def give(self, values: Values, outside: socket.socket, inode: int) -> None:
        for option in values:
            outside.setsockopt(*option)
        self._given[inode] = values
        if len(self._given) > _MAX_REMEMBERED:
            del self._given[next(iter(self._given))]
