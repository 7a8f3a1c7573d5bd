"""Addresses as programs give them to the kernel."""

from __future__ import annotations

import errno
import socket
import struct
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple, Union

from .calls import failure

Address = Union[IPv4Address, IPv6Address]
_SHORTEST = {socket.AF_INET: 16, socket.AF_INET6: 24}


class Endpoint(NamedTuple):
    """An IPv4 address inside an IPv6 one is the former, and `family` alone tells of it."""

    family: int
    address: Address
    port: int
    device: int = 0

    @staticmethod
    def parse(given: bytes) -> Endpoint | None:
        """None if it is no internet address."""
        family, port = struct.unpack_from("H", given)[0], int.from_bytes(given[2:4], "big")
        if family not in _SHORTEST:
            return None
        if len(given) < _SHORTEST[family]:
            raise failure(errno.EINVAL)
        if family == socket.AF_INET:
            return Endpoint(family, IPv4Address(given[4:8]), port)
        address = IPv6Address(given[8:24])
        device = struct.unpack_from("I", given, 24)[0] if len(given) >= 28 else 0
        return Endpoint(family, address.ipv4_mapped or address, port, device)

    @staticmethod
    def of(bound: socket.socket) -> Endpoint:
        host, port = bound.getsockname()[:2]
        address = IPv4Address(host) if bound.family == socket.AF_INET else IPv6Address(host)
        return Endpoint(bound.family, getattr(address, "ipv4_mapped", None) or address, port)

    @property
    def is_loopback(self) -> bool:
        return self.address.is_loopback or self.address.is_unspecified

    def for_python(self) -> tuple[str, int] | tuple[str, int, int, int]:
        if self.family == socket.AF_INET:
            return str(self.address), self.port
        return ("::ffff:" if self.address.version == 4 else "") + str(self.address), self.port, 0, self.device

    def __str__(self) -> str:
        return f"{self.address}:{self.port}" if self.address.version == 4 else f"[{self.address}]:{self.port}"
