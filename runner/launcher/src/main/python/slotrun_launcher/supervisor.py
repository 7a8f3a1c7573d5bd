"""Accepts the service's connections, and gives each request to what serves it."""

from __future__ import annotations

import _socket
import json
import os
import struct
import sys
from contextlib import suppress
from typing import Any

from . import cgroups, host, kernel, memory, reopen, wire
from .cells import Cells
from .changes import Changes
from .commands import Commands
from .loans import Loans
from .logs import Pace
from .loop import Loop
from .peer import Peer
from .session import Workshop
from .settings import Settings
from .spares import Spares
from .stalls import Stalls
from .starter import Starter
from .system_paths import SystemPaths
from .wire import Refusal

_MAX_SANDBOX_REQUEST_BYTES = 32768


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
        ceiling = memory.find_ceiling()
        self._description = wire.frame(
            event="described", revision=wire.REVISION, **host.describe(settings, system, trees, ceiling)
        )
        self._warden = warden
        self._loop = loop = Loop()
        settings = settings._replace(system_paths=system.real)
        starter = Starter(settings, loop)
        cells = Cells(settings, system, trees, starter)
        spares, loans = Spares(loop, cells), Loans(settings)
        watch = memory.MemoryWatch(loop, ceiling)
        shop = Workshop(
            settings, loop, cells, spares, Pace(), Changes(loop), loans, {}, watch, Stalls(loop), starter.gate
        )
        self._commands = Commands(settings, shop)

    def run_while(self, guardian: int) -> None:
        # Not by a parent-death signal, which the kernel forgets whenever this process opens a file as someone else.
        self._loop.watch(guardian, lambda _: sys.exit(0))
        if self._settings.follows_service:
            # The service holds the other end of stdin and never writes, so this is its death.
            self._loop.watch(0, lambda _: sys.exit(0))
        self._listen()
        print(f"Listening: {self._settings.socket}", flush=True)
        self._loop.run_forever()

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
            refusal = Refusal("unavailable", f"this launcher serves uid {self._settings.service_uid}")
            with suppress(OSError):
                connection.send(wire.refusal_frame(refusal), _socket.MSG_DONTWAIT)
            connection.close()
        else:
            Peer(self._loop, connection, self._serve)

    def _serve(self, peer: Peer, payload: bytes) -> None:
        try:
            self._dispatch(peer, wire.parse_message(payload))
        except Exception as error:
            peer.answer(wire.refusal_frame(error))

    def _dispatch(self, peer: Peer, message: dict[str, Any]) -> None:
        kind = wire.field(message, "kind", str)
        if kind == "run":
            self._commands.run(peer, message)
        elif kind == "base":
            self._commands.make_base(peer, message)
        elif kind == "describe":
            peer.answer(self._description)
        elif kind == "reopen":
            if os.fork() == 0:
                reopen.serve(self._settings, peer.socket.fileno(), message)
            peer.close()
        elif kind == "sandbox":
            self._pass_to_warden(peer, message)
        else:
            raise Refusal("invalid", f"this launcher has no request {kind!r}; use one release for it and the service")

    def _pass_to_warden(self, peer: Peer, opening: dict[str, Any]) -> None:
        if self._warden is None:
            raise Refusal("unavailable", "sandboxes need a launcher that is root and may make namespaces")
        message = json.dumps(opening).encode()
        if len(message) > _MAX_SANDBOX_REQUEST_BYTES:
            raise Refusal("invalid", f"a request for a sandbox holds at most {_MAX_SANDBOX_REQUEST_BYTES} bytes")
        try:
            kernel.send_descriptors(self._warden, message, [peer.socket.fileno()])
        except ConnectionError:
            # Whoever started this launcher starts another, with a new warden.
            raise SystemExit("the launcher's sandbox process ended") from None
        peer.close()
