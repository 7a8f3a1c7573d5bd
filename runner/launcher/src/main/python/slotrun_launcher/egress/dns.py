"""As much of DNS's wire format as the gate needs: RFC 1035, and RFC 6891 for the size of an answer."""

from __future__ import annotations

import os
import re
import struct
from ipaddress import ip_address
from typing import NamedTuple

from .endpoints import Address

_MALFORMED, SERVER_FAILED, NO_SUCH_NAME = 1, 2, 3
LARGEST_DATAGRAM = 1232
_HEAD, _RECORD = struct.Struct("!2s5H"), struct.Struct("!HHIH")
_IS_ANSWER, _OPCODE, _TRUNCATED, _RECURSE, _CAN_RECURSE, _CODE = 0x8000, 0x7800, 0x200, 0x100, 0x80, 0xF
_INTERNET, _EXTENSIONS = 1, 41
_ADDRESS_BYTES = {1: 4, 28: 16}
_LABEL = re.compile(rb"[A-Za-z0-9_-]{1,63}")
_POINTER = 0xC0
_MAX_NAME_BYTES = 255


class Query(NamedTuple):
    """`question` is as the command spelt it."""

    identity: bytes
    name: str
    question: bytes
    takes_large: bool

    @staticmethod
    def parse(message: bytes) -> Query:
        """Raises ValueError for anything but one plain question."""
        labels, at = [], _HEAD.size
        while length := int.from_bytes(message[at : at + 1], "big"):
            labels.append(message[at + 1 : at + 1 + length])
            at += 1 + length
        if len(message) < at + 5 or at - _HEAD.size >= _MAX_NAME_BYTES or not all(map(_LABEL.fullmatch, labels)):
            raise ValueError
        identity, flags, questions, _, _, extras = _HEAD.unpack_from(message)
        if flags & (_IS_ANSWER | _OPCODE) or questions != 1 or message[at + 3 : at + 5] != bytes([0, _INTERNET]):
            raise ValueError
        return Query(identity, b".".join(labels).decode().lower(), message[_HEAD.size : at + 5], extras > 0)

    def restated(self, takes_large: bool) -> bytes:
        """Nothing of the command's goes out but the name and the type."""
        extensions = b"\0" + _RECORD.pack(_EXTENSIONS, LARGEST_DATAGRAM, 0, 0) if takes_large else b""
        head = _HEAD.pack(os.urandom(2), _RECURSE, 1, 0, 0, takes_large)
        return head + self.question[:-4].lower() + self.question[-4:] + extensions

    def is_answered(self, asked: bytes, answer: bytes) -> bool:
        question = answer[_HEAD.size :][: len(self.question)]
        return answer[:2] == asked[:2] and question.lower() == self.question.lower()

    def passed_on(self, answer: bytes) -> bytes:
        return self.identity + answer[2 : _HEAD.size] + self.question + answer[_HEAD.size + len(self.question) :]

    def failed(self, code: int) -> bytes:
        return _HEAD.pack(self.identity, _IS_ANSWER | _RECURSE | _CAN_RECURSE | code, 1, 0, 0, 0) + self.question

    def addresses_in(self, answer: bytes) -> list[Address]:
        """Those of the name, and of the names that it is an alias of."""
        found: list[Address] = []
        at = _HEAD.size + len(self.question)
        try:
            for _ in range(_HEAD.unpack_from(answer)[3]):
                while 0 < answer[at] < _POINTER:
                    at += 1 + answer[at]
                at += 2 if answer[at] else 1
                kind, _, _, length = _RECORD.unpack_from(answer, at)
                at += _RECORD.size + length
                if _ADDRESS_BYTES.get(kind) == length:
                    address = ip_address(answer[at - length : at])
                    found.append(getattr(address, "ipv4_mapped", None) or address)
        except (IndexError, ValueError, struct.error):
            pass
        return found


def rejection_of(message: bytes) -> bytes:
    return _HEAD.pack(message[:2], _IS_ANSWER | _CAN_RECURSE | _MALFORMED, 0, 0, 0, 0)


def is_truncated(answer: bytes) -> bool:
    return bool(_HEAD.unpack_from(answer)[1] & _TRUNCATED)


def is_final(answer: bytes) -> bool:
    """Whether another server would say the same."""
    return _HEAD.unpack_from(answer)[1] & _CODE in (0, NO_SUCH_NAME)


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(2, "big") + message


def take_frame(received: bytearray) -> bytes | None:
    end = 2 + int.from_bytes(received[:2], "big")
    if len(received) < end:
        return None
    message = bytes(received[2:end])
    del received[:end]
    return message
