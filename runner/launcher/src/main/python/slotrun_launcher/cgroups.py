"""Limits on memory, processes and CPU, on cgroup v1, v2 or a mix of the two."""

from __future__ import annotations

import fcntl
import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

from . import hierarchies, kernel, memory
from .wire import Limits

CONTROLLERS = ("memory", "pids", "cpu")
_VIEW = "/sys/fs/cgroup"
_PREFIX = "slotrun-"
_CPU_PERIOD = 100_000
_REUSABLE_BELOW_BYTES = 16 << 20
_MAX_IDLE = 32


class Tree(NamedTuple):
    """This launcher's folder in one hierarchy. Its lock tells other launchers that it is in use."""

    path: str
    version: int
    controllers: list[str]
    lock: int


def claim_trees() -> list[Tree]:
    """Makes a folder in each hierarchy that can be written, and removes those of dead launchers."""
    trees = []
    for hierarchy in hierarchies.find(CONTROLLERS):
        for home in hierarchies.homes(hierarchy):
            with suppress(OSError):
                trees.append(_claim(home, hierarchy.version, hierarchies.open_up(home, hierarchy)))
                break
    return trees


def _claim(parent: str, version: int, controllers: list[str]) -> Tree:
    with kernel.closing(os.open(parent, os.O_RDONLY)) as guard:
        # Held until the new folder is locked, so that no other launcher takes it for a dead one's.
        fcntl.flock(guard, fcntl.LOCK_EX)
        _sweep(parent)
        path = f"{parent}/{_PREFIX}{os.urandom(6).hex()}"
        os.mkdir(path, 0o700)
        lock = os.open(path, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
    if version == 2:
        hierarchies.enable_for_children(path, controllers)
    return Tree(path, version, controllers, lock)


def _sweep(parent: str) -> None:
    for name in os.listdir(parent):
        if re.fullmatch(_PREFIX + "[0-9a-f]{12}", name):
            with suppress(OSError), kernel.closing(os.open(f"{parent}/{name}", os.O_RDONLY)) as folder:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(f"{parent}/{name}")


def remove(path: str, patience: float = 0) -> None:
    """Removes a cgroup with those below it, waiting up to `patience` seconds for dying processes to leave."""
    deadline = time.monotonic() + patience
    while os.path.isdir(path):
        try:
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        except OSError:
            if time.monotonic() >= deadline:
                return
            time.sleep(0.01)


class Group:
    """The cgroups of one command at a time. They are reused: making and removing them costs more than a step."""

    def __init__(self, trees: list[Tree], name: str, limits: Limits) -> None:
        self.name, self.limits = name, limits
        self.paths: list[str] = []
        # Where a command's own libraries look for its limits, and the folder to show there.
        self.views: dict[str, str] = {}
        self._descriptors: list[int] = []
        self._usage = self._kills = self._refused_forks = -1
        self.entrances: list[int] = []
        self.memory: memory.Account | None = None
        try:
            for tree in trees:
                self._make(tree, f"{tree.path}/{name}", limits)
        except OSError:
            self.close()
            raise

    def _make(self, tree: Tree, path: str, limits: Limits) -> None:
        os.mkdir(path)
        self.paths.append(path)
        v2 = tree.version == 2
        for controller in {"memory", "cpu"}.intersection(tree.controllers):
            self.views[_VIEW if v2 else f"{_VIEW}/{controller}"] = path
        # On v1, moving one thread through `tasks` avoids a lock on every fork of the host.
        self.entrances.append(self._open(f"{path}/{'cgroup.procs' if v2 else 'tasks'}", os.O_WRONLY))
        if "memory" in tree.controllers:
            self.memory, size = memory.Account(path, tree.version), str(limits.memory_mb << 20)
            kernel.write_file(f"{path}/{'memory.max' if v2 else 'memory.limit_in_bytes'}", size)
            swap = f"{path}/{'memory.swap.max' if v2 else 'memory.memsw.limit_in_bytes'}"
            if os.path.exists(swap):
                kernel.write_file(swap, "0" if v2 else size)
            self._usage = self._open(f"{path}/{'memory.current' if v2 else 'memory.usage_in_bytes'}")
            self._kills = self._open(f"{path}/{'memory.events' if v2 else 'memory.oom_control'}")
        if "pids" in tree.controllers:
            kernel.write_file(f"{path}/pids.max", str(min(limits.processes, 1 << 22)))
            self._refused_forks = self._open(f"{path}/pids.events")
        if "cpu" in tree.controllers and limits.cpu_percent < 100 * (os.cpu_count() or 1):
            quota = limits.cpu_percent * _CPU_PERIOD // 100
            kernel.write_file(f"{path}/{'cpu.max' if v2 else 'cpu.cfs_quota_us'}", str(quota))

    def _open(self, path: str, flags: int = os.O_RDONLY) -> int:
        self._descriptors.append(os.open(path, flags))
        return self._descriptors[-1]

    def exceeded(self) -> str | None:
        if _counter(self._kills, b"oom_kill"):
            return "memory"
        return "processes" if _counter(self._refused_forks, b"max") else None

    def is_as_new(self) -> bool:
        """False if the next command would inherit a count, or memory that is still charged here."""
        return self.exceeded() is None and (
            self._usage < 0 or int(os.pread(self._usage, 32, 0)) < _REUSABLE_BELOW_BYTES
        )

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)
        for path in self.paths:
            remove(path)


class Pool:
    """Groups by owner. Owners share the processors equally, however many commands each runs."""

    BACKGROUND = "background"

    def __init__(self, trees: list[Tree]) -> None:
        self._trees = trees
        self._idle: list[Group] = []
        self._counts: dict[str, int] = {}
        self._made = 0

    def take(self, owner: str, limits: Limits) -> Group:
        for group in reversed(self._idle):
            if group.limits == limits and _owner_of(group) == owner:
                self._idle.remove(group)
                return group
        if owner not in self._counts:
            self._make_parent(owner)
        self._made += 1
        group = Group(self._trees, f"{owner}/{self._made}", limits)
        self._counts[owner] = self._counts.get(owner, 0) + 1
        return group

    def give_back(self, group: Group) -> None:
        if group.is_as_new():
            self._idle.append(group)
            if len(self._idle) <= _MAX_IDLE:
                return
            group = self._idle.pop(0)
        group.close()
        owner = _owner_of(group)
        self._counts[owner] -= 1
        if not self._counts[owner]:
            del self._counts[owner]
            for tree in self._trees:
                remove(f"{tree.path}/{owner}")

    def _make_parent(self, owner: str) -> None:
        for tree in self._trees:
            path = f"{tree.path}/{owner}"
            os.makedirs(path, exist_ok=True)
            if tree.version == 2:
                hierarchies.enable_for_children(path, tree.controllers)
            if owner == self.BACKGROUND and "cpu" in tree.controllers:
                # A quarter of one user's share.
                kernel.write_file(
                    *((f"{path}/cpu.weight", "25") if tree.version == 2 else (f"{path}/cpu.shares", "256"))
                )


def _owner_of(group: Group) -> str:
    return group.name.partition("/")[0]


def _counter(descriptor: int, name: bytes) -> int:
    words = os.pread(descriptor, 1024, 0).split() if descriptor >= 0 else []
    return int(words[words.index(name) + 1]) if name in words else 0
