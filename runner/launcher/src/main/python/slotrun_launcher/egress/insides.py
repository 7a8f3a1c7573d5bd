"""A command's own sockets and ports: in a namespace of its own, or as far as they can be had without one."""

from __future__ import annotations

import errno
import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from ipaddress import IPv4Address

from .. import kernel, landlock
from ..settings import Settings
from .calls import Call, failure
from .census import Census
from .endpoints import Endpoint
from .waits import await_room

_GET_NAMESPACE = 0x894C
_MAX_HELD = 512
# They are the host's.
_MAX_PORTS = 256
_LOOPBACK = IPv4Address("127.0.0.1")


def is_tcp(own: socket.socket) -> bool:
    return own.family in (socket.AF_INET, socket.AF_INET6) and own.type == socket.SOCK_STREAM


class Inside:
    """Made in the thread that uses it."""

    def __init__(self, settings: Settings, uid: int) -> None:
        self._settings, self._uid = settings, uid

    def close(self) -> None:
        """Lets go of the command's sockets."""

    def create(self, call: Call) -> None:
        raise failure(errno.ENOSYS)

    def socket_of(self, call: Call, inode: int) -> AbstractContextManager[socket.socket | None]:
        """The call's socket, unless that is one that the gate has connected."""
        raise NotImplementedError

    def is_for_kernel(self, own: socket.socket | None, address: Endpoint | None) -> bool:
        """Whether the kernel may go on with a `connect` or a `bind`."""
        return own is not None and not is_tcp(own)

    def connect_within(self, call: Call, own: socket.socket | None) -> None:
        """Answers a `connect` that is for the kernel."""
        call.let_go_on()

    def bind(self, own: socket.socket, wanted: Endpoint) -> None:
        raise NotImplementedError

    def prepare_to_listen(self, own: socket.socket) -> int:
        """The port that the command believes it has, or 0 if that is the real one."""
        return 0

    def release(self, inode: int) -> None:
        """No further call on that socket is expected."""

    def listen(self, own: socket.socket, backlog: int) -> None:
        # A Unix socket's clients are told who made this call.
        with self._as_slot(effectively=own.family == socket.AF_UNIX):
            kernel.checked(kernel.libc.listen(own.fileno(), backlog), "listen")

    def new_outside(self, peer: Endpoint) -> socket.socket:
        # The host's firewall can then tell users apart.
        with self._as_slot():
            return socket.socket(peer.family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)

    @contextmanager
    def _as_slot(self, effectively: bool = False) -> Iterator[None]:
        with ExitStack() as undo:
            if self._settings.slots:
                undo.callback(self._resume_identity)
                if effectively:
                    undo.callback(kernel.set_thread_identity, 0, 0)
                    kernel.set_thread_identity(self._uid, self._settings.group)
                kernel.set_file_identity(self._uid, self._settings.group)
            elif effectively:
                # Those of the launcher's user namespace, which no command has.
                undo.callback(kernel.use_capabilities, True)
                kernel.use_capabilities(False)
            yield

    def _resume_identity(self) -> None:
        kernel.set_file_identity(0, 0)


