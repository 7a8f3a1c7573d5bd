"""envd's Filesystem service and its file transfers. Each runs as the request's user."""

from __future__ import annotations

import ctypes
import os
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import suppress

from slotrun_launcher import kernel

from .accounts import Account, names_by_id
from .channel import CHUNK, Channel, Failure, Message, Operation

_METADATA = "user.e2b."
_RESOLVE_NO_MAGIC_LINKS = 2
_LONGEST_PATH = 4096
_FLUSH_EVERY = 8 << 20


def timestamp(nanoseconds: int) -> str:
    seconds, rest = divmod(min(max(nanoseconds, 0), 253402300799 * 10**9), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{rest // 1000:06}Z"


class Describer:
    def __init__(self) -> None:
        self._users, self._groups = names_by_id("/etc/passwd"), names_by_id("/etc/group")

    def entry(self, path: str) -> Message:
        status = os.lstat(path)
        entry: Message = {
            "name": os.path.basename(path) or "/",
            "type": "FILE_TYPE_DIRECTORY" if os.path.isdir(path) else "FILE_TYPE_FILE",
            "path": path,
            "size": str(status.st_size),
            "mode": status.st_mode & 0o777,
            "permissions": stat.filemode(status.st_mode),
            "owner": self._users.get(status.st_uid, str(status.st_uid)),
            "group": self._groups.get(status.st_gid, str(status.st_gid)),
            "modifiedTime": timestamp(status.st_mtime_ns),
        }
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                entry["symlinkTarget"] = os.path.realpath(path)
            if names := [name for name in os.listxattr(path) if name.startswith(_METADATA)]:
                entry["metadata"] = {name[len(_METADATA) :]: os.fsdecode(os.getxattr(path, name)) for name in names}
        return entry


def open_file(path: str, flags: int, mode: int = 0) -> int:
    """Only a regular file, and not through the links in /proc/self, which lead to what the agent itself holds."""
    how = struct.pack("QQQ", flags | os.O_CLOEXEC | os.O_NONBLOCK | os.O_NOCTTY, mode, _RESOLVE_NO_MAGIC_LINKS)
    if "\0" in path:
        raise Failure("invalid_argument", "the path holds a NUL")
    try:
        descriptor = kernel.syscall("open", 437, kernel.AT_FDCWD, os.fsencode(path), how, len(how))
    except OSError as error:
        raise OSError(error.errno, os.strerror(error.errno or 0), path) from None
    if not stat.S_ISREG(kind := os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Failure("invalid_argument", f"{path} is {'a directory' if stat.S_ISDIR(kind) else 'not a regular file'}")
    return descriptor


def send_file(channel: Channel, path: str) -> None:
    """Tells the size, and then sends the part that the service asks for."""
    with kernel.closing(open_file(path, os.O_RDONLY)) as descriptor:
        status = os.fstat(descriptor)
        # The kernel's own files do not know their size.
        channel.reply({"size": status.st_size if status.st_blocks or status.st_size > 4096 else -1})
        part = channel.receive()
        offset, left = part["offset"], part["length"]
        while left and (content := os.pread(descriptor, min(left, CHUNK), offset)):
            channel.send_data(content)
            offset, left = offset + len(content), left - len(content)
        channel.send_data(b"")


def receive_file(channel: Channel, descriptor: int) -> None:
    unflushed = 0
    for content in channel.receive_data():
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        unflushed += len(content)
        if unflushed >= _FLUSH_EVERY:
            # A large upload must not push the sandbox's own processes out of its memory.
            unflushed = 0
            kernel.libc.sync_file_range(descriptor, ctypes.c_long(0), ctypes.c_long(0), 3)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def missing_folders(folder: str) -> list[str]:
    """Those that have to be made for it to exist, outermost first. `os.makedirs` would recurse."""
    if len(os.fsencode(folder)) >= _LONGEST_PATH:
        raise Failure("invalid_argument", f"the path is longer than {_LONGEST_PATH - 1} bytes; shorten it")
    missing = []
    while folder and not os.path.isdir(folder):
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise Failure("invalid_argument", f"{folder} is not a directory")
        missing.append(folder)
        folder = os.path.dirname(folder)
    return missing[::-1]


def make_parents(path: str) -> None:
    for folder in missing_folders(os.path.dirname(path)):
        with suppress(FileExistsError):
            os.mkdir(folder)


def walk(top: str, depth: int) -> Iterator[str]:
    def listed(folder: str, depth_left: int) -> list[tuple[str, int]]:
        return [(os.path.join(folder, name), depth_left) for name in sorted(os.listdir(folder), reverse=True)]

    pending = listed(top, depth)
    while pending:
        path, depth_left = pending.pop()
        yield path
        if depth_left > 1 and not os.path.islink(path):
            with suppress(NotADirectoryError, PermissionError, FileNotFoundError):
                pending += listed(path, depth_left - 1)


def remove_tree(path: str) -> None:
    pending = [path]
    while pending:
        try:
            os.unlink(pending[-1])
        except IsADirectoryError:
            if names := os.listdir(pending[-1]):
                pending += [os.path.join(pending[-1], name) for name in names]
                continue
            os.rmdir(pending[-1])
        except FileNotFoundError:
            pass
        pending.pop()


def requested_path(message: Message, key: str = "path") -> str:
    return Account.of(message).use_for_files().resolve(message["request"].get(key, ""))


def _stat(_channel: Channel, message: Message) -> Message:
    path = requested_path(message)
    try:
        return {"entry": Describer().entry(path)}
    except NotADirectoryError:
        raise Failure("not_found", f"{path}: no such file or directory") from None


def _make_dir(_channel: Channel, message: Message) -> Message:
    path = requested_path(message)
    if os.path.lexists(path) and not os.path.isdir(path):
        raise Failure("invalid_argument", f"{path} exists and is not a directory")
    make_parents(path)
    os.mkdir(path)
    return {"entry": Describer().entry(path)}


def _move(_channel: Channel, message: Message) -> Message:
    account = Account.of(message).use_for_files()
    source, destination = (account.resolve(message["request"].get(key, "")) for key in ("source", "destination"))
    os.lstat(source)
    make_parents(destination)
    os.rename(source, destination)
    return {"entry": Describer().entry(destination)}


def _remove(_channel: Channel, message: Message) -> Message:
    if not message["request"].get("path"):
        raise Failure("invalid_argument", "path is empty; name what to remove")
    remove_tree(requested_path(message))
    return {}


def _list_dir(_channel: Channel, message: Message) -> Message:
    folder, describer, entries = requested_path(message), Describer(), []
    for path in walk(folder, message["request"].get("depth", 1)):
        with suppress(FileNotFoundError, PermissionError):
            entries.append(describer.entry(path))
    return {"entries": entries}


def _write(channel: Channel, message: Message) -> Message:
    path, metadata = requested_path(message), message["request"]["metadata"]
    make_parents(path)
    # In a sticky folder the kernel refuses O_CREAT on another user's file, even to root.
    flags, mode = (0, 0) if os.path.exists(path) else (os.O_CREAT, 0o666)
    with kernel.closing(open_file(path, os.O_WRONLY | flags, mode)) as descriptor:
        # At E2B a watch sees CHMOD before WRITE. Only the owner may name the owner again.
        with suppress(PermissionError):
            os.fchown(descriptor, os.fstat(descriptor).st_uid, -1)
        if not flags:
            os.ftruncate(descriptor, 0)
        receive_file(channel, descriptor)
        for name in os.listxattr(descriptor):
            if name.startswith(_METADATA):
                os.removexattr(descriptor, name)
        for key, value in metadata.items():
            os.setxattr(descriptor, _METADATA + key, value.encode())
    return {
        "name": os.path.basename(path),
        "type": "file",
        "path": path,
        **({"metadata": metadata} if metadata else {}),
    }


OPERATIONS: dict[str, Operation] = {
    "Stat": _stat,
    "MakeDir": _make_dir,
    "Move": _move,
    "Remove": _remove,
    "ListDir": _list_dir,
    "read": lambda channel, message: send_file(channel, requested_path(message)),
    "write": _write,
}
