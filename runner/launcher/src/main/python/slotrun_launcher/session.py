"""One command as the supervisor sees it: a cell, two pipes, and the connection that its logs and exit go to."""

from __future__ import annotations

import _socket
import functools
import os
import select
import time
from collections.abc import Callable

from . import kernel, ticket, wire
from .cells import Cell, Cells
from .loop import Loop
from .ticket import Ticket
from .zygotes import Zygotes

_CHUNK_BYTES = 65536


class Session:
    """The worker reads the request and answers it. The service ends a command by closing its side for writing."""

    def __init__(self, loop: Loop, connection: _socket.socket, cells: Cells, cell: Cell) -> None:
        self._loop, self._connection, self._cells, self._cell = loop, connection, cells, cell
        self._pipes: dict[int, bytes] = {}
        self._unsent = b""
        self._lifeline = -1
        self._cancelled = self._reaped = self._ended = False

    def start(self, number: int, zygotes: Zygotes) -> None:
        cell = self._cell
        theirs = [self._pipe(wire.STDOUT), self._pipe(wire.STDERR), -1]
        if cell.init is None:
            theirs[2], self._lifeline = os.pipe()

        def close_theirs() -> None:
            for descriptor in theirs:
                if descriptor >= 0:
                    os.close(descriptor)

        work = Ticket(
            number=number,
            processes=cell.limits.processes,
            connection=self._connection.fileno(),
            stdout=theirs[0],
            stderr=theirs[1],
            rules=cell.rules,
            init=cell.init.pidfd if cell.init else -1,
            mounts=cell.mounts,
            offline=cell.offline,
            lifeline=theirs[2],
            cgroups=cell.group.entrances if cell.group else [],
        )
        zygotes.fork(work, close_theirs, self._on_worker_exit)
        self._update_watches()

    def _pipe(self, kind: bytes) -> int:
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        self._pipes[ours] = kind
        return theirs

    def _update_watches(self) -> None:
        events = (select.EPOLLOUT if self._unsent else 0) | (0 if self._cancelled else select.EPOLLRDHUP)
        if events:
            self._loop.watch(self._connection.fileno(), self._on_connection, events)
        else:
            self._loop.forget(self._connection.fileno())
        for pipe in self._pipes:
            # A slow reader slows its own command, and nothing piles up here.
            if self._unsent:
                self._loop.forget(pipe)
            else:
                self._loop.watch(pipe, self._on_log)

    def _on_connection(self, events: int) -> None:
        if events & ~select.EPOLLOUT:
            self._cancelled = True
            self._kill()
        self._flush()
        self._watch_or_close()

    def _on_log(self, _events: int) -> None:
        self._relay()
        init, may_be_over = self._cell.init, not (self._pipes or self._reaped or self._cancelled)
        if init and may_be_over and self._cells.has_succeeded(self._cell, self._connection.fileno()):
            self._report(0, False)
            self._release_after(init.pidfd)
        elif self._unsent:
            self._update_watches()

    def _relay(self) -> bool:
        moved = False
        for pipe, kind in list(self._pipes.items()):
            try:
                chunk = os.read(pipe, _CHUNK_BYTES)
            except BlockingIOError:
                continue
            if chunk:
                moved = True
                self._unsent += wire.header(kind, len(chunk)) + chunk
            else:
                self._close_pipe(pipe)
        self._flush()
        return moved

    def _flush(self) -> None:
        try:
            if self._unsent:
                self._unsent = self._unsent[self._connection.send(self._unsent, _socket.MSG_DONTWAIT) :]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent = b""

    def _close_pipe(self, pipe: int) -> None:
        self._loop.forget(pipe)
        os.close(pipe)
        del self._pipes[pipe]

    def _kill(self) -> None:
        if self._ended:
            return
        if self._cell.init:
            kernel.kill_by_descriptor(self._cell.init.pidfd)
        elif self._lifeline >= 0:
            os.close(self._lifeline)
            self._lifeline = -1

    def _on_worker_exit(self, code: int, background: bool) -> None:
        self._reaped = True
        if self._cell.init is None:
            self._kill()
            self._report(code, background)
            self._cells.release(self._cell)
        elif not self._ended:
            self._end_tree(self._cell.init.pidfd, code, time.monotonic() + ticket.ORPHAN_GRACE_SECONDS)

    def _end_tree(self, init: int, code: int, deadline: float) -> None:
        orphans = self._cells.has_orphans(self._cell)
        is_empty = orphans is False and not self._cancelled
        if orphans is None:
            self._relay()
            self._update_watches()
            orphans = bool(self._pipes)
        if orphans and not self._cancelled and time.monotonic() < deadline:
            self._loop.later(0.003, lambda: self._end_tree(init, code, deadline))
            return
        if is_empty:
            self._report(code, False)
            self._release_after(init)
        else:
            self._release_after(init, lambda: self._report(code, bool(orphans)))

    def _release_after(self, init: int, on_empty: Callable[[], None] | None = None) -> None:
        def on_init_exit(_events: int) -> None:
            # The kernel lets pid 1 finish only after every other process of its namespace.
            self._loop.forget(init)
            if on_empty:
                on_empty()
            self._cells.release(self._cell)

        kernel.kill_by_descriptor(init)
        self._loop.watch(init, on_init_exit)

    def _report(self, code: int, background: bool) -> None:
        self._ended = True
        # Bounded: the command may have sent a pipe's end to a process outside its tree.
        for _ in range(32):
            if not self._relay():
                break
        for pipe in list(self._pipes):
            self._close_pipe(pipe)
        if code == ticket.NOT_FORKED:
            self._unsent += wire.refusal_frame(OSError("cannot fork; the host is out of memory or processes"))
        background = background and not self._cancelled
        self._unsent += _exit_frame(code, self._cell.exceeded() if code else None, background)
        self._flush()
        self._watch_or_close()

    def _watch_or_close(self) -> None:
        if self._ended and not self._unsent:
            self._loop.forget(self._connection.fileno())
            self._connection.close()
        else:
            self._update_watches()


@functools.cache
def _exit_frame(code: int, limit: str | None, background: bool) -> bytes:
    return wire.frame(event="exited", code=code, limit=limit, background=background)
