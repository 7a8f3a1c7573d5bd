"""The sandbox folder. It is root's alone, because what sandboxes write includes real setuid-root files.

sandboxes/ID/   record.json, disk.img and, while it runs, agent.sock
images/ID.json  a template or a snapshot: a list of layers
layers/NAME/    read-only folders, kept while an image or a sandbox lists them
volumes/ID/     record.json and disk.img
ranges.json     the addresses that are closed to every sandbox
work/           what is half made or half removed. Its maker holds a lock on it; the rest is swept.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .. import kernel
from ..wire import Refusal
from . import tools

FORMAT = 1
Record = dict[str, Any]
_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")


def plain_id(value: object) -> str:
    if not isinstance(value, str) or not _ID.fullmatch(value):
        raise Refusal("invalid", f"{value!r} is not an id: use lower-case letters, digits, - and _")
    return value


def read_record(path: str) -> Record:
    record: Record = json.loads(kernel.read_file(path))
    if record["format"] > FORMAT:
        raise Refusal("unavailable", f"{path} was written by a later release of Slotrun; use that one")
    return record


def write_record(path: str, record: Record, *, durable: bool = True) -> None:
    with open(path + ".new", "w", encoding="utf-8") as file:
        json.dump({**record, "format": FORMAT}, file)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    os.rename(path + ".new", path)
    if durable:
        with kernel.closing(os.open(os.path.dirname(path), os.O_RDONLY)) as folder:
            os.fsync(folder)


@contextmanager
def locked(folder: str, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    with kernel.closing(os.open(folder, os.O_RDONLY | os.O_DIRECTORY)) as lock:
        fcntl.flock(lock, mode)
        yield


class Store:
    def __init__(self, root: str) -> None:
        self.root = root
        self.stage = f"{root}/stage"
        self.ranges = f"{root}/ranges.json"

    def make(self) -> None:
        os.makedirs(os.path.dirname(self.root), 0o755, exist_ok=True)
        with suppress(FileExistsError):
            os.mkdir(self.root, 0o700)
        status = os.lstat(self.root)
        if status.st_uid != 0 or status.st_mode != 0o40700:
            raise Refusal("unavailable", f"--sandbox-dir {self.root} must be a folder of root's with mode 0700")
        for name in ("sandboxes", "images", "layers", "volumes", "work", "blanks", "stage"):
            os.makedirs(f"{self.root}/{name}", 0o700, exist_ok=True)

    def claim(self, service: str) -> None:
        """A second service would take the first one's sandboxes for orphans, and remove them."""
        path = f"{self.root}/service.json"
        with locked(self.root):
            if not os.path.exists(path):
                write_record(path, {"service": service})
            if read_record(path)["service"] != service:
                raise Refusal(
                    "unavailable",
                    f"{self.root} holds the sandboxes of another state folder; pass that --state-dir, "
                    "or another --sandbox-dir",
                )

    def sandbox(self, sandbox_id: object) -> str:
        return f"{self.root}/sandboxes/{plain_id(sandbox_id)}"

    def volume(self, volume_id: object) -> str:
        return f"{self.root}/volumes/{plain_id(volume_id)}"

    def image(self, image_id: object) -> str:
        return f"{self.root}/images/{plain_id(image_id)}.json"

    def layer(self, name: str) -> str:
        return f"{self.root}/layers/{name}"

    def ids(self, kind: str) -> list[str]:
        names = (name.removesuffix(".json") for name in os.listdir(f"{self.root}/{kind}"))
        return sorted(name for name in names if _ID.fullmatch(name))

    def layers_of(self, image_id: str) -> list[str]:
        try:
            return list(read_record(self.image(image_id))["layers"])
        except FileNotFoundError:
            raise Refusal("missing", f"there is no image {image_id}") from None

    def sandbox_records(self) -> Iterator[tuple[str, Record]]:
        for sandbox_id in self.ids("sandboxes"):
            with suppress(FileNotFoundError, ValueError):
                yield sandbox_id, read_record(f"{self.sandbox(sandbox_id)}/record.json")

    @contextmanager
    def work_folder(self) -> Iterator[str]:
        folder = f"{self.root}/work/{os.urandom(8).hex()}"
        with locked(f"{self.root}/work", fcntl.LOCK_SH):
            os.mkdir(folder, 0o700)
            lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
        with kernel.closing(lock):
            try:
                yield folder
            finally:
                tools.remove_tree(folder)

    def discard(self, folder: str) -> None:
        """Takes a folder away at once, so that a crash cannot leave half of it in place."""
        with self.work_folder() as work:
            os.rename(folder, f"{work}/gone")

    def publish(
        self, image_id: str, lower: list[str], folder: str, name: str = "", *, replace: bool = False, size: int = 0
    ) -> None:
        """Makes an image of the layers `lower` with `folder`, which is moved, on top."""
        name = name or f"files-{os.urandom(8).hex()}"
        with locked(self.root):
            if not replace and os.path.exists(self.image(image_id)):
                raise Refusal("conflict", "that name is taken; delete its template first, or choose another")
            if not os.path.isdir(self.layer(name)):
                os.rename(folder, self.layer(name))
            write_record(self.image(image_id), {"layers": [*lower, name], "bytes": size})

    def remove_image(self, image_id: str) -> None:
        with locked(self.root):
            if users := [name for name, record in self.sandbox_records() if record["image"] == image_id]:
                raise Refusal("conflict", f"it is in use by sandbox {', '.join(users[:5])}; kill that first")
            with suppress(FileNotFoundError):
                os.unlink(self.image(image_id))
        self.remove_unused_layers()

    def remove_unused_layers(self) -> None:
        with self.work_folder() as work, locked(self.root):
            used = {name for image_id in self.ids("images") for name in self.layers_of(image_id)}
            used.update(name for _, record in self.sandbox_records() for name in record["layers"])
            for name in set(self.ids("layers")) - used:
                os.rename(self.layer(name), f"{work}/{name}")

    def sweep(self) -> None:
        with locked(f"{self.root}/work"):
            for name in os.listdir(f"{self.root}/work"):
                folder = f"{self.root}/work/{name}"
                with suppress(BlockingIOError, FileNotFoundError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    tools.remove_tree(folder)
        with locked(self.root):
            for name in os.listdir(f"{self.root}/images"):
                if name.endswith(".new"):
                    os.unlink(f"{self.root}/images/{name}")
        self.remove_unused_layers()
