"""The agent's main loop: a thread for each request."""

from __future__ import annotations

import array
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

from slotrun_launcher import wire

from . import files, placing, ports, supplies, trust
from .channel import Channel, Failure, Operation, readable
from .children import Children
from .commands import Commands
from .contexts import Contexts
from .watching import Watchers


def forget_imports() -> None:
    """An import from here on would run code of the sandbox's."""
    sys.meta_path.clear()


def answer(connection: socket.socket, operations: dict[str, Operation]) -> None:
    channel = Channel(connection)
    with connection, suppress(OSError, EOFError):
        message = channel.receive()
        try:
            if message["version"] != wire.VERSION or message["op"] not in operations:
                raise Failure("unimplemented", f"this sandbox was started by a release without {message['op']}")
            if (reply := operations[message["op"]](channel, message)) is not None:
                channel.reply(reply)
        except Exception as error:
            channel.fail(Failure.of(error))


class Agent:
    def __init__(self, listener: socket.socket, oom_score: int, max_processes: int) -> None:
        forget_imports()
        supplies.install()
        self._listener = listener
        self._children = Children(oom_score, max_processes)
        self._operations: dict[str, Operation] = {
            **files.OPERATIONS,
            **Commands(self._children).operations(),
            **Watchers().operations(),
            **Contexts(self._children).operations(),
            **ports.Listeners().operations(),
            "place": placing.place,
            "trust": trust.add,
            "dial": ports.dial,
            "ping": lambda _channel, _message: {},
        }

    def serve_forever(self) -> None:
        signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        while True:
            with suppress(OSError, MemoryError):
                ready = readable([signals, self._listener.fileno()])
                if signals in ready:
                    os.read(signals, 4096)
                    self._children.reap()
                if self._listener.fileno() in ready:
                    self._accept()

    def _accept(self) -> None:
        """The warden connects only to hand over a connection of the service's."""
        with self._listener.accept()[0] as warden:
            _, attachments, _, _ = warden.recvmsg(1, socket.CMSG_SPACE(4), socket.MSG_CMSG_CLOEXEC)
        for _, _, descriptor in attachments:
            connection = socket.socket(fileno=array.array("i", descriptor)[0])
            try:
                threading.Thread(target=answer, args=[connection, self._operations], daemon=True).start()
            except RuntimeError:
                with connection:
                    Channel(connection).fail(Failure("resource_exhausted", "the sandbox has too many processes"))
