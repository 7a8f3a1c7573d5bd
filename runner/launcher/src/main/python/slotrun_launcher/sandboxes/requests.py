"""What the service may ask about sandboxes. Each request runs in a child of the warden."""

from __future__ import annotations

import errno
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import wire
from ..settings import Settings
from ..wire import Refusal, field
from . import groups, recipes, space, tools, volumes
from .outbound import Rules, host_addresses
from .ranges import Ranges
from .sandbox import Sandbox
from .store import Store, plain_id

TEMPLATE_PREFIX = "template-"
_RESERVED = ("proc", "dev", "sys", "run")


class Request:
    def __init__(self, settings: Settings, connection: socket.socket, message: dict[str, Any]) -> None:
        self._settings, self._connection, self._message = settings, connection, message
        self._store = Store(settings.sandbox_dir)

    def serve(self) -> None:
        operations: dict[str, Callable[[], dict[str, Any] | None]] = {
            "prepare": self._prepare,
            "survey": self._survey,
            "space": lambda: space.measure(self._store),
            "measure_snapshots": self._measure_snapshots,
            "find_image": self._find_image,
            "create": self._create,
            "start": lambda: self._change(self._start),
            "freeze": lambda: self._change(lambda sandbox: sandbox.set_frozen(True)),
            "thaw": lambda: self._change(lambda sandbox: sandbox.set_frozen(False)),
            "stop": lambda: self._change(Sandbox.stop),
            "remove": self._remove,
            "rules": lambda: self._change(lambda sandbox: sandbox.apply_rules(self._rules(), host_addresses())),
            "capture": lambda: self._change(self._capture),
            "remove_snapshot": lambda: self._store.remove_image(self._snapshot()),
            "create_volume": lambda: volumes.create(self._store, self._id(), self._disk_mb()),
            "remove_volume": lambda: volumes.remove(self._store, self._id()),
        }
        try:
            name = field(self._message, "op", str)
            if name == "attach_volume":
                return volumes.serve_content(self._store, self._id(), self._connection)
            if name not in operations:
                raise Refusal("invalid", f"this launcher has no sandbox request {name!r}")
            reply = wire.frame(event="done", **(operations[name]() or {}))
        except Exception as error:
            full = isinstance(error, OSError) and os.strerror(errno.ENOSPC) in str(error)
            reply = wire.refusal_frame(Refusal("full", "the host's disk is full; free some space") if full else error)
        with suppress(OSError):
            self._connection.sendall(reply)

    def _id(self) -> str:
        return plain_id(self._message.get("id"))

    def _snapshot(self) -> str:
        """Templates are the operator's, so the service may neither make nor remove one."""
        image_id = plain_id(self._message.get("image"))
        if image_id.startswith(TEMPLATE_PREFIX):
            raise Refusal("invalid", "templates are made and deleted with `slotrun template`")
        return image_id

    def _disk_mb(self) -> int:
        if not 16 <= (size := field(self._message, "disk_mb", int)) < 1 << 24:
            raise Refusal("invalid", "a disk holds from 16 MiB to 16 TiB")
        return size

    def _rules(self) -> Rules:
        return Rules.parse(self._message.get("rules"))

    def _change(self, action: Callable[[Sandbox], None]) -> None:
        with Sandbox.held(self._store, self._id()) as sandbox:
            action(sandbox)

    def _progress(self, line: str) -> None:
        self._connection.sendall(wire.frame(event="progress", message=line))

    def _prepare(self) -> None:
        groups.find_parents()
        release = tuple(int(part) for part in os.uname().release.split("-")[0].split(".")[:2])
        if release < (5, 19):
            raise Refusal("unavailable", "sandboxes need Linux 5.19 or later, for overlays on idmapped folders")
        for program in ("mkfs.ext4", "nft", "slirp4netns"):
            tools.find(program)
        self._store.make()
        self._store.claim(field(self._message, "service", str))
        # Before the templates, which can take minutes while the last run's sandboxes go on.
        Ranges.parse(self._message.get("ranges")).save(self._store)
        refresh_rules(self._store)
        self._install(recipes.BASE)
        if field(self._message, "interpreter", bool):
            self._install(recipes.INTERPRETER)
        self._store.sweep()

    def _install(self, template: str) -> None:
        """The store gets links of its own to the cache's files, so that emptying the cache breaks no sandbox."""
        *lower, top = recipes.layers_of(template)
        if (below := recipes.below(template)) and not self._is_installed(below):
            self._install(below)
        with self._store.work_folder() as work:
            if not os.path.isdir(self._store.layer(top)):
                built = recipes.build(self._settings.sandbox_cache, template, self._progress)
                try:
                    tools.run("cp", "--archive", "--link", built, f"{work}/files")
                except OSError:
                    self._progress(f"copying the {template} template from the cache")
                    tools.remove_tree(f"{work}/files")
                    tools.run("cp", "--archive", built, f"{work}/files")
                    tools.run("sync", "--file-system", work)
            self._store.publish(TEMPLATE_PREFIX + template, lower, f"{work}/files", top, replace=True)

    def _is_installed(self, template: str) -> bool:
        with suppress(Refusal):
            return self._store.layers_of(TEMPLATE_PREFIX + template) == recipes.layers_of(template)
        return False

    def _find_image(self) -> dict[str, Any]:
        """Its layers. A template that is built on demand is built first, if it is missing or out of date."""
        template = self._id().removeprefix(TEMPLATE_PREFIX)
        if template in recipes.ON_DEMAND and not self._is_installed(template):
            self._install(template)
        return {"layers": self._store.layers_of(self._id())}

    def _survey(self) -> dict[str, Any]:
        """What exists, or with an id, the state of that sandbox alone. It makes up for a refresh that failed."""
        found: dict[str, Any] = {}
        host = host_addresses()
        for sandbox_id in [self._id()] if "id" in self._message else self._store.ids("sandboxes"):
            try:
                with Sandbox.held(self._store, sandbox_id, wait=field(self._message, "wait", bool)) as sandbox:
                    found[sandbox_id] = {"state": sandbox.state(), **sandbox.usage()}
                    if fault := sandbox.refresh_filter(host):
                        found[sandbox_id]["network_fault"] = fault
            except BlockingIOError:
                found[sandbox_id] = {"state": "busy"}
            except Refusal as refusal:
                if refusal.reason != "missing":
                    raise
                found[sandbox_id] = {"state": "missing"}
        images = [name for name in self._store.ids("images") if not name.startswith(TEMPLATE_PREFIX)]
        return {"sandboxes": found, "snapshots": images, "volumes": self._store.ids("volumes")}

    def _measure_snapshots(self) -> dict[str, Any]:
        return {"bytes": sum(space.snapshot_bytes(self._store, name) for name in field(self._message, "images", list))}

    def _capture(self, sandbox: Sandbox) -> None:
        keep_free = field(self._message, "keep_free", int)
        sandbox.capture(self._snapshot(), keep_free, unpacked=self._message.get("unpacked") is True)

    def _create(self) -> None:
        with Sandbox.create(self._store, self._id(), plain_id(self._message.get("image")), self._disk_mb()) as sandbox:
            self._start(sandbox)

    def _start(self, sandbox: Sandbox) -> None:
        mounts = {
            wire.absolute_path(path): plain_id(name) for path, name in field(self._message, "mounts", dict).items()
        }
        for path in mounts:
            if path.split("/")[1] in ("", *_RESERVED):
                raise Refusal("invalid", f"a volume cannot be mounted at {path}; choose a folder such as /mnt/data")
        sandbox.start(groups.find_parents(), wire.parse_limits(self._message), self._rules(), mounts)

    def _remove(self) -> None:
        try:
            self._change(Sandbox.remove)
        except Refusal as refusal:
            if refusal.reason != "missing":
                raise
            # A crash may have left a folder without a record.
            with suppress(FileNotFoundError):
                self._store.discard(self._store.sandbox(self._id()))


def refresh_rules(store: Store) -> None:
    """A sandbox that another request is at work on comes last, so that it keeps no other open."""
    for wait in (False, True):
        for sandbox_id in store.ids("sandboxes"):
            with suppress(Refusal, OSError), Sandbox.held(store, sandbox_id, wait=wait) as sandbox:
                sandbox.refresh_filter(host_addresses())
