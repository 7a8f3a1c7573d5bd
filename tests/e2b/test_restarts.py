"""Starting, stopping and crashing a service that has sandboxes."""

import contextlib
import hashlib
import os
import random
import re
import signal
import socket
import sqlite3
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import ORDINARY_UID, SLOTRUN, clean_env, new_folder, require_root, slotrun, soak_size, wait_until
from support.e2b import E2bService, cgroups_of, processes_of, vouches_for

pytestmark = pytest.mark.slow


def end_processes(sandbox):
    """What a reboot does to a sandbox."""
    for pid in processes_of(sandbox.sandbox_id):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for group in cgroups_of(sandbox.sandbox_id):
        if (group / "freezer.state").exists():
            (group / "freezer.state").write_text("THAWED")
    wait_until(lambda: not processes_of(sandbox.sandbox_id))


def states(server):
    return {one["sandboxID"]: one["state"] for one in server.api("GET", "/v2/sandboxes").json}


def test_sandboxes_outlive_the_service_and_start_up_reconciles():
    with E2bService() as server:
        create = server.client().Sandbox.create
        kept, frozen, dead, rebooted, expired = (create() for _ in range(5))
        waiting = kept.commands.run("read word; echo $word", background=True, stdin=True)
        for one in (frozen, rebooted):
            one.commands.run("echo kept > f; sleep 999", background=True).disconnect()
            wait_until(lambda one=one: one.files.exists("f") and one.files.read("f"))
            one.pause()
        expired.set_timeout(2)
        deadline = time.time() + 2
        server.kill()
        end_processes(dead)
        end_processes(rebooted)
        time.sleep(max(0, deadline - time.time()))
        server.start()
        assert states(server) == {
            kept.sandbox_id: "running",
            frozen.sandbox_id: "paused",
            rebooted.sandbox_id: "paused",
        }
        assert server.stored("sandboxes") == sorted(states(server))
        assert cgroups_of(dead.sandbox_id) == cgroups_of(expired.sandbox_id) == []
        again = kept.commands.connect(waiting.pid)
        again.send_stdin("still here\n")
        assert again.wait().stdout == "still here\n"
        assert [(len(one.connect().commands.list()), one.files.read("f")) for one in (frozen, rebooted)] == [
            (1, "kept\n"),
            (0, "kept\n"),
        ]
        end_processes(kept)
        wait_until(lambda: kept.sandbox_id not in states(server), "the service to notice")
        assert server.stop() == 0 and processes_of(frozen.sandbox_id)


@pytest.mark.soak
def test_kill_9_during_pause_snapshot_and_delete():
    """Each round kills the service, and so its launcher, while all of these are under way."""
    chance = random.Random(9)
    with E2bService() as server:
        e2b = server.client()
        sandboxes = [e2b.Sandbox.create(timeout=900) for _ in range(3)]
        sandboxes[2].commands.run("for n in $(seq 300); do echo $n > many$n; done")
        written = {one.sandbox_id: [] for one in sandboxes}
        snapshots, deleted = {}, set()

        def write(sandbox):
            name = f"file{len(written[sandbox.sandbox_id])}"
            sandbox.connect().files.write(name, name)
            written[sandbox.sandbox_id].append(name)

        def pause(sandbox, keep_memory):
            write(sandbox)
            sandbox.pause(keep_memory=keep_memory)

        def snapshot():
            write(sandboxes[2])
            snapshots[sandboxes[2].create_snapshot().snapshot_id] = list(written[sandboxes[2].sandbox_id])

        def delete():
            e2b.Sandbox.create(metadata={"brief": "yes"}).kill()
            e2b.Volume.destroy(e2b.Volume.create(os.urandom(4).hex()).volume_id)
            for doomed in list(snapshots)[:-1][:1]:
                del snapshots[doomed]
                e2b.Sandbox.delete_snapshot(doomed)
                deleted.add(doomed)

        def repeat(action):
            try:
                while True:
                    action()
            except Exception as error:
                if not crashed.is_set():
                    early.append(error)

        for _ in range(soak_size(2, 12)):
            crashed, early = threading.Event(), []
            actions = (lambda: pause(sandboxes[0], True), lambda: pause(sandboxes[1], False), snapshot, delete)
            threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
            for thread in threads:
                thread.start()
            wait_until(lambda early=early: early or (snapshots and all(written.values())), "a first of each")
            time.sleep(chance.uniform(0.8, 2))
            crashed.set()
            server.kill()
            for thread in threads:
                thread.join()
            assert early == []
            server.start()

            listed = [one["snapshotID"] for one in server.api("GET", "/snapshots").json]
            assert set(snapshots) <= set(listed) and not deleted & set(listed)
            assert server.stored("images") == sorted([*listed, "template-base"])
            assert len(server.stored("layers")) == len(listed) + 1 and server.stored("work") == []
            assert server.stored("volumes") == sorted(one.volume_id for one in e2b.Volume.list())
            assert server.stored("sandboxes") == sorted(states(server))
            for one in sandboxes:
                assert one.is_running() == (states(server)[one.sandbox_id] == "running")
                assert [one.connect().files.read(name) for name in written[one.sandbox_id]] == written[one.sandbox_id]
            assert len(server.loop_devices()) == len(states(server))
            for snapshot_id, names in list(snapshots.items())[-1:]:
                with e2b.Sandbox.create(snapshot_id) as copy:
                    assert [copy.files.read(name) for name in names] == names
        assert snapshots and all(written.values())


