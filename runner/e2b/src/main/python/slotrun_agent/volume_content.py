"""The volume content API. It runs outside any sandbox, with the volume as its root folder."""

from __future__ import annotations

import os
import posixpath
import stat
from contextlib import suppress
from functools import partial
from itertools import islice

from slotrun_launcher import kernel

from . import files
from .channel import Channel, Failure, Message, Operation

USER_ID = 1000
_MOST_LISTED = 50_000
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}


def _path(message: Message) -> str:
    return posixpath.normpath("/" + str(message["request"]["path"]).lstrip("/"))


def _describe(path: str) -> Message:
    status = os.lstat(path)
    return {
        "name": os.path.basename(path) or "/",
        "type": _KINDS.get(stat.S_IFMT(status.st_mode), "unknown"),
        "path": path,
        "size": status.st_size,
        "mode": stat.S_IMODE(status.st_mode),
        "uid": status.st_uid,
        "gid": status.st_gid,
        **{name: files.timestamp(getattr(status, f"st_{name}_ns")) for name in ("atime", "mtime", "ctime")},
        **({"target": os.readlink(path)} if stat.S_ISLNK(status.st_mode) else {}),
    }


def _change(path: str, request: Message) -> Message:
    if "uid" in request or "gid" in request:
        os.chown(path, request.get("uid", -1), request.get("gid", -1))
    if "mode" in request:
        os.chmod(path, request["mode"])
    return _describe(path)


def _with_owner(request: Message, mode: int) -> Message:
    return {"uid": USER_ID, "gid": USER_ID, "mode": mode, **request}


def _make_parents(path: str, request: Message) -> None:
    for folder in files.missing_folders(os.path.dirname(path)) if request.get("force") else []:
        with suppress(FileExistsError):
            os.mkdir(folder)
            _change(folder, {**_with_owner(request, 0o755), "mode": 0o755})


def _make_dir(_channel: Channel, message: Message) -> Message:
    path, request = _path(message), message["request"]
    if request.get("force") and os.path.isdir(path):
        return _change(path, request)
    _make_parents(path, request)
    os.mkdir(path)
    return _change(path, _with_owner(request, 0o755))


def _write(own_descriptors: int, channel: Channel, message: Message) -> Message:
    """The file has no name until it is whole: sandboxes may be reading it, and a kill must leave nothing."""
    path, request = _path(message), message["request"]
    if os.path.lexists(path) and not request.get("force"):
        raise Failure("already_exists", f"{path} exists; pass force to overwrite it")
    if os.path.isdir(path):
        raise Failure("invalid_argument", f"{path} is a directory")
    _make_parents(path, request)
    os.stat(os.path.dirname(path))
    before = _describe(path) if os.path.isfile(path) and not os.path.islink(path) else {}
    draft = os.path.join(os.path.dirname(path), f".slotrun-{os.urandom(6).hex()}")
    try:
        with kernel.closing(os.open(os.path.dirname(path), os.O_WRONLY | os.O_TMPFILE, 0o600)) as descriptor:
            files.receive_file(channel, descriptor)
            wanted = _with_owner({**before, **request}, 0o644)
            os.fchown(descriptor, wanted["uid"], wanted["gid"])
            os.fchmod(descriptor, wanted["mode"])
            os.fsync(descriptor)
            os.link(str(descriptor), draft, src_dir_fd=own_descriptors)
        os.rename(draft, path)
    finally:
        files.remove_tree(draft)
    return _describe(path)


def _remove(_channel: Channel, message: Message) -> Message:
    if (path := _path(message)) == "/":
        raise Failure("invalid_argument", "the volume's root cannot be removed; delete the volume instead")
    os.lstat(path)
    files.remove_tree(path)
    return {}


def _list(_channel: Channel, message: Message) -> Message:
    paths = list(islice(files.walk(_path(message), message["request"].get("depth", 1)), _MOST_LISTED + 1))
    if len(paths) > _MOST_LISTED:
        raise Failure("too_large", f"it holds more than {_MOST_LISTED} entries; list a subfolder, or less deep")
    return {"entries": [_describe(path) for path in paths]}


def operations(own_descriptors: int) -> dict[str, Operation]:
    """`own_descriptors` is /proc/self/fd, opened before the volume became the root."""
    return {
        "stat": lambda _, message: _describe(_path(message)),
        "change": lambda _, message: _change(_path(message), message["request"]),
        "read": lambda channel, message: files.send_file(channel, _path(message)),
        "list": _list,
        "make_dir": _make_dir,
        "write": partial(_write, own_descriptors),
        "remove": _remove,
    }
