"""Moves and truncates files for a command that has no mounts, where Landlock is too old to judge those calls.

The thread has the command's identity for files, so their modes hold as ever. What is checked here is the grant.
"""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from .. import kernel
from ..system_paths import is_within
from .calls import Call, failure

_NO_REPLACE_OR_EXCHANGE, _FOLLOW = 3, 0x400


class _Move(NamedTuple):
    """Which arguments of a call hold each folder, each path and its flags."""

    folders: tuple[int | None, int | None]
    paths: tuple[int, int]
    flags: int | None
    links: bool


_MOVES = {
    "rename": _Move((None, None), (0, 1), None, links=False),
    "renameat": _Move((0, 2), (1, 3), None, links=False),
    "renameat2": _Move((0, 2), (1, 3), 4, links=False),
    "link": _Move((None, None), (0, 1), None, links=True),
    "linkat": _Move((0, 2), (1, 3), 4, links=True),
}


class Files:
    def __init__(self, writable: list[str]) -> None:
        self._writable = writable

    def serves(self) -> dict[str, Callable[[Call], None]]:
        return {"truncate": self._truncate, **{name: functools.partial(self._move, m) for name, m in _MOVES.items()}}

    def _truncate(self, call: Call) -> None:
        length = call.arguments[1]
        if length >> 63:
            raise failure(errno.EINVAL)
        with ExitStack() as stack:
            try:
                file = _name_of(_open(stack, call, None, call.path(0)))
                self._require_writable(os.readlink(file))
                os.truncate(file, length)
                call.answer()
            except FileNotFoundError:
                call.answer(error=errno.ENOENT)

    def _move(self, move: _Move, call: Call) -> None:
        flags = 0 if move.flags is None else call.arguments[move.flags] & 0xFFFFFFFF
        with ExitStack() as stack:
            try:
                if flags & ~(_FOLLOW if move.links else _NO_REPLACE_OR_EXCHANGE):
                    raise failure(errno.EINVAL)
                find_old = self._link_target if flags & _FOLLOW else self._entry
                old = find_old(stack, call, move.folders[0], call.path(move.paths[0]))
                new = self._entry(stack, call, move.folders[1], call.path(move.paths[1]))
            except OSError:
                # The kernel has the right error for it, and Landlock lets nothing leave its folder.
                return call.let_go_on()
            # Landlock judges that one, and before Linux 5.19 only the kernel can keep a signal from making it twice.
            if not flags & _FOLLOW and os.path.sameopenfile(old[0], new[0]):
                return call.let_go_on()
            try:
                kernel.checked((kernel.libc.linkat if move.links else kernel.libc.renameat2)(*old, *new, flags), "move")
                call.answer()
            except FileNotFoundError:
                call.answer(error=errno.ENOENT)

    def _entry(self, stack: ExitStack, call: Call, at: int | None, path: str) -> tuple[int, bytes]:
        """A writable folder, and one name in it with its trailing slashes."""
        cut = path.rstrip("/").rfind("/") + 1
        if path[cut:].startswith("/"):
            raise failure(errno.EBUSY)
        folder = _open(stack, call, at, path[:cut] or ".")
        self._require_writable(os.readlink(_name_of(folder)))
        return folder, os.fsencode(path[cut:])

    def _link_target(self, stack: ExitStack, call: Call, at: int | None, path: str) -> tuple[int, bytes]:
        file = _name_of(_open(stack, call, at, path))
        self._require_writable(os.path.dirname(os.readlink(file)))
        return kernel.AT_FDCWD, file.encode()

    def _require_writable(self, real: str) -> None:
        if not any(is_within(real, grant) for grant in self._writable):
            raise failure(errno.EACCES)


def _open(stack: ExitStack, call: Call, at: int | None, path: str) -> int:
    start = kernel.AT_FDCWD if path.startswith("/") else stack.enter_context(kernel.closing(call.open_folder(at)))
    return stack.enter_context(kernel.closing(kernel.open_for_another(path, start)))


def _name_of(opened: int) -> str:
    return f"/proc/self/fd/{opened}"
