"""Makes a fresh GraalPy context behave like `python3 main.py`.

Nothing here guards anything: the context's settings and its file system do. This only words their refusals.
"""

import _io
import builtins
import os
import site
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import SourceFileLoader

import _slotrun_helper  # type: ignore[import-not-found]
import _slotrun_unclosed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, NoReturn

_HELPER = "agentworks_output"
_USE_CPYTHON = "use the engine auto or cold, which run CPython"
_NATIVE_IN_STDLIB = ("_bz2", "_ctypes", "_sqlite3", "termios")
_FRAMES_SHOWN = 1000


class _BeforeImport:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "java":
            raise ModuleNotFoundError(f"No module named {name!r}; a step cannot reach the JVM's classes", name=name)
        if name == "zoneinfo._tzpath":  # GraalPy is built without it.
            __import__("sysconfig").get_config_vars()["TZPATH"] = os.path.abspath("/usr/share/zoneinfo")


class _NoNativeCode:
    """Asked last, so only about a module that is otherwise missing."""

    @staticmethod
    def find_spec(name: str, path: "Sequence[str] | None" = None, target: object = None) -> None:
        if name in _NATIVE_IN_STDLIB:
            _refuse_native(name)
        stem = name.rpartition(".")[2] + "."
        for folder in sys.path if path is None else path:
            listed = getattr(sys.path_importer_cache.get(folder), "_path_cache", ())
            if any(file.startswith(stem) and file.endswith((".so", ".pyd")) for file in listed):
                _refuse_native(name)


