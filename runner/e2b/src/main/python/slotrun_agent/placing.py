"""Writes many files below one folder: all of them, or none."""

from __future__ import annotations

import os
from contextlib import ExitStack

from slotrun_launcher import kernel

from . import files
from .channel import Channel, Failure, Message


def place(channel: Channel, message: Message) -> Message:
    """The content of each of the request's `files` follows it, in order."""
    folder, wanted = files.requested_path(message), message["request"]["files"]
    staging = os.path.join(folder, f".slotrun-{os.urandom(6).hex()}")
    with ExitStack() as undo:
        _make_folders(staging, undo)
        undo.callback(_empty, staging)
        for index, file in enumerate(wanted):
            mode = 0o755 if file["executable"] else 0o644
            with kernel.closing(os.open(f"{staging}/{index}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)) as draft:
                files.receive_file(channel, draft)
        for index, file in enumerate(wanted):
            target = os.path.join(folder, file["path"])
            _make_folders(os.path.dirname(target), undo)
            if os.path.isdir(target):
                raise Failure("invalid_argument", f"{target} is a directory; remove it, or choose another destination")
            if os.path.lexists(target):
                _move(target, f"{staging}/old-{index}", undo)
            _move(f"{staging}/{index}", target, undo)
        undo.pop_all()
    files.remove_tree(staging)
    return {"paths": [os.path.join(folder, file["path"]) for file in wanted]}


def _make_folders(path: str, undo: ExitStack) -> None:
    for folder in files.missing_folders(path):
        os.mkdir(folder)
        undo.callback(os.rmdir, folder)


def _move(source: str, target: str, undo: ExitStack) -> None:
    os.rename(source, target)
    undo.callback(os.rename, target, source)


def _empty(folder: str) -> None:
    for name in os.listdir(folder):
        os.unlink(f"{folder}/{name}")
