"""Runs a script as `__main__` and ends the process, as CPython's own main function does."""

from __future__ import annotations

import _thread
import _weakref
import atexit
import ctypes
import gc
import os
import sys
from typing import Any, NoReturn

from . import kernel
from .shelf import Shelf

python_api = ctypes.PyDLL(None)
python_api.fopen.restype = ctypes.c_void_p
_run_file = python_api.PyRun_FileExFlags
_run_file.restype = ctypes.py_object
_run_file.argtypes = (
    *(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int),
    *(ctypes.py_object, ctypes.py_object, ctypes.c_int, ctypes.c_void_p),
)
_run_text = python_api.PyRun_StringFlags
_run_text.restype = ctypes.py_object
_run_text.argtypes = (ctypes.c_char_p, ctypes.c_int, ctypes.py_object, ctypes.py_object, ctypes.c_char_p)
_leave_level, _exit = python_api.Py_LeaveRecursiveCall, python_api.exit

_FILE_INPUT = 257
# Since 3.10, -c ignores a coding comment.
_FLAGS_OF_C = bytes((ctypes.c_int * 2)(0x800 if sys.version_info >= (3, 10) else 0, sys.version_info[1]))
_SourceFileLoader = sys.modules["_frozen_importlib_external"].SourceFileLoader
_IOBase = sys.modules["_io"]._IOBase
_Anything, _SystemExit = BaseException, SystemExit
_Generator = type(_ for _ in ())
_QUICK_EXIT_IS_TESTED = sys.version_info < (3, 14)

# Native modules whose objects do nothing that shows when they are freed.
_QUIET_NATIVE_MODULES = frozenset(
    "_bisect _blake2 _contextvars _csv _datetime _decimal _hashlib _heapq _json _locale _md5 _opcode _pickle _queue "
    "_random _sha1 _sha2 _sha256 _sha3 _sha512 _statistics _string _tokenize _typing _uuid _weakref _zoneinfo _ast "
    "_bz2 _lzma _posixsubprocess _socket array binascii cmath errno fcntl grp pwd select unicodedata zlib".split()
)
_QUIET_CALLBACK_MODULES = ("weakref", "_weakrefset", "_frozen_importlib", "importlib._bootstrap", "threading")


class Script:
    def __init__(self, shelf: Shelf, fresh: set[str]) -> None:
        self._shelf, self._fresh = shelf, fresh
        self._exit_callbacks = atexit._ncallbacks()
        self._launcher_main = sys.modules["__main__"]
        self._blank_main = {name: value for name, value in vars(self._launcher_main).items() if name.startswith("__")}

    def run(self, path: str, code: str | None) -> NoReturn:
        """`code` is the text after -c, or None to run the file."""
        witness: list[None] = []
        status = self._execute(path, code)
        # Tearing the interpreter down takes longer than a small step. It is skipped only if nothing could tell.
        try:
            if _QUICK_EXIT_IS_TESTED and not _thread._count() and atexit._ncallbacks() == self._exit_callbacks:
                if "threading" in sys.modules:
                    sys.modules["threading"]._shutdown()
                atexit._run_exitfuncs()
                if 0 <= status < 256 and self._teardown_is_silent(witness) and _flush():
                    _exit(status)
        except _Anything:
            pass  # The step replaced something that the check relies on.
        # Nothing beneath catches this, so CPython finalizes as it would have, with no frame of ours left.
        raise _SystemExit(status)

    def rehearse(self) -> None:
        names: dict[str, object] = {}
        _run_text(b"from sys import intern\nlen({intern('sample'): True})\n", _FILE_INPUT, names, names, None)
        _flush()
        self._teardown_is_silent([])

    def _execute(self, path: str, code: str | None) -> int:
        """Holds the only references to `__main__` outside the interpreter, so they are gone before it is freed."""
        main = sys.modules["__main__"] = type(sys)("__main__")
        names = vars(main)
        names.update(self._blank_main)
        if "__annotations__" in names:
            names["__annotations__"] = {}
        _forget_own_depth()
        try:
            if code is None:
                path = path if path.startswith("/") else f"{os.getcwd()}/{path}"
                names.update(__file__=path, __cached__=None, __loader__=_SourceFileLoader("__main__", path))
                name = os.fsencode(path)
                _run_file(_open(name), name, _FILE_INPUT, names, names, 1, None)
            else:
                if sys.version_info >= (3, 13):
                    _remember_source(code)
                _run_text((code + "\n").encode(), _FILE_INPUT, names, names, _FLAGS_OF_C)
            failure = None
        except SystemExit as stop:
            return _status_of(stop)
        except BaseException as error:
            failure = _without_own_frame(error)
        status = _report(failure) if failure else 0
        if code is None:
            names.pop("__file__", None)
            names.pop("__cached__", None)
        return status

    def _teardown_is_silent(self, witness: list[None]) -> bool:
        for name, module in list(sys.modules.items()):
            if name not in self._fresh and not self._shelf.holds(name) and name not in _QUIET_NATIVE_MODULES:
                if name in sys.builtin_module_names or _is_extension(module):
                    return False
        # The zygote's objects are frozen, so these are the step's. If the step froze its own, the witness is missing.
        objects = gc.get_objects()
        noisy = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__") or issubclass(kind, _WEAK)}
        if noisy and not all(_is_freed_silently(found) for found in objects if type(found) in noisy):
            return False
        return id(witness) in map(id, objects)


