"""A sandbox's cgroups. They lie outside the launcher's own, which go when it does."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

from .. import cgroups, hierarchies, kernel
from ..wire import Limits, Refusal

_WANTED = (*cgroups.CONTROLLERS, "cpuacct", "freezer")
_PATIENCE = 20
_UNIT = "slotrun-sandboxes.service"


def find_parents() -> list[cgroups.Tree]:
    trees = []
    for hierarchy in hierarchies.find(_WANTED):
        for home in _own_unit(hierarchy) or hierarchies.homes(hierarchy):
            with suppress(OSError):
                trees.append(cgroups.Tree(home, hierarchy.version, hierarchies.open_up(home, hierarchy), -1))
                break
    found = {name for tree in trees for name in tree.controllers}
    found.update("freezer" for tree in trees if tree.version == 2)
    if missing := {*cgroups.CONTROLLERS, "freezer"} - found:
        raise Refusal(
            "unavailable", f"sandboxes need the cgroup controllers {', '.join(sorted(missing))}; see `slotrun doctor`"
        )
    return trees


def _own_unit(hierarchy: hierarchies.Hierarchy) -> list[str]:
    """On v2, systemd cannot start a unit again while its cgroup has limited children. So theirs is one beside ours."""
    beside = (f"{os.path.dirname(folder)}/{_UNIT}" for folder in hierarchy.lineage if folder.endswith(".service"))
    return list(filter(os.path.isdir, beside))


def paths_for(parents: list[cgroups.Tree], sandbox_id: str) -> list[str]:
    return [f"{tree.path}/slotrun-sandbox-{sandbox_id}" for tree in parents]


def _number(words: list[str], *keys: str) -> int:
    return next((int(words[words.index(key) + 1]) for key in keys if key in words), 0)


class Groups:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths

    @staticmethod
    def make(parents: list[cgroups.Tree], sandbox_id: str, limits: Limits) -> None:
        cgroups.Group(parents, f"slotrun-sandbox-{sandbox_id}", limits)

    def join(self) -> None:
        """For a process with one thread."""
        for path in self._paths:
            kernel.write_file(f"{path}/{'tasks' if os.path.exists(f'{path}/tasks') else 'cgroup.procs'}", "0")

    def _file(self, *names: str) -> str | None:
        paths = (f"{path}/{name}" for name in names for path in self._paths)
        return next(filter(os.path.exists, paths), None)

    def _words(self, *names: str) -> list[str]:
        path = self._file(*names)
        with suppress(OSError):
            return kernel.read_file(path).decode().split() if path else []
        return []

    def processes(self) -> list[int]:
        return [int(pid) for pid in self._words("cgroup.procs")]

    def is_frozen(self) -> bool:
        return self._words("freezer.state", "cgroup.freeze") not in (["THAWED"], ["0"], [])

    def _ask_freezer(self, frozen: bool) -> None:
        if path := self._file("freezer.state"):
            kernel.write_file(path, "FROZEN" if frozen else "THAWED")
        elif path := self._file("cgroup.freeze"):
            kernel.write_file(path, str(int(frozen)))

    def freeze(self) -> None:
        deadline, pause = time.monotonic() + _PATIENCE, 0.0002
        while time.monotonic() < deadline:
            self._ask_freezer(True)
            words = self._words("freezer.state", "cgroup.events")
            if words == ["FROZEN"] or "frozen 1" in " ".join(words):
                return
            time.sleep(pause)
            pause = min(pause * 2, 0.05)
        self.thaw()
        raise OSError("the sandbox's processes did not stand still; try again")

    def thaw(self) -> None:
        self._ask_freezer(False)

    def end(self) -> None:
        """Kills every process and removes the cgroups."""
        deadline = time.monotonic() + _PATIENCE
        while self.processes():
            for pid in self.processes():
                self.kill(pid)
            # On v1 a frozen process dies only once it is thawed.
            self.thaw()
            if time.monotonic() > deadline:
                raise OSError("the sandbox's processes did not end; try again")
            time.sleep(0.002)
        for path in self._paths:
            cgroups.remove(path, patience=_PATIENCE)

    def kill(self, pid: int) -> None:
        # The number may have gone to a stranger since it was read.
        with suppress(OSError), kernel.closing(kernel.open_process(pid)) as process:
            if os.path.basename(self._paths[0]).encode() in kernel.read_file(f"/proc/{pid}/cgroup"):
                kernel.kill_by_descriptor(process, signal.SIGKILL)

    def unflushed_bytes(self) -> int:
        words = self._words("memory.stat")
        return _number(words, "total_dirty", "file_dirty") + _number(words, "total_writeback", "file_writeback")

    def usage(self) -> dict[str, int]:
        nanoseconds = self._words("cpuacct.usage")
        cached = _number(self._words("memory.stat"), "total_cache", "file")
        charged = int((self._words("memory.usage_in_bytes", "memory.current") or ["0"])[0])
        return {
            "cpu_us": int(nanoseconds[0]) // 1000 if nanoseconds else _number(self._words("cpu.stat"), "usage_usec"),
            "memory": max(0, charged - cached),
            "cache": cached,
        }
