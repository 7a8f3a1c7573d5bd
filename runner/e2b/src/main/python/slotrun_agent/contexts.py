"""The code interpreter's contexts: one kernel process each.

A kernel reads cells from descriptor 3 (the code, then variables as NAME=VALUE, then nothing, each ended by a NUL) and
writes events there as lines of JSON. Its stdout and stderr are plain pipes, so its subprocesses are heard too.
"""

from __future__ import annotations

import codecs
import json
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from .accounts import Account
from .channel import Channel, Failure, Message, Operation, readable
from .children import Children, environment
from .supplies import KERNELS

# R cannot use a socket that it inherits, so it gets two pipes. Java can use one as its standard input alone.
_R = f"exec Rscript {KERNELS}/r_kernel.R 4< <(trap '' INT; exec cat <&3) 5> >(trap '' INT; exec cat >&3) 3>&-"
_JAVA = f"exec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 {KERNELS}/JavaKernel.java <&3 3>&-"
_PROGRAMS = {
    "python": ["python3", f"{KERNELS}/python_kernel.py"],
    "bash": ["bash", f"{KERNELS}/bash_kernel.sh"],
    "javascript": ["node", f"{KERNELS}/javascript_kernel.js"],
    "typescript": ["node", f"{KERNELS}/javascript_kernel.js", "typescript"],
    "r": ["bash", "-c", _R],
    "java": ["bash", "-c", _JAVA],
}
_TEMPLATES = {"r": "code-interpreter-full", "java": "code-interpreter-full"}
_FROM_THE_START = ("python", "javascript")
_ALIASES = {"js": "javascript", "ts": "typescript", "sh": "bash", "python3": "python"}
_INTERRUPT_PATIENCE = 5
_MAX_EVENT_BYTES = 48 << 20

Emit = Callable[[Message], None]


def _account_for(cwd: str) -> Account:
    """`user`, so that the file calls can change what a cell wrote. E2B's kernels are root, and work in its home too."""
    root = cwd == "/root" or cwd.startswith("/root/")
    return Account.of({"user": "root" if root else "user"})


def _unquoted(event: Message) -> Message:
    """As at E2B, a result's text loses one enclosing pair of quotes."""
    text = event.get("text") if event["type"] == "result" else None
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return {**event, "text": text[1:-1]}
    return event


class Kernel:
    def __init__(self, children: Children, language: str, cwd: str, env: dict[str, str]) -> None:
        account = _account_for(cwd)
        self._control, theirs = socket.socketpair()
        pipes = {"stdout": os.pipe(), "stderr": os.pipe()}
        self._outputs = {own: name for name, (own, _) in pipes.items()}
        self._decoders = {own: codecs.getincrementaldecoder("utf-8")("replace") for own in self._outputs}
        self._received = bytearray()
        streams = [os.open(os.devnull, os.O_RDONLY), pipes["stdout"][1], pipes["stderr"][1], theirs.detach()]
        try:
            self.child = children.start(account, _PROGRAMS[language], environment(account, env), cwd, streams)
        except BaseException:
            self._close_streams()
            raise
        finally:
            for descriptor in streams:
                os.close(descriptor)
        said: list[Message] = []
        if not self.relay(said.append, None):
            self.close()
            text = "".join(event.get("text", "") for event in said).strip().splitlines()
            raise Failure(
                # Of all refusals, the TypeScript client shows the text of this one alone.
                "not_found" if language in _TEMPLATES else "failed_precondition",
                f"the {language} context did not start ({text[-1] if text else self.fate()}); "
                f"use the {_TEMPLATES.get(language, 'code-interpreter-v1')} template, or one made from it",
            )

    def send(self, code: str, env: dict[str, str]) -> None:
        fields = [code, *(f"{name}={value}" for name, value in env.items()), ""]
        with suppress(OSError):
            self._control.sendall("".join(field + "\0" for field in fields).encode(errors="replace"))

    def relay(self, emit: Emit, client: socket.socket | None) -> bool:
        """Passes events on until the cell ends. False if the kernel died, or had to be killed."""
        watched = [self._control.fileno(), self.child.ended, *([client.fileno()] if client else [])]
        deadline = None
        while True:
            ready = readable([*watched, *self._outputs], deadline and deadline - time.monotonic())
            self._relay_output(emit, ready)
            if client and client.fileno() in ready:
                watched.pop()
                self.child.signal(signal.SIGINT)
                deadline = time.monotonic() + _INTERRUPT_PATIENCE
            if deadline and time.monotonic() >= deadline:
                return False
            if self._control.fileno() in ready:
                content = b""
                with suppress(OSError):
                    content = self._control.recv(1 << 18)
                if not content or len(self._received) > _MAX_EVENT_BYTES:
                    self._drain_output(emit)
                    return False
                self._received += content
                if b"\n" in content and self._relay_events(emit):
                    return True
            elif self.child.ended in ready:
                return False

    def _relay_events(self, emit: Emit) -> bool:
        *lines, self._received = self._received.split(b"\n")
        self._drain_output(emit)
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):
                event = json.loads(line)
                if event["type"] == "end":
                    return True
                emit(_unquoted(event))
        return False

    def _drain_output(self, emit: Emit) -> None:
        # Bounded, because a process in the background may never stop writing.
        for _ in range(16):
            if not (ready := readable(list(self._outputs), 0)):
                return
            self._relay_output(emit, ready)

    def _relay_output(self, emit: Emit, ready: list[int]) -> None:
        for descriptor in [one for one in ready if one in self._outputs]:
            content = os.read(descriptor, 1 << 16)
            if text := self._decoders[descriptor].decode(content):
                emit({"type": self._outputs[descriptor], "text": text, "timestamp": time.time_ns()})
            if not content:
                del self._outputs[descriptor]
                os.close(descriptor)

    def fate(self) -> str:
        status = self.child.status or 0
        if len(self._received) > _MAX_EVENT_BYTES:
            return f"made a result of more than {_MAX_EVENT_BYTES >> 20} MiB"
        if not os.WIFSIGNALED(status):
            return f"exited with code {os.WEXITSTATUS(status)}"
        if os.WTERMSIG(status) == signal.SIGKILL:
            return "was killed, as happens when it takes all of the sandbox's memory"
        return f"died of signal {os.WTERMSIG(status)}"

    def _close_streams(self) -> None:
        self._control.close()
        for descriptor in self._outputs:
            os.close(descriptor)

    def close(self) -> None:
        # One that has closed its descriptors is about to exit, and its own status says more than ours would.
        readable([self.child.ended], 0.05)
        self.child.signal(signal.SIGKILL)
        readable([self.child.ended])
        os.close(self.child.ended)
        self._close_streams()


