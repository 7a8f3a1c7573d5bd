"""Copies an SQLite database as it was at one moment. It can only read that folder, so it leaves nothing there."""

import fcntl
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing, suppress
from urllib.parse import quote

PATIENCE_SECONDS = 10
# SQLite's readers share a lock on these bytes.
SHARED_BYTES = (510, 0x40000002)


def copy_if_unused(source: str, target: str) -> bool:
    """Without its index, a database in WAL mode opens only where SQLite can write. But then nobody has it open."""
    with open(source, "rb") as database:
        if database.read(20)[19:] != b"\2" or os.path.exists(source + "-shm"):
            return False
        # Whoever opens it from now on makes an index, and cannot remove that again.
        fcntl.lockf(database, fcntl.LOCK_SH | fcntl.LOCK_NB, *SHARED_BYTES)
        database.seek(0)
        with open(target, "wb") as copy:
            shutil.copyfileobj(database, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(source + "-wal", target + "-wal")
        return not os.path.exists(source + "-shm")


def copy_through_sqlite(source: str, target: str) -> None:
    with closing(sqlite3.connect(f"file:{quote(source)}?mode=ro", uri=True, timeout=1)) as database:
        # One transaction, so that a busy database is an error here, and no endless wait in the backup.
        database.execute("begin")
        database.execute("select count(*) from sqlite_master").fetchall()
        remove(target)
        with closing(sqlite3.connect(target)) as copy:
            copy.execute("pragma synchronous = off")
            database.backup(copy)


def remove(target: str) -> None:
    for ending in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.remove(target + ending)


def snapshot(source: str, target: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            remove(target)
            if not copy_if_unused(source, target):
                copy_through_sqlite(source, target)
            break
        except (sqlite3.OperationalError, BlockingIOError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    with closing(sqlite3.connect(target)) as copy:
        # One file, which opens anywhere.
        copy.execute("pragma journal_mode = delete")
    os.chmod(target, 0o444)


if __name__ == "__main__":
    try:
        snapshot(os.environ["SOURCE"], os.environ["TARGET"])
    except (OSError, sqlite3.Error) as error:
        sys.exit(str(error))
