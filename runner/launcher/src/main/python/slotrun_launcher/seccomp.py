"""The deny list, of kernel interfaces that a workflow step has no use for, and the calls that go to the gate."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import struct
from collections.abc import Mapping

from . import kernel, landlock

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
_AF_UNIX, _AF_NETLINK, _AF_INETS, _NETLINK_ROUTE = 1, 16, (2, 10), 0
_STREAM, _TYPE_BITS, _TCP, _UDP = 1, 0xF, 6, 17
_GATED = {"connect": (42, 203), "bind": (49, 200), "listen": (50, 201)}
# sendto, sendmsg and sendmmsg, with the index of their flags.
_SENDS, _FAST_OPEN = {(44, 206): 3, (46, 211): 2, (307, 269): 3}, 0x20000000
# IP_OPTIONS and IPv6's routing headers send packets by way of any other host. TCP Fast Open puts data in a SYN.
_SETSOCKOPT, _REFUSED_OPTIONS = (54, 208), {0: (4,), 41: (5, 6, 57), _TCP: (30, 34)}
_PRCTL, _SET_DUMPABLE = (157, 167), 4
# Each of these is on x86_64 alone if it has one number.
_MOVES = {"rename": (82,), "renameat": (264, 38), "renameat2": (316, 276), "link": (86,), "linkat": (265, 37)}
_TRUNCATE = (76, 45)
# open and openat, with the index of their flags.
_OPENS, _ACCESS_MODE = ({2: 1, 257: 2}, {56: 2}), 3
_SECCOMP, _NEW_LISTENER = (317, 277), 8

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _AND, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x54, 0x06


class Filter:
    def __init__(self, program: bytes) -> None:
        self.steps = program

    def install(self) -> None:
        kernel.prctl(kernel.PR_SET_SECCOMP, 2, self._header())

    def install_with_listener(self) -> int:
        return kernel.syscall("seccomp", _SECCOMP[_column()], 1, _NEW_LISTENER, self._header())

    def _header(self) -> bytes:
        """It points into this object."""
        return struct.pack("H0P", len(self.steps) // 8) + bytes(ctypes.c_char_p(self.steps))


def _step(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _fail(number: int) -> bytes:
    return _step(_RETURN, 0x50000 | number)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_ASK_GATE = _step(_RETURN, 0x7FC00000)


def _on_call(number: int, body: bytes) -> bytes:
    return _step(_IF_EQUAL, number, 0, len(body) // 8) + body


# It hides its flags and its mode behind a pointer.
_OPENAT2_RULE = _on_call(_OPENAT2, _fail(errno.ENOSYS))


def _deny_bits(argument: int, bits: int, error: int = errno.EPERM) -> bytes:
    return _step(_LOAD, 16 + 8 * argument) + _step(_IF_ANY_BIT, bits, 0, 1) + _fail(error) + _ALLOW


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


@functools.cache
def for_commands(denies_unix: bool, files: bytes) -> Filter:
    sockets = _on_call(_SOCKET[_column()], _by_argument(0, {_AF_UNIX: _fail(errno.EACCES)}, _ALLOW))
    return _program((sockets if denies_unix else b"") + files + _command_rules())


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
    return _program(rules + _OPENAT2_RULE)


@functools.cache
def deny_openat2() -> Filter:
    """The rest of `file_rules`, for when the worker has made that call itself."""
    return _program(_OPENAT2_RULE)


@functools.cache
def for_network(
    network: str, is_guarded: bool, has_own: bool, landlock_scopes: bool, denies_unix: bool, files: bytes
) -> Filter:
    """The filter of a command whose network is not the host's. It `has_own` if that is a namespace."""
    is_gated, refused = network == "gated", _fail(errno.EACCES)
    if has_own:
        # Other families, such as vsock, pay a namespace no heed. Other protocols would pass for TCP.
        protocols = _by_argument(2, dict.fromkeys((0, _TCP, _UDP), _ALLOW), _fail(errno.EPROTONOSUPPORT))
        families = dict.fromkeys((_AF_UNIX, _AF_NETLINK), _ALLOW) | dict.fromkeys(_AF_INETS, protocols)
        sockets = _by_argument(0, families, _fail(errno.EAFNOSUPPORT))
    else:
        # Without Landlock's scopes, the host's abstract sockets would be within reach.
        families = {_AF_UNIX: _ASK_GATE if is_gated else _ALLOW} if landlock_scopes and not denies_unix else {}
        if is_gated and landlock_scopes:
            # For the list of interfaces.
            families[_AF_NETLINK] = _by_argument(2, {_NETLINK_ROUTE: _ALLOW}, refused)
        if is_gated:
            tcp = _by_argument(2, dict.fromkeys((0, _TCP), _ASK_GATE), _fail(errno.EPROTONOSUPPORT))
            families |= dict.fromkeys(_AF_INETS, _by_argument(1, {_STREAM: tcp}, refused, _TYPE_BITS))
        sockets = _by_argument(0, families, refused)
    rules = _on_call(_SOCKET[_column()], sockets) + (_gate_rules() if is_gated else b"")
    return _program(rules + (files + _command_rules() if is_guarded else b""))


