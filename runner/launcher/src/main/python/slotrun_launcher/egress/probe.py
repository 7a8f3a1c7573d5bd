"""Whether this host lets a gate do its work."""

from __future__ import annotations

import _socket
import os

from .. import identity, kernel, seccomp
from ..settings import Settings


def try_gate(settings: Settings) -> None:
    """Looks into a child as the gate looks into a command. Call it in a process that then ends."""
    ours, theirs = _socket.socketpair()
    child = os.fork()
    if child == 0:
        try:
            ours.close()
            identity.become(settings, settings.first_uid)
            kernel.prctl(kernel.PR_SET_DUMPABLE, 1)
            kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
            seccomp.deny_list().install_with_listener()
            theirs.send(b"%d" % int(os.readlink("/proc/self")))
            theirs.recv(1)
        finally:
            os._exit(0)
    given = theirs.detach()
    os.close(given)
    in_proc = int(ours.recv(16))
    if settings.namespaces:
        kernel.copy_descriptor(kernel.open_process(child), given)
    elif settings.slots:
        kernel.set_file_identity(settings.first_uid, settings.group)
    os.open(f"/proc/{in_proc}/mem", os.O_RDONLY)
