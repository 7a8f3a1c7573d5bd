"""System calls that the standard library lacks."""

from __future__ import annotations

import _socket
import ctypes
import os
import struct
import sys

CLONE_VM = 0x100
CLONE_FILES = 0x400
CLONE_PIDFD = 0x1000
CLONE_NEWNS = 0x20000
CLONE_NEWIPC = 0x8000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC = 1, 2, 4, 8
MS_BIND, MS_MOVE, MS_REC, MS_PRIVATE = 0x1000, 0x2000, 0x4000, 0x40000
MNT_DETACH = 2
ATTR_RDONLY, ATTR_NOSUID, ATTR_NODEV, ATTR_IDMAP = 1, 2, 4, 0x100000

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_NAME = 15
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
_PR_CAP_AMBIENT = 47

AT_FDCWD = -100
_AT_EACCESS, _AT_EMPTY_PATH, _AT_RECURSIVE = 0x200, 0x1000, 0x8000
_RESOLVE_NO_MAGICLINKS, _RESOLVE_NO_SYMLINKS, _RESOLVE_IN_ROOT = 2, 4, 16
_MFD_CLOEXEC, _MFD_ALLOW_SEALING, _ADD_SEALS, _ALL_SEALS = 1, 2, 1033, 15
_OWN_CAPABILITIES = struct.pack("Ii", 0x20080522, 0)
_SIGCHLD = 17
_FIONREAD = 0x541B

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
# What every command needs. An attribute of `libc` is slow to look up.
_syscall, _prctl, _setns, _mount, _capset = libc.syscall, libc.prctl, libc.setns, libc.mount, libc.capset
_FILE_NAMES = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
_Stack = ctypes.c_char * 16384


class closing:
    """Closes a descriptor at the end of a `with` block."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __enter__(self) -> int:
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


def checked(result: int, action: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{action}: {os.strerror(number)}")
    return result


def syscall(action: str, number: int, *arguments: int | bytes | None) -> int:
    """Calls added since Linux 5.1 have one number on every architecture."""
    # ctypes passes an int in 32 bits, and libffi widens it to its register. So an address goes as bytes.
    result: int = _syscall(number, *arguments)
    return result if result >= 0 else checked(result, action)


def encoded(text: str) -> bytes:
    """As `os.fsencode`, at a fraction of its cost."""
    return text.encode(*_FILE_NAMES)


def prctl(option: int, value: int | bytes, data: int | bytes = 0) -> None:
    checked(_prctl(option, value, data, 0, 0), "prctl")


def unshare(flags: int) -> None:
    checked(libc.unshare(flags), "unshare")


def setns(descriptor: int, kind: int) -> None:
    checked(_setns(descriptor, kind), "setns")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    if _mount(encoded(source), encoded(target), kind.encode(), flags, options.encode() or None):
        checked(-1, f"mount {target}")


def pivot_into(folder: str) -> None:
    """Makes `folder` the root and detaches every other mount."""
    os.chdir(folder)
    syscall("pivot_root", {"x86_64": 155, "aarch64": 41}[os.uname().machine], b".", b".")
    checked(libc.umount2(b".", MNT_DETACH), "umount")
    os.chdir("/")


def clone_tree(descriptor: int) -> int:
    """A detached copy of the mounts at and below an open path."""
    return syscall("open_tree", 428, descriptor, b"", 1 | os.O_CLOEXEC | _AT_EMPTY_PATH | _AT_RECURSIVE)


def set_mount_attributes(descriptor: int, attributes: int, *, recursive: bool = True, user_namespace: int = 0) -> None:
    # Private, or a mount made inside a grant would appear on the host.
    settings = struct.pack("QQQQ", attributes, 0, MS_PRIVATE, user_namespace)
    flags = _AT_EMPTY_PATH | (_AT_RECURSIVE if recursive else 0)
    syscall("mount_setattr", 442, descriptor, b"", flags, settings, len(settings))


def attach_tree(tree: int, target: int) -> None:
    syscall("move_mount", 429, tree, b"", target, b"", 0x44)


def new_filesystem(kind: str, **options: str) -> int:
    """A detached mount of a new file system."""
    with closing(syscall("fsopen", 430, kind.encode(), 1)) as context:
        for key, value in options.items():
            syscall("fsconfig", 431, context, 1, key.encode(), value.encode(), 0)
        syscall(f"mount {kind}", 431, context, 6, None, None, 0)
        return syscall("fsmount", 432, context, 1, ATTR_NOSUID | ATTR_NODEV)


def open_without_links(path: str, flags: int = os.O_PATH, folder: int = AT_FDCWD) -> int:
    return _open(path, flags, folder, _RESOLVE_NO_SYMLINKS)


def open_for_another(path: str, folder: int) -> int:
    """It follows no link of /proc's, which would lead to this process's own files."""
    return _open(path, os.O_PATH, folder, _RESOLVE_NO_MAGICLINKS)


def open_in_root(path: str, root: int) -> int:
    """As a process would that has `root` as its own."""
    return _open(path, os.O_PATH, root, _RESOLVE_NO_MAGICLINKS | _RESOLVE_IN_ROOT)


def _open(path: str, flags: int, folder: int, resolve: int) -> int:
    how = struct.pack("QQQ", flags | os.O_CLOEXEC, 0, resolve)
    return syscall(f"open {path}", 437, folder, encoded(path), how, len(how))


def require_access(descriptor: int, mode: int, path: str) -> None:
    syscall(f"access {path}", 439, descriptor, b"", mode, _AT_EACCESS | _AT_EMPTY_PATH)


def set_file_identity(uid: int, gid: int) -> None:
    libc.setfsgid(gid)
    libc.setfsuid(uid)
    if libc.setfsuid(-1) != uid:
        raise PermissionError(f"cannot act as uid {uid}")


def set_thread_identity(uid: int, gid: int) -> None:
    """The effective ids. libc's calls would change every thread's."""
    set_uids, set_gids = {"x86_64": (117, 119), "aarch64": (147, 149)}[os.uname().machine]
    syscall("setresuid", set_uids, -1, 0, -1)
    syscall("setresgid", set_gids, -1, gid, -1)
    syscall("setresuid", set_uids, -1, uid, -1)


def drop_capabilities() -> None:
    checked(_capset(_OWN_CAPABILITIES, bytes(24)), "capset")


def use_capabilities(are_in_effect: bool) -> None:
    """All that this thread has, or none of them for now."""
    low, high = _permitted_capabilities()
    sets = struct.pack("6I", low * are_in_effect, low, 0, high * are_in_effect, high, 0)
    checked(_capset(_OWN_CAPABILITIES, sets), "capset")


def _permitted_capabilities() -> tuple[int, int]:
    sets = ctypes.create_string_buffer(24)
    checked(libc.capget(_OWN_CAPABILITIES, sets), "capget")
    low, high = struct.unpack("4xI8xI4x", sets.raw)
    return low, high


def keep_capabilities_across_exec() -> None:
    """In a user namespace whose one uid is not 0, an exec would otherwise lose them."""
    low, high = _permitted_capabilities()
    checked(_capset(_OWN_CAPABILITIES, struct.pack("6I", low, low, low, high, high, high)), "capset")
    for capability in range((high << 32 | low).bit_length()):
        prctl(_PR_CAP_AMBIENT, 2, capability)


def kill_by_descriptor(pidfd: int, signal: int = 9) -> None:
    try:
        syscall("pidfd_send_signal", 424, pidfd, signal, None, 0)
    except ProcessLookupError:
        pass


def signal_thread(thread: int, signal: int) -> None:
    """One of this process's. Unlike `pthread_kill`, it is safe if that has just ended."""
    syscall("tgkill", {"x86_64": 234, "aarch64": 131}[os.uname().machine], os.getpid(), thread, signal)


