"""The loaded interpreter that workers are forked from. It never sees a request, so no worker inherits another's."""

from __future__ import annotations

import sys

from . import shelf

# Before this package's own imports, so that the shelf learns which module needs which.
_shelf = shelf.Shelf()
_shelf.load_common()

import _socket  # noqa: E402
import gc  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import select  # noqa: E402
from contextlib import suppress  # noqa: E402
from typing import NoReturn  # noqa: E402

from . import keeper, kernel, ticket  # noqa: E402
from .pages import HotPages  # noqa: E402
from .settings import Settings  # noqa: E402
from .warm import Interpreter  # noqa: E402
from .worker import Worker  # noqa: E402

_CHANNEL = 3


def main(fresh: set[str]) -> NoReturn:
    """`fresh` names the modules that this interpreter had before it ran any code of ours."""
    settings = Settings(*json.loads(sys.argv[2]))
    channel = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET, 0, _CHANNEL)
    os.umask(0o077)
    interpreter = Interpreter(_shelf, fresh, settings.preload)
    pages = HotPages()
    worker = Worker(settings, interpreter, pages)
    os.umask(0)
    # Neither touches the capabilities that are in effect, and every worker inherits both.
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    with suppress(OSError):
        for capability in range(64):
            kernel.prctl(kernel.PR_CAPBSET_DROP, capability)
    gc.collect()
    gc.freeze()
    # CPython rewrites code as it gets hot. Done here, that is not a page for every worker to copy.
    for _ in range(10):
        worker.rehearse()
    gc.freeze()
    channel.send(ticket.READY)
    work = _fork_workers(channel, pages, settings.namespaces)
    # An idle worker must not hide this process's death from the supervisor.
    channel.close()
    worker.serve(work)


def _fork_workers(channel: _socket.socket, pages: HotPages, namespaces: bool) -> ticket.Ticket:
    """Returns only in a worker. It does little, because after each fork every page that it writes is a fault again."""
    events = select.poll()
    events.register(_CHANNEL, select.POLLIN)
    workers: dict[int, tuple[bytes, int, int]] = {}
    while True:
        # Exits first: a command's caller may be waiting for one, and nobody yet for a fork.
        ready = events.poll()[-1][0]
        if ready != _CHANNEL:
            events.unregister(ready)
            os.close(ready)
            head, pid, note = workers.pop(ready)
            _report(channel, head, os.waitpid(pid, 0)[1], note >= 0 and keeper.read_note(note))
            continue
        head, rights, _, _ = channel.recvmsg(64, 256)
        if not head:
            os._exit(0)
        descriptors = list(memoryview(rights[0][2]).cast("i"))
        if not pages.ranges:
            pages.load()
        note, note_end = (-1, -1) if namespaces else os.pipe()
        try:
            if namespaces:
                kernel.setns(descriptors[0], kernel.CLONE_NEWPID)
            pid = os.fork()
        except OSError:
            _report(channel, head, ticket.NOT_FORKED, False)
        else:
            if pid == 0:
                work = ticket.unpack(head, descriptors)
                if not namespaces:
                    keeper.fork_below_keeper(work, note_end)
                return work
            pidfd = kernel.open_process(pid)
            workers[pidfd], note = (head, pid, note), -1
            events.register(pidfd, select.POLLIN)
        for descriptor in (*descriptors, note, note_end):
            if descriptor >= 0:
                os.close(descriptor)


def _report(channel: _socket.socket, head: bytes, status: int, background: bool) -> None:
    try:
        channel.send(ticket.EXIT.pack(ticket.number_in(head), status, background))
    except OSError:
        os._exit(0)