_WEAK = (_weakref.ReferenceType, _weakref.ProxyType, _weakref.CallableProxyType)


def _is_extension(module: object) -> bool:
    # Not getattr: that would make a lazily loaded module load.
    return type(module) is type(sys) and str(vars(module).get("__file__")).endswith(".so")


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


def _open(name: bytes) -> int:
    file: int | None = python_api.fopen(name, b"rbe")
    if file is None:
        _write_error(f"{sys.executable}: can't open file {os.fsdecode(name)!r}\n")
        raise SystemExit(2)
    return file


def _remember_source(code: str) -> None:
    """Since 3.13, a traceback shows the lines of -c."""
    linecache = __import__("linecache")
    if hasattr(linecache, "_interactive_cache"):
        linecache._interactive_cache.clear()
        linecache._register_code(compile(code + "\n", "<string>", "exec", dont_inherit=True), code + "\n", "<string>")
    else:
        linecache._register_code("<string>", code + "\n", "<string>")


def _forget_own_depth() -> None:
    """Gives the script the whole recursion limit."""
    if sys.version_info < (3, 12):
        frame: Any = sys._getframe()
        while frame:
            _leave_level()
            frame = frame.f_back


def _without_own_frame(error: BaseException) -> BaseException:
    return error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)


def _show(error: BaseException) -> None:
    sys.__excepthook__(type(error), _without_own_frame(error), error.__traceback__)


def _report(error: BaseException) -> int:
    details = (type(error), error, error.__traceback__)
    sys.last_type, sys.last_value, sys.last_traceback = details
    if sys.version_info >= (3, 12):
        sys.last_exc = error
    try:
        sys.excepthook(*details)
    except SystemExit as stop:
        return _status_of(stop)
    except BaseException as second:
        _write_error("Error in sys.excepthook:\n")
        _show(second)
        _write_error("\nOriginal exception was:\n")
        sys.__excepthook__(*details)
    return 128 + 2 if type(error) is KeyboardInterrupt else 1


def _status_of(stop: SystemExit) -> int:
    if stop.code is None or isinstance(stop.code, int):
        return int(stop.code or 0)
    try:
        text = str(stop.code)
    except BaseException:
        text = ""
    _write_error(text + "\n")
    return 1


def _write_error(text: str) -> None:
    try:
        sys.stderr.write(text)
    except BaseException:
        kernel.libc.dprintf(2, b"%s", text.encode(errors="backslashreplace"))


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
