"""Answers one command's DNS queries from the host's name servers, for the names that it may reach."""

from __future__ import annotations

import functools
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..loop import Loop
from . import dns
from .endpoints import Endpoint
from .networks import DNS_PORT
from .notes import Notes
from .reach import Reach
from .upstream import NameService, Question

_MAX_QUESTIONS = _MAX_STREAMS = 128
# Its clients ask for the servers of a name. Were any such label let through, a command could spell a message in it.
_MONGODB = "_mongodb._tcp."


class Lookups:
    def __init__(self, loop: Loop, reach: Reach, notes: Notes) -> None:
        self._loop, self._reach, self._notes = loop, reach, notes
        self._sockets: set[socket.socket] = set()
        self._questions: set[Question] = set()

    def close(self) -> None:
        for opened in self._sockets:
            opened.close()
        for question in self._questions:
            question.close()

    def is_name_server(self, endpoint: Endpoint) -> bool:
        return endpoint.port == DNS_PORT and endpoint.address.packed in (s.packed for s in self._service.servers)

    def serve_datagrams(self, resolver: socket.socket) -> None:
        def on_query(_events: int) -> None:
            with suppress(OSError):
                message, asked_at, _, sender = resolver.recvmsg(dns.LARGEST_DATAGRAM, 64, socket.MSG_DONTWAIT)
                # The answer has to come from the address that was asked.
                self._look_up(
                    message, False, lambda answer: resolver.sendmsg([answer], asked_at, socket.MSG_DONTWAIT, sender)
                )

        self._sockets.add(resolver)
        self._loop.watch(resolver.fileno(), on_query)

    @contextmanager
    def stream_door(self) -> Iterator[tuple[Endpoint, Callable[[socket.socket], None]]]:
        """Where to connect in place of a name server, and what to call with the socket that has.

        A Unix socket would do, but a command could send descriptors over it that take for ever to close.
        """
        with socket.create_server(("127.0.0.1", 0)) as door:
            door.settimeout(1)

            def admit(theirs: socket.socket) -> None:
                ours, peer = door.accept()
                if peer == theirs.getsockname() and len(self._sockets) < _MAX_STREAMS:
                    ours.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._serve_stream(ours)
                else:
                    ours.close()

            yield Endpoint.of(door), admit

    def _serve_stream(self, ours: socket.socket) -> None:
        received = bytearray()

        def on_queries(_events: int) -> None:
            try:
                chunk = ours.recv(4096, socket.MSG_DONTWAIT)
            except OSError:
                chunk = b""
            received.extend(chunk)
            while (message := dns.take_frame(received)) is not None:
                self._look_up(message, True, lambda answer: ours.send(dns.framed(answer), socket.MSG_DONTWAIT))
            if not chunk:
                self._loop.forget(ours.fileno())
                self._sockets.remove(ours)
                ours.close()

        self._sockets.add(ours)
        self._loop.watch(ours.fileno(), on_queries)

    @functools.cached_property
    def _service(self) -> NameService:
        return NameService.of_host()

    def _look_up(self, message: bytes, whole: bool, send: Callable[[bytes], object]) -> None:
        def reply(answer: bytes) -> None:
            with suppress(OSError):
                send(answer)

        try:
            query = dns.Query.parse(message)
        except ValueError:
            reply(dns.rejection_of(message))
            return
        names = self._meant_by(query.name)

        def conclude(question: Question, answer: bytes | None) -> None:
            self._questions.remove(question)
            if answer:
                self._reach.learn(names, query.addresses_in(answer))
            reply(query.passed_on(answer) if answer else query.failed(dns.SERVER_FAILED))

        if not self._reach.may_look_up(names):
            # Programs ask for these of their own accord, and go on without an answer.
            is_unasked = query.name.endswith(".arpa") or query.name.startswith("_")
            if not is_unasked and socket.gethostname().lower() not in names:
                self._notes.refused(min(names, key=len))
            reply(query.failed(dns.NO_SUCH_NAME))
        elif len(self._questions) >= _MAX_QUESTIONS:
            reply(query.failed(dns.SERVER_FAILED))
        else:
            question = Question(self._loop, self._service.servers, query, whole, conclude)
            self._questions.add(question)
            question.ask()

    def _meant_by(self, name: str) -> list[str]:
        """A resolver tries a name with each of the host's search domains too."""
        names = [name, *(name.removesuffix("." + domain) for domain in self._service.domains)]
        return [*names, *(each.removeprefix(_MONGODB) for each in names)]
