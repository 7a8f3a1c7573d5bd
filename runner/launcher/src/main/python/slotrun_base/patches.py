"""Judges from a script's code whether it may have changed something that a module reads as it loads."""

from __future__ import annotations

import opcode
import sys
from itertools import takewhile
from typing import Any

_STORE_ATTRIBUTE = opcode.opmap["STORE_ATTR"]
_Function = type(lambda: None)
_SETTERS = {"setattr", "setcontext", "setlocale", "setdefaulttimeout", "setLoggerClass", "setLogRecordFactory"}
# From 3.11 on, the lowest bit of its argument is a flag.
_GLOBAL_SHIFT = int(sys.version_info >= (3, 11))


def callers(frame: Any) -> list[Any]:
    """Up to the body of a module, whose callers were judged when it was imported. Ours are left out."""
    frames = [frame]
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
        frames.append(frame)
    return [each for each in frames if not str(each.f_globals.get("__name__")).startswith("slotrun_")]


def may_have_patched(frame: Any, importing: str) -> bool:
    """For the frame that imports."""
    code = frame.f_code
    # A piece of code lists its names in the order of their first use.
    earlier = takewhile(lambda name: name != importing and not name.startswith(importing + "."), code.co_names)
    return any(map(_is_setter, earlier)) or _STORE_ATTRIBUTE in code.co_code[: frame.f_lasti : 2]


def caller_may_have_patched(frame: Any) -> bool:
    code = frame.f_code
    return any(map(_is_setter, code.co_names)) or _changes_a_module(code, frame.f_globals, frame.f_lasti)


def function_may_have_patched(frame: Any) -> bool:
    """Whether any that its file has defined by now could, since a call that has returned leaves no trace."""
    codes = [each.__code__ for each in list(frame.f_globals.values()) if type(each) is _Function]
    file = frame.f_code.co_filename
    return any(_changes_a_module(code, frame.f_globals) for code in codes if code.co_filename == file)


def module_may_have_patched(module: Any) -> bool:
    """For one of the script's own. Its body's code is gone, and compiling it again would repeat its warnings."""
    try:
        with open(module.__file__, "rb") as file:
            lines = file.read().decode(errors="replace").splitlines()
    except (AttributeError, OSError, TypeError):
        return False
    for line in lines:
        target, is_set, value = line.partition("=")
        owner, *attributes = target.strip().split(".")
        is_assignment = is_set and attributes and all(map(str.isidentifier, attributes)) and not value.startswith("=")
        if is_assignment and _is_shared(vars(module).get(owner), vars(module)):
            return True
    return False


def _changes_a_module(code: Any, namespace: dict[str, Any], until: int | None = None) -> bool:
    """Or a class from one. Most scripts set some other object's attribute, which no import can see."""
    done = code.co_code[:until]
    if _STORE_ATTRIBUTE not in done[::2]:
        return False
    owner, high_bits = None, 0
    for at in range(0, len(done), 2):
        operation, argument = opcode.opname[done[at]], high_bits | done[at + 1]
        high_bits = argument << 8 if operation == "EXTENDED_ARG" else 0
        if operation in ("LOAD_NAME", "LOAD_GLOBAL"):
            owner = namespace.get(code.co_names[argument >> _GLOBAL_SHIFT * (operation == "LOAD_GLOBAL")])
        elif operation == "STORE_ATTR" and _is_shared(owner, namespace):
            return True
        elif operation not in ("LOAD_ATTR", "CACHE", "EXTENDED_ARG"):
            owner = None
    return False


def _is_shared(owner: Any, namespace: dict[str, Any]) -> bool:
    if issubclass(type(owner), type):
        return bool(owner.__module__ != namespace.get("__name__"))
    return issubclass(type(owner), type(sys))


def _is_setter(name: str) -> bool:
    return name in _SETTERS or "patch" in name.split("_")
