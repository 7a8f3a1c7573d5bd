"""Moves the service's bytes to a command's stdin."""

from __future__ import annotations

import binascii
import os
import select

from . import wire
from .loop import Loop
from .peer import Peer
from .wire import Refusal

_WANTS_MORE = wire.frame(event="wants_stdin")


class Feed:
    """It asks for one piece at a time, so nothing piles up here while a command does not read."""

    def __init__(self, loop: Loop, peer: Peer, pipe: int) -> None:
        """It owns the pipe from now on."""
        self._loop, self._peer, self._pipe = loop, peer, pipe
        self._left = b""
        peer.send(_WANTS_MORE)

    def take(self, text: str) -> None:
        """`text` is Base64, and empty at the end."""
        if self._left or self._pipe < 0:
            raise Refusal("invalid", "nobody has asked for more of stdin")
        try:
            self._left = binascii.a2b_base64(text)
        except ValueError:
            raise Refusal("invalid", "stdin is not Base64") from None
        if self._left:
            self._loop.watch(self._pipe, self._on_room, select.EPOLLOUT)
        else:
            self.close()

    def close(self) -> None:
        if self._pipe >= 0:
            self._loop.forget(self._pipe)
            os.close(self._pipe)
            self._pipe = -1

    def _on_room(self, _events: int) -> None:
        try:
            self._left = self._left[os.write(self._pipe, self._left) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.close()
            return
        if not self._left:
            self._loop.forget(self._pipe)
            self._peer.send(_WANTS_MORE)
