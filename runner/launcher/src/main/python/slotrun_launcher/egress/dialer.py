"""Makes one command's `socket`, `connect`, `bind` and `listen` calls for it."""

from __future__ import annotations

import errno
import os
import select
import socket
import struct
from ipaddress import IPv4Address, IPv6Address

from .. import seccomp
from ..loop import Loop
from .calls import Call, failure
from .census import Census
from .endpoints import Address, Endpoint
from .insides import Inside, OwnNetwork
from .lookups import Lookups
from .networks import OWN_ADDRESSES
from .notes import Notes
from .options import Options, Values
from .reach import PUBLIC, Reach

# Their buffers are the launcher's memory, and their ports the host's.
_MAX_CONNECTIONS = _MAX_LISTENERS = 1024
_LOOPBACKS: dict[int, Address] = {4: IPv4Address("127.0.0.1"), 6: IPv6Address("::1")}
_TIME = struct.Struct("ll")


class Dialer:
    def __init__(self, loop: Loop, inside: Inside, reach: Reach, lookups: Lookups, notes: Notes, proc: int) -> None:
        self._loop, self._inside, self._reach, self._lookups, self._notes = loop, inside, reach, lookups, notes
        self._connections, self._listeners = Census(proc), Census(proc)
        # For each listener, the port that the command believes it has, and where it really is.
        self._ports: dict[int, tuple[int, Endpoint]] = {}
        self._waiting: dict[int, tuple[Call, socket.socket]] = {}
        self._options = Options()
        self._unheard_bind = 0
        numbers = seccomp.gated_calls()
        serves = {"socket": self._create, "connect": self._connect, "bind": self._bind, "listen": self._listen}
        self._serves = {numbers[name]: serve for name, serve in serves.items()}

    def close(self) -> None:
        self._connections.close()
        self._listeners.close()
        for _, connecting in self._waiting.values():
            connecting.close()

    def serve(self, call: Call) -> None:
        error = errno.EIO
        try:
            self._serves[call.number](call)
            error = 0
        except FileNotFoundError:
            error = errno.EBADF
        except OSError as failed:
            error = failed.errno or errno.EINVAL
        finally:
            if error:
                call.answer(error=error)

    def _create(self, call: Call) -> None:
        call.answer(self._inside.create(call))

    def _connect(self, call: Call) -> None:
        inode, peer = call.socket_inode(), Endpoint.parse(call.address())
        if inode in self._waiting:
            # The call was interrupted, and is made again.
            self._waiting[inode][0].answer(error=errno.EALREADY)
            self._waiting[inode] = call, self._waiting[inode][1]
            return
        events = self._connections.events_of(inode)
        if events is not None and not events & (select.EPOLLERR | select.EPOLLHUP):
            raise failure(errno.EISCONN if events else errno.EALREADY)
        own = self._inside.socket_of(call, inode)
        try:
            if own and not _is_tcp(own):
                self._inside.release(inode)
                call.let_go_on()
            elif peer:
                self._dial(call, own, inode, peer)
                self._inside.release(inode)
            else:
                raise failure(errno.EAFNOSUPPORT)
        finally:
            if own:
                own.close()

    def _dial(self, call: Call, own: socket.socket | None, inode: int, peer: Endpoint) -> None:
        flags = call.socket_flags()
        if peer.address.is_unspecified:
            peer = peer._replace(address=_LOOPBACKS[peer.address.version])
        listener = self._own_listener(peer)
        if listener and isinstance(self._inside, OwnNetwork):
            if not own:
                raise failure(errno.ECONNREFUSED)
            self._await(call, own.dup(), peer, flags, replaces=False)
        elif listener:
            self._dial_outside(call, self._options.of(own, inode), listener, flags)
        elif self._lookups.is_name_server(peer):
            with self._lookups.open_stream() as stream:
                stream.setblocking(not flags & os.O_NONBLOCK)
                call.replace_socket(stream.fileno(), flags)
            call.answer()
        elif self._reach.allows(peer.address, peer.port):
            self._dial_outside(call, self._options.of(own, inode), peer, flags)
        else:
            self._name_refusal(peer)
            raise failure(errno.ECONNREFUSED if peer.is_loopback else errno.EACCES)

    def _dial_outside(self, call: Call, options: Values, peer: Endpoint, flags: int) -> None:
        if self._connections.has_reached(_MAX_CONNECTIONS):
            self._notes.say(f"refused a connection to {peer}: a command may have {_MAX_CONNECTIONS} open; close some")
            raise failure(errno.EMFILE)
        outside = self._inside.new_outside(peer)
        self._options.give(options, outside, os.fstat(outside.fileno()).st_ino)
        self._await(call, outside, peer, flags, replaces=True)

    def _await(self, call: Call, connecting: socket.socket, peer: Endpoint, flags: int, replaces: bool) -> None:
        """Owns `connecting`. The command has it before the connection is made, as it would without a gate."""
        descriptor, blocks = connecting.fileno(), not flags & os.O_NONBLOCK
        try:
            os.set_blocking(descriptor, False)
            error = connecting.connect_ex(peer.for_python())
            os.set_blocking(descriptor, blocks)
            if error not in (0, errno.EINPROGRESS):
                raise failure(error)
            if replaces:
                self._connections.add(descriptor)
                call.replace_socket(descriptor, flags)
        except BaseException:
            connecting.close()
            raise
        if not (blocks and error):
            connecting.close()
            call.answer(error=error)
            return
        inode = os.fstat(descriptor).st_ino
        self._waiting[inode] = call, connecting

        def conclude(error: int | None) -> None:
            if connecting.fileno() >= 0:
                self._loop.forget(descriptor)
                with connecting:
                    error = error or connecting.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                self._waiting.pop(inode)[0].answer(error=error)

        self._loop.watch(descriptor, lambda _: conclude(None), select.EPOLLOUT)
        seconds, micros = _TIME.unpack(connecting.getsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _TIME.size))
        if seconds or micros:
            self._loop.later(seconds + micros / 1e6, lambda: conclude(errno.EINPROGRESS))

    def _own_listener(self, peer: Endpoint) -> Endpoint | None:
        found = [inode for inode, (port, real) in self._ports.items() if peer.port in (port, real.port)]
        is_here = found and (
            peer.is_loopback or str(peer.address) in OWN_ADDRESSES or self._reach.is_of_host(peer.address)
        )
        if not is_here:
            return None
        self._forget_closed_listeners()
        places = [self._ports[inode][1] for inode in found if inode in self._ports]
        return min(places, key=lambda real: real.family != peer.family, default=None)

    def _forget_closed_listeners(self) -> None:
        still_open = self._listeners.still_open()
        self._ports = {inode: place for inode, place in self._ports.items() if inode in still_open}

    def _name_refusal(self, peer: Endpoint) -> None:
        name = self._reach.name_of(peer.address)
        if peer.is_loopback:
            # A client of "localhost" tries both.
            if not self._reach.allows(_LOOPBACKS[10 - peer.address.version], peer.port):
                self._notes.refused(str(peer), ", where nothing of this command listens")
        elif name and self._reach.zone_of(peer.address) == PUBLIC and not self._reach.is_of_host(peer.address):
            self._notes.refused(f"{name}:{peer.port}")
        else:
            self._notes.refused(str(peer), f", the address of {name}" if name else "")

    def _bind(self, call: Call) -> None:
        inode = call.socket_inode()
        with self._require_own(call, inode) as own:
            if not _is_tcp(own):
                call.let_go_on()
                return
            wanted = Endpoint.parse(call.address())
            if wanted is None or wanted.family != own.family:
                raise failure(errno.EAFNOSUPPORT)
            # A signal may have the command make a call again that the gate has made.
            if inode != self._unheard_bind:
                self._inside.bind(own, wanted)
        self._unheard_bind = 0 if call.answer() else inode

    def _listen(self, call: Call) -> None:
        inode = call.socket_inode()
        if inode in self._ports:
            call.answer()
            return
        with self._require_own(call, inode) as own:
            if _is_tcp(own):
                self._listen_on_port(own, call.numbers[1])
            else:
                self._inside.listen(own, call.numbers[1])
        self._inside.release(inode)
        call.answer()

    def _listen_on_port(self, own: socket.socket, backlog: int) -> None:
        self._forget_closed_listeners()
        if len(self._ports) >= _MAX_LISTENERS:
            raise failure(errno.EMFILE)
        believed = self._inside.prepare_to_listen(own)
        if believed and (believed, own.family) in ((port, real.family) for port, real in self._ports.values()):
            raise failure(errno.EADDRINUSE)
        self._inside.listen(own, backlog)
        self._ports[self._listeners.add(own.fileno())] = believed, Endpoint.of(own)

    def _require_own(self, call: Call, inode: int) -> socket.socket:
        own = self._inside.socket_of(call, inode)
        if own is None:
            raise failure(errno.EINVAL)
        return own


def _is_tcp(own: socket.socket) -> bool:
    return own.family in (socket.AF_INET, socket.AF_INET6) and own.type == socket.SOCK_STREAM