def test_a_full_disk_fails_the_snapshot_and_leaves_the_source_running():
    """For a while, snapshots are drafted on a tiny file system, in a mount namespace that only the service has."""
    with E2bService(prefix=["unshare", "--mount"]) as server:
        e2b, inside = server.client(), ["nsenter", "--mount", "--target", str(server.process.pid)]
        sandbox = e2b.Sandbox.create()
        sandbox.commands.run("head -c 8M /dev/urandom > big")
        subprocess.run(
            [*inside, "mount", "-t", "tmpfs", "-o", "size=4m", "tiny", server.sandbox_dir / "work"], check=True
        )
        try:
            with pytest.raises(e2b.SandboxException, match=r"507.*disk is full"):
                sandbox.create_snapshot()
        finally:
            subprocess.run([*inside, "umount", "--lazy", server.sandbox_dir / "work"], check=True)
        assert sandbox.commands.run("stat -c %s big").stdout == f"{8 << 20}\n"
        assert server.api("GET", "/snapshots").json == [] and server.stored("images") == ["template-base"]


def test_an_ordinary_service_with_roots_launcher_and_its_own_certificate(folder):
    require_root()
    home, listener = new_folder(ORDINARY_UID), folder / "launcher.sock"
    names = "subjectAltName=DNS:*.boxes.test"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/O=test", "-addext", names]
    subprocess.run(
        ["openssl", *request, "-keyout", "key.pem", "-out", "cert.pem"], cwd=folder, check=True, capture_output=True
    )
    (folder / "key.pem").chmod(0o644)
    (folder / "saved.pem").write_bytes(b"\xef\xbb\xbf" + (folder / "cert.pem").read_bytes().replace(b"\n", b"\r\n"))
    own = [
        "--socket",
        listener,
        "--service-user",
        ORDINARY_UID,
        "--group",
        ORDINARY_UID,
        "--sandbox-dir",
        folder / "store",
    ]
    flags = ["--launcher", listener, "--e2b-domain", "boxes.test", "--e2b-max-sandboxes", 1]
    flags += ["--e2b-tls-cert", folder / "saved.pem", "--e2b-tls-key", folder / "key.pem"]

    def start_launcher():
        started = subprocess.Popen([SLOTRUN, "launcher", *map(str, own)], env=clean_env(), stdout=subprocess.PIPE)
        assert started.stdout.readline().startswith(b"Listening")
        return started

    launcher = start_launcher()
    try:
        with E2bService(
            *flags, uid=ORDINARY_UID, root=home, sandbox_dir=folder / "store", env={"E2B_API_KEY": ""}
        ) as server:
            server.key = re.search(r"E2B_API_KEY=(e2b_\w+)", server.log.read_text())[1]
            e2b = server.client()
            sandbox = e2b.Sandbox.create()
            command = sandbox.commands.run("read word; echo $word", background=True, stdin=True)
            launcher.kill()
            launcher.wait()
            launcher = start_launcher()
            command.send_stdin("unbroken\n")
            assert command.wait().stdout == "unbroken\n"
            with pytest.raises(e2b.RateLimitException, match="--e2b-max-sandboxes"):
                e2b.Sandbox.create()
            host = sandbox.get_host(49983)
            curl = [
                "curl",
                "-q",
                "-sf",
                "--noproxy",
                "*",
                "--cacert",
                folder / "cert.pem",
                "--resolve",
                f"{host}:127.0.0.1",
            ]
            subprocess.run([*curl, f"https://{host}/health"], check=True)
            second = slotrun(
                "serve",
                "--port",
                0,
                "--docs-dir",
                home / "docs",
                "--e2b-port",
                0,
                "--launcher",
                listener,
                state=home / "second",
                uid=ORDINARY_UID,
            )
            assert "another state folder" in second.stderr and sandbox.is_running()
    finally:
        launcher.terminate()
        launcher.wait()
        subprocess.run(["rm", "-rf", home], check=True)


