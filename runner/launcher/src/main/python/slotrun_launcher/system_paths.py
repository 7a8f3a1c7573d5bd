"""The folders that every command may read: the system's, the configured Python's, and the operator's extras."""

from __future__ import annotations

import os
import stat
import sys
from typing import NamedTuple

_SYSTEM = ("/bin", "/sbin", "/usr", "/etc", "/lib", "/lib32", "/lib64", "/libx32")
_USUAL_LINKS = ("/etc/resolv.conf", "/etc/hosts", "/etc/localtime", "/etc/os-release", "/etc/ssl/certs")
_MAX_LINKS = 40


class SystemPaths(NamedTuple):
    real: list[str]
    links: dict[str, str]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def python_names() -> set[str]:
    """The names beside the configured Python that are the same interpreter."""
    folder, same = os.path.dirname(sys.executable), os.path.realpath(sys.executable)
    names = {"python", "python3", f"python3.{sys.version_info[1]}", os.path.basename(sys.executable)}
    return {name for name in names if os.path.realpath(f"{folder}/{name}") == same}


def find(extra: list[str], *, for_other_user: bool) -> SystemPaths:
    python = [sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix]
    links: dict[str, str] = {}
    found = {_resolve(path, links) for path in (*_SYSTEM, *_USUAL_LINKS, *extra, *python, sys.executable)}
    for prefix in {os.path.realpath(path) for path in python} - {"/"}:
        # A virtualenv made in a private temp folder: only that folder's own mode is in the way.
        if for_other_user and not os.stat(prefix).st_mode & stat.S_IXOTH:
            found.discard(prefix)
            parts = ("bin", "lib", "lib64", "include", "share", "pyvenv.cfg")
            found.update(_resolve(os.path.join(prefix, part), links) for part in parts)
    real: list[str] = []
    for path in sorted(found):
        if path != "/" and os.path.exists(path) and not any(is_within(path, kept) for kept in real):
            real.append(path)
    return SystemPaths(real, {at: to for at, to in links.items() if not any(is_within(at, kept) for kept in real)})


def _resolve(path: str, links: dict[str, str]) -> str:
    """As `realpath`, noting each link on the way, so that the same name works in a root that lacks its folder."""
    resolved, rest, followed = "/", path.split("/"), 0
    while rest:
        candidate = os.path.normpath(os.path.join(resolved, rest.pop(0)))
        if os.path.islink(candidate) and followed < _MAX_LINKS:
            followed += 1
            target = links[candidate] = os.readlink(candidate)
            rest = target.split("/") + rest
            resolved = "/" if target.startswith("/") else resolved
        else:
            resolved = candidate
    return resolved
