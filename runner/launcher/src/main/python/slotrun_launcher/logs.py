"""Moves a command's two streams to the service."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable
from contextlib import suppress

from . import kernel, wire
from .loop import Loop
from .peer import Peer

_SET_PIPE_SIZE = 1031
_CHUNK_BYTES = 256 << 10
_READS_AT_ONCE = 32
_SHORTEST_REST = 0.002
# For all of one user's commands together. Relaying is the service's work, which no cgroup charges to them.
_BYTES_A_SECOND = 64 << 20


class Pace:
    """When each user's logs may next be read."""

    def __init__(self) -> None:
        self._free_at: dict[int, float] = {}

    def rest_after(self, uid: int, count: int) -> float:
        now = time.monotonic()
        self._free_at[uid] = max(now, self._free_at.get(uid, 0)) + count / _BYTES_A_SECOND
        return max(_SHORTEST_REST, self._free_at[uid] - now)


class Logs:
    """A slow reader slows its own command, and nothing piles up here."""

    def __init__(
        self,
        loop: Loop,
        peer: Peer,
        pipes: tuple[int, int],
        rest: Callable[[int], float],
        on_end: Callable[[], None],
        may_pass: Callable[[], bool],
    ) -> None:
        """`on_end` is called if the command closes both streams. `may_pass` is asked after each read."""
        self._loop, self._peer, self._rest, self._on_end = loop, peer, rest, on_end
        self._pipes = dict(zip(pipes, (wire.STDOUT, wire.STDERR)))
        self._may_pass = may_pass
        self._reads = 0
        self._listen()

    def finish(self) -> None:
        """Relays what is left. One read empties a pipe; more could come only from outside the command's tree."""
        self._relay(1 << 20)
        self.stop()

    def remark(self, lines: bytes) -> None:
        """Adds lines of the launcher's own to stderr."""
        if self._may_pass():
            self._peer.send(wire.header(wire.STDERR, len(lines)) + lines)

    def stop(self) -> None:
        self._forget()
        self._pipes.clear()

    def _listen(self) -> None:
        for pipe in self._pipes:
            self._loop.watch(pipe, self._on_log)

    def _forget(self) -> None:
        for pipe in self._pipes:
            self._loop.forget(pipe)

    def _on_log(self, _events: int) -> None:
        count = self._relay(_CHUNK_BYTES)
        self._reads += 1
        if not self._pipes:
            self._on_end()
        elif self._reads > _READS_AT_ONCE or self._peer.is_behind:
            # Waking for every line would cost a command that prints a lot more than its printing does.
            self._forget()
            self._widen_pipes()
            self._loop.later(self._rest(count), self._resume)

    def _resume(self) -> None:
        # By now the connection may be another command's.
        if self._pipes:
            self._peer.when_sent(self._listen)

    def _widen_pipes(self) -> None:
        for pipe in self._pipes:
            with suppress(OSError):
                fcntl.fcntl(pipe, _SET_PIPE_SIZE, _CHUNK_BYTES)

    def _relay(self, most: int) -> int:
        count = 0
        for pipe, kind in list(self._pipes.items()):
            waiting = _waiting_in(pipe, most)
            if waiting:
                count += len(waiting)
                if self._may_pass():
                    self._peer.send(wire.header(kind, len(waiting)) + waiting)
            elif waiting is not None:
                self._loop.forget(pipe)
                del self._pipes[pipe]
        return count


def _waiting_in(pipe: int, most: int) -> bytes | None:
    try:
        # Asking for more than is there would have Python allocate it all.
        return os.read(pipe, min(most, kernel.bytes_in_pipe(pipe)) or 1)
    except BlockingIOError:
        return None
