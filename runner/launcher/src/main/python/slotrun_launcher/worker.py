"""A worker waits in its cell for one request, confines itself, and becomes the command."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import resource
import stat
from typing import NoReturn

from . import departure, grants, identity, kernel, landlock, seccomp, wire
from .pages import HotPages
from .settings import Settings
from .ticket import Ticket
from .warm import Interpreter
from .wire import Call, Refusal, Request

_RIGHTS = {"read": landlock.READ, "write": landlock.WRITE, "pin": landlock.WRITE, "list": landlock.LIST}
_STARTED = {warm: wire.frame(event="started", engine="warm" if warm else "cold") for warm in (True, False)}
_SAMPLE_REQUEST = b"""{"version": 1, "uid": 1, "name": "", "warm": true, "guarded": true, "network": false, "cwd": "/",
"calls": [{"program": "/python3", "argv": ["python3", "/dev/null/main.py"]}], "env": {"PYTHONPATH": "/dev/null"},
"grants": [{"path": "/dev/null", "access": "read", "as_owner": false}], "links": {}}"""
_PROC_FLAGS = kernel.MS_NOSUID | kernel.MS_NODEV | kernel.MS_NOEXEC


class Worker:
    """Made once in the zygote. Each fork calls `serve`."""

    def __init__(self, settings: Settings, interpreter: Interpreter, pages: HotPages) -> None:
        self._settings, self._interpreter, self._pages = settings, interpreter, pages
        self._host_mounts = os.open("/proc/self/ns/mnt", os.O_RDONLY) if settings.namespaces else -1
        self._deny_list = [seccomp.deny_list()] if settings.seccomp else []
        self._rights = landlock.handled_rights(settings.landlock)
        self._proc = -1

    def rehearse(self) -> None:
        """Goes through what a small step does, as far as that changes nothing."""
        self._interpreter.suits(wire.parse_request(_SAMPLE_REQUEST))
        self._interpreter.rehearse()

    def serve(self, work: Ticket) -> NoReturn:
        try:
            rules = landlock.Ruleset(work.rules, self._rights)
            self._enter_cell(work, rules)
            request = wire.parse_request(wire.read_message(work.connection))
            self._confine(work, request, rules)
            warm = request.warm and self._interpreter.adopt(request)
            if warm and not self._pages.ranges:
                self._interpreter.rehearse()
                self._pages.note()
            os.write(work.connection, _STARTED[warm])
        except BaseException as error:
            try:
                if isinstance(error, Exception):
                    os.write(work.connection, wire.refusal_frame(error))
            finally:
                os._exit(125)
        kernel.close_all_but()
        for call in request.calls[:-1]:
            try:
                child = os.fork()
            except OSError as error:
                os.write(2, f"cannot start {call.argv[0]}: {error.strerror}; raise the limit on processes\n".encode())
                os._exit(126)
            if child == 0:
                self._become(call, request, warm)
            code = kernel.exit_code(os.waitpid(child, 0)[1])
            if code:
                os._exit(code)
            self._interpreter.reseed()
            # What ran may have added a module that shadows one of ours.
            warm = warm and self._interpreter.suits(request)
        self._become(request.calls[-1], request, warm)

    def _enter_cell(self, work: Ticket, rules: landlock.Ruleset) -> None:
        for entrance in work.cgroups:
            os.write(entrance, b"0")
        self._pages.copy()
        self._interpreter.reseed()
        os.dup2(work.stdout, 1)
        os.dup2(work.stderr, 2)
        if self._settings.namespaces:
            departure.sign_in(work.connection)
            os.setpgid(0, 1)
            kernel.setns(work.init, kernel.CLONE_NEWIPC)
            kernel.setns(work.mounts, kernel.CLONE_NEWNS)
            kernel.mount("proc", "/proc", "proc", _PROC_FLAGS, "hidepid=invisible")
            self._proc = os.open("/proc", os.O_PATH)
            rules.allow(self._proc, landlock.DEVICE, is_folder=True)
            kernel.setns(self._host_mounts, kernel.CLONE_NEWNS)

    def _confine(self, work: Ticket, request: Request, rules: landlock.Ruleset) -> None:
        settings = self._settings
        self._require_support(request)
        filters = []
        if request.guarded:
            filters = self._deny_list + self._apply_grants(work, request, rules)
        elif settings.namespaces:
            kernel.unshare(kernel.CLONE_NEWNS)
            kernel.mount("proc", "/proc", "proc", _PROC_FLAGS, "hidepid=invisible")
        if not (request.guarded and settings.namespaces):
            os.chdir(request.cwd)
        if not request.network and settings.namespaces:
            kernel.setns(work.offline, kernel.CLONE_NEWNET)
        elif not request.network:
            filters.append(seccomp.deny_sockets(but_unix=settings.landlock >= landlock.SCOPES_SINCE))
        if settings.slots:
            self._furnish_slot(work, request)
        identity.become(settings, request.uid)
        # A change of uid closes /proc/self to its own process, until an exec that a warm step never makes.
        kernel.prctl(kernel.PR_SET_DUMPABLE, 1)
        if settings.slots and not settings.namespaces:
            _require_reachable(request)
        if request.guarded:
            rules.enforce()
        for program in filters:
            program.install()
        os.umask(0o007)

    def _require_support(self, request: Request) -> None:
        settings = self._settings
        if settings.slots:
            settings.require_slot(request.uid)
            if not request.guarded:
                raise Refusal("invalid", "a slot runs only guarded commands")
        if request.guarded and not (settings.landlock and settings.seccomp):
            raise Refusal("unavailable", "a guard needs Landlock and seccomp")
        unsupported = "list" if settings.namespaces else "hide"
        for grant in request.grants:
            if grant.access == unsupported:
                raise Refusal("unavailable", f"this host cannot {unsupported} a path")

    def _apply_grants(self, work: Ticket, request: Request, rules: landlock.Ruleset) -> list[seccomp.Filter]:
        """Returns the further seccomp filters that the grants call for."""
        granted = [grant for grant in request.grants if grant.access != "hide"]
        opened = identity.open_as_service(self._settings, [grant.path for grant in granted])
        mounts = grants.Mounts(self._settings, request, self._proc)
        for grant, descriptor in zip(granted, opened):
            mode = os.fstat(descriptor).st_mode
            rules.allow(descriptor, _RIGHTS[grant.access], is_folder=stat.S_ISDIR(mode))
            if self._settings.namespaces:
                mounts.copy(grant, descriptor, mode)
        if self._settings.namespaces:
            mounts.attach(work.mounts)
        return [seccomp.deny_setuid_files()] if mounts.writes_as_owner else []

    def _furnish_slot(self, work: Ticket, request: Request) -> None:
        uid, group = request.uid, self._settings.group
        # Or `echo > /dev/stderr` would fail: that opens the pipe again, by its owner's rights.
        os.fchown(1, uid, group)
        os.fchown(2, uid, group)
        if not work.cgroups:
            # Counts all of this slot's commands together, which still stops a fork bomb.
            most = min(4 * work.processes, resource.getrlimit(resource.RLIMIT_NPROC)[1] % (1 << 63))
            resource.setrlimit(resource.RLIMIT_NPROC, (most, most))

    def _become(self, call: Call, request: Request, warm: bool) -> NoReturn:
        if warm:
            self._interpreter.run(call, request)
        try:
            for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
                _signal.signal(ignored, _signal.SIG_DFL)
            os.execve(call.program, call.argv, request.env)
        except OSError as error:
            os.write(2, f"cannot run {call.program}: {error.strerror}\n".encode())
        finally:
            os._exit(126)


def _require_reachable(request: Request) -> None:
    """Without mounts, the modes on the way to a grant decide."""
    for grant in request.grants:
        needed = os.F_OK if not grant.as_owner else os.W_OK if grant.writable else os.R_OK
        if not os.access(grant.path, needed):
            raise grants.closed_to_slot(grant, "this host allows no mount namespaces")
