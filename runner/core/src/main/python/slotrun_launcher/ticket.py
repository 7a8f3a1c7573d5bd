"""What the supervisor hands a zygote for each worker: a number, and the cell's open descriptors."""

from __future__ import annotations

import _socket
import struct
from typing import NamedTuple

READY = b"ready"
EXIT = struct.Struct("qi?")  # the ticket's number, the exit code, and whether the keeper had to end others
NOT_FORKED = -1
# Helpers such as multiprocessing's resource tracker leave by themselves just after their parent.
ORPHAN_GRACE_SECONDS = 0.15
_HEAD = struct.Struct("qi8b")


class Ticket(NamedTuple):
    """A descriptor is -1 where the host lacks the feature."""

    number: int
    processes: int
    connection: int
    stdout: int
    stderr: int
    rules: int
    init: int
    mounts: int
    offline: int
    lifeline: int
    cgroups: list[int]

    def descriptors(self) -> list[int]:
        return [descriptor for descriptor in (*self[2:10], *self.cgroups) if descriptor >= 0]

    def send(self, channel: _socket.socket) -> None:
        descriptors = self.descriptors()
        head = _HEAD.pack(self.number, self.processes, *(descriptor >= 0 for descriptor in self[2:10]))
        rights = struct.pack(f"{len(descriptors)}i", *descriptors)
        channel.sendmsg([head], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)], _socket.MSG_DONTWAIT)


def unpack(head: bytes, rights: bytes) -> Ticket:
    number, processes, *present = _HEAD.unpack(head)
    descriptors = iter(memoryview(rights).cast("i"))
    return Ticket._make([number, processes, *[next(descriptors) if sent else -1 for sent in present], [*descriptors]])
