"""Accepts the service's connections, and gives each what its opening message asks for."""

from __future__ import annotations

import _socket
import itertools
import json
import os
import struct
import sys
from contextlib import suppress
from typing import Any

from . import cgroups, host, reopen, wire
from .cells import Cells
from .loop import Loop
from .session import Session
from .settings import Settings
from .system_paths import SystemPaths
from .wire import Refusal
from .zygotes import Zygotes

_MAX_OPENING_BYTES = 16384


class Supervisor:
    def __init__(
        self,
        settings: Settings,
        listener: _socket.socket,
        system: SystemPaths,
        trees: list[cgroups.Tree],
        peer: int,
        warden: _socket.socket | None,
    ) -> None:
        """`peer` is the pid that the service has in this namespace, or -1 if any process of its user will do."""
        self._settings, self._listener, self._peer = settings, listener, peer
        self._description = wire.frame(event="described", **host.describe(settings, system, trees))
        self._warden = warden
        self._numbers = itertools.count()
        self._loop = Loop()
        self._zygotes = Zygotes(self._loop, settings._replace(system_paths=system.real), self._on_ready)
        self._cells = Cells(settings, system, trees)

    def run_forever(self) -> None:
        if self._settings.follows_service:
            # The service holds the other end of stdin and never writes, so this is its death.
            self._loop.watch(0, lambda _: sys.exit(0))
        self._loop.run_forever()

    def _on_ready(self) -> None:
        self._listen()
        print(f"Listening: {self._settings.socket}", flush=True)

    def _listen(self) -> None:
        self._loop.watch(self._listener.fileno(), self._accept)

    def _accept(self, _events: int) -> None:
        try:
            descriptor, _ = self._listener._accept()  # type: ignore[attr-defined]
        except OSError:
            self._loop.forget(self._listener.fileno())
            self._loop.later(0.05, self._listen)
            return
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, descriptor)
        pid, uid, _ = struct.unpack("iII", connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12))
        if uid != self._settings.service_uid or self._peer not in (-1, pid):
            self._refuse(connection, Refusal("unavailable", f"this launcher serves uid {self._settings.service_uid}"))
            return
        self._read_opening(connection, bytearray())

    def _read_opening(self, connection: _socket.socket, received: bytearray) -> None:
        """Reads not one byte past the opening message: the request behind it is for the worker alone."""
        try:
            while missing := _missing_bytes(received):
                chunk = connection.recv(missing, _socket.MSG_DONTWAIT)
                if not chunk:
                    raise ConnectionResetError
                received += chunk
            self._loop.forget(connection.fileno())
            self._serve(connection, wire.parse_message(bytes(received[wire.HEADER_BYTES :])))
        except BlockingIOError as error:
            if _missing_bytes(received):
                self._loop.watch(connection.fileno(), lambda _: self._read_opening(connection, received))
            else:
                self._refuse(connection, error)
        except (OSError, Refusal) as error:
            self._refuse(connection, error)

    def _serve(self, connection: _socket.socket, opening: dict[str, Any]) -> None:
        kind = wire.field(opening, "kind", str)
        if kind == "command":
            cell = self._cells.make(wire.parse_limits(opening))
            Session(self._loop, connection, self._cells, cell).start(next(self._numbers), self._zygotes)
        elif kind == "describe":
            connection.sendall(self._description)
            connection.close()
        elif kind == "reopen":
            if os.fork() == 0:
                reopen.serve(self._settings, connection.fileno(), opening)
            connection.close()
        elif kind == "sandbox":
            self._pass_to_warden(connection, opening)
        else:
            raise Refusal("invalid", f"this launcher has no request of kind {kind!r}")

    def _pass_to_warden(self, connection: _socket.socket, opening: dict[str, Any]) -> None:
        if self._warden is None:
            raise Refusal("unavailable", "sandboxes need a launcher that is root and may make namespaces")
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", connection.fileno()))
        try:
            self._warden.sendmsg([json.dumps(opening).encode()], [rights])
        except ConnectionError:
            # Whoever started this launcher starts another, with a new warden.
            raise SystemExit("the launcher's sandbox process ended") from None
        connection.close()

    def _refuse(self, connection: _socket.socket, error: Exception) -> None:
        self._loop.forget(connection.fileno())
        with suppress(OSError):
            connection.send(wire.refusal_frame(error), _socket.MSG_DONTWAIT)
        connection.close()


def _missing_bytes(received: bytearray) -> int:
    if len(received) < wire.HEADER_BYTES:
        return wire.HEADER_BYTES - len(received)
    length = wire.message_length(bytes(received))
    if length > _MAX_OPENING_BYTES:
        raise Refusal("invalid", f"an opening message holds at most {_MAX_OPENING_BYTES} bytes")
    return wire.HEADER_BYTES + length - len(received)
