"""Builds each command's mount namespace ahead of its request: the system folders, /dev and private temp space."""

from __future__ import annotations

import grp
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from . import cgroups, kernel, landlock
from .kernel import MS_BIND, MS_MOVE, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_REC
from .settings import HOME, PRIVATE, Settings
from .system_paths import SystemPaths, is_within, python_names

DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
PROCESSORS = "/sys/devices/system"
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
_PRIVATE_FOLDERS = {"tmp": ("/tmp", 0o1777), "shm": ("/dev/shm", 0o1777), "home": (HOME, 0o700)}
# For the names that the configured Python's own folder may lack.
_ALIASES = PRIVATE + "/bin"
_MOUNT_POINTS = ("/tmp", "/dev", "/proc")
_READ_ONLY = kernel.ATTR_RDONLY | kernel.ATTR_NOSUID


class Roots:
    """Copies a small template namespace, so that a command never holds, or has to unmount, the host's mounts."""

    def __init__(self, settings: Settings, system: SystemPaths, proc: int) -> None:
        self._settings, self._system, self._proc = settings, system, proc
        self._host = self._current_namespace()
        shown = [] if any(is_within(PROCESSORS, path) for path in system.real) else [PROCESSORS]
        self._folders = [path for path in (*system.real, *shown) if os.path.isdir(path)]
        self._files = [path for path in system.real if path not in self._folders]
        self._made_up = sorted(
            {
                *_parents([*self._folders, *system.real, *system.links, HOME]),
                *self._folders,
                HOME,
                _ALIASES,
                *_MOUNT_POINTS,
            }
        )
        # A Python that lies under /tmp is mounted before the private /tmp is.
        self._nested = {
            target: [path for path in (*system.real, *system.links) if path.startswith(target + "/")]
            for target, _ in _PRIVATE_FOLDERS.values()
        }
        self._group_has_name = any(group.gr_gid == settings.group for group in grp.getgrall())
        self._aliases = {"python", "python3"} - python_names()
        self._template = self._make_template()

    def make(self, uid: int, name: str, tmp_mb: int, group: cgroups.Group, rules: landlock.Ruleset) -> tuple[int, int]:
        """Returns the new namespace and its temp space, both open. Adds the rules for what it mounts."""
        # Single files are taken afresh: whoever manages resolv.conf replaces it.
        files = {path: _read_only_copy(path) for path in self._files if os.path.exists(path)}
        views = {view: _read_only_copy(path) for view, path in group.views.items()}
        try:
            with self._copy_of(self._template):
                kernel.mount("tmpfs", "/new", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=4m")
                os.chdir("/new")
                self._lay_out(files)
                _show_limits(views, rules)
                temp = self._mount_private(tmp_mb, rules)
                if self._settings.slots:
                    self._furnish(uid, name)
                kernel.mount(".", "/", flags=MS_MOVE)
                return self._current_namespace(), temp
        finally:
            for tree in (*files.values(), *views.values()):
                os.close(tree)

    def enter(self, namespace: int) -> None:
        kernel.setns(namespace, kernel.CLONE_NEWNS)

    def leave(self) -> None:
        kernel.setns(self._host, kernel.CLONE_NEWNS)

    def _lay_out(self, files: dict[str, int]) -> None:
        for folder in self._made_up:
            os.mkdir("." + folder, 0o555)
        for index, folder in enumerate(self._folders):
            kernel.mount(f"/system/{index}", "." + folder, flags=MS_MOVE)
        for path, tree in files.items():
            _attach(tree, "." + path, os.O_CREAT)
        for path, target in self._system.links.items():
            os.symlink(target, "." + path)
        for name in self._aliases:
            os.symlink(sys.executable, f".{_ALIASES}/{name}")
        kernel.mount("/dev", "dev", flags=MS_MOVE)
        kernel.mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=600,max=64")

    def _furnish(self, uid: int, name: str) -> None:
        group = self._settings.group
        os.chown("." + HOME, uid, group)
        _overlay_file("etc/passwd", f".{PRIVATE}/passwd", f"{name}:x:{uid}:{group}::{HOME}:/bin/sh\n".encode())
        if not self._group_has_name:
            _overlay_file("etc/group", f".{PRIVATE}/group", f"slotrun:x:{group}:\n".encode())

    def _mount_private(self, tmp_mb: int, rules: landlock.Ruleset) -> int:
        kernel.mount("tmpfs", "/temp", "tmpfs", MS_NOSUID | MS_NODEV, f"size={tmp_mb}m")
        for name, (target, mode) in _PRIVATE_FOLDERS.items():
            os.mkdir(f"/temp/{name}", mode)
            self._carry_over(self._nested[target], target, f"/temp/{name}")
            kernel.mount(f"/temp/{name}", "." + target, flags=MS_BIND | MS_REC)
            rules.allow_path("." + target, landlock.WRITE, is_folder=True)
        rules.allow_path("dev", landlock.DEVICE, is_folder=True)
        return os.open("/temp", os.O_PATH)

    def _carry_over(self, paths: list[str], old_parent: str, new_parent: str) -> None:
        for path in paths:
            moved = new_parent + path[len(old_parent) :]
            os.makedirs(os.path.dirname(moved), 0o755, exist_ok=True)
            if path in self._system.links:
                os.symlink(self._system.links[path], moved)
            elif os.path.exists("." + path):
                _make_like("." + path, moved)
                kernel.mount("." + path, moved, flags=MS_BIND | MS_REC)

    def _make_template(self) -> int:
        with self._copy_of(self._host):
            kernel.mount("", "/", flags=MS_REC | kernel.MS_PRIVATE)
            trees = {f"system/{index}": _read_only_copy(path) for index, path in enumerate(self._folders)}
            devices = {name: _read_only_copy(f"/dev/{name}") for name in DEVICES if os.path.exists(f"/dev/{name}")}
            kernel.mount("tmpfs", "/dev", "tmpfs", MS_NOSUID, "mode=755")
            os.chdir("/dev")
            for folder in ("new", "temp", "proc", "system", "dev", *trees):
                os.mkdir(folder, 0o755)
            if not self._settings.slots:
                # In a user namespace, a new /proc can be mounted only where a whole one is present. It ends up
                # beneath the command's root, out of its reach.
                kernel.mount("/proc", "proc", flags=MS_BIND | MS_REC)
            for target, tree in trees.items():
                _attach(tree, target)
            _mount_devices(devices)
            for tree in (*trees.values(), *devices.values()):
                os.close(tree)
            kernel.pivot_into(".")
            return self._current_namespace()

    @contextmanager
    def _copy_of(self, namespace: int) -> Iterator[None]:
        try:
            self.enter(namespace)
            kernel.unshare(kernel.CLONE_NEWNS)
            yield
        finally:
            self.leave()

    def _current_namespace(self) -> int:
        return os.open("self/ns/mnt", os.O_RDONLY, dir_fd=self._proc)


def _show_limits(views: dict[str, int], rules: landlock.Ruleset) -> None:
    """In its cgroup namespace, the command's own group is the top one. Libraries size themselves by it."""
    for view in sorted(views):
        os.makedirs("." + view, 0o555, exist_ok=True)
        _attach(views[view], "." + view)
    if os.path.isdir("sys"):
        rules.allow_path("sys", landlock.READ, is_folder=True)


def _parents(paths: list[str]) -> set[str]:
    parents = set()
    for path in paths:
        while (path := os.path.dirname(path)) != "/":
            parents.add(path)
    return parents


def _read_only_copy(path: str) -> int:
    with kernel.closing(os.open(path, os.O_PATH)) as opened:
        tree = kernel.clone_tree(opened)
    kernel.set_mount_attributes(tree, _READ_ONLY)
    return tree


def _attach(tree: int, path: str, create: int = 0) -> None:
    with kernel.closing(os.open(path, os.O_RDONLY | create, 0o444)) as target:
        kernel.attach_tree(tree, target)


def _make_like(model: str, path: str) -> None:
    if os.path.isdir(model):
        os.mkdir(path, 0o555)
    else:
        os.mknod(path, 0o444)


def _mount_devices(devices: dict[str, int]) -> None:
    kernel.mount("tmpfs", "dev", "tmpfs", MS_NOSUID, "mode=755")
    for name, tree in devices.items():
        try:
            # Every mount in the template is copied and unmounted for each command, and a node is not.
            os.mknod(f"dev/{name}", stat.S_IFCHR | 0o666, os.fstat(tree).st_rdev)
        except PermissionError:
            _attach(tree, f"dev/{name}", os.O_CREAT)
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"dev/{name}")
    for name in ("shm", "pts"):
        os.mkdir(f"dev/{name}", 0o755)
    with kernel.closing(os.open("dev", os.O_PATH)) as folder:
        kernel.set_mount_attributes(folder, _READ_ONLY, recursive=False)


def _overlay_file(original: str, copy: str, addition: bytes) -> None:
    with kernel.closing(os.open(copy, os.O_WRONLY | os.O_CREAT, 0o644)) as descriptor:
        os.write(descriptor, kernel.read_file(original).rstrip(b"\n") + b"\n" + addition)
    kernel.mount(copy, original, flags=MS_BIND)
