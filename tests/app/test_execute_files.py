"""`log_file`, `log_directory` and `db_read_snapshot` of POST /api/execute."""

import os
import sqlite3
import threading
from contextlib import closing

import pytest

from support import HELPER_IMPORT

SNAPSHOT_FAILED = "Failed to prepare read-only workflow database snapshot"
READS = """
import os, sqlite3
path = os.environ["DB_PATH"]
rows = sqlite3.connect(path).execute("select count(*), sum(n) from moves").fetchone()
set_output([*rows, os.path.relpath(os.path.dirname(path)), oct(os.stat(path).st_mode)[-3:]])
"""


def test_the_log_file_has_all_that_the_reply_cuts(service):
    folder = service.workspace()
    named = f"{folder.relative_to(service.docs)}/logs/é.log"
    data = service.execute(folder, "head -c 9000000 /dev/zero; sleep 0.2; echo end >&2", log_file=named).data
    assert (data["log_file"], data["log_complete"], data["stdout_total_bytes"]) == (named, True, 9_000_000)
    assert (service.docs / named).read_bytes() == bytes(9_000_000) + b"end\n"
    assert service.execute(folder, "wc -c < logs/é.log; echo new", log_file=named).data["log_complete"]
    assert (service.docs / named).read_text() == "0\nnew\n"


def test_a_log_folder_gets_a_file_only_for_a_long_log(service):
    folder = service.workspace()
    for size, options in ((48_000, {}), (300_000, {"log_buffer_bytes": 300_000})):
        assert (
            "log_file"
            not in service.execute(folder, f"head -c {size} /dev/zero", log_directory=str(folder), **options).data
        )
        assert not list(folder.iterdir())
    data = service.execute(folder, "head -c 48001 /dev/zero", log_directory=str(folder)).data
    assert {str(file): file.stat().st_size for file in folder.iterdir()} == {data["log_file"]: 48_001}


def test_a_log_file_keeps_to_the_limit_on_writes(service):
    folder = service.workspace()
    data = service.execute(folder, "head -c 3000000 /dev/zero", log_file=f"{folder}/a.log", limits={"write_mb": 1}).data
    assert (data["exit_code"], data["log_complete"]) == (0, False) and "write_mb" in data["log_error"]
    assert (folder / "a.log").stat().st_size <= 1 << 20


def test_a_log_goes_only_where_the_command_could_write(service):
    folder = service.workspace()
    other = folder.parent / "other"
    other.write_text("kept")
    service.execute(folder, "ln -s ../other link; ln -s .. up")
    blocks = {"blocked_write_paths": [f"{folder}/closed"], "blocked_paths": [f"{folder}/hidden.log"]}
    for place in ("../other", "link", "up/other", "closed/a.log", "hidden.log"):
        reply = service.execute(folder, "touch ran", log_file=f"{folder}/{place}", guard=blocks)
        assert reply.status == 400 and "write path" in reply.json["error"], place
    assert other.read_text() == "kept" and not (folder / "ran").exists()


def test_a_log_takes_no_folders_place(service):
    empty, filled = service.workspace(), service.workspace({"notes": "kept"})
    for folder, place in ((empty, {"log_file": str(empty)}), (filled, {"log_directory": f"{filled}/notes"})):
        reply = service.execute(folder, "true", **place)
        assert reply.status == 400 and "a folder" in reply.json["error"]
    assert empty.is_dir()


@pytest.fixture
def stock(service):
    """A workspace, and beside it a database that is closed to everyone but the service."""
    folder = service.workspace({"main.py": HELPER_IMPORT + READS})
    database = folder.parent / "db/db.sqlite"
    database.parent.mkdir(0o700)
    database.touch(0o600)

    def read(**options):
        guard = {"blocked_paths": [str(database.parent)]} | options.pop("guard", {})
        return service.execute(folder, env={"DB_PATH": str(database)} | options, guard=guard, db_read_snapshot=True)

    return folder, database, read


def made(database, mode):
    connection = sqlite3.connect(database, isolation_level=None, check_same_thread=False, timeout=60)
    connection.executescript(f"pragma journal_mode = {mode}; create table moves(n); insert into moves values (4), (-4)")
    return closing(connection)


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_a_snapshot_is_whole_and_leaves_nothing(stock, mode):
    folder, database, read = stock
    with made(database, mode):
        assert read().output == [2, 0, ".runtime", "444"]
    assert read().output == [2, 0, ".runtime", "444"]
    assert (os.listdir(database.parent), os.listdir(folder / ".runtime")) == (["db.sqlite"], [])


def test_a_snapshot_of_a_busy_database_is_consistent(stock):
    _, database, read = stock
    with made(database, "wal"):
        done = threading.Event()

    def write():
        # Each connection checkpoints as it closes, and removes the log.
        while not done.wait(0.002):
            with closing(sqlite3.connect(database, timeout=60)) as writer, writer:
                writer.executemany("insert into moves values (?)", [(n,) for n in range(-200, 201)])

    writing = threading.Thread(target=write)
    writing.start()
    try:
        seen = [read().output[:2] for _ in range(8)]
    finally:
        done.set()
        writing.join()
    assert all(count % 401 == 2 and total == 0 for count, total in seen) and seen[-1] > seen[0]


def test_a_snapshot_that_cannot_be_made_runs_nothing(stock):
    folder, database, read = stock
    database.write_text("no database, but longer than its header would be. " * 9)
    refusals = {
        "not a database": read(),
        "ends in db/db.sqlite": read(DB_PATH=str(folder / "other.db")),
        "outside the docs folder": read(DB_PATH="/etc/db/db.sqlite"),
        "there is no file": read(DB_PATH=str(folder / "db/db.sqlite")),
        "in a write path": read(guard={"blocked_write_paths": [str(folder / ".runtime")]}),
    }
    for cause, reply in refusals.items():
        assert (reply.status, reply.json["message"]) == (400, SNAPSHOT_FAILED) and cause in reply.json["error"]
    assert not (folder / "result.json").exists()
