"""Writes a stopped fork's memory out, with a manifest that says how to lay it out again. `images.py` reads it."""

from __future__ import annotations

import json
import os
import re
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from . import native, pages
from .pages import PAGE

_OPEN, _MAP_OPENED, _MAP_IMAGE, _MAP_EMPTY, _MAP_GROWING, _COPY, _PROTECT, _ADVISE, _KERNEL_PART = range(9)
_WIPE_ON_FORK = 18
_READ_WRITE = 3
_IMAGE = 3
_STACK_ROOM = 128 << 10
_AREA = re.compile(r"^(\w+)-(\w+) (\S+) (\w+) \S+ (\d+) *(.*)$(?s:.*?)^VmFlags:(.*)$", re.MULTILINE)


class _Area(NamedTuple):
    start: int
    end: int
    rights: str
    offset: int
    inode: int
    name: str
    flags: list[str]

    @property
    def protection(self) -> int:
        return sum(bit for bit, letter in zip((1, 2, 4), self.rights) if letter != "-")


class Writer:
    def __init__(self, pid: int, frozen: int, system_paths: list[str], packages: str) -> None:
        """`frozen` is the address of the shim's notes in that process."""
        self._proc = f"/proc/{pid}"
        self._system = tuple(folder + "/" for folder in system_paths)
        self._readable = (*self._system, packages + "/") if packages else self._system
        self._memory = os.open(f"{self._proc}/mem", os.O_RDONLY)
        self._pagemap = os.open(f"{self._proc}/pagemap", os.O_RDONLY)
        self._entry, *arenas, self._heap_end, self._stack = struct.unpack("5Q", os.pread(self._memory, 40, frozen))
        self._arenas = range(*arenas)
        self._actions: list[list[object]] = []
        self._opened = ""
        self._size = 0

    def write(self, sources: list[tuple[str, str]], summary: dict[str, object]) -> None:
        # A package that is installed later may bring a .pth file.
        folders = {*map(os.path.realpath, sys.path)}
        sources = sources + [(path, "") for path in folders if os.path.isdir(path) and path.startswith(self._system)]
        for area in self._areas():
            self._add(area)
        # The fields of /proc/PID/stat, from the third on.
        stat = [b"", b"", b"", *native.read_file(f"{self._proc}/stat").rpartition(b") ")[2].split()]
        bounds = [
            int(stat[field]) if field else self._heap_end for field in (26, 27, 45, 46, 47, 0, 28, 48, 49, 50, 51)
        ]
        manifest = {"entry": self._entry, "bounds": bounds, "actions": self._actions}
        text = json.dumps(manifest | {"sources": sources, "summary": summary}).encode()
        os.pwrite(_IMAGE, text + len(text).to_bytes(8, "little"), self._size)

    def _areas(self) -> Iterator[_Area]:
        smaps = os.fsdecode(native.read_file(f"{self._proc}/smaps"))
        for start, end, rights, offset, inode, name, flags in _AREA.findall(smaps):
            area = _Area(int(start, 16), int(end, 16), rights, int(offset, 16), int(inode), name, flags.split())
            # The kernel may have joined the arenas with a neighbour.
            cuts = [cut for cut in (self._arenas.start, self._arenas.stop) if area.start < cut < area.end]
            for low, high in zip([area.start, *cuts], [*cuts, area.end]):
                yield area._replace(start=low, end=high)

    def _add(self, area: _Area) -> None:
        start, length = area.start, area.end - area.start
        if area.name.startswith(("[vvar", "[vdso")):
            self._actions.append([_KERNEL_PART, start, length, 0, 0])
        elif area.name == "[stack]":
            used = self._stack // PAGE * PAGE - PAGE
            self._actions.append([_MAP_GROWING, used - _STACK_ROOM, area.end - used + _STACK_ROOM, area.protection, 0])
            self._store(_COPY, used, area.end - used, 0)
        elif area.rights[1] + area.rights[3] == "ws":
            raise SystemExit(f"an import left shared memory behind: {area.name}")
        elif area.name != "[vsyscall]":
            self._add_memory(area, list(self._own_runs(area)))

    def _own_runs(self, area: _Area) -> Iterator[tuple[int, int]]:
        """In steps, because a library may reserve terabytes."""
        for start in range(area.start, area.end, 1 << 32):
            marks = pages.states(self._pagemap, start, min(area.end, start + (1 << 32)))
            yield from pages.runs(marks.translate(pages.OWN), start)

    def _add_memory(self, area: _Area, own: list[tuple[int, int]]) -> None:
        start, length = area.start, area.end - area.start
        is_pythons = area.name == "[heap]" or start in self._arenas
        if not own and (not area.inode or not area.protection):
            self._actions.append([_MAP_EMPTY, start, length, area.protection, 0])
        elif area.inode and not own and area.name.startswith(self._readable) and os.path.isfile(area.name):
            self._open(area.name)
            self._actions.append([_MAP_OPENED, start, length, area.protection, area.offset])
        elif area.inode or is_pythons:
            self._store(_MAP_IMAGE, start, length, area.protection)
        else:
            # A file's pages would come back after MADV_DONTNEED, where an allocator counts on zeros.
            self._actions.append([_MAP_EMPTY, start, length, _READ_WRITE, 0])
            for run in own:
                self._copy_unless_zero(*run)
            if area.protection != _READ_WRITE:
                self._actions.append([_PROTECT, start, length, area.protection, 0])
        if "wf" in area.flags:
            self._actions.append([_ADVISE, start, length, _WIPE_ON_FORK, 0])

    def _open(self, path: str) -> None:
        if path != self._opened:
            self._opened, status = path, os.stat(path)
            self._actions.append([_OPEN, status.st_ino, status.st_size, status.st_mtime_ns, path])

    def _copy_unless_zero(self, start: int, length: int) -> None:
        content, zeros = os.pread(self._memory, length, start), bytes(PAGE)
        for run in pages.runs(bytes(content[at : at + PAGE] != zeros for at in range(0, length, PAGE)), start):
            self._store(_COPY, *run, 0)

    def _store(self, kind: int, start: int, length: int, protection: int) -> None:
        self._actions.append([kind, start, length, protection, self._size])
        for at in range(0, length, 1 << 20):
            part = min(1 << 20, length - at)
            if os.pwrite(_IMAGE, os.pread(self._memory, part, start + at), self._size) != part:
                raise SystemExit("a part of the interpreter's memory cannot be read")
            self._size += part
