"""No store takes the last stretch of a disk, so users who hold little go on."""

import gzip
import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import pytest

from support import HELPER_IMPORT, ROOT, new_folder, require_root, slotrun, wait_until
from support.e2b import E2bService
from support.relay_api import HOLD, new_relay
from support.relays import script
from support.wheels import header, offline, wheel

sys.path.insert(0, str(ROOT / "build/slotrun/lib/python"))
from slotrun_launcher.sandboxes import space, tools
from slotrun_launcher.sandboxes.store import Store
from slotrun_launcher.wire import Refusal

MIB = 1 << 20
# Over a thirty-second of the reserve, which is about 400 MiB here.
MUCH = 16 * MIB


@pytest.fixture(scope="module")
def server():
    """Docs, state, sandboxes and the package cache share 4 GiB. Its image is sparse, so the host gives far less."""
    require_root()
    with ExitStack() as stack:
        folder = new_folder()
        stack.callback(shutil.rmtree, folder)
        disk, image = folder / "disk", folder / "image"
        disk.mkdir()
        subprocess.run(["mkfs.ext4", "-q", "-m0", "-O^has_journal", image, "4G"], check=True, capture_output=True)
        subprocess.run(["mount", "-o", "loop,noinit_itable,nobarrier", image, disk], check=True)
        stack.callback(subprocess.run, ["umount", "-l", disk], check=True)
        # The service alone sees the host's cached templates inside its cache folder.
        templates = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")) + "/slotrun/sandbox-templates"
        lent = disk / "cache/slotrun/sandbox-templates"
        for place in (templates, lent):
            os.makedirs(place, 0o700, exist_ok=True)
        prefix = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount --bind "$1" "$2" && shift 2 && exec "$@"',
            "-",
            templates,
            lent,
        ]
        yield stack.enter_context(
            E2bService("--e2b-max-sandboxes", 4, root=disk, prefix=prefix, env=offline(disk / "cache"))
        )


def reserve(server):
    return shutil.disk_usage(server.root).total // 10


@contextmanager
def leaving(server, reserves):
    """Takes all but that many times the reserve, and writes nothing."""
    hog = server.root / "hog"
    try:
        with hog.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(server.root).free - int(reserves * reserve(server)))
        yield
    finally:
        hog.unlink()


def is_refusal(reply, status):
    return reply.status == status and b"nearly full" in reply.raw and b"free some space" in reply.raw


def put(server, user, size):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        member = tarfile.TarInfo("data")
        member.size = size
        archive.addfile(member, io.BytesIO(secrets.token_bytes(8).ljust(size)))
    return server.call("PUT", "/api/artifacts/data", packed.getvalue(), user=user)


def test_artifacts_stop_at_the_reserve_and_small_holders_a_quarter_into_it(server):
    assert put(server, "rich", MUCH).status == 201
    collecting = new_relay(
        server,
        script(
            "out",
            'os.chdir(os.environ["STEP_OUTPUT_DIR"]); os.mkdir("d"); open("d/f", "w").close(); set_output(1)',
            collect_artifact={"id": "left", "path": "d"},
        ),
    ).as_user("rich")
    with leaving(server, 0.9):
        assert is_refusal(put(server, "rich", 100), 503)
        assert is_refusal(put(server, "poor", MUCH), 503)
        assert put(server, "poor", 100).json["version"] == 1
        assert server.call("GET", "/api/artifacts/data/archive", user="rich").status == 200
        folder = server.workspace()
        step = server.execute(folder, "touch ran", user="rich", collect_artifact={"id": "x", "path": str(folder)})
        assert is_refusal(step, 503) and not (folder / "ran").exists()
        run = collecting.start()
        wait_until(lambda: collecting.get(run)["status"] == "waiting_for_capacity", "the node to wait for room")
    assert collecting.end(run)["result"] == 1
    with leaving(server, 0.7):
        assert is_refusal(put(server, "poor", 100), 503)
    assert list(server.state.glob("artifacts/parts/*/work/*")) == []
    assert put(server, "rich", 100).json["version"] == 2


def test_a_node_whose_artifact_does_not_fit_waits_and_does_not_run_again(server):
    leave = 'os.chdir(os.environ["STEP_OUTPUT_DIR"]); os.mkdir("d"); set_output(1)\n'
    leave += f'open("d/f", "w").write("x" * {MUCH})'
    node = script("out", leave, collect_artifact={"id": "late", "path": "d"}, retry={"max_attempts": 2})
    relay = new_relay(server, node).as_user("latecomer")
    with leaving(server, 0.95):
        run = relay.start()
        wait_until(lambda: b"waiting for room" in relay.call("GET", f"/runs/{run}/steps/out/logs/1").raw, "the wait")
    assert relay.end(run)["result"] == 1 and relay.attempts(run) == [("out", "completed")]
    assert server.call("GET", "/api/artifacts/late/archive", user="latecomer").status == 200


def test_releases_stop_at_the_reserve_and_the_published_one_still_runs(server):
    large = new_relay(server, script("out", "set_output(1)"), files={"data": "x" * MUCH})
    large.write(script("out", "set_output(2)"))
    with leaving(server, 0.9):
        assert is_refusal(large.call("POST", "/releases"), 503)
        assert list(server.docs.glob("Workflow/.relay_releases/*/.draft")) == []
        assert large.result() == 1
        assert new_relay(server, script("out", "set_output(3)")).result() == 3
    large.publish()
    assert large.result() == 2


