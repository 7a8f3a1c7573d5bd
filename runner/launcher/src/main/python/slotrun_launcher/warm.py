"""Turns a fork of the zygote into what `python3 script.py` or `python3 -c` would have been, or says that it cannot."""

from __future__ import annotations

import _imp
import ctypes
import os
import site
import sys
from typing import Any, NamedTuple, NoReturn

from . import kernel, script
from .quick_exit import QuickExit
from .settings import START_ENVIRONMENT
from .shelf import Shelf, module_names
from .wire import Call, Request

_HELPER = "agentworks_output"
# Its sitecustomize only has the .pth files of a step's packages read, which `run` does in its place.
_PACKAGE_START = "/slotrun-start"
# Read by the loader, libc, CPython, a start-up hook or a native library while it starts.
_START_UP_PREFIXES = (
    *("LD_", "LC_", "LANG", "TZ", "MALLOC_", "GLIBC_", "GCONV_", "LOCPATH", "OPENSSL_"),
    *("PYTHON", "__PYVENV", "SETUPTOOLS_", "COVERAGE_", "COV_CORE_", "VIRTUALENV_"),
)
_NATIVE_PREFIXES = ("OMP_", "OPENBLAS_", "MKL_", "NPY_", "NUMEXPR_", "GOTO_", "ARROW_", "CUDA_")
_APPLIED_HERE = {"PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PYTHONUSERBASE", "HOME"}
_ALWAYS_DIFFERENT = {"PATH", "PWD", "SHELL", "TMPDIR", "USER", "XDG_CACHE_HOME"}
_PathBuffer = ctypes.c_char * 4096


class _Invocation(NamedTuple):
    no_bytecode: bool
    code: str | None
    argv: list[str]


def _parse(argv: list[str]) -> _Invocation | None:
    """None for any flag but -B and -u, and for anything to run but -c or a .py file."""
    flags, rest = "", argv[1:]
    while rest and len(rest[0]) > 1 and rest[0][0] == "-" and not rest[0][1:].strip("Bu"):
        flags += rest.pop(0)
    if len(rest) > 1 and rest[0] == "-c":
        return _Invocation("B" in flags, rest[1], ["-c", *rest[2:]]) if sys.version_info < (3, 14) else None
    if rest and rest[0].endswith(".py") and rest[0][0] != "-":
        return _Invocation("B" in flags, None, rest)
    return None


