"""One command as the supervisor sees it, from its request to its exit."""

from __future__ import annotations

import _socket
import errno
import functools
import os
import resource
from collections.abc import Callable
from typing import NamedTuple

from . import kernel, stopping, ticket, wire
from .blocks import BlockWatch
from .cells import Cell, Cells
from .changes import Changes
from .disk_shares import DiskShares
from .egress.passages import Passage
from .feed import Feed
from .loans import Folder, Loans
from .logs import Logs, Pace
from .loop import Loop
from .memory import MemoryWatch, Watched
from .peer import Peer
from .settings import Settings
from .spares import Spares
from .stalls import Stall, Stalls
from .wire import Refusal, Request
from .writes import WriteMeter

_STARTED = wire.frame(event="started")
# Tidying waits this long, so that it does not compete with the command's reply.
REPLY_SECONDS = 0.004
_KILLED = 128 + 9
# Mounting more would keep other users' commands waiting.
_MAX_GRANTS_INLINE = 48


class Ending(NamedTuple):
    """`why` says why the launcher ended the command, if it did. With no `limit`, a block was lost."""

    code: int
    limit: str | None
    background: bool
    why: str
    cpu_micros: int


class Workshop(NamedTuple):
    """What all sessions share."""

    settings: Settings
    loop: Loop
    cells: Cells
    spares: Spares
    pace: Pace
    changes: Changes
    loans: Loans
    disks: dict[int, DiskShares]
    memory: MemoryWatch
    stalls: Stalls
    gate: _socket.socket


