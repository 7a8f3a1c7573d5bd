"""Notices when a blocked path is no longer covered.

A cover is a mount, and the kernel drops it when someone outside the command replaces or removes what it lies on. That
cannot be prevented, and a new cover would come too late, so the command is ended.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from .changes import NAMES, NEW_NAMES, Changes
from .system_paths import is_within
from .wire import Block, Refusal

_BLOCK_FOLDER = "block a folder that stays in place"
_INOTIFY_LIMITS: dict[int | None, str] = {errno.EMFILE: "max_user_instances", errno.ENOSPC: "max_user_watches"}


class BlockWatch:
    """Make it before the covers are mounted. `roots` are the paths that the command sees of the host's."""

    def __init__(self, changes: Changes, blocks: list[Block], roots: list[str], on_loss: Callable[[str], None]) -> None:
        self._changes, self._on_loss = changes, on_loss
        self._files: dict[str, tuple[int, int] | None] = {}
        self._removable = {block.path for block in blocks if block.is_removable}
        try:
            for block in blocks:
                self._watch(block, roots)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError) and error.errno in _INOTIFY_LIMITS:
                remedy = f"raise fs.inotify.{_INOTIFY_LIMITS[error.errno]}"
                raise Refusal("failed", f"cannot watch the hidden and blocked paths ({error}); {remedy}") from None
            raise

    def check(self) -> None:
        """Reports any loss up to now. The kernel tells of a change only after making it, so this looks too."""
        for folder in {os.path.dirname(path) for path in self._files}:
            _await_changes_in(folder)
        self._changes.catch_up()
        self._look()

    def close(self) -> None:
        for path in self._files:
            self._changes.forget((self, path))
        self._files = {}

    def _watch(self, block: Block, roots: list[str]) -> None:
        path = block.path
        top = min((root for root in roots if is_within(path, root)), key=len, default=path)
        if top == path or path in self._files:
            return
        places, folder = [], top
        for name in path[len(top) + 1 :].split("/"):
            if os.path.isdir(folder):
                places.append((folder, name))
            folder += "/" + name
        self._files[path] = None
        kinds = NEW_NAMES if block.is_removable else NAMES
        # Another user can overflow the queue, which must not end this command.
        self._changes.watch((self, path), places, lambda: self._lose(path), kinds, self._look)
        self._files[path] = _identity(path)
        if block.is_missing and self._files[path]:
            raise Refusal("failed", f"the blocked path {path} was made as the command started; run it again")

    def _look(self) -> None:
        for path, file in self._files.items():
            now = _identity(path)
            if now != file and (now or path not in self._removable):
                self._lose(path)
                return

    def _lose(self, path: str) -> None:
        self.close()
        kind, remedy = ("hidden or read-only", "grant it") if path in self._removable else ("blocked", _BLOCK_FOLDER)
        self._on_loss(
            f"the {kind} path {path} was made, replaced or removed while the command ran, so it was ended; "
            f"run it again, or {remedy}"
        )


def _await_changes_in(folder: str) -> None:
    """A rename or unlink drops the cover while the name still gives the old file. A listing waits for its lock."""
    with suppress(OSError), os.scandir(folder) as entries:
        next(entries, None)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
