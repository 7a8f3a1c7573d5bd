"""The sandbox's users. libc's lookups would load the sandbox's libraries into the agent, so the files are read here."""

from __future__ import annotations

import ctypes
import os
import posixpath
from contextlib import suppress
from typing import NamedTuple

from slotrun_launcher import kernel

from .channel import Failure, Message

_SETGROUPS = {"x86_64": 116, "aarch64": 159}
_MAX_TABLE_BYTES = 1 << 20


def _table(path: str) -> list[list[str]]:
    with suppress(OSError), kernel.closing(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as descriptor:
        rows = (line.split(":") for line in os.fsdecode(os.read(descriptor, _MAX_TABLE_BYTES)).splitlines())
        return [row for row in rows if len(row) >= 4 and row[2].isdecimal()]
    return []


def names_by_id(path: str) -> dict[int, str]:
    return {int(row[2]): row[0] for row in reversed(_table(path))}


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str

    @staticmethod
    def of(message: Message) -> Account:
        name = message.get("user") or "user"
        for row in _table("/etc/passwd"):
            if row[0] == name and len(row) >= 6:
                groups = [int(group[2]) for group in _table("/etc/group") if name in group[3].split(",")]
                return Account(name, int(row[2]), int(row[3]), sorted({int(row[3]), *groups}), row[5])
        raise Failure("unauthenticated", f"invalid username: {name!r}; the sandbox has no user of that name")

    def resolve(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = "." + path[1:]
        return "/" + posixpath.normpath(posixpath.join(self.home, path)).lstrip("/")

    def use_for_files(self) -> Account:
        """This thread, and no other, touches files as this user from here on."""
        groups = bytes((ctypes.c_uint32 * len(self.groups))(*self.groups))
        # libc's setgroups would change every thread.
        kernel.syscall("setgroups", _SETGROUPS[os.uname().machine], len(self.groups), groups)
        kernel.set_file_identity(self.uid, self.gid)
        return self
