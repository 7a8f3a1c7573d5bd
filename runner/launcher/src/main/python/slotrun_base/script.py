"""Runs a script as `__main__` and ends the process, as CPython's own main function does."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import NoReturn

from . import native
from .native import api as python_api
from .order import Report
from .quick_exit import QuickExit

python_api.fopen.restype = python_api.PyThreadState_Get.restype = ctypes.c_void_p
_run_file = python_api.PyRun_FileExFlags
_run_file.restype = ctypes.py_object
_run_file.argtypes = (
    *(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int),
    *(ctypes.py_object, ctypes.py_object, ctypes.c_int, ctypes.c_void_p),
)
_run_text = python_api.PyRun_StringFlags
_run_text.restype = ctypes.py_object
_run_text.argtypes = (ctypes.c_char_p, ctypes.c_int, ctypes.py_object, ctypes.py_object, ctypes.c_char_p)
_leave_level = python_api.Py_LeaveRecursiveCall

_ThreadState = ctypes.c_int * 32
_FILE_INPUT = 257
# Since 3.10, -c ignores a coding comment.
_FLAGS_OF_C = bytes((ctypes.c_int * 2)(0x800 if sys.version_info >= (3, 10) else 0, sys.version_info[1]))
_SourceFileLoader = sys.modules["_frozen_importlib_external"].SourceFileLoader
_CACHED = {"__cached__": None} if sys.version_info < (3, 15) else {}
_Anything, _SystemExit = BaseException, SystemExit


class Script:
    def __init__(self, quick_exit: QuickExit) -> None:
        self._quick_exit = quick_exit
        self._base_main = sys.modules["__main__"]
        self._blank_main = {name: value for name, value in vars(self._base_main).items() if name[:2] == "__"}

    def run(self, path: str, code: str | None, report: Report) -> NoReturn:
        """`code` is the text after -c, or None to run the file."""
        witness: list[None] = []
        status = self._execute(path, code)
        try:
            self._quick_exit.attempt(status, witness, report)
        except _Anything:
            pass  # The step replaced something that the check relies on.
        # Nothing beneath catches this, so CPython finalizes as it would have, with no frame of ours left.
        raise _SystemExit(status)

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
                names.update(__file__=path, **_CACHED, __loader__=_SourceFileLoader("__main__", path))
                name = native.encoded(path)
                _run_file(_open(name), name, _FILE_INPUT, names, names, 1, None)
            elif sys.version_info >= (3, 13):
                compiled = compile(code + "\n", "<string>", "exec", dont_inherit=True)
                _remember_source(compiled, code)
                exec(compiled, names)
            else:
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


def _open(name: bytes) -> int:
    file: int | None = python_api.fopen(name, b"rbe")
    if file is None:
        _write_error(f"{sys.executable}: can't open file {os.fsdecode(name)!r}\n")
        raise SystemExit(2)
    return file


def _remember_source(compiled: object, code: str) -> None:
    """Since 3.13, a traceback shows the lines of -c."""
    linecache = __import__("linecache")
    if hasattr(linecache, "_interactive_cache"):
        linecache._interactive_cache.clear()
        linecache._register_code(compiled, code + "\n", "<string>")
    else:
        linecache._register_code("<string>", code + "\n", "<string>")


def _forget_own_depth() -> None:
    """Gives the script the whole recursion limit."""
    depth, frame = 1, sys._getframe()
    while frame.f_back:
        depth, frame = depth + 1, frame.f_back
    if sys.version_info < (3, 12):
        for _ in range(depth):
            _leave_level()
        return
    # No function does this any more. The thread's state holds the levels that are left, and next to them the limit.
    state, limit = _ThreadState.from_address(python_api.PyThreadState_Get()), sys.getrecursionlimit()
    for at in range(len(state) - 1):
        if state[at : at + 2] == [limit - depth, limit]:
            state[at] = limit - 1
            return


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
        python_api.dprintf(2, b"%s", text.encode(errors="backslashreplace"))
