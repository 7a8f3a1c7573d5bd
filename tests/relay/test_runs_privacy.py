"""Who can read a run or a release, and what links in a Relay's folder can make the service do."""

import json
import os
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

from support import PYTHON, Service, as_user, require_root, wait_until
from support.cluster import ON_BOTH_DRIVERS
from support.relay_api import HOLD, RelayApi, new_relay
from support.relays import only_run, script, write_files, write_relay

ECHO = script("out", "print(get_input()); set_output(get_input())")


def seen_by_a_stranger(text, *paths):
    """The files with this text that another account can open, even if it is told their names."""
    files = [file for path in paths for file in path.rglob("*") if file.is_file()]
    assert any(text.encode() in file.read_bytes() for file in files)
    found = subprocess.run(["grep", "-ls", text, *files], **as_user(4242), capture_output=True, text=True)
    return found.stdout.split()


def command(server, line, **guard):
    reply = server.call(
        "POST", "/api/execute", {"command": line, "folder_guard": {"enabled": True, **guard}}, user="bob"
    )
    assert reply.status == 200, reply.raw
    return reply.data["stdout"]


def contents(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


@ON_BOTH_DRIVERS
def test_no_other_account_reads_a_run_or_a_private_file_of_its_release(relay_server):
    first = script("first", "print(get_input()); import keys; set_output([get_input(), keys.KEY])")
    files = {"login.json": "CLOSED-login", "code/keys.py": "KEY = 'CLOSED-key'", "notes/a.txt": "CLOSED-note"}
    relay = new_relay(
        relay_server, first, script("out", HOLD + "set_output(get_output('first'))"), files=files, publish=False
    )
    for name, mode in {"login.json": 0o600, "code/keys.py": 0o640, "notes": 0o700}.items():
        (relay.folder / name).chmod(mode)
    relay.publish()
    run = relay.start({"iban": "CLOSED-iban"})
    relay.await_hold(run, "out")
    places = [relay_server.docs, *([relay_server.worker.work] if hasattr(relay_server, "worker") else [])]
    assert seen_by_a_stranger("CLOSED-", *places) == []
    relay.let_go(run, "out")
    assert relay.end(run)["result"] == [{"iban": "CLOSED-iban"}, "CLOSED-key"]


def test_no_wider_grant_shows_a_run_or_a_private_file(embedded_relay_server):
    relay = new_relay(embedded_relay_server, ECHO, files={"code/key.txt": "HIDDEN-key"}, publish=False)
    (relay.folder / "code/key.txt").chmod(0o600)
    relay.publish()
    relay.result({"iban": "HIDDEN-iban"})
    for grant in (f"Workflow/{relay.id}", "Workflow", "."):
        seen = command(
            embedded_relay_server, f"grep -Rs HIDDEN- .; cat Workflow/{relay.id}/workflow.json", read_paths=[grant]
        )
        assert relay.id in seen and "HIDDEN" not in seen


def test_links_in_a_relays_folder_lead_the_service_nowhere(embedded_relay_server, folder):
    server = embedded_relay_server
    write_relay(folder / "outside", ECHO, variables={"INPUT": '{"key": "OUTSIDE"}'}, files={"private.txt": "OUTSIDE"})
    before = contents(folder)
    relay = new_relay(server, ECHO)
    own = f"Workflow/{relay.id}"
    command(server, f"cd {own}; ln -s {folder}/outside runs", write_paths=[own])
    run = relay.end(relay.start())

    # No command can do this, but if one could:
    log = server.docs / run["run_folder"] / "logs/out/1.log"
    log.unlink()
    log.symlink_to(folder / "outside/private.txt")
    assert relay.call("GET", f"/runs/{run['run_id']}/steps/out/logs/1").status == 500

    command(server, f"cd {own}; mv variables old; ln -s {folder}/outside/variables variables", write_paths=[own])
    (relay.folder.parent / "linked").symlink_to(folder / "outside")
    try:
        listing = server.call("GET", "/api/relays").raw
        assert b"OUTSIDE" not in listing and b"the Relay's folder is a link" in listing
        assert b"is a link" in RelayApi(server, "linked").call("POST", "/releases").raw
    finally:
        (relay.folder.parent / "linked").unlink()
    assert relay.call("POST", "/releases").status == 400
    assert contents(folder) == before


def test_the_command_line_keeps_a_run_private_and_writes_through_no_link(cli, folder):
    require_root()
    relay = write_relay(folder / "relay", ECHO)
    cli.result("relay", "run", relay, "--python", PYTHON, "--input", '"CLOSED-input"')
    assert seen_by_a_stranger("CLOSED-input", only_run(relay)) == []
    (relay / "runs").rename(folder / "elsewhere")
    (relay / "runs").symlink_to(folder / "elsewhere")
    before = contents(folder)
    refused = cli.run("relay", "run", relay, "--python", PYTHON)
    assert refused.returncode != 0 and "runs: a symbolic link is in the way" in refused.stderr
    assert contents(folder) == before


@ON_BOTH_DRIVERS
def test_a_release_leaves_out_agentworks_own_files_and_counts_a_new_mode(relay_server):
    left_out = ["db/a", "builder/a", "chat_history/a", "costs/a", "planning/revisions/a", "code/__pycache__/a.pyc"]
    tool = script("out", "set_output(os.access(os.environ['WORKFLOW_CODE_ROOT'] + '/db/tool.sh', os.X_OK))")
    relay = new_relay(relay_server, tool, files=dict.fromkeys([*left_out, "code/db/tool.sh"], ""), publish=False)
    files = relay.publish()["files"]
    assert "code/db/tool.sh" in files and not set(files) & set(left_out)
    assert relay.result() is False
    (relay.folder / "code/db/tool.sh").chmod(0o755)
    assert [relay.call("POST", "/releases").status for _ in range(2)] == [201, 200]
    assert (relay.result(), relay.result(version="v1")) == (True, False)


def test_a_relay_that_is_too_large_or_too_deep_is_not_published(embedded_relay_server):
    relay = new_relay(embedded_relay_server, ECHO, files={"large": ""}, publish=False)
    os.truncate(relay.folder / "large", 20 << 30)
    refused = relay.call("POST", "/releases")
    assert refused.status == 400 and b"more than the limit of 1073741824 bytes" in refused.raw
    (relay.folder / "large").unlink()
    write_files(relay.folder, {"d/" * 200 + "x": ""})
    refused = relay.call("POST", "/releases")
    assert refused.status == 400 and b"deeper than the limit" in refused.raw


def restore_format_1(root):
    """A docs and a state folder as release 788ef56 left them, with one completed run and one that failed."""
    docs = root / "docs"
    stored = json.loads(
        Path(__file__).with_name("stored").joinpath("format-1.json").read_text().replace("@DOCS@", str(docs))
    )
    for name, (mode, *text) in stored["docs"].items():
        if text:
            (docs / name).write_text(text[0])
        else:
            (docs / name).mkdir(parents=True)
        if "/execution/" in name:
            os.chown(docs / name, 50001 if text else 0, 50000)
        (docs / name).chmod(int(mode, 8))
    (root / "state/relays").mkdir(parents=True)
    (root / "state").chmod(0o700)
    with closing(sqlite3.connect(root / "state/relays/runs.db")) as store:
        store.executescript("\n".join(stored["store"]) + "UPDATE runs SET finished_at = strftime('%s') * 1000;")


def test_a_run_that_ended_under_format_1_stays_whole_under_any_quota(folder):
    require_root()
    restore_format_1(folder)
    for table in list(folder.rglob("table.csv")):
        table.with_name("large").write_bytes(b"x" * (3 << 20))
    with Service("--keep-runs-size", "1M", root=folder) as server:
        large = new_relay(server, script("out", "print('x' * 3_000_000); set_output(1)")).as_user("new")
        log = server.docs / large.end(large.start())["run_folder"] / "logs"
        wait_until(lambda: not log.exists(), "retention to trim a new run")
        done = RelayApi(server, "old").trigger({"iban": "PRIVATE-1"}, key="done", query="?wait=1").json
        assert (server.docs / done["run_folder"] / "execution/first/table.csv").read_text() == "a,b"


def test_runs_and_releases_of_format_1_are_closed_and_go_on(folder):
    require_root()
    restore_format_1(folder)
    assert len(seen_by_a_stranger("PRIVATE", folder / "docs")) == 5
    with Service(root=folder, env={"SECRET_READY": "indeed"}) as server:
        relay = RelayApi(server, "old")
        assert seen_by_a_stranger("PRIVATE", server.docs) == [str(relay.folder / "db/rows.txt")]
        assert command(server, "grep -Rs PRIVATE- Workflow/old", read_paths=["Workflow/old"]) == ""

        done = relay.trigger({"iban": "PRIVATE-1"}, key="done", query="?wait=1")
        assert (done.status, done.json["result"]) == (200, ["PRIVATE-1", "a,b"])
        assert relay.call("GET", f"/runs/{done.json['run_id']}/steps/first/logs/1").raw == b"wrote a table\n"
        assert (server.docs / done.json["run_folder"] / "execution/first/table.csv").read_text() == "a,b"

        # Its last node opens a path that the first put into its value before the move.
        failed = relay.trigger({"iban": "PRIVATE-2", "wait": True}, key="failed").json["run_id"]
        assert relay.ok("POST", f"/runs/{failed}/resume?wait=60")["result"] == ["PRIVATE-2", "a,b"]
        wait_until(lambda: not os.listdir(relay.folder / "runs"), "the link to be removed")

        assert relay.result({"iban": "new"}) == ["new", "a,b"]
        (release,) = (server.docs / "Workflow/.relay_releases").glob("*/v1")
        assert stat.S_IMODE((release / "login.json").stat().st_mode) == 0o400


@ON_BOTH_DRIVERS
def test_allowed_callers_bind_whichever_version_is_named(relay_server):
    relay = new_relay(relay_server, ECHO)
    manifest = json.loads((relay.folder / "workflow.json").read_text())
    manifest["schedules"][0]["function"]["allowed_callers"] = [{"type": "user", "id": "ann"}]
    write_files(relay.folder, {"workflow.json": manifest})
    relay.publish()
    for named in ({}, {"version": "v1"}):
        assert [relay.as_user(user).trigger(**named).status for user in ("ann", "bob")] == [202, 404]


@ON_BOTH_DRIVERS
def test_only_a_relays_own_secrets_are_masked(relay_server):
    for secrets, shown in ((["PIN"], "***"), ([], "hunter2-hunter2")):
        relay = new_relay(relay_server, script("out", "print(*get_input()); set_output(*get_input())"), secrets=secrets)
        run = relay.end(relay.start({"hunter2-hunter2": 1}))["run_id"]
        assert relay.call("GET", f"/runs/{run}/steps/out/logs/1").raw.decode() == shown + "\n"
        assert relay.ok("GET", f"/runs/{run}/steps/out")["output"]["text"] == f'"{shown}"'


@ON_BOTH_DRIVERS
def test_a_node_that_leaves_too_deep_a_tree_fails_once(relay_server):
    relay = new_relay(
        relay_server, script("out", "os.makedirs(os.environ['STEP_OUTPUT_DIR'] + '/d' * 300); set_output(1)")
    )
    run = relay.as_user("digger").end(relay.as_user("digger").start())
    assert "deeper than the limit of 128 folders" in run["error"]
    assert relay.as_user("digger").attempts(run["run_id"]) == [("out", "failed")]


def test_closing_or_opening_a_file_is_a_change_to_publish(embedded_relay_server):
    relay = new_relay(embedded_relay_server, ECHO, files={"notes/a.txt": "LATE-note"})
    for name, mode in (("notes/a.txt", 0o600), ("notes/a.txt", 0o644), ("notes", 0o700)):
        (relay.folder / name).chmod(mode)
        assert [relay.call("POST", "/releases").status for _ in range(2)] == [201, 200]
    seen = seen_by_a_stranger("LATE-note", embedded_relay_server.docs)
    assert sorted(str(path).split("/")[-3] for path in seen) == ["v1", "v3"]