@pytest.mark.parametrize(
    ("flags", "uid", "named"),
    [
        (["--e2b-port", 0], ORDINARY_UID, "needs the root launcher"),
        (["--e2b-memory", "2G"], None, "--e2b-memory needs --e2b-port"),
        (["--e2b-port", 0, "--e2b-tls-cert", __file__, "--e2b-tls-key", __file__], None, "no PEM certificate"),
    ],
)
def test_a_wrong_start_says_what_to_do(folder, flags, uid, named):
    require_root()
    os.chown(folder, uid or 0, -1)
    done = slotrun(
        "serve",
        "--port",
        0,
        "--docs-dir",
        folder / "docs",
        *flags,
        state=Path(folder, "state"),
        uid=uid,
        env={"HOME": str(folder)},
    )
    assert done.returncode == 2 and named in done.stderr, done.stderr


def test_keys_stay_revoked_share_the_places_and_an_older_state_folder_is_mended(folder):
    with E2bService("--e2b-max-sandboxes", 4, "--e2b-disk", "64M") as server:

        def create(key):
            return server.api("POST", "/sandboxes", {"templateID": "base"}, {"X-API-KEY": key})

        first, other = server.key, slotrun("e2b-key", "create", "other", state=server.state).stdout.strip()
        replies = [create(first) for _ in range(4)]
        assert [reply.status for reply in replies] == [201, 201, 201, 429]
        assert "kept for other keys" in replies[3].json["message"]
        assert create(other).status == 201
        server.kill_sandboxes()
        server.key = other

        server.stop()
        as_the_first_release_left_it(server.state / "e2b")
        assert vouches_for(server, "IP:127.0.0.1", folder)
        trusted_before = (server.state / "e2b/ca.pem").read_text()
        slotrun("e2b-key", "revoke", "default", state=server.state)
        server.start()

        assert [server.api("GET", "/sandboxes", headers={"X-API-KEY": key}).status for key in (first, other)] == [
            401,
            200,
        ]
        assert "E2B_API_KEY was revoked" in server.log.read_text()
        assert not vouches_for(server, "IP:127.0.0.1", folder)
        with socket.create_connection(("127.0.0.1", server.e2b_port)) as plain:
            tls = ssl.create_default_context(cadata=trusted_before)
            tls.wrap_socket(plain, server_hostname="sandbox.localhost").close()


def as_the_first_release_left_it(state):
    """No retired keys or templates, and a CA whose only constraint is on DNS names."""
    with contextlib.closing(sqlite3.connect(state / "e2b.db")) as database:
        first = {"service", "keys", "sandboxes", "logs", "snapshots", "volumes"}
        later = {name for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")} - first
        database.executescript(
            "DROP TRIGGER retire_revoked; DROP TRIGGER retire_replaced; PRAGMA user_version=1;"
            "ALTER TABLE snapshots DROP size; ALTER TABLE snapshots DROP setup;"
            + "".join(f"DROP TABLE {name};" for name in later)
        )
    subject = "/O=Slotrun local CA/OU=" + hashlib.sha256(b"sandbox.localhost").hexdigest()[:16]
    extensions = [
        "-addext",
        "nameConstraints=critical,permitted;DNS:sandbox.localhost",
        "-addext",
        "keyUsage=keyCertSign",
    ]
    request = ["openssl", "req", "-x509", "-key", "ca-key.pem", "-subj", subject, *extensions, "-out", "ca.pem"]
    subprocess.run(request, cwd=state, check=True, capture_output=True)
