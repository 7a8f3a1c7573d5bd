"""Network namespaces with nothing but a loopback. They are dear to make and cheap to join, so they are reused."""

from __future__ import annotations

import _socket
import fcntl
import os
import struct
from contextlib import suppress
from typing import NamedTuple

from .. import kernel
from .routes import Routes

# With a loopback address alone, libc would look up no names for programs that ask only for usable kinds.
OWN_ADDRESSES = ("192.0.0.8", "fd00:5107::8")
DNS_PORT = 53
_MAX_IDLE = 16
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_IP_PKTINFO, _IP_FREEBIND = 8, 15


class Network(NamedTuple):
    """In a gated one, `resolvers` get the queries that are sent to any address."""

    namespace: int
    resolvers: list[_socket.socket]


class Networks:
    def __init__(self, proc: int) -> None:
        self._proc = proc
        self._idle: dict[bool, list[Network]] = {False: [], True: []}

    def take(self, is_gated: bool) -> Network:
        idle = self._idle[is_gated]
        return idle.pop() if idle else self._make(is_gated)

    def give_back(self, network: Network) -> None:
        for resolver in network.resolvers:
            # The next command does not answer for the last one's queries.
            with suppress(BlockingIOError):
                while True:
                    resolver.recv(1, _socket.MSG_DONTWAIT)
        idle = self._idle[bool(network.resolvers)]
        idle.append(network)
        if len(idle) > _MAX_IDLE:
            namespace, resolvers = idle.pop(0)
            os.close(namespace)
            for resolver in resolvers:
                resolver.close()

    def _make(self, is_gated: bool) -> Network:
        """In a child, because from a user namespace there is no way back to the host's network."""
        ours, theirs = _socket.socketpair()
        if os.fork() == 0:
            try:
                kernel.unshare(kernel.CLONE_NEWNET)
                raise_loopback()
                # The namespace serves one command after another: a closed connection must not hold its port.
                with suppress(OSError):
                    kernel.write_file("sys/net/ipv4/tcp_max_tw_buckets", "0", self._proc)
                resolvers = _catch_queries() if is_gated else []
                namespace = os.open("self/ns/net", os.O_RDONLY, dir_fd=self._proc)
                kernel.send_descriptors(theirs, b"+", [namespace, *resolvers])
            finally:
                os._exit(0)
        theirs.close()
        try:
            made = kernel.receive_descriptors(ours, 1)[1]
        finally:
            ours.close()
        if not made:
            raise OSError("cannot make a network namespace; check user.max_net_namespaces")
        return Network(made[0], [_socket.socket(fileno=resolver) for resolver in made[1:]])


def raise_loopback() -> None:
    probe = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
    try:
        fcntl.ioctl(probe.fileno(), _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    finally:
        probe.close()


def _catch_queries() -> list[int]:
    routes = Routes()
    routes.take_everything(_socket.inet_aton(OWN_ADDRESSES[0]))
    resolvers = [_resolver(_socket.AF_INET, [(_socket.IPPROTO_IP, _IP_PKTINFO)])]
    # IPv6 may be switched off.
    with suppress(OSError):
        routes.take_everything(_socket.inet_pton(_socket.AF_INET6, OWN_ADDRESSES[1]))
        options = [(_socket.IPPROTO_IPV6, option) for option in (_socket.IPV6_V6ONLY, _socket.IPV6_RECVPKTINFO)]
        resolvers.append(_resolver(_socket.AF_INET6, [*options, (_socket.IPPROTO_IP, _IP_FREEBIND)]))
    return resolvers


def _resolver(family: int, options: list[tuple[int, int]]) -> int:
    resolver = _socket.socket(family, _socket.SOCK_DGRAM)
    for level, option in options:
        resolver.setsockopt(level, option, 1)
    resolver.bind(("", DNS_PORT))
    return resolver.detach()
