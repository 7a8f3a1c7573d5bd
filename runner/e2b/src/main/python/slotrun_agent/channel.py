"""One request's connection to the service, in the launcher's frames."""

from __future__ import annotations

import errno
import json
import select
import socket
from collections.abc import Callable, Iterator
from typing import Any

from slotrun_launcher import wire

Message = dict[str, Any]
CHUNK = 1 << 18
_REPLY, _FAILURE, _DATA = b"r", b"x", b"d"
_CODES = {
    errno.ENOENT: "not_found",
    errno.EEXIST: "already_exists",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.ENOSPC: "disk_full",
    errno.EAGAIN: "resource_exhausted",
    errno.ENOMEM: "resource_exhausted",
    errno.EMFILE: "resource_exhausted",
}


class Failure(Exception):
    """`code` is one of Connect's, or `disk_full`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    @staticmethod
    def of(error: Exception) -> Failure:
        if isinstance(error, Failure):
            return error
        if isinstance(error, OSError):
            subject = f"{error.filename}: " if isinstance(error.filename, str) else ""
            return Failure(_CODES.get(error.errno or 0, "invalid_argument"), f"{subject}{error.strerror or error}")
        if isinstance(error, (ValueError, OverflowError)):
            return Failure("invalid_argument", str(error))
        if isinstance(error, MemoryError):
            return Failure("resource_exhausted", "the request needs more memory than it may have; ask for less")
        return Failure("internal", repr(error))


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def _read(self, count: int) -> bytes:
        content = b""
        while len(content) < count:
            chunk = self.socket.recv(count - len(content), socket.MSG_WAITALL)
            if not chunk:
                raise EOFError
            content += chunk
        return content

    def _read_frame(self) -> bytes:
        return self._read(int.from_bytes(self._read(wire.HEADER_BYTES)[1:], "big"))

    def receive(self) -> Message:
        return dict(json.loads(self._read_frame()))

    def receive_data(self) -> Iterator[bytes]:
        """An empty frame ends the data."""
        return iter(self._read_frame, b"")

    def _send(self, kind: bytes, payload: bytes) -> None:
        self.socket.sendall(wire.header(kind, len(payload)) + payload)

    def reply(self, message: Message) -> None:
        # A name that is not UTF-8 has no form in JSON that the clients accept.
        self._send(_REPLY, json.dumps(message, ensure_ascii=False).encode(errors="replace"))

    def fail(self, failure: Failure) -> None:
        self._send(_FAILURE, json.dumps({"code": failure.code, "message": str(failure)}).encode())

    def send_data(self, content: bytes) -> None:
        self._send(_DATA, content)


def readable(descriptors: list[int], seconds: float | None = None) -> list[int]:
    """Those that have data or have ended. Unlike `select`, it takes any number."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(None if seconds is None else max(0, seconds) * 1000)]


# Returns the last reply, unless it has sent that itself.
Operation = Callable[[Channel, Message], "Message | None"]
