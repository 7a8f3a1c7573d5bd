"""Where in the host's cgroups this launcher stands, and where it may make its own."""

from __future__ import annotations

import errno
import os
from contextlib import suppress
from typing import NamedTuple

from . import kernel

_LEAF = "main"
_MAX_SWEEPS = 100


class Hierarchy(NamedTuple):
    """`lineage` is this process's cgroup, and each one above it that is mounted."""

    version: int
    controllers: list[str]
    lineage: list[str]


def find(wanted: tuple[str, ...]) -> list[Hierarchy]:
    lines = (line.split(":", 2) for line in kernel.read_file("/proc/self/cgroup").decode().splitlines())
    own = {controller: path for _, names, path in lines for controller in names.split(",")}
    found: list[Hierarchy] = []
    for line in os.fsdecode(kernel.read_file("/proc/self/mountinfo")).splitlines():
        before, _, after = line.partition(" - ")
        kind, (root, point) = after.split(" ")[0], before.split(" ")[3:5]
        if kind == "cgroup":
            version, offered = 1, after.split(" ")[-1].split(",")
        elif kind == "cgroup2" and os.access(point, os.X_OK):
            version, offered = 2, _words(f"{point}/cgroup.controllers")
        else:
            continue
        taken = {name for hierarchy in found for name in hierarchy.controllers}
        if names := [name for name in wanted if name in offered and name not in taken]:
            if lineage := _lineage(point, root, own.get(names[0] if version == 1 else "", "/")):
                found.append(Hierarchy(version, names, lineage))
    return found


def _lineage(point: str, root: str, path: str) -> list[str]:
    """Empty if the mount does not show where this process is, as when a container is given the host's."""
    above, names = [name for name in root.split("/") if name], [name for name in path.split("/") if name]
    if names[: len(above)] != above or ".." in names:
        return []
    return ["/".join([point, *names[len(above) : depth]]) for depth in range(len(names), len(above) - 1, -1)]


def homes(hierarchy: Hierarchy) -> list[str]:
    """The cgroups below which ours could go, best first. None lies outside a limit that holds this process."""
    own = hierarchy.lineage[0]
    if hierarchy.version == 1:
        return [own]
    # On v2, a cgroup that has processes cannot give its children limits.
    bound = next(folder for folder in hierarchy.lineage if folder == hierarchy.lineage[-1] or _is_bound(folder))
    if bound == own:
        # In a unit that is not delegated, systemd would stop everything when one step is killed for its memory.
        return [own] if _is_delegated(own) or not own.endswith((".service", ".scope")) else []
    above = hierarchy.lineage[1 : hierarchy.lineage.index(bound) + 1]
    vacant = [folder for folder in above if not _occupants(folder)]
    return sorted(vacant, key=lambda folder: -len(_offered(folder, hierarchy.controllers)))


def _is_bound(folder: str) -> bool:
    limits = (_words(f"{folder}/{name}")[:1] for name in ("memory.max", "memory.high", "cpu.max"))
    return _is_delegated(folder) or any(limit not in ([], ["max"]) for limit in limits)


def _is_delegated(folder: str) -> bool:
    # Before systemd 251 only root can read its mark. Another user is given the cgroup and not its parent.
    for mark in ("trusted.delegate", "user.delegate"):
        with suppress(OSError):
            return os.getxattr(folder, mark) == b"1"
    return not os.access(os.path.dirname(folder), os.W_OK)


def open_up(home: str, hierarchy: Hierarchy) -> list[str]:
    """Returns those of the controllers that children of `home` now have."""
    if not os.access(home, os.W_OK):
        raise PermissionError(home)
    if hierarchy.version == 1:
        return hierarchy.controllers
    if not (controllers := _offered(home, hierarchy.controllers)):
        raise OSError("no controller is delegated")
    _vacate(home)
    enable_for_children(home, controllers)
    return controllers


def enable_for_children(folder: str, controllers: list[str]) -> None:
    kernel.write_file(f"{folder}/cgroup.subtree_control", " ".join("+" + name for name in controllers))


def _vacate(folder: str) -> None:
    """Moves its processes to a child, which keeps them and every command within the unit or the container."""
    for _ in range(_MAX_SWEEPS):
        if not (occupants := _occupants(folder)):
            return
        os.makedirs(f"{folder}/{_LEAF}", 0o755, exist_ok=True)
        for pid in occupants:
            with suppress(ProcessLookupError):
                kernel.write_file(f"{folder}/{_LEAF}/cgroup.procs", pid)
    raise OSError(errno.EBUSY, "the cgroup has processes that cannot be moved")


def _occupants(folder: str) -> list[str]:
    # The true root, which has no cgroup.type, may have both processes and limited children.
    return _words(f"{folder}/cgroup.procs") if os.path.exists(f"{folder}/cgroup.type") else []


def _offered(folder: str, controllers: list[str]) -> list[str]:
    offered = _words(f"{folder}/cgroup.controllers")
    return [name for name in controllers if name in offered]


def _words(path: str) -> list[str]:
    with suppress(FileNotFoundError):
        return kernel.read_file(path).decode().split()
    return []
