"""Takes the connections that the supervisor hands over. It never waits for a sandbox."""

from __future__ import annotations

import gc
import json
import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import kernel, wire
from ..settings import Settings
from ..wire import Refusal
from . import outbound, requests, tools
from .store import Store

_IPV4_ADDRESSES_AND_ROUTES = 0x10 | 0x40


class Warden:
    def __init__(self, settings: Settings, supervisor: int) -> None:
        self._settings, self._store = settings, Store(settings.sandbox_dir)
        self._supervisor = socket.socket(fileno=supervisor)
        self._routes = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._routes.bind((0, _IPV4_ADDRESSES_AND_ROUTES))
        self._addresses: list[str] = []

    def run(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        # Or each agent's first collection would copy every page that it shares with this process.
        gc.collect()
        gc.freeze()
        self._follow_addresses()
        while True:
            ready, _, _ = select.select([self._supervisor, self._routes], [], [])
            if self._routes in ready:
                with suppress(OSError):
                    self._routes.recv(65536)
                self._follow_addresses()
            if self._supervisor in ready:
                opening, descriptors, _, _ = socket.recv_fds(self._supervisor, 1 << 17, 1)
                if not opening:
                    return
                for descriptor in descriptors:
                    with socket.socket(fileno=descriptor) as connection:
                        self._serve(connection, json.loads(opening))

    def _follow_addresses(self) -> None:
        """An address that the host gains must be closed to the sandboxes that already run."""
        # An earlier release stored no ranges. The service is about to send them, or else its survey cuts the networks.
        if (addresses := outbound.host_addresses()) != self._addresses and os.path.exists(self._store.ranges):
            # If there is no child for it, the next survey does it.
            with suppress(OSError):
                self._in_child(lambda: requests.refresh_rules(self._store))
                self._addresses = addresses

    def _serve(self, connection: socket.socket, message: dict[str, Any]) -> None:
        try:
            if message.get("op") == "attach":
                self._attach(connection, message.get("id"))
            else:
                self._in_child(requests.Request(self._settings, connection, message).serve)
        except (OSError, Refusal) as error:
            with suppress(OSError):
                connection.send(wire.refusal_frame(error), socket.MSG_DONTWAIT)

    def _attach(self, connection: socket.socket, sandbox_id: object) -> None:
        """Gives the connection to the sandbox's agent. What follows on it is not the launcher's business."""
        try:
            with kernel.closing(os.open(self._store.sandbox(sandbox_id), os.O_PATH)) as folder:
                with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as agent:
                    agent.connect(f"/proc/self/fd/{folder}/agent.sock")
                    socket.send_fds(agent, [b"+"], [connection.fileno()])
        except (FileNotFoundError, ConnectionError):
            raise Refusal("stopped", f"sandbox {sandbox_id} is not running") from None

    def _in_child(self, action: Callable[[], None]) -> None:
        if os.fork() == 0:
            try:
                tools.die_with_parent()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                self._supervisor.close()
                self._routes.close()
                action()
            finally:
                os._exit(0)
