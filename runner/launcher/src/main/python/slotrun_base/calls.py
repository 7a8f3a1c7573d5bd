"""What a system call at import means, by its number on x86_64. One that is not named here is an act."""

from __future__ import annotations

import os
from collections.abc import Callable

# They concern only the process's own memory and time, descriptors that it has opened, or what no step can change.
UNSEEN = (
    *(0, 3, 5, 7, 8, 10, 11, 12, 14, 16, 17, 19, 23, 24, 25, 26, 27, 28, 35, 60, 61, 63, 72, 73, 97, 98, 99, 104, 108),
    *(
        131,
        137,
        138,
        143,
        145,
        146,
        147,
        202,
        204,
        217,
        218,
        221,
        229,
        230,
        231,
        237,
        239,
        247,
        270,
        271,
        273,
        309,
        324,
    ),
    *(334, 435),
    # These make a descriptor, which counts if it is still open at the end.
    *(22, 32, 213, 232, 233, 281, 290, 291, 293, 319),
)
_ACTS = {
    "reads its process id": (39, 110, 111, 121, 124),
    "reads its working folder": (79,),
    "uses a socket": (*range(41, 56), 288, 299, 307),
    "starts a process": (57, 58, 59, 322),
    "reads the clock": (96, 100, 201, 228),
    "changes files": (76, 77, 82, 84, 86, 87, 88, 90, 91, 133, 259, 263, 264, 265, 266, 268, 280, 316),
}
_ACT_OF = {number: act for act, numbers in _ACTS.items() for number in numbers}
# Where the path is among the arguments. In the second place, it follows a folder's descriptor.
_LOOKS = {2: 0, 4: 0, 6: 0, 21: 0, 89: 0, 257: 1, 262: 1, 267: 1, 269: 1, 332: 1, 437: 1, 439: 1}
_OPEN_FLAGS = {2: 1, 257: 2}
_WRITES, _MMAP, _SIGACTION, _CLONE, _PRCTL, _GETTID, _PRLIMIT = (1, 18, 20), 9, 13, 56, 157, 186, 302
_GETRANDOM, _INSECURE = 318, 4
_USER_IDS = (102, 107, 118)
_MKDIR = {83: 0, 258: 1}
_THREAD, _MAP_SHARED, _PROT_WRITE = 0x10000, 1, 2
_CURRENT_FOLDER = 0xFFFFFF9C
_NAMING_PRCTLS = (15, 16, 0x53564D41)
_LIBCS_OWN_SIGNALS = (32, 33)


def meaning(call: int, arguments: list[int], text_at: Callable[[int], str], thread: int) -> list[tuple[str, str]]:
    """Events, each a kind and a detail."""
    if call in _LOOKS or call in _MKDIR:
        place = _LOOKS.get(call, _MKDIR.get(call, 0))
        path = text_at(arguments[place])
        if path.startswith("/\1"):
            kind, _, detail = path[2:].partition(" ")
            return [(kind, detail)]
        folder = arguments[0] & 0xFFFFFFFF
        if path and place and folder != _CURRENT_FOLDER:
            path = os.path.join(os.readlink(f"/proc/{thread}/fd/{folder}"), path)
        flags = arguments[_OPEN_FLAGS[call]] if call in _OPEN_FLAGS else 0
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            return [("writes", path)]
        return [("makes" if call in _MKDIR else "lists" if flags & os.O_DIRECTORY else "looks", path)] if path else []
    if call in _USER_IDS:
        return [("reads", "uid")]
    act = _act_of(call, arguments)
    return [("acts", act)] if act else []


def _act_of(call: int, arguments: list[int]) -> str:
    if call in _WRITES:
        return "prints" if arguments[0] in (1, 2) else ""
    if call == _MMAP:
        return "shares memory" if arguments[3] & _MAP_SHARED and arguments[2] & _PROT_WRITE else ""
    if call == _SIGACTION:
        return "handles a signal" if arguments[1] and arguments[0] not in _LIBCS_OWN_SIGNALS else ""
    if call == _CLONE:
        # A thread counts only if it is still there at the end.
        return "" if arguments[0] & _THREAD else "starts a process"
    if call == _GETRANDOM:
        # Rust asks for these weaker bytes only to seed its hash tables, which are shared as Python's own seed is.
        return "" if arguments[2] & _INSECURE or not arguments[1] else f"draws {arguments[1]} random bytes"
    if call == _PRLIMIT:
        return "changes its limits" if arguments[2] else ""
    if call == _GETTID or (call == _PRCTL and arguments[0] in _NAMING_PRCTLS):
        return ""
    return _ACT_OF.get(call, f"makes system call {call}")
