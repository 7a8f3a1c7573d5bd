"""Starts the agent's children, and reaps them along with every orphan of the sandbox."""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import termios
import threading
from contextlib import suppress
from typing import NoReturn

from slotrun_launcher import kernel
from slotrun_launcher.sandboxes.recipes import HELPER_FOLDER

from .accounts import Account
from .channel import Failure

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What a user's fork bomb leaves to the agent's threads, so that the bomb can still be killed.
_RESERVED_PROCESSES = 64


def environment(account: Account, *layers: dict[str, str]) -> dict[str, str]:
    merged = {"PATH": _PATH, "HOME": account.home, "USER": account.name, "LOGNAME": account.name, "LANG": "C.UTF-8"}
    for layer in layers:
        merged.update(layer)
    merged["PYTHONPATH"] = ":".join(filter(None, [merged.get("PYTHONPATH"), HELPER_FOLDER]))
    return merged


class Child:
    """`ended` becomes readable once `status` is set. Whoever started the child closes it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.status: int | None = None
        self.ended, self._tell = os.pipe()

    def finish(self, status: int) -> None:
        self.status = status
        os.close(self._tell)

    def signal(self, number: int) -> None:
        """Signals the process group, and the other groups of its session, which a shell makes for its jobs."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)
        for name in filter(str.isdecimal, os.listdir("/proc")):
            with suppress(ProcessLookupError):
                if os.getsid(int(name)) == self.pid and (group := os.getpgid(int(name))) != self.pid:
                    os.killpg(group, number)


class Children:
    def __init__(self, oom_score: int, max_processes: int) -> None:
        self._oom_score, self._max_processes = oom_score, max_processes
        self._lock = threading.Lock()
        self._running: dict[int, Child] = {}

    def reap(self) -> None:
        with self._lock, suppress(ChildProcessError):
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if child := self._running.pop(reaped[0], None):
                    child.finish(reaped[1])

    def start(self, account: Account, argv: list[str], env: dict[str, str], cwd: str, streams: list[int]) -> Child:
        """`streams` become the descriptors from 0 up."""
        complaints, tell = os.pipe()
        with kernel.closing(complaints):
            with kernel.closing(tell), self._lock:
                # The child inherits this, so that a lack of memory kills any command before the agent.
                os.write(self._oom_score, b"500")
                try:
                    pid = os.fork()
                    if pid == 0:
                        self._become(account, argv, env, cwd, streams, tell)
                finally:
                    os.write(self._oom_score, b"0")
                child = self._running[pid] = Child(pid)
            if complaint := os.read(complaints, 4096):
                os.close(child.ended)
                raise Failure("invalid_argument", os.fsdecode(complaint))
        return child

    def _become(
        self, account: Account, argv: list[str], env: dict[str, str], cwd: str, streams: list[int], tell: int
    ) -> NoReturn:
        step = "cannot become the user"
        try:
            os.setsid()
            for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored, signal.SIG_DFL)
            tell = fcntl.fcntl(tell, fcntl.F_DUPFD_CLOEXEC, 16)
            for number, descriptor in enumerate([fcntl.fcntl(one, fcntl.F_DUPFD_CLOEXEC, 16) for one in streams]):
                os.dup2(descriptor, number)
                # So that `echo > /dev/stderr` works, and a terminal is its user's.
                with suppress(OSError):
                    os.fchown(number, account.uid, account.gid)
            if os.isatty(0):
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            os.setgroups(account.groups)
            os.setresgid(account.gid, account.gid, account.gid)
            os.setresuid(account.uid, account.uid, account.uid)
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NPROC, (max(16, self._max_processes - _RESERVED_PROCESSES),) * 2)
            step = f"cannot work in the folder {cwd}"
            os.chdir(cwd)
            step = f"cannot run {argv[0]}"
            folders = [""] if "/" in argv[0] else env["PATH"].split(":")
            programs = [os.path.join(folder, argv[0]) for folder in folders]
            os.execve(next((one for one in programs if os.access(one, os.X_OK)), programs[0]), argv, env)
        except BaseException as error:
            os.write(tell, os.fsencode(f"{step}: {getattr(error, 'strerror', error)}"))
        finally:
            os._exit(127)
