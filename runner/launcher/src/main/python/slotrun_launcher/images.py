"""Bases as the launcher holds them: sealed images of an interpreter's memory, which only ever run inside a command.

The code that wrote an image is not trusted. Its manifest is checked here, before a worker maps anything.
"""

from __future__ import annotations

import json
import os
import struct
import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from . import kernel, ticket
from .system_paths import is_within
from .wire import Refusal

_OPEN, _MAP_OPENED, _MAP_IMAGE, _MAP_EMPTY, _MAP_GROWING, _COPY, _PROTECT, _ADVISE, _KERNEL_PART = range(9)
_WIPE_ON_FORK = 18
_PAGE = os.sysconf("SC_PAGE_SIZE")
_TOP = 1 << 47
_MAX_MANIFEST_BYTES = 4 << 20
_MAX_ACTIONS = 20_000
_MAX_SOURCES = 5000
_MAX_HOT_BYTES = 16 << 20
_MAX_RANGES = 4096
_ACTION, _RANGE = struct.Struct("5Q"), struct.Struct("2Q")
MAX_SPARES = 2


class Origin(NamedTuple):
    """Whose image it is, or -1 until its first command, and the virtualenv that it loaded, or ""."""

    uid: int
    packages: str


class Image:
    """Takes the file over, once every process that could write it is dead."""

    def __init__(self, file: int, origin: Origin, system_paths: list[str]) -> None:
        self.id = os.urandom(12).hex()
        self.file, self.uid, self.packages = file, origin.uid, origin.packages
        self.layout = -1
        self.is_stale = self.knows_hot_pages = False
        self._roots = [*system_paths, *filter(None, [origin.packages])]
        kernel.seal(file)
        status = os.fstat(file)
        self._size = status.st_size
        try:
            manifest = self._read_manifest()
            if len(manifest["actions"]) > _MAX_ACTIONS or len(manifest["sources"]) > _MAX_SOURCES:
                raise ValueError("it has too many mappings or sources")
            self.summary: dict[str, Any] = _summary(manifest["summary"])
            # What it loaded or looked for. It is stale once one of them changes.
            self.sources = [self._source(folder, name) for folder, name in manifest["sources"]]
            if origin.packages:
                # An environment that is removed comes back at the same path, perhaps with other versions.
                self.sources.append((origin.packages, "pyvenv.cfg"))
            self._entry, self._bounds = manifest["entry"], struct.pack("11Q", *manifest["bounds"])
            self._actions = [self._checked(*action) for action in manifest["actions"]]
            self._lay_out(b"", b"")
        except (
            OSError,
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
            struct.error,
        ) as error:
            raise Refusal("invalid", f"its image is not sound: {error}") from None
        self._hot_bytes = min(_MAX_HOT_BYTES, self._size // 3)
        copied = sum(action[1] for action in self._actions if action[4] == _COPY)
        # With what its waiting workers hold of their own.
        self.bytes = max(self._size, status.st_blocks * 512) + MAX_SPARES * (copied + self._hot_bytes)

    def learn_hot_pages(self, notes: bytes) -> None:
        """A step's own word on the pages that it wrote, then read. At worst they are copied for nothing."""
        self.knows_hot_pages = True
        ranges = _RANGE.iter_unpack(notes[: len(notes) // _RANGE.size * _RANGE.size])
        self._lay_out(_next_list(ranges, self._hot_bytes), _next_list(ranges, 4 * _MAX_HOT_BYTES))

    def close(self) -> None:
        os.close(self.file)
        os.close(self.layout)

    def _read_manifest(self) -> Any:
        length = int.from_bytes(os.pread(self.file, 8, max(0, self._size - 8)), "little")
        if not 0 < length <= min(_MAX_MANIFEST_BYTES, self._size - 8):
            raise ValueError("it has no manifest")
        return json.loads(os.pread(self.file, length, self._size - 8 - length))

    def _allowed(self, path: str) -> str:
        if os.path.normpath(path) != path or "\0" in path or not any(is_within(path, root) for root in self._roots):
            raise ValueError(f"it names {path!r:.200}, which its steps could not read")
        return path

    def _source(self, folder: str, name: str) -> tuple[str, str]:
        """Root watches these, so neither may lead elsewhere."""
        os.close(kernel.open_without_links(self._allowed(folder)))
        if name == ".." or {*b"/\0"} & {*os.fsencode(name)}:
            raise ValueError("a source has no plain name")
        return folder, name

    def _checked(self, kind: int, start: int, length: int, value: int, source: Any) -> tuple[int, int, int, Any, int]:
        if kind == _OPEN:
            return start, length, value, self._allowed(source), kind
        end = start + length
        is_sound = kind in range(_MAP_OPENED, _KERNEL_PART + 1) and 0 < start < end <= _TOP and type(source) is int
        is_sound &= not (start | length) % _PAGE and (end <= ticket.OWN_SPACE.start or start >= ticket.OWN_SPACE.stop)
        is_sound &= value == _WIPE_ON_FORK if kind == _ADVISE else value in range(8)
        if not is_sound or (kind in (_MAP_IMAGE, _COPY) and source + length > self._size):
            raise ValueError("a mapping is out of bounds")
        return start, length, value, source, kind

    def _lay_out(self, written: bytes, read: bytes) -> None:
        paths_at = 40 + len(self._bounds) + len(self._actions) * _ACTION.size + len(written) + len(read)
        paths = bytearray(os.fsencode(os.path.realpath(sys.executable)) + b"\0")
        actions = []
        for start, length, value, source, kind in self._actions:
            actions.append(_ACTION.pack(start, length, value, paths_at + len(paths) if kind == _OPEN else source, kind))
            if kind == _OPEN:
                paths += os.fsencode(source) + b"\0"
        counts = (len(actions), len(written) // _RANGE.size, len(read) // _RANGE.size)
        head = struct.pack("5Q", self._entry, paths_at, *counts) + self._bounds
        earlier, self.layout = (
            self.layout,
            kernel.sealed_file("layout", b"".join([head, *actions, written, read, paths])),
        )
        if earlier >= 0:
            os.close(earlier)


def _summary(said: Any) -> dict[str, object]:
    texts = {key: [str(text)[:300] for text in said.get(key, [])[:200]] for key in ("left_out", "failed")}
    return {"modules": min(max(int(said.get("modules", 0)), 0), _MAX_ACTIONS), **texts}


def _next_list(ranges: Iterator[tuple[int, int]], room: int) -> bytes:
    """The ranges up to an empty one, as far as they fit."""
    kept = []
    for start, length in takewhile(any, ranges):
        if length <= room and not ticket.OWN_SPACE.start - length < start < ticket.OWN_SPACE.stop:
            room -= length
            kept.append(_RANGE.pack(start, length))
    return b"".join(kept[:_MAX_RANGES])
