"""envd's Process service."""

from __future__ import annotations

import base64
import fcntl
import os
import signal
import struct
import termios
import threading
import time
from contextlib import ExitStack, suppress

from .accounts import Account
from .channel import Channel, Failure, Message, Operation, readable
from .children import Child, Children, environment

_SIGNALS = {"SIGNAL_SIGTERM": signal.SIGTERM, "SIGNAL_SIGKILL": signal.SIGKILL}
# How long the end of a command waits for output from processes that it left behind.
_LINGER = 0.1


class Command:
    def __init__(self, child: Child, request: Message, outputs: dict[int, str], stdin: int | None) -> None:
        self.child, self.request, self._outputs, self._stdin = child, request, outputs, stdin
        self.is_terminal = "pty" in request
        self._listeners: list[Channel] = []
        self._listening, self._writing = threading.Lock(), threading.Lock()
        self._end: Message | None = None
        self._over = threading.Event()
        self._timed_out = False

    def add_listener(self, channel: Channel) -> None:
        """The command takes a descriptor of its own, because it may outlast the request's thread."""
        channel.reply({"event": {"start": {"pid": self.child.pid}}})
        with self._listening:
            if self._end is None:
                self._listeners.append(Channel(channel.socket.dup()))
                return
        channel.reply(self._end)

    def _tell(self, message: Message) -> None:
        """Waits for the slowest listener, so a client that reads slowly slows the command down."""
        with self._listening:
            listeners = list(self._listeners)
        for listener in listeners:
            try:
                listener.reply(message)
            except OSError:
                with self._listening:
                    self._listeners.remove(listener)
                listener.socket.close()

    def kill_after(self, seconds: float) -> None:
        while seconds > 0:
            # In steps, so that the time of a pause does not count.
            step = min(seconds, 1)
            if self._over.wait(step):
                return
            seconds -= step
        if self.child.status is None:
            self._timed_out = True
            self.child.signal(signal.SIGKILL)

    def _relay(self, descriptor: int) -> None:
        try:
            content = os.read(descriptor, 1 << 16)
        except OSError:
            content = b""
        if not content:
            del self._outputs[descriptor]
            os.close(descriptor)
        elif self._listeners:
            self._tell({"event": {"data": {self._outputs[descriptor]: base64.b64encode(content).decode()}}})

    def relay_until_exit(self) -> None:
        while self.child.status is None:
            for descriptor in set(readable([self.child.ended, *self._outputs])) & set(self._outputs):
                self._relay(descriptor)
        os.close(self.child.ended)

    def finish(self) -> None:
        # A pipe may hold 1 MiB, and all that the command wrote is in there by now.
        deadline, reads = time.monotonic() + _LINGER, 0
        while self._outputs and (reads < 32 or time.monotonic() < deadline):
            ready = readable(list(self._outputs), deadline - time.monotonic())
            if not ready:
                break
            reads += 1
            for descriptor in ready:
                self._relay(descriptor)
        self._over.set()
        with self._listening:
            self._end = {"event": {"end": _describe_end(self.child.status or 0)}}
            listeners, self._listeners = self._listeners, []
        for listener in listeners:
            with listener.socket, suppress(OSError):
                if self._timed_out:
                    listener.fail(Failure("deadline_exceeded", "the command reached its timeout and was killed"))
                else:
                    listener.reply(self._end)
        self.close_input()
        # A process that was left behind would die of a closed pipe.
        while self._outputs:
            for descriptor in readable(list(self._outputs)):
                self._relay(descriptor)

    def write(self, content: bytes) -> None:
        with self._writing:
            if self._stdin is None:
                raise Failure("failed_precondition", "the command's stdin is closed; start it with stdin enabled")
            rest = memoryview(content)
            while rest:
                rest = rest[os.write(self._stdin, rest) :]

    def close_input(self) -> None:
        with self._writing:
            if self._stdin is not None:
                os.close(self._stdin)
            self._stdin = None

    def resize(self, pty: Message) -> None:
        if not self.is_terminal or self._stdin is None:
            raise Failure("failed_precondition", "the command has no terminal")
        _set_size(self._stdin, pty)


def _set_size(terminal: int, pty: Message) -> None:
    size = [min(pty.get("size", {}).get(key, 0), 0xFFFF) for key in ("rows", "cols")]
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HH4x", *size))


