"""The addresses that the service closes to all of its sandboxes, stored for filters that no request asks for."""

from __future__ import annotations

import os
from ipaddress import IPv4Network
from typing import Any, NamedTuple

from ..wire import Refusal, field
from .store import Store, read_record, write_record

_REMEDY = "restart the service, from the launcher's release"


class Ranges(NamedTuple):
    local: list[str]
    private: list[str]
    # The blocks that the operator opened among the private ones, each with its port. Port 0 is any.
    opened: list[tuple[str, int]]
    # New at each start of the service, so that no filter outlasts one, whichever release made it.
    stamp: str

    @staticmethod
    def parse(message: Any) -> Ranges:
        if not isinstance(message, dict) or not (message.get("local") and message.get("private")):
            raise Refusal("invalid", f"the service did not say which addresses are closed to sandboxes; {_REMEDY}")
        local, private = (blocks(field(message, zone, list)) for zone in ("local", "private"))
        opened = field(message, "opened", list)
        ports = [field(one, "port", int) for one in opened]
        if not all(0 <= port <= 65535 for port in ports):
            raise Refusal("invalid", "the port of a network rule is not 0 to 65535")
        where = blocks([field(one, "block", str) for one in opened])
        return Ranges(local, private, list(zip(where, ports)), os.urandom(8).hex())

    def save(self, store: Store) -> None:
        write_record(store.ranges, self._asdict())

    @staticmethod
    def load(store: Store) -> Ranges:
        try:
            record = read_record(store.ranges)
            return Ranges(*(record[name] for name in Ranges._fields))
        except (FileNotFoundError, KeyError, ValueError):
            raise Refusal(
                "unavailable", f"{store.ranges} does not say which addresses are closed to sandboxes; {_REMEDY}"
            ) from None


def blocks(entries: list[Any]) -> list[str]:
    """In the one form that is safe to hand to nft."""
    try:
        return [str(IPv4Network(str(entry), False)) for entry in entries]
    except ValueError as error:
        raise Refusal("invalid", f"a network rule is not an IPv4 address or block: {error}") from None