class OwnNetwork(Inside):
    def __init__(self, settings: Settings, uid: int, namespace: int) -> None:
        super().__init__(settings, uid)
        self._namespace = os.fstat(namespace)

    def socket_of(self, call: Call, inode: int) -> AbstractContextManager[socket.socket | None]:
        borrowed = call.borrow_socket()
        # A thread can have other descriptors than its process. An ordinary user may not ask for the host's namespace.
        with suppress(OSError):
            if os.fstat(borrowed).st_ino == inode:
                with kernel.closing(fcntl.ioctl(borrowed, _GET_NAMESPACE)) as namespace:
                    if os.path.samestat(os.fstat(namespace), self._namespace):
                        return socket.socket(fileno=borrowed)
        os.close(borrowed)
        return nullcontext()

    def connect_within(self, call: Call, own: socket.socket | None) -> None:
        if own is None or self._settings.landlock >= landlock.PORTS_SINCE:
            return call.let_go_on()
        # The kernel would look the descriptor up again, and another thread could have put a socket of the host's there.
        is_blocking = os.get_blocking(own.fileno())
        os.set_blocking(own.fileno(), False)
        try:
            outcome = self._try_to_connect(call, own)
        finally:
            os.set_blocking(own.fileno(), is_blocking)
        if is_blocking and own.family == socket.AF_UNIX and outcome in (errno.EAGAIN, errno.EINTR):
            await_room(call, own)
        else:
            call.answer(error=outcome)

    def _try_to_connect(self, call: Call, own: socket.socket) -> int:
        address = call.address()
        family, path = address[:2], address[2:].partition(b"\0")[0]
        with ExitStack() as stack:
            root = stack.enter_context(kernel.closing(call.open_root()))
            whole = os.path.join(call.working_folder(), os.fsdecode(path))
            stack.enter_context(self._as_slot(effectively=True))
            try:
                if own.family == socket.AF_UNIX and path:
                    file = stack.enter_context(kernel.closing(kernel.open_in_root(whole, root)))
                    address = family + b"/proc/self/fd/%d" % file
                kernel.checked(kernel.libc.connect(own.fileno(), address, len(address)), "connect")
            except OSError as failed:
                return failed.errno or errno.EIO
        return 0

    def bind(self, own: socket.socket, wanted: Endpoint) -> None:
        own.bind(wanted.for_python())


class SharedNetwork(Inside):
    """A container lets nobody copy another's descriptor, so the gate makes the command's sockets, and keeps a copy.

    A port that the command binds is really a free one of the host's loopback, which no other command may connect to.
    """

    def __init__(self, settings: Settings, uid: int, proc: int) -> None:
        super().__init__(settings, uid)
        self._ports = Census(proc)
        self._held: dict[int, socket.socket] = {}
        # Each with the port that the command asked for.
        self._bound: dict[int, int] = {}
        self._resume_identity()

    def close(self) -> None:
        self._ports.close()
        while self._held:
            self.release(next(iter(self._held)))

    def create(self, call: Call) -> None:
        family, kind, protocol = call.numbers
        made = socket.socket(family, kind, protocol)
        self._held[os.fstat(made.fileno()).st_ino] = made
        # Nothing tells of a socket that was closed unused.
        if len(self._held) > _MAX_HELD:
            self.release(min(self._held, key=lambda inode: inode in self._bound))
        call.answer(call.give_socket(made.fileno(), kind))

    def socket_of(self, call: Call, inode: int) -> AbstractContextManager[socket.socket | None]:
        return nullcontext(self._held.get(inode))

    def is_for_kernel(self, own: socket.socket | None, address: Endpoint | None) -> bool:
        # Only then has it any other sockets than TCP's, and Landlock guards those.
        return address is None and self._settings.landlock >= landlock.SCOPES_SINCE and not (own and is_tcp(own))

    def bind(self, own: socket.socket, wanted: Endpoint) -> None:
        if wanted.address.version == 4 or wanted.address.is_unspecified:
            wanted = wanted._replace(address=_LOOPBACK)
            if own.family == socket.AF_INET6:
                own.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        if not wanted.is_loopback:
            raise failure(errno.EADDRNOTAVAIL)
        if self._ports.has_reached(_MAX_PORTS):
            raise failure(errno.EADDRINUSE)
        # Or it could share the port of another command's.
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            own.setsockopt(socket.SOL_SOCKET, option, 0)
        # By its number, for the kernel frees a port that it has chosen as soon as the listener is shut down.
        while True:
            with socket.socket(own.family) as scout:
                scout.bind(wanted._replace(port=0).for_python())
                free = Endpoint.of(scout)
            try:
                own.bind(free.for_python())
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        self._bound[self._ports.add(own.fileno())] = wanted.port

    def prepare_to_listen(self, own: socket.socket) -> int:
        if not (bound := Endpoint.of(own)).port:
            self.bind(own, bound)
        return self._bound.get(os.fstat(own.fileno()).st_ino, 0)

    def release(self, inode: int) -> None:
        self._bound.pop(inode, None)
        if held := self._held.pop(inode, None):
            held.close()

    def _resume_identity(self) -> None:
        # A container's root may not look into another user's process.
        if self._settings.slots:
            kernel.set_file_identity(self._uid, self._settings.group)
