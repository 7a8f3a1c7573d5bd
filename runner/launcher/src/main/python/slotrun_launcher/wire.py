"""What the service and the launcher say to each other. docs/architecture.md lists every key.

A frame is one kind byte, a 4-byte length and a payload.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple, TypeVar

# Sandboxes outlive an upgrade, and their agents know this version. The revision rises with each new key.
VERSION, REVISION = 1, 3
MESSAGE, STDOUT, STDERR = b"j", b"o", b"e"
HEADER_BYTES = 5
ACCESS = ("read", "write", "pin", "list", "hide", "staged", "layer")
NETWORKS = ("none", "gated", "host")
MAX_MESSAGE_BYTES = 16 << 20

_NO_NAMES = frozenset(("", ".", ".."))
_T = TypeVar("_T")
# The half of `json.loads` that is written in C.
_scan: Any = vars(json.JSONDecoder())["scan_once"]


class Refusal(Exception):
    """The request was not applied. docs/architecture.md lists each `reason`."""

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


class Block(NamedTuple):
    """A blocked path that must stay the file that it is, or stay missing. A removable one may also go."""

    path: str
    is_missing: bool
    is_removable: bool


class Call(NamedTuple):
    """One program of a chain in which each runs only if the one before exits with 0."""

    program: str
    argv: list[str]


class Request(NamedTuple):
    uid: int
    name: str
    user: str
    calls: list[Call]
    base: str
    limits: Limits
    cwd: str
    env: dict[str, str]
    guarded: bool
    network: str
    reach: dict[str, Any]
    grants: list[Grant]
    links: dict[str, str]
    blocks: list[Block]
    own_folder: str
    write_mb: int
    joins_streams: bool
    has_stdin: bool = False


def header(kind: bytes, length: int) -> bytes:
    return kind + length.to_bytes(4, "big")


def frame(**message: object) -> bytes:
    payload = json.dumps(message).encode()
    return header(MESSAGE, len(payload)) + payload


def refusal_frame(error: Exception) -> bytes:
    if isinstance(error, Refusal):
        return frame(event="refused", reason=error.reason, message=str(error))
    return frame(event="refused", reason="failed", message=str(error) if isinstance(error, OSError) else repr(error))


def refusal_in(refused: bytes) -> Refusal:
    try:
        message = json.loads(refused[HEADER_BYTES:])
        return Refusal(message["reason"], message["message"])
    except ValueError:
        return Refusal("failed", "cannot mount the grants")


def message_length(head: bytes) -> int:
    length = int.from_bytes(head[1:HEADER_BYTES], "big")
    if head[:1] != MESSAGE or length > MAX_MESSAGE_BYTES:
        raise Refusal("invalid", f"expected a message of at most {MAX_MESSAGE_BYTES} bytes")
    return length


def parse_message(payload: bytes) -> dict[str, Any]:
    try:
        text = payload.decode().strip(" \t\r\n")
        message, end = _scan(text, 0)
        if end < len(text):
            raise ValueError
    except (ValueError, RecursionError, StopIteration):
        raise Refusal("invalid", "the request is not JSON") from None
    if field(message, "version", int) != VERSION:
        raise Refusal("invalid", f"this launcher speaks version {VERSION}; use one release for it and the service")
    return dict(message)


def field(message: Any, key: str, kind: type[_T]) -> _T:
    value = message.get(key) if isinstance(message, dict) else None
    if not isinstance(value, kind) or type(value) is not kind:
        raise Refusal("invalid", f"the request needs {key} as {kind.__name__}")
    return value


def _require_texts(values: list[Any]) -> None:
    try:
        if "\0" not in "".join(values):
            return
    except TypeError:
        pass
    raise Refusal("invalid", "the request holds a NUL, or another type where text belongs")


def absolute_path(path: Any) -> str:
    _require_texts([path])
    if path[:1] != "/" or (path != "/" and not _NO_NAMES.isdisjoint(path[1:].split("/"))):
        raise Refusal("invalid", f"{path!r} is not a plain absolute path")
    return str(path)


def parse_limits(message: dict[str, Any]) -> Limits:
    limits = Limits(*(field(message.get("limits"), key, int) for key in Limits._fields))
    if min(limits) < 1 or max(limits) >= 1 << 31:
        raise Refusal("invalid", "a limit is out of range")
    return limits


def parse_request(message: dict[str, Any]) -> Request:
    name, env, links = field(message, "name", str), field(message, "env", dict), field(message, "links", dict)
    _require_texts([name, *env, *env.values(), *links.values()])
    if ":" in name or not name.isprintable():
        raise Refusal("invalid", f"{name!r} cannot be a slot's name")
    if "" in env or "=" in "".join(env):
        raise Refusal("invalid", "a variable's name is empty or holds =")
    for path in links:
        absolute_path(path)
    calls = list(map(_parse_call, field(message, "calls", list)))
    if not calls:
        raise Refusal("invalid", "the request has nothing to run")
    own_folder, write_mb = field(message, "own_folder", str), field(message, "write_mb", int)
    if not 0 < write_mb < 1 << 31:
        raise Refusal("invalid", "a limit is out of range")
    network = field(message, "network", str)
    if network not in NETWORKS:
        raise Refusal("invalid", "the request has an unknown kind of network")
    return Request(
        field(message, "uid", int),
        name,
        field(message, "user", str),
        calls,
        field(message, "base", str),
        parse_limits(message),
        absolute_path(message.get("cwd")),
        env,
        field(message, "guarded", bool),
        network,
        field(message, "reach", dict),
        list(map(_parse_grant, field(message, "grants", list))),
        links,
        list(map(_parse_block, field(message, "blocks", list))),
        own_folder and absolute_path(own_folder),
        write_mb,
        field(message, "joins_streams", bool),
        message.get("has_stdin") is True,
    )


def _parse_block(block: object) -> Block:
    path = absolute_path(field(block, "path", str))
    return Block(path, field(block, "missing", bool), field(block, "removable", bool))


def _parse_call(call: object) -> Call:
    argv = field(call, "argv", list)
    _require_texts(argv)
    if not argv:
        raise Refusal("invalid", "the request has nothing to run")
    return Call(absolute_path(field(call, "program", str)), argv)


def _parse_grant(grant: object) -> Grant:
    path, access = absolute_path(field(grant, "path", str)), field(grant, "access", str)
    if access not in ACCESS or path == "/":
        raise Refusal("invalid", "a grant is of the root folder, or has an unknown kind of access")
    return Grant(path, access, field(grant, "as_owner", bool))
