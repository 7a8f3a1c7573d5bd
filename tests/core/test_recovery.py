"""Crashes, restarts, a full disk, slot tables and the root launcher's own checks."""

import json
import os
import secrets
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import HELPER_IMPORT, ORDINARY_UID, PYTHON, ROOT, Service, as_user, require_root, slotrun, wait_until
from support.hosts import (
    RootLauncher,
    cgroups_of,
    children,
    deployed,
    descendants,
    gate_of,
    is_alive,
    processes_naming,
    run_area,
    scratch_in,
)

HOLD = "touch up; until [ -e go ]; do sleep 0.02; done; echo 1 > result.json"


@pytest.fixture(autouse=True)
def _as_root():
    require_root()


@contextmanager
def stuck_command(service):
    """Yields a mark that its processes carry, and its future reply."""
    mark, folder = f"9{secrets.randbelow(10**9)}", service.workspace()
    command = f'mkdir -m 700 "$HOME/d"; touch "$HOME/d/f"; setsid sleep {mark} & touch up; sleep {mark}'
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(service.execute, folder, command)
        wait_until((folder / "up").exists)
        yield mark, reply


@pytest.mark.parametrize("kind", ["root", "user", "container"])
def test_a_launcher_that_dies_fails_its_commands_and_is_replaced(kind):
    with deployed(kind) as service:
        for depth in ("guardian", "supervisor", "gate", "starter"):
            with stuck_command(service) as (mark, reply):
                [victim] = children(service.process.pid)
                if depth != "guardian":
                    [victim] = children(victim)
                if depth in ("gate", "starter"):
                    victim = gate_of(service)
                if depth == "starter":
                    [victim] = set(children(victim)) & set(processes_naming("slotrun-starter"))
                groups = cgroups_of(descendants(service.process.pid))
                os.kill(victim, signal.SIGKILL)
                assert reply.result().status == 500 and "launcher died" in reply.result().json["error"]
                wait_until(lambda: not processes_naming(mark), f"the command to die with the {depth}")
            assert service.step("set_output(1)").output == 1
            assert scratch_in(run_area(service)) == []
        service.stop()
        assert not any(group.exists() for group in groups)


def test_the_service_waits_for_roots_launcher_to_come_back():
    with deployed("pair") as service:
        with stuck_command(service) as (mark, reply):
            service.launcher.process.kill()
            service.launcher.process.wait()
            assert reply.result().status == 500
            wait_until(lambda: not processes_naming(mark))
        assert "no launcher answers" in service.step("set_output(1)").json["error"]
        service.launcher.start()
        assert service.step("set_output(1)").output == 1


@pytest.mark.parametrize("kind", ["root", "pair", "user", "container"])
def test_commands_die_with_a_killed_service_and_the_next_start_sweeps(kind):
    with deployed(kind) as service:
        area = run_area(service)
        with stuck_command(service) as (mark, reply):
            started = descendants(service.process.pid)
            groups = cgroups_of(started)
            assert scratch_in(area) and (groups or kind != "root")
            service.kill()
            assert reply.exception()
            wait_until(lambda: not processes_naming(mark) and not any(map(is_alive, started)))
        service.start()
        assert not area.exists() and not any(group.exists() for group in groups)


def test_cgroups_are_swept_when_the_launcher_was_killed_too():
    with Service() as service:
        service.step("pass")
        started = wait_until(lambda: cgroups_of(pids := descendants(service.process.pid)) and pids)
        groups = cgroups_of(started)
        os.kill(started[0], signal.SIGKILL)
        service.kill()
        wait_until(lambda: not any(map(is_alive, started)))
        service.start()
        assert not any(group.exists() for group in groups)


def test_two_services_on_one_state_folder_leave_each_other_alone():
    with Service() as first, ThreadPoolExecutor(16) as pool:
        folder = first.workspace()
        held = pool.submit(first.execute, folder, HOLD + "; python3 -c 'import agentworks_output'")
        wait_until((folder / "up").exists)
        with Service(root=first.root) as second:
            asked = [(service, f"u{number}") for number in range(8) for service in (first, second)]
            uids = list(pool.map(lambda pair: pair[0].shell("id -u > result.json", user=pair[1]).output, asked))
        (folder / "go").touch()
        assert held.result().output == 1
        assert uids[::2] == uids[1::2] and len(set(uids)) == 8


def test_sigterm_drains():
    with Service() as service, ThreadPoolExecutor() as pool:
        folder, area = service.workspace(), run_area(service)
        held = pool.submit(service.execute, folder, HOLD)
        wait_until((folder / "up").exists)
        started = descendants(service.process.pid)
        groups = cgroups_of(started)
        service.process.terminate()
        wait_until(lambda: service.shell("true").status == 503)
        assert service.call("GET", "/health").status == 503
        (folder / "go").touch()
        assert (held.result().output, service.process.wait(60)) == (1, 0)
        assert not area.exists() and not any(map(is_alive, started)) and not any(map(Path.exists, groups))


def test_draining_ends_what_outlasts_it():
    with Service("--drain", "0.2") as service, stuck_command(service) as (mark, reply):
        assert (service.stop(), reply.result().status, processes_naming(mark)) == (0, 503, [])


