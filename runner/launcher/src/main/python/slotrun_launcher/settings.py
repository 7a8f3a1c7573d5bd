"""What the launcher was started with, and what it found the host to allow."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from .landlock import TRUNCATE_SINCE
from .wire import Refusal

# Where a command's private folders are mounted. Only root could make this folder on the host, so an interpreter that
# starts with it as its home finds no user site folder there.
PRIVATE = "/slot"
HOME = PRIVATE + "/home"
DEFAULT_SANDBOX_DIR = "/var/lib/slotrun-sandboxes"
START_ENVIRONMENT = {"HOME": HOME, "LANG": "C.UTF-8", "LC_ALL": "C.UTF-8", "PYTHONUNBUFFERED": "1"}


class Settings(NamedTuple):
    socket: str
    service_uid: int
    service_gid: int
    service_groups: list[int]
    group: int
    first_uid: int
    last_uid: int
    preload: list[str]
    system_paths: list[str]  # the operator's extras; the supervisor has them all, resolved
    follows_service: bool = False
    notify_socket: str = ""  # systemd's
    run_area: str = ""
    sandbox_dir: str = ""
    sandbox_cache: str = ""
    slots: bool = False
    namespaces: bool = False
    landlock: int = 0
    seccomp: bool = False
    gate: bool = False

    @property
    def lacks_file_rights(self) -> bool:
        """Whether neither Landlock nor mounts can judge a truncation, and perhaps a move."""
        return not self.namespaces and self.landlock < TRUNCATE_SINCE

    @property
    def gate_serves_files(self) -> bool:
        return self.gate and self.lacks_file_rights

    def require_slot(self, uid: int) -> None:
        # A service that is root could become anyone by itself, so it may name a host account's uid.
        in_range = self.first_uid <= uid <= self.last_uid or (self.service_uid == 0 and 0 < uid < 0xFFFFFFFF)
        if not in_range or uid in (0, self.service_uid):
            raise Refusal("invalid", f"uid {uid} is not in the launcher's --uid-range {self.first_uid}-{self.last_uid}")


def python_command(module: str) -> list[str]:
    """Starts a module of this package in a new interpreter."""
    package_parent = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    code = (
        "import sys; sys.path[0] = sys.argv[1]; sys.dont_write_bytecode = True\n"
        f"from slotrun_launcher.{module} import main; main()"
    )
    return [sys.executable, "-c", code, package_parent]
