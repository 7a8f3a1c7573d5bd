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

from . import native, pages
from .order import Report
from .shelf import file_of

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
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
# Their libraries have exit handlers that only free memory and stop idle threads. So have the standard library's.
_QUIET_PACKAGES = (b"numpy", b"pandas/", b"pydantic_core/", b"jiter/", b"charset_normalizer/", b"markupsafe/", b"yaml/")

_exit_through_handlers, _flush_c_streams, _exit_at_once = native.api.exit, native.api.fflush, os._exit
_prctl, _syscall = native.api.prctl, native.api.syscall


class QuickExit:
    """Made in the base, once everything is loaded and before any of it is hidden."""

    def __init__(self, holds_imports: bool) -> None:
        self._holds_imports = holds_imports
        self._known_modules = _QUIET_NATIVE_MODULES.union(sys.modules)
        libraries, self._next_library = _libraries()
        self._has_exit_handlers = not all(map(_has_quiet_exit, libraries))
        self._usage = pages.Usage()
        self._new_handlers = ctypes.c_int.in_dll(native.api, "slotrun_new_exit_handlers")

    def attempt(self, status: int, witness: list[None], report: Report) -> None:
        """Returns if the interpreter has to be torn down in full. `witness` was made before the step ran."""
        if _thread._count() or not 0 <= status < 256:
            return
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        _run_exit_handlers()
        if _thread._count() or not (_flush() and self._ends_silently(witness) and _flush()):
            return
        if report.wants_pages:
            report.give_pages(self._usage.note())
        # libc's exit faults in every loaded library to run its destructors: a quarter of a pandas step.
        if self._has_exit_handlers or self._next_library.value or self._new_handlers.value:
            _exit_through_handlers(status)
        _flush_c_streams(None)
        if status == 0:
            _announce_success()
        _exit_at_once(status)

    def _ends_silently(self, witness: list[None]) -> bool:
        for name in sys.modules.keys() - self._known_modules:
            if name in sys.builtin_module_names or file_of(sys.modules[name]).endswith(".so"):
                return False
        noisy = self._noisy_kinds(witness)
        if noisy and all(map(_is_a_librarys, noisy)):
            # Such as a client or a file that the script left open. CPython would free those first, in this way.
            # Its first collection puts each object before those that it holds, so a buffer closes before its file.
            gc.collect()
            for name in ("last_type", "last_value", "last_traceback", "last_exc"):
                vars(sys).pop(name, None)
            sys.modules["__main__"] = None  # type: ignore[assignment]
            sys.modules.pop("__mp_main__", None)
            gc.collect()
            noisy = self._noisy_kinds(witness)
        return not noisy

    def _noisy_kinds(self, witness: list[None]) -> set[type]:
        """The types of what could do something as it is freed."""
        # The base's objects are frozen, so these are the step's. If the step froze its own, the witness is missing.
        objects = gc.get_objects()
        if id(witness) not in map(id, objects):
            return {_Generator}
        kinds = set(map(type, objects)) - _PLAIN_TYPES
        kinds = {kind for kind in kinds if hasattr(kind, "__del__") or issubclass(kind, _WEAK)}
        noisy = (
            {type(found) for found in objects if type(found) in kinds and not _is_freed_silently(found)}
            if kinds
            else kinds
        )
        # A kept native module's objects cannot be judged, but one with work left, such as a database, holds a file.
        if self._holds_imports and len(os.listdir("/proc/self/fd")) != 4:
            noisy.add(_IOBase)
        return noisy


def _run_exit_handlers() -> None:
    """CPython blames the running frame for the error of a handler that is written in C, and at exit there is none."""

    def report(failure: Any) -> None:
        is_ours = failure.exc_traceback and failure.exc_traceback.tb_frame.f_globals is globals()
        if is_ours:
            failure = type(failure)((failure[0], failure[1].with_traceback(None), None, *failure[3:]))
        hook(failure)

    hook, sys.unraisablehook = sys.unraisablehook, report
    atexit._run_exitfuncs()
    if sys.unraisablehook is report:
        sys.unraisablehook = hook


def _is_a_librarys(kind: type) -> bool:
    if kind.__module__ == "builtins" or issubclass(kind, _WEAK):
        return False
    file = file_of(sys.modules.get(kind.__module__))
    # Since 3.14 some of the standard library's finalizers import, which fails in CPython's own teardown.
    is_standard = file.startswith(_STANDARD_LIBRARY) and sys.version_info < (3, 14)
    return kind.__module__ != "__main__" and (not file or "-packages/" in file or is_standard)


def _announce_success() -> None:
    """The launcher's `departure.py` looks for this. Closing everything also frees locks before anyone is told."""
    _prctl(15, b"slotrun-exit-0", 0, 0, 0)  # PR_SET_NAME
    _syscall(436, 0, 0x7FFFFFFF, 0)  # close_range


def _libraries() -> tuple[list[bytes], ctypes.c_void_p]:
    """Their paths, and the loader's pointer to the next, which stays null until one more is loaded."""
    paths, entry = [], ctypes.c_void_p()
    native.api.dlinfo(ctypes.c_void_p(native.api._handle), 2, ctypes.byref(entry))  # RTLD_DI_LINKMAP
    while entry.value:
        paths.append(ctypes.c_char_p.from_address(entry.value + ctypes.sizeof(entry)).value or b"")
        entry = ctypes.c_void_p.from_address(entry.value + 3 * ctypes.sizeof(entry))
    return paths, entry


def _has_quiet_exit(library: bytes) -> bool:
    name = library.rpartition(b"-packages/")[2]
    return name == library or name.startswith(_QUIET_PACKAGES) or b"__mypyc." in name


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
