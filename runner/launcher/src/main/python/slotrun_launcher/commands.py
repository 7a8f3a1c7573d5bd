"""The two requests that run something: a command, and the making of a base."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

from . import kernel, programs, ticket, wire
from .cells import Cell, Shape
from .changes import changed_since
from .images import Image, Origin
from .peer import Peer
from .session import REPLY_SECONDS, Ending, Session, Workshop
from .settings import Settings
from .wire import Call, Refusal, Request

# `slotrun_base/order.py` describes these.
_RESUMED, _WENT_COLD, _WANTS_PAGES = b"w", b"c", 1
_HEAD_BYTES, _PAGES_AT = 4096, ticket.REPORT_BYTES // 2


class Commands:
    def __init__(self, settings: Settings, shop: Workshop) -> None:
        """`settings.system_paths` are all of them, resolved."""
        self._settings, self._shop = settings, shop
        self._changes = shop.changes
        self._images: dict[str, Image] = {}

    def run(self, peer: Peer, message: dict[str, Any]) -> None:
        request = wire.parse_request(message)
        shape = self._shape_of(request, self._image_for(request))
        cell = self._shop.spares.take(shape) or self._shop.cells.make(shape, [])
        if shape.image and not shape.image.knows_hot_pages:
            os.pwrite(cell.order, b"\1", _WANTS_PAGES)

        def conclude(cell: Cell, ending: Ending) -> None:
            peer.answer(self._exit_frame(cell, ending))
            self._shop.loop.later(REPLY_SECONDS, lambda: self._shop.spares.add(shape))

        Session(self._shop, peer, request, cell, conclude)

    def make_base(self, peer: Peer, message: dict[str, Any]) -> None:
        """The base is kept until the service closes this connection, or a file that it loaded changes."""
        if not programs.can_make_bases():
            raise Refusal("unavailable", f"there are no bases on {os.uname().machine}")
        request, recipe = wire.parse_request(message), wire.field(message, "recipe", dict)
        call = Call(sys.executable, [sys.executable, "-c", programs.BASE_BOOTSTRAP])
        shape = self._shape_of(request, None)
        shape = shape._replace(makes_base=True, is_background=wire.field(message, "background", bool))
        packages = request.grants[0].path if request.grants else ""
        origin = Origin(request.uid if wire.field(message, "assigned", bool) else -1, packages)
        file, began = kernel.file_in_memory("slotrun-image"), time.time_ns()
        owner = open(file, "rb", buffering=0)  # Closes it, however the session ends.

        def conclude(_cell: Cell, ending: Ending) -> None:
            with owner:
                if ending.code:
                    peer.answer(wire.frame(event="exited", **ending._asdict()))
                else:
                    self._keep(peer, os.dup(file), origin, began)

        recipe |= {
            "python": request.calls[0].program,
            "packages": packages,
            "system_paths": self._settings.system_paths,
        }
        recipe["shares_proc"] = not self._settings.namespaces
        with kernel.closing(kernel.file_in_memory("slotrun-recipe")) as notes:
            os.pwrite(notes, json.dumps(recipe).encode(), 0)
            cell = self._shop.cells.make(shape, [file, *programs.base_files(), notes])
        environment = request.env | {"LD_PRELOAD": "/proc/self/fd/5", "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
        Session(self._shop, peer, request._replace(calls=[call], env=environment), cell, conclude)

    def _keep(self, peer: Peer, file: int, origin: Origin, began: int) -> None:
        try:
            image = Image(file, origin, self._settings.system_paths)
        except (OSError, Refusal) as error:
            os.close(file)
            peer.answer(wire.refusal_frame(error))
            return

        def drop() -> None:
            if self._images.pop(image.id, None):
                image.is_stale = True
                self._changes.forget(image)
                self._shop.spares.drop_those_of(image)
                image.close()
                peer.close()

        self._images[image.id] = image
        try:
            self._changes.watch(image, image.sources, drop)
            if any(changed_since(folder, name, began) for folder, name in image.sources):
                raise OSError("a file that it loaded changed meanwhile")
            if peer.has_hung_up:
                raise OSError("the service no longer wants it")
        except OSError as error:
            peer.send(wire.refusal_frame(error))
            drop()
            return
        peer.answer(wire.frame(event="kept", base=image.id, bytes=image.bytes, summary=image.summary))
        peer.hold(drop)

    def _image_for(self, request: Request) -> Image | None:
        if not request.base:
            return None
        self._changes.catch_up()
        image = self._images.get(request.base)
        if image is None:
            raise Refusal("stale", "the launcher no longer has it")
        if image.uid not in (-1, request.uid) or not request.guarded:
            raise Refusal("invalid", "a base serves the guarded commands of one slot")
        image.uid = request.uid
        return image

    def _shape_of(self, request: Request, image: Image | None) -> Shape:
        settings = self._settings
        if settings.slots:
            settings.require_slot(request.uid)
            if not request.guarded:
                raise Refusal("invalid", "a slot runs only guarded commands")
        if request.guarded and not (settings.landlock and settings.seccomp):
            raise Refusal("unavailable", "a guard needs Landlock and seccomp")
        if request.network == "gated" and not (settings.gate and request.guarded):
            raise Refusal("unavailable", "this host cannot hold that command to a list of hosts")
        unsupported = "list" if settings.namespaces else "hide"
        for grant in request.grants:
            if grant.access == unsupported:
                raise Refusal("unavailable", f"this host cannot {unsupported} a path")
        shape = Shape(request.uid, request.name, request.limits, request.guarded, request.network, image)
        return shape._replace(has_stdin=True) if request.has_stdin else shape

    def _exit_frame(self, cell: Cell, ending: Ending) -> bytes:
        image, notes, engine = cell.shape.image, b"", b""
        if image:
            head = os.pread(cell.order, _HEAD_BYTES, 0)
            engine, has_pages, notes = head[:1], head[2], head[8:]
            if not notes.endswith(b"\0"):
                notes = os.pread(cell.order, _PAGES_AT - 8, 8)
            if engine not in (_RESUMED, _WENT_COLD) and not (ending.limit or ending.why):
                return wire.refusal_frame(Refusal("unfit", f"it did not resume, and ended with code {ending.code}"))
            if has_pages and not (image.knows_hot_pages or image.is_stale):
                with suppress(OSError):
                    image.learn_hot_pages(os.pread(cell.order, ticket.REPORT_BYTES - _PAGES_AT, _PAGES_AT))
        lines = notes.partition(b"\0")[0].decode(errors="replace").split("\n")[:-1]
        return wire.frame(event="exited", **ending._asdict(), warm=engine == _RESUMED, notes=lines)