class _StagedHelper:
    """Stands for the helper's folder on the import path, and hands out the copy that is loaded already."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, target: object = None) -> "Any":
        return ModuleSpec(name, self) if name == _HELPER else None  # type: ignore[arg-type]

    def create_module(self, spec: object) -> "Any":
        return _slotrun_helper

    def exec_module(self, module: "Any") -> None:
        package = os.path.join(self._folder, _HELPER)
        vars(module).update(__name__=_HELPER, __package__=_HELPER, __path__=[package], _staged=self._folder)
        module.__file__ = os.path.join(package, "__init__.py")


def _refuse_native(name: str) -> "NoReturn":
    raise ImportError(f"{name} is native code, which the graalpy engine does not load; {_USE_CPYTHON}", name=name)


def _refusal(what: str) -> "Callable[..., NoReturn]":
    def refuse(*arguments: object, **options: object) -> "NoReturn":
        raise PermissionError(1, f"the graalpy engine {what}; {_USE_CPYTHON}")

    return refuse


def _dumps_within_digit_limit(value: object, convert: object, dumps: "Any" = _slotrun_helper._dumps) -> str:
    """GraalPy's encoder writes an integer of any length, where CPython's raises ValueError."""
    text: str = dumps(value, convert)
    limit = sys.get_int_max_str_digits()
    if 0 < limit < len(text) and b"0" * (limit + 1) in text.encode().translate(_slotrun_helper._DIGITS_AS_ZERO):
        __import__("json").loads(text, parse_int=lambda digits: int(digits))
    return text


def prepare() -> None:
    """Runs ahead of the step."""
    for name in ("java", "_slotrun_helper", "_slotrun_unclosed", __name__):
        sys.modules.pop(name, None)
    sys.meta_path.insert(0, _BeforeImport)
    sys.meta_path.append(_NoNativeCode)
    sys.modules["_imp"].create_dynamic = lambda spec, file=None: _refuse_native(spec.name)  # type: ignore[attr-defined]
    no_processes = _refusal("starts no processes")
    vars(__import__("_posixsubprocess")).update(fork_exec=no_processes)
    vars(os).update(system=no_processes, fork=no_processes, execv=no_processes, execve=no_processes)
    _slotrun_unclosed.install()
    _slotrun_helper._dumps = _dumps_within_digit_limit
    site.setquit()
    os.umask(0o007)
    os.environ.clear()
    vars(os).pop("O_TMPFILE", None)  # GraalPy would leave such a file behind.


def rehearse() -> None:
    """GraalPy sets up each built-in type at its first use in a context. With time to spare, that happens here."""
    exec(compile(b"[{'a': True}]", "<rehearsal>", "exec", dont_inherit=True), {})
    _slotrun_helper._encode({"a": [True, 1.5]}, None)
    memoryview(os.urandom(8).hex().encode())[1:]
    with _io.FileIO(__file__) as file:
        os.fstat(file.fileno())
    sys.path_hooks[-1](sys.base_prefix).find_spec("absent")


def compile_library(*sources: str) -> None:
    """Writes bytecode for modules that earlier steps imported. Only a context that has run no step can."""
    sys.dont_write_bytecode = False
    try:
        for source in sources:
            SourceFileLoader("module", source).get_code("module")
    finally:
        sys.dont_write_bytecode = True


def run(kind: str, target: str, arguments: str, environment: str, folder: str) -> int:
    """Returns the exit code. The words of `arguments` and of `environment` each end in a NUL."""
    for variable in environment.split("\0")[:-1]:
        name, _, value = variable.partition("=")
        os.environ[name] = value
    if "TZ" in os.environ:
        __import__("time").tzset()
    os.chdir(folder)
    import_path = [os.path.abspath(entry) for entry in os.environ["PYTHONPATH"].split(os.pathsep)]
    sys.path_importer_cache[import_path[0]] = _StagedHelper(import_path[0])
    sys.path[:0] = import_path
    output_folder = os.environ.get("STEP_OUTPUT_DIR", "")
    sys.argv[:] = [{"SCRIPT": target, "CODE": "-c", "MODULE": "-m"}[kind], *arguments.split("\0")[:-1]]
    try:
        _run_main(kind, target)
        status = 0
    except SystemExit as stop:
        status = _status_of(stop)
    except BaseException as error:
        if type(error).__module__ == "polyglot":
            raise  # It is the JVM's, as from os._exit.
        status = _report(error)
        _leave_report(error, import_path[0], output_folder)
    return _finish(status)


def _run_main(kind: str, target: str) -> None:
    main = sys.modules["__main__"] = type(sys)("__main__")
    names = vars(main)
    names.update(__builtins__=builtins, __annotations__={})
    if kind == "CODE":
        sys.path.insert(0, "")
        exec(compile(target, "<string>", "exec", dont_inherit=True), names)
    elif kind == "MODULE":
        sys.path.insert(0, os.getcwd())
        __import__("runpy")._run_module_as_main(target)
    else:
        path = os.path.join(os.getcwd(), target)
        try:
            with _io.FileIO(path) as file:
                source = file.readall()
        except OSError as error:
            print(f"python3: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
            raise SystemExit(2) from None
        beside = os.path.dirname(os.path.realpath(path) if os.path.islink(path) else os.path.abspath(path))
        sys.path.insert(0, beside)
        sys.path_importer_cache[beside] = sys.path_hooks[-1](beside)  # It is a folder, so zipimport need not look.
        names.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        exec(compile(source, path, "exec", dont_inherit=True), names)


def _status_of(stop: SystemExit) -> int:
    if stop.code is None or isinstance(stop.code, int):
        return (stop.code or 0) & 0xFF
    print(stop.code, file=sys.stderr)
    return 1


def _report(error: BaseException) -> int:
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    error.__traceback__ = last = trace
    while last and last.tb_next:
        if last.tb_next.tb_frame.f_globals is globals():
            last.tb_next = None
        elif last.tb_next.tb_frame.f_globals is vars(_slotrun_unclosed):
            last.tb_next = last.tb_next.tb_next
            continue
        last = last.tb_next
    if isinstance(error, ModuleNotFoundError) and error.msg == f"No module named {error.name!r}":
        error.msg += f"; the graalpy engine sees none of CPython's packages, so put it on PYTHONPATH, or {_USE_CPYTHON}"
    elif isinstance(error, OSError) and str(error).endswith(" was excluded"):
        error.args = (f"the graalpy engine has no sockets; {_USE_CPYTHON}",)
    try:
        if sys.excepthook is sys.__excepthook__:
            _print_traceback(error)
        else:
            sys.excepthook(type(error), error, trace)
    except SystemExit as stop:
        return _status_of(stop)
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def _leave_report(error: BaseException, staged: str, output_folder: str) -> None:
    endings = __import__("_slotrun_endings")
    if path := endings.report_path(staged, output_folder):
        endings.report(error, path, _print_traceback)


def _print_traceback(error: BaseException) -> None:
    # The step's own token.py, say, must not break its traceback.
    sys.path[:] = [entry for entry in sys.path if entry.startswith(sys.base_prefix)]
    for name in ("traceback", "linecache", "tokenize", "token", "textwrap", "ast"):
        if not getattr(sys.modules.get(name), "__file__", sys.base_prefix).startswith(sys.base_prefix):
            del sys.modules[name]
    __import__("traceback").print_exception(error, limit=_FRAMES_SHOWN)


def _finish(status: int) -> int:
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    if atexit := sys.modules.get("atexit"):
        atexit._run_exitfuncs()
    _slotrun_unclosed.finish()
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except Exception:
            status = 120
    return status
