"""Landlock: rights that are granted by file and inherited by everything below it."""

from __future__ import annotations

import os
import struct

from . import kernel

_EXECUTE, _WRITE_FILE, _READ_FILE, LIST = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE, _IOCTL, _CONNECT = 1 << 14, 1 << 15, 1 << 16
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _CONNECT
_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: 1 << 13, 3: _TRUNCATE, 5: _IOCTL, 9: _CONNECT}

MOVES_SINCE = 2
TRUNCATE_SINCE = 3
PORTS_SINCE = 4
SCOPES_SINCE = 6
SOCKET_FILES_SINCE = 9
_BIND_AND_CONNECT = 3

READ = _EXECUTE | _READ_FILE | LIST | _CONNECT
WRITE = ((1 << 17) - 1) & ~_MAKE_DEVICES
DEVICE = _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL | LIST


def version() -> int:
    """The kernel's Landlock ABI, or 0 if it has none."""
    try:
        return kernel.syscall("landlock", 444, None, 0, 1)
    except OSError:
        return 0


def handled_rights(abi: int) -> int:
    return sum(rights for since, rights in _RIGHTS_SINCE.items() if since <= abi)


def new_ruleset(abi: int, handled: int, denies_tcp: bool) -> int:
    ports = _BIND_AND_CONNECT if denies_tcp and abi >= PORTS_SINCE else 0
    # The scopes keep signals and abstract sockets inside the command.
    settings = struct.pack("QQQ", handled, ports, 3 if abi >= SCOPES_SINCE else 0)
    return kernel.syscall("landlock_create_ruleset", 444, settings, len(settings), 0)


class Ruleset:
    """One that handles no rights, as for an unguarded command, takes rules and does nothing."""

    def __init__(self, descriptor: int, handled: int) -> None:
        self.descriptor, self._handled = descriptor, handled

    def allow(self, opened: int, rights: int, *, is_folder: bool) -> None:
        if self._handled:
            rule = struct.pack("=Qi", rights & self._handled & (-1 if is_folder else _ON_FILES), opened)
            kernel.syscall("landlock_add_rule", 445, self.descriptor, 1, rule, 0)

    def allow_path(self, path: str, rights: int, *, is_folder: bool) -> None:
        opened = os.open(path, os.O_PATH)
        try:
            self.allow(opened, rights, is_folder=is_folder)
        finally:
            os.close(opened)
