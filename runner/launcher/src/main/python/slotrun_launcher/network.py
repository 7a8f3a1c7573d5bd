"""Network namespaces with nothing but a loopback of their own."""

from __future__ import annotations

import _socket
import fcntl
import os
import struct
from contextlib import suppress

from . import kernel

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def new_offline_namespace(proc: int) -> int:
    """Made in a child, because from a user namespace there is no way back to the host's network."""
    ours, theirs = _socket.socketpair()
    pid = os.fork()
    if pid == 0:
        try:
            ours.close()
            kernel.unshare(kernel.CLONE_NEWNET)
            raise_loopback()
            # The namespace serves one command after another: a closed connection must not hold its port.
            with suppress(OSError):
                kernel.write_file("sys/net/ipv4/tcp_max_tw_buckets", "0", proc)
            theirs.send(b"+")
            theirs.recv(1)
        finally:
            os._exit(0)
    theirs.close()
    try:
        if not ours.recv(1):
            raise OSError("cannot make a network namespace; check user.max_net_namespaces")
        return os.open(f"{pid}/ns/net", os.O_RDONLY, dir_fd=proc)
    finally:
        ours.close()


def raise_loopback() -> None:
    probe = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
    try:
        fcntl.ioctl(probe.fileno(), _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    finally:
        probe.close()