@functools.cache
def file_rules(has_gate: bool, abi: int) -> bytes:
    """What stands in for the rights that an older Landlock lacks."""
    # Opening for anything but writing is not checked as a write, and still truncates.
    truncations = dict.fromkeys((os.O_TRUNC, os.O_TRUNC | _ACCESS_MODE), _fail(errno.EACCES))
    opens = _OPENS[_column()].items()
    rules = b"".join(_on_call(n, _by_argument(at, truncations, _ALLOW, os.O_TRUNC | _ACCESS_MODE)) for n, at in opens)
    rules += _on_call(_TRUNCATE[_column()], _ASK_GATE if has_gate else _fail(errno.EACCES))
    if has_gate and abi < landlock.MOVES_SINCE:
        rules += b"".join(_on_call(number, _ASK_GATE) for number in _numbers(_MOVES).values())
    return rules + (_listener_rules() if has_gate else b"")


def gated_calls() -> dict[str, int]:
    return _numbers({**_GATED, **_MOVES, "socket": _SOCKET, "truncate": _TRUNCATE})


def _numbers(calls: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    return {name: numbers[_column()] for name, numbers in calls.items() if _column() < len(numbers)}


def _gate_rules() -> bytes:
    rules = b"".join(_on_call(numbers[_column()], _ASK_GATE) for numbers in _GATED.values())
    for numbers, flags_at in _SENDS.items():
        # It would connect by itself.
        rules += _on_call(numbers[_column()], _deny_bits(flags_at, _FAST_OPEN, errno.EOPNOTSUPP))
    lacked = _fail(errno.ENOPROTOOPT)
    levels = {level: _by_argument(2, dict.fromkeys(names, lacked), _ALLOW) for level, names in _REFUSED_OPTIONS.items()}
    return rules + _on_call(_SETSOCKOPT[_column()], _by_argument(1, levels, _ALLOW)) + _listener_rules()


def _listener_rules() -> bytes:
    # A gate that is not root could no longer look into the process. Landlock still keeps other commands out of it.
    stays_dumpable = _by_argument(1, {0: _fail(0)}, _ALLOW)
    rules = _on_call(_PRCTL[_column()], _by_argument(0, {_SET_DUMPABLE: stays_dumpable}, _ALLOW))
    # A listener of the command's own could take over if the gate's were ever closed.
    return rules + _on_call(_SECCOMP[_column()], _deny_bits(1, _NEW_LISTENER))


def _by_argument(argument: int, cases: dict[int, bytes], otherwise: bytes, bits: int = 0) -> bytes:
    load = _step(_LOAD, 16 + 8 * argument) + (_step(_AND, bits) if bits else b"")
    return load + b"".join(_on_call(value, body) for value, body in cases.items()) + otherwise
