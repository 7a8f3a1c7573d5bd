"""Makes a slot the owner of its output folder while its command runs. Only an owner may set a folder's mode and times.

An idmapped mount would not do here: it would give the slot the service's private files in that folder, and make the
slot's files and links look like the service's.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from . import kernel
from .settings import Settings

Folder = tuple[int, int]


class _Loan(NamedTuple):
    opened: int
    before: os.stat_result
    borrowers: list[int]


class Loans:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loans: dict[Folder, _Loan] = {}

    def lend(self, path: str, uid: int) -> Folder | None:
        """Lends only a folder that every slot may write already. Of several borrowers, the latest has it."""
        opened = kernel.open_without_links(path, os.O_RDONLY | os.O_DIRECTORY)
        status = os.fstat(opened)
        folder = status.st_dev, status.st_ino
        if folder not in self._loans and self._is_shared(status):
            self._loans[folder] = _Loan(opened, status, [])
        else:
            os.close(opened)
        if folder not in self._loans:
            return None
        self._loans[folder].borrowers.append(uid)
        self._settle(self._loans[folder])
        return folder

    def take_back(self, folder: Folder, uid: int) -> None:
        loan = self._loans[folder]
        loan.borrowers.remove(uid)
        self._settle(loan)
        if not loan.borrowers:
            os.close(self._loans.pop(folder).opened)

    def _is_shared(self, status: os.stat_result) -> bool:
        settings = self._settings
        is_ours = status.st_uid == settings.service_uid or settings.first_uid <= status.st_uid <= settings.last_uid
        return is_ours and status.st_gid == settings.group and status.st_mode & stat.S_IRWXG == stat.S_IRWXG

    def _settle(self, loan: _Loan) -> None:
        # Where owners cannot be changed, the group's rights still let the command write.
        with suppress(OSError):
            os.fchown(loan.opened, loan.borrowers[-1] if loan.borrowers else loan.before.st_uid, loan.before.st_gid)
            if os.fstat(loan.opened).st_mode != loan.before.st_mode:
                os.fchmod(loan.opened, stat.S_IMODE(loan.before.st_mode))
