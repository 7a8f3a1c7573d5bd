"""A cell is everything that confines one command and can be made before its request is known."""

from __future__ import annotations

import os

from . import cgroups, departure, kernel, landlock, network, rootfs
from .settings import Settings
from .system_paths import SystemPaths
from .wire import Limits

_MAX_IDLE = 16


class Cell:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.group: cgroups.Group | None = None
        self.init: kernel.Sleeper | None = None
        self.rules = self.mounts = self.temp = self.offline = -1

    def exceeded(self) -> str | None:
        limit = self.group.exceeded() if self.group else None
        if limit is None and self.temp >= 0:
            space = os.fstatvfs(self.temp)
            return "tmp" if space.f_bavail == 0 or space.f_favail == 0 else None
        return limit


class Cells:
    """Makes cells, and keeps the parts that are slow to make and hold no trace of their last command."""

    def __init__(self, settings: Settings, system: SystemPaths, trees: list[cgroups.Tree]) -> None:
        self._settings, self._trees = settings, trees
        self._rights = landlock.handled_rights(settings.landlock)
        self._always_allowed = _always_allowed(settings, system)
        self._idle_groups: list[tuple[Limits, cgroups.Group]] = []
        self._idle_networks: list[int] = []
        self._groups_made = 0
        if settings.namespaces:
            self._proc = kernel.new_filesystem("proc")
            self._roots = rootfs.Roots(settings, system, self._proc)

    def make(self, limits: Limits) -> Cell:
        cell = Cell(limits)
        try:
            rules = self._fixed_rules(cell)
            cell.group = self._group(limits)
            if self._settings.namespaces:
                cell.mounts, cell.temp = self._roots.make(limits.tmp_mb, rules)
                idle = self._idle_networks
                cell.offline = idle.pop() if idle else network.new_offline_namespace(self._proc)
                cell.init = kernel.Sleeper(kernel.CLONE_NEWPID | kernel.CLONE_NEWIPC)
                # The command joins this group, so that `kill 0` stays inside it and `setsid` still works.
                os.setpgid(cell.init.pid, cell.init.pid)
        except OSError:
            self.release(cell)
            raise
        return cell

    def has_orphans(self, cell: Cell) -> bool | None:
        """Whether anything outlived the command's first process, or None if this kernel does not tell."""
        if cell.init is None:
            return False
        try:
            return bool(kernel.read_file(f"{cell.init.pid}/task/{cell.init.pid}/children", self._proc))
        except OSError:
            return None

    def has_succeeded(self, cell: Cell, connection: int) -> bool:
        """Whether the command is over, although its worker has not been reaped yet."""
        # In this order, because a worker's children become init's.
        return departure.has_succeeded(connection, self._proc) and self.has_orphans(cell) is False

    def release(self, cell: Cell) -> None:
        """Call once every process of the cell is dead."""
        for descriptor in (cell.rules, cell.mounts, cell.temp, cell.init.pidfd if cell.init else -1):
            if descriptor >= 0:
                os.close(descriptor)
        if cell.offline >= 0:
            self._idle_networks.append(cell.offline)
            if len(self._idle_networks) > _MAX_IDLE:
                os.close(self._idle_networks.pop(0))
        if cell.group and not cell.group.is_as_new():
            cell.group.close()
        elif cell.group:
            self._idle_groups.append((cell.limits, cell.group))
            if len(self._idle_groups) > _MAX_IDLE:
                self._idle_groups.pop(0)[1].close()

    def _group(self, limits: Limits) -> cgroups.Group:
        for index, (idle_limits, _) in enumerate(self._idle_groups):
            if idle_limits == limits:
                return self._idle_groups.pop(index)[1]
        self._groups_made += 1
        return cgroups.Group(self._trees, str(self._groups_made), limits)

    def _fixed_rules(self, cell: Cell) -> landlock.Ruleset:
        if self._settings.landlock:
            cell.rules = landlock.new_ruleset(self._settings.landlock, self._rights)
        rules = landlock.Ruleset(cell.rules, self._rights)
        for path, rights, is_folder in self._always_allowed:
            try:
                rules.allow_path(path, rights, is_folder=is_folder)
            except FileNotFoundError:
                continue
        return rules


def _always_allowed(settings: Settings, system: SystemPaths) -> list[tuple[str, int, bool]]:
    wanted = dict.fromkeys(system.real, landlock.READ) | {"/dev/null": landlock.DEVICE}
    if not settings.namespaces:
        wanted |= {f"/dev/{name}": landlock.DEVICE for name in rootfs.DEVICES}
        # Process pools need the host's /dev/shm. Their names there are random, and cannot be listed.
        wanted |= {"/proc": landlock.READ, "/dev/shm": landlock.WRITE & ~landlock.LIST}
    return [(path, rights, os.path.isdir(path)) for path, rights in wanted.items()]
