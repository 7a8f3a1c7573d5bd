"""Judges from a script's code whether it may have changed something that a module reads as it loads."""

from __future__ import annotations

import opcode
import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

_STORE_ATTRIBUTE = opcode.opmap["STORE_ATTR"]
_Function = type(lambda: None)
_SETTERS = {"setattr", "setcontext", "setlocale", "setdefaulttimeout", "setLoggerClass", "setLogRecordFactory"}
# How many of the lowest bits of each one's argument are flags.
_LOADS = {
    "IMPORT_FROM": 0,
    "LOAD_ATTR": int(sys.version_info >= (3, 12)),
    "LOAD_GLOBAL": int(sys.version_info >= (3, 11)),
    "LOAD_METHOD": 0,
    "LOAD_NAME": 0,
}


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


def caller_may_have_patched(frame: Any, own: set[str]) -> bool:
    """`own` names the script's own modules. No kept module can have read those."""
    code, until = frame.f_code, frame.f_lasti
    if any(map(_is_setter, code.co_names)) and any(_is_setter(name) for _, name in _steps(code.co_code[:until], code)):
        return True
    return _changes_a_module(code, frame.f_globals, own, until)


def function_may_have_patched(frames: list[Any], own: set[str]) -> bool:
    """Whether any that their files have defined by now could, since a call that has returned leaves no trace."""
    running = {id(frame.f_code) for frame in frames}
    for file, namespace in {frame.f_code.co_filename: frame.f_globals for frame in frames}.items():
        codes = [each.__code__ for each in list(namespace.values()) if type(each) is _Function]
        others = [code for code in codes if code.co_filename == file and id(code) not in running]
        if any(_changes_a_module(code, namespace, own) for code in others):
            return True
    return False


def module_may_have_patched(module: object, own: set[str]) -> bool:
    """For one of the script's own. Its body's code is gone, and compiling it again would repeat its warnings."""
    namespace = _names_in(module)
    path = str(namespace.get("__file__"))
    if not path.endswith(".py"):
        return False
    try:
        with open(path, "rb") as file:
            lines = file.read().decode(errors="replace").splitlines()
    except (AttributeError, OSError, TypeError):
        return False
    for line in lines:
        target, is_set, value = line.partition("=")
        *owner, attribute = target.strip().split(".")
        is_assignment = is_set and owner and attribute.isidentifier() and not value.startswith("=")
        if is_assignment and all(map(str.isidentifier, owner)) and _is_shared(owner, namespace, own):
            return True
    return False


def is_running(module: object) -> bool:
    return bool(getattr(_names_in(module).get("__spec__"), "_initializing", False))


def _changes_a_module(code: Any, namespace: dict[str, Any], own: set[str], until: int | None = None) -> bool:
    """Or a class from one. Most scripts set some other object's attribute, which no import can see."""
    done = code.co_code[:until]
    if _STORE_ATTRIBUTE not in done[::2]:
        return False
    owner: list[str] = []
    for operation, name in _steps(done, code):
        if operation in ("LOAD_NAME", "LOAD_GLOBAL"):
            owner = [name]
        elif operation == "LOAD_ATTR" and owner:
            owner.append(name)
        elif operation == "STORE_ATTR" and _is_shared(owner, namespace, own):
            return True
        else:
            owner = []
    return False


def _steps(done: bytes, code: Any) -> Iterator[tuple[str, str]]:
    """Each operation, with the name that it loads or an empty one."""
    high_bits = 0
    for at in range(0, len(done), 2):
        operation, argument = opcode.opname[done[at]], high_bits | done[at + 1]
        high_bits = argument << 8 if operation == "EXTENDED_ARG" else 0
        if operation not in ("CACHE", "EXTENDED_ARG"):
            yield operation, code.co_names[argument >> _LOADS[operation]] if operation in _LOADS else ""


def _is_shared(dotted: list[str], namespace: dict[str, Any], own: set[str]) -> bool:
    """Follows the name through the script's own modules, as far as a module or a class of another's."""
    for name in dotted:
        owner = namespace.get(name)
        if issubclass(type(owner), type):
            home = str(getattr(owner, "__module__", None))
            return home not in own and home != namespace.get("__name__")
        namespace = _names_in(owner)
        if namespace and str(namespace.get("__name__")) not in own:
            return True
    return False


def _names_in(module: object) -> dict[str, Any]:
    """Empty for all but a module. Not `vars` or `getattr`, which would run a lazy module's or a stand-in's code."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), type(sys)) else {}


def _is_setter(name: str) -> bool:
    return name in _SETTERS or "patch" in name.split("_")
