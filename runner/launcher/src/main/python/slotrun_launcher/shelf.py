"""Modules that are loaded ahead of a step, and kept out of its sight until it imports them.

Had they stayed in `sys.modules`, a step's own `json.py`, or a folder that it adds to `sys.path`, could not shadow them.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# Each needs some of those before it and none after it.
_COMMON = ("math", "collections", "functools", "re", "json", "contextlib", "typing", "struct")
_ModuleSpec = sys.modules["_frozen_importlib"].ModuleSpec


class Shelf:
    """An import hook. Importing a module takes it off the shelf along with all that were loaded before it."""

    def __init__(self) -> None:
        self._batches: list[dict[str, ModuleType]] = []
        self._batch_of: dict[str, int] = {}
        self._detached: dict[str, dict[str, object]] = {}
        self._taken = 0
        self._own_path: set[str] = set()

    def load_common(self) -> None:
        for name in _COMMON:
            self.load(name)

    def load(self, name: str) -> set[str]:
        """Imports a module, and returns the names of all that this added."""
        self._close_batch()
        __import__(name)
        return self._close_batch()

    def hide(self, fresh: set[str], private: str) -> None:
        """Leaves only the modules of a fresh interpreter visible. Those of the package `private` go for good."""
        self._close_batch()
        for name in set(sys.modules) - fresh:
            del sys.modules[name]
        for name in list(self._batch_of):
            if name in fresh or name.partition(".")[0] == private:
                del self._batches[self._batch_of.pop(name)][name]
        for name, batch in self._batch_of.items():
            # `import collections` alone gives no `collections.abc`.
            parent, _, child = name.rpartition(".")
            if self._batch_of.get(parent, batch) < batch:
                names = vars(self._batches[self._batch_of[parent]][parent])
                if names.get(child) is self._batches[batch][name]:
                    self._detached[name] = names
                    del names[child]
        self._own_path = set(sys.path)
        sys.meta_path.insert(0, self)

    def _close_batch(self) -> set[str]:
        batch = {name: module for name, module in sys.modules.items() if name not in self._batch_of}
        self._batch_of.update(dict.fromkeys(batch, len(self._batches)))
        self._batches.append(batch)
        return set(batch)

    def rehearse(self) -> None:
        """Writes the pages that taking everything would: those of each name's and each module's reference count."""
        for batch in self._batches:
            batch.copy()

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        last = self._batch_of.get(name, -1)
        # Any other caller, such as importlib.util.find_spec, wants the real spec.
        if last < self._taken or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return None
        due = self._batches[self._taken : last + 1]
        added = [folder for folder in sys.path if isinstance(folder, str) and folder not in self._own_path]
        names = module_names(added)
        if names is None or any(
            self._taken <= self._batch_of.get(known, -1) <= last for known in [*names, *sys.modules]
        ):
            self._taken = len(self._batches)
            return None
        for submodule, parent in self._detached.items():
            batch = self._batch_of[submodule]
            if self._taken <= batch <= last:
                parent[submodule.rpartition(".")[2]] = self._batches[batch][submodule]
        self._taken = last + 1
        spec: ModuleSpec = _ModuleSpec(name, _Handover(due))
        return spec


class _Handover:
    """A loader. The import system returns whatever it finds in `sys.modules` afterwards."""

    def __init__(self, batches: list[dict[str, ModuleType]]) -> None:
        self._batches = batches

    def create_module(self, _spec: object) -> None:
        return None

    def exec_module(self, _module: object) -> None:
        for batch in self._batches:
            sys.modules.update(batch)


def module_names(folders: list[str]) -> set[str] | None:
    """Every top-level name that these path entries may supply, with "" for a .pth file. None if one is a zip file."""
    names = set()
    for folder in folders:
        try:
            entries = os.listdir(folder or ".")
        except NotADirectoryError:
            return None
        except (OSError, ValueError):
            continue
        for entry in entries:
            name, dot, rest = entry.partition(".")
            if entry.endswith(".pth"):
                names.add("")
            elif name and (not dot or rest in ("py", "pyc") or entry.endswith(".so")):
                names.add(name)
    return names