def test_the_package_cache_stops_at_the_reserve_and_serves_what_it_has(server):
    def use(name, size=0):
        source = header(name) + HELPER_IMPORT + f"import {name}\nset_output(1)"
        files = {"main.py": source, **wheel(name, files={f"{name}.py": "", "data": "x" * size})}
        folder = server.workspace(files)
        return lambda: server.execute(folder)

    small, large, late = use("small"), use("large", MUCH), use("late")
    with leaving(server, 0.95):
        assert small().output == 1
        assert is_refusal(large(), 500)
    with leaving(server, 0.7):
        assert is_refusal(late(), 503)
        assert small().output == 1
    assert len(list(server.root.glob("cache/slotrun/packages/v*"))) == 1


def test_the_runs_of_large_holders_wait_halfway_into_the_reserve(server):
    rich = new_relay(server, script("first", HOLD), script("out", "set_output(1)")).as_user("hoarder")
    hoard = script("out", f'open(os.environ["STEP_OUTPUT_DIR"] + "/x", "w").write("x" * {MUCH}); set_output(1)')
    hoarding = new_relay(server, hoard).as_user("hoarder")
    plain = new_relay(server, script("out", "set_output(1)"))
    assert hoarding.result() == 1
    run = rich.start()
    rich.await_hold(run, "first")
    with leaving(server, 0.4):
        wait_until(lambda: is_refusal(plain.as_user("hoarder").trigger(), 503), "the ended run to be charged")
        rich.let_go(run, "first")
        wait_until(lambda: rich.get(run)["status"] == "waiting_for_capacity", "the next node to wait for room")
        assert plain.as_user("modest").result() == 1
    assert rich.end(run)["result"] == 1
    assert rich.attempts(run) == [("first", "completed"), ("out", "completed")]


def create(server, key):
    return server.api("POST", "/sandboxes", {"templateID": "base"}, {"X-API-KEY": key})


@pytest.fixture(scope="module")
def later_key(server):
    """Made once the first key has taken every sandbox. Gives the key, and what each of the two then got."""
    alone = [create(server, server.key).status for _ in range(5)]
    key = slotrun("e2b-key", "create", "later", state=server.state).stdout.strip()
    replies = [create(server, key), create(server, key), create(server, server.key)]
    server.kill_sandboxes()
    if replies[0].status == 201:
        server.api("DELETE", f"/sandboxes/{replies[0].json['sandboxID']}", headers={"X-API-KEY": key})
    return key, alone, [reply.status for reply in replies]


def test_a_key_that_took_every_sandbox_leaves_places_for_a_later_one(later_key):
    assert later_key[1:] == ([201, 201, 201, 201, 429], [201, 429, 429])


def test_sandboxes_snapshots_and_volumes_stop_at_the_reserve(server, later_key):
    e2b = server.client()
    writer, idle = e2b.Sandbox.create(), e2b.Sandbox.create()
    modest = e2b.Sandbox.create(api_key=later_key[0])
    volume = server.api("POST", "/volumes", {"name": "kept"}).json
    content, token = f"/volumecontent/{volume['volumeID']}/file?path=/f", {"Authorization": f"Bearer {volume['token']}"}
    path = f"/sandboxes/{writer.sandbox_id}"
    try:
        with leaving(server, 1.05):
            # It sends no length, so only its bytes can give it away.
            with closing(HTTPConnection("127.0.0.1", server.e2b_port, timeout=120)) as upload:
                zeros = gzip.compress(bytes(MIB)) * (reserve(server) // MIB)
                upload.request("PUT", content, [zeros], {**token, "Content-Encoding": "gzip"})
                reply = upload.getresponse()
                assert reply.status == 507 and "nearly full" in json.load(reply)["message"]
            assert server.api("GET", content, headers=token).status == 404
        with leaving(server, 1.05):
            writer.commands.run("echo kept > note")
            slowly = "while [ ! -e enough ]; do head -c 2M /dev/zero >> big; sleep 0.02; done"
            writer.commands.run(slowly, background=True)
            wait_until(lambda: server.api("GET", path).json["state"] == "paused", "the writer to be paused")
            os.sync()
            assert shutil.disk_usage(server.root).free > reserve(server) // 2
        with leaving(server, 0.95):
            assert is_refusal(server.api("POST", path + "/connect", {"timeout": 60}), 507)
            assert b"nearly full" in server.api("GET", path + "/logs").raw
            assert is_refusal(server.api("POST", path + "/snapshots", {}), 507)
            assert is_refusal(server.api("POST", "/volumes", {"name": "more"}), 507)
            assert is_refusal(server.api("PUT", content, b"x", token), 507)
            assert (server.stored("images"), server.stored("work")) == (["template-base"], [])
            assert idle.commands.run("echo alive").stdout == "alive\n"
            idle.kill()
            assert is_refusal(create(server, server.key), 507)

            modest.commands.run("head -c 3M /dev/zero > small")
            modest.create_snapshot()
            assert modest.commands.run("echo alive").stdout == "alive\n"
        assert writer.connect().commands.run("touch enough; cat note").stdout == "kept\n"
    finally:
        modest.kill()


def test_a_snapshots_copy_is_ended_when_it_meets_the_reserve(server):
    store, kept, copy = Store(str(server.root)), reserve(server), server.root / "copy"
    slowly = 'while :; do printf %1048576s; sleep 0.01; done > "$0"'
    with leaving(server, 1.02):
        with pytest.raises(Refusal, match="nearly full"):
            tools.run_watched(lambda: space.require_free(store, kept), "sh", "-c", slowly, str(copy))
        assert kept // 2 < shutil.disk_usage(server.root).free < kept
    copy.unlink()
