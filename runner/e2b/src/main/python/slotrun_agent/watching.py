"""Watches folders with inotify, for a stream or for a client that polls."""

from __future__ import annotations

import os
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress

from slotrun_launcher import kernel

from . import files
from .channel import Channel, Failure, Message, Operation, readable

_MOVED_FROM, _CREATED, _OVERFLOW, _FORGOTTEN, _ONLY_FOLDERS, _IS_FOLDER = 0x40, 0x180, 0x4000, 0x8000, 1 << 24, 1 << 30
_TYPES = {_CREATED: "CREATE", 0x2: "WRITE", 0x200: "REMOVE", _MOVED_FROM: "RENAME", 0x4: "CHMOD"}
_MAX_WAITING = 16384
_LOST = "more changes came than were read, and some are lost; watch again"


class Watch:
    def __init__(self, message: Message) -> None:
        self._root, self._request = files.requested_path(message), message["request"]
        self._folders: dict[int, str] = {}
        self._descriptor = kernel.checked(kernel.libc.inotify_init1(os.O_CLOEXEC), "inotify")
        try:
            self._add(self._root)
        except BaseException:
            os.close(self._descriptor)
            raise

    def _add(self, folder: str) -> list[str]:
        """Returns what a recursive watch found there, which was made before the watch could see it."""
        found, pending = [], [folder]
        while pending:
            path = pending.pop()
            try:
                number = kernel.libc.inotify_add_watch(self._descriptor, os.fsencode(path), sum(_TYPES) | _ONLY_FOLDERS)
                self._folders[kernel.checked(number, f"cannot watch {path}")] = path
                inside = list(files.walk(path, 1)) if self._request.get("recursive") else []
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                if path == self._root:
                    raise
                continue
            found += inside
            pending += [one for one in inside if os.path.isdir(one) and not os.path.islink(one)]
        return found

    def events(self, stop: socket.socket) -> Iterator[Message]:
        """Until `stop` is closed at its other end."""
        with kernel.closing(self._descriptor):
            while stop.fileno() not in readable([self._descriptor, stop.fileno()]):
                yield from self._parse(os.read(self._descriptor, 1 << 16))

    def _parse(self, records: bytes) -> Iterator[Message]:
        offset = 0
        while offset < len(records):
            number, mask, _, length = struct.unpack_from("iIII", records, offset)
            name = os.fsdecode(records[offset + 16 : offset + 16 + length].rstrip(b"\0"))
            offset += 16 + length
            if mask & _OVERFLOW:
                raise Failure("resource_exhausted", _LOST)
            if mask & _FORGOTTEN:
                self._folders.pop(number, None)
            if not name or number not in self._folders:
                continue
            path = os.path.join(self._folders[number], name)
            yield from (self._event(path, kind) for bits, kind in _TYPES.items() if mask & bits)
            if mask & _IS_FOLDER and mask & _MOVED_FROM:
                for inner in [key for key, folder in self._folders.items() if f"{folder}/".startswith(f"{path}/")]:
                    kernel.libc.inotify_rm_watch(self._descriptor, inner)
                    del self._folders[inner]
            elif mask & _IS_FOLDER and mask & _CREATED and self._request.get("recursive"):
                yield from (self._event(inside, "CREATE") for inside in self._add(path))

    def _event(self, path: str, kind: str) -> Message:
        event: Message = {"name": os.path.relpath(path, self._root), "type": f"EVENT_TYPE_{kind}"}
        if self._request.get("includeEntry") and kind not in ("REMOVE", "RENAME"):
            with suppress(OSError):
                event["entry"] = files.Describer().entry(path)
        return event


class Watchers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._polled: dict[str, tuple[socket.socket, list[Message | Failure]]] = {}

    def operations(self) -> dict[str, Operation]:
        return {
            "WatchDir": self._stream,
            "CreateWatcher": self._create,
            "GetWatcherEvents": self._take,
            "RemoveWatcher": self._remove,
        }

    def _stream(self, channel: Channel, message: Message) -> None:
        watch = Watch(message)
        with suppress(OSError):
            channel.reply({"start": {}})
        for event in watch.events(channel.socket):
            channel.reply({"filesystem": event})

    def _create(self, channel: Channel, message: Message) -> None:
        watch, name = Watch(message), os.urandom(8).hex()
        stopper, stop = socket.socketpair()
        waiting: list[Message | Failure] = []
        self._polled[name] = (stopper, waiting)
        with channel.socket, suppress(OSError):
            channel.reply({"watcherId": name})
        with stop:
            try:
                for event in watch.events(stop):
                    with self._lock:
                        if len(waiting) >= _MAX_WAITING:
                            raise Failure("resource_exhausted", _LOST)
                        waiting.append(event)
            except (Failure, OSError) as error:
                waiting.append(Failure.of(error))

    def _find(self, message: Message) -> str:
        name: str = message["request"].get("watcherId", "")
        if name not in self._polled:
            raise Failure("not_found", f"there is no watcher {name!r}")
        return name

    def _take(self, _channel: Channel, message: Message) -> Message:
        """The events before a failure are still delivered. The call after that gets the failure."""
        with self._lock:
            waiting = self._polled[self._find(message)][1]
            if waiting and isinstance(waiting[0], Failure):
                raise waiting[0]
            events = [event for event in waiting if not isinstance(event, Failure)]
            del waiting[: len(events)]
        return {"events": events}

    def _remove(self, _channel: Channel, message: Message) -> Message:
        with self._lock:
            self._polled.pop(self._find(message))[0].close()
        return {}
