"""The guardian: the launcher's first process."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import json
import os
import resource
import select
import stat
import sys
from contextlib import suppress
from typing import NoReturn

from . import cgroups, host, kernel, system_paths
from .settings import Settings
from .supervisor import Supervisor

_STOP_SIGNALS = {_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP}


def main() -> NoReturn:
    try:
        sys.exit(_guard(Settings(**json.loads(sys.argv[2]))))
    except OSError as error:
        sys.exit(f"the launcher cannot start: {error}")


def _guard(settings: Settings) -> int:
    os.chdir("/")
    os.umask(0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    if settings.follows_service:
        # Ctrl-C is for the service, which drains its commands and then closes stdin.
        os.setsid()
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    settings = host.probe(settings)
    listener = _listen(settings)
    trees = cgroups.claim_trees()
    try:
        if settings.notify_socket:
            _tell_systemd_ready(settings.notify_socket)
        _signal.pthread_sigmask(_signal.SIG_BLOCK, {*_STOP_SIGNALS, _signal.SIGCHLD})
        return _wait_for(_start_supervisor(settings, listener, trees))
    finally:
        for tree in trees:
            cgroups.remove(tree.path, patience=5)
        if not settings.follows_service:
            with suppress(FileNotFoundError):
                os.unlink(settings.socket)


def _listen(settings: Settings) -> _socket.socket:
    folder, name = os.path.split(settings.socket)
    os.makedirs(folder, 0o755, exist_ok=True)
    if settings.run_area:
        _claim_run_area(settings)
    with suppress(FileNotFoundError):
        if not stat.S_ISSOCK(os.lstat(settings.socket).st_mode):
            raise SystemExit(f"{settings.socket} exists and is not a socket; choose another --socket")
        os.unlink(settings.socket)
    listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    # 0600 from the start: a slot could connect to a socket of the shared group, whatever its guard.
    os.umask(0o177)
    os.chdir(folder)
    listener.bind(name)
    os.chdir("/")
    os.umask(0)
    if settings.slots:
        os.chown(settings.socket, settings.service_uid, -1, follow_symlinks=False)
    listener.listen(1024)
    return listener


def _tell_systemd_ready(address: str) -> None:
    notice = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    notice.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
    notice.close()


def _claim_run_area(settings: Settings) -> None:
    """Makes the service's run area. Its lock, held until this process ends, keeps a second launcher out."""
    with suppress(FileExistsError):
        os.mkdir(settings.run_area, 0o700)
    area = os.open(settings.run_area, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(area, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise SystemExit(f"another launcher is listening at {settings.socket}; choose another --socket") from None
    os.fchown(area, settings.service_uid, settings.group)
    os.fchmod(area, 0o710)


def _start_supervisor(settings: Settings, listener: _socket.socket, trees: list[cgroups.Tree]) -> int:
    system = system_paths.find(settings.system_paths, for_other_user=settings.slots)
    # Without slots a command has the service's uid, so the uid alone would let it in. Every command is inside the
    # supervisor's pid namespace, and whoever is outside it shows as pid 0.
    peer = -1 if settings.slots else 0 if settings.namespaces else os.getppid()
    warden = _start_warden(settings) if settings.sandbox_dir and settings.slots and settings.namespaces else None
    if settings.namespaces:
        host.enter_namespaces(settings)
    guardian = kernel.open_process(os.getpid())
    pid = os.fork()
    if pid != 0:
        listener.close()
        if warden:
            warden.close()
        return pid
    try:
        kernel.close_all_but(listener.fileno(), guardian, *([warden.fileno()] if warden else []))
        os.setsid()
        # No child is waited for, and one that shares this memory must run no handler.
        _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        Supervisor(settings, listener, system, trees, peer, warden).run_while(guardian)
    except SystemExit as stop:
        if not stop.code:
            os._exit(0)
        print(stop.code, file=sys.stderr)
    except OSError as error:
        print(f"the launcher failed: {error}", file=sys.stderr)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1)


def _start_warden(settings: Settings) -> _socket.socket:
    """Forked before the supervisor's pid namespace is made, because sandboxes outlive that."""
    ours, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    if os.fork() != 0:
        theirs.close()
        return ours
    try:
        kernel.prctl(kernel.PR_SET_PDEATHSIG, _signal.SIGKILL)
        kernel.close_all_but(theirs.fileno())
        os.setsid()
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        # A launcher that is never asked for a sandbox never loads their code.
        if select.select([theirs], [], []) and theirs.recv(1, _socket.MSG_PEEK):
            from .sandboxes.warden import Warden

            Warden(settings, theirs.detach()).run()
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(0)


def _wait_for(supervisor: int) -> int:
    while _signal.sigwait({*_STOP_SIGNALS, _signal.SIGCHLD}) == _signal.SIGCHLD:
        pid, status = os.waitpid(supervisor, os.WNOHANG)
        if pid:
            return kernel.exit_code(status)
    os.kill(supervisor, _signal.SIGKILL)
    os.waitpid(supervisor, 0)
    return 0
