"""Applies the service's rules for one command, to the address that is really connected to."""

from __future__ import annotations

import functools
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any, NamedTuple

from .. import kernel
from .endpoints import Address
from .routes import Routes

# Each is more closed than the one before.
PUBLIC, PRIVATE, LOCAL = range(3)
_ZONES = {"public": PUBLIC, "private": PRIVATE, "local": LOCAL}
_NAT64 = IPv6Network("64:ff9b::/96")
_MAX_LEARNT = 8192

_block = functools.lru_cache(4096)(ip_network)


class _Rule(NamedTuple):
    """It has a name, or else a block. The name "*" stands for every address too. Port 0 is any."""

    name: str
    block: IPv4Network | IPv6Network | None
    port: int
    opens: int

    def covers(self, name: str) -> bool:
        return name.endswith(self.name[1:]) if self.name.startswith("*") else name == self.name


class Reach:
    def __init__(self, message: dict[str, Any], routes: Routes) -> None:
        self._routes = routes
        self._closed = [(_ZONES[zone], _block(block)) for zone in ("local", "private") for block in message[zone]]
        self._rules = [
            _Rule(rule["name"], _block(rule["block"]) if rule["block"] else None, rule["port"], _ZONES[rule["opens"]])
            for rule in message["rules"]
        ]
        self._learnt: dict[Address, set[str]] = {}

    def may_look_up(self, names: list[str]) -> bool:
        return any(rule.covers(name) for rule in self._rules for name in names)

    def learn(self, names: list[str], addresses: list[Address]) -> None:
        for address in addresses:
            known = self._learnt.pop(address, set())
            # Only those that differ in their rules, so that a wildcard's names do not pile up.
            rules = {rule for rule in self._rules if any(map(rule.covers, known))}
            known.update(name for name in names if any(r.covers(name) for r in self._rules if r not in rules))
            self._learnt[address] = known
        while len(self._learnt) > _MAX_LEARNT:
            del self._learnt[next(iter(self._learnt))]

    def name_of(self, address: Address) -> str:
        return min(self._learnt.get(address, ()), key=len, default="")

    def allows(self, address: Address, port: int) -> bool:
        opened = max((self._opened_by(rule, address) for rule in self._rules if rule.port in (0, port)), default=-1)
        return opened == LOCAL or (opened >= self.zone_of(address) and not self.is_of_host(address))

    def zone_of(self, address: Address) -> int:
        """By its range alone. The host's own addresses are local too, whatever their range."""
        address = _meant_by(address)
        return next((zone for zone, block in self._closed if address in block), PUBLIC)

    def is_of_host(self, address: Address) -> bool:
        return self._routes.is_own(_meant_by(address).packed)

    def _opened_by(self, rule: _Rule, address: Address) -> int:
        if rule.block:
            return rule.opens if _meant_by(address) in rule.block else -1
        if rule.name == "*":
            return rule.opens
        # Whoever owns a name chooses its addresses, but these are the operator's word.
        if rule.opens > PUBLIC and rule.name in self._listed.get(address, ()):
            return LOCAL
        names = (*self._learnt.get(address, ()), *self._listed.get(address, ()))
        return rule.opens if any(map(rule.covers, names)) else -1

    @functools.cached_property
    def _listed(self) -> dict[Address, list[str]]:
        """What a command finds without asking."""
        listed: dict[Address, list[str]] = {}
        with suppress(OSError):
            for line in kernel.read_file("/etc/hosts").decode(errors="replace").lower().splitlines():
                with suppress(ValueError):
                    address, *names = line.partition("#")[0].split()
                    listed.setdefault(ip_address(address), []).extend(names)
        return listed


def _meant_by(address: Address) -> Address:
    return IPv4Address(address.packed[12:]) if address in _NAT64 else address