class Context:
    def __init__(self, language: str, cwd: str, start: Callable[[], Kernel]) -> None:
        self.description = {"id": os.urandom(16).hex(), "language": language, "cwd": cwd}
        self._start = start
        self._lock = threading.Lock()
        self._kernel: Kernel | None = None
        self._count = 0
        self._notice = ""
        self._reset = False

    def open(self) -> None:
        with self._lock:
            self._kernel = self._kernel or self._start()

    def close(self) -> None:
        """Ends the cell that runs, if any."""
        self._reset = True
        if kernel := self._kernel:
            kernel.child.signal(signal.SIGKILL)
        with self._lock:
            self._drop_kernel()
            self._notice, self._reset = "", False

    def _drop_kernel(self) -> str:
        kernel, self._kernel, self._count = self._kernel, None, 0
        if kernel is None:
            return ""
        kernel.close()
        return "was ended on request" if self._reset else kernel.fate()

    def execute(self, channel: Channel, code: str, env: dict[str, str]) -> None:
        def emit(event: Message) -> None:
            with suppress(OSError):
                channel.reply(event)

        with self._lock:
            if readable([channel.socket.fileno()], 0):
                return
            if self._kernel and self._kernel.child.status is not None:
                self._notice = self._drop_kernel()
            kernel = self._kernel = self._kernel or self._start()
            self._count += 1
            emit({"type": "number_of_executions", "execution_count": self._count})
            if self._notice:
                emit({"type": "stderr", "text": _restarted(self._notice) + "\n", "timestamp": time.time_ns()})
                self._notice = ""
            kernel.send(code, env)
            if not kernel.relay(emit, channel.socket):
                text = _restarted(self._drop_kernel())
                if readable([channel.socket.fileno()], 0):
                    self._notice = "did not survive the interrupt of an earlier cell"
                emit({"type": "error", "name": "ContextRestarted", "value": text, "traceback": text})
            emit({"type": "end_of_execution"})


def _restarted(fate: str) -> str:
    return f"The context's process {fate}. The context was restarted, and its variables are gone."


class Contexts:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._lock = threading.Lock()
        self._all: dict[str, Context] = {}
        self._defaults: dict[str, str] = {}

    def operations(self) -> dict[str, Operation]:
        return {
            "execute": self._execute,
            "create_context": self._create,
            "list_contexts": self._list,
            "restart_context": self._restart,
            "remove_context": self._remove,
        }

    def _new(self, language: str, cwd: str, env: dict[str, str]) -> Context:
        folder = Account.of({}).resolve(cwd)
        return Context(language, folder, lambda: Kernel(self._children, language, folder, env))

    def _default(self, language: str, env: dict[str, str]) -> Context:
        with self._lock:
            if self._defaults.get(language) not in self._all:
                context = self._new(language, "", env)
                self._all[context.description["id"]] = context
                self._defaults[language] = context.description["id"]
            return self._all[self._defaults[language]]

    def _add_first(self, env: dict[str, str]) -> None:
        """They are listed from the start, and get their processes at their first cell."""
        for language in _FROM_THE_START:
            if language not in self._defaults:
                self._default(language, env)

    def _find(self, request: Message) -> Context:
        if context := self._all.get(request["context_id"]):
            return context
        raise Failure("not_found", f"Context {request['context_id']} not found")

    def _execute(self, channel: Channel, message: Message) -> None:
        request = message["request"]
        if "\0" in request["code"]:
            raise Failure("invalid_argument", "the code holds a NUL")
        self._add_first(message["env"])
        context = self._find(request) if request["context_id"] else self._default(_language(request), message["env"])
        context.execute(channel, request["code"], request["env_vars"])

    def _create(self, _channel: Channel, message: Message) -> Message:
        self._add_first(message["env"])
        context = self._new(_language(message["request"]), message["request"]["cwd"], message["env"])
        context.open()
        self._all[context.description["id"]] = context
        return context.description

    def _list(self, _channel: Channel, message: Message) -> Message:
        self._add_first(message["env"])
        return {"contexts": [context.description for context in list(self._all.values())]}

    def _restart(self, _channel: Channel, message: Message) -> Message:
        context = self._find(message["request"])
        context.close()
        context.open()
        return {}

    def _remove(self, _channel: Channel, message: Message) -> Message:
        context = self._find(message["request"])
        self._all.pop(context.description["id"], None)
        context.close()
        return {}


def _language(request: Message) -> str:
    name = str(request["language"] or "python").lower()
    if _ALIASES.get(name, name) not in _PROGRAMS:
        # Of all refusals, the TypeScript client shows the text of this one alone.
        raise Failure("not_found", f"the language {name!r} is not supported; use {', '.join(_PROGRAMS)}")
    return _ALIASES.get(name, name)
