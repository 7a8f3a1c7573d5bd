"""Asks and changes the kernel's routing tables."""

from __future__ import annotations

import _socket
import errno
import os
import struct

_NEW_ADDRESS, _NEW_ROUTE, _GET_ROUTE, _ERROR = 20, 24, 26, 2
_REQUEST, _CREATE_AND_CONFIRM = 1, 0x404
_DESTINATION, _LOCAL_ADDRESS, _DEVICE, _SOURCE = 1, 2, 4, 7
_LOOPBACK, _NO_DUPLICATE_CHECK = 1, 2
_LOCAL_TABLE, _STATIC, _HOST_SCOPE = 255, 4, 254
_UNICAST, _LOCAL = 1, 2
_HEAD, _ROUTE = struct.Struct("IHHII"), struct.Struct("8BI")


class Routes:
    """Those of the network namespace that it was made in. Addresses are packed. Not thread-safe."""

    def __init__(self) -> None:
        self._socket = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW)

    def close(self) -> None:
        self._socket.close()

    def is_own(self, address: bytes) -> bool:
        """Whether this host delivers it to itself, as it does a broadcast too."""
        route = _ROUTE.pack(_family(address), 8 * len(address), 0, 0, 0, 0, 0, 0, 0)
        try:
            answer = self._ask(_GET_ROUTE, 0, route + _attribute(_DESTINATION, address))
        except OSError as error:
            if error.errno in (errno.ENETUNREACH, errno.EHOSTUNREACH):
                return False
            raise
        return bool(_ROUTE.unpack_from(answer)[7] != _UNICAST)

    def take_everything(self, own: bytes) -> None:
        """Gives the loopback that address, and delivers every other of its family there too."""
        family, device = _family(own), struct.pack("I", _LOOPBACK)
        address = struct.pack("4B", family, 8 * len(own), _NO_DUPLICATE_CHECK, 0) + device
        self._ask(_NEW_ADDRESS, _CREATE_AND_CONFIRM, address + _attribute(_LOCAL_ADDRESS, own))
        route = _ROUTE.pack(family, 0, 0, 0, _LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL, 0)
        source = _attribute(_SOURCE, own) if family == _socket.AF_INET else b""
        self._ask(_NEW_ROUTE, _CREATE_AND_CONFIRM, route + _attribute(_DEVICE, device) + source)

    def _ask(self, kind: int, flags: int, body: bytes) -> bytes:
        self._socket.send(_HEAD.pack(_HEAD.size + len(body), kind, _REQUEST | flags, 0, 0) + body)
        answer = self._socket.recv(4096)
        if _HEAD.unpack_from(answer)[1] == _ERROR and (number := -struct.unpack_from("i", answer, _HEAD.size)[0]):
            raise OSError(number, os.strerror(number))
        return answer[_HEAD.size :]


def _family(address: bytes) -> int:
    return _socket.AF_INET if len(address) == 4 else _socket.AF_INET6


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value
