"""The user namespaces through which an idmapped mount shows one owner's files as a slot's. They are dear to make."""

from __future__ import annotations

import os
from contextlib import suppress

from . import kernel

_MAX_KEPT = 64


class IdMaps:
    def __init__(self, group: int, proc: int) -> None:
        self._group, self._proc = group, proc
        self._kept: dict[tuple[int, int, int], int] = {}

    def show_as_own(self, tree: int, slot: int) -> None:
        """The owner is that of the tree's top."""
        status = os.fstat(tree)
        key = status.st_uid, status.st_gid, slot
        self._kept[key] = self._kept.pop(key) if key in self._kept else self._make(*key)
        if len(self._kept) > _MAX_KEPT:
            os.close(self._kept.pop(next(iter(self._kept))))
        kernel.set_mount_attributes(tree, kernel.ATTR_IDMAP, recursive=False, user_namespace=self._kept[key])

    def _make(self, uid: int, gid: int, slot: int) -> int:
        holder = kernel.Sleeper(kernel.CLONE_NEWUSER)
        try:
            kernel.write_file(f"{holder.pid}/uid_map", f"{uid} {slot} 1", self._proc)
            kernel.write_file(f"{holder.pid}/gid_map", f"{gid} {self._group} 1", self._proc)
            return os.open(f"{holder.pid}/ns/user", os.O_RDONLY, dir_fd=self._proc)
        finally:
            kernel.kill_by_descriptor(holder.pidfd)
            # It is reaped unasked, so the wait fails, but only once it has left the stack that this object owns.
            with suppress(ChildProcessError):
                os.waitpid(holder.pid, 0)
            os.close(holder.pidfd)
