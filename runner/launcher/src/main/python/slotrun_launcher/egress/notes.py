"""What the gate says in a command's log."""

from __future__ import annotations

import os
from contextlib import suppress

_MAX_NOTES = 32


class Notes:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._said: set[str] = set()

    def refused(self, host: str, why: str = "") -> None:
        """`host` is written as a list of hosts takes it."""
        self.say(f'refused {host}{why}; to allow it, add "{host}" to allow_hosts, or pass --allow-host')

    def say(self, note: str) -> None:
        if len(self._said) == _MAX_NOTES and note not in self._said:
            note = "further refusals are not named"
        if len(self._said) <= _MAX_NOTES and note not in self._said:
            self._said.add(note)
            with suppress(OSError):
                os.write(self._pipe, f"[network] {note}\n".encode())
