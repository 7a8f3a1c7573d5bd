"""The HTTP of the client, and its errors."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit

from .. import _encode

_CHUNK_BYTES = 1 << 16
_LONGEST_REFUSAL = 1 << 16


class SlotrunError(Exception):
    """Any error of the client."""


class Unreachable(SlotrunError, ConnectionError):
    """No whole reply came. The service may have acted all the same."""


class Refused(SlotrunError):
    """The service answered with an error, whose text names the remedy."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return f"{self.message} (status {self.status})"


class Failed(SlotrunError):
    """A value was asked of a script or a run that has none."""


def path_of(*names: str) -> str:
    return "/api/" + "/".join(quote(name, safe="") for name in names)


def without_none(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class Service:
    """Each call has its own connection. No redirect is followed, which could leak the token."""

    def __init__(self, url: str, token: str, user: str | None, timeout: float) -> None:
        self._url, self.timeout = urlsplit(url.strip().rstrip("/")), timeout
        if self._url.scheme not in ("http", "https") or not self._url.hostname or "@" in self._url.netloc:
            raise ValueError("the service's address must be like http://127.0.0.1:8080, with no password in it")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token has a character that no token has; copy it again")
        self._headers = without_none(**{"Authorization": f"Bearer {token}" if token else None, "X-User-ID": user})

    def call(self, method: str, path: str, body: Any = None, *, patience: float = 0, **query: Any) -> dict[str, Any]:
        """`body` is an open file, or what JSON can hold. `patience` is how long the service may hold its reply."""
        with self._exchange(method, path, query, body, self.timeout + patience) as reply, self._reaching():
            content = reply.read()
        try:
            return dict(json.loads(content or b"{}"))
        except (TypeError, ValueError):
            raise SlotrunError(f"{self._url.geturl()} does not answer as Slotrun does; check the address") from None

    def events(self, method: str, path: str, body: Any, silence: float | None) -> Generator[tuple[str, Any]]:
        with self._exchange(method, path, {}, body, silence, "text/event-stream") as reply, self._reaching():
            kind = ""
            for line in reply:
                if line.startswith(b"event:"):
                    kind = line[6:].strip().decode()
                elif line.startswith(b"data:") and line.endswith(b"\n"):
                    yield kind, json.loads(line[5:])

    def download(self, path: str, file: IO[bytes], *, patience: float = 0, **query: Any) -> None:
        with self._exchange("GET", path, query, None, self.timeout + patience) as reply:
            while True:
                # The file's own errors, such as a full disk, are not the service's.
                with self._reaching():
                    chunk = reply.read(_CHUNK_BYTES)
                if not chunk:
                    break
                file.write(chunk)
            if reply.length:
                raise self.cut_off()

    def cut_off(self) -> Unreachable:
        return Unreachable(f"the reply of {self._url.geturl()} was cut off; check the service, and ask again")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            message = f"no whole reply from {self._url.geturl()} ({error!r}); check the address and the service"
            raise Unreachable(message) from error

    @contextmanager
    def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: Any,
        silence: float | None,
        accept: str = "application/json",
    ) -> Iterator[HTTPResponse]:
        headers = {**self._headers, "Accept": accept}
        if hasattr(body, "fileno"):
            headers["Content-Length"] = str(os.fstat(body.fileno()).st_size)
        elif body is not None:
            body, headers["Content-Type"] = _encode(body, None), "application/json"
        target = f"{self._url.path}{path}?{urlencode(without_none(**query))}".rstrip("?")
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        with closing(kind(self._url.netloc, timeout=self.timeout, blocksize=_CHUNK_BYTES)) as connection:
            with self._reaching():
                connection.connect()
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                # A refusal may come while the body is still being sent, and says more than the broken pipe.
                with suppress(ConnectionError):
                    connection.request(method, target, body, headers)
                connection.sock.settimeout(silence)
                reply = connection.getresponse()
                if reply.status >= 300:
                    raise _refusal(reply)
            with reply:
                yield reply


def _refusal(reply: HTTPResponse) -> Refused:
    with reply:
        text = reply.read(_LONGEST_REFUSAL).decode(errors="replace").strip()
    if reply.status < 400:
        text = f"the address leads on to {reply.getheader('Location')}; name the service's own"
    with suppress(ValueError, LookupError, TypeError):
        text = json.loads(text)["error"]
    return Refused(reply.status, text or reply.reason)
