"""The supervisor's side of the zygotes: starting one, passing it tickets, and replacing it as it ages."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import json
import os
import select
import sys
import time
from collections import deque
from collections.abc import Callable

from . import kernel, ticket
from .loop import Loop
from .settings import START_ENVIRONMENT, Settings, python_command
from .ticket import Ticket

# Workers of one zygote share its hash seed and address layout, so each zygote serves only so many, for so long.
MAX_WORKERS = 1000
MAX_SECONDS = 600

OnExit = Callable[[int, bool], None]


class Zygotes:
    def __init__(self, loop: Loop, settings: Settings, on_first_ready: Callable[[], None]) -> None:
        self._loop, self._settings = loop, settings
        self._current = _Zygote(loop, settings, on_first_ready)
        self._next: _Zygote | None = None

    def fork(self, work: Ticket, on_sent: Callable[[], None], on_exit: OnExit) -> None:
        current = self._current
        current.fork(work, on_sent, on_exit)
        if self._next is None and (current.forks >= MAX_WORKERS or time.monotonic() - current.born > MAX_SECONDS):
            self._next = _Zygote(self._loop, self._settings, self._switch)

    def _switch(self) -> None:
        assert self._next is not None
        self._current.retire()
        self._current, self._next = self._next, None


class _Zygote:
    def __init__(self, loop: Loop, settings: Settings, on_ready: Callable[[], None]) -> None:
        self._loop, self._on_ready = loop, on_ready
        self.forks, self.born = 0, time.monotonic()
        self._waiting: dict[int, OnExit] = {}
        self._unsent: deque[tuple[Ticket, Callable[[], None]]] = deque()
        self._retired = False
        self._channel, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        # Pipes, as a command's own streams are: Python decides at start-up whether its streams can seek.
        self._log, log_end = os.pipe()
        command = [*python_command("zygote", "fresh"), json.dumps(settings)]
        streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
        copies = [(os.POSIX_SPAWN_DUP2, *pair) for pair in ((log_end, 1), (log_end, 2), (theirs.fileno(), 3))]
        os.posix_spawn(
            command[0],
            command,
            START_ENVIRONMENT,
            file_actions=[*streams, *copies],
            setsigmask=(),
            setsigdef=_signal.valid_signals(),
        )
        theirs.close()
        os.close(log_end)
        loop.watch(self._channel.fileno(), self._on_channel)
        # Not at once: the zygote looks into the pipe to learn whether its start-up printed anything.
        loop.later(2, self._watch_log)

    def fork(self, work: Ticket, on_sent: Callable[[], None], on_exit: OnExit) -> None:
        self.forks += 1
        self._waiting[work.number] = on_exit
        self._unsent.append((work, on_sent))
        self._send()

    def retire(self) -> None:
        self._retired = True
        self._close_if_done()

    def _send(self) -> None:
        try:
            while self._unsent:
                self._unsent[0][0].send(self._channel)
                self._unsent.popleft()[1]()
        except BlockingIOError:
            self._loop.watch(self._channel.fileno(), self._on_channel, select.EPOLLIN | select.EPOLLOUT)

    def _on_channel(self, events: int) -> None:
        if events == select.EPOLLOUT:
            self._loop.watch(self._channel.fileno(), self._on_channel)
            self._send()
            return
        try:
            message = self._channel.recv(64)
        except ConnectionError:
            message = b""
        if not message:
            self._on_log(0)
            raise SystemExit("the launcher's Python ended")
        if message == ticket.READY:
            self._on_ready()
            return
        number, status, background = ticket.EXIT.unpack(message)
        self._waiting.pop(number)(status if status == ticket.NOT_FORKED else kernel.exit_code(status), background)
        self._close_if_done()

    def _close_if_done(self) -> None:
        if self._retired and not self._waiting:
            self._loop.forget(self._channel.fileno())
            self._channel.close()

    def _watch_log(self) -> None:
        if self._log >= 0:
            self._loop.watch(self._log, self._on_log)

    def _on_log(self, _events: int) -> None:
        if self._log < 0 or not _readable(self._log):
            return
        text = os.read(self._log, 65536)
        if text:
            sys.stderr.buffer.write(text)
        else:
            self._loop.forget(self._log)
            os.close(self._log)
            self._log = -1


def _readable(descriptor: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))
