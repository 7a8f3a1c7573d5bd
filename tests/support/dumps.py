"""A folder as a JSON file that a person can review: one entry a line, with databases as SQL.

An entry has `mode`, and `owner` unless that is root. A file has `text`, `sql` or, packed and in Base64, `xz`.
A link has `link`, and what an overlay marks as deleted has `whiteout`. Anything else is a folder.
"""

import base64
import fnmatch
import json
import lzma
import os
import sqlite3
import stat
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

ROOT_MARK = "@ROOT@"


def dump(root: Path, target: Path, kept: Iterable[str], left_out: Iterable[str] = ()) -> None:
    """Dumps the paths `kept` below `root`. `left_out` holds patterns."""
    left_out = [*left_out, "*.db-wal", "*.db-shm"]
    paths = {root / above for name in kept for above in Path(name).parents[:-1]}
    paths |= {path for name in kept for path in (root / name, *(root / name).rglob("*"))}
    lines = []
    for path in sorted(paths):
        name = str(path.relative_to(root))
        if not any(fnmatch.fnmatch(name, pattern) for pattern in left_out):
            lines.append(f"{json.dumps(name)}: {json.dumps(_entry(path))}".replace(str(root), ROOT_MARK))
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("{\n" + ",\n".join(lines).replace(';", "', ';",\n  "') + "\n}\n")


def _entry(path: Path) -> dict:
    status = path.lstat()
    entry: dict = {"mode": f"{stat.S_IMODE(status.st_mode):o}"}
    if status.st_uid or status.st_gid:
        entry["owner"] = [status.st_uid, status.st_gid]
    if path.is_symlink():
        return entry | {"link": os.readlink(path)}
    if attributes := {name: os.getxattr(path, name).hex() for name in os.listxattr(path)}:
        entry["xattrs"] = attributes
    if path.is_dir():
        return entry
    if path.is_char_device():
        return entry | {"whiteout": True}
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            return entry | {"sql": [*database.iterdump(), f"PRAGMA user_version = {version};"]}
    try:
        return entry | {"text": path.read_bytes().decode()}
    except UnicodeDecodeError:
        return entry | {"xz": base64.b64encode(lzma.compress(path.read_bytes())).decode()}


def restore(source: Path, root: Path, marks: dict[str, str] | None = None) -> None:
    """`marks` leads from further placeholders to their text."""
    text = source.read_text()
    for mark, value in {ROOT_MARK: str(root), **(marks or {})}.items():
        text = text.replace(mark, value)
    for name, entry in json.loads(text).items():
        path = root / name
        _make(path, entry)
        os.lchown(path, *entry.get("owner", (0, 0)))
        if "link" not in entry:
            path.chmod(int(entry["mode"], 8))
        for attribute, value in entry.get("xattrs", {}).items():
            os.setxattr(path, attribute, bytes.fromhex(value))


def _make(path: Path, entry: dict) -> None:
    match entry:
        case {"text": text}:
            path.write_bytes(text.encode())
        case {"xz": packed}:
            path.write_bytes(lzma.decompress(base64.b64decode(packed)))
        case {"sql": statements}:
            with closing(sqlite3.connect(path)) as database:
                database.executescript("\n".join(statements))
        case {"link": target}:
            path.symlink_to(target)
        case {"whiteout": True}:
            os.mknod(path, stat.S_IFCHR, 0)
        case _:
            path.mkdir(exist_ok=True)
