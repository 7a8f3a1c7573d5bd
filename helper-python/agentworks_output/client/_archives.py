"""An artifact's folder to and from a tar."""

from __future__ import annotations

import os
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePath
from typing import IO

from ._service import SlotrunError


def pack(folder: Path, file: IO[bytes]) -> None:
    """Links go as links. The service follows those that stay inside, and refuses the others."""
    with tarfile.open(fileobj=file, mode="w", encoding="utf-8") as archive:
        archive.add(folder.resolve(), ".")
    file.seek(0)


def unpack(file: IO[bytes], folder: Path) -> None:
    """Into a missing or empty folder. Not `extractall`, which on older Pythons writes wherever a member says."""
    file.seek(0)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as draft:
        with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
            for member in archive:
                path = PurePath(member.name)
                content = archive.extractfile(member) if member.isfile() else None
                if content is None or path.anchor or ".." in path.parts:
                    raise SlotrunError(f"the archive holds {member.name!r}, as no artifact does; check the address")
                target = Path(draft, path)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.touch(0o777 if member.mode & 0o100 else 0o666, exist_ok=False)
                with target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        for name in os.listdir(draft):
            Path(draft, name).rename(folder / name)
