"""Joins a connection of the service to a listener of the sandbox."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress

from .channel import Channel, Failure, Message

_ADDRESSES = ((socket.AF_INET, b"127.0.0.1"), (socket.AF_INET6, b"::1"))


def dial(channel: Channel, message: Message) -> None:
    """After the reply, the connection carries plain bytes both ways."""
    with _connect(message["request"]["port"]) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        channel.reply({})
        inbound = threading.Thread(target=_copy, args=[channel.socket, listener], daemon=True)
        inbound.start()
        _copy(listener, channel.socket)
        inbound.join()


def _connect(port: int) -> socket.socket:
    for family, address in _ADDRESSES:
        with suppress(OSError):
            listener = socket.socket(family)
            if listener.connect_ex((address, port)) == 0:
                return listener
            listener.close()
    raise Failure("port_closed", f"The sandbox is running but port {port} is not open")


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while content := source.recv(1 << 16):
            sink.sendall(content)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