class Interpreter:
    def __init__(self, shelf: Shelf, fresh: set[str], preload: list[str]) -> None:
        # A start-up hook that prints would have to print for every step.
        self._starts_silently = not kernel.bytes_in_pipe(1)
        self._helper: Any = __import__(_HELPER)
        self._helper_source = kernel.read_file(str(self._helper.__file__))
        self._helper_code = [value.__code__ for value in vars(self._helper).values() if hasattr(value, "__code__")]
        del sys.modules[_HELPER], sys.path[0]
        self._path = list(sys.path)
        self._site_folders = [(folder, _changed_at(folder)) for folder in self._path if folder.endswith("-packages")]
        self._user_site_at = next((at for at, folder in enumerate(self._path) if folder.endswith("-packages")), 0)
        self._started_with = {name.partition(".")[0] for name in fresh} | {"sitecustomize", "usercustomize"}
        self._started_with -= {"__main__", *sys.builtin_module_names}
        self._sensitive = _START_UP_PREFIXES + (_NATIVE_PREFIXES if preload else ())
        self._read_by_preloads: set[str] = set()
        preloaded = self._preload(shelf, preload)
        self._preloaded = {_HELPER} | preloaded
        self._shelf = shelf if preload else None
        self._python_path: list[str] = []
        self._user_site: list[str] = []
        self._starts: dict[int, tuple[_Invocation, str]] = {}
        self._numpy_random = sys.modules.get("numpy.random")
        self._script = script.Script(QuickExit(preloaded))
        shelf.hide(fresh, __name__.partition(".")[0])

    def _preload(self, shelf: Shelf, modules: list[str]) -> set[str]:
        """Returns the top-level names that were loaded. Notes each variable that was read meanwhile."""
        environ: Any = type(os.environ)
        read = environ.__getitem__

        def noting(mapping: object, name: str) -> Any:
            self._read_by_preloads.add(name)
            return read(mapping, name)

        loaded: set[str] = set()
        environ.__getitem__ = noting
        for module in modules:
            try:
                loaded |= shelf.load(module)
            except Exception as error:
                raise SystemExit(f"cannot preload {module}: {error}; install it for {sys.executable}") from None
        environ.__getitem__ = read
        self._read_by_preloads -= _ALWAYS_DIFFERENT
        return {name.partition(".")[0] for name in loaded}

    def adopt(self, request: Request) -> bool:
        """Takes on the request's environment, if every call can run here as it would in a new interpreter."""
        if not self._starts_silently:
            return False
        for name, value in request.env.items():
            if name not in _APPLIED_HERE and START_ENVIRONMENT.get(name) != value:
                if name.startswith(self._sensitive) or name in self._read_by_preloads:
                    return False
        _set_environment(request.env)
        if request.env.get("HOME") != START_ENVIRONMENT["HOME"] or "PYTHONUSERBASE" in request.env:
            site.USER_BASE = site.USER_SITE = None
        site.getusersitepackages()
        return self.suits(request)

    def suits(self, request: Request) -> bool:
        """The checks that depend on files. `run` uses what they found."""
        for folder, then in self._site_folders:
            if _changed_at(folder) != then:
                return False
        self._python_path, self._user_site = _python_path(request), _user_site()
        if len(self._python_path) > 1 or self._user_site:
            own = [entry for entry in self._python_path[1:] if not entry.endswith(_PACKAGE_START)]
            early = module_names(own + self._user_site)
            if early is None or early & (self._started_with | self._preloaded) or (self._user_site and "" in early):
                return False
        for call in request.calls:
            invocation = _parse(call.argv)
            if invocation is None or (invocation.code is None and not _is_readable_file(invocation.argv[0])):
                return False
            first_entry = _first_path_entry(invocation)
            beside = module_names([first_entry])
            if beside is None or beside & self._preloaded:
                return False
            self._starts[id(call)] = invocation, first_entry
        return True

    def reseed(self) -> None:
        if self._numpy_random:
            self._numpy_random.seed()

    def rehearse(self) -> None:
        """Does what follows `suits` in a small step, as far as that changes nothing."""
        self._install_helper(self._python_path[0] if self._python_path else "")
        self._helper._encode({"sample": [True, 1]}, None)
        os.path.basename(os.path.join(os.environ.get("HOME", ""), os.urandom(8).hex()))
        self._script.rehearse()
        if self._shelf:
            self._shelf.rehearse()

    def run(self, call: Call, request: Request) -> NoReturn:
        invocation, first_entry = self._starts[id(call)]
        python_path, at = self._python_path, self._user_site_at
        later = dict.fromkeys([*python_path, *self._path[:at], *self._user_site, *self._path[at:]])
        sys.path[:] = later
        sys.argv = invocation.argv
        if sys.version_info >= (3, 10):
            sys.orig_argv = call.argv
        if getattr(sys, "_base_executable", None) == sys.executable:
            vars(sys)["_base_executable"] = call.program
        sys.executable = call.program
        from_environment = request.env.get("PYTHONDONTWRITEBYTECODE", "") not in ("", "0")
        sys.dont_write_bytecode = invocation.no_bytecode or from_environment
        if sys.dont_write_bytecode:
            _set_dont_write_bytecode_flag()
        if python_path:
            self._install_helper(python_path[0])
        for entry in python_path:
            if entry.endswith(_PACKAGE_START):
                site.addsitedir(f"{os.path.dirname(entry)}/site")
        sys.path.insert(0, first_entry)
        self._script.run(invocation.argv[0], invocation.code)

    def _install_helper(self, staged: str) -> None:
        """Stands in for importing the staged helper, if that is the very source that is loaded here."""
        helper, package = self._helper, f"{staged}/{_HELPER}"
        source = f"{package}/__init__.py"
        try:
            if kernel.read_file(source) != self._helper_source:
                return
        except OSError:
            return
        helper._staged = staged
        helper.__file__ = helper.__spec__.origin = helper.__loader__.path = source
        helper.__cached__ = helper.__spec__.cached = f"{package}/__pycache__/{helper.__cached__.rpartition('/')[2]}"
        helper.__path__[:] = [package]
        for code in self._helper_code:
            _imp._fix_co_filename(code, source)  # type: ignore[attr-defined]
        sys.modules[_HELPER] = helper


def _set_environment(variables: dict[str, str]) -> None:
    """As `os.environ.update`, which passes each variable through five Python functions."""
    known = vars(os.environ)["_data"]
    for name, value in variables.items():
        key, content = kernel.encoded(name), kernel.encoded(value)
        if known.get(key) != content:
            os.putenv(key, content)
            known[key] = content


def _python_path(request: Request) -> list[str]:
    entries = request.env.get("PYTHONPATH")
    return [os.path.abspath(entry) for entry in entries.split(":")] if entries else []


def _user_site() -> list[str]:
    return [site.USER_SITE] if site.ENABLE_USER_SITE and site.USER_SITE and os.path.isdir(site.USER_SITE) else []


def _first_path_entry(invocation: _Invocation) -> str:
    if invocation.code is not None:
        return ""
    resolved = _PathBuffer()
    kernel.libc.realpath(kernel.encoded(invocation.argv[0]), resolved)
    return os.path.dirname(os.fsdecode(resolved.value))


def _is_readable_file(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _changed_at(folder: str) -> int:
    """A package installed since the zygote started may have brought a .pth file, or replaced a preloaded one."""
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return -1


def _set_dont_write_bytecode_flag() -> None:
    # `subprocess` and `multiprocessing` pass sys.flags on to the interpreters that they start.
    fields = [field.partition("=")[0] for field in repr(sys.flags).partition("(")[2].split(", ")]
    index = ctypes.c_ssize_t(fields.index("dont_write_bytecode"))
    kernel.python_api.Py_IncRef(ctypes.py_object(1))
    kernel.python_api.PyStructSequence_SetItem(ctypes.py_object(sys.flags), index, ctypes.py_object(1))