def _describe_end(status: int) -> Message:
    if os.WIFSIGNALED(status):
        text = f"signal: {(signal.strsignal(os.WTERMSIG(status)) or 'unknown').lower()}"
        return {"exitCode": -1, "exited": False, "status": text, "error": text}
    code = os.WEXITSTATUS(status)
    text = f"exit status {code}"
    return {"exitCode": code, "exited": True, "status": text, **({"error": text} if code else {})}


class Commands:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._running: dict[int, Command] = {}

    def operations(self) -> dict[str, Operation]:
        return {
            "Start": self._start,
            "Connect": lambda channel, message: self._find(message).add_listener(channel),
            "List": self._list,
            "SendInput": self._send_input,
            "CloseStdin": self._close_stdin,
            "SendSignal": self._send_signal,
            "Update": self._update,
        }

    def _find(self, message: Message) -> Command:
        wanted = message["request"].get("process", {})
        for pid, command in list(self._running.items()):
            if wanted.get("pid") == pid or ("tag" in wanted and wanted["tag"] == command.request.get("tag")):
                return command
        raise Failure("not_found", f"no running command has the pid or tag {wanted.get('pid', wanted.get('tag'))}")

    def _start(self, channel: Channel, message: Message) -> None:
        command = self._launch(Account.of(message), message["request"], message["env"], message.get("workdir", ""))
        self._running[command.child.pid] = command
        with suppress(OSError):
            command.add_listener(channel)
        channel.socket.close()
        try:
            if message["timeout_ms"]:
                threading.Thread(target=command.kill_after, args=[message["timeout_ms"] / 1000], daemon=True).start()
        except RuntimeError:
            # With no thread for its deadline, it must not run.
            command.child.signal(signal.SIGKILL)
        command.relay_until_exit()
        del self._running[command.child.pid]
        command.finish()

    def _launch(self, account: Account, request: Message, env: dict[str, str], workdir: str) -> Command:
        config = request.get("process", {})
        if not config.get("cmd"):
            raise Failure("invalid_argument", "process.cmd is missing")
        with ExitStack() as theirs, ExitStack() as ours:

            def pair(own: int, other: int) -> tuple[int, int]:
                ours.callback(os.close, own)
                theirs.callback(os.close, other)
                return own, other

            if "pty" in request:
                terminal, inner = pair(*os.openpty())
                _set_size(terminal, request["pty"])
                stdin = os.dup(terminal)
                ours.callback(os.close, stdin)
                outputs, streams = {terminal: "pty"}, [inner] * 3
            else:
                (stdin, inner), (out, inner_out), (err, inner_err) = (
                    pair(*reversed(os.pipe())),
                    pair(*os.pipe()),
                    pair(*os.pipe()),
                )
                outputs, streams = {out: "stdout", err: "stderr"}, [inner, inner_out, inner_err]
                if not request.get("stdin", True):
                    streams[0] = os.open(os.devnull, os.O_RDONLY)
                    theirs.callback(os.close, streams[0])
            argv, cwd = [config["cmd"], *config.get("args", [])], account.resolve(config.get("cwd") or workdir)
            child = self._children.start(account, argv, environment(account, env, config.get("envs", {})), cwd, streams)
            ours.pop_all()
        command = Command(child, request, outputs, stdin)
        if not command.is_terminal and not request.get("stdin", True):
            command.close_input()
        return command

    def _list(self, _channel: Channel, _message: Message) -> Message:
        def describe(pid: int, request: Message) -> Message:
            return {"pid": pid, "config": request["process"], **({"tag": request["tag"]} if "tag" in request else {})}

        return {"processes": [describe(pid, command.request) for pid, command in list(self._running.items())]}

    def _send_input(self, _channel: Channel, message: Message) -> Message:
        command = self._find(message)
        for kind, content in message["request"].get("input", {}).items():
            if (kind == "pty") != command.is_terminal:
                raise Failure("invalid_argument", f"the command takes no {kind} input")
            command.write(base64.b64decode(content))
        return {}

    def _close_stdin(self, _channel: Channel, message: Message) -> Message:
        command = self._find(message)
        if command.is_terminal:
            raise Failure("invalid_argument", "a terminal has no stdin to close; send Ctrl-D")
        command.close_input()
        return {}

    def _send_signal(self, _channel: Channel, message: Message) -> Message:
        if message["request"].get("signal") not in _SIGNALS:
            raise Failure("invalid_argument", f"signal must be one of {', '.join(_SIGNALS)}")
        self._find(message).child.signal(_SIGNALS[message["request"]["signal"]])
        return {}

    def _update(self, _channel: Channel, message: Message) -> Message:
        command = self._find(message)
        if "pty" in message["request"]:
            command.resize(message["request"]["pty"])
        return {}
