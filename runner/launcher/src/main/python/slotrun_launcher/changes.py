"""Hears of changes to the names in folders, and to the files that they name."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

from . import kernel
from .loop import Loop

# Moved here, or made.
NEW_NAMES = 0x80 | 0x100
# Also moved away, or removed.
NAMES = NEW_NAMES | 0x40 | 0x200
# Also modified or changed in its attributes; and the folder itself removed, moved, unmounted or no longer watched.
_ANY_CHANGE = NAMES | 0x2 | 0x4 | 0x400 | 0x800 | 0x2000 | 0x8000
_ONLY_FOLDER, _ADD_TO_MASK = 0x1000000, 0x20000000
_EVENT = struct.Struct("iIII")
_OVERFLOW = -1


def changed_since(folder: str, name: str, nanos: int) -> bool:
    path = os.path.join(folder, name)
    return os.path.lexists(path) and os.lstat(path).st_ctime_ns >= nanos


class _Listener(NamedTuple):
    watches: set[int]
    kinds: int
    notify: Callable[[], None]
    on_overflow: Callable[[], None]


class Changes:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._queue = -1
        self._names: dict[int, dict[object, set[bytes]]] = {}
        self._listeners: dict[object, _Listener] = {}

    def watch(
        self,
        owner: object,
        places: Iterable[tuple[str, str]],
        notify: Callable[[], None],
        kinds: int = _ANY_CHANGE,
        on_overflow: Callable[[], None] | None = None,
    ) -> None:
        """Each place is a folder and one name in it, or "" for all. Lost news counts as a change, by default."""
        if self._queue < 0:
            self._queue = kernel.checked(kernel.libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "inotify_init")
            self._loop.watch(self._queue, lambda _: self.catch_up())
        watches: set[int] = set()
        self._listeners[owner] = _Listener(watches, kinds, notify, on_overflow or notify)
        for folder, name in places:
            added = kernel.libc.inotify_add_watch(
                self._queue, kernel.encoded(folder), kinds | _ONLY_FOLDER | _ADD_TO_MASK
            )
            watches.add(kernel.checked(added, f"watch {folder}"))
            self._names.setdefault(added, {}).setdefault(owner, set()).add(kernel.encoded(name))

    def forget(self, owner: object) -> None:
        listener = self._listeners.pop(owner, None)
        for watch in listener.watches if listener else ():
            del self._names[watch][owner]
            if not self._names[watch]:
                del self._names[watch]
                kernel.libc.inotify_rm_watch(self._queue, watch)

    def catch_up(self) -> None:
        """Tells the listeners of all that has happened up to now."""
        if self._queue >= 0 and (waiting := kernel.bytes_in_pipe(self._queue)):
            events, at = os.read(self._queue, waiting), 0
            while at < len(events):
                watch, kind, _, length = _EVENT.unpack_from(events, at)
                at += _EVENT.size + length
                self._tell(watch, kind, events[at - length : at].rstrip(b"\0"))

    def _tell(self, watch: int, kind: int, name: bytes) -> None:
        if watch == _OVERFLOW:
            owners = list(self._listeners)
        else:
            wanted = self._names.get(watch, {}).items()
            # Any Python of the host's may make that folder, which changes no module.
            owners = [
                o for o, names in wanted if not name or name in names or (b"" in names and name != b"__pycache__")
            ]
        for owner in owners:
            listener = self._listeners.get(owner)
            if listener and watch == _OVERFLOW:
                listener.on_overflow()
            elif listener and listener.kinds & kind:
                listener.notify()
