"""Gives a cell its grants: Landlock's rules, a mount of each at its own path, and covers on what it must not see."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress

from . import identity, kernel, landlock, seccomp
from .id_maps import IdMaps
from .kernel import ATTR_NODEV, ATTR_NOSUID, ATTR_RDONLY
from .rootfs import Roots
from .settings import PRIVATE, Settings
from .system_paths import is_within
from .wire import Grant, Refusal, Request

_RIGHTS = {"read": landlock.READ, "write": landlock.WRITE, "pin": landlock.WRITE, "list": landlock.LIST}
_RIGHTS |= {"staged": landlock.READ, "layer": landlock.READ}
_OWN_FOLDERS = ("/tmp", "/dev/shm")


class Fitting:
    """Runs in the supervisor, whose own mount namespace is where the grants are. `roots` is None without mounts."""

    def __init__(
        self,
        settings: Settings,
        uid: int,
        rules: landlock.Ruleset,
        roots: Roots | None,
        namespace: int,
        temp: int,
        id_maps: IdMaps,
    ) -> None:
        self._settings, self._uid, self._rules = settings, uid, rules
        self._roots, self._namespace, self._temp, self._id_maps = roots, namespace, temp, id_maps
        # For each mount, whether it is the host's. Only in the others are folders ever made.
        self._is_real = dict.fromkeys([*settings.system_paths, "/proc", "/dev", "/sys"], True) | {"/dev/shm": False}
        self._made = {"/", "/tmp", "/proc", "/dev/shm"}
        self._writable = dict.fromkeys(settings.system_paths, False)
        self._writes_as_owner = False
        self._opened: list[int] = []
        self._covers: list[int] = []
        self._layers: list[str] = []

    def add(self, grants: list[Grant], request: Request | None = None) -> None:
        """With the request, this is the last call."""
        try:
            trees = self._allow([grant for grant in grants if grant.access != "hide"])
            if self._roots:
                self._roots.enter(self._namespace)
                removable = {block.path for block in request.blocks if block.is_removable} if request else set()
                self._mount(grants, trees, removable)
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
            if self._settings.lacks_file_rights:
                return seccomp.deny_openat2().steps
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
        # A write to a read-only mount fails with EROFS. Landlock and the modes answer as Python's callers expect.
        is_guarded = self._settings.slots or self._settings.landlock >= landlock.TRUNCATE_SINCE
        is_open = grant.writable or (grant.access == "staged" and is_guarded)
        kernel.set_mount_attributes(tree, ATTR_NOSUID | devices | (0 if is_open else ATTR_RDONLY))
        if grant.as_owner and self._settings.slots:
            self._lend_ownership(grant, tree)
        return tree

    def _mount(self, grants: list[Grant], trees: dict[str, tuple[int, bool]], removable: set[str]) -> None:
        for grant in sorted(grants, key=lambda grant: grant.path.split("/")):
            if grant.access == "hide":
                self._hide(grant.path, may_be_gone=grant.path in removable)
            elif grant.access == "layer":
                self._attach_layer(grant, *trees[grant.path])
            elif grant.access == "staged" and not self._settings.slots and self._inherits_writing(grant.path):
                self._attach_aside(grant, *trees[grant.path])
            else:
                self._attach(grant, *trees[grant.path])

    def _inherits_writing(self, path: str) -> bool:
        """Landlock's rights reach all that is mounted below."""
        writable = [*_OWN_FOLDERS, *(mount for mount, is_writable in self._writable.items() if is_writable)]
        return any(is_within(path, folder) for folder in writable)

    def _attach_aside(self, grant: Grant, tree: int, is_folder: bool) -> None:
        if self._real_mount_above(grant.path) is not None:
            kernel.set_mount_attributes(tree, ATTR_RDONLY)
            self._attach(grant, tree, is_folder)
            return
        aside = f"{PRIVATE}/{os.path.basename(grant.path)}"
        self._attach(grant._replace(path=aside), tree, is_folder)
        self._make_up(os.path.dirname(grant.path))
        os.symlink(aside, grant.path)

    def _attach_layer(self, grant: Grant, tree: int, is_folder: bool) -> None:
        """What the command writes there goes to its own temp space. Where that cannot be had, it stays read-only."""
        path = grant.path
        if path in self._layers and self._is_real.get(path):
            return
        if self._settings.slots and self._settings.service_uid in (0, os.fstat(tree).st_uid):
            with suppress(OSError):
                self._id_maps.show_as_own(tree, self._uid)
        self._attach(grant, tree, is_folder)
        upper, work = f"upper-{len(self._layers)}", f"work-{len(self._layers)}"
        self._layers.append(path)
        lower = re.sub(r"([,:\\])", r"\\\1", path)
        options = f"lowerdir={lower},upperdir={upper},workdir={work},index=off,xino=off"
        with suppress(OSError):
            os.fchdir(self._temp)
            os.mkdir(upper, 0o755)
            os.mkdir(work, 0o700)
            if self._settings.slots:
                os.chown(upper, self._uid, self._settings.group)
            options += "" if self._settings.slots else ",userxattr"
            kernel.mount("overlay", path, "overlay", kernel.MS_NOSUID | kernel.MS_NODEV, options)
            self._rules.allow(self._open(path), landlock.WRITE, is_folder=True)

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
        if self._settings.service_uid not in (0, status.st_uid):
            return
        try:
            self._id_maps.show_as_own(tree, self._uid)
            self._writes_as_owner |= grant.writable
        except OSError:
            needed = os.R_OK | (os.W_OK if grant.writable else 0)
            if not identity.mode_allows(status, self._uid, self._settings.group, needed):
                raise _closed_to_slot(grant, "its file system has no idmapped mounts") from None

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

    def _hide(self, path: str, *, may_be_gone: bool = False) -> None:
        above = self._real_mount_above(path)
        if above is None:
            return
        try:
            target = self._open(path)
        except FileNotFoundError:
            # Its return is watched for, and the command cannot make it.
            if may_be_gone and not self._writable.get(above, True):
                return
            raise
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
        missing = []
        while folder not in self._made:
            missing.append(folder)
            folder = folder.rpartition("/")[0] or "/"
        for folder in reversed(missing):
            try:
                os.mkdir(folder, 0o555)
            except FileExistsError:
                pass
            self._made.add(folder)


def _closed_to_slot(grant: Grant, why: str) -> Refusal:
    use = "write" if grant.writable else "read"
    return Refusal(
        "unreachable",
        f"a slot cannot {use} {grant.path}, and {why}; open it and its parents to other users, move it, "
        "or run as an ordinary user",
    )
