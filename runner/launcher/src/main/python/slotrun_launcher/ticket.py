"""What the supervisor tells a worker, and hears back. `starter.h` declares the same structures."""

from __future__ import annotations

import _socket
import os
import struct
from typing import NamedTuple

from . import kernel
from .wire import Request

OWN_SPACE = range(0x2000000000, 0x2000000000 + (128 << 20))
REPORT_BYTES, ORDER_BYTES = 256 << 10, 4 << 20
READY, FAILED, STALE, EXITED = b"rfsx"

_TICKET = struct.Struct("8i17i4x2048s")
_ORDER = struct.Struct("4IQ512s")
_NEWS = struct.Struct("3iI52s")
_CREDENTIALS = struct.Struct("3i")


class Ticket(NamedTuple):
    """All that is known of a command before its request. A descriptor or an id is -1 where there is none."""

    namespaces: bool
    uid: int
    gid: int
    max_processes: int
    sees_all_proc: bool
    proc_rights: int
    is_gated: bool
    filter: bytes
    # The control socket, the order, stdout, stderr, Landlock's rules, the mounts, the network, an image, its layout,
    # stdin.
    descriptors: list[int]
    cgroups: list[int]
    passed: list[int]

    def send(self, channel: _socket.socket) -> None:
        every = [*self.descriptors, *[*self.cgroups, -1, -1, -1][:3], *[*self.passed, -1, -1, -1, -1][:4]]
        sent = [descriptor for descriptor in every if descriptor >= 0]
        places = [sent.index(descriptor) if descriptor >= 0 else -1 for descriptor in every]
        head = _TICKET.pack(*self[:7], len(self.filter) // 8, *places, self.filter)
        kernel.send_descriptors(channel, head, sent)


class News(NamedTuple):
    """`code` is an exit code, or the error number of the action that failed. `sender` is a pid.

    A gated worker that is ready sends its seccomp `listener`, which is -1 otherwise.
    """

    kind: int
    code: int
    background: bool
    cpu_micros: int
    action: str
    sender: int
    listener: int

    @property
    def failure(self) -> str:
        return f"cannot {self.action}: {os.strerror(self.code)}"


def receive_news(control: _socket.socket) -> News | None:
    """None once the keeper is gone, with all that was in its namespace."""
    try:
        message, details, _, _ = control.recvmsg(_NEWS.size, 64, _socket.MSG_DONTWAIT | _socket.MSG_CMSG_CLOEXEC)
    except ConnectionResetError:
        return None
    if not message:
        return None
    kind, code, background, cpu_millis, action = _NEWS.unpack(message)
    sender = _CREDENTIALS.unpack(details[0][2])[0]
    listener = struct.unpack("i", details[1][2])[0] if len(details) > 1 else -1
    return News(kind, code, bool(background), 1000 * cpu_millis, action.rstrip(b"\0").decode(), sender, listener)


def write_order(file: int, request: Request, last_filter: bytes) -> None:
    words = [request.cwd, *map("=".join, request.env.items())]
    for call in request.calls:
        words += (call.program, *call.argv)
    text = kernel.encoded("\0".join(words)) + b"\0"
    counts = [len(call.argv) for call in request.calls]
    order = _ORDER.pack(
        len(last_filter) // 8, len(request.env), len(counts), len(text), request.joins_streams, last_filter
    )
    order += struct.pack(f"{len(counts)}I", *counts) + text
    if len(order) > ORDER_BYTES:
        raise OSError(f"the command and its variables are over {ORDER_BYTES} bytes")
    os.pwrite(file, order, REPORT_BYTES)
