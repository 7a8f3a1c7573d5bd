"""The deny list: kernel interfaces that a workflow step has no use for."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import struct

from . import kernel

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

# Each name has its number on x86_64, then on aarch64.
_DENIED = {
    "ptrace": (101, 117),
    "syslog": (103, 116),
    "pivot_root": (155, 41),
    "chroot": (161, 51),
    "acct": (163, 89),
    "mount": (165, 40),
    "umount2": (166, 39),
    "swapon": (167, 224),
    "swapoff": (168, 225),
    "reboot": (169, 142),
    "init_module": (175, 105),
    "delete_module": (176, 106),
    "quotactl": (179, 60),
    "kexec_load": (246, 104),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "unshare": (272, 97),
    "perf_event_open": (298, 241),
    "fanotify_init": (300, 262),
    "open_by_handle_at": (304, 265),
    "setns": (308, 268),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "finit_module": (313, 273),
    "kexec_file_load": (320, 294),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "pidfd_getfd": (438, 438),
    "mount_setattr": (442, 442),
    "quotactl_fd": (443, 443),
    "statmount": (457, 457),
    "listmount": (458, 458),
}
# From `open_tree_attr` on, calls answer as on a kernel that lacks them. Raise this only after reading what each does.
_FIRST_UNKNOWN = 467
_IO_URING_AND_MOUNT_CALLS = range(425, 434)
_CLONE, _CLONE3, _OPENAT2, _SOCKET = (56, 220), 435, 437, (41, 198)
_FALLOCATE, _PUNCH_HOLE = (285, 47), 2
# Calls that take a file mode, with the index of that argument.
_MODE_ARGUMENTS = (
    {2: 2, 85: 1, 90: 1, 91: 1, 133: 1, 257: 3, 259: 2, 268: 2, 452: 2},
    {33: 2, 52: 1, 53: 2, 56: 3, 452: 2},
)
_NEW_NAMESPACES = 0x7E020000
# It would make a second child of the keeper, as if the command had left it behind.
_CLONE_PARENT = 0x8000
_AF_UNIX = 1

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06


class Filter:
    def __init__(self, program: bytes) -> None:
        self.steps = program

    def install(self) -> None:
        header = struct.pack("H0P", len(self.steps) // 8) + bytes(ctypes.c_char_p(self.steps))
        kernel.prctl(kernel.PR_SET_SECCOMP, 2, header)


def _step(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _fail(number: int) -> bytes:
    return _step(_RETURN, 0x50000 | number)


_ALLOW = _step(_RETURN, 0x7FFF0000)


def _on_call(number: int, body: bytes) -> bytes:
    return _step(_IF_EQUAL, number, 0, len(body) // 8) + body


def _deny_bits(argument: int, bits: int) -> bytes:
    return _step(_LOAD, 16 + 8 * argument) + _step(_IF_ANY_BIT, bits, 0, 1) + _fail(errno.EPERM) + _ALLOW


def supported() -> bool:
    return os.uname().machine in _ARCHITECTURES and b"Seccomp:" in kernel.read_file("/proc/self/status")


def _program(rules: bytes) -> Filter:
    # A call made through another ABI has other numbers, and would slip past every rule.
    native = _ARCHITECTURES[os.uname().machine][1]
    prologue = _step(_LOAD, 4) + _step(_IF_EQUAL, native, 1) + _fail(errno.ENOSYS)
    prologue += _step(_LOAD, 0) + _step(_IF_AT_LEAST, _FIRST_UNKNOWN, 0, 1) + _fail(errno.ENOSYS)
    return Filter(prologue + rules + _ALLOW)


def _column() -> int:
    return _ARCHITECTURES[os.uname().machine][0]


def deny_list() -> Filter:
    return _program(_deny_rules())


def for_commands() -> Filter:
    return _program(_command_rules())


def _command_rules() -> bytes:
    # It takes a disk's room at once, and no counter shows by whom. On this answer libc and others write the blocks.
    unless_freeing = _step(_LOAD, 24) + _step(_IF_ANY_BIT, _PUNCH_HOLE, 1, 0) + _fail(errno.EOPNOTSUPP) + _ALLOW
    return _on_call(_FALLOCATE[_column()], unless_freeing) + _deny_rules()


def _deny_rules() -> bytes:
    numbers = sorted([*(pair[_column()] for pair in _DENIED.values()), *_IO_URING_AND_MOUNT_CALLS])
    # clone3 hides its flags behind a pointer; on ENOSYS libc falls back to clone.
    rules = _on_call(_CLONE3, _fail(errno.ENOSYS))
    rules += _on_call(_CLONE[_column()], _deny_bits(0, _NEW_NAMESPACES | _CLONE_PARENT))
    return rules + _deny_sorted(numbers)


def _deny_sorted(numbers: list[int]) -> bytes:
    """A short binary search: each install compiles the filter, and runs it once for every call number."""
    # Where the answer changes. The numbers below the first edge are allowed, those up to the next denied, and so on.
    edges = sorted({*numbers} ^ {number + 1 for number in numbers})

    def search(low: int, high: int, after: int) -> bytes:
        """One step for each of `edges[low:high]`. `after` more lie between them and the two answers."""
        if low == high:
            return b""
        middle = (low + high) // 2
        below, above = middle - low, high - middle - 1
        to_answers = below + above + after
        if_at_least = below if above else to_answers + high % 2
        if_less = 0 if below else to_answers + low % 2
        test = _step(_IF_AT_LEAST, edges[middle], if_at_least, if_less)
        return test + search(low, middle, above + after) + search(middle + 1, high, after)

    return search(0, len(edges), 0) + _ALLOW + _fail(errno.EPERM)


@functools.cache
def deny_setuid_files() -> Filter:
    """For idmapped grants, where a new file belongs to the folder's owner, who may be root."""
    calls = _MODE_ARGUMENTS[_column()].items()
    rules = b"".join(_on_call(number, _deny_bits(argument, 0o6000)) for number, argument in calls)
    return _program(rules + _on_call(_OPENAT2, _fail(errno.ENOSYS)))


@functools.cache
def without_sockets(is_guarded: bool, but_unix: bool) -> Filter:
    """Network denial for hosts without network namespaces. Landlock alone would let UDP out."""
    unix = _step(_LOAD, 16) + _step(_IF_EQUAL, _AF_UNIX, 0, 1) + _ALLOW if but_unix else b""
    return _program(
        _on_call(_SOCKET[_column()], unix + _fail(errno.EACCES)) + (_command_rules() if is_guarded else b"")
    )
