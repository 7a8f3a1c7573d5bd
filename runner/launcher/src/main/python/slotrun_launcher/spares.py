"""Cells that wait for the next command of a shape that has just been used."""

from __future__ import annotations

import time
from contextlib import suppress

from . import images, ticket
from .cells import Cell, Cells, Shape
from .loop import Loop
from .wire import Refusal

_MAX_SPARES = 48
_IDLE_SECONDS = 600


class Spares:
    def __init__(self, loop: Loop, cells: Cells) -> None:
        self._loop, self._cells = loop, cells
        # The shape that was used last comes last.
        self._waiting: dict[Shape, list[tuple[Cell, float]]] = {}
        self._loop.later(_IDLE_SECONDS, self._expire)

    def take(self, shape: Shape) -> Cell | None:
        waiting = self._waiting.get(shape)
        return waiting.pop(0)[0] if waiting else None

    def add(self, shape: Shape) -> None:
        # A shape that is used a second time gets a second spare, for a command that follows at once.
        wanted = images.MAX_SPARES if shape in self._waiting else 1
        waiting = self._waiting[shape] = self._waiting.pop(shape, [])
        for _ in range(0 if shape.image and shape.image.is_stale else wanted - len(waiting)):
            # The next command meets the same fault, and reports it.
            with suppress(OSError, Refusal):
                waiting.append((self._cells.make(shape, []), time.monotonic()))
        if shape.image:
            # An image's size allows for the spares of one shape.
            for other in [other for other in self._waiting if other.image is shape.image and other != shape]:
                self._drop(other)
        while len(self._waiting) > _MAX_SPARES or sum(map(len, self._waiting.values())) > _MAX_SPARES:
            self._drop(next(iter(self._waiting)))

    def drop_those_of(self, image: images.Image) -> None:
        for shape in [shape for shape in self._waiting if shape.image is image]:
            self._drop(shape)

    def dismiss(self, cell: Cell) -> None:
        """Ends what runs in a cell, and releases it once all of that is dead."""

        def on_news(_events: int) -> None:
            news = ticket.receive_news(cell.control)
            if news is None:
                self._loop.forget(cell.control.fileno())
                self._cells.release(cell)
            elif news.listener >= 0:
                cell.listener = news.listener

        cell.let_go()
        self._loop.watch(cell.control.fileno(), on_news)

    def _drop(self, shape: Shape) -> None:
        for cell, _ in self._waiting.pop(shape):
            self.dismiss(cell)

    def _expire(self) -> None:
        limit = time.monotonic() - _IDLE_SECONDS
        for shape in [shape for shape, waiting in self._waiting.items() if all(made < limit for _, made in waiting)]:
            self._drop(shape)
        self._loop.later(_IDLE_SECONDS, self._expire)
