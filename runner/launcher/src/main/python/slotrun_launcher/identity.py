"""Acting as the service while a path is opened, and becoming a slot for good."""

from __future__ import annotations

import os
import stat

from . import kernel
from .settings import Settings
from .wire import Refusal


def open_as_service(settings: Settings, paths: list[str]) -> list[int]:
    """Opens what the service could read itself. It has resolved every link, so one that appears now is a trick."""
    pretend = settings.slots and settings.service_uid != 0
    if pretend:
        os.setgroups(settings.service_groups)
        kernel.set_file_identity(settings.service_uid, settings.service_gid)
    opened: list[int] = []
    try:
        opened.extend(map(kernel.open_without_links, paths))
        if pretend:
            for path, descriptor in zip(paths, opened):
                kernel.require_access(descriptor, os.R_OK, path)
        return opened
    except OSError as error:
        for descriptor in opened:
            os.close(descriptor)
        raise Refusal("invalid", f"the service cannot {error.strerror}") from None
    finally:
        if pretend:
            kernel.set_file_identity(0, 0)


def can_access(settings: Settings, uid: int, path: str, mode: int) -> bool:
    """Whether the modes on the way let that slot in."""
    os.setgroups([])
    kernel.set_file_identity(uid, settings.group)
    try:
        with kernel.closing(kernel.open_without_links(path)) as opened:
            kernel.require_access(opened, mode, path)
        return True
    except OSError:
        return False
    finally:
        kernel.set_file_identity(0, 0)


def become(settings: Settings, uid: int) -> None:
    if settings.slots:
        settings.require_slot(uid)
        os.setgroups([])
        os.setresgid(settings.group, settings.group, settings.group)
        os.setresuid(uid, uid, uid)
    kernel.drop_capabilities()


def mode_allows(status: os.stat_result, uid: int, gid: int, access: int) -> bool:
    shift = 6 if status.st_uid == uid else 3 if status.st_gid == gid else 0
    return stat.S_IMODE(status.st_mode) >> shift & access == access
