"""Runs cells in IPython. agent/contexts.py describes what it reads and writes."""

from __future__ import annotations

import base64
import functools
import importlib.machinery
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import chart_data
from IPython.core.display_functions import display
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

_FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "slotrun/data": "data",
    "slotrun/chart": "chart",
}
_events = open(os.dup(3), "wb")
_cells = open(os.dup(3), "rb")
_sending = threading.Lock()
_PID = os.getpid()


def _plain(value: Any) -> Any:
    """What JSON can hold: no NaN, and nothing of numpy's or pandas'."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if value is None or isinstance(value, (str, int)):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return _plain(value.tolist()) if type(value).__module__ == "numpy" and hasattr(value, "tolist") else str(value)


def _emit(**event: Any) -> None:
    line = json.dumps(_plain(event)).encode() + b"\n"
    for stream in (sys.stdout, sys.stderr):
        if stream and not getattr(stream, "closed", False):
            stream.flush()
    # An interrupt must not cut a line in two.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with _sending:
            _events.write(line)
            _events.flush()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _emit_result(bundle: dict[str, Any], is_main: bool) -> None:
    known = {_FIELDS[kind]: value for kind, value in bundle.items() if kind in _FIELDS}
    extra = {kind: value for kind, value in bundle.items() if kind not in _FIELDS}
    _emit(type="result", is_main_result=is_main, **known, **({"extra": extra} if extra else {}))


def _structured(value: Any) -> dict[str, Any]:
    """The forms that E2B's clients expect beside IPython's own."""
    pandas, figures = sys.modules.get("pandas"), sys.modules.get("matplotlib.figure")
    if pandas and isinstance(value, pandas.DataFrame):
        return {"slotrun/data": {str(name): column.tolist() for name, column in value.items()}}
    if figures and isinstance(value, figures.Figure):
        return {"slotrun/chart": chart_data.describe(value)}
    return {"application/json": _plain(value)} if type(value) in (dict, list) else {}


class _Hook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        _emit_result(format_dict, True)


class _Publisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *_arguments: Any, **_options: Any) -> None:
        _emit_result(data, False)

    def clear_output(self, wait: bool = False) -> None:
        pass


class _Shell(InteractiveShell):
    def enable_gui(self, gui: Any = None) -> None:
        """matplotlib calls this when it picks the inline backend, which needs no event loop."""

    def ask_exit(self) -> None:
        raise SystemExit

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        _emit(type="error", name=etype.__name__, value=str(evalue), traceback="\n".join(stb))

    def show_usage_error(self, exc: Exception) -> None:
        self._showtraceback(type(exc), exc, [f"UsageError: {exc}"])

    system = InteractiveShell.system_raw


def _new_shell() -> Any:
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}})
    shell = _Shell.instance(config=config, displayhook_class=_Hook, display_pub_class=_Publisher)
    formatter = shell.display_formatter
    formatter.active_types = formatter.format_types
    own_format = formatter.format

    def format_with_structure(value: Any, *arguments: Any, **options: Any) -> Any:
        bundle, metadata = own_format(value, *arguments, **options)
        try:
            return {**_structured(value), **bundle} if bundle else bundle, metadata
        except Exception:
            # An odd figure or a list that holds itself still has its other forms.
            return bundle, metadata

    formatter.format = format_with_structure
    return shell


class _ShowSavedImages:
    """As at E2B, saving a PIL image under a name shows it too. This waits for the import, which few cells make."""

    def find_spec(self, name: str, path: Any, _target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == "PIL.Image" else None
        if spec:
            spec.loader.exec_module = functools.partial(self._load, spec.loader.exec_module)
        return spec

    @staticmethod
    def _load(execute: Any, module: Any) -> None:
        execute(module)
        save = module.Image.save

        @functools.wraps(save)
        def save_and_show(image: Any, fp: Any, *arguments: Any, **options: Any) -> None:
            save(image, fp, *arguments, **options)
            # A figure has a result of its own, and a forked worker's events could cut into the kernel's.
            of_figure = sys._getframe(1).f_globals.get("__name__", "").startswith("matplotlib")
            if isinstance(fp, str) and not of_figure and os.getpid() == _PID:
                display(image)

        module.Image.save = save_and_show


def _read_fields() -> Iterator[str]:
    rest = b""
    while chunk := _cells.read1(1 << 16):
        *fields, rest = (rest + chunk).split(b"\0")
        yield from (field.decode() for field in fields)


@contextmanager
def _running(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, lambda *_: None)
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def main() -> None:
    os.close(3)
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    sys.path[0] = ""
    sys.meta_path.insert(0, _ShowSavedImages())
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    shell, fields = _new_shell(), _read_fields()
    _emit(type="end")
    for code in fields:
        variables = dict(pair.split("=", 1) for pair in iter(fields.__next__, ""))
        try:
            with _running(variables):
                shell.run_cell(code, store_history=True)
        except KeyboardInterrupt:
            pass
        _emit(type="end")


if __name__ == "__main__":
    main()
