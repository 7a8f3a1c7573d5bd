"""What the service and the launcher say to each other. docs/architecture.md lists every key.

A frame is one kind byte, a 4-byte length and a payload.
"""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple, TypeVar

VERSION = 1
MESSAGE, STDOUT, STDERR = b"j", b"o", b"e"
HEADER_BYTES = 5
ACCESS = ("read", "write", "pin", "list", "hide")
MAX_MESSAGE_BYTES = 16 << 20

_T = TypeVar("_T")


class Refusal(Exception):
    """The request was not applied. `reason` is `invalid`, `unavailable` or `unreachable`."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Limits(NamedTuple):
    memory_mb: int
    processes: int
    cpu_percent: int
    tmp_mb: int


class Grant(NamedTuple):
    path: str
    access: str
    as_owner: bool

    @property
    def writable(self) -> bool:
        """A pin is a write grant that is always a mount of its own, and so cannot be renamed."""
        return self.access in ("write", "pin")


class Call(NamedTuple):
    """One program of a chain in which each runs only if the one before exits with 0."""

    program: str
    argv: list[str]


class Request(NamedTuple):
    uid: int
    name: str
    calls: list[Call]
    warm: bool
    cwd: str
    env: dict[str, str]
    guarded: bool
    network: bool
    grants: list[Grant]
    links: dict[str, str]


def header(kind: bytes, length: int) -> bytes:
    return kind + length.to_bytes(4, "big")


def frame(**message: object) -> bytes:
    payload = json.dumps(message).encode()
    return header(MESSAGE, len(payload)) + payload


def refusal_frame(error: Exception) -> bytes:
    if isinstance(error, Refusal):
        return frame(event="refused", reason=error.reason, message=str(error))
    return frame(event="refused", reason="failed", message=str(error) if isinstance(error, OSError) else repr(error))


def message_length(head: bytes) -> int:
    length = int.from_bytes(head[1:HEADER_BYTES], "big")
    if head[:1] != MESSAGE or length > MAX_MESSAGE_BYTES:
        raise Refusal("invalid", f"expected a message of at most {MAX_MESSAGE_BYTES} bytes")
    return length


def read_message(descriptor: int) -> bytes:
    return _read_exactly(descriptor, message_length(_read_exactly(descriptor, HEADER_BYTES)))


def _read_exactly(descriptor: int, count: int) -> bytes:
    content = b""
    while len(content) < count:
        chunk = os.read(descriptor, count - len(content))
        if not chunk:
            raise EOFError
        content += chunk
    return content


def parse_message(payload: bytes) -> dict[str, Any]:
    try:
        message = json.loads(payload.decode())
    except (ValueError, RecursionError):
        raise Refusal("invalid", "the request is not JSON") from None
    if field(message, "version", int) != VERSION:
        raise Refusal("invalid", f"this launcher speaks version {VERSION}; use one release for it and the service")
    return dict(message)


def field(message: Any, key: str, kind: type[_T]) -> _T:
    value = message.get(key) if isinstance(message, dict) else None
    if not isinstance(value, kind) or type(value) is not kind:
        raise Refusal("invalid", f"the request needs {key} as {kind.__name__}")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise Refusal("invalid", "the request holds a NUL, or another type where text belongs")
    return value


def absolute_path(value: object) -> str:
    path = _text(value)
    if not path.startswith("/") or (path != "/" and {"", ".", ".."}.intersection(path[1:].split("/"))):
        raise Refusal("invalid", f"{path!r} is not a plain absolute path")
    return path


def parse_limits(message: dict[str, Any]) -> Limits:
    limits = Limits(*(field(message.get("limits"), key, int) for key in Limits._fields))
    if min(limits) < 1 or max(limits) >= 1 << 31:
        raise Refusal("invalid", "a limit is out of range")
    return limits


def parse_request(payload: bytes) -> Request:
    message = parse_message(payload)
    request = Request(
        uid=field(message, "uid", int),
        name=_text(message.get("name")),
        calls=[
            Call(absolute_path(field(call, "program", str)), [_text(word) for word in field(call, "argv", list)])
            for call in field(message, "calls", list)
        ],
        warm=field(message, "warm", bool),
        cwd=absolute_path(message.get("cwd")),
        env={_text(name): _text(value) for name, value in field(message, "env", dict).items()},
        guarded=field(message, "guarded", bool),
        network=field(message, "network", bool),
        grants=[
            Grant(absolute_path(field(grant, "path", str)), field(grant, "access", str), field(grant, "as_owner", bool))
            for grant in field(message, "grants", list)
        ],
        links={absolute_path(path): _text(target) for path, target in field(message, "links", dict).items()},
    )
    if not request.calls or not all(call.argv for call in request.calls):
        raise Refusal("invalid", "the request has nothing to run")
    if ":" in request.name or not request.name.isprintable():
        raise Refusal("invalid", f"{request.name!r} cannot be a slot's name")
    if any(not name or "=" in name for name in request.env):
        raise Refusal("invalid", "a variable's name is empty or holds =")
    if any(grant.access not in ACCESS or grant.path == "/" for grant in request.grants):
        raise Refusal("invalid", "a grant is of the root folder, or has an unknown kind of access")
    return request
