"""The supervisor's side of the gate. Most commands never use the network, and the gate never hears of them."""

from __future__ import annotations

import _socket
import json
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress

from .. import kernel
from ..loop import Loop
from ..settings import Settings
from ..wire import Request
from .networks import Network

MAX_ORDER_BYTES = 256 << 10


def start_gate(settings: Settings, loop: Loop, start_commands: Callable[[], None]) -> _socket.socket:
    """`start_commands` runs in the gate: Yama, as on Ubuntu, lets only an ancestor look into a process."""
    ours, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    if os.fork() != 0:
        theirs.close()
        loop.watch(ours.fileno(), lambda _: sys.exit("the launcher's gate ended"))
        return ours
    try:
        start_commands()
        kernel.close_all_but(theirs.fileno())
        kernel.prctl(kernel.PR_SET_NAME, b"slotrun-gate")
        # A launcher whose commands stay offline never loads this code.
        if theirs.recv(1, _socket.MSG_PEEK):
            from .gate import serve

            serve(settings, theirs)
    except SystemExit as stop:
        print(stop.code, file=sys.stderr)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(0)


class Passage:
    """Hands one command to the gate at the first call that is held for it. It owns `listener`."""

    def __init__(
        self,
        loop: Loop,
        gate: _socket.socket,
        request: Request,
        listener: int,
        network: Network | None,
        say: Callable[[bytes], None],
    ) -> None:
        self._loop, self._gate, self._request, self._network = loop, gate, request, network
        self._say: Callable[[bytes], None] | None = say
        self._doors = [listener, *(resolver.fileno() for resolver in (network.resolvers if network else ()))]
        self._notes = -1
        self._on_done: Callable[[], None] | None = None
        for door in self._doors:
            loop.watch(door, self._hand_over)

    def close(self) -> None:
        """Says what is still unsaid, and then no more."""
        self._forget_doors()
        if self._notes >= 0:
            self._on_notes(0)
        self._say = None

    def when_done(self, action: Callable[[], None]) -> None:
        """Only then may the command's network serve another."""
        if self._notes < 0:
            action()
        else:
            self._on_done = action

    def _forget_doors(self) -> None:
        for door in self._doors:
            self._loop.forget(door)
        # With a listener that nobody reads, the command's calls would hang.
        if self._doors:
            os.close(self._doors[0])
        self._doors = []

    def _hand_over(self, events: int) -> None:
        try:
            # Or else the command has ended.
            if events & select.EPOLLIN:
                self._tell_gate(*self._doors)
        finally:
            self._forget_doors()

    def _tell_gate(self, listener: int, *resolvers: int) -> None:
        self._notes, theirs = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._loop.watch(self._notes, self._on_notes)
        request = self._request
        sent = [theirs, listener, *((self._network.namespace, *resolvers) if self._network else ())]
        order = {"uid": request.uid, "user": request.user, "reach": request.reach, "descriptors": len(sent)}
        writable = [] if self._network else [grant.path for grant in request.grants if grant.writable]
        message = json.dumps(order | {"is_gated": request.network == "gated", "writable": writable}).encode()
        with kernel.closing(theirs):
            if len(message) > MAX_ORDER_BYTES:
                raise OSError(f"a command's hosts and write paths are over {MAX_ORDER_BYTES} bytes")
            kernel.send_descriptors(self._gate, message, sent)

    def _on_notes(self, _events: int) -> None:
        with suppress(BlockingIOError):
            while lines := os.read(self._notes, 65536):
                if self._say:
                    self._say(lines)
            self._loop.forget(self._notes)
            os.close(self._notes)
            self._notes = -1
            if self._on_done:
                self._on_done()
