"""Joins a connection of the service to a listener of the sandbox, or to a client in it."""

from __future__ import annotations

import socket
import struct
import threading
from contextlib import suppress

from .channel import Channel, Failure, Message, Operation, readable

_ADDRESSES = ((socket.AF_INET, b"127.0.0.1"), (socket.AF_INET6, b"::1"))
_ORIGINAL_DESTINATION = 80


def dial(channel: Channel, message: Message) -> None:
    """After the reply, the connection carries plain bytes both ways."""
    with _connect(message["request"]["port"]) as listener:
        _join(channel, listener, {})


class Listeners:
    """Ports of the sandbox's loopback that the service answers. Clients wait there while the service is away."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[int, socket.socket] = {}

    def operations(self) -> dict[str, Operation]:
        return {"listen": self._listen, "accept": self._accept}

    def _listen(self, _channel: Channel, message: Message) -> Message:
        port = message["request"]["port"]
        with self._lock:
            if port not in self._open:
                listener = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind((b"127.0.0.1", port))
                listener.listen(1024)
                self._open[port] = listener
        return {}

    def _accept(self, channel: Channel, message: Message) -> None:
        """Waits for one client. The reply says what that dialled, and plain bytes follow."""
        self._listen(channel, message)
        listener = self._open[message["request"]["port"]]
        while channel.socket.fileno() not in readable([channel.socket.fileno(), listener.fileno()]):
            try:
                client = listener.accept()[0]
            except (BlockingIOError, ConnectionAbortedError):
                continue
            with client:
                address, port = client.getsockname()
                with suppress(OSError):
                    port, packed = struct.unpack(
                        "!2xH4s8x", client.getsockopt(socket.SOL_IP, _ORIGINAL_DESTINATION, 16)
                    )
                    address = socket.inet_ntoa(packed)
                return _join(channel, client, {"address": address, "port": port})


def _join(channel: Channel, inside: socket.socket, reply: Message) -> None:
    inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    channel.reply(reply)
    inbound = threading.Thread(target=_copy, args=[channel.socket, inside], daemon=True)
    inbound.start()
    _copy(inside, channel.socket)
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