def test_a_full_disk_fails_one_step_and_keeps_the_earlier_result(folder):
    small = "mount -t tmpfs tmpfs -o size=256k"
    script = f'mkdir {folder}/docs; {small} {folder}/docs; {small},nr_inodes=64 /run; exec "$@"'
    with Service(root=folder, prefix=["unshare", "--mount", "sh", "-ec", script, "-"]) as service:

        def write(value):
            return service.execute(
                folder / "docs/w", f'python3 -c "{HELPER_IMPORT}set_output({value})"', working_directory=""
            )

        assert write("'earlier'").output == "earlier"
        full = write("'x' * 500_000").data
        assert full["exit_code"] == 1 and "No space left" in full["stderr"] and "output" not in full
        inside = Path(f"/proc/{service.process.pid}/root")
        assert {path.name: path.read_text() for path in Path(f"{inside}{folder}/docs/w").iterdir()} == {
            "result.json": '"earlier"'
        }

        # Staging writes no data, so it is inodes that have to run out.
        subprocess.run(["touch", *(inside / f"run/filler-{number}" for number in range(64))], capture_output=True)
        refused = write("2")
        assert (refused.status, refused.json["message"]) == (500, "Failed to start command")
        assert "No space left" in refused.json["error"] and not list(inside.glob("run/slotrun/*/*/*"))
        for filler in inside.glob("run/filler-*"):
            filler.unlink()
        assert write("3").output == 3


def test_a_slot_table_is_followed_as_it_changes(folder):
    table = folder / "slots.json"
    table.write_text('\ufeff{"slots": {\r\n"slot07": "ann", "daemon": "dee", "root": "eve"}}\r\n')
    with Service("--slots-file", table) as service:
        assert service.shell("id -un", user="ann").data["stdout"] == "slot07\n"
        assert service.shell("id -u", user="dee").data["stdout"] == "1\n"
        assert service.shell("id -u", user="eve").status == 400
        missing = service.shell("true", user="bob")
        assert (missing.status, missing.json["message"]) == (403, "No account slot for this user")
        table.write_text('{"slots": {"slot08": "bob"}}')
        assert [service.shell("true", user=user).status for user in ("ann", "bob")] == [403, 200]
        table.write_text('{"slots": {"slot08": "bob"')
        assert "line 1, column" in service.shell("true", user="bob").json["error"]
        table.unlink()
        assert service.shell("true", user="bob").status == 403


def test_optin_gives_unlisted_users_one_reserved_uid(folder):
    (folder / "slots.json").write_text('{"slots": {"slot01": "ann"}}')
    with Service(env={"AGENTWORKS_SLOTS": "optin", "AGENTWORKS_SLOTS_FILE": str(folder / "slots.json")}) as service:
        ann, bob, cyd = (service.shell("id -u > result.json", user=user).output for user in ("ann", "bob", "cyd"))
        assert bob == cyd and len({0, ann, bob}) == 3


CLIENT = """
import json, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
message = sys.argv[2].encode()
try:
    connection.sendall(b"j" + len(message).to_bytes(4, "big") + message)
except BrokenPipeError:
    pass
stream = connection.makefile("rb")
print(stream.read(int.from_bytes(stream.read(5)[1:], "big")).decode())
"""


def test_the_launcher_trusts_the_service_only_so_far(folder):
    golden = json.loads((ROOT / "runner/core/src/test/resources/slot-request-v1.json").read_text())
    request = golden | {"uid": 48301, "cwd": "/tmp", "grants": [], "links": {}, "base": ""}
    (folder / "private").mkdir(0o700)
    (folder / "link").symlink_to("/etc")

    def ask(uid=ORDINARY_UID, **change):
        command = [PYTHON, "-c", CLIENT, launcher.socket, json.dumps(request | change)]
        done = subprocess.run(command, capture_output=True, text=True, **as_user(uid))
        return done.stdout + done.stderr

    def granting(path):
        return ask(grants=[{"path": str(path), "access": "read", "as_owner": True}])

    with RootLauncher() as launcher:
        assert '"started"' in ask() and '"started"' in granting(folder)
        for uid in (0, ORDINARY_UID, 48400, -1):
            request["uid"] = uid
            assert "not in the launcher's --uid-range" in ask()
        request["uid"] = 48301
        assert "only guarded" in ask(guarded=False)
        assert "version 1" in ask(version=2)
        assert "Permission denied" in granting(folder / "private")
        assert "symbolic links" in granting(folder / "link/ssl")
        assert "PermissionError" in ask(48301)
        assert f"serves uid {ORDINARY_UID}" in ask(None)
        second = slotrun("launcher", "--socket", launcher.socket, "--service-user", ORDINARY_UID, state=folder)
        assert second.returncode == 1 and "another launcher" in second.stderr
        assert "java" not in Path(f"/proc/{launcher.process.pid}/exe").resolve().name


def test_the_systemd_units_are_valid(folder):
    for unit in (ROOT / "deploy").glob("*.service"):
        (folder / unit.name).write_text(unit.read_text().replace("/opt/slotrun", str(ROOT / "build/slotrun")))
    units = sorted(folder.iterdir())
    checked = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (len(units), checked.returncode, "slotrun" in checked.stderr) == (3, 0, False), checked.stderr
