"""Makes one command's `bind` and `listen` calls for it, and so knows its listeners."""

from __future__ import annotations

import errno
import select
import socket

from .calls import Call, failure
from .census import Census
from .endpoints import Endpoint
from .insides import Inside, is_tcp

_MAX_LISTENERS = 1024


class Ports:
    def __init__(self, inside: Inside, proc: int) -> None:
        self._inside, self._listeners = inside, Census(proc)
        # For each listener, the port that the command believes it has, and where it really is.
        self._places: dict[int, tuple[int, Endpoint]] = {}
        self._unheard_bind = 0

    def close(self) -> None:
        self._listeners.close()

    def listeners_at(self, port: int) -> list[Endpoint]:
        found = {inode: real for inode, (believed, real) in self._places.items() if port in (believed, real.port)}
        if found:
            self._forget_closed()
        return [real for inode, real in found.items() if inode in self._places and self._is_listening(inode)]

    def bind(self, call: Call) -> None:
        inode, wanted = call.socket_inode(), Endpoint.parse(call.address())
        with self._inside.socket_of(call, inode) as own:
            if self._inside.is_for_kernel(own, wanted):
                call.let_go_on()
                return
            if own is None:
                raise failure(errno.EINVAL)
            if wanted is None or wanted.family != own.family:
                raise failure(errno.EAFNOSUPPORT)
            # Before Linux 5.19, a signal may have the command make a call again that the gate has made.
            if inode != self._unheard_bind:
                self._inside.bind(own, wanted)
        self._unheard_bind = 0 if call.answer() else inode

    def listen(self, call: Call) -> None:
        inode = call.socket_inode()
        with self._inside.socket_of(call, inode) as own:
            if own and is_tcp(own):
                self._listen_on_port(own, inode, call.numbers[1])
            elif own:
                self._inside.listen(own, call.numbers[1])
            elif not self._is_listening(inode):
                raise failure(errno.EINVAL)
        self._inside.release(inode)
        call.answer()

    def _listen_on_port(self, own: socket.socket, inode: int, backlog: int) -> None:
        self._forget_closed()
        if len(self._places) >= _MAX_LISTENERS:
            raise failure(errno.EMFILE)
        believed = self._inside.prepare_to_listen(own)
        if believed and any(real.family == own.family for real in self.listeners_at(believed)):
            raise failure(errno.EADDRINUSE)
        self._inside.listen(own, backlog)
        self._listeners.add(own.fileno())
        self._places[inode] = believed, Endpoint.of(own)

    def _is_listening(self, inode: int) -> bool:
        """One that was shut down is still open."""
        events = self._listeners.events_of(inode)
        return events is not None and not events & select.EPOLLHUP

    def _forget_closed(self) -> None:
        still_open = self._listeners.still_open()
        self._places = {inode: place for inode, place in self._places.items() if inode in still_open}
