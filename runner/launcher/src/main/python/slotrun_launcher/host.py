"""Finds out what this host allows, and says so."""

from __future__ import annotations

import os
import sys

from . import cgroups, identity, kernel, landlock, memory, programs, seccomp
from .egress.probe import try_gate
from .settings import HOME, Settings
from .system_paths import SystemPaths, python_names


def probe(settings: Settings) -> Settings:
    settings = settings._replace(slots=os.geteuid() == 0, landlock=landlock.version(), seccomp=seccomp.supported())
    if settings.slots and not _succeeds_in_child(settings, "identity"):
        raise SystemExit(
            f"root cannot become uid {settings.first_uid} and gid {settings.group} here; allow CAP_SETUID and "
            "CAP_SETGID, pass a --uid-range and --group that this container maps, or run as an ordinary user"
        )
    settings = settings._replace(namespaces=_succeeds_in_child(settings, "namespaces"))
    settings = settings._replace(gate=settings.seccomp and _succeeds_in_child(settings, "gate"))
    if settings.slots and not settings.namespaces:
        _require_reachable_python(settings)
    return settings


def enter_namespaces(settings: Settings) -> None:
    """Afterwards, the next child is pid 1 of a new namespace, and may make mount namespaces."""
    if not settings.slots:
        uid, gid = os.geteuid(), os.getegid()
        kernel.unshare(kernel.CLONE_NEWUSER | kernel.CLONE_NEWNS)
        kernel.write_file("/proc/self/setgroups", "deny")
        kernel.write_file("/proc/self/uid_map", f"{uid} {uid} 1")
        kernel.write_file("/proc/self/gid_map", f"{gid} {gid} 1")
        kernel.keep_capabilities_across_exec()
    kernel.unshare(kernel.CLONE_NEWPID)


def _succeeds_in_child(settings: Settings, trial: str) -> bool:
    pid = os.fork()
    if pid == 0:
        try:
            if trial == "identity":
                identity.become(settings, settings.first_uid)
            elif trial == "namespaces":
                _try_namespaces(settings)
            else:
                if settings.namespaces:
                    enter_namespaces(settings)
                try_gate(settings)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _try_namespaces(settings: Settings) -> None:
    enter_namespaces(settings)
    pid = os.fork()
    if pid != 0:
        os._exit(kernel.exit_code(os.waitpid(pid, 0)[1]))
    kernel.unshare(kernel.CLONE_NEWNS | kernel.CLONE_NEWIPC | kernel.CLONE_NEWNET)
    kernel.mount("", "/", flags=kernel.MS_REC | kernel.MS_PRIVATE)
    kernel.set_mount_attributes(kernel.new_filesystem("proc"), kernel.ATTR_RDONLY)
    kernel.mount("tmpfs", "/dev", "tmpfs")
    kernel.pivot_into("/dev")


def _require_reachable_python(settings: Settings) -> None:
    for path in (os.path.dirname(sys.executable), os.path.dirname(os.path.realpath(os.__file__))):
        while path != "/":
            if not identity.mode_allows(os.stat(path), settings.first_uid, settings.group, os.X_OK):
                raise SystemExit(
                    f"slots cannot reach {sys.executable}: {path} is closed to them, and this host allows no mount "
                    "namespaces to get round that; pass a --python that others can read, such as /usr/bin/python3"
                )
            path = os.path.dirname(path)


def describe(
    settings: Settings, system: SystemPaths, trees: list[cgroups.Tree], ceiling: memory.Account | None
) -> dict[str, object]:
    return {
        "slots": settings.slots,
        "group": settings.group,
        "first_uid": settings.first_uid,
        "last_uid": settings.last_uid,
        "run_area": settings.run_area,
        "namespaces": settings.namespaces,
        "landlock": settings.landlock,
        "seccomp": settings.seccomp,
        "gate": settings.gate,
        "controllers": [f"{name}:v{tree.version}" for tree in trees for name in tree.controllers],
        "home": HOME,
        "system_paths": system.real,
        "python": sys.executable,
        "python_version": sys.version.split()[0],
        "python_names": sorted(python_names()),
        "preload": settings.preload,
        "memory": memory.available(ceiling),
        "bases": programs.can_make_bases(),
    }