class Session:
    """`conclude` answers the request of a command that started. It may still read the cell."""

    def __init__(
        self, shop: Workshop, peer: Peer, request: Request, cell: Cell, conclude: Callable[[Cell, Ending], None]
    ) -> None:
        self._shop, self._peer, self._request, self._cell, self._conclude = shop, peer, request, cell, conclude
        self._logs: Logs | None = None
        self._feed: Feed | None = None
        self._failure: Exception | None = None
        self._cancelled = False
        self._blocks: BlockWatch | None = None
        self._meter: WriteMeter | None = None
        self._borrowed: Folder | None = None
        self._lost_block = self._excess = ""
        self._excess_of = "write"
        self._watched = Watched(functools.partial(shop.cells.memory_of, cell), self._on_full_memory)
        ticks = functools.partial(shop.cells.ticks_of, cell)
        self._stall = Stall(cell.has_lost_a_process, ticks, self._on_full_memory)
        self._was_asked = False
        peer.hold(self._cancel, self._on_word)
        shop.loop.watch(cell.control.fileno(), self._on_news)

    def _on_word(self, payload: bytes) -> None:
        """Stdin, or the service's steps towards a kill. It hangs up when the command's time to tidy up is over."""
        if self._cancelled:
            return
        try:
            word = wire.parse_message(payload)
            kind = word.get("kind")
            if self._feed and kind == "stdin":
                self._feed.take(wire.field(word, "data", str))
                return
        except Refusal:
            kind = None
        if self._logs and kind == "show":
            self._shop.cells.ask_for_stack(self._cell)
        elif self._logs and kind == "terminate":
            self._was_asked = True
            stopping.ask_to_end(self._cell.keeper)
        else:
            self._cancel()

    def _cancel(self) -> None:
        self._shop.stalls.remove(self._stall)
        if self._meter:
            # Its counters go with its keeper.
            self._meter.close()
        self._cancelled = True
        self._cell.control.shutdown(_socket.SHUT_WR)

    def _on_lost_block(self, why: str) -> None:
        self._lost_block = why
        self._cancel()

    def _on_excess(self, why: str) -> None:
        self._excess = why
        self._cancel()

    def _on_full_memory(self, why: str) -> None:
        self._excess_of = "memory"
        self._on_excess(why)

    def _blocks_hold(self) -> bool:
        if self._blocks:
            self._blocks.check()
        return not self._lost_block

    def _on_news(self, _events: int) -> None:
        news = ticket.receive_news(self._cell.control)
        if news is None:
            self._end(_KILLED, False)
        elif news.kind == ticket.EXITED:
            self._end(news.code, news.background, news.cpu_micros)
        elif news.kind == ticket.READY:
            self._cell.worker, self._cell.listener = news.sender, news.listener
            self._start()
        elif news.kind == ticket.STALE:
            self._failure = Refusal("stale" if news.code == errno.ESTALE else "unfit", f"a worker {news.failure}")
        else:
            self._failure = OSError(f"a worker {news.failure}")

    def _start(self) -> None:
        if self._cancelled:
            return
        shop = self._shop
        try:
            if self._request.blocks:
                roots = [*shop.settings.system_paths, *(grant.path for grant in self._request.grants)]
                self._blocks = BlockWatch(shop.changes, self._request.blocks, roots, self._on_lost_block)
            self._borrow()
            if len(self._request.grants) > _MAX_GRANTS_INLINE:
                self._order_in_child()
            else:
                self._order()
                self._run()
        except Exception as error:
            self._refuse(error)

    def _refuse(self, error: Exception) -> None:
        self._stop_guarding()
        self._shop.loop.forget(self._cell.control.fileno())
        self._shop.spares.dismiss(self._cell)
        self._peer.answer(wire.refusal_frame(error))

    def _borrow(self) -> None:
        folder = self._request.own_folder
        if folder and self._shop.settings.slots:
            self._borrowed = self._shop.loans.lend(folder, self._request.uid)

    def _stop_guarding(self) -> None:
        if self._feed:
            self._feed.close()
        self._shop.memory.remove(self._watched)
        self._shop.stalls.remove(self._stall)
        if self._blocks:
            self._blocks.close()
        if self._meter:
            self._meter.close()
        if self._borrowed:
            self._shop.loans.take_back(self._borrowed, self._request.uid)

    def _order(self) -> None:
        last_filter = self._cell.fitting.complete(self._request)
        ticket.write_order(self._cell.order, self._request, last_filter)

    def _order_in_child(self) -> None:
        """The child shares the cell's mounts and rules. It answers with "+", or with its refusal."""
        ours, theirs = os.pipe()
        with kernel.closing(theirs):
            try:
                child = os.fork()
            except OSError:
                os.close(ours)
                raise
            if child == 0:
                try:
                    self._order()
                    os.write(theirs, b"+")
                except Exception as error:
                    os.write(theirs, wire.refusal_frame(error)[:4096])
                finally:
                    os._exit(0)

        def on_answer(_events: int) -> None:
            self._shop.loop.forget(ours)
            with kernel.closing(ours):
                answer = os.read(ours, 4096)
            self._shop.loop.watch(self._cell.control.fileno(), self._on_news)
            if answer == b"+" and not self._cancelled:
                try:
                    self._run()
                except Exception as error:
                    self._refuse(error)
            elif not self._cancelled:
                self._failure = wire.refusal_in(answer)
                self._cell.control.shutdown(_socket.SHUT_WR)

        self._shop.loop.forget(self._cell.control.fileno())
        self._shop.loop.watch(ours, on_answer)

    def _run(self) -> None:
        cell, shop = self._cell, self._shop
        if not self._blocks_hold():
            return
        try:
            cell.keeper = shop.cells.keeper_of(cell)
            written = shop.cells.counters_of(cell).read
            self._meter = WriteMeter(shop.loop, self._request, shop.disks, written, self._on_excess)
            if self._meter.barred:
                resource.prlimit(cell.worker, resource.RLIMIT_FSIZE, (0, 0))
            cell.control.send(b"+")
        except (ConnectionError, ProcessLookupError, FileNotFoundError):
            # It died while it waited. Its socket's end comes next, and has the service ask again.
            return
        self._peer.send(_STARTED)
        shop.memory.add(self._watched)
        shop.stalls.add(self._stall)
        rest = functools.partial(shop.pace.rest_after, self._request.uid)
        self._logs = Logs(shop.loop, self._peer, (cell.stdout, cell.stderr), rest, self._on_logs_end, self._blocks_hold)
        if cell.stdin >= 0:
            self._feed, cell.stdin = Feed(shop.loop, self._peer, cell.stdin), -1
        if cell.listener >= 0:
            cell.passage = Passage(shop.loop, shop.gate, self._request, cell.listener, cell.network, self._logs.remark)
            cell.listener = -1

    def _on_logs_end(self) -> None:
        if self._cell.shape.image and not self._cancelled:
            cpu_micros = self._shop.cells.cost_of_success(self._cell)
            if cpu_micros is not None:
                self._end(0, False, cpu_micros)

    def _end(self, code: int, background: bool, cpu_micros: int = 0) -> None:
        cell = self._cell
        self._shop.loop.forget(cell.control.fileno())
        if cell.passage:
            cell.passage.close()
        if self._logs:
            self._logs.finish()
        if not self._blocks_hold() or self._excess:
            code = _KILLED
        elif code and self._meter and not (self._cancelled or self._was_asked):
            self._excess = self._meter.barred
        self._stop_guarding()
        limit = None if self._lost_block or not code else self._excess_of if self._excess else cell.exceeded()
        if self._failure and not limit:
            self._peer.answer(wire.refusal_frame(self._failure))
        elif self._logs or limit or self._cancelled:
            why = self._lost_block or self._excess
            self._conclude(cell, Ending(code, limit, background and not self._cancelled, why, cpu_micros))
        else:
            self._peer.answer(wire.refusal_frame(Refusal("again", f"its worker died with code {code}")))
        self._shop.loop.later(REPLY_SECONDS, lambda: self._shop.spares.dismiss(cell))
