"""What the supervisor hands a zygote for each worker: a number, and the cell's open descriptors."""

from __future__ import annotations

import _socket
import struct
from typing import NamedTuple

READY = b"ready"
# The ticket's number, the worker's wait status, and whether its keeper had to end others.
EXIT = struct.Struct("qi?")
NOT_FORKED = -1
# Helpers such as multiprocessing's resource tracker leave by themselves just after their parent.
ORPHAN_GRACE_SECONDS = 0.15
_HEAD = struct.Struct("qi8b")


class Ticket(NamedTuple):
    """A descriptor is -1 where the host lacks the feature."""

    number: int
    processes: int
    init: int  # first, where the zygote finds it without unpacking the rest
    connection: int
    stdout: int
    stderr: int
    rules: int
    mounts: int
    offline: int
    lifeline: int
    cgroups: list[int]

    def send(self, channel: _socket.socket) -> None:
        sent = [descriptor for descriptor in self[2:10] if descriptor >= 0] + self.cgroups
        places = [sent.index(descriptor) if descriptor >= 0 else -1 for descriptor in self[2:10]]
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(sent)}i", *sent))
        channel.sendmsg([_HEAD.pack(self.number, self.processes, *places)], [rights], _socket.MSG_DONTWAIT)


def unpack(head: bytes, descriptors: list[int]) -> Ticket:
    number, processes, *places = _HEAD.unpack(head)
    named = map([*descriptors, -1].__getitem__, places)
    return Ticket._make([number, processes, *named, descriptors[max(places) + 1 :]])


def number_in(head: bytes) -> int:
    return int(_HEAD.unpack(head)[0])
