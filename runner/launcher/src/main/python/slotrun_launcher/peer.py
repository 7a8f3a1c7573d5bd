"""One connection from the service. It carries one request after another."""

from __future__ import annotations

import _socket
import select
from collections.abc import Callable

from . import wire
from .loop import Loop
from .wire import Refusal


class Peer:
    """The service ends a request, and with it the connection, by closing its side for writing."""

    def __init__(self, loop: Loop, socket: _socket.socket, serve: Callable[[Peer, bytes], None]) -> None:
        self._loop, self.socket, self._serve = loop, socket, serve
        self._received = bytearray()
        self._unsent = b""
        self._on_hang_up: Callable[[], None] | None = None
        self._on_word: Callable[[bytes], None] | None = None
        self._on_sent: Callable[[], None] | None = None
        self._has_hung_up = self._is_closing = False
        self._update_watch()

    @property
    def is_behind(self) -> bool:
        return bool(self._unsent)

    @property
    def has_hung_up(self) -> bool:
        return self._has_hung_up

    def hold(self, on_hang_up: Callable[[], None], on_word: Callable[[bytes], None] | None = None) -> None:
        """Takes no further request until `answer`. A message meanwhile goes to `on_word`, or counts as hanging up."""
        self._on_hang_up, self._on_word = on_hang_up, on_word

    def send(self, frames: bytes) -> None:
        was_behind = self.is_behind
        self._unsent += frames
        self._flush()
        if self.is_behind != was_behind:
            self._update_watch()

    def when_sent(self, action: Callable[[], None]) -> None:
        if self._unsent:
            self._on_sent = action
        else:
            action()

    def answer(self, frames: bytes) -> None:
        """The last that is said of a request."""
        self._on_hang_up = self._on_word = self._on_sent = None
        self._is_closing |= self._has_hung_up
        self.send(frames)
        if self._is_closing:
            self._update_watch()

    def close(self) -> None:
        self._has_hung_up, self._unsent = True, b""
        self._loop.forget(self.socket.fileno())
        self.socket.close()

    def _update_watch(self) -> None:
        events = (select.EPOLLOUT if self._unsent else 0) | (0 if self._has_hung_up else select.EPOLLIN)
        if self._is_closing and not self._unsent:
            self.close()
        elif events:
            self._loop.watch(self.socket.fileno(), self._on_events, events)
        else:
            self._loop.forget(self.socket.fileno())

    def _on_events(self, events: int) -> None:
        if self._unsent:
            self._flush()
            if not self._unsent and self._on_sent:
                action, self._on_sent = self._on_sent, None
                action()
            self._update_watch()
        if events & ~select.EPOLLOUT and not self._has_hung_up:
            self._on_input()

    def _on_input(self) -> None:
        """Reads not one byte past a request: what follows one for a sandbox is its agent's."""
        listens = self._on_hang_up is None or self._on_word is not None
        try:
            while listens and (missing := self._missing_bytes()):
                chunk = self.socket.recv(missing, _socket.MSG_DONTWAIT)
                if not chunk:
                    raise ConnectionResetError
                self._received += chunk
        except BlockingIOError:
            return
        except Refusal as refusal:
            self.send(wire.refusal_frame(refusal))
        except OSError:
            pass
        else:
            if listens:
                message, self._received = bytes(self._received[wire.HEADER_BYTES :]), bytearray()
                if self._on_word:
                    self._on_word(message)
                else:
                    self._serve(self, message)
                return
        self._has_hung_up, self._is_closing = True, self._on_hang_up is None
        self._update_watch()
        if self._on_hang_up:
            self._on_hang_up()

    def _missing_bytes(self) -> int:
        if len(self._received) < wire.HEADER_BYTES:
            return wire.HEADER_BYTES - len(self._received)
        return wire.HEADER_BYTES + wire.message_length(bytes(self._received[: wire.HEADER_BYTES])) - len(self._received)

    def _flush(self) -> None:
        try:
            if self._unsent:
                self._unsent = self._unsent[self.socket.send(self._unsent, _socket.MSG_DONTWAIT) :]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent = b""
