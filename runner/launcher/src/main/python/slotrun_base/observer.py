"""Runs the importer under a seccomp filter that shows this process each of its system calls that could matter.

The filter is no part of the image, so a step pays nothing for it. It is no guard either: the importer is confined like
any command, and a package that fools the observer misleads only the steps that import it.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import marshal
import os
import select
import socket
import struct
import sys
from contextlib import suppress
from typing import Any, NoReturn

from . import calls, native
from .image import Writer
from .verdict import Record

_MAX_PASSES = 5
_VERDICT, _HANDOFF = 6, 99
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_LOAD, _IF_EQUAL, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_AND, _NO_MEMORY = 0x54, 0x5000C
_MAP_TYPE, _MAP_DROPPABLE = 0xF, 8
_READ_FILE = 4
_SECCOMP, _SENDMSG, _MMAP = 317, 46, 9


def observe(recipe: dict[str, Any]) -> NoReturn:
    """Imports again and again without what acted, until the rest is clean."""
    native.api.slotrun_stop_witnessing()
    left_out: dict[str, str] = {}
    failures: dict[str, str] = {}
    imports = recipe["imports"]
    for _ in range(_MAX_PASSES):
        record = Record(recipe, left_out, failures)
        status = _Pass(recipe | {"imports": imports, "left_out": [*left_out]}, record).run()
        if record.is_accepted:
            os._exit(status)
        _take_back(record.made)
        imports = record.leave_out_unfit(imports)
    raise SystemExit("its imports act differently each time")


def _take_back(made: list[str]) -> None:
    """The next pass has to find what a step would. Only what this one was seen to make is removed."""
    for path in reversed(made):
        with suppress(OSError):
            os.rmdir(path) if os.path.isdir(path) else os.unlink(path)


class _Pass:
    def __init__(self, recipe: dict[str, Any], record: Record) -> None:
        self._recipe, self._record = recipe, record
        ours, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _exec_importer(recipe, theirs)
            finally:
                os._exit(1)
        theirs.close()
        with ours:
            received = socket.recv_fds(ours, 1, 1)[1]
        if not received:
            raise SystemExit("this host lets no process observe another's system calls")
        self._listener = received[0]

    def run(self) -> int:
        ended = native.api.syscall(434, self._pid, 0)
        while ended not in select.select([ended, self._listener], [], [])[0]:
            notification = bytearray(_NOTIFICATION.size)
            try:
                fcntl.ioctl(self._listener, _RECEIVE, notification)
                number, thread, _, call, _, _, *arguments = _NOTIFICATION.unpack(notification)
                self._see(thread, call, arguments)
                fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", number, 0, 0, 1))
            except FileNotFoundError:
                continue  # A signal took the call back.
        os.close(self._listener)
        return 1 if os.waitpid(self._pid, 0)[1] else 0

    def _see(self, thread: int, call: int, arguments: list[int]) -> None:
        if thread != self._pid and not os.path.exists(f"/proc/{self._pid}/task/{thread}"):
            return
        for kind, detail in calls.meaning(call, arguments, self._text_at, thread):
            if self._record.is_accepted:
                if kind == "froze":
                    self._write_image(*map(int, detail.split()))
                continue
            if kind in ("begins", "in", "forks", "ends"):
                self._record.take_stock(*(set(os.listdir(f"/proc/{self._pid}/{what}")) for what in ("fd", "task")))
            self._record.add(kind, detail)
            if kind == "ends":
                self._conclude()

    def _conclude(self) -> None:
        verdict = self._record.conclude(marshal.loads(os.pread(_VERDICT, 1 << 26, 0)))
        os.ftruncate(_VERDICT, 0)
        if verdict is None:
            os.kill(self._pid, 9)
        else:
            os.pwrite(_VERDICT, marshal.dumps(verdict), 0)

    def _write_image(self, pid: int, notes: int) -> None:
        writer = Writer(pid, notes, self._recipe["system_paths"], self._recipe["packages"])
        writer.write([*self._record.sources], self._record.summary())

    def _text_at(self, address: int) -> str:
        # Opened anew each time, because the importer's exec replaces its memory.
        try:
            with open(f"/proc/{self._pid}/mem", "rb", buffering=0) as memory:
                return os.fsdecode(os.pread(memory.fileno(), 4096, address).partition(b"\0")[0])
        except (OSError, OverflowError):
            return ""


def _hide_other_processes(readable: list[str]) -> None:
    """A second layer of Landlock, under which /proc holds only what a step finds there."""
    rules = native.api.syscall(444, struct.pack("Q", _READ_FILE), 8, 0)
    facts = [f"/proc/{name}" for name in os.listdir("/proc") if not name.isdigit()]
    for path in filter(os.path.exists, (*readable, *facts, "/dev", "/sys")):
        opened = os.open(path, os.O_PATH)
        native.api.syscall(445, rules, 1, struct.pack("=Qi", _READ_FILE, opened), 0)
    if native.api.syscall(446, rules, 0) != 0:
        raise OSError("cannot narrow Landlock")


def _exec_importer(recipe: dict[str, Any], observer: socket.socket) -> NoReturn:
    command = native.read_file("/proc/self/cmdline").split(b"\0")[:3]
    channel = socket.socket(fileno=os.dup2(observer.fileno(), _HANDOFF, inheritable=False))
    os.ftruncate(_VERDICT, 0)
    os.pwrite(_VERDICT, json.dumps(recipe).encode(), 0)
    if recipe["shares_proc"]:
        _hide_other_processes([*recipe["system_paths"], recipe["packages"]])
    steps = [(_LOAD, 0, 0, 0)]
    for number in calls.UNSEEN:
        steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ALLOW)]
    # With such memory, glibc 2.41 on Linux 6.11 draws random bytes by no system call. Without, it makes one.
    droppable = [(_LOAD, 0, 0, 40), (_AND, 0, 0, _MAP_TYPE), (_IF_EQUAL, 0, 1, _MAP_DROPPABLE)]
    steps += [(_IF_EQUAL, 0, 5, _MMAP), *droppable, (_RETURN, 0, 0, _NO_MEMORY), (_RETURN, 0, 0, _NOTIFY)]
    steps += [(_IF_EQUAL, 0, 3, _SENDMSG), (_LOAD, 0, 0, 16), (_IF_EQUAL, 0, 1, _HANDOFF), (_RETURN, 0, 0, _ALLOW)]
    program = b"".join(struct.pack("HBBI", *step) for step in [*steps, (_RETURN, 0, 0, _NOTIFY)])
    header = struct.pack("H0P", len(program) // 8) + bytes(ctypes.c_char_p(program))
    # From here on, any call that is seen would wait for an observer that cannot hear it yet. So nothing is imported.
    listener = struct.pack("i", native.api.syscall(_SECCOMP, 1, 8, header))
    channel.sendmsg([b"+"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, listener)])
    os.execv(sys.executable, command)
