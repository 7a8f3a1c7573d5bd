"""Gives a cell its grants: Landlock's rules, a mount of each at its own path, and covers on what it must not see."""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from . import identity, kernel, landlock, seccomp
from .kernel import ATTR_NODEV, ATTR_NOSUID, ATTR_RDONLY
from .rootfs import Roots
from .settings import PRIVATE, Settings
from .wire import Grant, Refusal, Request

_RIGHTS = {"read": landlock.READ, "write": landlock.WRITE, "pin": landlock.WRITE, "list": landlock.LIST}


class Fitting:
    """Runs in the supervisor, whose own mount namespace is where the grants are. `roots` is None without mounts."""

    def __init__(
        self, settings: Settings, uid: int, rules: landlock.Ruleset, roots: Roots | None, namespace: int, proc: int
    ) -> None:
        self._settings, self._uid, self._rules = settings, uid, rules
        self._roots, self._namespace, self._proc = roots, namespace, proc
        # For each mount, whether it is the host's. Only in the others are folders ever made.
        self._is_real = dict.fromkeys([*settings.system_paths, "/proc", "/dev", "/sys"], True) | {"/dev/shm": False}
        self._made = {"/", "/tmp", "/proc", "/dev/shm"}
        self._writable = dict.fromkeys(settings.system_paths, False)
        self._writes_as_owner = False
        self._opened: list[int] = []
        self._covers: list[int] = []
        self._id_maps: dict[tuple[int, int], int] = {}

    def add(self, grants: list[Grant], request: Request | None = None) -> None:
        """With the request, this is the last call."""
        try:
            trees = self._allow([grant for grant in grants if grant.access != "hide"])
            if self._roots:
                self._roots.enter(self._namespace)
                self._mount(grants, trees)
                if request:
                    self._finish(request)
        finally:
            if self._roots:
                self._roots.leave()
            self._covers.clear()
            while self._opened:
                os.close(self._opened.pop())

    def complete(self, request: Request) -> bytes:
        """Returns the further seccomp filter that the grants call for."""
        if request.guarded:
            self.add(request.grants, request)
        return seccomp.deny_setuid_files().steps if self._writes_as_owner else b""

    def _held(self, descriptor: int) -> int:
        self._opened.append(descriptor)
        return descriptor

    def _open(self, path: str) -> int:
        return self._held(kernel.open_without_links(path))

    def _allow(self, grants: list[Grant]) -> dict[str, tuple[int, bool]]:
        """Returns a detached copy of each, and whether it is a folder."""
        opened = identity.open_as_service(self._settings, [grant.path for grant in grants])
        self._opened += opened
        trees = {}
        for grant, descriptor in zip(grants, opened):
            mode = os.fstat(descriptor).st_mode
            self._rules.allow(descriptor, _RIGHTS[grant.access], is_folder=stat.S_ISDIR(mode))
            if self._roots:
                trees[grant.path] = self._copy(grant, descriptor, mode), stat.S_ISDIR(mode)
            elif self._settings.slots:
                self._require_reachable(grant)
        return trees

    def _require_reachable(self, grant: Grant) -> None:
        needed = os.F_OK if not grant.as_owner else os.W_OK if grant.writable else os.R_OK
        if not identity.can_access(self._settings, self._uid, grant.path, needed):
            raise _closed_to_slot(grant, "this host allows no mount namespaces")

    def _copy(self, grant: Grant, opened: int, mode: int) -> int:
        tree = self._held(kernel.clone_tree(opened))
        # A device works only if it is granted by its own name.
        devices = 0 if stat.S_ISCHR(mode) else ATTR_NODEV
        kernel.set_mount_attributes(tree, ATTR_NOSUID | devices | (0 if grant.writable else ATTR_RDONLY))
        if grant.as_owner and self._settings.slots:
            self._lend_ownership(grant, tree)
        return tree

    def _mount(self, grants: list[Grant], trees: dict[str, tuple[int, bool]]) -> None:
        for grant in sorted(grants, key=lambda grant: grant.path.split("/")):
            if grant.access == "hide":
                self._hide(grant.path)
            else:
                self._attach(grant, *trees[grant.path])

    def _finish(self, request: Request) -> None:
        for path, target in request.links.items():
            if self._real_mount_above(path) is None and not os.path.lexists(path):
                self._make_up(os.path.dirname(path))
                os.symlink(target, path)
        self._place(request.cwd, is_folder=True)
        # A write beside a grant must fail, not vanish.
        for made_up in (self._open("/"), *self._covers):
            kernel.set_mount_attributes(made_up, ATTR_RDONLY, recursive=False)

    def _attach(self, grant: Grant, tree: int, is_folder: bool) -> None:
        target = self._place(grant.path, is_folder)
        above = self._real_mount_above(grant.path)
        # One that adds nothing would only stop files from being renamed into it.
        if above and grant.access != "pin" and self._writable.get(above) == grant.writable:
            if os.fstat(target).st_uid == os.fstat(tree).st_uid:
                return
        kernel.attach_tree(tree, target)
        self._mounted(grant.path, real=True)
        self._writable[grant.path] = grant.writable

    def _lend_ownership(self, grant: Grant, tree: int) -> None:
        """Shows the owner's files as the slot's own, so that nothing on disk has to change."""
        status = os.fstat(tree)
        owner = (status.st_uid, status.st_gid)
        if self._settings.service_uid not in (0, status.st_uid):
            return
        try:
            if owner not in self._id_maps:
                self._id_maps[owner] = self._held(self._new_id_map(*owner))
            kernel.set_mount_attributes(tree, kernel.ATTR_IDMAP, recursive=False, user_namespace=self._id_maps[owner])
            self._writes_as_owner |= grant.writable
        except OSError:
            needed = os.R_OK | (os.W_OK if grant.writable else 0)
            if not identity.mode_allows(status, self._uid, self._settings.group, needed):
                raise _closed_to_slot(grant, "its file system has no idmapped mounts") from None

    def _new_id_map(self, uid: int, gid: int) -> int:
        holder = kernel.Sleeper(kernel.CLONE_NEWUSER)
        try:
            kernel.write_file(f"{holder.pid}/uid_map", f"{uid} {self._uid} 1", self._proc)
            kernel.write_file(f"{holder.pid}/gid_map", f"{gid} {self._settings.group} 1", self._proc)
            return os.open(f"{holder.pid}/ns/user", os.O_RDONLY, dir_fd=self._proc)
        finally:
            kernel.kill_by_descriptor(holder.pidfd)
            # It is reaped unasked, so the wait fails, but only once it has left the stack that this object owns.
            with suppress(ChildProcessError):
                os.waitpid(holder.pid, 0)
            os.close(holder.pidfd)

    def _place(self, path: str, is_folder: bool) -> int:
        """Opens `path` in the new root, making it up if the host's is not there."""
        above = self._real_mount_above(path)
        if above is not None and not self._cover_closed_folder(above, path):
            return self._open(path)
        self._make_up(path if is_folder else os.path.dirname(path))
        if not is_folder:
            os.mknod(path, 0o444)
        return self._open(path)

    def _cover_closed_folder(self, above: str, path: str) -> bool:
        """Replaces a folder on the way that the slot could not enter, and so had nothing to show it."""
        folder = above
        while self._settings.slots and folder != path:
            status = os.fstat(self._open(folder))
            if not identity.mode_allows(status, self._uid, self._settings.group, os.X_OK):
                self._hide(folder)
                return True
            folder += "/" + path[len(folder) + 1 :].partition("/")[0]
        return False

    def _hide(self, path: str) -> None:
        if self._real_mount_above(path) is None:
            return
        target = self._open(path)
        if stat.S_ISDIR(os.fstat(target).st_mode):
            cover = kernel.new_filesystem("tmpfs", mode="111", size="1m")
        else:
            blank = f"{PRIVATE}/blank-{len(self._covers)}"
            os.mknod(blank, 0)
            cover = kernel.clone_tree(self._open(blank))
        self._covers.append(self._held(cover))
        kernel.attach_tree(cover, target)
        self._mounted(path, real=False)

    def _mounted(self, path: str, *, real: bool) -> None:
        below = path + "/"
        self._is_real = {mount: was for mount, was in self._is_real.items() if not mount.startswith(below)}
        self._is_real[path] = real
        self._made = {folder for folder in self._made if not folder.startswith(below)} | {path}

    def _real_mount_above(self, path: str) -> str | None:
        while path and path not in self._is_real:
            path = path.rpartition("/")[0]
        return path if self._is_real.get(path) else None

    def _make_up(self, folder: str) -> None:
        if folder not in self._made:
            self._make_up(folder.rpartition("/")[0] or "/")
            try:
                os.mkdir(folder, 0o555)
            except FileExistsError:
                pass
            self._made.add(folder)


def _closed_to_slot(grant: Grant, why: str) -> Refusal:
    return Refusal(
        "unreachable",
        f"a slot cannot {grant.access} {grant.path}, and {why}; open it and its parents to other users, move it, "
        "or run as an ordinary user",
    )
