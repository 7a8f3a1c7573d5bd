"""Mounts a request's grants into its cell, each at its own path, and covers what it must not see."""

from __future__ import annotations

import os
import stat

from . import identity, kernel
from .kernel import ATTR_NODEV, ATTR_NOSUID, ATTR_RDONLY
from .settings import HOME, PASSWD, PRIVATE, Settings
from .wire import Grant, Refusal, Request


class Mounts:
    """Runs in the worker. Until `attach` it is still in the launcher's mount namespace, where the grants are."""

    def __init__(self, settings: Settings, request: Request, proc: int) -> None:
        self._settings, self._request, self._proc = settings, request, proc
        # For each mount, whether it is the host's. Only in the others are folders ever made.
        self._is_real = dict.fromkeys([*settings.system_paths, "/proc", "/dev"], True) | {"/dev/shm": False}
        self._made = {"/", "/tmp", "/proc", "/dev/shm"}
        self._covers: list[int] = []
        self._id_maps: dict[tuple[int, int], int] = {}
        self._trees: dict[str, tuple[int, bool]] = {}
        self._writable = dict.fromkeys(settings.system_paths, False)
        self.writes_as_owner = False

    def copy(self, grant: Grant, opened: int, mode: int) -> None:
        tree = kernel.clone_tree(opened)
        self._trees[grant.path] = tree, stat.S_ISDIR(mode)
        # A device works only if it is granted by its own name.
        devices = 0 if stat.S_ISCHR(mode) else ATTR_NODEV
        kernel.set_mount_attributes(tree, ATTR_NOSUID | devices | (0 if grant.writable else ATTR_RDONLY))
        if grant.as_owner and self._settings.slots:
            self._lend_ownership(grant, tree)

    def attach(self, namespace: int) -> None:
        kernel.setns(namespace, kernel.CLONE_NEWNS)
        if self._settings.slots:
            # Before any grant is mounted, while these names can only mean the cell's own files.
            uid, group = self._request.uid, self._settings.group
            os.chown(HOME, uid, group)
            kernel.write_file(PASSWD, f"{self._request.name}:x:{uid}:{group}::{HOME}:/bin/sh\n")
        for grant in sorted(self._request.grants, key=lambda grant: grant.path.split("/")):
            if grant.access == "hide":
                self._hide(grant.path)
            else:
                self._attach(grant, *self._trees[grant.path])
        for path, target in self._request.links.items():
            if self._real_mount_above(path) is None and not os.path.lexists(path):
                self._make_up(os.path.dirname(path))
                os.symlink(target, path)
        os.fchdir(self._place(self._request.cwd, is_folder=True))
        # A write beside a grant must fail, not vanish.
        for made_up in (os.open("/", os.O_PATH), *self._covers):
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
                self._id_maps[owner] = self._new_id_map(*owner)
            kernel.set_mount_attributes(tree, kernel.ATTR_IDMAP, recursive=False, user_namespace=self._id_maps[owner])
            self.writes_as_owner |= grant.writable
        except OSError:
            needed = os.R_OK | (os.W_OK if grant.writable else 0)
            if not identity.mode_allows(status, self._request.uid, self._settings.group, needed):
                raise closed_to_slot(grant, "its file system has no idmapped mounts") from None

    def _new_id_map(self, uid: int, gid: int) -> int:
        holder = kernel.Sleeper(kernel.CLONE_NEWUSER)
        try:
            kernel.write_file(f"{holder.pid}/uid_map", f"{uid} {self._request.uid} 1", self._proc)
            kernel.write_file(f"{holder.pid}/gid_map", f"{gid} {self._settings.group} 1", self._proc)
            return os.open(f"{holder.pid}/ns/user", os.O_RDONLY, dir_fd=self._proc)
        finally:
            kernel.kill_by_descriptor(holder.pidfd)
            os.waitpid(holder.pid, 0)

    def _place(self, path: str, is_folder: bool) -> int:
        """Opens `path` in the new root, making it up if the host's is not there."""
        above = self._real_mount_above(path)
        if above is not None and not self._cover_closed_folder(above, path):
            return kernel.open_without_links(path)
        self._make_up(path if is_folder else os.path.dirname(path))
        if not is_folder:
            os.mknod(path, 0o444)
        return kernel.open_without_links(path)

    def _cover_closed_folder(self, above: str, path: str) -> bool:
        """Replaces a folder on the way that the slot could not enter, and so had nothing to show it."""
        folder = above
        while self._settings.slots and folder != path:
            status = os.fstat(kernel.open_without_links(folder))
            if not identity.mode_allows(status, self._request.uid, self._settings.group, os.X_OK):
                self._hide(folder)
                return True
            folder += "/" + path[len(folder) + 1 :].partition("/")[0]
        return False

    def _hide(self, path: str) -> None:
        if self._real_mount_above(path) is None:
            return
        target = kernel.open_without_links(path)
        if stat.S_ISDIR(os.fstat(target).st_mode):
            cover = kernel.new_filesystem("tmpfs", mode="111", size="1m")
        else:
            blank = f"{PRIVATE}/blank-{len(self._covers)}"
            os.mknod(blank, 0)
            cover = kernel.clone_tree(os.open(blank, os.O_PATH))
        kernel.attach_tree(cover, target)
        self._covers.append(cover)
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


def closed_to_slot(grant: Grant, why: str) -> Refusal:
    return Refusal(
        "unreachable",
        f"a slot cannot {grant.access} {grant.path}, and {why}; open it and its parents to other users, move it, "
        "or run as an ordinary user",
    )
