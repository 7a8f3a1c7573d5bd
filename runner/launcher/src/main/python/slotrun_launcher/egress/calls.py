"""System calls that the kernel holds until the gate answers them: see seccomp_unotify(2)."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import struct
import time
from contextlib import suppress

from .. import kernel

_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103, 0x40082104
_NOTICE, _ANSWER, _ADDITION = struct.Struct("QI4xi12x6Q"), struct.Struct("QqiI"), struct.Struct("Q4I")
_GO_ON = _AT_THIS_NUMBER = _WAKE_ON_THIS_CORE = 1
_MAX_ADDRESS_BYTES, _MAX_PATH_BYTES = 128, 4096
_STATUS_LINE = re.compile(rb"\n(Tgid|Pid|SigPnd|ShdPnd|SigBlk):\t(\w+)")


class NotYet(Exception):
    """The call would block. It is served again soon, and the command's other calls meanwhile."""


class Listener:
    def __init__(self, descriptor: int, proc: int) -> None:
        self.descriptor, self.proc = descriptor, proc
        # Since Linux 6.6.
        with suppress(OSError):
            fcntl.ioctl(descriptor, _SET_FLAGS, _WAKE_ON_THIS_CORE)

    def receive(self) -> Call:
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(self.descriptor, _RECEIVE, notice)
        return Call(self, *_NOTICE.unpack(notice))


class Call:
    """All but the answers raise FileNotFoundError once the caller has stopped waiting."""

    def __init__(self, listener: Listener, identity: int, thread: int, number: int, *arguments: int) -> None:
        self._listener, self._proc, self._identity, self._thread = listener.descriptor, listener.proc, identity, thread
        self.number, self.began = number, time.monotonic()
        self.arguments = arguments
        # As the C type that the kernel reads them as.
        self.numbers: tuple[int, int, int] = struct.unpack("i4xi4xi4x", struct.pack("3Q", *arguments[:3]))

    def address(self) -> bytes:
        """A copy of the `sockaddr` that is the second argument."""
        length = self.numbers[2]
        if not 2 <= length <= _MAX_ADDRESS_BYTES:
            raise failure(errno.EINVAL)
        if len(address := self._read(self.arguments[1], length)) < length:
            raise failure(errno.EFAULT)
        return address

    def path(self, argument: int) -> str:
        path, is_whole, _ = self._read(self.arguments[argument], _MAX_PATH_BYTES).partition(b"\0")
        if not is_whole:
            raise failure(errno.ENAMETOOLONG if len(path) == _MAX_PATH_BYTES else errno.EFAULT)
        return os.fsdecode(path)

    def open_folder(self, argument: int | None) -> int:
        """The one that an `at` call names, or else the caller's working folder."""
        number = kernel.AT_FDCWD if argument is None else self.numbers[argument]
        return self._follow("cwd" if number == kernel.AT_FDCWD else f"fd/{number}")

    def open_root(self) -> int:
        return self._follow("root")

    def working_folder(self) -> str:
        """As a path from its root."""
        return os.readlink(f"{self._thread}/cwd", dir_fd=self._proc)

    def _follow(self, link: str) -> int:
        with kernel.closing(os.open(f"{self._thread}/{link}", os.O_PATH, dir_fd=self._proc)) as folder:
            self._require_waiting()
            return os.dup(folder)

    def _read(self, pointer: int, most_bytes: int) -> bytes:
        with kernel.closing(os.open(f"{self._thread}/mem", os.O_RDONLY, dir_fd=self._proc)) as memory:
            self._require_waiting()
            with suppress(OSError, OverflowError):
                return os.pread(memory, most_bytes, pointer)
        return b""

    def socket_inode(self) -> int:
        """Of the first argument."""
        kind, _, inode = os.readlink(self._descriptor_in("fd"), dir_fd=self._proc).partition(":[")
        if kind != "socket":
            raise failure(errno.ENOTSOCK)
        return int(inode[:-1])

    def socket_flags(self) -> int:
        return int(kernel.read_file(self._descriptor_in("fdinfo"), self._proc).split(None, 4)[3], 8)

    def borrow_socket(self) -> int:
        try:
            process = kernel.open_process(self._thread)
        except OSError:
            # It is not the first thread of its process.
            process = kernel.open_process(int(self._status()[b"Tgid"]))
        with kernel.closing(process):
            self._require_waiting()
            return kernel.copy_descriptor(process, self.numbers[0])

    def is_waiting(self) -> bool:
        try:
            self._require_waiting()
        except FileNotFoundError:
            return False
        return True

    def has_signal(self) -> bool:
        """Whether one waits that is surely this thread's. A process's goes to its first thread if it can."""
        with suppress(OSError):
            status = self._status()
            pending = int(status[b"SigPnd"], 16) | int(status[b"ShdPnd"], 16) * (status[b"Tgid"] == status[b"Pid"])
            return bool(pending & ~int(status[b"SigBlk"], 16))
        return False

    def give_socket(self, ours: int, flags: int) -> int:
        return self._add(0, ours, 0, flags)

    def replace_socket(self, ours: int, flags: int) -> None:
        self._add(_AT_THIS_NUMBER, ours, self.numbers[0], flags)

    def answer(self, value: int = 0, error: int = 0) -> bool:
        """Whether the caller heard it."""
        return self._send(_ANSWER.pack(self._identity, value, -error, 0))

    def let_go_on(self) -> None:
        self._send(_ANSWER.pack(self._identity, 0, 0, _GO_ON))

    def _add(self, how: int, ours: int, number: int, flags: int) -> int:
        addition = bytearray(_ADDITION.pack(self._identity, how, ours, number, flags & os.O_CLOEXEC))
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, addition))

    def _send(self, answer: bytes) -> bool:
        try:
            fcntl.ioctl(self._listener, _SEND, answer)
        except FileNotFoundError:
            return False
        return True

    def _status(self) -> dict[bytes, bytes]:
        return dict(_STATUS_LINE.findall(kernel.read_file(f"{self._thread}/status", self._proc)))

    def _descriptor_in(self, folder: str) -> str:
        return f"{self._thread}/{folder}/{self.numbers[0]}"

    def _require_waiting(self) -> None:
        """Or its number may be another process's by now."""
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self._identity))


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))
