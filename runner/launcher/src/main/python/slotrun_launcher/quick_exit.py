"""Skips the teardown of the interpreter, which takes longer than a small step, if nothing could tell."""

from __future__ import annotations

import _thread
import _weakref
import atexit
import ctypes
import gc
import os
import sys
from typing import Any

from . import departure, kernel

_IS_TESTED = sys.version_info < (3, 14)
_IOBase = sys.modules["_io"]._IOBase
_Generator = type(_ for _ in ())
_WEAK = (_weakref.ReferenceType, _weakref.ProxyType, _weakref.CallableProxyType)
_PLAIN_TYPES = frozenset((dict, list, tuple, set, type(sys), type(lambda: None)))

# Native modules whose objects do nothing that shows when they are freed.
_QUIET_NATIVE_MODULES = frozenset(
    "_bisect _blake2 _contextvars _csv _datetime _decimal _hashlib _heapq _json _locale _md5 _opcode _pickle _queue "
    "_random _sha1 _sha2 _sha256 _sha3 _sha512 _statistics _string _tokenize _typing _uuid _weakref _zoneinfo _ast "
    "_bz2 _lzma _posixsubprocess _socket array binascii cmath errno fcntl grp pwd select unicodedata zlib".split()
)
_QUIET_CALLBACK_MODULES = ("weakref", "_weakrefset", "_frozen_importlib", "importlib._bootstrap", "threading")
# What these load has exit handlers that only free memory and stop idle threads. So has the standard library.
_QUIET_PACKAGES = ("numpy/", "pandas/", "dateutil/", "pytz/", "tzdata/", "six.py")

_exit_through_handlers, _flush_c_streams, _exit_at_once = kernel.python_api.exit, kernel.python_api.fflush, os._exit


class QuickExit:
    """Made in the zygote, once everything is loaded and before any of it is hidden."""

    def __init__(self, preloaded: set[str]) -> None:
        """`preloaded` holds top-level names."""
        self._has_preloads = bool(preloaded)
        self._exit_callbacks = atexit._ncallbacks()
        self._known_modules = _QUIET_NATIVE_MODULES.union(sys.modules)
        # Plain Python counts too: it may have loaded a library through ctypes.
        self._has_exit_handlers = not all(
            _has_quiet_exit(_file_of(module))
            for name, module in sys.modules.items()
            if name.partition(".")[0] in preloaded or _is_extension(module)
        )
        self._next_library = _end_of_library_list()

    def attempt(self, status: int, witness: list[None]) -> None:
        """Returns if the interpreter has to be torn down in full. `witness` was made before the step ran."""
        if not _IS_TESTED or _thread._count() or atexit._ncallbacks() != self._exit_callbacks:
            return
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        if not (0 <= status < 256 and self._teardown_is_silent(witness) and _flush()):
            return
        # libc's exit faults in every loaded library to run its destructors: a quarter of a pandas step.
        may_have_called_c = "_ctypes" in sys.modules and not self._has_preloads
        if self._has_exit_handlers or self._next_library.value or may_have_called_c:
            _exit_through_handlers(status)
        _flush_c_streams(None)
        if status == 0:
            departure.announce_success()
        _exit_at_once(status)

    def rehearse(self) -> None:
        _flush()
        self._teardown_is_silent([])

    def _teardown_is_silent(self, witness: list[None]) -> bool:
        for name in sys.modules.keys() - self._known_modules:
            if name in sys.builtin_module_names or _is_extension(sys.modules[name]):
                return False
        # A preloaded module's own objects cannot be judged, but one with work left, such as a database, holds a file.
        if self._has_preloads and len(os.listdir("/proc/self/fd")) != 4:
            return False
        # The zygote's objects are frozen, so these are the step's. If the step froze its own, the witness is missing.
        objects = gc.get_objects()
        kinds = set(map(type, objects)) - _PLAIN_TYPES
        noisy = {kind for kind in kinds if hasattr(kind, "__del__") or issubclass(kind, _WEAK)}
        if noisy and not all(_is_freed_silently(found) for found in objects if type(found) in noisy):
            return False
        return id(witness) in map(id, objects)


def _end_of_library_list() -> ctypes.c_void_p:
    """The loader's pointer to the next library, which stays null until one more is loaded."""
    entry = ctypes.c_void_p()
    program = ctypes.c_void_p(kernel.libc._handle)
    kernel.checked(kernel.libc.dlinfo(program, 2, ctypes.byref(entry)), "dlinfo")  # RTLD_DI_LINKMAP
    while entry.value:
        entry = ctypes.c_void_p.from_address(entry.value + 3 * ctypes.sizeof(entry))
    return entry


def _has_quiet_exit(file: str) -> bool:
    if "-packages/" in file:
        return file.rpartition("-packages/")[2].startswith(_QUIET_PACKAGES)
    return not file or file.startswith(os.path.dirname(os.__file__) + "/")


def _file_of(module: object) -> str:
    # Not getattr: that would make a lazily loaded module load.
    return str(vars(module).get("__file__") or "") if type(module) is type(sys) else ""


def _is_extension(module: object) -> bool:
    return _file_of(module).endswith(".so")


def _is_freed_silently(found: Any) -> bool:
    kind = type(found)
    if kind is _Generator:
        return found.gi_frame is None
    if issubclass(kind, _weakref.ReferenceType):
        callback = found.__callback__
        is_abc_registry = getattr(callback, "__name__", "") == "_destroy"
        return callback is None or is_abc_registry or getattr(callback, "__module__", "") in _QUIET_CALLBACK_MODULES
    if kind.__module__ == "_io" and issubclass(kind, _IOBase):
        try:
            return kind.__name__ in ("StringIO", "BytesIO") or bool(found.closed)
        except ValueError:
            return False
    return False


def _flush() -> bool:
    """False if a stream is not the interpreter's own, or fails: full finalization knows what to do then."""
    try:
        if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
            return False
        streams: tuple[Any, Any] = (sys.stdout, sys.stderr)
        for stream in streams:
            if not stream.closed:
                stream.flush()
    except BaseException:
        return False
    return True
