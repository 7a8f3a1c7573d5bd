"""What sandboxes, volumes and snapshots take of the host's disk. The service decides who may take more."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from ..wire import Refusal
from .groups import Groups
from .store import Store, read_record


def measure(store: Store) -> dict[str, Any]:
    """Takes no lock, so that no request holds it up. What sandboxes have yet to flush counts as written."""
    sandboxes, unflushed = {}, 0
    for sandbox_id, record in store.sandbox_records():
        waiting = Groups(record.get("cgroups", [])).unflushed_bytes()
        sandboxes[sandbox_id] = _image_bytes(store.sandbox(sandbox_id)) + waiting
        unflushed += waiting
    volumes = {volume_id: _image_bytes(store.volume(volume_id)) for volume_id in store.ids("volumes")}
    disk = os.statvfs(store.root)
    free, total = disk.f_bavail * disk.f_frsize - unflushed, disk.f_blocks * disk.f_frsize
    return {"free": free, "total": total, "sandboxes": sandboxes, "volumes": volumes}


def _image_bytes(folder: str) -> int:
    with suppress(FileNotFoundError):
        return os.stat(f"{folder}/disk.img").st_blocks * 512
    return 0


def snapshot_bytes(store: Store, image_id: str) -> int:
    """With the snapshots below it, which it keeps. 0 for a template, and for one that was not measured."""
    with suppress(FileNotFoundError):
        return int(read_record(store.image(image_id)).get("bytes", 0))
    return 0


def require_free(store: Store, kept: int) -> None:
    disk = os.statvfs(store.root)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < kept:
        raise Refusal(
            "full",
            "the disk that holds the sandboxes is nearly full, and its last stretch is kept for running steps; "
            "free some space, or store less",
        )