def open_process(pid: int) -> int:
    return syscall("pidfd_open", 434, pid, 0)


def copy_descriptor(pidfd: int, number: int) -> int:
    return syscall("pidfd_getfd", 438, pidfd, number, 0)


def send_descriptors(channel: _socket.socket, message: bytes, descriptors: list[int]) -> None:
    rights = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(descriptors)}i", *descriptors)
    channel.sendmsg([message], [rights])


def receive_descriptors(channel: _socket.socket, most_bytes: int) -> tuple[bytes, list[int]]:
    message, details, _, _ = channel.recvmsg(most_bytes, 64, _socket.MSG_CMSG_CLOEXEC)
    return message, [descriptor for _, _, rights in details for descriptor in memoryview(rights).cast("i")]


class Sleeper:
    """A process that does nothing but hold new namespaces.

    It shares this process's memory and runs libc's `pause`, which costs a tenth of what forking Python does.
    Keep the object until the process is dead: it owns the stack.
    """

    def __init__(self, namespaces: int) -> None:
        self._stack = _Stack()
        top = ctypes.c_void_p((ctypes.addressof(self._stack) + len(self._stack)) & ~15)
        pidfd = ctypes.c_int()
        flags = namespaces | CLONE_VM | CLONE_FILES | CLONE_PIDFD | _SIGCHLD
        self.pid = checked(libc.clone(libc.pause, top, flags, None, ctypes.byref(pidfd)), "clone")
        self.pidfd = pidfd.value


def file_in_memory(name: str) -> int:
    """A Python that was built for an old libc, as conda's are, has no `os.memfd_create`."""
    return checked(libc.memfd_create(name.encode(), _MFD_CLOEXEC | _MFD_ALLOW_SEALING), "memfd_create")


def seal(file: int) -> None:
    checked(libc.fcntl(file, _ADD_SEALS, _ALL_SEALS), "seal")


def sealed_file(name: str, content: bytes) -> int:
    file = file_in_memory(name)
    with open(file, "wb", closefd=False) as writer:
        writer.write(content)
    seal(file)
    return file


def write_file(path: str, text: str, folder: int | None = None) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND, dir_fd=folder)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)


def read_file(path: str, folder: int | None = None) -> bytes:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=folder)
    try:
        content = b""
        while chunk := os.read(descriptor, 16384):
            content += chunk
        return content
    finally:
        os.close(descriptor)


def bytes_in_pipe(descriptor: int) -> int:
    count = ctypes.c_int()
    checked(libc.ioctl(descriptor, _FIONREAD, ctypes.byref(count)), "ioctl")
    return count.value


def close_all_but(*kept: int) -> None:
    start = 3
    for descriptor in [*sorted(kept), 0x7FFFFFFF]:
        if descriptor > start:
            syscall("close_range", 436, start, descriptor - 1, 0)
        start = descriptor + 1


def exit_code(status: int) -> int:
    """A wait status as a shell reports it."""
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
