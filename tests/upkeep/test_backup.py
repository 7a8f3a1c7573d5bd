"""A backup of folders that steps have written, and folders that were moved without one."""

import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ORDINARY_UID, Service, require_root, slotrun
from support.hosts import deployed
from support.operators import Operator
from support.relay_api import RelayApi, new_relay
from support.relays import script

ODD_FILES = """
import os
with open("sparse", "wb") as file:
    file.seek(1 << 39); file.write(b"middle"); file.truncate(1 << 40)
open("large", "wb").write(os.urandom(2 << 20))
for n in range(20): os.link("large", f"same-{n}")
open("ünï " + "long" * 50, "w").write("text")
os.symlink("/etc/shadow", "link"); os.mkfifo("pipe"); os.mkdir("closed", 0o700); open("closed/a", "w").write("mine")
"""
COLLECTS = """os.mkdir(out := os.environ["STEP_OUTPUT_DIR"] + "/out")
open(out + "/n.txt", "w").write(text := os.urandom(8).hex()); set_output(text * 2000)"""


def restore(file, root, **options):
    return slotrun("restore", file, "--docs-dir", root / "docs", state=root / "state", **options)


def described(path):
    status = path.lstat()
    return status.st_mode, status.st_uid, status.st_gid, None if path.is_dir() else status.st_size


def test_what_steps_left_comes_back_with_its_owners_and_takes_no_more_room(folder):
    require_root()
    with deployed("pair") as service:
        work = service.workspace({"main.py": ODD_FILES})
        assert service.execute(work).data["exit_code"] == 0
        slot = service.shell("id -u").data["stdout"]
        relay = new_relay(service, script("a", "set_output(1)"))
        run = relay.trigger(query="?wait=60").json["run_id"]
        Operator(service).ok("backup", folder / "backup")
        assert described(folder / "backup")[0] == 0o100600 and described(folder / "backup")[3] < 4 << 20
        assert {path.lstat().st_uid for path in service.state.rglob("*")} == {ORDINARY_UID}

        assert restore(folder / "backup", folder).returncode == 0
        copy = folder / "docs" / work.relative_to(service.docs)
        wanted = {path.relative_to(work): described(path) for path in [work, *work.rglob("*")] if path.name != "pipe"}
        assert {path.relative_to(copy): described(path) for path in [copy, *copy.rglob("*")]} == wanted
        with open(copy / "sparse", "rb") as sparse:
            assert os.pread(sparse.fileno(), 8, (1 << 39) - 1) == b"\0middle\0"
        assert (copy / "same-19").read_bytes() == (work / "large").read_bytes()

        service.stop()
        with Service("--launcher", service.launcher.socket, uid=ORDINARY_UID, root=folder) as restored:
            assert (
                restored.shell("id -u", user="newcomer").data["stdout"]
                != slot
                == restored.shell("id -u").data["stdout"]
            )
            assert (RelayApi(restored, relay.id).get(run)["result"], RelayApi(restored, relay.id).result()) == (1, 1)

        (own := folder / "own").mkdir()
        os.chown(own, ORDINARY_UID, ORDINARY_UID)
        os.chown(folder / "backup", ORDINARY_UID, ORDINARY_UID)
        partial = restore(folder / "backup", own, uid=ORDINARY_UID)
        assert (partial.returncode, "link that a step made" in partial.stderr) == (1, True), partial.stderr
        partial = Operator(service).run("backup", own / "backup", uid=ORDINARY_UID)
        assert (partial.returncode, "closed: it is closed" in partial.stderr) == (1, True), partial.stderr


@pytest.fixture(scope="module")
def busy():
    """A service, and its backup, made while runs began, collected artifacts and ended."""
    require_root()
    with Service() as service, ThreadPoolExecutor() as pool:
        relay = new_relay(service, script("a", COLLECTS, collect_artifact={"id": "made", "path": "out"}))
        before, done = relay.result(), threading.Event()

        def keep_running():
            while not done.is_set():
                relay.result()

        callers = [pool.submit(keep_running) for _ in range(2)]
        try:
            Operator(service).ok("backup", service.root / "backup")
        finally:
            done.set()
        assert [caller.result() for caller in callers] == [None, None]
        service.relay, service.first_result = relay, before
        yield service


def test_a_backup_under_load_is_consistent(busy, folder):
    assert restore(busy.root / "backup", folder).returncode == 0
    with Service(root=folder) as restored:
        relay = RelayApi(restored, busy.relay.id)
        results = [relay.end(run["run_id"])["result"] for run in relay.ok("GET", "/runs?limit=200")["runs"]]
        newest = restored.call("GET", "/api/artifacts/made").json["version"]
        archives = [restored.call("GET", f"/api/artifacts/made/archive?version={n}") for n in range(1, newest + 1)]
        assert len(results) > 1 and {archive.status for archive in archives} == {200}
        assert all(any(result[:16].encode() in archive.raw for archive in archives) for result in results)


def test_a_damaged_backup_or_a_folder_in_use_changes_nothing(busy, folder):
    whole = (busy.root / "backup").read_bytes()
    for content in (whole[:-5], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:], b"a letter"):
        (folder / "backup").write_bytes(content)
        refused = restore(folder / "backup", folder / "new")
        assert (refused.returncode, "not a whole backup" in refused.stderr) == (2, True), refused.stderr
    assert not (folder / "new").exists()
    assert "replaces nothing" in restore(busy.root / "backup", busy.root).stderr
    assert "put it elsewhere" in Operator(busy).run("backup", busy.docs / "backup").stderr


@pytest.mark.parametrize("how", ["mv", "cp -a"])
def test_folders_that_were_moved_or_copied_keep_their_runs(folder, how):
    require_root()
    (old := folder / "old").mkdir()
    with Service(root=old) as service:
        relay = new_relay(service, script("a", "set_output(os.urandom(9000).hex())"))
        run = relay.trigger(key="once", query="?wait=60").json
    subprocess.run([*how.split(), old, folder / "new"], check=True)
    with Service(root=folder / "new") as service:
        repeated = RelayApi(service, relay.id).trigger(key="once", query="?wait=60").json
        assert (repeated["run_id"], repeated["result"]) == (run["run_id"], run["result"])
        assert json.loads(Operator(service).run("gc").stdout)["freed"] == []
