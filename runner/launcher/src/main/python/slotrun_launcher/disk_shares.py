"""What each user's commands have taken of a disk that is getting full.

A user who may take half of what is left with every command fills any disk. So near its end, their commands are counted
together. Nobody can tell whose files were removed, so freed space is credited to all: no user answers for another.
"""

from __future__ import annotations

import os

# Two thirds of it leave more than the end of a disk that the service's own stores keep free.
_LAST_PART, _MAX_LAST_BYTES = 3, 33 << 30
# Whoever wrote no more than this is not why a disk is full.
BLAMELESS_BYTES = 8 << 20
UNKNOWN = 1 << 62


class DiskShares:
    def __init__(self) -> None:
        self.free = 0
        self.left = UNKNOWN
        self.is_tight = False
        self._taken: dict[str, int] = {}

    def observe(self, space: os.statvfs_result) -> None:
        free = space.f_bfree * space.f_frsize
        freed, self.free = free - self.free, free
        # Some file systems tell no size.
        self.left = space.f_bavail * space.f_frsize if space.f_blocks else UNKNOWN
        self.is_tight = self.left < min(space.f_blocks * space.f_frsize // _LAST_PART, _MAX_LAST_BYTES)
        if self._taken and freed > 0:
            self._taken = {user: had - freed for user, had in self._taken.items() if self.is_tight and had > freed}

    def charge(self, user: str, count: int) -> None:
        if count > 0:
            self._taken[user] = self.taken_by(user) + count

    def taken_by(self, user: str) -> int:
        return self._taken.get(user, 0)

    def room_for(self, user: str) -> int:
        """Below zero once the user has taken twice what is left."""
        taken = self.taken_by(user)
        return max((2 * self.left - taken) // 3, BLAMELESS_BYTES - taken)
