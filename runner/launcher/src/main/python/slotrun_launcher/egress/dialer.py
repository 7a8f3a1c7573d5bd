"""Makes one command's `connect` calls for it."""

from __future__ import annotations

import errno
import os
import select
import socket
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address

from ..loop import Loop
from .calls import Call, failure
from .census import Census
from .endpoints import Address, Endpoint
from .insides import Inside, OwnNetwork
from .lookups import Lookups
from .networks import OWN_ADDRESSES
from .notes import Notes
from .options import Options, Values
from .ports import Ports
from .reach import PUBLIC, Reach
from .waits import Waits

# Their buffers are the launcher's memory, and their ports the host's.
_MAX_CONNECTIONS = 1024
_LOOPBACKS: dict[int, Address] = {4: IPv4Address("127.0.0.1"), 6: IPv6Address("::1")}
_CONNECTING, _CLOSED = 2, 7


class Dialer:
    def __init__(
        self, loop: Loop, inside: Inside, ports: Ports, reach: Reach, lookups: Lookups, notes: Notes, proc: int
    ) -> None:
        self._inside, self._ports, self._reach, self._lookups, self._notes = inside, ports, reach, lookups, notes
        self._connections, self._options, self._waits = Census(proc), Options(), Waits(loop)
        self._known_failure = 0

    def close(self) -> None:
        self._connections.close()
        self._waits.close()

    def connect(self, call: Call) -> None:
        inode, peer = call.socket_inode(), Endpoint.parse(call.address())
        self._waits.drop(inode)
        self._require_new_attempt(call, inode)
        with self._inside.socket_of(call, inode) as own:
            if self._inside.is_for_kernel(own, peer):
                self._inside.connect_within(call, own)
            elif peer:
                self._dial(call, own, inode, peer)
            else:
                raise failure(errno.EAFNOSUPPORT)
        self._inside.release(inode)

    def _require_new_attempt(self, call: Call, inode: int) -> None:
        """Clients also call it on a socket that is connecting, to learn how that went."""
        events = self._connections.events_of(inode)
        if events is None:
            return
        if events & select.EPOLLERR and inode != self._known_failure:
            # Only the socket's holder can read which error it is.
            self._known_failure = inode
            raise failure(errno.ECONNREFUSED)
        if events == select.EPOLLOUT:
            raise failure(errno.EISCONN)
        # A blocking call that a signal has had made again starts anew, since the gate no longer has its socket.
        if not events and call.socket_flags() & os.O_NONBLOCK:
            raise failure(errno.EALREADY)

    def _dial(self, call: Call, own: socket.socket | None, inode: int, peer: Endpoint) -> None:
        flags = call.socket_flags()
        if peer.address.is_unspecified:
            peer = peer._replace(address=_LOOPBACKS[peer.address.version])
        listener = self._own_listener(peer)
        state = own.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] if own else _CLOSED
        if state not in (_CLOSED, _CONNECTING):
            raise failure(errno.EISCONN)
        if isinstance(self._inside, OwnNetwork) and (listener or state == _CONNECTING):
            if not own:
                raise failure(errno.ECONNREFUSED)
            self._conclude(call, own, _begin(own, peer, flags), flags)
        elif listener:
            self._dial_outside(call, self._options.of(own, inode), listener, flags)
        elif self._lookups.is_name_server(peer):
            with self._lookups.stream_door() as (door, admit):
                self._dial_outside(call, self._options.of(own, inode), door, flags, admit)
        elif self._reach.allows(peer.address, peer.port):
            self._dial_outside(call, self._options.of(own, inode), peer, flags)
        else:
            self._name_refusal(peer)
            raise failure(errno.ECONNREFUSED if peer.is_loopback else errno.EACCES)

    def _dial_outside(
        self,
        call: Call,
        options: Values,
        peer: Endpoint,
        flags: int,
        admit: Callable[[socket.socket], None] | None = None,
    ) -> None:
        """The command has the socket before the connection is made, as it would without a gate."""
        if self._connections.has_reached(_MAX_CONNECTIONS):
            self._notes.say(f"refused a connection to {peer}: a command may have {_MAX_CONNECTIONS} open; close some")
            raise failure(errno.EMFILE)
        with self._inside.new_outside(peer) as outside:
            self._options.give(options, outside, self._connections.add(outside.fileno()))
            outcome = _begin(outside, peer, flags)
            if admit:
                admit(outside)
            call.replace_socket(outside.fileno(), flags)
            self._conclude(call, outside, outcome, flags)

    def _conclude(self, call: Call, connecting: socket.socket, outcome: int, flags: int) -> None:
        if outcome and not flags & os.O_NONBLOCK:
            self._waits.add(call, connecting)
        else:
            call.answer(error=outcome)

    def _own_listener(self, peer: Endpoint) -> Endpoint | None:
        places = self._ports.listeners_at(peer.port)
        if places and (peer.is_loopback or str(peer.address) in OWN_ADDRESSES or self._reach.is_of_host(peer.address)):
            return min(places, key=lambda real: real.family != peer.family)
        return None

    def _name_refusal(self, peer: Endpoint) -> None:
        name = self._reach.name_of(peer.address)
        if peer.is_loopback:
            # A client of "localhost" tries both.
            if not any(self._reach.allows(loopback, peer.port) for loopback in _LOOPBACKS.values()):
                self._notes.refused(str(peer), ", where nothing of this command listens")
        elif name and self._reach.zone_of(peer.address) == PUBLIC and not self._reach.is_of_host(peer.address):
            self._notes.refused(f"{name}:{peer.port}")
        else:
            self._notes.refused(str(peer), f", the address of {name}" if name else "")


def _begin(connecting: socket.socket, peer: Endpoint, flags: int) -> int:
    """Returns 0 if it is connected already."""
    os.set_blocking(connecting.fileno(), False)
    outcome = connecting.connect_ex(peer.for_python())
    os.set_blocking(connecting.fileno(), not flags & os.O_NONBLOCK)
    if outcome not in (0, errno.EINPROGRESS, errno.EALREADY):
        raise failure(outcome)
    return outcome
