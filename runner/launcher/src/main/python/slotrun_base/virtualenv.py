"""Makes this interpreter into the one that a virtualenv's `bin/python` would have started."""

from __future__ import annotations

import os
import site
import sys


def root_of(program: str) -> str:
    """Empty if the program is the configured Python itself."""
    folder = os.path.dirname(program)
    root = os.path.dirname(folder)
    return root if folder != os.path.dirname(sys.executable) and os.path.isfile(f"{root}/pyvenv.cfg") else ""


def enter(program: str, before_site: list[str]) -> None:
    """`before_site` is `sys.path` as it is before `site` adds to it."""
    vars(sys)["_base_executable"] = os.path.realpath(program) if sys.version_info >= (3, 11) else program
    sys.executable = program
    sys.prefix = sys.exec_prefix = os.path.dirname(os.path.dirname(program))
    sys.path[:] = before_site
    site.PREFIXES[:] = sys.base_prefix, sys.base_exec_prefix
    site.ENABLE_USER_SITE = site.USER_BASE = site.USER_SITE = None
    site.main()


def standard_path(path: list[str]) -> list[str]:
    """The entries that Python has before `site` runs."""
    return path[: 1 + max(at for at, entry in enumerate(path) if entry.endswith("/lib-dynload"))]


def site_of(root: str) -> str:
    return f"{root}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
