"""Clients on plain sockets, for what HTTP libraries will not do."""

import contextlib
import socket
import ssl
import time


def head_of(request: str, headers: dict[str, object], version: str = "1.1") -> bytes:
    lines = [f"{request} HTTP/{version}", "Host: localhost", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def trickle(port: int, start: bytes, tls: ssl.SSLContext | None = None) -> bytes:
    """Sends `start`, and then a byte every half second. Returns what the server said by the time that it hung up."""
    received, deadline = b"", time.monotonic() + 60
    plain = socket.create_connection(("127.0.0.1", port))
    with tls.wrap_socket(plain, server_hostname="sandbox.localhost") if tls else plain as client:
        client.sendall(start)
        client.settimeout(0.5)
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            while time.monotonic() < deadline:
                try:
                    if not (more := client.recv(65536)):
                        break
                    received += more
                except TimeoutError:
                    client.sendall(b"a")
    assert time.monotonic() < deadline, f"the server never hung up; it said {received!r}"
    return received
