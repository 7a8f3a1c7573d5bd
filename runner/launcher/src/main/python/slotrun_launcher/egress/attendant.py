"""The thread that serves one command, until its last process is gone."""

from __future__ import annotations

import errno
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

from .. import seccomp
from ..loop import Loop
from ..settings import Settings
from .calls import Call, Listener, NotYet
from .dialer import Dialer
from .files import Files
from .insides import Inside, OwnNetwork, SharedNetwork
from .lookups import Lookups
from .notes import Notes
from .ports import Ports
from .reach import Reach
from .routes import Routes
from .waits import LOOK_EVERY_SECONDS

_IDLE = float("inf")
_NOTES, _LISTENER, _NAMESPACE, _RESOLVERS = range(4)


class Attendant(threading.Thread):
    """Owns the descriptors. However it ends, the command's further calls fail at once, with ENOSYS."""

    def __init__(
        self,
        settings: Settings,
        proc: int,
        order: dict[str, Any],
        descriptors: list[int],
        rest_after: Callable[[str, float], float],
    ) -> None:
        super().__init__(daemon=True)
        self._settings, self._proc, self._order, self._descriptors = settings, proc, order, descriptors
        self._rest_after = rest_after
        self._notes = Notes(descriptors[_NOTES] if descriptors else -1)
        self._serves: dict[int, Callable[[Call], None]] = {}
        self._is_wanted = True
        self.busy_since = _IDLE

    def start_or_refuse(self) -> None:
        try:
            if len(self._descriptors) < self._order["descriptors"]:
                raise OSError("the launcher is out of descriptors")
            self.start()
        except (OSError, RuntimeError) as error:
            self._give_up(error)
            self._close_descriptors()

    def run(self) -> None:
        try:
            with ExitStack() as stack:
                self._attend(self._prepare(stack))
                self.busy_since = time.monotonic()
        except Exception as error:
            self._give_up(error)
        finally:
            self._close_descriptors()

    def _prepare(self, stack: ExitStack) -> Loop:
        settings, proc, given, uid = self._settings, self._proc, self._descriptors, self._order["uid"]
        loop = stack.enter_context(closing(Loop()))
        inside: Inside = (
            OwnNetwork(settings, uid, given[_NAMESPACE]) if settings.namespaces else SharedNetwork(settings, uid, proc)
        )
        stack.callback(inside.close)
        # On a shared network, this thread now has the slot's identity for files.
        serves = Files(self._order["writable"]).serves() if settings.gate_serves_files else {}
        if self._order["is_gated"]:
            serves |= self._network_calls(stack, loop, inside)
        self._serves = {number: serves[name] for name, number in seccomp.gated_calls().items() if name in serves}
        listener = Listener(given[_LISTENER], proc)
        loop.watch(listener.descriptor, lambda events: self._on_call(loop, listener, events))
        return loop

    def _network_calls(self, stack: ExitStack, loop: Loop, inside: Inside) -> dict[str, Callable[[Call], None]]:
        reach = Reach(self._order["reach"], stack.enter_context(closing(Routes())))
        lookups = stack.enter_context(closing(Lookups(loop, reach, self._notes)))
        for resolver in self._descriptors[_RESOLVERS:]:
            lookups.serve_datagrams(socket.socket(fileno=os.dup(resolver)))
        ports = stack.enter_context(closing(Ports(inside, self._proc)))
        dialer = stack.enter_context(closing(Dialer(loop, inside, ports, reach, lookups, self._notes, self._proc)))
        return {"socket": inside.create, "connect": dialer.connect, "bind": ports.bind, "listen": ports.listen}

    def _attend(self, loop: Loop) -> None:
        worked = time.thread_time()
        while self._is_wanted:
            loop.turn()
            before, worked = worked, time.thread_time()
            if (rest := self._rest_after(self._order["user"], worked - before)) > 0:
                time.sleep(rest)

    def _on_call(self, loop: Loop, listener: Listener, events: int) -> None:
        self._is_wanted = False
        if events & select.EPOLLIN:
            self.busy_since = time.monotonic()
            # Its caller may have been interrupted meanwhile.
            with suppress(FileNotFoundError, InterruptedError):
                self._serve(loop, listener.receive())
            self._is_wanted, self.busy_since = True, _IDLE

    def _serve_again(self, loop: Loop, call: Call) -> None:
        self.busy_since = time.monotonic()
        self._serve(loop, call)
        self.busy_since = _IDLE

    def _serve(self, loop: Loop, call: Call) -> None:
        try:
            self._serves[call.number](call)
        except NotYet:
            loop.later(LOOK_EVERY_SECONDS, lambda: self._serve_again(loop, call))
        except FileNotFoundError:
            call.answer(error=errno.EBADF)
        except OSError as failed:
            call.answer(error=failed.errno or errno.ETIMEDOUT)

    def _give_up(self, error: Exception) -> None:
        self._notes.say(f"this command has lost its network ({error}); run it again")

    def _close_descriptors(self) -> None:
        # The notes go last: the supervisor takes their end to mean that the rest is closed.
        while self._descriptors:
            os.close(self._descriptors.pop())
