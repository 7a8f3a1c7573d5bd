"""The host's name servers, and one question to them."""

from __future__ import annotations

import select
import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from .. import kernel
from ..loop import Loop
from . import dns
from .endpoints import Address
from .networks import DNS_PORT

_PATIENCE_SECONDS, _ROUNDS, _MAX_SERVERS = 2, 2, 3


class NameService(NamedTuple):
    servers: list[Address]
    domains: list[str]

    @staticmethod
    def of_host() -> NameService:
        """With the defaults of resolv.conf(5)."""
        servers: list[Address] = []
        domains = socket.gethostname().lower().split(".", 1)[1:]
        with suppress(OSError):
            for line in kernel.read_file("/etc/resolv.conf").decode(errors="replace").splitlines():
                with suppress(ValueError, IndexError):
                    word, *values = line.split()
                    if word == "nameserver":
                        servers.append(ip_address(values[0]))
                    elif word in ("search", "domain"):
                        domains = [domain.lower().strip(".") for domain in values]
        return NameService(servers[:_MAX_SERVERS] or [ip_address("127.0.0.1")], domains)


class Question:
    """Asks one server after another. `conclude` gets the answer, or None. A `whole` one is never truncated."""

    def __init__(
        self,
        loop: Loop,
        servers: list[Address],
        query: dns.Query,
        whole: bool,
        conclude: Callable[[Question, bytes | None], None],
    ) -> None:
        self._loop, self._query, self._whole, self._conclude = loop, query, whole, conclude
        self._untried = servers * _ROUNDS
        self._asked = query.restated(query.takes_large or whole)
        self._socket: socket.socket | None = None
        self._received = bytearray()

    def ask(self, kind: int = socket.SOCK_DGRAM) -> None:
        self.close()
        if not self._untried:
            self._conclude(self, None)
            return
        server = self._untried[0]
        try:
            family = socket.AF_INET if server.version == 4 else socket.AF_INET6
            asking = self._socket = socket.socket(family, kind | socket.SOCK_NONBLOCK)
            asking.connect_ex(socket.getaddrinfo(str(server).encode(), DNS_PORT, flags=socket.AI_NUMERICHOST)[0][4])
        except OSError:
            self._ask_next()
            return
        self._loop.watch(asking.fileno(), lambda _: self._send(asking), select.EPOLLOUT)
        self._loop.later(_PATIENCE_SECONDS, lambda: self._ask_next() if self._socket is asking else None)

    def close(self) -> None:
        if self._socket:
            self._loop.forget(self._socket.fileno())
            self._socket.close()
        self._socket = None
        self._received.clear()

    def _ask_next(self) -> None:
        del self._untried[0]
        self.ask()

    def _send(self, asking: socket.socket) -> None:
        try:
            asking.send(self._asked if asking.type == socket.SOCK_DGRAM else dns.framed(self._asked))
            self._loop.watch(asking.fileno(), lambda _: self._receive(asking))
        except OSError:
            self._ask_next()

    def _receive(self, asking: socket.socket) -> None:
        try:
            received = asking.recv(65536)
        except OSError:
            received = b""
        if not received:
            self._ask_next()
        elif asking.type == socket.SOCK_DGRAM:
            self._consider(received, may_insist=self._whole)
        else:
            self._received += received
            self._consider(dns.take_frame(self._received) or b"", may_insist=False)

    def _consider(self, answer: bytes, may_insist: bool) -> None:
        if not self._query.is_answered(self._asked, answer):
            return
        if may_insist and dns.is_truncated(answer):
            self.ask(socket.SOCK_STREAM)
        elif dns.is_final(answer) or len(self._untried) == 1:
            self.close()
            self._conclude(self, answer)
        else:
            self._ask_next()
