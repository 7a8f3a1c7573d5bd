"""Knows which of some sockets a command still has, without holding any of them open."""

from __future__ import annotations

import ctypes
import os
import re
import select
import struct

from .. import kernel

_EVENT = struct.Struct("=IQ" if os.uname().machine == "x86_64" else "IQ")
_ADD = 1


class Census:
    """An epoll entry lasts until its socket's last descriptor, in any process, is closed. Sockets go by inode."""

    def __init__(self, proc: int) -> None:
        self._proc, self._epoll = proc, select.epoll()
        self._perhaps_open: set[int] = set()

    def close(self) -> None:
        self._epoll.close()

    def add(self, descriptor: int) -> int:
        inode = os.fstat(descriptor).st_ino
        if inode not in self._perhaps_open:
            event = _EVENT.pack(select.EPOLLOUT, inode)
            kernel.checked(kernel.libc.epoll_ctl(self._epoll.fileno(), _ADD, descriptor, event), "epoll_ctl")
            self._perhaps_open.add(inode)
        return inode

    def has_reached(self, limit: int) -> bool:
        return len(self._perhaps_open) >= limit and len(self.still_open()) >= limit

    def still_open(self) -> set[int]:
        entries = kernel.read_file(f"self/fdinfo/{self._epoll.fileno()}", self._proc)
        self._perhaps_open = {int(inode, 16) for inode in re.findall(rb"data: +(\w+)", entries)}
        return self._perhaps_open

    def events_of(self, inode: int) -> int | None:
        """None for a socket that was never added."""
        if inode not in self._perhaps_open:
            return None
        room = ctypes.create_string_buffer(_EVENT.size * len(self._perhaps_open))
        count = kernel.checked(kernel.libc.epoll_wait(self._epoll.fileno(), room, len(self._perhaps_open), 0), "epoll")
        return next((events for events, of in _EVENT.iter_unpack(room.raw[: count * _EVENT.size]) if of == inode), 0)
