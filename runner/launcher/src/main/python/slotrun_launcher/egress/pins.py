"""Ties a socket of the host's network to one peer, where Landlock cannot keep a command from connecting it anew."""

from __future__ import annotations

import _socket
import struct

from ..seccomp import IF_EQUAL, RETURN, Filter, step

_ATTACH_FILTER, _LOCK_FILTER = 26, 44
_LOAD_WORD, _LOAD_HALF, _LOAD_BYTE, _AND = 0x20, 0x28, 0x30, 0x54
# A filter sees a packet from its TCP header on. The IP header lies at this offset.
_IP_HEADER = (1 << 32) - 0x100000
_SOURCE_AT = {4: 12, 16: 8}
_FLAGS_AT, _SYN, _ACK = 13, 0x02, 0x10


def pin(outside: _socket.socket, address: bytes, port: int) -> None:
    """It then hears no other peer, and nobody who would open a connection."""
    drop = step(RETURN, 0)

    def require(load: int, at: int, value: int) -> bytes:
        return step(load, at) + step(IF_EQUAL, value, 1, 0) + drop

    program = step(_LOAD_BYTE, _IP_HEADER) + step(_AND, 0xF0) + step(IF_EQUAL, 0x40 if len(address) == 4 else 0x60, 1)
    program += drop + require(_LOAD_HALF, 0, port)
    for index, (word,) in enumerate(struct.iter_unpack("!I", address)):
        program += require(_LOAD_WORD, _IP_HEADER + _SOURCE_AT[len(address)] + 4 * index, word)
    program += step(_LOAD_BYTE, _FLAGS_AT) + step(_AND, _SYN | _ACK) + step(IF_EQUAL, _SYN, 0, 1) + drop
    program += step(RETURN, 0xFFFFFFFF)
    outside.setsockopt(_socket.SOL_SOCKET, _ATTACH_FILTER, Filter(program).header())
    outside.setsockopt(_socket.SOL_SOCKET, _LOCK_FILTER, 1)
