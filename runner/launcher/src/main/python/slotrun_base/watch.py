"""Follows imports from inside: which module needs which, and what each does that makes no system call.

It starts before any other import, so it uses only what a fresh interpreter has.
"""

from __future__ import annotations

import builtins
import itertools
import sys

from .traces import Traces, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_machinery: Any = sys.modules["_frozen_importlib"]
_Module = type(sys)


def lineage(name: str) -> list[str]:
    """The packages above a module."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts))]


def _set_initializing(spec: object, value: bool) -> None:
    vars(spec)["_initializing"] = value


class Watch:
    def __init__(self) -> None:
        # A module cannot be kept without those that it uses. Those that it shows only become visible with it.
        self.uses: dict[str, set[str]] = {}
        self.shows: dict[str, set[str]] = {}
        self.entered: dict[str, None] = {}
        self.traces = Traces()
        self._running = [""]
        self._known = set(sys.modules)
        self._import, self._find, self._load = builtins.__import__, _machinery._find_and_load, _machinery._load_unlocked
        self._last = ""
        self._is_on = False

    def start(self) -> None:
        self._is_on = True
        vars(builtins)["__import__"] = self._on_import
        _machinery._find_and_load, _machinery._load_unlocked = self._on_find, self._on_load
        _machinery.ModuleSpec._initializing = property(self._on_check, _set_initializing)

    def stop(self) -> None:
        self._is_on = False
        builtins.__import__ = self._import
        _machinery._find_and_load, _machinery._load_unlocked = self._find, self._load
        del _machinery.ModuleSpec._initializing

    def run_as(self, name: str, action: Callable[[], Any]) -> Any:
        """Charges all that `action` does to the module `name`."""
        self._take_stock()
        self.entered[name] = None
        self._running.append(name)
        self.traces.enter(name)
        try:
            return action()
        finally:
            self._known.add(name)
            self._take_stock()
            self._running.pop()
            self.traces.leave(self._running[-1])

    def _take_stock(self) -> None:
        """A name such as `os.path` gets into `sys.modules` by the hand of another module, and belongs to that."""
        current = self._running[-1]
        # A module moves to the end of `sys.modules` when it has loaded, so what is new lies behind the last of those.
        recent = itertools.takewhile(lambda name: name != self._last, reversed(sys.modules))
        for name in {*recent} - self._known - {*self._running}:
            self._known.add(name)
            if current:
                self.uses.setdefault(name, set()).add(current)
                self.uses.setdefault(current, set()).add(name)
        self._last = next(name for name in reversed(sys.modules) if name not in self._running)
        self.traces.take_stock()

    def _on_load(self, spec: Any) -> Any:
        return self.run_as(spec.name, lambda: self._load(spec))

    def _on_find(self, name: str, importer: Any) -> Any:
        # One that is loaded is asked for by `import_module`; else it may be the package above the one that is wanted.
        if name not in lineage(self._running[-1]) or sys._getframe(1).f_code.co_name == "_gcd_import":
            self._need(name)
        return self._find(name, importer)

    def _on_check(self, spec: Any) -> Any:
        """This look is the only sign of an import, by native code, of a module that is loaded."""
        if sys._getframe(1).f_code.co_name == "_call_with_frames_removed" and spec.name not in self._running:
            self._need(spec.name)
        return vars(spec).get("_initializing", False)

    def _on_import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        found = self._import(name, globals, locals, fromlist, level)
        if self._is_on:
            if level:
                name = _machinery._resolve_name(name, _machinery._calc___package__(globals), level)
            for item in fromlist or [""]:
                part = sys.modules.get(f"{name}.{item}")
                is_submodule = part is not None and isinstance(found, _Module) and vars(found).get(item, part) is part
                self._need(f"{name}.{item}" if is_submodule else name)
        return found

    def _need(self, name: str) -> None:
        current = self._running[-1]
        own = lineage(current)
        needed = {name, *(package for package in lineage(name) if package not in own)} - {current}
        self.uses.setdefault(current, set()).update(needed)
        self.traces.may_patch(name)
        if name == "__main__":
            tell("acts", "imports __main__")
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen", "slotrun_")):
            frame = frame.f_back
        # A function that imports may keep what it got, and hand it out later with no import.
        home = frame.f_globals.get("__name__")
        if isinstance(home, str) and home != current:
            self.shows.setdefault(home, set()).add(name)
